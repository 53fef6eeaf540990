"""Tables as analysts bring them: gaps, categories and skewed amounts, by every way in."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score as ari

from dsmeans import DSMeans, Model, simulate
from dsmeans.clustering.columns import unnamed_columns
from dsmeans.clustering.logs import with_logs
from dsmeans.errors import InputError
from tests.entry_points import ENTRY_POINTS
from tests.estimators.blobs import stream

CENTERS = 12 * np.array([[0, 0, 0, 0], [1, 1, 0, 2], [2, -1, 1, 1], [-1, 2, 2, -1]])
every_way = pytest.mark.parametrize("way", ENTRY_POINTS.values(), ids=ENTRY_POINTS)


def with_gaps(n_rows, n_columns=4, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(4, size=n_rows)
    rows = rng.normal(CENTERS[truth, :n_columns])
    rows[rng.random(rows.shape) < 0.2] = np.nan
    has_value = ~np.isnan(rows).all(axis=1)
    return rows[has_value], truth[has_value]


def by_true_centers(rows):
    return np.nansum((rows[:, None] - CENTERS[:, : rows.shape[1]]) ** 2, axis=2).argmin(axis=1)


def customers(n_rows=900, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=n_rows)
    plans = np.array(["Basic", "Plus", "Pro"], object)[truth]
    plans[::7] = [f" {plan.upper()}" for plan in plans[::7]]
    plans[:3] = "trial", None, "n/a"
    columns = {
        "name": [f"customer {i}" for i in range(n_rows)],
        "plan": plans.tolist(),
        "visits": rng.normal(20 + 10 * truth),
        "region": rng.choice(["north", "south"], n_rows).tolist(),
    }
    return columns, truth


def amounts(n_rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=n_rows)
    return np.exp(rng.normal(4 * truth[:, None], 1, (n_rows, 3))), truth


@every_way
@pytest.mark.parametrize(("n_rows", "n_columns"), [(600, 4), (6000, 2)])
def test_gaps_cost_no_more_than_they_cost_the_true_centres(way, n_rows, n_columns):
    rows, truth = with_gaps(n_rows, n_columns)
    model = way(rows)
    assert model.n_clusters == 4
    assert ari(truth, model.predict(rows)) > ari(truth, by_true_centers(rows)) - 0.03


@pytest.mark.parametrize("n_rows", [500, 120_000])
def test_centres_and_spreads_are_those_of_the_values_seen(n_rows):
    rows = with_gaps(n_rows)[0]
    found = DSMeans().fit(rows)
    assert np.array_equal(found.labels_, found.predict(rows))
    for id_, cluster in found.model_.clusters.items():
        own = rows[found.labels_ == id_]
        assert cluster.size == len(own)
        np.testing.assert_allclose(cluster.center, np.nanmean(own, axis=0), atol=1e-3)
        np.testing.assert_allclose(cluster.spread, np.nanstd(own, axis=0), atol=1e-3)


def test_a_row_goes_to_the_nearest_prototype_by_the_values_that_it_has():
    rows = with_gaps(500)[0]
    model = DSMeans().fit(rows).model_
    squares = np.nansum(((rows[:, None] - model.prototypes.mean) / model.scale.spread) ** 2, axis=2)
    assert np.array_equal(model.predict(rows), model.prototype_ids[squares.argmin(axis=1)])
    assert np.mean(model.outlier_score(rows) > 0.99) < 0.03
    ids, scores = model.label([[np.nan] * 4, [900, np.nan, np.nan, np.nan]])
    assert ids[0] == -1 and np.isnan(scores[0]) and scores[1] > 0.999


def test_the_likeliest_cluster_of_a_row_with_gaps_is_its_label():
    rows = with_gaps(3000)[0]
    found = DSMeans().fit(rows)
    chances = found.predict_proba(rows)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert np.array_equal(chances.argmax(axis=1), found.labels_)


def test_a_long_stream_with_gaps_finds_a_cluster_that_comes_late():
    rows, truth = with_gaps(200_000)
    order = np.argsort(truth == 3, kind="stable")
    found = stream(DSMeans(), rows[order], 10_000)
    assert found.n_clusters_ == 4
    assert ari(truth, found.predict(rows)) > ari(truth, by_true_centers(rows)) - 0.03


@pytest.mark.parametrize("gap_share", [0, 0.1])
@pytest.mark.parametrize("seed", range(4))
def test_a_cluster_that_never_has_a_column_stays_whole(seed, gap_share):
    rng = np.random.default_rng(seed)
    truth = rng.integers(4, size=4000)
    rows = rng.normal(CENTERS[truth])
    rows[rng.random(rows.shape) < gap_share] = rows[truth == seed, 1] = np.nan
    found = DSMeans().fit(rows)
    assert found.n_clusters_ == 4
    assert ari(truth, found.labels_) > 0.98


@every_way
@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize(("n_rows", "gap_share"), [(300, 0.8), (900, 0.85), (3000, 0.95)])
def test_a_column_that_most_rows_lack_makes_no_cluster(way, k, n_rows, gap_share):
    rng = np.random.default_rng(n_rows)
    rows = rng.normal(CENTERS[rng.integers(k, size=n_rows)] * [1, 1, 1, 0])
    rows[rng.random(n_rows) < gap_share, 3] = np.nan
    assert way(rows).n_clusters == k


@every_way
@pytest.mark.parametrize("k", [1, 3])
def test_bands_of_a_column_make_no_clusters(way, k):
    rng = np.random.default_rng(k)
    rows = rng.normal(CENTERS[rng.integers(k, size=2000)] * [1, 1, 1, 0])
    bands = np.eye(4)[np.digitize(rows[:, 3], [-0.7, 0, 0.7])]
    assert way(np.column_stack([rows, bands])).n_clusters == k


@pytest.mark.parametrize("n_values", [3, 30])
@pytest.mark.parametrize("values", [list("vwxyz"), np.linspace(0, 1, 99)], ids=["text", "numbers"])
def test_a_column_with_a_handful_of_values_makes_no_cluster(values, n_values):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(CENTERS[rng.integers(3, size=300)]), columns=list("abcd"))
    table["rare"] = pd.Series(rng.choice(values, n_values))
    assert DSMeans().fit(table).n_clusters_ == 3


def test_a_wide_valley_in_a_column_that_most_rows_lack_still_counts():
    rng = np.random.default_rng(0)
    rows = rng.normal(np.outer(rng.integers(2, size=2000), [0, 0, 10]))
    rows[rng.random(2000) < 0.8, 2] = np.nan
    assert DSMeans().fit(rows).n_clusters_ == 2


@pytest.mark.parametrize("n_sites", [0, 3])
@pytest.mark.parametrize(("k", "n_rows"), [(1, 3000), (3, 3000), (1, 50_000)])
@pytest.mark.parametrize("levels", [[2] * 10, [8, 6, 3, 2]], ids=["flags", "many levels"])
def test_random_categories_neither_make_nor_hide_clusters(levels, k, n_rows, n_sites):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(CENTERS[rng.integers(k, size=n_rows)]), columns=list("abcd"))
    for j, n in enumerate(levels):
        table[f"kind {j}"] = rng.choice(list("stuvwxyz")[:n], n_rows, p=rng.dirichlet([4] * n))
    found = simulate(table, sites=n_sites, epochs=1) if n_sites else DSMeans().fit(table).model_
    assert found.n_clusters == k


@every_way
def test_a_pattern_of_gaps_is_no_cluster(way):
    rows = np.random.default_rng(0).normal(50, 1, (3000, 3))
    rows[:1500, 0] = rows[2000:, 1] = np.nan
    assert way(rows).n_clusters == 1


@pytest.mark.parametrize(
    ("n_rows", "protocol", "epochs"), [(900, "sums", 1), (9000, "sums", 1), (1500, "digest", 2)]
)
def test_one_site_may_lack_a_column(n_rows, protocol, epochs):
    rows, truth = with_gaps(n_rows)
    owners = np.arange(len(rows)) % 3
    rows[owners == 0, 2] = np.nan
    result = simulate(rows, truth=truth, owners=owners, epochs=epochs, protocol=protocol)
    assert result.n_clusters == 4
    assert result.ari > 0.95


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_text_is_a_category_however_it_is_written(library):
    columns, truth = customers()
    frame = library.DataFrame(columns)
    found = DSMeans().fit(frame)
    model = Model.from_bytes(found.model_.to_bytes())
    labels = ["plan=Basic", "plan=Plus", "plan=Pro", "visits", "region=north", "region=south"]
    assert [column.label for column in model.columns] == labels
    assert found.feature_names_in_.tolist() == list(columns)
    assert ari(truth, found.labels_) > 0.99
    assert np.array_equal(model.predict(frame), found.labels_)
    named = {t.level for c in model.clusters.values() for t in c.traits if t.column == "plan"}
    assert named == {"Basic", "Plus", "Pro"}

    new = {
        "name": ["x"] * 2,
        "plan": ["gold", "pro "],
        "visits": [20, None],
        "region": ["east"] * 2,
    }
    expected = [found.labels_[truth == 0][9], found.labels_[truth == 2][9]]
    assert found.predict(library.DataFrame(new)).tolist() == expected
    with pytest.raises(InputError, match="frame"):
        found.predict(np.zeros((1, 4)))


@pytest.mark.parametrize(
    "way",
    [
        lambda frame: stream(DSMeans(), frame, 5).model_,
        lambda frame: DSMeans().fit(dd.from_pandas(frame, npartitions=6)).model_,
        lambda frame: simulate(frame, sites=3, epochs=1).model,
    ],
    ids=["stream", "dask", "sites"],
)
def test_levels_that_come_late_are_known(way):
    columns, truth = customers()
    frame = pd.DataFrame(columns)
    model = way(frame.sort_values("visits", ignore_index=True))
    assert {"basic", "plus", "pro"} <= {str(column.level).lower() for column in model.columns}
    assert ari(truth, model.predict(frame)) > 0.99


@every_way
def test_skewed_amounts_are_clustered_on_a_log_scale(way):
    rows, truth = amounts()
    model = way(rows)
    labels = model.predict(rows)
    assert model.n_clusters == 2
    assert ari(truth, labels) > 0.98
    np.testing.assert_allclose(model.centers, [rows[labels == i].mean(0) for i in model.ids], 0.05)


def test_the_units_of_a_logged_column_do_not_matter():
    rows, factors = amounts()[0], np.array([2.0**-30, 1, 2.0**40])
    found, scaled = DSMeans().fit(rows), DSMeans().fit(rows * factors)
    assert np.array_equal(found.labels_, scaled.labels_)
    np.testing.assert_allclose(found.cluster_centers_ * factors, scaled.cluster_centers_)


def test_the_centre_of_a_log_normal_is_its_mean():
    rows = np.random.default_rng(0).lognormal(0, 1.5, (5000, 1))
    model = Model.from_bytes(DSMeans(n_clusters=1).fit(rows).model_.to_bytes())
    assert model.centers[0, 0] == pytest.approx(rows.mean())
    assert model.clusters[0].spread[0] == pytest.approx(rows.std())


@pytest.mark.parametrize("seed", range(5))
def test_gaussians_far_clusters_and_sentinels_stay_off_the_log_scale(seed):
    rng = np.random.default_rng(seed)
    bulk = rng.normal(10, 2, 1000)
    columns = [
        rng.normal(rng.choice([5, 50, 500, 5000], 1000)),
        rng.normal(rng.choice([5, 100], 1000, p=[0.9, 0.1])),
        rng.normal(rng.choice(rng.uniform(5, 100, 8), 1000)),
        np.where(rng.random(1000) < 0.05, 9999, bulk),
        np.where(rng.random(1000) < 0.3, 9999, bulk.round()),
        rng.uniform(0, 100, 1000),
    ]
    assert not any(c.log for c in with_logs(np.column_stack(columns), unnamed_columns(6)))


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"log": "none"}, ""), ({"scale": False}, ""), ({"log": ["c", 0]}, "ac")],
)
def test_logs_can_be_chosen(options, expected):
    frame = pd.DataFrame(amounts(300)[0], columns=list("abc"))
    for model in (DSMeans(**options).fit(frame).model_, simulate(frame, sites=2, **options).model):
        assert "".join(column.name for column in model.columns if column.log) == expected


@pytest.mark.parametrize("log", ["all", ["z"], [7], None])
def test_a_bad_choice_of_logs_is_named(log):
    with pytest.raises(InputError, match="log"):
        DSMeans(log=log).fit(np.eye(3))


def test_a_streams_logs_do_not_depend_on_its_batches_and_its_ids_outlast_their_choice():
    rows = amounts(3000)[0]
    live = DSMeans().partial_fit(rows[:400])
    ids = live.predict([[1, 1, 1], [55, 55, 55]]).tolist()
    stream(live, rows[400:], 333)
    assert live.model_.columns == DSMeans().partial_fit(rows).model_.columns
    assert live.predict([[1, 1, 1], [55, 55, 55]]).tolist() == ids
    assert live.model_.n_rows == 3000


def test_labels_are_those_of_the_last_batch_even_if_it_is_overwritten():
    rows = np.nan_to_num(with_gaps(600)[0])
    batch = rows[-5:].copy()
    live = DSMeans().partial_fit(rows[:-5]).partial_fit(batch)
    batch[:] = 0
    assert np.array_equal(live.labels_, live.predict(rows[-5:]))


def test_threads_lose_no_row():
    rows = np.random.default_rng(0).normal(size=(80_000, 2))
    live = DSMeans()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(live.partial_fit, np.split(rows, 800)))
    copy = pickle.loads(pickle.dumps(live))
    assert copy.partial_fit(rows[:10]).model_.n_rows == 80_010
