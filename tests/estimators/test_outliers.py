"""Outlier scores are calibrated, and rare clusters are not taken for outliers."""

import numpy as np
import pytest

from dsmeans import DSMeans
from tests.estimators.blobs import blobs, far_apart, stream


def round_clusters(n_columns):
    return lambda n_rows, seed: blobs(n_rows, far_apart(6, n_columns), seed)[0]


def unequal_spreads(n_rows, seed):
    noise, truth = blobs(n_rows, np.zeros((3, 3)), seed)
    return 5 * far_apart(3, 3)[truth] + noise * np.array([0.3, 1, 5])[truth, None]


def stretched(n_rows, seed):
    noise, truth = blobs(n_rows, np.zeros((4, 2)), seed)
    return 3 * far_apart(4, 2)[truth] + noise @ [[4, 3], [-0.3, 0.4]]


SHAPES = {
    "2 columns": round_clusters(2),
    "8 columns": round_clusters(8),
    "64 columns": round_clusters(64),
    "unequal spreads": unequal_spreads,
    "stretched": stretched,
}


@pytest.mark.parametrize("n_rows", [2000, 50_000])
@pytest.mark.parametrize("shape", SHAPES)
def test_about_one_fresh_row_in_a_hundred_scores_above_99(shape, n_rows):
    draw = SHAPES[shape]
    scores = DSMeans().fit(draw(n_rows, 0)).outlier_score(draw(20_000, 1))
    assert 0 <= scores.min() <= scores.max() <= 1
    assert 0.004 < np.mean(scores > 0.99) < 0.02
    assert np.median(scores) == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("n_columns", [2, 8, 64])
def test_planted_outliers_score_above_99_even_if_fitted(n_columns):
    centers, rng = far_apart(6, n_columns), np.random.default_rng(1)
    directions = rng.standard_normal((30, n_columns))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    planted = np.resize(centers, directions.shape) + (2 * np.sqrt(n_columns) + 5) * directions
    found = DSMeans().fit(np.concatenate([blobs(10_000, centers)[0], planted]))
    assert found.n_clusters_ == 6
    assert np.mean(found.outlier_score(planted) > 0.99) >= 0.95


def test_the_score_keeps_rising_with_distance():
    found = DSMeans().fit(blobs(2000, [[0, 0]])[0])
    scores = found.outlier_score([[distance, 0] for distance in (0, 2, 4, 40, 4000)])
    assert (np.diff(scores) > 0).all()


@pytest.mark.parametrize("streamed", [False, True])
def test_fifty_far_rows_among_a_million_are_a_cluster(streamed):
    rows, _ = blobs(1_000_000, far_apart(20, 8))
    rare = np.random.default_rng(1).choice(len(rows), 50, replace=False)
    rows[rare] = blobs(50, [[-40] * 8])[0]
    found = stream(DSMeans(), rows, 10_000) if streamed else DSMeans().fit(rows)
    labels = found.predict(rows)
    assert found.n_clusters_ == 21
    assert np.array_equal(np.flatnonzero(labels == labels[rare[0]]), np.sort(rare))


@pytest.mark.parametrize("seed", range(3))
def test_a_tiny_far_group_keeps_its_id_and_scores_as_strange(seed):
    rows = np.random.default_rng(seed).standard_normal((5020, 3))
    rows[:20] += 30
    found = DSMeans().fit(rows)
    assert np.array_equal(found.labels_, np.arange(5020) < 20)
    assert (found.outlier_score(rows[:20]) > 0.99).all()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_columns", [2, 6])
def test_scattered_rows_neither_form_clusters_nor_widen_them(n_columns, seed):
    rng, centers = np.random.default_rng(seed), 12 * np.eye(3, n_columns)
    scattered = rng.uniform(-40, 50, (400, n_columns))
    is_far = np.linalg.norm(scattered[:, None] - centers, axis=2).min(axis=1) > 10
    scattered = scattered[is_far][:100]
    found = DSMeans().fit(np.vstack([rng.normal(centers[np.arange(5000) % 3]), scattered]))
    assert found.n_clusters_ == 3
    assert np.mean(found.outlier_score(scattered) > 0.99) > 0.97
    assert max(cluster.spread.max() for cluster in found.model_.clusters.values()) < 1.1
