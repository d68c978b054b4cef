"""Open GDAL datasets, and manage GDAL's process-wide state."""

import logging
import re
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.env import get_gdal_config, getenv, hasenv, set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from geoflood.chunks.machine import MB
from geoflood.errors import without_secrets
from geoflood.io import libgdal

GDAL_CACHE = 32 * MB  # bytes
GDAL_ERRORS: tuple[type[Exception], ...] = (RasterioError, CPLE_BaseError)

READ_ERRORS: tuple[type[Exception], ...] = (*GDAL_ERRORS, OSError)

_lock = threading.RLock()
_resizing = threading.Lock()
_earlier_cache_sizes: list[int] = []
ON_A_SERVER = re.compile(r"/vsi(curl|s3|gs|az|adls|oss|swift|webhdfs)")
_LOGGERS = [logging.getLogger(f"rasterio.{name}") for name in ("_env", "_err")]
_listening = threading.Lock()
_listeners: dict[int, tuple[int, list[str]]] = {}  # each with its thread
_levels: dict[str, tuple[int, int]] = {}  # each logger's own and effective one, before that


@contextmanager
def ignoring(category: type[Warning], message: str = "") -> Iterator[None]:
    """Ignore a Python warning. Keep the block short: it holds a lock that all threads share."""
    with _lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", message, category)
        yield


def open_dataset(name: Any, mode: str = "r", **options: Any) -> Any:
    """Call `rasterio.open`, without its warning about missing georeferencing."""
    if _is_remote(name):  # a server may be slow, and others must not wait for it
        warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module="rasterio")
        return rasterio.open(name, mode, **options)
    with ignoring(NotGeoreferencedWarning):
        return rasterio.open(name, mode, **options)


def _is_remote(name: Any) -> bool:
    return isinstance(name, str) and bool(ON_A_SERVER.search(name))


@contextmanager
def gdal_messages() -> Iterator[list[str]]:
    """Collect the warnings and errors that GDAL only logs, on this thread."""
    logged: list[str] = []
    with _listening:
        if not _listeners:
            for logger in _LOGGERS:
                _levels[logger.name] = logger.level, logger.getEffectiveLevel()
                logger.setLevel(min(logger.getEffectiveLevel(), logging.INFO))
                logger.addFilter(_listen)
        _listeners[id(logged)] = threading.get_ident(), logged
    try:
        with rasterio.Env():
            yield logged
    finally:
        with _listening:
            del _listeners[id(logged)]
            for logger in _LOGGERS if not _listeners else ():
                logger.removeFilter(_listen)
                logger.setLevel(_levels[logger.name][0])


def _listen(record: logging.LogRecord) -> bool:
    record.msg, record.args = without_secrets(record.getMessage()), ()
    for thread, logged in list(_listeners.values()):
        if thread == record.thread and record.levelno >= logging.INFO:
            logged.append(record.msg)
    return record.levelno >= _levels[record.name][1]


def option(key: str) -> str:
    """Return one of GDAL's options from the environment, its config file or an Env, or ""."""
    return str(get_gdal_config(key, normalize=False) or "")


def options_of_env() -> dict[str, str]:
    """Return the options of the caller's `rasterio.Env`, which other threads may not see."""
    return {key: option(key) for key in getenv() if option(key)} if hasenv() else {}


@contextmanager
def default_options(defaults: Mapping[str, str]) -> Iterator[None]:
    """Set those of GDAL's options that have no value yet, for this thread alone."""
    with rasterio.Env():  # which loads the config file
        unset = [key for key in defaults if not option(key)]
        try:
            for key in unset:
                libgdal.set_option(key, defaults[key])
            yield
        finally:
            for key in unset:
                libgdal.set_option(key, None)


@contextmanager
def small_block_cache() -> Iterator[None]:
    """Limit GDAL's block cache. By default it grows to 5% of the RAM."""
    with _resizing:
        _earlier_cache_sizes.append(get_gdal_config("GDAL_CACHEMAX"))
        set_gdal_config("GDAL_CACHEMAX", GDAL_CACHE)
    try:
        yield
    finally:
        with _resizing:
            set_gdal_config("GDAL_CACHEMAX", _earlier_cache_sizes.pop())
