"""Every way from rows to a model. Each returns that model."""

import dask.array as da
import numpy as np

from dsmeans import DSMeans, simulate
from tests.estimators.blobs import stream


def _on_dask(rows):
    import dask

    with dask.config.set(scheduler="synchronous"):
        return DSMeans().fit(da.from_array(rows, chunks=(len(rows) // 3 + 1, -1))).model_


ENTRY_POINTS = {
    "fit": lambda rows: DSMeans().fit(rows).model_,
    "weights": lambda rows: DSMeans().fit(rows, sample_weight=np.ones(len(rows))).model_,
    "stream": lambda rows: stream(DSMeans(), rows, 777).model_,
    "dask": _on_dask,
    "one site": lambda rows: simulate(rows, sites=1, epochs=1, min_rows=1).model,
}
