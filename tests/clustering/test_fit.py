from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.columns import Column
from dsmeans.clustering.fit import fit_rows
from dsmeans.clustering.from_cells import FitOptions, fit_cells
from dsmeans.errors import InputError
from tests.clustering.making import assert_same_cells
from tests.estimators.blobs import CENTERS, blobs, far_apart, same_partition

MANY, TRUTH = blobs(200_000, far_apart(7, 3))


def with_far_rows(n_rows, n_far):
    """Scattered far rows make a large fit give up its sample, and summarize everything."""
    rows = MANY[:n_rows].copy()
    rows[:n_far] = np.random.default_rng(0).uniform(-500, 500, (n_far, 3))
    return rows


@pytest.mark.parametrize(
    "rows",
    [
        *(with_far_rows(n_rows, n_far) for n_rows in (500, 200_000) for n_far in (0, 2, 40)),
        np.random.default_rng(0).standard_cauchy((20_000, 4)).round(),
        blobs(2000, np.random.default_rng(0).uniform(0, 10, (100, 300)))[0],
    ],
    ids=lambda rows: str(rows.shape),
)
def test_labels_and_sizes_are_those_of_predict(rows):
    model, labels, cells = fit_rows(rows)
    assert np.array_equal(labels, model.predict(rows))
    assert [cluster.size for cluster in model.clusters.values()] == np.bincount(labels).tolist()
    assert cells.n_rows == pytest.approx(len(rows))


@pytest.mark.parametrize("n_far", [0, 40])
def test_the_number_of_threads_changes_no_bit(n_far, monkeypatch):
    rows, fits = with_far_rows(200_000, n_far), []
    for n_threads in (1, 2, 5):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", n_threads)
        fits.append(fit_rows(rows))
    for other in fits[1:]:
        assert other.model.to_bytes() == fits[0].model.to_bytes()
        assert np.array_equal(other.labels, fits[0].labels)
        assert_same_cells(other.cells, fits[0].cells)


def test_fits_may_run_side_by_side():
    with ThreadPoolExecutor(3) as pool:
        models = {fit.model.to_bytes() for fit in pool.map(fit_rows, [MANY] * 3)}
    assert models == {fit_rows(MANY).model.to_bytes()}


def read_only(rows):
    return np.frombuffer(rows.tobytes()).reshape(rows.shape)


def strided(rows):
    return rows.repeat(2, axis=1)[:, ::2]


@pytest.mark.parametrize("n_rows", [700, 200_000])
@pytest.mark.parametrize("layout", [np.asfortranarray, strided, read_only])
def test_the_layout_in_memory_changes_no_bit(layout, n_rows):
    rows = MANY[:n_rows]
    assert fit_rows(layout(rows)).model.to_bytes() == fit_rows(rows).model.to_bytes()


@pytest.mark.parametrize("n_rows", [700, 200_000])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.longdouble, np.int16, np.uint64])
def test_every_numeric_type_finds_the_same_clusters(dtype, n_rows):
    rows = (10 * MANY[:n_rows] + 100).astype(dtype)
    assert same_partition(TRUTH[:n_rows], fit_rows(rows).labels)


@pytest.mark.parametrize("factor", [1e-60, 1e60])
def test_tiny_and_huge_units(factor):
    assert same_partition(TRUTH[:700], fit_rows(MANY[:700] * factor).labels)


@pytest.mark.parametrize("n_rows", [300, 30_000])
def test_weights_are_repeats(n_rows):
    rows, weights = MANY[:n_rows], np.random.default_rng(0).integers(3, size=n_rows)
    weighted, repeated = fit_rows(rows, weights=weights), fit_rows(rows.repeat(weights, axis=0))
    assert np.array_equal(weighted.labels.repeat(weights), repeated.labels)
    np.testing.assert_allclose(weighted.model.totals.count, repeated.model.totals.count)
    np.testing.assert_allclose(weighted.model.centers, repeated.model.centers)


def test_a_log_column_is_clustered_as_its_log():
    rows, truth = blobs(1000)
    rows[:, 1] = np.expm1(rows[:, 1] / 2 + 5)
    found = fit_rows(rows, columns=[Column("age"), Column("pay", log=True)])
    assert same_partition(truth, found.labels)
    assert np.array_equal(found.model.predict(rows), found.labels)


def test_a_cluster_that_the_sample_misses_is_found_in_log_columns_too():
    rng = np.random.default_rng(0)
    truth = np.where(np.arange(400_000) % 40_000 == 7, 2, rng.integers(2, size=400_000))
    rows = np.exp(rng.normal(np.array([5, 8, 14])[truth, None], 0.2, (len(truth), 6)))
    found = fit_rows(rows, columns=[Column(f"amount {j}", log=True) for j in range(6)])
    assert same_partition(truth, found.labels)
    assert found.cells.mean.max() < 16


def test_without_scaling_distances_keep_the_users_proportions():
    model = fit_rows(blobs(1000, CENTERS * [1, 10])[0], FitOptions(scale=False)).model
    assert model.n_clusters == 4
    assert model.scale.spread[0] == model.scale.spread[1]


def test_any_number_of_cells_and_empty_ones_among_them():
    model = fit_cells(Cells.from_rows(MANY[:20_000], np.arange(20_000) % 2))
    assert model.n_rows == 10_000
    assert same_partition(TRUTH, model.predict(MANY))


@pytest.mark.parametrize("cells", [Cells.empty(2), Cells.from_rows([[1, 2]], [0])])
def test_no_rows_make_no_model(cells):
    with pytest.raises(InputError, match="no rows"):
        fit_cells(cells)


@pytest.mark.parametrize(
    ("name", "value"), [("max_clusters", 0), ("criterion", "elbow"), ("seed", -1), ("seed", 0.5)]
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(InputError, match=name):
        FitOptions(**{name: value})
