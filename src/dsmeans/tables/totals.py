"""Rows of totals, which would otherwise pass for data."""

from dataclasses import replace

import numpy as np
import polars as pl

from dsmeans.errors import InputError
from dsmeans.tables.source import SAMPLE_ROWS, Part

_TOTAL = r"(?i)^\s*(grand |sub-? ?)?(totals?|totale|totaal|sum|summe|gesamt)\s*:?\s*$"
# Also ordinary values of a column, so these count only in the last row, and only if new.
_SUMMARY = r"(?i)^\s*((grand )?totals?\b.*|.* total|average|avg|mean|overall|all)\s*:?\s*$"
# A word in more of the sample's rows than this is a category, such as Male, Female, Total.
_CATEGORY_SHARE = 0.2
# Among fewer rows, one may be the sum of the others by chance.
_LEAST_ROWS = 8
# Subtotals come from spreadsheets, which end here. Past it, only the last row is looked at.
_SHEET_ROWS = 1 << 20
# Totals are often rounded, or summed before the cells were.
_TOLERANCE = 2e-3


def caption_column(sample: pl.DataFrame, features: set[str]) -> str | None:
    """The column in which a spreadsheet would write "Total": the first that holds text."""
    for column in sample:
        if column.name not in features and column.dtype == pl.String:
            common = column.str.contains(_TOTAL).sum() > max(1, _CATEGORY_SHARE * len(column))
            return None if common else column.name
    return None


class Totals:
    """Watches the parts of one file. A total that is to be skipped becomes a blank row."""

    def __init__(self, caption: str | None, choice: str | None, unit: str) -> None:
        self._caption, self._choice, self._unit = caption, choice, unit
        self._sums: np.ndarray | float = 0.0
        self._first_rows: list[np.ndarray] = []
        self._n_summaries = 0
        self.n_found = 0

    def check(self, part: Part, *, last: bool) -> Part:
        if self._choice == "keep":
            return part
        found = np.zeros(len(part), dtype=bool)
        if self.n_found or part.places[0] <= _SHEET_ROWS:
            found = self._captioned(part, _TOTAL)
        self._sums = self._sums + _finite_sums(part.numbers)
        early = slice(min(SAMPLE_ROWS - len(self._first_rows), len(part) - last))
        if early.stop:
            self._first_rows += list(part.numbers[early].to_numpy())
            self._n_summaries += self._captioned(part, _SUMMARY, early).sum()
        if last and not found[-1]:
            pattern = _TOTAL if self._n_summaries else f"{_TOTAL}|{_SUMMARY}"
            captioned = self._captioned(part, pattern, slice(-1, None))[0]
            has_sums = part.numbers.width and self._adds_up(part.numbers[-1].to_numpy()[0])
            found[-1] = captioned or has_sums
        if not found.any():
            return part
        if self._choice is None:
            raise InputError(
                f"{self._unit} {part.places[found][0]} looks like a row of totals: pass"
                " --totals skip to leave such rows out, or --totals keep if they are data"
            )
        self.n_found += int(found.sum())
        return replace(part, blank=part.blank | found)

    def _captioned(self, part: Part, pattern: str, rows: slice = slice(None)) -> np.ndarray:
        if self._caption is None:
            return np.zeros_like(part.blank[rows])
        found = part.raw[self._caption][rows].cast(pl.String).str.contains(pattern)
        return found.fill_null(False).to_numpy(writable=True)

    def _adds_up(self, last: np.ndarray) -> bool:
        """Whether the last row is the sum of the others in half its columns, zeros aside."""
        if len(self._first_rows) < _LEAST_ROWS:
            return False
        telling = np.isfinite(last) & (last != 0)
        others, last = np.asarray(self._sums)[telling] - last[telling], last[telling]
        equal = np.isclose(others, last, rtol=_TOLERANCE, atol=0)
        # In a column of flags or of rare counts, one small value often equals all the others.
        large = np.abs(last) > 2 * np.fmax.reduce(np.abs(self._first_rows))[telling]
        return bool(2 * equal.sum() >= len(equal) and (equal & large).any())


def _finite_sums(numbers: pl.DataFrame) -> np.ndarray:
    sums = np.array([column.sum() for column in numbers])
    for position in np.flatnonzero(~np.isfinite(sums)):
        column = numbers.to_series(int(position))
        sums[position] = column.filter(column.is_finite()).sum()
    return sums
