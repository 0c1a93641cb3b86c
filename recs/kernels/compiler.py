"""How every kernel is compiled: serial, without the GIL, and cached on disk."""

import logging
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from sys import modules
from typing import Any

import numba
import numba.extending
from numba.core import event


class _Notice(event.Listener):
    """Logs, once, that a kernel was not in the cache."""

    told = False

    def on_start(self, compiling: event.Event) -> None:
        if not self.told and compiling.data["dispatcher"].py_func.__module__.startswith("recs."):
            self.told = True
            logging.getLogger(__name__).info("  Compiling kernels for this machine, once only")

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first use.

    numba keeps the machine code beside the source or, where that is read-only, in the user's
    cache folder. Arithmetic is never reordered, so a kernel gives the same bits on any thread.
    """
    # numba notices edits to a kernel's own file only; the name makes it notice its callees' too.
    function.__qualname__ += f"_{_checksum(function.__module__):x}"
    return numba.njit(nogil=True, cache=True, error_model="numpy")(function)


def subroutine(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile `function` for kernels alone to call."""
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", **options)(function)


def inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """A subroutine for hot loops: it makes no array, so it need not count references."""
    return subroutine(function, _nrt=False)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """An inner function that is always copied into its callers, so vectors stay in registers."""
    return subroutine(function, _nrt=False, forceinline=True)


def intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    """An operation given in LLVM's own terms. Callers leave out its first argument."""
    return numba.extending.intrinsic(function)


def direct(compiled: Any) -> Callable[..., Any]:
    """A kernel that skips numba's look at its arguments' types, which costs more than a request.

    Every call must pass arrays of the same dtypes and layouts as the first.
    """
    entry = None

    def call(*arguments: Any) -> Any:
        nonlocal entry
        entry = entry or compiled.compile(tuple(map(numba.typeof, arguments)))
        return entry(*arguments)

    return call


@cache
def _checksum(module: str) -> int:
    """A checksum of `module`'s source and of the modules whose compiled code it imports."""
    names = vars(modules[module])
    compiled = (numba.core.dispatcher.Dispatcher, numba.core.extending._Intrinsic)
    callees = {value.__module__ for value in names.values() if isinstance(value, compiled)}
    inherited = sum(_checksum(callee) for callee in callees - {module})
    return zlib.crc32(Path(names["__file__"]).read_bytes(), inherited % 2**32)
