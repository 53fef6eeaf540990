import subprocess
import threading

import numba
import numpy as np

from dsmeans import DSMeans
from dsmeans.kernels import ahead


def test_fits_call_the_kernels_with_the_types_that_are_compiled_ahead():
    rng = np.random.default_rng(0)
    for n, d in ((3, 1), (300, 2), (3000, 30)):
        rows = rng.normal(9 * rng.integers(3, size=(n, 1)), 1, (n, d))
        DSMeans().fit(rows.astype(np.float32))
        DSMeans(n_clusters=3, criterion="bic").fit(np.asfortranarray(rows))
    for function, types in ahead.SIGNATURES.items():
        assert function.signatures == [types]


def test_only_the_first_process_to_use_a_cache_compiles_ahead(tmp_path, monkeypatch):
    started = threading.Semaphore(0)
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: started.release())
    monkeypatch.setattr(ahead.ward._cache, "_cache_path", str(tmp_path))
    for n_threads, is_started in ((1, False), (2, True), (2, False)):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", n_threads)
        before = set(threading.enumerate())
        ahead.compile_ahead.__wrapped__()
        for thread in set(threading.enumerate()) - before:
            thread.join()
        assert started.acquire(blocking=False) == is_started
