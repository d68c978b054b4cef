"""Print errors and warnings as plain lines, and exit with the right status."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from geoflood.errors import GeofloodError, UsageError

FAILED, WRONG_USAGE, INTERRUPTED = 1, 2, 130


def printable(text: str) -> str:
    """Escape line breaks, terminal codes and undecodable bytes, which a file's name may hold."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(line: str, *, err: bool = False) -> None:
    """Print a line, escaping what the stream cannot encode."""
    encoding = getattr(sys.stderr if err else sys.stdout, "encoding", None) or "utf-8"
    try:
        click.echo(line.encode(encoding, "backslashreplace").decode(encoding), err=err)
    except OSError as error:
        # Or Python would fail again on what is left in the buffer.
        silence(2 if err else 1)
        if not err:
            raise GeofloodError(
                f"Cannot print ({error.strerror}); the files that were written so far are whole."
            ) from error


def silence(descriptor: int) -> None:
    """Point a file descriptor at the null device."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    if nowhere != descriptor:
        os.dup2(nowhere, descriptor)
        os.close(nowhere)


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Print a GeofloodError or an interrupt as one line, and exit."""
    try:
        yield
    except GeofloodError as error:
        say(f"Error: {printable(str(error))}", err=True)
        sys.exit(WRONG_USAGE if isinstance(error, UsageError) else FAILED)
    except KeyboardInterrupt:
        say("Interrupted.", err=True)
        sys.exit(INTERRUPTED)
