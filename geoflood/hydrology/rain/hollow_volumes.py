"""The volume that a hollow holds under any level, also where it lies in several chunks.

A hollow within one chunk has its sorted cells as an exact stage-volume curve. For one across
seams, each chunk simplifies its part, and the parts are joined into a curve that all chunks share.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index
from geoflood.chunks.reservation import reserve_memory
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.tasks import Progress, run_tasks
from geoflood.hydrology.rain.curves import Curves, Patches, simplified, stage_curves
from geoflood.hydrology.rain.hollows import Hollows
from geoflood.hydrology.rain.stage_volume import StageZones
from geoflood.kernels.jit import kernel

# More rain never gives less inflow, so the rain is off by no larger a share than the volume.
TOLERANCE = 4e-4
_BYTES_A_PATCH = 100


class SharedVolumes(NamedTuple):
    """What all chunks need to know of the hollows' volumes, without those of their children."""

    is_shared: Array  # (nodes,) bool: whether it lies in several chunks
    areas: Array  # (nodes,) float64: that of the water at its bottom, to which the curves add
    curves: Curves


def shared_volumes(hollows: Hollows) -> SharedVolumes:
    """Compute the stage-volume curves of the hollows that lie across seams."""
    count, is_shared = hollows.bottoms.size, _across_seams(hollows)
    covered, below = hollows.of_children(hollows.areas), hollows.of_children(hollows.capacities)
    own_areas, rises = hollows.areas - covered, hollows.tops - hollows.bottoms
    # Most mergers in a large lake add so little that a straight line will do.
    is_straight = is_shared & (own_areas * rises <= 4 * TOLERANCE * below)
    areas = np.divide(hollows.capacities - below, rises, covered, where=is_straight & (rises > 0))

    tasks = {}
    for index, nodes in hollows.nodes.items():
        if (zones := np.flatnonzero((is_shared & ~is_straight)[nodes])).size:
            depths = below[nodes[zones]] / own_areas[nodes[zones]]
            tasks[index] = partial(_simplify, hollows.zones, index, zones, nodes[zones], depths)
    parts = list(run_tasks(tasks, Progress("Joining hollows", len(tasks))).values())
    size = sum(part.nodes.size for part in parts) * _BYTES_A_PATCH
    reserve_memory("the volumes of hollows that lie in several chunks", size)
    none = Patches(np.empty(0, np.int32), np.empty(0), np.empty(0))
    joined = Patches(*map(np.concatenate, zip(none, *parts, strict=True)))
    return SharedVolumes(is_shared, areas, stage_curves(joined, count))


def local_curves(store: ChunkStore, index: Index, nodes: Array, is_shared: Array) -> Curves:
    """Return the curves of the hollows that lie in this chunk alone. `nodes` are its zones'."""
    zones = np.flatnonzero(~is_shared[nodes])
    return stage_curves(_cells_of(store, index, zones, nodes[zones]), is_shared.size)


def _across_seams(hollows: Hollows) -> Array:
    firsts = np.full(hollows.bottoms.size, len(hollows.nodes), np.int32)
    lasts = np.zeros_like(firsts)
    for number, nodes in enumerate(hollows.nodes.values()):
        firsts[nodes], lasts[nodes] = np.minimum(firsts[nodes], number), number
    _carry_to_parents(hollows.tree.parents, firsts, lasts)
    return firsts < lasts


@kernel
def _carry_to_parents(parents: Array, firsts: Array, lasts: Array) -> None:
    for node, parent in enumerate(parents):
        firsts[parent] = min(firsts[parent], firsts[node])
        lasts[parent] = max(lasts[parent], lasts[node])


def _cells_of(store: ChunkStore, index: Index, chosen: Array, owners: Array) -> Patches:
    """Return the cells of some of a chunk's stage zones, each with its zone's owner."""
    zones = StageZones(*store.get(index, mapped=True))
    sizes, is_chosen = np.diff(zones.starts), np.zeros(zones.bottoms.size, np.bool_)
    is_chosen[chosen] = True
    kept = np.repeat(is_chosen, sizes)
    owners = np.repeat(owners.astype(np.int32), sizes[chosen])
    return Patches(owners, zones.heights[kept], zones.areas[zones.rows[kept]])


def _simplify(
    store: ChunkStore, index: Index, chosen: Array, nodes: Array, depths: Array
) -> Patches:
    """Simplify some zones. Their areas times `depths` are their shares of the children's water."""
    cells = _cells_of(store, index, chosen, np.arange(chosen.size))
    below = depths * np.bincount(cells.nodes, cells.areas, chosen.size)
    patches = simplified(cells, below, TOLERANCE)
    return patches._replace(nodes=nodes[patches.nodes])
