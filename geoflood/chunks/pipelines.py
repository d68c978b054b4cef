"""Run independent pipelines on one thread pool, to keep it busy during serial steps."""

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


def run_pipelines(pipelines: Sequence[Callable[[], R]]) -> list[R]:
    """Run the pipelines side by side, and return their results.

    None may need another's results, or call `reserve_memory`.
    """
    workspace = current_workspace()
    if workspace.get is not dask.threaded.get or min(workspace.threads, len(pipelines)) < 2:
        return [pipeline() for pipeline in pipelines]
    pool, progress = (
        ThreadPoolExecutor(workspace.threads, "geoflood"),
        _SharedProgress(workspace.report),
    )

    def follow(number: int) -> R:
        with working_in(replace(workspace, pool=pool, report=progress.of(number))):
            try:
                return pipelines[number]()
            finally:
                progress.end(number)

    with ThreadPoolExecutor(len(pipelines), "geoflood-pipeline") as leaders:
        try:
            results = [leaders.submit(copy_context().run, follow, n) for n in range(len(pipelines))]
            running = set(results)
            while running:
                ended, running = wait(running, _WAKE_SECONDS, FIRST_EXCEPTION)
                for pipeline in ended:
                    pipeline.result()
        finally:
            pool.shutdown()  # after which the other pipelines cannot go on
    return [each.result() for each in results]


class _SharedProgress:
    """Report the stage of the first pipeline that is still running."""

    def __init__(self, report: Report) -> None:
        self._report, self._lock = report, threading.Lock()
        self._latest: dict[int, tuple[str, int, int | None]] = {}
        self._shown = ""

    def of(self, pipeline: int) -> Report:
        """Return the progress callback of one pipeline."""

        def report(stage: str, done: int, total: int | None) -> None:
            with self._lock:
                self._latest[pipeline] = stage, done, total
                if pipeline == min(self._latest):
                    self._show(stage, done, total)

        return report

    def end(self, pipeline: int) -> None:
        """Switch to the next pipeline that is still running."""
        with self._lock:
            self._latest.pop(pipeline, None)
            if self._latest:
                self._show(*self._latest[min(self._latest)])

    def _show(self, stage: str, done: int, total: int | None) -> None:
        if done and stage != self._shown:
            self._report(stage, 0, total)  # which starts a bar
        self._shown = stage
        self._report(stage, done, total)
