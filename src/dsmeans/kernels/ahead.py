"""Compiling on a second core, the first time that clusters are looked for after an install.

Numba compiles one function at a time in a process. So another process fills the cache on disk with
the kernels that find K, while this one compiles those that summarize the rows.
"""

import gc
import subprocess
import sys
from functools import cache
from pathlib import Path
from threading import Thread

import numba
from numba import float64, int32, int64, uint32
from numba.types import Tuple, boolean

from dsmeans.kernels.graph import compatible, contract
from dsmeans.kernels.jit import SOURCES
from dsmeans.kernels.links import sweep
from dsmeans.kernels.pairs import measure_pairs, scatter
from dsmeans.kernels.ward import ward

_VECTOR, _MATRIX, _PAIRS = float64[::1], float64[:, ::1], int64[:, ::1]
_CELLS = Tuple((_VECTOR, _MATRIX, _MATRIX, _VECTOR, _VECTOR))
_GROUPS = Tuple((_VECTOR, _MATRIX, _MATRIX, uint32[::1], int64[::1]))

# The slowest come first: one that a fit needs before it is ready is compiled by both processes.
# Each is called with these types alone, so that the two cannot write different code under one name.
SIGNATURES = {
    ward: (_MATRIX, _VECTOR),
    measure_pairs: (_CELLS, _GROUPS, _PAIRS, _PAIRS, _MATRIX),
    sweep: (_MATRIX, int64),
    contract: (_PAIRS, _MATRIX, int64, int32[::1]),
    scatter: (_VECTOR, _MATRIX, _MATRIX, int32[::1], _MATRIX, boolean[::1], _MATRIX),
    compatible: (_PAIRS, _VECTOR),
}


@cache
def compile_ahead() -> None:
    """Start that process, unless there is no second core, no cache, or it has been done before."""
    folder = ward.stats.cache_path  # type: ignore[attr-defined]
    if numba.config.NUMBA_NUM_THREADS == 1 or folder is None or hasattr(sys, "frozen"):
        return
    try:
        Path(folder, f"ahead_{SOURCES:08x}.{sys.implementation.cache_tag}").touch(exist_ok=False)
    except OSError:
        return
    command = [sys.executable, "-P", "-m", __name__]
    silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    Thread(target=subprocess.run, args=[command], kwargs=silent, daemon=True).start()


if __name__ == "__main__":
    gc.disable()  # Searching the compiler's objects for garbage takes a tenth of the time.
    for function, types in SIGNATURES.items():
        function.compile(types)  # type: ignore[attr-defined]
