"""How surely a channel's calls keep a pace, however much jitter is added to hide it."""

import polars as pl

# Flows closer than this are one call: parallel connections, or a retry. It is also the finest
# time that every log resolves, and below it a flow's speed tells only how far the server is.
INSTANT_SECONDS = 1.0
# A call may also be a burst of flows, closer than this share of the pauses that fill the time.
_BURST_SHARE = 0.1
# A gap's jitter is its distance from the median gap, as a share of that, and at most 1. Calls that
# come at random have a mean jitter of this much or more, with this deviation for a single gap.
_RANDOM_JITTER, _JITTER_DEVIATION = 0.55, 0.33
# Joining close flows into calls makes random gaps more even, by this times closeness ÷ pace.
_EVENING = 0.4
# A timer that commands and pauses interrupt still shows: many gaps have next to no jitter. Fewer
# random ones do than this share, even in whole seconds.
_SHARP_JITTER, _RANDOM_SHARP, _SHARP_DEVIATION = 0.05, 0.2, 0.6
# A log has many channels, so a pace must stand this many deviations out from chance.
_SURE, _LEAST_GAPS = 3.0, 6
# A page that loads for a while has a pace too, and so has any channel that is never idle.
_LEAST_SPAN_SECONDS, _LEAST_PERIOD_SECONDS = 300, 3

_GAP = pl.col("gap")


def paces(flows: pl.DataFrame) -> pl.DataFrame:
    """For each `channel` with a pace: its `period` in seconds, its `jitter`, and how `sure` it is.

    Takes each flow's `gap` to the one before, in order. `sure` is in deviations from chance.
    """
    gaps = flows.select("channel", "gap").drop_nulls()
    gaps = gaps.filter(pl.len().over("channel") >= _LEAST_GAPS)
    pause = (_GAP * _GAP).sum() / _GAP.sum()  # The mean gap around a moment chosen at random.
    scales = pl.lit(INSTANT_SECONDS), _BURST_SHARE * pause.over("channel")
    found = pl.concat(_measure(_between_calls(gaps, close)) for close in scales)
    return found.sort("sure", "period").unique("channel", keep="last")


def _between_calls(gaps: pl.DataFrame, close: pl.Expr) -> pl.DataFrame:
    timed = gaps.with_columns(at=_GAP.cum_sum().over("channel"), close=close)
    calls = timed.filter(pl.col("close") <= _GAP)
    return calls.with_columns(gap=pl.col("at").diff().over("channel").fill_null(_GAP))


def _measure(gaps: pl.DataFrame) -> pl.DataFrame:
    period, jitter, n = pl.col("period"), pl.col("jitter"), pl.col("n")
    by_chance = _RANDOM_JITTER - _EVENING * pl.col("close") / period
    even = (by_chance - jitter) / _JITTER_DEVIATION
    sharp = (pl.col("sharp") - _RANDOM_SHARP) / _SHARP_DEVIATION
    return (
        gaps.with_columns(period=_GAP.median().over("channel"))
        .filter(period >= _LEAST_PERIOD_SECONDS)
        .with_columns(jitter=(_GAP / period - 1).abs().clip(upper_bound=1))
        .group_by("channel")
        .agg(
            pl.col("period", "close").first(),
            jitter.mean(),
            sharp=(jitter <= _SHARP_JITTER).mean(),
            n=pl.len(),
        )
        .with_columns(sure=pl.max_horizontal(even, sharp) * n.sqrt())
        .filter(pl.col("sure") >= _SURE, n >= _LEAST_GAPS, n * period >= _LEAST_SPAN_SECONDS)
        .select("channel", "period", "jitter", "sure")
    )
