"""Run independent tasks on the workspace's dask scheduler."""

import uuid
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from dask.task_spec import Task

from geoflood.tiles.workspace import current_workspace, is_local

K = TypeVar("K")
R = TypeVar("R")


class Progress:
    """Counts the finished tasks of one stage."""

    def __init__(self, stage: str, total: int | None) -> None:
        self._stage, self._total, self._done = stage, total, 0
        self._report = current_workspace().report
        self._report(stage, 0, total)

    def advance(self, *_: object) -> None:
        self._done += 1
        self._report(self._stage, self._done, self._total)


def run_tasks(tasks: Mapping[K, Callable[[], R]], progress: Progress) -> dict[K, R]:
    """Call each task once or, on a cluster that loses a worker, again."""
    workspace = current_workspace()
    name = f"geoflood-{uuid.uuid4().hex}"
    graph = {(name, n): Task((name, n), _Opaque(task)) for n, task in enumerate(tasks.values())}
    if workspace.client is not None:
        results = _run_on_cluster(workspace.client, graph, progress)
    else:
        threads = {"num_workers": workspace.threads} if is_local(workspace.get) else {}
        after_each = (None, None, None, progress.advance, None)
        results = workspace.get(graph, list(graph), callbacks=[after_each], **threads)
    return dict(zip(tasks, results, strict=True))


def _run_on_cluster(client: Any, graph: dict[Any, Task], progress: Progress) -> Any:
    from distributed import as_completed

    futures = client.get(graph, list(graph), sync=False)
    try:
        for future in as_completed(futures, loop=client.loop):
            if future.status == "error":
                future.result()
            progress.advance()
        return client.gather(futures)
    finally:
        for future in futures:
            future.release()


class _Opaque:
    """Keeps dask from hashing, printing or searching the arrays that a task carries."""

    def __init__(self, task: Callable[[], Any]) -> None:
        self._task = task
        self._token = uuid.uuid4().hex

    def __call__(self) -> Any:
        return self._task()

    def __dask_tokenize__(self) -> str:
        return self._token
