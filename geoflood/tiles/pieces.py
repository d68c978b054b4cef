"""Cut a dask graph into pieces that each stand alone.

Computed as one graph, an overlap or a rechunk holds hundreds of chunks at once. Cut into a piece
a chunk, it holds a few, but whatever two pieces share would be computed twice. So the shared
results go to a store first, and each piece reads them from there.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import dask.array as da
import dask.core
import numpy as np
from dask._task_spec import convert_legacy_graph
from dask.task_spec import Alias, DataNode, Task
from dask.typing import Key

from geoflood.tiles.store import StoredTile, TileStore
from geoflood.tiles.tasks import Progress, run_tasks

Graph = dict[Any, Any]


class Pieces:
    """The graph of some arrays, ready to give the piece behind each group of `wanted` keys."""

    def __init__(self, arrays: Iterable[da.Array], wanted: Sequence[Sequence[Key]]) -> None:
        self._graph: Graph = {}
        for array in arrays:
            self._graph.update(array.__dask_graph__())
        self._graph = convert_legacy_graph(self._graph)
        order = self._trace([key for keys in wanted for key in keys])
        for key in order:
            if tile := _stored_tile(self._graph[key]):
                self._graph[key] = Task(key, tile, True)
        for wave in self._shared(order, wanted):
            self._store(wave)

    def piece(self, keys: Sequence[Key]) -> Graph:
        """The nodes that the keys need, in an order in which they can be evaluated."""
        return {key: self._graph[key] for key in self._trace(keys)}

    def _trace(self, roots: Sequence[Key]) -> list[Any]:
        """The keys that the roots need, each after those that it needs itself."""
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
        """The costly keys that several pieces need, in waves that need only earlier waves."""
        users: dict[Any, set[Any]] = defaultdict(set)
        for number, keys in enumerate(wanted):
            for key in keys:
                users[key].add(number)
        shared = set()
        for key in reversed(order):
            mine = users.pop(key)
            if len(mine) > 1 and not is_free(self._graph[key]):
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

    def _store(self, keys: list[Any]) -> None:
        store = TileStore()
        tasks = {n: partial(_keep, store, n, self.piece([key]), key) for n, key in enumerate(keys)}
        for number, others in run_tasks(tasks, Progress("Reading", len(keys))).items():
            key = keys[number]
            node = DataNode(key, others[0]) if others else store.node(key, (number,))
            tile = _stored_tile(node)
            self._graph[key] = Task(key, tile, True) if tile else node


def evaluate(piece: Graph, keys: Sequence[Key]) -> list[Any]:
    """The values of the keys. Each other value is dropped after its last use."""
    uses = Counter([*keys, *(need for node in piece.values() for need in node.dependencies)])
    values: dict[Key, Any] = {}
    for key, node in piece.items():
        values[key] = node(values)
        for need in node.dependencies:
            uses[need] -= 1
            if not uses[need]:
                del values[need]
    return [values[key] for key in keys]


def is_free(node: Any) -> bool:
    """Whether a node only names data that exists already."""
    is_name = isinstance(node, Alias | DataNode) or not dask.core.istask(node)
    return is_name or _stored_tile(node) is not None


def _stored_tile(node: Any) -> StoredTile | None:
    function = getattr(node, "func", None) if isinstance(node, Task) else None
    return function if isinstance(function, StoredTile) else None


def _keep(store: TileStore, number: int, piece: Graph, key: Key) -> list[Any]:
    """Store a plain array. A caller's graph may share anything else, which is sent back."""
    (value,) = evaluate(piece, [key])
    if type(value) is not np.ndarray or value.dtype.hasobject:
        return [value]
    store.put((number,), value)
    return []
