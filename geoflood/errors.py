"""What geoflood raises and warns of."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from urllib.parse import unquote

_URL = re.compile(r"(?i)(?:\b(?:https?|s3|gs|az):[/\\]|/vsi\w+[/?])\S*[^\s'\".,;:)]")


def without_secrets(text: str, whole: bool = False) -> str:
    """The URLs in a text, or the one that is the whole text, without passwords and queries."""
    if not whole:
        return _URL.sub(lambda url: without_secrets(url[0], whole=True), text)
    if nested := re.match(r"(.*/vsicurl)\?(?:.*&)?url=([^&]*)", text):
        text = f"{nested[1]}/{unquote(nested[2])}"
    return re.sub(r"(:[/\\]+)[^/\\?]*@", r"\1", text).partition("?")[0]


class GeofloodError(Exception):
    """Something that the user can put right. The message names the cause and the way out."""

    def __init__(self, *messages: object) -> None:
        super().__init__(*(without_secrets(s) if isinstance(s, str) else s for s in messages))


class UsageError(GeofloodError, ValueError):
    """An argument that is wrong whatever the files hold."""


class FileError(GeofloodError):
    """A file cannot be read. The message names it."""


class BandError(FileError):
    """A file has no single band of numbers."""


class GeofloodWarning(UserWarning):
    """The result is sound only if a guess about the input was."""


# `warnings.catch_warnings` is process-wide, and a batch runs its DEMs on threads.
_collected: ContextVar[list[str] | None] = ContextVar("collected_warnings", default=None)


def warn(message: str) -> None:
    collected = _collected.get()
    if collected is None:
        warnings.warn(message, GeofloodWarning, stacklevel=3)
    elif message not in collected:
        collected.append(message)


@contextmanager
def collecting_warnings(into: list[str]) -> Iterator[None]:
    token = _collected.set(into)
    try:
        yield
    finally:
        _collected.reset(token)


@contextmanager
def writing(target: Path | str, *also: type[Exception]) -> Iterator[None]:
    """Turn the system's refusal to write, or an error of the `also` kinds, into a sentence."""
    caught: tuple[type[Exception], ...] = (OSError, *also)
    try:
        yield
    except caught as error:
        cause = getattr(error, "strerror", None) or root_cause(error)
        raise GeofloodError(
            f"Cannot write {target} ({cause}); check the free space, the file-size limit "
            "and the folder's permissions."
        ) from error


def root_cause(error: BaseException) -> str:
    """The message at the bottom of a chain of errors, where GDAL's own words are."""
    while error.__cause__ is not None:
        error = error.__cause__
    return " ".join(without_secrets(str(error)).split()).rstrip(".")
