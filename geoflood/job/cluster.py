"""Connect to a dask.distributed cluster."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from geoflood.errors import GeofloodError, UsageError

_TIMEOUT_SECONDS = 10


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """Yield a client of the scheduler at `address`, once that has a worker."""
    if not find_spec("distributed"):
        raise UsageError(
            "--scheduler needs dask.distributed; install geoflood with its [distributed] extra."
        )
    from distributed import Client

    try:
        with ThreadPoolExecutor(1) as thread:  # a notebook's own thread has a running loop
            thread.submit(asyncio.run, _probe(address)).result()
        client = Client(address, timeout=_TIMEOUT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise UsageError(f"{address!r} is not an address like tcp://host:8786.") from error
    except OSError as error:
        raise GeofloodError(
            f"The scheduler at {address} did not answer within {_TIMEOUT_SECONDS} s; check the "
            "address, and that `dask scheduler` runs there."
        ) from error
    try:
        try:
            client.wait_for_workers(1, timeout=_TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise GeofloodError(
                f"The scheduler at {address} has no workers; start one with `dask worker`."
            ) from error
        yield client
    finally:
        client.close()


async def _probe(address: str) -> None:
    """Check that a scheduler answers. A Client would wait for ever on a silent port."""
    from distributed import Security
    from distributed.core import rpc

    async with asyncio.timeout(_TIMEOUT_SECONDS):
        arguments = Security().get_connection_args("client")
        async with rpc(address, connection_args=arguments) as scheduler:
            await scheduler.identity()
