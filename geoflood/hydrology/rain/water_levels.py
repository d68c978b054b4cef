"""The water levels in the hollows of partly full puddles."""

from functools import partial

import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.tasks import Progress, run_tasks
from geoflood.hydrology.rain.hollow_tree import spill_and_merge
from geoflood.hydrology.rain.hollows import Hollows
from geoflood.hydrology.rain.stage_volume import StageZones, sum_below_levels

# What a full hollow spills over its pass: the pass's two cells, as ranks in reading order, and the
# pit that gets the water.
SPILL = np.dtype([("cells", np.int64, 2), ("pit", np.int32), ("volume", np.float64)])


def water_levels(hollows: Hollows, inflows: Array) -> tuple[Array, Array]:
    """Return the water level above each pit, and the SPILL records, from the inflow to each."""
    ponds, water, excesses = spill_and_merge(hollows.tree, hollows.capacities, inflows)
    is_pond = np.zeros(water.size, np.bool_)
    is_pond[ponds] = True
    levels = np.where(water > 0, hollows.tops, hollows.bottoms)
    partly_full = np.flatnonzero(is_pond & (water > 0) & (water < hollows.capacities))
    _lower(hollows, levels, partly_full, water)

    mergers, sides = np.nonzero(excesses)
    spills, passes = np.empty(mergers.size, SPILL), hollows.passes[mergers]
    spills["cells"] = np.column_stack((passes["earlier"], passes["later"]))
    spills["pit"], spills["volume"] = hollows.tree.sides[mergers, sides], excesses[mergers, sides]
    return levels[ponds], spills


def _lower(hollows: Hollows, levels: Array, ponds: Array, water: Array) -> None:
    """Lower the ponds' levels, in place, until they hold exactly their water.

    The volume is convex in the level, so Newton's steps from above never pass the answer.
    They end on it exactly, once no more cells fall dry.
    """
    # The area of a pond's full children, and the water that stands above their pass.
    pits, covered = water.size - len(hollows.passes), hollows.of_children(hollows.areas)
    for child in hollows.tree.children.T:
        water[pits:] -= hollows.capacities[child]

    progress = Progress("Levelling water", None)
    zones = {index: np.arange(nodes.size) for index, nodes in hollows.nodes.items()}
    areas, volumes = np.empty((2, water.size))
    while ponds.size:
        falling, asked, tasks = np.zeros(water.size, np.bool_), {}, {}
        falling[ponds] = True
        for index, nodes in hollows.nodes.items():
            zones[index] = chosen = zones[index][falling[nodes[zones[index]]]]
            if chosen.size:
                asked[index] = nodes[chosen]
                tasks[index] = partial(
                    _sum_below_levels, hollows.zones, index, chosen, levels[asked[index]]
                )
        areas[ponds], volumes[ponds] = covered[ponds], water[ponds]
        for index, (area, ground) in run_tasks(tasks, progress).items():
            areas[asked[index]] += area
            volumes[asked[index]] += ground
        lower = hollows.bottoms[ponds] + np.maximum(volumes[ponds], 0) / areas[ponds]
        falls = lower < levels[ponds]
        ponds = ponds[falls]
        levels[ponds] = lower[falls]


def _sum_below_levels(store: ChunkStore, index: Index, chosen: Array, levels: Array) -> Array:
    return sum_below_levels(StageZones(*store.get(index, mapped=True)), chosen, levels)
