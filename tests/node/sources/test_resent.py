import numpy as np

from dsmeans.node.sources.resent import table_hashes

VALUES = np.random.default_rng(0).normal(size=(50, 3))
VALUES[0] = 0, np.nan, 1


def test_a_table_is_known_in_another_order_and_with_fewer_digits():
    saved = np.array([[float(f"{value:.15g}") for value in row] for row in VALUES[::-1]])
    saved[-1] = -0.0, -np.nan, 1 - 1e-15
    assert table_hashes(b"one", VALUES)[1] == table_hashes(b"other", saved)[1]


def test_the_same_values_in_other_rows_are_another_table():
    mixed = np.c_[VALUES[:, 0], VALUES[::-1, 1:]]
    assert not set(table_hashes(b"one", VALUES)) & set(table_hashes(b"other", mixed))


def test_tables_of_a_few_values_are_known_only_by_their_bytes():
    flags = (VALUES > 0).astype(float)
    assert not set(table_hashes(b"one", flags)) & set(table_hashes(b"other", flags))
    assert table_hashes(b"one", flags) == table_hashes(b"one", flags[:, :2]) != ()
