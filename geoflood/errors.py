"""What geoflood raises and warns of."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path


class GeofloodError(Exception):
    """Something that the user can put right. The message names the cause and the way out."""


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


def warn(sentence: str) -> None:
    collected = _collected.get()
    if collected is None:
        warnings.warn(sentence, GeofloodWarning, stacklevel=3)
    elif sentence not in collected:
        collected.append(sentence)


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
        cause = getattr(error, "strerror", None) or first_cause(error)
        raise GeofloodError(
            f"Cannot write {target} ({cause}); check the free space, the file-size limit "
            "and the folder's permissions."
        ) from error


def first_cause(error: BaseException) -> str:
    """The message at the bottom of a chain of errors, where GDAL's own words are."""
    while error.__cause__ is not None:
        error = error.__cause__
    return " ".join(str(error).split()).rstrip(".")
