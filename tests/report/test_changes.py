from dsmeans.clustering.model.events import Event
from dsmeans.report.changes import changes_of
from dsmeans.report.colors import color
from dsmeans.report.history_chart import Moment


def test_bands_keep_their_colours_and_events_sit_on_them():
    changes = changes_of([Moment(0, {0: 10, 3: 6}, ()), Moment(1, {0: 10, 7: 4}, ())])
    *bands, born, died = changes.figure["data"]
    assert [(band["fillcolor"], band["y"]) for band in bands] == [
        (color(0), [10, 10]), (color(3), [6, 0]), (color(7), [0, 4]),
    ]  # fmt: skip
    assert (born["x"], born["y"], died["y"]) == ([1], [12], [10])
    assert changes.counts == {"born": 1, "died": 1}


def test_events_are_those_between_the_models_that_are_charted():
    told = [Event("born", 9), Event("split", 0, (2, 8)), Event("merged", 0, (1,)), Event("died", 9)]
    history = [Moment(0, {0: 5, 1: 5, 4: 5}, ()), Moment(1, {0: 5, 2: 5, 3: 5}, told)]
    assert [event for _, event in changes_of(history).events] == [
        Event("born", 3), Event("split", 0, (2,)), Event("merged", 0, (1,)), Event("died", 4),
    ]  # fmt: skip


def test_small_clusters_share_a_band_and_no_row_is_lost():
    sizes = {id_: id_ + 1 for id_ in range(200)}
    changes = changes_of([Moment(epoch, sizes, ()) for epoch in range(1000)])
    assert changes.has_rest
    assert len(changes.figure["data"]) < 50
    assert sum(band["y"][-1] for band in changes.figure["data"]) == sum(sizes.values())
    assert changes.figure["data"][0]["x"][-1] == 999
