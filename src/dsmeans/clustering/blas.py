"""Keeping BLAS to one thread during a fit.

A fit's matrix products are small. The threads that they would wake spin for a while after, on the
cores that the kernels need.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)
# The limit holds for the whole process, so fits side by side share it, and the last one lifts it.
_lock, _limit, _n_fits = threading.Lock(), ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    global _n_fits
    with _lock:
        if not _n_fits:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _n_fits += 1
    try:
        yield
    finally:
        with _lock:
            _n_fits -= 1
            if not _n_fits:
                _limit.close()
