"""Several rows of stages on the same threads, so that one's serial steps leave none idle."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import replace
from typing import TypeVar

import dask.threaded

from geoflood.chunks.workspace import Report, current_workspace, working_in

R = TypeVar("R")
_WAKE_SECONDS = 0.1  # Ctrl-C does not always end a wait, and on Windows never


def side_by_side(lanes: Sequence[Callable[[], R]]) -> list[R]:
    """Their tasks take turns. No lane may need another's results, or make room for a table."""
    workspace = current_workspace()
    if workspace.get is not dask.threaded.get or min(workspace.threads, len(lanes)) < 2:
        return [lane() for lane in lanes]
    pool, progress = ThreadPoolExecutor(workspace.threads, "geoflood"), _OneBar(workspace.report)

    def follow(number: int) -> R:
        with working_in(replace(workspace, pool=pool, report=progress.of(number))):
            try:
                return lanes[number]()
            finally:
                progress.end(number)

    with ThreadPoolExecutor(len(lanes), "geoflood-lane") as leaders:
        try:
            results = [leaders.submit(copy_context().run, follow, n) for n in range(len(lanes))]
            running = set(results)
            while running:
                ended, running = wait(running, _WAKE_SECONDS, FIRST_EXCEPTION)
                for lane in ended:
                    lane.result()
        finally:
            pool.shutdown()  # after which the other lanes cannot go on
    return [each.result() for each in results]


class _OneBar:
    """Shows the stage of the first lane that is still at work."""

    def __init__(self, report: Report) -> None:
        self._report, self._lock = report, threading.Lock()
        self._latest: dict[int, tuple[str, int, int | None]] = {}
        self._shown = ""

    def of(self, lane: int) -> Report:
        def report(stage: str, done: int, total: int | None) -> None:
            with self._lock:
                self._latest[lane] = stage, done, total
                if lane == min(self._latest):
                    self._show(stage, done, total)

        return report

    def end(self, lane: int) -> None:
        with self._lock:
            self._latest.pop(lane, None)
            if self._latest:
                self._show(*self._latest[min(self._latest)])

    def _show(self, stage: str, done: int, total: int | None) -> None:
        if done and stage != self._shown:
            self._report(stage, 0, total)  # which starts a bar
        self._shown = stage
        self._report(stage, done, total)
