"""`simulate()`: a whole simulation in one call."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from datetime import timedelta
from functools import partial
from time import time as clock
from typing import Any

import numpy as np

from dsmeans.clustering.columns import Column, as_rows, check_values, names_of, unnamed_columns
from dsmeans.clustering.fit import fit_rows
from dsmeans.clustering.from_cells import FitOptions
from dsmeans.clustering.logs import Log, with_logs
from dsmeans.errors import InputError
from dsmeans.protocol.agreement.apart import other_units
from dsmeans.protocol.paper.options import PaperOptions
from dsmeans.protocol.paper.site import PaperSite
from dsmeans.simulation.generator import generate
from dsmeans.simulation.result import Result
from dsmeans.simulation.rounds import SiteFactory, run, site_names
from dsmeans.simulation.scenario import deal
from dsmeans.simulation.scores import adjusted_rand
from dsmeans.simulation.settings import TABLE_CHUNK_ROWS, TABLE_SITES, Settings
from dsmeans.simulation.timeline import lay_out
from dsmeans.tables.frames import frame_columns, frame_in_columns, in_order, is_frame, usable_names
from dsmeans.tables.given_times import FUTURE_SECONDS, given_times, without_time

# How the truth of a row that is noise, or has none, reads as text.
_NO_CLASS = ("-1", "-1.0", "", "None", "nan", "<NA>")
# The seed is one of the settings.
_FIT_KEYWORDS = [field.name for field in fields(FitOptions) if field.name != "seed"]


def simulate(
    rows: Any = None,
    *,
    truth: Any = None,
    owners: Any = None,
    time: Any = None,
    epoch_seconds: float | None = None,
    columns: Sequence[Column] | None = None,
    log: Log | None = None,
    protocol: str | SiteFactory = "sums",
    fit: FitOptions | None = None,
    progress: Callable[[int], None] | None = None,
    **settings: Any,
) -> Result:
    """Cluster across simulated sites, and measure the result.

    `rows` is an array or a data frame in time order; without it, the paper's generator makes rows.
    `truth` gives each row's class, for scoring and for `split="skewed"`; -1 or a missing value is
    noise. `owners` gives each row's site. `time` gives each row's time, or names its column: then
    order does not matter, and `window` may be a duration. `log` is as in `DSMeans`: "auto", unless
    `columns` are given. Other keywords are the fields of `Settings` and of `FitOptions`,
    and with `protocol="paper"` those of `PaperOptions`.

    >>> result = simulate(sites=10, groups=3, epochs=2, seed=1)
    >>> result.n_clusters, result.agreed
    (3, True)
    """
    paper = {f.name: settings.pop(f.name) for f in fields(PaperOptions) if f.name in settings}
    if paper and protocol != "paper":
        raise InputError(f"{next(iter(paper))} belongs to the paper protocol")
    if paper:
        protocol = partial(PaperSite, options=PaperOptions(**paper))
    window = settings.get("window")
    if (is_duration := isinstance(window, str | timedelta)) or epoch_seconds is not None:
        if time is None or rows is None:
            raise InputError("a window or an epoch in units of time needs the rows' times (--time)")
        if "epochs" in settings:
            raise InputError("the rows' times give the number of epochs; leave out --epochs")
        settings["window"] = None if is_duration else window
    if given := {name: settings.pop(name) for name in _FIT_KEYWORDS if name in settings}:
        fit = replace(fit or FitOptions(), **given)
    if rows is None:
        if truth is not None or owners is not None or time is not None:
            raise InputError("time, truth and owners describe rows, and no rows were given")
        chosen = Settings(**settings)
        return run(generate(chosen), chosen, protocol, fit=fit, progress=progress)
    chosen = Settings(**{"sites": TABLE_SITES, **settings})
    rows, time = without_time(rows, time)
    log = log if log is not None else "none" if columns else "auto"
    if is_frame(rows):
        rows, columns = _from_frame(rows, columns, [truth, owners])
    rows = as_rows(rows, len(columns) if columns else None)
    check_values(rows, columns or ())
    if not len(rows):
        raise InputError("there are no rows to cluster")
    scale = (fit or FitOptions()).scale
    columns = with_logs(rows, columns or unnamed_columns(rows.shape[1]), log, scale)
    if truth is not None:
        names, truth = _encode(truth, len(rows), "truth")
        truth[np.isin(names, _NO_CLASS)[truth]] = -1
    named = {}
    if owners is not None:
        names, owners = _encode(owners, len(rows), "owners")
        named = dict(zip(site_names(len(names)), names.tolist(), strict=True))
    if "epochs" not in settings:
        affordable = len(rows) // (TABLE_CHUNK_ROWS * (len(named) or chosen.sites))
        chosen = replace(chosen, epochs=min(max(affordable, 1), chosen.epochs))
    timeline = None
    if time is not None:
        times, latest = given_times(time, len(rows)), clock() + FUTURE_SECONDS
        timeline = lay_out(rows, times, latest, window, chosen.epochs, epoch_seconds)
        chosen = replace(chosen, epochs=len(timeline.spans), window=timeline.window)
    spans = timeline.spans if timeline else ()
    scenario = deal(rows, chosen, truth, owners, columns, spans)
    result = run(scenario, chosen, protocol, fit=fit, progress=progress)
    doubts = result.doubts + [
        f"at {named.get(site.name, site.name)}, {other_units(column)}"
        for site in result.sites
        for column in site.columns_apart()
    ]
    result = replace(result, owners=named, doubts=doubts, timeline=timeline)
    last_rows, _ = scenario.pooled(max(0, chosen.epochs - (chosen.window or chosen.epochs)))
    return _compared(result, last_rows, fit or FitOptions())


def _from_frame(
    frame: Any, columns: Sequence[Column] | None, roles: list[Any]
) -> tuple[np.ndarray, Sequence[Column]]:
    """A column of the frame that is passed in one of the `roles` too is no feature."""
    taken = [getattr(role, "name", None) for role in roles]
    names = names_of(columns) if columns else [n for n in usable_names(frame) if n not in taken]
    frame = in_order(frame, names)
    columns = columns or frame_columns([frame], names)
    return frame_in_columns(frame, names, columns)[:], columns


def _compared(result: Result, rows: np.ndarray, fit: FitOptions) -> Result:
    """The result beside that of one machine, which has all these rows."""
    rows = rows[~np.isnan(rows).all(axis=1)]
    if not len(rows):
        return result
    pooled = fit_rows(rows, fit, columns=result.model.columns)
    ari = adjusted_rand(pooled.labels, result.model.predict(rows))
    return replace(result, pooled_n_clusters=pooled.model.n_clusters, ari_to_pooled=ari)


def _encode(values: Any, n_rows: int, what: str) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values as text, and each row's index among them."""
    array = np.asarray(values)
    if array.shape != (n_rows,):
        raise InputError(f"{what} must have one value for each of {n_rows:,} rows")
    if array.dtype.kind in "OU":
        array = np.strings.strip(array.astype(str))
    names, codes = np.unique(array, return_inverse=True)
    return names.astype(str), codes
