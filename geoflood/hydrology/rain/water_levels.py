"""The water levels in the hollows of partly full puddles.

The tree of hollows is held in this process, for a batch of puddles at a time. Their cells stay in
the chunks, which report how much a hollow holds up to a level.
"""

from collections.abc import Iterator
from functools import partial

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index
from geoflood.chunks.reservation import reserve_memory
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import stream
from geoflood.chunks.tasks import Progress, run_tasks
from geoflood.georef.grid import Grid
from geoflood.hydrology.rain.hollow_passes import find_hollow_passes
from geoflood.hydrology.rain.hollow_tree import add_children, merge_hollows, spill_and_merge
from geoflood.hydrology.rain.pass_search import DRY, wet_hollows
from geoflood.hydrology.rain.pits import Pits
from geoflood.hydrology.rain.stage_volume import (
    Ancestors,
    StageZones,
    find_zones,
    skips_of,
    sum_below_levels,
)

PITS_AT_A_TIME = 250_000
_BYTES_A_HOLLOW = 350
_ANCESTORS = (-1,)  # a store key that no chunk has


def hollows_in_batches(
    heights: da.Array,
    filled: da.Array,
    pits: Pits,
    wanted: Array,
    brims: Array,
    grid: Grid,
    connectivity: int,
) -> Iterator[tuple[Array, "Hollows"]]:
    """Yield the pits of some whole puddles, and their tree. `wanted` and `brims` are by puddle."""
    if not wanted.any():
        return
    passes = find_hollow_passes(heights, filled, pits, wanted[pits.puddles], grid, connectivity)
    so_far = np.cumsum(np.bincount(pits.puddles) * wanted)
    batch_of_pit = np.where(wanted, so_far // PITS_AT_A_TIME, -1).astype(np.int32)[pits.puddles]
    areas = pits.paths.layout.rows_by_chunk(grid.cell_areas())
    for batch in np.unique(so_far[wanted] // PITS_AT_A_TIME):
        members = np.flatnonzero(batch_of_pit == batch)
        reserve_memory(f"the hollows of {members.size:,} pits", members.size * _BYTES_A_HOLLOW)
        hollow_of_pit = np.full(batch_of_pit.size, DRY, np.int32)
        hollow_of_pit[members] = np.arange(members.size)
        own = {
            index: (hollow_of_label, areas[index])
            for index, pit_of_label in pits.of_label.items()
            if (hollow_of_label := hollow_of_pit[pit_of_label]).max() != DRY
        }
        puddles, joining = pits.puddles[members], passes.among(hollow_of_pit, own)
        # A climb is far quicker if each puddle's nodes lie together.
        joining = joining[np.argsort(puddles[joining["one"]], kind="stable")]
        arrays = pits.paths.labels, heights, filled
        yield members, Hollows(pits.floors[members], brims[puddles], joining, arrays, own)


class Hollows:
    """A tree of hollows with their capacities, in square metres times the height unit."""

    def __init__(
        self,
        floors: Array,
        brims: Array,
        passes: Array,
        arrays: tuple[da.Array, ...],
        own: dict[Index, tuple[Array, Array]],
    ) -> None:
        tree = merge_hollows(floors.size, np.column_stack((passes["one"], passes["other"])))
        bottoms = np.concatenate((floors, passes["height"]))
        is_root = tree.parents == np.arange(bottoms.size)
        tops = np.where(is_root, np.append(brims, brims[passes["one"]]), bottoms[tree.parents])
        self._tree, self._bottoms, self._tops = tree, bottoms, tops

        self._store = ChunkStore()
        self._store.put(_ANCESTORS, *Ancestors(tree.parents, skips_of(tree.parents), bottoms, tops))
        self._nodes: dict[Index, Array] = {}  # those of each chunk's stage zones
        self._areas, self._capacities = np.zeros((2, bottoms.size))
        find = partial(_find_zones, self._store)
        stream("Measuring hollows", find, *arrays, consume=self._add_zones, per_chunk=own)
        add_children(tree, tops - bottoms, self._areas, self._capacities)

    def levels(self, inflows: Array) -> Array:
        """Return the water level above each pit, from the inflow to each."""
        ponds, water = spill_and_merge(self._tree, self._capacities, inflows)
        is_pond = np.zeros(water.size, np.bool_)
        is_pond[ponds] = True
        levels = np.where(water > 0, self._tops, self._bottoms)
        self._lower(
            levels, np.flatnonzero(is_pond & (water > 0) & (water < self._capacities)), water
        )
        found: Array = levels[ponds]
        return found

    def _add_zones(self, index: Index, zones: tuple[Array, Array]) -> None:
        nodes, (areas, volumes) = zones
        self._nodes[index] = nodes
        self._areas[nodes] += areas
        self._capacities[nodes] += volumes

    def _lower(self, levels: Array, ponds: Array, water: Array) -> None:
        """Lower the ponds' levels, in place, until they hold exactly their water.

        The volume is convex in the level, so Newton's steps from above never pass the answer.
        They end on it exactly, once no more cells fall dry.
        """
        # The area of a pond's full children, and the water that stands above their pass.
        pits, covered = water.size - len(self._tree.children), np.zeros(water.size)
        for child in self._tree.children.T:
            covered[pits:] += self._areas[child]
            water[pits:] -= self._capacities[child]

        progress = Progress("Levelling water", None)
        zones = {index: np.arange(nodes.size) for index, nodes in self._nodes.items()}
        while ponds.size:
            falling, asked, tasks = np.zeros(water.size, np.bool_), {}, {}
            falling[ponds] = True
            for index, nodes in self._nodes.items():
                zones[index] = chosen = zones[index][falling[nodes[zones[index]]]]
                if chosen.size:
                    asked[index] = nodes[chosen]
                    tasks[index] = partial(
                        _sum_below_levels, self._store, index, chosen, levels[asked[index]]
                    )
            areas, volumes = covered.copy(), water.copy()
            for index, (area, ground) in run_tasks(tasks, progress).items():
                areas[asked[index]] += area
                volumes[asked[index]] += ground
            lower = self._bottoms[ponds] + np.maximum(volumes[ponds], 0) / areas[ponds]
            falls = lower < levels[ponds]
            ponds = ponds[falls]
            levels[ponds] = lower[falls]


def _find_zones(
    store: ChunkStore,
    index: Index,
    labels: Array,
    heights: Array,
    filled: Array,
    own: tuple[Array, Array],
) -> tuple[Array, Array]:
    (hollow_of_label, areas), ancestors = own, Ancestors(*store.get(_ANCESTORS, mapped=True))
    hollows = wet_hollows(labels, hollow_of_label, heights, filled)
    zones, nodes, totals = find_zones(hollows, heights, areas, ancestors)
    store.put(index, *zones)
    return nodes, totals


def _sum_below_levels(store: ChunkStore, index: Index, chosen: Array, levels: Array) -> Array:
    return sum_below_levels(StageZones(*store.get(index, mapped=True)), chosen, levels)
