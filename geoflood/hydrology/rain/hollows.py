"""The trees of hollows with their capacities, for a batch of puddles at a time.

A tree is held in this process. Its cells stay in the chunks, sorted by stage zone. All that need
a tree work on it side by side, before the next is built.
"""

from collections.abc import Callable, Collection
from functools import partial
from typing import Protocol

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index
from geoflood.chunks.pipelines import run_pipelines
from geoflood.chunks.reservation import reserve_memory
from geoflood.chunks.store import ChunkStore, StoredChunk
from geoflood.chunks.sweep import stream
from geoflood.hydrology.rain.curves import order_by_node
from geoflood.hydrology.rain.hollow_passes import find_hollow_passes
from geoflood.hydrology.rain.hollow_tree import add_children, merge_hollows
from geoflood.hydrology.rain.pass_search import DRY, WetCells
from geoflood.hydrology.rain.stage_volume import Ancestors, ancestors_of, find_zones
from geoflood.hydrology.rain.terrain import RainTerrain

PITS_AT_A_TIME = 250_000
ANCESTORS = (-1,)  # a store key that no chunk has
_BYTES_A_HOLLOW = 350


class HollowsUser(Protocol):
    """A step that works on the hollows of some puddles."""

    wanted: Array  # bool, by puddle
    bytes_a_pit: int  # that its pipeline takes

    def prepare(self, members: Array, hollows: "Hollows") -> Callable[[], None]:
        """Return a pipeline for the pits of some whole puddles. Not all need be wanted."""


def build_hollows(terrain: RainTerrain, users: Collection[HollowsUser]) -> None:
    """Build the trees that any of the users wants, and pass each to all of them."""
    wanted = np.logical_or.reduce([user.wanted for user in users])
    if not wanted.any():
        return
    pits, grid, brims = terrain.cascade.pits, terrain.grid, terrain.puddles.figures.levels
    counts = np.bincount(pits.puddles) * wanted
    passes, so_far = find_hollow_passes(terrain, (counts > 1)[pits.puddles]), counts.cumsum()
    batch_of_pit = np.where(wanted, so_far // PITS_AT_A_TIME, -1).astype(np.int32)[pits.puddles]
    areas = pits.paths.layout.rows_by_chunk(grid.cell_areas())
    for batch in np.unique(so_far[wanted] // PITS_AT_A_TIME):
        members = np.flatnonzero(batch_of_pit == batch)
        reserve_memory(f"the hollows of {members.size:,} pits", members.size * _BYTES_A_HOLLOW)
        hollow_of_pit = np.full(batch_of_pit.size, DRY, np.int32)
        hollow_of_pit[members] = np.arange(members.size)
        own = {
            index: (terrain.puddles.runs[index], hollow_of_label, areas[index])
            for index, pit_of_label in pits.of_label.items()
            if (hollow_of_label := hollow_of_pit[pit_of_label]).max() != DRY
        }
        puddles, joining = pits.puddles[members], passes.among(hollow_of_pit, own)
        # A climb is far quicker if each puddle's nodes lie together.
        joining = joining.take(order_by_node(puddles[joining["one"]]))
        hollows = Hollows(pits.floors[members], brims[puddles], joining, terrain.surfaces, own)
        pipelines = [user.prepare(members, hollows) for user in users]
        size = members.size * sum(user.bytes_a_pit for user in users)
        reserve_memory(f"the rain on {members.size:,} pits", size)
        run_pipelines(pipelines)
        del hollows, own, pipelines  # before the next batch is built


class Hollows:
    """A tree of hollows with their capacities, in square metres times the height unit."""

    def __init__(
        self,
        floors: Array,
        brims: Array,
        passes: Array,
        arrays: tuple[da.Array, ...],
        own: dict[Index, tuple[StoredChunk, Array, Array]],
    ) -> None:
        tree = merge_hollows(floors.size, np.column_stack((passes["one"], passes["other"])))
        bottoms = np.concatenate((floors, passes["height"]))
        is_root = tree.parents == np.arange(bottoms.size)
        tops = np.where(is_root, np.append(brims, brims[passes["one"]]), bottoms[tree.parents])
        self.tree, self.passes, self.bottoms, self.tops = tree, passes, bottoms, tops
        self.of_label = {index: hollow_of_label for index, (_, hollow_of_label, _) in own.items()}

        self.zones = ChunkStore()
        self.zones.put(ANCESTORS, *ancestors_of(tree.parents, bottoms, tops))
        self.nodes: dict[Index, Array] = {}  # those of each chunk's stage zones
        self.areas, self.capacities = np.zeros((2, bottoms.size))
        find = partial(_find_zones, self.zones)
        stream("Measuring hollows", find, *arrays, consume=self._add_zones, per_chunk=own)
        add_children(tree, tops - bottoms, self.areas, self.capacities)

    def of_children(self, values: Array) -> Array:
        """Return for each node the sum of its children's values, and 0 for a pit's hollow."""
        sums, (ones, others) = np.zeros(values.size), self.tree.children.T
        sums[values.size - ones.size :] = values.take(ones) + values.take(others)
        return sums

    def _add_zones(self, index: Index, zones: tuple[Array, Array]) -> None:
        nodes, (areas, volumes) = zones
        self.nodes[index] = nodes
        self.areas[nodes] += areas
        self.capacities[nodes] += volumes


def _find_zones(
    store: ChunkStore,
    index: Index,
    labels: Array,
    heights: Array,
    filled: Array,
    own: tuple[StoredChunk, Array, Array],
) -> tuple[Array, Array]:
    (runs, hollow_of_label, areas), ancestors = own, Ancestors(*store.get(ANCESTORS, mapped=True))
    wet = WetCells.of(runs(), hollow_of_label, labels, heights, filled)
    zones, nodes, totals = find_zones(wet, areas, ancestors)
    store.put(index, *zones)
    return nodes, totals
