"""Run independent tasks on the workspace's dask scheduler."""

import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, Generic, TypeVar

from dask import threaded
from dask.local import get_async
from dask.task_spec import Task

from geoflood.chunks.layout import task_name
from geoflood.chunks.workspace import Workspace, current_workspace, is_local, own_pool, working_in
from geoflood.errors import GeofloodError

K = TypeVar("K")
R = TypeVar("R")
Tasks = Iterator[tuple[K, Callable[[], R]]]

_BATCH_BYTES = 2**25  # about the most that some rows of a table take, as Python objects


class Progress:
    """Counts the finished tasks of one stage."""

    def __init__(self, stage: str, total: int | None) -> None:
        self.stage, self.total, self._done = stage, total, 0
        self._report = current_workspace().report
        self._report(stage, 0, total)

    def after(self, result: R) -> R:
        """Count one finished task, and return its result."""
        self.advance()
        return result

    def advance(self) -> None:
        """Count one finished task."""
        self._done += 1
        self._report(self.stage, self._done, self.total)


def run_tasks(
    tasks: Mapping[K, Callable[[], R]], progress: Progress, pace: Callable[[], None] = lambda: None
) -> dict[K, R]:
    """Run the tasks, and return their results by key. A cluster may repeat a task.

    On threads, `pace` is called after each task, and may delay the next.
    """
    workspace = current_workspace()
    is_alone = min(workspace.threads, len(tasks)) == 1 and workspace.pool is None
    if not tasks or (is_local(workspace.get) and is_alone):
        return {key: progress.after(task()) for key, task in tasks.items()}

    def after_each(*_: object) -> None:
        progress.advance()
        pace()

    name = task_name(progress.stage)
    calls = {(name, number): _Opaque(task) for number, task in enumerate(tasks.values())}
    graph = {key: Task(key, call) for key, call in calls.items()}
    if workspace.client is not None:
        results = _run_on_cluster(workspace.client, graph, progress)
    else:
        get = _on_threads(workspace) if workspace.get is threaded.get else workspace.get
        results = get(graph, list(graph), callbacks=[(None, None, None, after_each, None)])
    for call in calls.values():
        del call.task  # dask leaves the graph in a reference cycle, which would keep the chunks
    return dict(zip(tasks, results, strict=True))


def stream_tasks(
    tasks: Tasks[K, R], progress: Progress, result_bytes: int, consume: Callable[[K, R], object]
) -> None:
    """Run the tasks, and pass their results to `consume` in order. Only a few wait in memory."""
    workspace = current_workspace()
    if is_local(workspace.get) and progress.total != 1:  # a single result waits for none
        # The more results may wait, the less a slow task or a slow disk holds up the others.
        spare = workspace.allowance.left // 2 if workspace.allowance else 0
        most_waiting = min(max(spare, 0) // result_bytes, 2 * workspace.threads)
        with closing(_OrderedConsumer(tasks, consume, most_waiting)) as consumer:
            run_tasks(dict.fromkeys(range(progress.total or 0), consumer), progress, consumer.pace)
        return
    at_once = max(workspace.threads, workspace.in_transit // result_bytes)
    while batch := dict(islice(tasks, at_once)):
        for key, result in run_tasks(batch, progress).items():
            consume(key, result)


def stream_locally(
    tasks: Sequence[Callable[[], R]], stage: str, consume: Callable[[R], object]
) -> None:
    """Like `stream_tasks`, but always on local threads, for tasks that read our tables."""
    workspace = current_workspace()
    with working_in(workspace if is_local(workspace.get) else replace(workspace, get=threaded.get)):
        stream_tasks(
            enumerate(tasks), Progress(stage, len(tasks)), _BATCH_BYTES, lambda _, r: consume(r)
        )


class _OrderedConsumer(Generic[K, R]):
    """A callable that runs the next task, and consumes the results whose turn has come."""

    def __init__(
        self, tasks: Tasks[K, R], consume: Callable[[K, R], object], most_waiting: int
    ) -> None:
        self._tasks, self._consume, self._most_waiting = enumerate(tasks), consume, most_waiting
        self._changed, self._consuming = threading.Condition(), threading.Lock()
        self._waiting: dict[int, tuple[K, R]] = {}
        self._returned = self._consumed = 0
        self._closed = False

    def __call__(self) -> None:
        try:
            with self._changed:
                number, (key, task) = next(self._tasks)
            if not self._closed:
                self._waiting[number] = key, task()
            while self._consume_one():
                pass
        except BaseException:
            self.close()
            raise

    def pace(self) -> None:
        """Block the scheduler while too many results wait. The threads stay free meanwhile."""
        with self._changed:
            self._returned += 1
            self._changed.wait_for(
                lambda: self._closed or self._returned - self._consumed <= self._most_waiting
            )

    def close(self) -> None:
        """Wake all waiting threads and stop consuming, so that the files can be closed."""
        with self._consuming, self._changed:
            self._closed = True
            self._changed.notify_all()

    def _consume_one(self) -> bool:
        with self._changed:
            due = self._waiting.pop(self._consumed, None)
        if due is None:
            return False
        with self._consuming:
            if not self._closed:
                self._consume(*due)
        with self._changed:
            self._consumed += 1
            self._changed.notify_all()
        return True


def _on_threads(workspace: Workspace) -> Callable[..., Any]:
    """Return dask's threaded scheduler with one more task queued, so that no thread idles."""
    pool = workspace.pool or own_pool(workspace.threads)
    return partial(get_async, pool.submit, workspace.threads + 1, chunksize=1)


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
    """A task wrapper that keeps dask from hashing, printing or searching its arrays."""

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
