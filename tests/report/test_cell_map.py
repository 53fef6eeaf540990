import numpy as np
import pytest

from dsmeans.clustering.cells import Cells
from dsmeans.report.clusters import clusters_of
from dsmeans.report.members import MAX_CELLS, members_of
from tests.report.models import blobs, known


def share_nearest_their_own_cluster(content, view):
    x, y = content["planes"][content.get(view, view)]
    cells, centers = np.c_[x["cells"], y["cells"]], np.c_[x["centers"], y["centers"]]
    nearest = np.linalg.norm(cells[:, None] - centers, axis=2).argmin(axis=1)
    return np.mean(np.array(content["areas"])[nearest] == content["cells"]["cluster"])


def test_two_columns_are_drawn_as_they_are():
    model, cells = blobs(3, 2)
    drawn = clusters_of(model, cells).map
    assert drawn.views == ["columns"]
    assert drawn.content["columns"][1]["cells"] == pytest.approx(cells.mean[:, 1], abs=0.01)
    assert drawn.content["cells"]["cluster"] == model.predict(cells.mean).tolist()


def test_the_projection_finds_the_clusters_among_columns_of_noise():
    labels = np.repeat([0, 1, 2], 60)
    rows = np.random.default_rng(0).normal(size=(180, 60))
    rows[:, 50:] += np.random.default_rng(1).normal(0, 10, (3, 10))[labels]
    drawn = clusters_of(*known(rows, labels)).map
    assert drawn.views[0] == "projection"
    assert share_nearest_their_own_cluster(drawn.content, "projection") > 0.98


def test_clusters_that_no_projection_parts_are_drawn_apart():
    drawn = clusters_of(*blobs(100, 200, rows_each=10, space=3)).map
    assert drawn.views == ["apart", "projection", "columns"]
    assert share_nearest_their_own_cluster(drawn.content, "projection") < 0.6
    assert share_nearest_their_own_cluster(drawn.content, "apart") > 0.95


def test_one_wild_row_stays_out_of_the_frame_and_the_curves():
    model, cells = blobs(3, 2)
    wild = clusters_of(model, Cells.concatenate([cells, Cells.from_rows(np.array([[1e12, 0]]))]))
    assert wild.map.n_far == 1
    assert wild.map.content["columns"][0]["frame"][1] < 200
    assert wild.curves == clusters_of(model, cells).curves


def test_clusters_drawn_apart_keep_their_places_when_another_is_born():
    rows = blobs(41, 100, rows_each=10, space=3)[1].mean
    labels = np.repeat(np.arange(41), 10)
    before = clusters_of(*known(rows[:400], labels[:400]))
    after = clusters_of(*known(rows, labels), earlier=before).map
    assert all((after.places[id_] == place).all() for id_, place in before.map.places.items())
    assert share_nearest_their_own_cluster(after.content, "apart") > 0.95


def test_many_cells_are_merged_and_keep_their_rows():
    members = members_of(*blobs(4, 2, rows_each=2000))
    assert len(members.cells) <= MAX_CELLS
    assert members.cells.n_rows == 8000


def test_prototypes_stand_in_for_a_cluster_without_cells():
    model, cells = blobs(3, 2)
    assert set(members_of(model, cells.take(slice(40))).clusters) == {0, 1, 2}
