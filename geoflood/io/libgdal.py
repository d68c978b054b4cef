"""The few functions of GDAL's C API that rasterio lacks, from the library that it has loaded."""

import ctypes
import io
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import psutil
import rasterio._base

_MULTIDIMENSIONAL = 0x10
_TEXTS = POINTER(c_char_p)


class _Response(ctypes.Structure):
    """The first fields of GDAL's CPLHTTPResult."""

    _fields_ = (
        ("status", c_int),
        ("content_type", c_char_p),
        ("error", c_char_p),
        ("size", c_int),
        ("allocated", c_int),
        ("content", c_void_p),
        ("headers", _TEXTS),
    )


# What each returns, and then what it takes.
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "CPLHTTPDestroyResult": (None, POINTER(_Response)),
    "CPLHTTPFetch": (POINTER(_Response), c_char_p, _TEXTS),
    "CPLSetThreadLocalConfigOption": (None, c_char_p, c_char_p),
    "CSLDestroy": (None, _TEXTS),
    "GDALClose": (None, c_void_p),
    "GDALMultiDimInfo": (c_void_p, c_void_p, c_void_p),
    "GDALMultiDimInfoOptionsFree": (None, c_void_p),
    "GDALMultiDimInfoOptionsNew": (c_void_p, _TEXTS, c_void_p),
    "GDALOpenEx": (c_void_p, c_char_p, c_int, c_void_p, c_void_p, c_void_p),
    "VSICurlClearCache": (None,),
    "VSICurlPartialClearCache": (None, c_char_p),
    "VSIFCloseL": (c_int, c_void_p),
    "VSIFEofL": (c_int, c_void_p),
    "VSIErrorReset": (None,),
    "VSIFOpenExL": (c_void_p, c_char_p, c_char_p, c_int),
    "VSIFReadL": (c_size_t, c_void_p, c_size_t, c_size_t, c_void_p),
    "VSIFSeekL": (c_int, c_void_p, c_uint64, c_int),
    "VSIFTellL": (c_uint64, c_void_p),
    "VSIFree": (None, c_void_p),
    "VSIGetLastErrorMsg": (c_char_p,),
    "VSIGetFileMetadata": (_TEXTS, c_char_p, c_char_p, c_void_p),
    "VSIReadDirRecursive": (_TEXTS, c_char_p),
}


@cache
def _gdal() -> ctypes.CDLL:
    path = rasterio._base.__file__
    if sys.platform == "win32":  # where a module does not pass on its libraries' functions
        path = _imported_gdal(path, [each.path for each in psutil.Process().memory_maps()])
    library = ctypes.CDLL(path)
    for name, (result, *arguments) in _FUNCTIONS.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def _imported_gdal(module: str, loaded: list[str]) -> str:
    """Return the loaded GDAL that a compiled module names. pyogrio and plugins load others."""
    content, names = Path(module).read_bytes().lower(), {p: Path(p).name.lower() for p in loaded}
    gdals = [path for path, name in names.items() if "gdal" in name and name.endswith(".dll")]
    named = [path for path in gdals if names[path].encode() in content]
    # A wheel adds a hash to the name, and leaves the plain one in the module too.
    return max(named, key=lambda path: len(names[path]))


def _listed(texts: Any) -> list[str]:
    found: list[str] = []
    while texts and texts[len(found)] is not None:
        found.append(texts[len(found)].decode(errors="replace"))
    return found


def _taken(texts: Any) -> list[str]:
    found = _listed(texts)
    _gdal().CSLDestroy(texts)
    return found


def files_below(folder: str) -> list[str]:
    """List the files in a folder or an archive, recursively and as GDAL names them."""
    names = _taken(_gdal().VSIReadDirRecursive(folder.encode()))
    return sorted(name for name in names if not name.endswith("/"))


def http_headers(name: str) -> dict[str, str]:
    """Request a remote file's headers. Returns none if there is no answer, or no server."""
    return _by_name(_taken(_gdal().VSIGetFileMetadata(name.encode(), b"HEADERS", None)))


def response_headers(url: str) -> dict[str, str]:
    """Request a URL once, and return the headers whatever the status. The body is broken off."""
    options = (c_char_p * 3)(b"MAX_FILE_SIZE=1", b"MAX_RETRY=0", None)
    response = _gdal().CPLHTTPFetch(url.encode(), options)
    try:
        return _by_name(_listed(response.contents.headers)) if response else {}
    finally:
        _gdal().CPLHTTPDestroyResult(response)


def _by_name(lines: list[str]) -> dict[str, str]:
    return {key.lower(): value.strip() for key, _, value in (n.partition("=") for n in lines)}


def forget(name: str) -> None:
    """Clear GDAL's cache of a remote file."""
    _gdal().VSICurlPartialClearCache(name.encode())


def forget_all() -> None:
    """Clear GDAL's cache of all remote files."""
    _gdal().VSICurlClearCache()


def set_option(key: str, value: str | None) -> None:
    """Set or remove one of GDAL's options, for this thread alone."""
    _gdal().CPLSetThreadLocalConfigOption(key.encode(), None if value is None else value.encode())


def multidimensional_info(name: str, *options: str) -> dict[str, Any]:
    """Return what `gdalmdiminfo` prints, or an empty dict."""
    gdal = _gdal()
    if not (dataset := gdal.GDALOpenEx(name.encode(), _MULTIDIMENSIONAL, None, None, None)):
        return {}
    words = (c_char_p * (len(options) + 1))(*map(str.encode, options), None)
    parsed = gdal.GDALMultiDimInfoOptionsNew(words, None)
    text = gdal.GDALMultiDimInfo(dataset, parsed)
    try:
        return dict(json.loads(ctypes.string_at(text).decode(errors="replace"))) if text else {}
    finally:
        gdal.VSIFree(text)
        gdal.GDALMultiDimInfoOptionsFree(parsed)
        gdal.GDALClose(dataset)


@contextmanager
def open_file(name: str) -> Iterator[Any]:
    """Open a file for reading through GDAL: on the disk, in an archive or on a server."""
    _gdal().VSIErrorReset()
    if not (handle := _gdal().VSIFOpenExL(name.encode(), b"rb", True)):
        raise OSError(
            _gdal().VSIGetLastErrorMsg().decode(errors="replace") or "it cannot be opened"
        )
    try:
        with io.BufferedReader(_File(handle), 2**16) as file:
            yield file
    finally:
        _gdal().VSIFCloseL(handle)


class _File(io.RawIOBase):
    def __init__(self, handle: int) -> None:
        self._handle = handle

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        target = (ctypes.c_char * len(buffer)).from_buffer(buffer)
        count: int = _gdal().VSIFReadL(target, 1, len(buffer), self._handle)
        # Older GDAL takes a failed request for the end of the file.
        if count < len(buffer) and not (
            _gdal().VSIFEofL(self._handle) and self.tell() >= self.seek(0, io.SEEK_END)
        ):
            raise OSError("reading it broke off")
        return count

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_CUR:
            offset, whence = _gdal().VSIFTellL(self._handle) + offset, io.SEEK_SET
        _gdal().VSIFSeekL(self._handle, offset, whence)
        return int(_gdal().VSIFTellL(self._handle))
