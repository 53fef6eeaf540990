import numpy as np
import pytest

from dsmeans.kernels.scaling import rescale


@pytest.mark.parametrize("d", [1, 2, 37])
def test_rescale_equals_numpy(d):
    rng = np.random.default_rng(0)
    values, low, width = rng.normal(size=(50, d)), rng.normal(size=d), rng.random(d)
    values[3, 0] = np.nan
    expected = ((values - low) / width).clip(-2, 2)
    assert np.array_equal(rescale(values, low, width, 2.0), expected, equal_nan=True)
