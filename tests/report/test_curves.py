import numpy as np
import pytest

from dsmeans.clustering.find_k.scores import information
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
    assert curves.bic[4] == pytest.approx(information(model.scale.apply(cells), labels))
    assert curves.unexplained[4] == pytest.approx(within / rows.var(axis=0).sum())
    assert curves.unexplained == sorted(curves.unexplained, reverse=True)
    assert "BIC is highest at 5 too" in words(model_page(model, cells, criterion="valley"))


def test_the_page_says_so_when_bic_prefers_more_clusters():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], 500)
    rows = np.c_[rng.uniform(0, 100, 1000), 10 * labels + rng.normal(0, 0.1, 1000)]
    text = words(model_page(*known(rows, labels), criterion="valley"))
    assert "not at 2. It takes every cluster for a ball of one size, so it gains" in text


def test_the_page_says_so_when_bic_prefers_fewer():
    rows = np.random.default_rng(0).normal(size=(500, 2))
    assert "BIC is highest at 1, not at 2." in words(model_page(*known(rows, rows[:, 0] > 0)))


def test_a_peak_at_the_end_of_the_curve_is_not_passed_off_as_a_peak():
    assert "where the curves end" in words(model_page(blobs(4, 2)[0]))


def test_the_tree_puts_the_clusters_that_merge_first_side_by_side():
    model, _ = known(
        np.repeat([0, 100, 1, 103], [5, 4, 3, 2])[:, None], np.repeat(range(4), [5, 4, 3, 2])
    )
    figure = tree_figure(model)
    joins = figure["data"][1]
    assert figure["layout"]["xaxis"]["ticktext"] == ["0", "2", "1", "3"]
    assert joins["x"] == (0.5, 2.5, 1.5)
    assert list(joins["y"]) == sorted(joins["y"])
