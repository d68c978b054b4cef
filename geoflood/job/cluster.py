"""Connecting to a dask.distributed cluster."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from geoflood.errors import GeofloodError, UsageError

_PATIENCE_SECONDS = 10


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of the scheduler at `address`, once it has a worker."""
    try:
        from distributed import Client
    except ImportError as error:
        raise UsageError(
            "--scheduler needs dask.distributed; install geoflood with its [distributed] extra."
        ) from error
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # its tracebacks, not ours
    try:
        client = Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except ValueError as error:
        raise UsageError(
            f"{address!r} is not a scheduler's address, like tcp://host:8786."
        ) from error
    except OSError as error:
        raise GeofloodError(
            f"The scheduler at {address} did not answer within {_PATIENCE_SECONDS} s; check the "
            "address, and that `dask scheduler` runs there."
        ) from error
    try:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
        except TimeoutError as error:
            raise GeofloodError(
                f"The scheduler at {address} has no workers; start one with `dask worker`."
            ) from error
        yield client
    finally:
        client.close()
