"""`partial_fit`: the window, ids that last, and events."""

import pickle

import numpy as np
import pytest

from dsmeans import DSMeans
from dsmeans.clustering.model.events import Event
from tests.estimators.blobs import CENTERS, blobs, same_partition, stream


@pytest.mark.parametrize("newcomer_rows", [10, 200])
def test_a_cluster_is_born_in_its_first_chunk_and_dies_as_it_leaves_the_window(newcomer_rows):
    live, newcomer, events = DSMeans(window=3, chunk_size=600), [[-40.0, 60]], {}
    for chunk in range(9):
        rows, _ = blobs(600, seed=chunk)
        if chunk in (3, 4):
            rows[:newcomer_rows] = blobs(newcomer_rows, newcomer, seed=chunk)[0]
        if live.partial_fit(rows).events_:
            events[chunk] = live.events_
    assert events == {3: (Event("born", 4),), 7: (Event("died", 4),)}


def test_no_id_changes_in_a_thousand_steady_chunks():
    rows, _ = blobs(1000 * 100)
    live = DSMeans(window=3, chunk_size=100).partial_fit(rows[:300])
    ids = live.predict(CENTERS).tolist()
    assert sorted(ids) == [0, 1, 2, 3]
    for chunk in rows[300:].reshape(-1, 100, 2):
        assert live.partial_fit(chunk).events_ == ()
        assert live.predict(CENTERS).tolist() == ids


def test_a_drifting_cluster_keeps_its_id():
    live = DSMeans(window=2, chunk_size=800).partial_fit(blobs(800)[0])
    ids = live.predict(CENTERS).tolist()
    for step in range(1, 40):
        centers = CENTERS - [[0.5 * step, 0], [0, 0], [0, 0], [0, 0]]
        live.partial_fit(blobs(800, centers, seed=step)[0])
        assert live.predict(centers).tolist() == ids
        assert live.events_ == ()


def test_groups_that_part_and_meet_again_split_and_merge():
    live, events = DSMeans(window=1, chunk_size=1500), []
    for step, gap in enumerate([*np.arange(0, 10, 0.5), *np.arange(10, -0.5, -0.5)]):
        centers = [[-gap / 2, 0], [gap / 2, 0], [0, 25]]
        events += live.partial_fit(blobs(1500, centers, seed=step)[0]).events_
    assert [event.kind for event in events] == ["split", "merged"]
    assert {events[0].id, *events[0].others} == {events[1].id, *events[1].others}


def test_a_stream_goes_on_from_a_fit():
    found = DSMeans().fit(blobs(1000)[0])
    ids = found.predict(CENTERS).tolist()
    found.partial_fit(blobs(5000, [[-40, 60]])[0])
    assert found.predict([*CENTERS, [-40, 60]]).tolist() == [*ids, 4]
    assert found.model_.n_rows == 6000
    assert found.labels_.tolist() == [4] * 5000


def test_fit_forgets_the_stream():
    rows, _ = blobs(1000)
    live = DSMeans().partial_fit(blobs(500, [[1, 2, 3]])[0])
    assert live.n_clusters_ == 1
    assert live.fit(rows).model_.to_bytes() == DSMeans().fit(rows).model_.to_bytes()


@pytest.mark.parametrize("window", [None, 2])
@pytest.mark.parametrize("stop", [1, 2500, 70_000])
def test_a_stream_pickled_midway_ends_as_one_that_was_not(window, stop):
    rows, truth = blobs(80_000)
    live = DSMeans(window=window).partial_fit(rows[:stop])
    live.predict(CENTERS)
    copy = stream(pickle.loads(pickle.dumps(live)), rows[stop:], 5000)
    assert copy.model_.to_bytes() == live.partial_fit(rows[stop:]).model_.to_bytes()
    assert same_partition(truth, copy.predict(rows))


def test_absorbing_rows_fits_no_model(monkeypatch):
    monkeypatch.setattr("dsmeans.clustering.stream.fit_cells", lambda *_, **__: pytest.fail())
    assert stream(DSMeans(), blobs(1000)[0], 10).n_features_in_ == 2
