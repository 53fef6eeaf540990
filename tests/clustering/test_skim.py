import numpy as np
import pytest

from dsmeans.clustering.fit import fit_rows
from dsmeans.clustering.from_cells import FitOptions, fit_cells
from dsmeans.clustering.skim import skim
from tests.estimators.blobs import blobs, far_apart, same_partition

ROWS, TRUTH = blobs(100_000, far_apart(5, 6))


def test_each_cluster_has_its_true_size_and_centre():
    pilot = fit_rows(ROWS[:2000]).model
    model = fit_cells(skim(ROWS, pilot, FitOptions()))
    labels = model.predict(ROWS)
    assert same_partition(TRUTH, labels)
    assert model.totals.count == pytest.approx(np.bincount(labels))
    means = np.array([ROWS[labels == id_].mean(axis=0) for id_ in model.ids])
    assert model.centers == pytest.approx(means, abs=0.005)  # The sample alone is off by 0.02.


@pytest.mark.parametrize("gap_share", [0, 0.1])
@pytest.mark.parametrize("n_new", [8, 30_000, 100_000])
def test_rows_that_the_model_does_not_know_are_all_kept(n_new, gap_share):
    rng, rows, truth = np.random.default_rng(0), ROWS.copy(), TRUTH.copy()
    rows[:n_new], truth[:n_new] = rng.normal(-300, 1, (n_new, 6)), 5
    gapped = np.where(rng.random(rows.shape) < gap_share * (np.arange(6) > 2), np.nan, rows)
    cells = skim(gapped, fit_rows(ROWS[:2000]).model, FitOptions())
    assert cells.n_rows == pytest.approx(len(rows))
    assert same_partition(truth, fit_cells(cells).predict(rows))
