"""Make the imports of the command's own processes fast."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_SEARCHES = 20_000  # for garbage; compiling and tables make millions
# A thread that leaves a kernel waits so long for one that runs Python, by default 5 ms each time.
_SWITCH_SECONDS = 0.0001


class _ImportBlocker:
    def find_spec(self, name: str, *_: object) -> None:
        if name in ("geopandas", "pandas", "pyarrow", "scipy"):
            raise ModuleNotFoundError(f"The geoflood command does without {name}.", name=name)


def block_optional_imports() -> None:
    """Block optional imports of dask, numba and pyogrio, which take longer than a small job."""
    sys.meta_path.insert(0, _ImportBlocker())


def _skip_derived_docstrings() -> None:
    """Keep dask.array from copying NumPy's docstrings, which a command never shows."""
    from dask import utils

    utils.derived_from = lambda *_, **__: lambda function: function


@contextmanager
def fast_imports() -> Iterator[None]:
    """Pause the garbage collector during imports, and freeze their objects. It saves a second."""
    if "numba" in sys.modules:  # someone else's process
        yield
        return
    gc.disable()
    try:
        _skip_derived_docstrings()
        yield
    finally:
        sys.setswitchinterval(_SWITCH_SECONDS)
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_SEARCHES)
        gc.enable()
        atexit.register(gc.freeze)
