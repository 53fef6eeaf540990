import numpy as np
import pytest

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.columns import unnamed_columns
from dsmeans.clustering.from_cells import FitOptions
from dsmeans.protocol.paper.estimate import estimate
from dsmeans.protocol.paper.local_kmeans import local_kmeans

UNSCALED = FitOptions(scale=False)


def centroids(places, variance=1.0, each=6):
    """As several chunks would give them: a few centroids of 200 rows near each place."""
    rng = np.random.default_rng(0)
    means = np.repeat([(x, 0.0) for x in places], each, axis=0)
    means += rng.normal(0, 0.2, means.shape)
    return Cells(np.full(len(means), 200.0), means, np.full_like(means, variance))


def found_k(cells, estimator="bic", last_k=None):
    return len(estimate(cells, estimator, UNSCALED, last_k).clusters)


@pytest.mark.parametrize("estimator", ["bic", "aic", "valley"])
def test_each_estimator_finds_clear_groups(estimator):
    assert found_k(centroids([0, 30, 60]), estimator) == 3


def test_without_the_lower_bound_every_centroid_would_be_a_cluster():
    assert found_k(centroids([0, 30, 60], variance=0)) > 12


def test_centroids_caught_between_groups_do_not_hide_near_groups():
    cells = Cells.concatenate([centroids([0, 8]), centroids([200], variance=2000)])
    assert found_k(cells) == 3


def test_the_last_estimate_bounds_the_next():
    assert found_k(centroids([0, 30, 60, 1000, 1030, 2000, 2030]), last_k=2) <= 4


@pytest.mark.parametrize("k", [1, 2, 3, 5])
def test_local_kmeans_gives_the_agreed_number_of_clusters(k):
    found = estimate(centroids([0, 20, 90]), "bic", UNSCALED, None)
    model = local_kmeans(found, k, unnamed_columns(2), None, seed=0)
    assert model.n_clusters == k
    if k == 2:
        assert sorted(model.centers[:, 0]) == pytest.approx([10, 90], abs=0.3)


def test_scaling_does_not_stretch_groups_that_are_round():
    assert len(estimate(centroids([0, 30, 60], each=20), "bic", FitOptions(), None).clusters) == 3


def test_a_column_in_a_large_unit_does_not_hide_the_groups_of_another():
    low, unit = centroids([0, 30]), np.array([1, 1e6])
    cells = Cells.concatenate([low, Cells(low.count, low.mean + np.array([0, 30]), low.variance)])
    cells = Cells(cells.count, cells.mean * unit, cells.variance * unit**2)
    assert len(estimate(cells, "bic", FitOptions(), None).clusters) == 4
