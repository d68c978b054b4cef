"""A second process that takes small jobs of a long batch.

On a small DEM, half the time goes to Python and to opening files, where threads must take turns.
A helper lives until its stdin closes, so it also cleans up and ends if its parent is killed.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from geoflood.errors import GeofloodError
from geoflood.io.staging import abandon_all

R = TypeVar("R")

_alive: set["Helper"] = set()


class Helper:
    def __init__(self) -> None:
        line = [sys.executable, "-P", "-m", __name__]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        pipe = subprocess.PIPE
        self._process: Any = subprocess.Popen(
            line, stdin=pipe, stdout=pipe, env=environment, bufsize=0
        )
        _alive.add(self)

    def call(self, function: Callable[[], R]) -> R:
        try:
            with open(self._process.stdin.fileno(), "wb", closefd=False) as requests:
                pickle.dump(pickle.dumps(function), requests)
            with open(self._process.stdout.fileno(), "rb", closefd=False) as answers:
                result: R = pickle.load(answers)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            self.close()
            raise GeofloodError(
                f"its process ended with status {self._process.returncode}; run it again alone."
            ) from error
        return result

    def close(self) -> None:
        self._process.stdin.close()
        self._process.wait()
        self._process.stdout.close()
        _alive.discard(self)


def close_helpers() -> None:
    for helper in _alive.copy():
        helper.close()


def _serve() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # the parent decides
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not mix with them
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def work() -> None:
        with suppress(BaseException):
            while True:
                # Unpickled here, as the imports would keep the other thread from watching stdin.
                pickle.dump(pickle.loads(requests.get())(), answers)
                answers.flush()
        os._exit(1)

    threading.Thread(target=work, daemon=True).start()
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    abandon_all()
    os._exit(0)


if __name__ == "__main__":
    _serve()
