"""Errors and warnings as plain lines, with the right exit status."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from geoflood.errors import GeofloodError, UsageError

FAILED, WRONG_USAGE, INTERRUPTED = 1, 2, 130


def printable(text: str) -> str:
    """A file's name may hold a line break, a terminal's escape code or undecodable bytes."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(line: str, *, err: bool = False) -> None:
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
    nowhere = os.open(os.devnull, os.O_RDWR)
    if nowhere != descriptor:
        os.dup2(nowhere, descriptor)
        os.close(nowhere)


@contextmanager
def exit_on_error() -> Iterator[None]:
    try:
        yield
    except GeofloodError as error:
        say(f"Error: {printable(str(error))}", err=True)
        sys.exit(WRONG_USAGE if isinstance(error, UsageError) else FAILED)
    except KeyboardInterrupt:
        say("Interrupted.", err=True)
        sys.exit(INTERRUPTED)
