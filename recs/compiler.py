"""How every kernel is compiled: serial, without the GIL, and cached on disk."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first use.

    numba keeps the machine code beside the source or, where that is read-only, in the user's
    cache folder. Arithmetic is never reordered, so a kernel gives the same bits on any thread.
    """
    return numba.njit(nogil=True, cache=True, error_model="numpy")(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` into the kernels that call it, so that its vectors stay in registers."""
    return numba.njit(nogil=True, error_model="numpy", forceinline=True, _nrt=False)(function)
