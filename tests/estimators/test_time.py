"""`partial_fit` with times, and through quiet spells."""

import pickle
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest

from dsmeans import DSMeans, Model
from dsmeans.clustering.model.events import Event
from dsmeans.errors import InputError, UntimelyRowsWarning
from tests.dated import DAY, LAST_WEEK, MARCH, ORDERS, PLACES, has_just, month, some

HOUR = 3_600
THREE = PLACES[:3]


def steady(**options):
    """A stream after six busy hours, and its ids by place."""
    live = DSMeans(window="3h", **options)
    for hour in range(6):
        live.partial_fit(some(THREE, 100, hour), time=MARCH + hour * HOUR)
        assert live.events_ == ()
    return live, live.predict(THREE).tolist()


@pytest.mark.filterwarnings("ignore::dsmeans.errors.UntimelyRowsWarning")
@pytest.mark.parametrize("is_watched", [False, True])
@pytest.mark.parametrize("order", ORDERS)
def test_a_month_in_any_order_gives_its_last_week(order, is_watched):
    rows, times, _ = month(order)
    live = DSMeans(window="7d")
    for batch in np.array_split(np.arange(len(rows)), 20):
        live.partial_fit(rows[batch], time=times[batch])
        if is_watched:
            live.predict(PLACES)
    assert has_just(live.model_, LAST_WEEK)
    assert live.model_.n_rows == 7 * 240
    assert live.model_time_.timestamp() == pytest.approx(times.max(), abs=1e-3)


def test_a_late_row_leaves_the_window_by_its_own_time():
    live = DSMeans(window="7d").partial_fit(some(THREE, 100), time=MARCH + 6 * DAY)
    assert live.partial_fit(some(PLACES[3:4], 50), time=MARCH).n_clusters_ == 4
    assert live.partial_fit(some(THREE, 10), time=MARCH + 7 * DAY).n_clusters_ == 3


def test_rows_too_old_or_from_the_future_are_counted_and_move_nothing():
    live = DSMeans(window=timedelta(days=7)).partial_fit(some(THREE, 100), time="2024-03-10")
    model = live.model_
    with pytest.warns(UntimelyRowsWarning, match="older than the window"):
        live.partial_fit(some(PLACES, 2), time="2024-03-01")
    with pytest.warns(UntimelyRowsWarning, match="from the future"):
        live.partial_fit(some(PLACES, 1), time="2224-03-10")
    assert (live.rows_too_old_, live.rows_from_future_, live.model_) == (10, 5, model)


@pytest.mark.parametrize(
    "time",
    [
        MARCH,
        [MARCH * 1000.0] * 2,
        [20240301] * 2,
        "2024-03-01T02:00:00+02:00",
        ["2024-03-01 00:00:00 UTC", "2024/03/01"],
        [date(2024, 3, 1), datetime(2024, 3, 1, 1, tzinfo=timezone(timedelta(hours=1)))],
        np.datetime64("2024-03-01"),
        pd.Timestamp("2024-03-01"),
        pd.to_datetime(["2024-03-01"] * 2, utc=True).tz_convert("Asia/Tokyo"),
        pd.Series(pd.to_datetime(["2024-03-01"] * 2, utc=True).tz_convert("Asia/Tokyo")),
        pl.Series([datetime(2024, 3, 1, tzinfo=UTC)] * 2).dt.convert_time_zone("Asia/Tokyo"),
    ],
)
def test_times_of_any_usual_type(time):
    live = DSMeans(window="1s").partial_fit(np.eye(2), time=time)
    assert (live.model_time_, live.rows_too_old_) == (datetime(2024, 3, 1, tzinfo=UTC), 0)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frames_column_of_times_is_no_feature(library):
    frame = library.DataFrame({"x": [1.0, 2], "at": [datetime(2024, 3, 1)] * 2, "y": [3.0, 4]})
    live = DSMeans(window="7d").partial_fit(frame, time="at").partial_fit(frame, time=frame["at"])
    assert (live.feature_names_in_.tolist(), live.model_.n_rows) == (["x", "y"], 4)


@pytest.mark.parametrize(
    ("window", "time", "cause"),
    [
        ("7d", None, "needs each row's time"),
        (7, MARCH, "the window is a duration"),
        ("1M", MARCH, "such as 90s"),
        ("7d", [MARCH], "one for each of 2 rows"),
        ("7d", [MARCH, None], "time of row 1"),
        ("7d", pd.Series(pd.to_datetime(["2024-03-01", None])), "time of row 1"),
        ("7d", "03/01/2024", "day or its month first"),
    ],
)
def test_a_bad_time_or_window_is_named(window, time, cause):
    with pytest.raises(InputError, match=cause):
        DSMeans(window=window).partial_fit(np.eye(2), time=time)


def test_the_rows_of_a_fit_are_as_old_as_the_next_batch():
    live = DSMeans(window="7d").fit(some(THREE, 100))
    assert live.partial_fit(some(THREE, 100), time=MARCH).model_.n_rows == 600
    live = pickle.loads(pickle.dumps(live))
    assert live.partial_fit(some(THREE, 100), time=MARCH + 7 * DAY).model_.n_rows == 300


@pytest.mark.parametrize("options", [{}, {"n_clusters": 3}])
def test_twenty_rows_of_one_kind_and_then_silence_keep_the_ids(options):
    live, ids = steady(**options)
    live.partial_fit(some(THREE[:1], 20), time=MARCH + 10 * HOUR)
    assert (live.events_, live.kept_ids_) == ((), [0, 1, 2])
    assert live.model_time_.timestamp() == MARCH + 5 * HOUR
    assert live.model_age_ > timedelta(days=365)
    for step, n_each in enumerate([1, 3, 10, 100]):
        live.partial_fit(some(THREE, n_each, step), time=MARCH + 20 * HOUR)
        assert (live.events_, live.predict(THREE).tolist()) == ((), ids)
    assert live.kept_ids_ == []


def test_a_slow_decline_to_an_endless_trickle_keeps_the_ids():
    live, ids = steady()
    rng = np.random.default_rng(0)
    for hour in range(6, 300):
        rows = rng.normal(rng.choice(THREE, max(2, int(300 * 0.8 ** (hour - 6)))))
        assert live.partial_fit(rows, time=MARCH + hour * HOUR).events_ == ()
    assert live.predict(THREE).tolist() == ids


def test_a_cluster_dies_in_a_trickle_once_enough_rows_have_come_without_it():
    live, ids = steady()
    events = {}
    for hour in range(10, 50):
        if live.partial_fit(some(THREE[:2], 5, hour), time=MARCH + hour * HOUR).events_:
            events[hour] = live.events_
    # With a third of the rows, it should have had 100 among the 300 of 30 hours.
    assert events == {39: (Event("died", ids[2]),)}
    assert Model.from_bytes(live.model_.to_bytes()).predict(THREE[:2]).tolist() == ids[:2]


def test_a_cluster_is_born_in_a_quiet_spell():
    live, ids = steady()
    live.partial_fit(some(PLACES[3:4], 15), time=MARCH + 10 * HOUR)
    assert (live.events_, live.kept_ids_) == ((Event("born", 3),), [0, 1, 2])
    model = Model.from_bytes(live.model_.to_bytes())
    assert model.predict(PLACES[:4]).tolist() == [*ids, 3]
    assert [model.recut(k).n_clusters for k in (2, 6)] == [2, 6]


def test_rows_with_gaps_keep_a_cluster_in_a_quiet_spell():
    live, ids = steady()
    rows = some(THREE[1:2], 20)
    rows[:, 1] = np.nan
    assert live.partial_fit(rows, time=MARCH + 10 * HOUR).events_ == ()
    assert live.predict(THREE).tolist() == ids


def test_a_lasting_drop_in_rows_becomes_the_usual():
    live, ids = steady()
    for hour in range(10, 25):
        live.partial_fit(some(THREE, 15, hour), time=MARCH + hour * HOUR)
        assert live.events_ == ()
    assert (live.kept_ids_, live.model_.n_rows, live.predict(THREE).tolist()) == ([], 135, ids)


def test_a_window_of_one_chunk_keeps_its_clusters_as_the_next_begins():
    live = DSMeans(window=1, chunk_size=300).partial_fit(some(THREE, 100))
    assert live.n_clusters_ == live.partial_fit(THREE[:1]).n_clusters_ == 3


def test_no_event_is_lost_to_a_predict_between_two_looks():
    live = DSMeans(window=1, chunk_size=600)
    for places in (PLACES[:2], PLACES[:3], PLACES[:3], PLACES[:2], PLACES[:2]):
        live.partial_fit(some(places, 600 // len(places))).predict(PLACES)
    assert live.events_ == live.events_ == (Event("born", 2), Event("died", 2))
    assert live.partial_fit(some(PLACES[:2], 300)).events_ == ()
