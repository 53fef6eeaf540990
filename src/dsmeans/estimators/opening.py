"""The first rows of a stream, which decide its logs and levels however small its batches are."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.columns import transform
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.from_cells import model_from_labels
from dsmeans.clustering.gaps import completed
from dsmeans.clustering.logs import SAMPLE_ROWS
from dsmeans.clustering.model import Model
from dsmeans.clustering.stream import Stream
from dsmeans.estimators.inputs import Features
from dsmeans.estimators.timing import add_in_time


class Opening:
    """Holds the batches, so that a stream with other columns can be given them again."""

    def __init__(self, new_stream: Callable[[Any], Stream]) -> None:
        self._new_stream = new_stream
        self._batches: list[tuple[Any, Any, Any]] = []
        self._n_rows = self._n_judged = 0

    @property
    def is_over(self) -> bool:
        return self._n_rows >= SAMPLE_ROWS

    def hold(self, data: Any, weights: Any, times: Any) -> None:
        """`data` must not change later. The first batch has chosen the columns so far."""
        self._batches.append((data, copy(weights), copy(times)))
        self._n_rows += len(data)
        self._n_judged = self._n_judged or self._n_rows

    def judge(self, features: Features, stream: Stream) -> tuple[Features, Stream]:
        """The features that all rows so far call for, and a stream of those rows in them."""
        if self._n_judged == self._n_rows:
            return features, stream
        self._n_judged = self._n_rows
        tables = [data for data, _, _ in self._batches]
        better = features.relearned(tables, SAMPLE_ROWS)
        if better == features:
            return features, stream
        renewed = self._new_stream(better.columns)
        for data, weights, times in self._batches:
            add_in_time(renewed, better.rows(data), weights, times)
        if (model := stream.last_model) is not None:
            ids = model.predict(features.joined(tables, SAMPLE_ROWS))
            rows = transform(better.joined(tables, SAMPLE_ROWS), better.columns)
            if (ids >= 0).any():
                cells = completed(Cells.from_rows(rows[ids >= 0]))
                renewed.succeed(stream, _restated(model, cells, ids[ids >= 0], better))
        return better, renewed


def _restated(model: Model, cells: Cells, ids: np.ndarray, features: Features) -> Model:
    """The model in other columns, from some rows in those and their ids."""
    known, labels = np.unique(ids, return_inverse=True)
    restated = model_from_labels(cells, labels, Scale.of(cells), columns=features.columns)
    renamed = model.next_id + np.arange(restated.n_clusters)
    renamed[restated.claim(cells.merge(labels))[0]] = known
    return replace(restated.with_ids(renamed), next_id=max(model.next_id, int(renamed.max()) + 1))
