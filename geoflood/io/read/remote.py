"""Remote reads: retries, timeouts and error checks."""

import math
import os
import re
import threading
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, TypeVar

import rasterio

from geoflood.errors import FileError, root_cause
from geoflood.io import libgdal
from geoflood.io.gdal import ON_A_SERVER, READ_ERRORS, gdal_messages
from geoflood.spec.addresses import Remote, gdal_name

R = TypeVar("R")

_HTTP_DEFAULTS: dict[str, Any] = {
    "GDAL_HTTP_CONNECTTIMEOUT": 8,
    "GDAL_HTTP_LOW_SPEED_TIME": 8,
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
    "GDAL_HTTP_MAX_RETRY": 2,
    "GDAL_HTTP_RETRY_DELAY": 0.5,
}
# A failure that came quickly may be a dropped connection, and is tried again.
_ATTEMPTS, _QUICK_SECONDS = 3, 5
_TRUSTED_SECONDS = 60
_confirmed: dict[Remote, tuple[dict[str, Any], float]] = {}
_asking = threading.Lock()
_FAILURE = re.compile(r"signalled an error|HTTP response code")
_ADVICE = {
    r"\b404\b|does not exist|No such file": "check the address",
    r"\b40[13]\b|[Aa]ccess ?[Dd]enied": "check the credentials, or if the signature has expired",
    r"AWS_|credentials": "set the credentials, or AWS_NO_SIGN_REQUEST=YES for a public bucket",
    r"[Rr]ange download": "download the file first, as the server does not send parts",
    r"not recognized": "check that it is a DEM, and not a web page about one",
    r"": "try again later, or download the file first",
}


def settings(name: str) -> dict[str, Any]:
    """Return our GDAL configuration for a file, without the options that the user has set."""
    # Looking for sidecars takes a dozen requests, and a GeoTIFF on a server rarely has any.
    is_tiff = re.search(r"(?i)\.tiff?($|\?)", name) and "/vsizip" not in name
    listing = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR" if is_tiff else "TRUE"}
    chosen = _HTTP_DEFAULTS | (listing if ON_A_SERVER.match(name) else {})
    if ON_A_SERVER.search(name):  # or GDAL scans for decimals, and for ever if the server fails
        chosen |= dict.fromkeys(("AAIGRID_DATATYPE", "GRASSASCIIGRID_DATATYPE"), "Float32")
    return {key: str(value) for key, value in chosen.items() if key not in os.environ}


def with_retries(address: Remote, work: Callable[[], R], *, strict: bool = True) -> R:
    """Call `work`, and again after a quick failure. Raises FileError in the end.

    If `strict`, an error that GDAL only logs counts too, since it may have taken a block for empty.
    """
    start, name = time.monotonic(), gdal_name(address)
    for attempt in range(1, _ATTEMPTS + 1):
        with gdal_messages() as logged, rasterio.Env(**settings(name)):
            try:
                result, cause = work(), ""
            except READ_ERRORS as error:
                cause = root_cause(error)
            failures = [
                line.partition("msg=")[2] or line for line in logged if _FAILURE.search(line)
            ]
            if not (cause or (strict and failures)):
                return result
        cause = next((line for line in failures if "ange download" in line), cause or failures[0])
        forget(address)
        is_final = re.search(r"\b40\d\b|ange download|AWS_|No such file", cause)
        if is_final or attempt == _ATTEMPTS or time.monotonic() - start > _QUICK_SECONDS:
            break
    # GDAL may quote the file's name alone, with its query.
    cause = re.sub(r"\?[^\s'\"]+", "", cause).strip("'\" .")
    advice = next(text for pattern, text in _ADVICE.items() if re.search(pattern, cause))
    raise FileError(f"{address} cannot be read ({cause}); {advice}.")


def forget(address: Remote) -> None:
    """Clear what is cached about a file. GDAL caches failed requests too."""
    _confirmed.pop(address, None)
    if ON_A_SERVER.search(name := _outermost(address)):
        libgdal.forget(name)


def is_current(address: Remote, expected: dict[str, Any]) -> bool:
    """Return whether the server still has this version. The answer is cached for a minute."""
    with _asking:
        version, when = _confirmed.get(address, (None, -math.inf))
        if version == expected and time.monotonic() - when < _TRUSTED_SECONDS:
            return True
        if version not in (None, expected):  # a worker has blocks from an earlier job
            forget(address)
        now = stamp(address)
        if now["size"] is not None and now != expected:
            return False
        _confirmed[address] = expected, time.monotonic()
        return True


def stamp(address: Remote) -> dict[str, Any]:
    """Return a remote file's size, time and ETag, as a summary lists them."""
    name, found = _outermost(address), {"path": str(address), "size": None, "mtime": None}
    if os.path.isfile(name):
        return found | {"size": Path(name).stat().st_size, "mtime": Path(name).stat().st_mtime}
    with gdal_messages(), rasterio.Env(**settings(name)):
        headers = libgdal.http_headers(name)
    size = headers.get("content-range", "").partition("/")[2] or headers.get("content-length", "")
    try:
        mtime = parsedate_to_datetime(headers.get("last-modified", "")).timestamp()
    except ValueError:
        mtime = None
    etag = headers.get("etag")
    return found | {"size": int(size) if size.isdigit() else None, "mtime": mtime, "etag": etag}


def _outermost(address: Remote) -> str:
    """Return the name of the file itself, or of the archive that holds it."""
    name = gdal_name(address)
    if packed := re.match(
        r"(?i)(?:/vsi(?:zip|tar|gzip|7z)/\{?)+(.*?\.(?:zip|tar|tgz|gz|7z)\b)", name
    ):
        return packed[1]
    return name
