"""Rounding of cells to what their rows can tell, so that they take few bits.

A variance becomes one of four values in each octave, and a mean a multiple of a step near its
standard error. Where the variance is 0, the mean stays exact.
"""

import numpy as np

from dsmeans.clustering.cells import Cells

# A variance is 2^(grade / 4), so a standard deviation is off by 4% at most.
GRADES_PER_OCTAVE = 4
# From near float64's least to past the square of any row's value.
MIN_GRADE, MAX_GRADE = -1000 * GRADES_PER_OCTAVE, 670 * GRADES_PER_OCTAVE
# Written out, as powers differ in their last bit from one CPU to another.
_WITHIN_OCTAVE = np.array([1.0, 1.1875, 1.40625, 1.6875])
_MANTISSA_BITS = 52


def round_cells(cells: Cells) -> Cells:
    """For cells whose counts are whole numbers above 0."""
    varies = cells.variance > 0
    # A step finer than the mean's last bit would round nothing, and need a huge multiple.
    last_bit = np.frexp(cells.mean)[1] - _MANTISSA_BITS
    finest = GRADES_PER_OCTAVE * (2 * last_bit + _bits(cells.count))
    grade = np.maximum(grade_of(cells.variance), np.where(cells.mean == 0, MIN_GRADE, finest))
    grade = np.clip(grade, MIN_GRADE, MAX_GRADE)
    step = mean_step(cells.count, grade)
    multiple = np.rint(np.where(varies, cells.mean, 0.0) / step)
    # Adding zero turns -0.0 into 0.0, whose sign would tell on which side the true mean lay.
    mean = np.where(varies, multiple * step, cells.mean) + 0.0
    return Cells(cells.count, mean, np.where(varies, variance_of(grade), 0.0))


def grade_of(variance: np.ndarray) -> np.ndarray:
    octaves = np.log2(np.where(variance > 0, variance, 1.0))
    return np.rint(GRADES_PER_OCTAVE * octaves).astype(np.int64)


def variance_of(grade: np.ndarray) -> np.ndarray:
    return np.ldexp(_WITHIN_OCTAVE[grade % GRADES_PER_OCTAVE], grade // GRADES_PER_OCTAVE)


def mean_step(count: np.ndarray, grade: np.ndarray) -> np.ndarray:
    """A power of two within a factor of 2 of the standard error √(variance / count).

    Only integers decide it, so every CPU finds the same step.
    """
    return np.ldexp(1.0, (grade // GRADES_PER_OCTAVE - _bits(count) + 1) // 2)


def _bits(count: np.ndarray) -> np.ndarray:
    return np.frexp(count)[1][:, None]
