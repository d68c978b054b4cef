"""Cut a dask graph into subgraphs that each stand alone.

Computed as one graph, an overlap or a rechunk holds hundreds of chunks at once. Cut into a subgraph
for each chunk, it holds a few, but whatever two subgraphs share would be computed twice. So the
shared results go to a store first, and each subgraph reads them from there.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import dask.array as da
import dask.core
import numpy as np
from dask._task_spec import convert_legacy_graph
from dask.task_spec import Alias, DataNode, Task, TaskRef
from dask.typing import Key

from geoflood.chunks.graph_layer import Blank, ChunkLayer
from geoflood.chunks.store import ChunkStore, StoredChunk
from geoflood.chunks.tasks import Progress, run_tasks

Graph = dict[Any, Any]


class Subgraphs:
    """The graph of some arrays, from which a subgraph is cut for each group of `wanted` keys."""

    def __init__(self, arrays: Iterable[da.Array], wanted: Sequence[Sequence[Key]]) -> None:
        layers = {k: v for array in arrays for k, v in _layers(array).items()}
        self._graph = _Nodes(layers.values())
        # Only this process can fetch what `persist()` left on a cluster.
        if futures := [key for key, node in self._graph.foreign.items() if _is_future(node)]:
            self._graph |= {key: Task(key, self._graph.foreign[key].result) for key in futures}
            self._store(futures, lambda tasks, _: {n: task() for n, task in tasks.items()})
        if len(wanted) > 1:
            order = self._trace([key for keys in wanted for key in keys])
            for wave in self._shared(order, wanted):
                self._store(wave)

    def cut(self, keys: Sequence[Key]) -> Graph:
        """Return the nodes that the keys need, in the order of evaluation."""
        return {key: self._graph[key] for key in self._trace(keys)}

    def _trace(self, roots: Sequence[Key]) -> list[Any]:
        """Return the keys that the roots need, in topological order."""
        order, seen, stack = [], set(), [(key, False) for key in roots]
        while stack:
            key, expanded = stack.pop()
            if expanded:
                order.append(key)
            elif key not in seen:
                seen.add(key)
                stack += [(key, True), *((need, False) for need in self._graph[key].dependencies)]
        return order

    def _shared(self, order: list[Any], wanted: Sequence[Sequence[Key]]) -> list[list[Any]]:
        """Return the costly keys that several subgraphs need, in groups in the order of need."""
        users: dict[Any, set[Any]] = defaultdict(set)
        for number, keys in enumerate(wanted):
            for key in keys:
                users[key].add(number)
        shared = set()
        for key in reversed(order):
            mine = users.pop(key)
            if len(mine) > 1 and not _is_reference(self._graph[key]):
                shared.add(key)
                mine = {key}
            for need in self._graph[key].dependencies:
                users[need] |= mine
        depth: dict[Any, int] = {}
        waves = defaultdict(list)
        for key in order:
            depth[key] = max(
                (depth[need] + (need in shared) for need in self._graph[key].dependencies),
                default=0,
            )
            if key in shared:
                waves[depth[key]].append(key)
        return [waves[number] for number in sorted(waves)]

    def _store(self, keys: list[Any], run: Callable[..., Any] = run_tasks) -> None:
        store = ChunkStore()
        tasks = {n: partial(_keep, store, n, self.cut([key]), key) for n, key in enumerate(keys)}
        for number, others in run(tasks, Progress("Reading", len(keys))).items():
            key = keys[number]
            node = DataNode(key, others[0]) if others else Task(key, StoredChunk(store, (number,)))
            self._graph[key] = _for_sweep(node)


class _Nodes(Graph):
    """The nodes of some layers. Each is converted for a sweep at its first lookup."""

    def __init__(self, layers: Iterable[Mapping[Any, Any]]) -> None:
        self._own: dict[str, ChunkLayer] = {}
        self.foreign: Graph = {}
        for layer in layers:
            if isinstance(layer, ChunkLayer):
                self._own[layer.name] = layer
            else:
                self.foreign.update(layer.items())

    def __contains__(self, key: Any) -> bool:
        return key in self._layer_of(key)

    def __missing__(self, key: Any) -> Any:
        node = self._layer_of(key)[key]
        if not isinstance(node, Alias | DataNode | Task):
            node = convert_legacy_graph({key: node}, self)[key]
        self[key] = node = _for_sweep(node)
        return node

    def _layer_of(self, key: Any) -> Mapping[Any, Any]:
        name = key[0] if isinstance(key, tuple) and key and isinstance(key[0], str) else ""
        return self._own.get(name, self.foreign)


def _layers(array: da.Array) -> dict[str, Mapping[Any, Any]]:
    layers = array.__dask_graph__().layers  # type: ignore[attr-defined]
    return {name: getattr(layer, "mapping", layer) for name, layer in layers.items()}


def evaluate(subgraph: Graph, keys: Sequence[Key]) -> list[Any]:
    """Return the values of the keys. Other values are freed after their last use."""
    uses = Counter([*keys, *(need for node in subgraph.values() for need in node.dependencies)])
    values: dict[Key, Any] = {}
    for key, node in subgraph.items():
        values[key] = node(values)
        for need in node.dependencies:
            uses[need] -= 1
            if not uses[need]:
                del values[need]
    return [values[key] for key in keys]


def is_stored(array: da.Array) -> bool:
    """Return whether an array's chunks exist already, so that reading them is cheap."""
    return all(_is_reference(node) for layer in _layers(array).values() for node in layer.values())


def _is_reference(node: Any) -> bool:
    """Return whether a node only refers to existing data."""
    is_name = isinstance(node, Alias | DataNode) or not dask.core.istask(node)
    return (is_name and not _is_future(node)) or _is_made_by(node, StoredChunk, Blank)


def _is_future(node: Any) -> bool:
    return isinstance(node, TaskRef) and hasattr(node, "result")


def _is_made_by(node: Any, *kinds: type) -> bool:
    return isinstance(node, Task) and isinstance(node.func, kinds)


def _for_sweep(node: Any) -> Any:
    is_stored = _is_made_by(node, StoredChunk)
    return Task(node.key, replace(node.func, in_sweep=True)) if is_stored else node


def _keep(store: ChunkStore, number: int, subgraph: Graph, key: Key) -> list[Any]:
    """Store a result that is a plain array. Return any other result, in a list."""
    (value,) = evaluate(subgraph, [key])
    if type(value) is not np.ndarray or value.dtype.hasobject:
        return [value]
    store.put((number,), value)
    return []
