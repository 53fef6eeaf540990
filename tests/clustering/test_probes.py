import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from dsmeans import DSMeans
from dsmeans.clustering.columns import unnamed_columns
from dsmeans.clustering.fit import fit_rows
from dsmeans.clustering.probes import MIN_COLUMNS, Probes
from dsmeans.clustering.stream import Stream


def clouds(k, d, n):
    """Gaussians far apart, each with its own strong correlations between the columns."""
    rng = np.random.default_rng(1)
    truth = rng.integers(k, size=n)
    rows = rng.uniform(0, 8, (k, d))[truth]
    for cloud in range(k):
        own = rng.standard_normal((np.count_nonzero(truth == cloud), d))
        rows[truth == cloud] += own @ rng.standard_normal((d, d)) / np.sqrt(d)
    return rows, truth


def probed(n_rows, batch_rows, horizon=np.inf):
    probes = Probes(MIN_COLUMNS, horizon)
    numbers = np.broadcast_to(np.arange(n_rows)[:, None], (n_rows, MIN_COLUMNS))
    for start in range(0, n_rows, batch_rows):
        probes.add(numbers[start : start + batch_rows])
    return probes.rows()[:, 0]


@pytest.mark.parametrize("batch_rows", [1, 7, 4096, 50_000])
def test_probes_lie_at_even_steps_whatever_the_batches(batch_rows):
    assert np.array_equal(probed(20_000, batch_rows), np.arange(0, 20_000, 8))


@pytest.mark.parametrize("batch_rows", [13, 50_000])
def test_probes_stay_within_the_horizon(batch_rows):
    found = probed(50_000, batch_rows, horizon=6000)
    assert np.array_equal(found, np.arange(50_000 - 2 * len(found), 50_000, 2))
    assert 2048 <= len(found) <= 3000


@pytest.mark.parametrize(("k", "d", "n"), [(1, 20, 30_000), (3, 100, 10_000), (1, 100, 30_000)])
def test_clouds_of_correlated_columns_stay_whole(k, d, n):
    rows, truth = clouds(k, d, n)
    model, labels, _, _ = fit_rows(rows)
    assert model.ids.tolist() == list(range(k))
    assert adjusted_rand_score(truth, labels) == 1
    assert (np.diff(model.totals.count) <= 0).all()


def test_they_stay_whole_without_probes_as_when_rows_have_weights():
    rows, _ = clouds(3, 100, 20_000)
    assert fit_rows(rows, weights=1 + np.arange(len(rows)) % 2).model.n_clusters == 3


def test_they_stay_whole_in_a_stream():
    rows, _ = clouds(3, 100, 10_000)
    stream = Stream(unnamed_columns(100))
    for batch in np.split(rows, 100):
        stream.add(batch)
    assert stream.model().n_clusters == 3


def test_they_stay_whole_when_a_stream_goes_on_from_a_fit():
    rows, _ = clouds(3, 100, 10_000)
    assert DSMeans().fit(rows).partial_fit(rows[:10]).n_clusters_ == 3
