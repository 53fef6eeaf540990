from dataclasses import replace

import numpy as np

from dsmeans.clustering.model.events import Event
from dsmeans.clustering.model.lineage import inherit, renames
from tests.clustering.making import model_of

A, B, C, D = [0, 0], [50, 0], [0, 50], [50, 50]
PARENT = model_of([A, B, C], counts=[300, 200, 100])


def test_ids_follow_place_and_not_size():
    model = model_of(np.add([A, B, C], 0.5), counts=[100, 200, 300], parent=PARENT)
    assert model.predict([A, B, C]).tolist() == [0, 1, 2]
    assert (model.events, model.next_id) == ((), 3)


def test_a_newcomer_does_not_take_the_id_of_one_that_died():
    model = model_of([A, C, D], parent=PARENT)
    assert model.predict([A, C, D]).tolist() == [0, 2, 3]
    assert model.events == (Event("born", 3), Event("died", 1))


def test_the_highest_id_is_not_used_again_either():
    back = model_of([A, B, C], parent=model_of([A, B], parent=PARENT))
    assert back.predict([C]).tolist() == [3]
    assert back.events == (Event("born", 3),)


def test_in_a_split_the_larger_side_keeps_the_id():
    whole = model_of([A, D], counts=[300, 400], variance=[[9, 1], [1, 1]])
    model = model_of([[-4, 0], [2, 0], D], counts=[100, 200, 400], parent=whole)
    assert model.predict([[-4, 0], [2, 0], D]).tolist() == [2, 1, 0]
    assert model.events == (Event("split", 1, (2,)),)


def test_in_a_merge_the_larger_side_keeps_the_id():
    apart = model_of([[-4, 0], [2, 0], D], counts=[100, 200, 400])
    model = model_of([A, D], counts=[300, 400], variance=[[9, 1], [1, 1]], parent=apart)
    assert model.predict([A, D]).tolist() == [1, 0]
    assert model.events == (Event("merged", 1, (2,)),)


def test_a_cluster_of_one_repeated_row_keeps_its_id():
    parent = model_of([A, B], counts=[200, 100], variance=0.0)
    model = model_of([A, B], counts=[100, 200], variance=0.0, parent=parent)
    assert (model.predict([A, B]).tolist(), model.events) == ([0, 1], ())


def test_new_ids_can_be_made_to_start_higher():
    model = inherit(model_of([A, B, C, D]), replace(PARENT, next_id=40))
    assert (model.ids.tolist(), model.next_id) == ([0, 1, 2, 40], 41)


def test_renames_list_only_shared_clusters_whose_id_differs():
    other = model_of([A, D, B], counts=[300, 200, 100])
    assert renames(PARENT, other) == (Event("renamed", 2, (1,)),)
