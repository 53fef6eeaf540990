from dataclasses import replace

import numpy as np
import pytest

from dsmeans.report.clusters import clusters_of
from dsmeans.report.fitted import model_page
from dsmeans.report.merge_tree import tree_figure
from tests.report.models import blobs, known, words


def test_the_curves_pass_through_the_models_own_scores():
    model, cells = blobs(5, 2, rows_each=100)
    curves, labels = clusters_of(model, cells).curves, model.predict(cells.mean)
    rows = model.scale.points(cells.mean)
    within = sum(rows[labels == id_].var(axis=0).sum() for id_ in range(5)) / 5
    assert curves.counts == list(range(1, 13))
    assert curves.unexplained[4] == pytest.approx(within / rows.var(axis=0).sum())
    assert curves.unexplained == sorted(curves.unexplained, reverse=True)


def test_the_page_gives_the_runners_up_in_the_order_of_their_numbers():
    model = replace(blobs(4, 2)[0], alternatives=[(4, 0.7), (5, 0.2), (3, 0.1)])
    assert "How sure 3 10% 4 70% 5 20%" in " ".join(words(model_page(model)).split())


def test_one_cluster_comes_with_the_offer_of_segments():
    rows = np.random.default_rng(0).normal(size=(500, 2))
    assert "--clusters 4" in words(model_page(*known(rows, np.zeros(500, int)), criterion="valley"))


def test_the_tree_puts_the_clusters_that_merge_first_side_by_side():
    model, _ = known(
        np.repeat([0, 100, 1, 103], [5, 4, 3, 2])[:, None], np.repeat(range(4), [5, 4, 3, 2])
    )
    figure = tree_figure(model)
    joins = figure["data"][1]
    assert figure["layout"]["xaxis"]["ticktext"] == ["0", "2", "1", "3"]
    assert joins["x"] == (0.5, 2.5, 1.5)
    assert list(joins["y"]) == sorted(joins["y"])
