"""Remote reads: retries, timeouts and error checks."""

import re
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from itertools import count
from typing import Any, TypeVar

from geoflood.errors import FileError, root_cause, without_secrets
from geoflood.io import libgdal
from geoflood.io.gdal import ON_A_SERVER, READ_ERRORS, default_options, gdal_messages, option
from geoflood.io.read.vrt import SourceError, is_vrt
from geoflood.spec.addresses import Address, gdal_name

R = TypeVar("R")

_HTTP_DEFAULTS: dict[str, Any] = {
    "GDAL_HTTP_CONNECTTIMEOUT": 8,
    "GDAL_HTTP_LOW_SPEED_TIME": 8,
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
    "GDAL_HTTP_MAX_RETRY": 2,
    "GDAL_HTTP_RETRY_DELAY": 0.5,
}
_PATIENT_SECONDS, _LONGEST_PAUSE, _LONGEST_WAIT = 60, 8, 300
_FEW_ATTEMPTS = 3  # after a failure that waiting does not mend
_REFUSED = re.compile(r"code[:=] ?(40[0-79]|41\d|501)\b")
_LASTING = re.compile(r"ange download|No such file|[Aa]ccess ?[Dd]enied|expired|certificate")
_NETWORK = re.compile(r"code[:=] ?(0|408|429|5\d\d)\b|CURL error|broke off|Read error")
_NO_SERVER = re.compile(r"resolve (host|proxy)|Failed to connect")
_BUSY = re.compile(r"code[:=] ?(429|503)\b")
_WITHOUT_HEAD = {"CPL_VSIL_CURL_USE_HEAD": "NO"}
_refusing_head: set[str] = set()  # of hosts
_FAILURE = re.compile(r"signalled an error|HTTP response code")
_ADVICE = {
    r"\b4(04|10)\b|does not exist|No such file|resolve host": "check the address",
    r"\b40[13]\b|[Aa]ccess ?[Dd]enied": "check the credentials, or if the signature has expired",
    r"AWS_|credentials": "set the credentials, or AWS_NO_SIGN_REQUEST=YES for a public bucket",
    r"[Rr]ange download": "download the file first, as the server does not send parts",
    r"not recognized": "check that it is a DEM, and not a web page about one",
    r"": "try again later, or download the file first",
}


def settings(name: str) -> dict[str, str]:
    """Return our defaults for GDAL's options, for a file."""
    # Looking for sidecars takes a dozen requests, and a GeoTIFF on a server rarely has any.
    is_tiff = re.search(r"(?i)\.tiff?($|\?)", name) and "/vsizip" not in name
    listing = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR" if is_tiff else "TRUE"}
    chosen = _HTTP_DEFAULTS | (listing if ON_A_SERVER.match(name) else {})
    if ON_A_SERVER.search(name):  # or GDAL scans for decimals, and for ever if the server fails
        chosen |= dict.fromkeys(("AAIGRID_DATATYPE", "GRASSASCIIGRID_DATATYPE"), "Float32")
    return {key: str(value) for key, value in chosen.items()}


def with_retries(
    address: Address, work: Callable[[], R], strict: bool, options: Mapping[str, str]
) -> R:
    """Call `work`, and again after a failure that may pass. Raises FileError in the end.

    `strict` is for the cells of a file that has been opened. Then an error that GDAL only logs
    counts too, since it may have taken a block for empty. `options` are the caller's, for GDAL.
    """
    start, name = time.monotonic(), gdal_name(address)
    host, is_refused = re.sub(r"(://[^/]*)/.*", r"\1", name), False
    for attempt in count(1):
        # GDAL asks for the size with HEAD, and falls back to GET only after a 405.
        verb = _WITHOUT_HEAD if is_refused or host in _refusing_head else {}
        with gdal_messages() as logged, default_options(options):
            retries = option("GDAL_HTTP_MAX_RETRY")
            with default_options(settings(name) | verb):
                source = ""
                try:
                    result, cause = work(), ""
                except SourceError as error:
                    source, cause = error.filename, str(error.strerror)
                except READ_ERRORS as error:
                    cause = root_cause(error)
                if not (cause := _worst(cause, logged, strict)):
                    _refusing_head.update([host] * is_refused)
                    return result
                asked = _retry_after(source or outermost(address), [cause, *logged])
                delay = float(option("GDAL_HTTP_RETRY_DELAY") or 0)
        if is_vrt(name):
            libgdal.forget_all()
        forget(address)
        is_refused |= bool(_REFUSED.search(cause))
        if _may_pass(cause, was_open=strict):
            limit = _LONGEST_WAIT if asked else _PATIENT_SECONDS
            goes_on = time.monotonic() - start + asked <= limit
            goes_on &= not retries.isdigit() or attempt <= int(retries)
        else:
            goes_on = attempt < _FEW_ATTEMPTS
        if not goes_on:
            break
        time.sleep(max(asked, min(max(delay, 0.01) * 2 ** min(attempt - 1, 10), _LONGEST_PAUSE)))
    raise unreadable(address, source, cause + f"; it asks to wait {asked:.0f} s" * bool(asked))


def _may_pass(cause: str, was_open: bool) -> bool:
    """Return whether a failure is worth waiting for. A wrong address must not take a minute."""
    if _REFUSED.search(cause) or _LASTING.search(cause):
        return False
    return was_open or bool(_NETWORK.search(cause) and not _NO_SERVER.search(cause))


def _worst(cause: str, logged: list[str], strict: bool) -> str:
    """Return the message that tells most about a failure, or "" if there was none."""
    failures = [line for line in logged if _FAILURE.search(line)]
    if not (cause or (strict and failures)):
        return ""
    telling = (line for line in logged if re.search("ange download|response_code=4", line))
    line = next(telling, cause or failures[0])
    return line.partition("msg=")[2] or line.removeprefix("CPLE_AppDefined:")


def _retry_after(name: str, messages: list[str]) -> float:
    """Return the seconds that a busy server asks for. GDAL's own requests ignore that header."""
    if not (name.startswith("/vsicurl/") and any(map(_BUSY.search, messages))):
        return 0
    headers = libgdal.response_headers(name.removeprefix("/vsicurl/"))
    if (wait := headers.get("retry-after", "")).isdecimal():
        return float(wait)
    return max((http_time(wait) or 0) - (http_time(headers.get("date", "")) or time.time()), 0)


def http_time(text: str) -> float | None:
    """Return the timestamp of a date in a header, or None."""
    try:
        return parsedate_to_datetime(text).timestamp()
    except ValueError:
        return None


def unreadable(address: Address, source: str, cause: str) -> FileError:
    """Return the error for a file that cannot be read, or for a VRT whose `source` cannot."""
    # GDAL may quote the file's name alone, with its query.
    cause = re.sub(r"\?[^\s'\"]+", "", cause).strip("'\" .")
    advice = next(text for pattern, text in _ADVICE.items() if re.search(pattern, cause))
    if not source:
        return FileError(f"{address} cannot be read ({cause}); {advice}.")
    shown = without_secrets(source, whole=True).removeprefix("/vsicurl/")
    advice = advice if ON_A_SERVER.search(source) else "restore that file, or build the VRT again"
    return FileError(f"{address} needs {shown}, which cannot be read ({cause}); {advice}.")


def forget(address: Address) -> None:
    """Clear what is cached about a file. GDAL caches failed requests too."""
    if ON_A_SERVER.search(name := outermost(address)):
        libgdal.forget(name)


def outermost(address: Address) -> str:
    """Return the name of the file itself, or of the archive that holds it."""
    name = gdal_name(address)
    if packed := re.match(
        r"(?i)(?:/vsi(?:zip|tar|gzip|7z)/\{?)+(.*?\.(?:zip|tar|tgz|gz|7z)\b)", name
    ):
        return packed[1]
    return name
