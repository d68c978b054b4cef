"""Run independent tasks on the workspace's dask scheduler."""

import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from itertools import islice
from typing import Any, Generic, TypeVar

from dask.task_spec import Task

from geoflood.chunks.layout import task_name
from geoflood.chunks.workspace import current_workspace, is_local
from geoflood.errors import GeofloodError

K = TypeVar("K")
R = TypeVar("R")
Tasks = Iterator[tuple[K, Callable[[], R]]]


class Progress:
    """Counts the finished tasks of one stage."""

    def __init__(self, stage: str, total: int | None) -> None:
        self.stage, self.total, self._done = stage, total, 0
        self._report = current_workspace().report
        self._report(stage, 0, total)

    def after(self, result: R) -> R:
        self.advance()
        return result

    def advance(self, *_: object, by: int = 1) -> None:
        self._done += by
        self._report(self.stage, self._done, self.total)


def run_tasks(tasks: Mapping[K, Callable[[], R]], progress: Progress) -> dict[K, R]:
    """Call each task once or, on a cluster that loses a worker, again."""
    workspace = current_workspace()
    if not tasks or (is_local(workspace.get) and min(workspace.threads, len(tasks)) == 1):
        return {key: progress.after(task()) for key, task in tasks.items()}
    name = task_name(progress.stage)
    calls = {(name, number): _Opaque(task) for number, task in enumerate(tasks.values())}
    graph = {key: Task(key, call) for key, call in calls.items()}
    if workspace.client is not None:
        results = _run_on_cluster(workspace.client, graph, progress)
    else:
        threads = {"num_workers": workspace.threads} if is_local(workspace.get) else {}
        after_each = (None, None, None, progress.advance, None)
        results = workspace.get(graph, list(graph), callbacks=[after_each], **threads)
    for call in calls.values():
        del call.task  # dask leaves the graph in a reference cycle, which would keep the chunks
    return dict(zip(tasks, results, strict=True))


def stream_tasks(
    tasks: Tasks[K, R], progress: Progress, result_bytes: int, consume: Callable[[K, R], None]
) -> None:
    """Hand the results to `consume`, in order and one at a time, while holding only a few."""
    workspace = current_workspace()
    if is_local(workspace.get):
        run_tasks(dict.fromkeys(range(progress.total or 0), _Relay(tasks, consume)), progress)
        return
    at_once = max(workspace.threads, workspace.in_transit // result_bytes)
    while batch := dict(islice(tasks, at_once)):
        for key, result in run_tasks(batch, progress).items():
            consume(key, result)


class _Relay(Generic[K, R]):
    """Each call runs the next task, and consumes its result after that of the task before."""

    def __init__(self, tasks: Tasks[K, R], consume: Callable[[K, R], None]) -> None:
        self._tasks, self._consume = tasks, consume
        self._taking = threading.Lock()
        self._latest = threading.Event()
        self._latest.set()

    def __call__(self) -> None:
        with self._taking:
            key, task = next(self._tasks)
            before, done = self._latest, threading.Event()
            self._latest = done
        try:
            result = task()
            before.wait()
            self._consume(key, result)
        finally:
            done.set()


def _run_on_cluster(client: Any, graph: dict[Any, Task], progress: Progress) -> Any:
    from distributed import KilledWorker, as_completed

    futures = []
    try:
        if client.status != "running":
            raise CancelledError
        futures = client.get(graph, list(graph), sync=False)
        for future in as_completed(futures, loop=client.loop):
            if future.status in ("error", "cancelled"):
                future.result()
            progress.advance()
        return client.gather(futures)
    except CancelledError as error:
        raise GeofloodError("The scheduler went away; restart it, and run again.") from error
    except KilledWorker as error:
        raise GeofloodError(
            "Several workers died on the same chunk; give them more memory, or smaller --chunks."
        ) from error
    finally:
        for future in futures:
            future.release()


class _Opaque:
    """Keeps dask from hashing, printing or searching the arrays that a task carries."""

    def __init__(self, task: Callable[[], Any]) -> None:
        self.task = task
        self._token = uuid.uuid4().hex

    def __call__(self) -> Any:
        try:
            return self.task()
        except GeofloodError as error:
            # It names its cause, and GDAL's own errors cannot be sent from a worker.
            error.__cause__ = error.__context__ = None
            raise

    def __dask_tokenize__(self) -> str:
        return self._token
