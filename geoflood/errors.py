"""Errors and warnings."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from pathlib import Path
from urllib.parse import unquote

_URL = re.compile(r"(?i)(?:\b(?:https?|s3|gs|az):[/\\]|/vsi\w+[/?])\S*[^\s'\".,;:)]")


def without_secrets(text: str, whole: bool = False) -> str:
    """Remove passwords and queries from the URLs in a text. With `whole`, the text is one URL."""
    if not whole:
        return _URL.sub(lambda url: without_secrets(url[0], whole=True), text)
    if nested := re.match(r"(.*/vsicurl)\?(?:.*&)?url=([^&]*)", text):
        text = f"{nested[1]}/{unquote(nested[2])}"
    return re.sub(r"(:[/\\]+)[^/\\?]*@", r"\1", text).partition("?")[0]


class GeofloodError(Exception):
    """An error that the caller can correct. Its message names the cause and the remedy.

    Parameters
    ----------
    *messages : str
        The message. Passwords and queries are removed from the URLs in it.

    Examples
    --------
    >>> try:
    ...     geoflood.open_dem("missing.tif")
    ... except geoflood.GeofloodError as error:
    ...     print(error)
    missing.tif does not exist; check the path or pattern.
    """

    def __init__(self, *messages: object) -> None:
        super().__init__(*(without_secrets(s) if isinstance(s, str) else s for s in messages))


class UsageError(GeofloodError, ValueError):
    """A wrong argument, whatever the files hold."""


class FileError(GeofloodError):
    """A file cannot be read. The message names it."""


class LimitError(GeofloodError):
    """An output cannot be made within the memory, the disk or these inputs, but others may."""


class BandError(FileError):
    """A file has no single band of numbers."""


class GeofloodWarning(UserWarning):
    """A warning that geoflood had to assume something about an input.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(record=True) as caught:
    ...     warnings.simplefilter("always", geoflood.GeofloodWarning)
    ...     puddles = geoflood.Drainage([[1, 2]]).puddles
    >>> print(caught[0].message)
    There is no CRS and no height unit, ... give z_unit= if they are not.
    """


def emit_warning(message: str) -> None:
    """Give a GeofloodWarning through Python's `warnings`."""
    warnings.warn(message, GeofloodWarning, stacklevel=4)


# `warnings.catch_warnings` is process-wide, and a batch runs its DEMs on threads.
_handler: ContextVar[Callable[[str], object]] = ContextVar("on_warning", default=emit_warning)


def warn(message: str) -> None:
    """Tell the user of an assumption about the input."""
    _handler.get()(message)


@contextmanager
def handling_warnings(handler: Callable[[str], object]) -> Iterator[None]:
    """Within this, `warn` calls the handler."""
    token = _handler.set(handler)
    try:
        yield
    finally:
        _handler.reset(token)


def collecting_warnings(into: list[str]) -> AbstractContextManager[None]:
    """Within this, `warn` appends each new message to a list."""
    return handling_warnings(lambda message: into.extend({message} - {*into}))


@contextmanager
def writing(target: Path | str, *also: type[Exception]) -> Iterator[None]:
    """Turn an OSError, or an error of the `also` types, into a GeofloodError about the target."""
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
    """Return the message of the first error in a chain, which is usually GDAL's own."""
    while error.__cause__ is not None:
        error = error.__cause__
    return " ".join(without_secrets(str(error)).split()).rstrip(".")
