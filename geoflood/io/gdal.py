"""Opening datasets, and the GDAL state that the whole process shares."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.env import get_gdal_config, set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from geoflood.chunks.budget import GDAL_CACHE

GDAL_ERRORS: tuple[type[Exception], ...] = (RasterioError, CPLE_BaseError)

_lock = threading.RLock()
_resizing = threading.Lock()
_earlier_cache_sizes: list[int] = []


@contextmanager
def ignoring(category: type[Warning], message: str = "") -> Iterator[None]:
    """Leave this quickly: the warning filters belong to all threads, which take turns here."""
    with _lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", message, category)
        yield


def open_dataset(name: Any, mode: str = "r", **options: Any) -> Any:
    with ignoring(NotGeoreferencedWarning):
        return rasterio.open(name, mode, **options)


@contextmanager
def complaints() -> Iterator[list[str]]:
    """Collects the warnings and errors that GDAL, on this thread, only logs."""
    heard: list[str] = []
    thread = threading.get_ident()

    def listen(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            heard.append(record.getMessage())
        return record.levelno >= level

    logger = logging.getLogger("rasterio._env")
    with _lock, rasterio.Env():
        own_level, level = logger.level, logger.getEffectiveLevel()
        logger.setLevel(min(level, logging.INFO))
        logger.addFilter(listen)
        try:
            yield heard
        finally:
            logger.removeFilter(listen)
            logger.setLevel(own_level)


@contextmanager
def small_block_cache() -> Iterator[None]:
    """GDAL's own limit, 5% of the RAM, would let the blocks that were read pile up."""
    with _resizing:
        _earlier_cache_sizes.append(get_gdal_config("GDAL_CACHEMAX"))
        set_gdal_config("GDAL_CACHEMAX", GDAL_CACHE)
    try:
        yield
    finally:
        with _resizing:
            set_gdal_config("GDAL_CACHEMAX", _earlier_cache_sizes.pop())
