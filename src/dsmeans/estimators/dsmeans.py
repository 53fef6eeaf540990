"""DSMeans: one site's clustering as a scikit-learn estimator."""

import threading
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from dsmeans.clustering.columns import as_weights
from dsmeans.clustering.fit import fit_rows
from dsmeans.clustering.from_cells import FitOptions, fit_cells
from dsmeans.clustering.lazy_rows import Rows
from dsmeans.clustering.logs import SAMPLE_ROWS, Log
from dsmeans.clustering.model import Model
from dsmeans.clustering.model.events import Event
from dsmeans.clustering.quiet import kept_ids
from dsmeans.clustering.stream import Stream
from dsmeans.errors import InputError
from dsmeans.estimators.inputs import Features, as_input, is_blank, is_dask, own_copy, row_counts
from dsmeans.estimators.opening import Opening
from dsmeans.estimators.timing import add_in_time
from dsmeans.tables.given_times import without_time


class DSMeans(ClusterMixin, TransformerMixin, BaseEstimator):
    """Finds the clusters in some rows, and how many there are, in one pass.

    X is an array, a pandas or Polars frame, or a Dask array or frame. For Dask input, `labels_` and
    the results for each row are lazy Dask collections. NaN and null are gaps, and a frame's text
    columns are categories.

    Parameters
    ----------
    max_clusters : int, default=256
        Past this many, the closest clusters are merged and a `ClusterCapWarning` says so.
    criterion : {"valley", "bic", "aic"}, default="valley"
        "valley" keeps groups apart where the density dips between them, whatever their shape.
        The others are X-Means, which takes clusters for round Gaussians of one variance.
    scale : bool, default=True
        Whether each column is measured by its own spread, so that units do not matter.
    window : int, str, timedelta or None, default=None
        What `partial_fit` remembers: so many chunks, a duration such as "7d", or all rows.
    chunk_size : int, default=10_000
        The rows in a chunk of the window.
    random_state : int, RandomState or None, default=0
        Chooses the sample that a large fit starts from.
    n_clusters : int or None, default=None
        Exactly this many clusters, by merging those that are found or by splitting them.
    log : "auto", "none", or a list of column names or positions, default="auto"
        The columns to cluster on a log scale. "auto" takes skewed amounts, if `scale` is on.

    Attributes
    ----------
    labels_ : ndarray of shape (n_rows,)
        `predict` of the rows given to `fit`, or of the last batch. -1 for a row with no value.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if the first input was a frame with named columns.

    `model_`, `n_clusters_`, `cluster_ids_`, `cluster_centers_` and all others are properties.

    Examples
    --------
    >>> import numpy as np
    >>> from dsmeans import DSMeans
    >>> rng = np.random.default_rng(0)
    >>> X = np.concatenate([rng.normal(0, 1, (300, 2)), rng.normal(20, 1, (200, 2))])
    >>> found = DSMeans().fit(X)
    >>> found.n_clusters_
    2
    >>> found.predict([[0, 1], [19, 21]]).tolist()
    [0, 1]
    """

    _stream: Stream | None = None
    _features: Features
    _opening: Opening | None = None
    _last_batch: Any = None
    _labels: Any = None

    def __init__(
        self,
        max_clusters: int = 256,
        *,
        criterion: Literal["valley", "bic", "aic"] = "valley",
        scale: bool = True,
        window: int | str | timedelta | None = None,
        chunk_size: int = 10_000,
        random_state: int | np.random.RandomState | None = 0,
        n_clusters: int | None = None,
        log: Log = "auto",
    ) -> None:
        self.max_clusters = max_clusters
        self.criterion = criterion
        self.scale = scale
        self.window = window
        self.chunk_size = chunk_size
        self.random_state = random_state
        self.n_clusters = n_clusters
        self.log = log
        self._lock = threading.RLock()

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Forget all earlier rows, and cluster (n, d) `X`.

        A row of weight w counts as w rows. Weights that average under 1 are taken for shares.
        """
        if is_dask(X):
            return self._fit_dask(X, sample_weight)
        new_stream, data = self._stream_maker(), as_input(X)
        features = self._learn([data])
        stream, rows = new_stream(features.columns), features.rows(data)
        weights = row_counts(sample_weight, len(rows))
        found = fit_rows(rows, stream.options, weights=weights, columns=features.columns)
        stream.resume(found.cells, found.model)
        self._begin(features, stream, found.labels)
        return self

    def partial_fit(
        self, X: Any, y: object = None, sample_weight: Any = None, *, time: Any = None
    ) -> Self:
        """Absorb a batch of any size, or none of it if a value is bad.

        `time` is each row's time, one time for all, or the name of a column of `X`.
        The model is fitted again only when it is next read. Threads may call this at once.
        """
        if time is not None:
            X, time = without_time(X, time)
        with self._lock:
            stream = self._stream
            if stream is not None and sample_weight is None and time is None and stream.add_few(X):
                batch = X.copy()
            elif is_blank(X):
                return self
            else:
                batch = own_copy(as_input(X))
                self._absorb(batch, sample_weight, time)
            self._last_batch, self._labels = batch, None
            if self._opening is not None:
                self._opening.hold(batch, sample_weight, time)
                if self._opening.is_over:
                    self._begun()
                    self._opening = None
        return self

    def predict(self, X: Any) -> np.ndarray:
        """(n,): each row's cluster id."""
        model = self.model_
        labels = model.predict_few(X)
        return self._map_rows(model.predict, X, "cluster") if labels is None else labels

    def predict_proba(self, X: Any) -> np.ndarray:
        """(n, K): each cluster's chance, in the order of `cluster_ids_`."""
        return self._map_rows(self.model_.predict_proba, X, self.get_feature_names_out())

    def outlier_score(self, X: Any) -> np.ndarray:
        """(n,): 0 to 1, higher is stranger. About 1% of ordinary rows score above 0.99."""
        return self._map_rows(self.model_.outlier_score, X, "outlier_score")

    def transform(self, X: Any) -> np.ndarray:
        """(n, K): the scaled distance to each cluster, in the order of `cluster_ids_`."""
        return self._map_rows(self.model_.distances, X, self.get_feature_names_out())

    def score(self, X: Any, y: object = None, sample_weight: Any = None) -> float:
        """Minus the sum of squared scaled distances from the rows to their clusters."""
        cost = partial(_sum_of_squares, self.model_)
        if is_dask(X):
            from dsmeans.estimators.dask_collections import sum_blocks

            return -sum_blocks(cost, X, sample_weight, self._features)
        return -cost(self._features.rows(X), sample_weight)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names for the columns of `transform`, each ending in a cluster's id."""
        ids, features = self.cluster_ids_, self._features
        if input_features is not None:
            if len(input_features) != len(features.inputs):
                raise InputError(
                    f"input_features should have length equal to {len(features.inputs)}"
                )
            if features.is_named and features.inputs != list(input_features):
                raise InputError("input_features is not equal to feature_names_in_")
        return np.array([f"{type(self).__name__.lower()}{id_}" for id_ in ids], object)

    @property
    def model_(self) -> Model:
        """The clusters of the rows so far: immutable, and usable without this estimator."""
        with self._lock:
            try:
                return self._begun().model()
            except InputError:
                if self.__sklearn_is_fitted__():
                    raise
        raise self._not_fitted()

    @property
    def labels_(self) -> np.ndarray:
        with self._lock:
            if self._labels is None:
                if self._last_batch is None and self._stream is not None:
                    raise AttributeError("a pickle keeps no large batch for labels_; use predict")
                self._labels = self.predict(self._last_batch)
            return self._labels

    @property
    def n_clusters_(self) -> int:
        return self.model_.n_clusters

    @property
    def cluster_ids_(self) -> np.ndarray:
        """(K,) ascending: 0 to K - 1 after `fit`. In a stream ids last, and so have gaps."""
        return self.model_.ids.copy()

    @property
    def cluster_centers_(self) -> np.ndarray:
        """(K, d): each cluster's mean in the units of X. A category has a share for each level."""
        return self.model_.centers

    @property
    def events_(self) -> tuple[Event, ...]:
        """What has happened to the clusters since `events_` was last read, in order."""
        with self._lock:
            return self._renewed().events()

    @property
    def kept_ids_(self) -> list[int]:
        """The clusters that stay as they were, as the window has too few rows to judge them."""
        return kept_ids(self._renewed().evidence)

    @property
    def model_time_(self) -> datetime | None:
        """The time of the newest rows that the model was fitted on. None if rows had no time."""
        seconds = self._renewed().model_time
        return None if seconds is None else datetime.fromtimestamp(seconds, UTC)

    @property
    def model_age_(self) -> timedelta | None:
        """From `model_time_` until now."""
        return None if (time := self.model_time_) is None else datetime.now(UTC) - time

    @property
    def rows_too_old_(self) -> int:
        """The rows that were older than the window when they came."""
        return self._begun().n_too_old

    @property
    def rows_from_future_(self) -> int:
        """The rows that were dated more than a day ahead of this machine's clock."""
        return self._begun().n_from_future

    def __sklearn_is_fitted__(self) -> bool:
        return self._stream is not None and self._stream.n_rows > 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Without a large last batch, which would outweigh the summary of all rows."""
        with self._lock:
            state = {
                name: value for name, value in super().__getstate__().items() if name != "_lock"
            }
        if self._last_batch is not None and len(self._last_batch) > SAMPLE_ROWS:
            state["_last_batch"] = None
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._lock = threading.RLock()

    def _absorb(self, batch: Any, weights: Any, times: Any) -> None:
        if self._stream is not None:
            add_in_time(self._stream, self._features.rows(batch), weights, times)
            return
        new_stream, features = self._stream_maker(), self._learn([batch], SAMPLE_ROWS)
        stream = new_stream(features.columns)
        add_in_time(stream, features.rows(batch), weights, times)
        self._begin(features, stream)
        self._opening = Opening(new_stream)

    def _wants_no_logs(self) -> bool:
        return isinstance(self.log, str) and (self.log == "none" or not self.scale)

    def _learn(self, tables: list[Any], n_rows: int | None = None) -> Features:
        return Features.learn(tables, type(self).__name__, self.log, bool(self.scale), n_rows)

    def _renewed(self) -> Stream:
        """The stream, with its model up to date."""
        _ = self.model_
        return self._begun()

    def _begun(self) -> Stream:
        with self._lock:
            if self._stream is None:
                raise self._not_fitted()
            if self._opening is not None:
                self._features, self._stream = self._opening.judge(self._features, self._stream)
            return self._stream

    def _not_fitted(self) -> Exception:
        return NotFittedError(
            f"This {type(self).__name__} has no rows yet. Call fit or partial_fit first."
        )

    def _fit_dask(self, data: Any, sample_weight: Any) -> Self:
        from dsmeans.estimators.dask_collections import samples, summarize

        new_stream = self._stream_maker()
        features = self._learn(some := samples(data, not self._wants_no_logs()))
        stream = new_stream(features.columns)
        cells = summarize(data, sample_weight, features, stream.options, some)
        stream.resume(cells, fit_cells(cells, stream.options, columns=features.columns))
        self._begin(features, stream)
        self._labels = self.predict(data)
        return self

    def _map_rows(self, method: Callable[[Rows], np.ndarray], data: Any, names: Any) -> Any:
        if type(data) is np.ndarray or not is_dask(data):
            return method(self._features.rows(data))
        from dsmeans.estimators.dask_collections import map_rows

        return map_rows(method, data, self._features, names)

    def _stream_maker(self) -> Callable[[Any], Stream]:
        """Parameters are read here, so a change takes effect at the next `fit`."""
        window = int(self.window) if isinstance(self.window, Integral) else self.window
        if not isinstance(window, int | str | timedelta | None):
            raise InputError(f"window must be a whole number, a duration or None, not {window!r}")
        if not isinstance(self.chunk_size, Integral):
            raise InputError(f"chunk_size must be a whole number, not {self.chunk_size!r}")
        options, chunk_size = self._fit_options(), int(self.chunk_size)
        return partial(Stream, options=options, window=window, chunk_size=chunk_size)

    def _fit_options(self) -> FitOptions:
        if not isinstance(self.scale, bool | np.bool_):
            raise InputError(f"scale must be True or False, not {self.scale!r}")
        seed: Any = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(np.iinfo(np.int32).max)
        return FitOptions(
            self.max_clusters, self.criterion, bool(self.scale), seed, self.n_clusters
        )

    def _begin(self, features: Features, stream: Stream, labels: np.ndarray | None = None) -> None:
        with self._lock:
            self._features, self._stream, self._labels = features, stream, labels
            self._opening = self._last_batch = None
            self.n_features_in_ = len(features.inputs)
            self.__dict__.pop("feature_names_in_", None)
            if features.is_named:
                self.feature_names_in_ = np.array(features.inputs, object)


def _sum_of_squares(model: Model, rows: Rows, sample_weight: Any) -> float:
    weights = as_weights(sample_weight, len(rows))
    squares = np.nan_to_num(model.nearest(rows, exact=True)[1])
    return float(squares.sum(dtype=np.float64) if weights is None else squares @ weights)
