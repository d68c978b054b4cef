"""The decorators that compile kernels with numba, and cache them on disk."""

import functools
import re
import threading
import zlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

P = ParamSpec("P")
R = TypeVar("R")

_njit: Any = numba.njit  # its stubs lack some options

ZERO: Any = np.int64(0)
"""The start of a counter. A plain 0 has a type of its own, so callees would compile twice."""

_naming = threading.Lock()
_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"\n *(?:from|import) (geoflood[\w.]*)")


class _QuickCache(FunctionCache):
    """Load cached code without starting numba's compiler, which takes half a second."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh = functools.partial(rtsys.initialize, context)  # under numba's own lock
        try:
            return super().load_overload(signature, context)  # type: ignore[no-untyped-call]
        finally:
            del context.refresh


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that Python calls, without the GIL and cached on disk where possible.

    Array arguments are made contiguous and writable, since each other layout would compile again.
    So would each type of `np.empty`, `np.arange` and the like, which callers therefore pass in.
    """
    name, digest = function.__qualname__, _source_digest(function.__module__)
    by_types: dict[object, Any] = {}

    def compiled_for(types: object) -> Any:
        # Each in a cache file of its own. In a shared one, processes that compile different types
        # at the same time can leave one's code under the other's name.
        with _naming:
            function.__qualname__ = f"{name}_{zlib.crc32(repr(types).encode(), digest):08x}"
            compiled = _njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
            with suppress(RuntimeError):  # no cache folder is writable
                compiled._cache = _QuickCache(function)  # type: ignore[no-untyped-call]
            return compiled

    def dispatcher_for(arguments: Sequence[Any]) -> Any:
        types = tuple(map(_type_of, arguments))
        return by_types.get(types) or by_types.setdefault(types, compiled_for(types))

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        plain = [plain_array(each) if isinstance(each, np.ndarray) else each for each in arguments]
        compiled = dispatcher_for(plain)
        try:
            return compiled(*plain)
        except OSError:  # the cache could not be saved, but the code is compiled by now
            return compiled(*plain)

    call.dispatcher_for = dispatcher_for  # type: ignore[attr-defined]
    return call  # type: ignore[return-value]


def compile_only(kernel: Any, *examples: Any) -> None:
    """Compile a kernel for arguments of the same types as the examples, without running it."""
    kernel.dispatcher_for(examples).compile(tuple(map(numba.typeof, examples)))


def can_cache() -> bool:
    """Return whether any cache folder is writable."""
    with suppress(RuntimeError):
        return bool(FunctionCache(can_cache))
    return False


@functools.cache
def _source_digest(module: str) -> int:
    """Return a checksum of a module and of all that it imports from geoflood.

    numba's cache watches only a kernel's own file, not the functions and constants that it inlines.
    """
    modules = [module]
    for each in modules:
        modules += sorted(_scanned(each)[1].difference(modules))
    return zlib.crc32(repr([_scanned(each)[0] for each in modules]).encode())


@functools.cache
def _scanned(module: str) -> tuple[int, set[str]]:
    """Return the checksum and the imports of a module, or of all the modules in a package."""
    path = _ROOT.joinpath(*module.split("."))
    files = sorted(path.glob("*.py")) if path.is_dir() else [path.with_suffix(".py")]
    source = b"".join(file.read_bytes() for file in files)
    return zlib.crc32(source), {name.decode() for name in _IMPORT.findall(b"\n" + source)}


def _type_of(value: Any) -> object:
    """Return a key that separates the same types as numba does, but much faster."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.c_contiguous, value.flags.writeable
    return tuple(map(_type_of, value)) if isinstance(value, tuple) else type(value)


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that only kernels call. It may not allocate or return an array.

    Without numba's runtime it spends no time on counting references to its arguments.
    """
    compiled: Callable[P, R] = _njit(
        function,
        error_model="numpy",
        forceinline=True,
        _nrt=False,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
    )
    return compiled


def plain_array(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """Return the array, or a copy if it is not contiguous and writable."""
    return array if array.flags.carray else np.array(array, order="C")


def announce_compiling(announce: Callable[[], None]) -> AbstractContextManager[None]:
    """Within this, call `announce` the first time that a kernel has to be compiled."""
    once = functools.cache(announce)

    class Listener(event.Listener):
        def on_start(self, _: event.Event) -> None:
            once()

        def on_end(self, _: event.Event) -> None:
            pass

    listening: AbstractContextManager[None] = event.install_listener("numba:compile", Listener())
    return listening
