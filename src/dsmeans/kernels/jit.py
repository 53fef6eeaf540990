"""How kernels are compiled.

Kernels are serial and release the GIL; `threads.py` runs them side by side. Numba's own parallel
loops compile several times slower, and their default pool is safe under neither fork nor threads.
"""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numba import njit
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorize. Infinity and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract", "nsz", "reassoc"},
    "no_cfunc_wrapper": True,
}

# Numba's cache notices a change in a kernel's own file, but not in the files that it calls into.
# So the name under which a kernel is cached carries a checksum of them all.
SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))

# Casts: an unsigned index needs no check for a negative value, and callees take signed ones.
unsigned: Any = np.uintp
signed: Any = np.int64


def indices(n: int) -> Any:
    """0 to n - 1, for kernels to pass on. A plain integer compiles a callee for its value alone."""
    return np.arange(n)


@intrinsic
def frozen(_: Any, array: Any) -> Any:
    """In a kernel, the array as a read-only one, so that a callee is compiled for one kind only."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        context.nrt.incref(builder, array, args[0])
        return args[0]

    return array.copy(readonly=True)(array), emit


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and cache it on disk."""
    function.__qualname__ += f"_{SOURCES:08x}"
    try:
        return njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the install nor the user's cache folder can be written
        return njit(nogil=True, **_OPTIONS)(function)


def inner(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates nothing."""
    return njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)


def step(function: Function) -> Function:
    """A part of one kernel, pasted into it. Compiled alone, it would compile its callees again."""
    return njit(inline="always")(function)


def leaf(function: Function) -> Function:
    """Like `inner`, for a small loop that is copied into its callers."""
    return njit(no_cpython_wrapper=True, forceinline=True, _nrt=False, **_OPTIONS)(function)
