import numpy as np

from dsmeans.clustering.columns import Column
from dsmeans.report.profiles import MAX_COLUMNS, profiles_of, telling_columns
from dsmeans.report.shown_columns import shown_columns
from tests.report.models import known


def profiles(model, *arguments):
    return profiles_of(model, shown_columns(model.columns), *arguments)


def worded(difference):
    return difference.column.name, difference.direction, *difference.value[:2], difference.others


def test_a_trait_is_in_the_users_units_beside_the_other_rows():
    rows = [[9, 5], [11, 5], [9, 5], [11, 5], [100, 5], [100, 5]]
    model, _ = known(rows, [0, 0, 0, 0, 1, 1], [Column("age"), Column("flat")])
    large, small = profiles(model, [0, 1])
    assert (large.size, small.size, small.share) == (4, 2, 1 / 3)
    assert [worded(d) for d in large.differences] == [("age", "lower", "10.0", "± 1.0", "100")]
    assert [worded(d) for d in small.differences] == [("age", "higher", "100", "", "10")]
    assert large.differences[0][5:] == (0, round(100 * 2 / 91, 1), 100)


def test_a_cluster_in_the_middle_still_shows_where_it_is():
    model, _ = known([[10], [10], [10], [0], [0], [20], [20]], [0, 0, 0, 1, 1, 2, 2])
    (difference,) = profiles(model, [0])[0].differences
    assert (difference.direction, difference.value.center) == ("about average", "10")


def test_a_log_column_is_restored():
    model, _ = known([[9]] * 3 + [[9999]] * 2, [0, 0, 0, 1, 1], [Column("bytes", log=True)])
    (difference,) = profiles(model, [0])[1].differences
    assert (difference.value.center, float(difference.others)) == ("9,999", 9)


def test_counted_labels_replace_the_models_sizes():
    model, _ = known([[0], [0], [9]], [0, 0, 1])
    assert [(p.id, p.size) for p in profiles(model, [], {1: 7})] == [(1, 7), (0, 0)]


def test_the_columns_that_part_the_clusters_come_first():
    labels = np.repeat([0, 1], 100)
    rows = np.random.default_rng(0).normal(size=(200, 768))
    rows[:, [700, 31]] += labels[:, None] * [20, 2]
    telling = telling_columns(known(rows, labels)[0])
    assert telling[:2] == [700, 31]
    assert len(telling) == MAX_COLUMNS
