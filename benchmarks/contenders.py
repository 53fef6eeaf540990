"""Each tool's way to do each job, with its default settings wherever it has any.

A contender takes the rows, the true K and the size of a batch, does whatever is not to be timed,
and returns the call that is. That call returns labels for the first rows, or a call that does.
Imports are local, so that a process loads one tool only.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

Timed = Callable[[], Any]
Contender = Callable[[Any, int, int], Timed]

# Enough to score a stream's model by. river labels them one at a time.
_SCORED_ROWS = 5_000
# The rows that a model is fitted to before `predict` is timed.
_TRAINING_ROWS = 50_000


def dsmeans_estimator(k: int) -> Any:
    from dsmeans import DSMeans

    return DSMeans()


def dsmeans_told_twice_k(k: int) -> Any:
    return dsmeans_estimator(k).set_params(n_clusters=2 * k)


def betula_xmeans(k: int) -> Any:
    from betula_cluster import Betula

    return Betula(n_clusters=0, method="xmeans")


def betula_gmm(k: int) -> Any:
    from betula_cluster import Betula

    return Betula(n_clusters=0, method="gmm")


def hdbscan(k: int) -> Any:
    from sklearn.cluster import HDBSCAN

    return HDBSCAN(copy=False)


def kmeans(k: int) -> Any:
    from sklearn.cluster import KMeans

    return KMeans(k, random_state=0)


def mini_batch_kmeans(k: int) -> Any:
    from sklearn.cluster import MiniBatchKMeans

    return MiniBatchKMeans(k, random_state=0)


class FaissKMeans:
    def __init__(self, k: int) -> None:
        self._k = k

    def fit(self, rows: np.ndarray) -> "FaissKMeans":
        import faiss

        # The second argument only silences a warning about few rows.
        self._kmeans = faiss.Kmeans(rows.shape[1], self._k, min_points_per_centroid=1)
        self._kmeans.train(rows)
        return self

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self._kmeans.index.search(rows, 1)[1].ravel()

    def fit_predict(self, rows: np.ndarray) -> np.ndarray:
        rows = np.ascontiguousarray(rows, np.float32)
        return self.fit(rows).predict(rows)


class SuperKMeans:
    def __init__(self, k: int) -> None:
        self._k = k

    def fit_predict(self, rows: np.ndarray) -> np.ndarray:
        import superkmeans

        rows = np.ascontiguousarray(rows, np.float32)
        kmeans = superkmeans.SuperKMeans(self._k, rows.shape[1])
        return kmeans.assign(rows, kmeans.train(rows))


def evoc(k: int) -> Any:
    from evoc import EVoC

    return EVoC()


def fit_and_label(make: Callable[[int], Any], data: Any, k: int, batch_rows: int) -> Timed:
    if make in (betula_xmeans, betula_gmm):  # which takes no frames
        return lambda: make(k).fit_predict(np.ascontiguousarray(data))
    return lambda: make(k).fit_predict(data)


def predict(make: Callable[[int], Any], rows: np.ndarray, k: int, batch_rows: int) -> Timed:
    fitted, parts = make(k).fit(rows[:_TRAINING_ROWS]), batches(rows, batch_rows)

    def run() -> Any:
        labels = [fitted.predict(batch) for batch in parts]
        return labels[0] if len(labels) == 1 else partial(np.concatenate, labels)

    return run


def stream(make: Callable[[int], Any], rows: np.ndarray, k: int, batch_rows: int) -> Timed:
    parts = batches(rows, batch_rows)

    def run() -> Any:
        live = make(k)
        for batch in parts:
            live.partial_fit(batch)
        if make is betula_xmeans:
            live.partial_fit()  # its call to cluster what it has absorbed
        live.predict(rows[:1])
        return partial(live.predict, rows[:_SCORED_ROWS])

    return run


def fit_with_categories(rows: np.ndarray, k: int, batch_rows: int) -> Timed:
    """Half the columns give way to as many levels, which tell the quarter of two others."""
    import polars as pl

    half, levels = rows.shape[1] // 2, pl.Series(list("abcd"))
    ranks = rows[:, -2:].argsort(axis=0).argsort(axis=0) * len(levels) // len(rows)
    text = {f"level {j}": levels.gather(own) for j, own in enumerate(ranks.T)}
    frame = pl.DataFrame(rows[:, :half]).with_columns(**text)
    return lambda: dsmeans_estimator(k).fit_predict(frame)


def over_sites(rows: np.ndarray, k: int, batch_rows: int) -> Timed:
    from dsmeans import simulate

    return lambda: partial(simulate(rows, sites=20, epochs=1).model.predict, rows[:_SCORED_ROWS])


def chances(rows: np.ndarray, k: int, batch_rows: int) -> Timed:
    fitted, parts = dsmeans_estimator(k).fit(rows[:_TRAINING_ROWS]), batches(rows, batch_rows)

    def run() -> Any:
        found = [fitted.predict_proba(batch) for batch in parts]
        return partial(found[0].argmax, axis=1)

    return run


def stream_in_time(rows: np.ndarray, k: int, batch_rows: int) -> Timed:
    """The rows of two weeks."""
    seconds = np.linspace(0, 14 * 86_400, len(rows)).astype("timedelta64[s]")
    times = batches(np.datetime64("2020-01-01") + seconds, batch_rows)

    def run() -> Any:
        live = dsmeans_estimator(k).set_params(window="7d")
        for batch, own in zip(batches(rows, batch_rows), times, strict=True):
            live.partial_fit(batch, time=own)
        return partial(live.model_.predict, rows[:_SCORED_ROWS])

    return run


def river_stream(name: str, rows: np.ndarray, k: int, batch_rows: int) -> Timed:
    from river import cluster

    records = [dict(enumerate(row)) for row in rows.tolist()]
    told = {"n_clusters": k, "seed": 0} if name.endswith("KMeans") else {}

    def run() -> Any:
        live = getattr(cluster, name)(**told)
        for record in records:
            live.learn_one(record)
        live.predict_one(records[0])
        return lambda: np.array([live.predict_one(record) for record in records[:_SCORED_ROWS]])

    return run


def read_model(rows: np.ndarray, k: int, batch_rows: int) -> Timed:
    """Add one batch to a long stream, and read its model."""
    live = dsmeans_estimator(k).partial_fit(rows)
    return lambda: partial(live.partial_fit(rows[:batch_rows]).model_.predict, rows[:_SCORED_ROWS])


def batches(rows: np.ndarray, batch_rows: int) -> list[np.ndarray]:
    return [rows[start : start + batch_rows] for start in range(0, len(rows), batch_rows)]
