"""Tell whether a file on a server is still the one that was opened."""

import math
import os
import threading
import time
from pathlib import Path
from typing import Any

from geoflood.io import libgdal
from geoflood.io.read import remote
from geoflood.spec.addresses import Address, Remote

Stamp = dict[str, Any]

_TRUSTED_SECONDS, _MOST_ANSWERS = 60, 8
_confirmed: dict[Address, tuple[Stamp, float]] = {}
_asking = threading.Lock()


def opened(address: Remote) -> Stamp:
    """Return the stamp of a file that is being opened. The first read checks it again."""
    doubt(address)
    return _stamp(address)


def doubt(address: Address) -> None:
    """Make the next `is_current` ask the server."""
    _confirmed.pop(address, None)


def _stamp(address: Remote) -> Stamp:
    """Return a remote file's size, time and ETag, as a summary lists them."""
    name, found = remote.outermost(address), {"path": str(address), "size": None, "mtime": None}
    if os.path.isfile(name):
        return found | {"size": Path(name).stat().st_size, "mtime": Path(name).stat().st_mtime}
    headers = libgdal.http_headers(name)
    size = headers.get("content-range", "").partition("/")[2] or headers.get("content-length", "")
    mtime, etag = remote.http_time(headers.get("last-modified", "")), headers.get("etag")
    return found | {"size": int(size) if size.isdigit() else None, "mtime": mtime, "etag": etag}


def is_current(address: Remote, expected: Stamp) -> bool:
    """Return whether the server still has this version. The answer is cached for a minute."""
    with _asking:
        version, when = _confirmed.get(address, (None, -math.inf))
        if version == expected and time.monotonic() - when < _TRUSTED_SECONDS:
            return True
        if version not in (None, expected):  # a worker has blocks from an earlier job
            remote.forget(address)
        if _has_changed(address, expected):
            return False
        _confirmed[address] = expected, time.monotonic()
        return True


def _has_changed(address: Remote, expected: Stamp) -> bool:
    """Return whether the size differs, or else whether several answers agree on a new version.

    The servers behind one address may each have their own ETag and time for the same file.
    """
    answers: list[Stamp] = []
    while len(answers) < _MOST_ANSWERS:
        now = _stamp(address)
        if None in (now["size"], expected["size"]):
            return False
        if now["size"] != expected["size"]:
            return True
        if _is_same(now, expected) or (answers and not _is_same(now, answers[0])):
            return False
        answers.append(now)
    return True


def _is_same(one: Stamp, other: Stamp) -> bool:
    """Return whether the times or the ETags match. A weak ETag matches its strong form."""
    times = one["mtime"], other["mtime"]
    tags = [(each.get("etag") or "").removeprefix("W/") for each in (one, other)]
    if times[0] == times[1] and times[0] is not None:
        return True
    return tags[0] == tags[1] and (bool(tags[0]) or times[0] == times[1])
