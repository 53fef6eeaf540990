"""A small table with known values, and a short way to read a file."""

from types import SimpleNamespace

import numpy as np

from dsmeans.tables.features import choose_columns
from dsmeans.tables.options import ReadOptions
from dsmeans.tables.rows import RowReader
from dsmeans.tables.table import open_table

NAMES = ["width", "height"]
ROWS = np.random.default_rng(0).normal([0, 5000], [10, 900], size=(30, 2)).round(2)
SITES = [f"site {'abc'[i % 3]}" for i in range(len(ROWS))]
HEADER = "site,width,height"
LINES = [f"{site},{a},{b}" for site, (a, b) in zip(SITES, ROWS, strict=True)]
CSV = "\n".join([HEADER, *LINES, ""])


def write(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(*paths, keep=(), columns=(), ignore=(), categories=(), **options):
    table = open_table(paths, ReadOptions(**options))
    choice = choose_columns(table, columns, ignore, (), categories)
    reader = RowReader(table, choice.columns, keep)
    batch = reader.read_all()
    return SimpleNamespace(
        names=choice.names, choice=choice, rows=batch.rows, batch=batch, tally=reader.tally
    )


def assert_clean(found, names=NAMES):
    assert found.names == names
    assert found.tally.skipped == 0
    np.testing.assert_array_equal(found.rows, ROWS)
