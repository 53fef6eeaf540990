"""Labelled rows for the benchmarks: generated, or read from a folder of public data."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from printout import amount

FOLDERS = ("benchmarks", "shapes", "tables")
_BLOCK_VALUES = 1 << 22


class Labelled(NamedTuple):
    rows: np.ndarray
    truth: np.ndarray  # -1 is noise, and is not scored

    @property
    def n_clusters(self) -> int:
        return int(self.truth.max()) + 1


class Shape(NamedTuple):
    """Unit Gaussians of equal size, with their means uniform in a cube."""

    n_rows: int
    n_columns: int
    n_clusters: int
    side: float
    dtype: str = "float32"
    container: str = "array"  # or "pandas" or "polars"
    note: str = ""  # "heavy-tailed" and "correlated" change the clouds, and "gaps" drops values

    def __str__(self) -> str:
        unusual = [x for x in self[4:] if x not in ("float32", "array", "")]
        return ", ".join(
            [f"{amount(self.n_rows)} × {self.n_columns}", f"K={self.n_clusters}", *unusual]
        )

    def scaled(self, share: float) -> "Shape":
        fewest = min(self.n_rows, 50 * self.n_clusters)
        return self._replace(n_rows=max(fewest, round(self.n_rows * share)))

    def draw(self, seed: int = 0) -> Labelled:
        """Every seed draws other rows about the same means."""
        size = self.n_clusters, self.n_columns
        means = np.random.default_rng(0).uniform(0, self.side, size).astype(self.dtype)
        rng = np.random.default_rng([1, seed])
        truth = rng.integers(self.n_clusters, size=self.n_rows, dtype=np.int16)
        rows = rng.standard_normal((self.n_rows, self.n_columns), self.dtype)
        if self.note == "heavy-tailed":  # Student's t with 3 degrees
            rows /= np.sqrt(rng.chisquare(3, (self.n_rows, 1)) / 3)
        elif self.note == "correlated":
            mixing = np.random.default_rng(0).standard_normal([self.n_columns] * 2, self.dtype)
            rows = rows @ (mixing / self.n_columns**0.5)
        elif self.note == "gaps":
            rows[rng.random(rows.shape, np.float32) < 0.05] = np.nan
        step = _BLOCK_VALUES // self.n_columns
        for start in range(0, self.n_rows, step):
            rows[start : start + step] += means[truth[start : start + step]]
        return Labelled(rows, truth)


def read_labelled(path: Path) -> Labelled:
    """The numeric columns of a Parquet file, and its `label` column as 0, 1, 2..."""
    import polars as pl

    table = pl.read_parquet(path)
    labels = table["label"].to_numpy()
    truth = np.full(len(labels), -1)
    truth[labels != -1] = np.unique(labels[labels != -1], return_inverse=True)[1]
    rows = table.drop("label").select(pl.selectors.numeric()).cast(pl.Float64)
    return Labelled(rows.to_numpy(order="c", writable=True), truth)


def public_sets(folder: Path, share: float = 1) -> dict[str, Labelled]:
    """The sets of FOLDERS, by "folder/name". Text is one-hot, and gaps get the column's median."""
    import polars as pl

    found = {}
    for name in FOLDERS:
        for path in sorted((folder / name).glob("*.parquet"))[:: round(1 / min(share, 1))]:
            table = pl.read_parquet(path).drop("label")
            table = table.to_dummies(pl.selectors.string()).cast(pl.Float64).fill_nan(None)
            rows = table.select(pl.all().fill_null(pl.all().median())).to_numpy(
                order="c", writable=True
            )
            found[f"{name}/{path.stem}"] = read_labelled(path)._replace(rows=rows)
    return found


def set_aside(folder: Path) -> set[str]:
    """Every third set of each folder. No choice in the method was made with these in view."""
    paths = (sorted((folder / name).glob("*.parquet"))[2::3] for name in FOLDERS)
    return {f"{path.parent.name}/{path.stem}" for third in paths for path in third}


def standardized(rows: np.ndarray) -> np.ndarray:
    spread = rows.std(axis=0)
    return (rows - rows.mean(axis=0)) / np.where(spread > 0, spread, 1)


def ari(truth: np.ndarray, labels: np.ndarray) -> float:
    """The adjusted Rand index, over the rows that are not noise."""
    from sklearn.metrics import adjusted_rand_score

    return adjusted_rand_score(truth[truth >= 0], labels[truth >= 0])
