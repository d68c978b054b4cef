"""The even rain above which each cell's water is deeper than the wet depth.

The cell is wet once the hollow that covers its height plus that depth holds the volume under that
level. So one curve gives the volume, and another the rain.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.lazy import map_chunks
from geoflood.chunks.store import ChunkStore, Key
from geoflood.chunks.sweep import stored, sweep
from geoflood.hydrology.rain.curves import Curves, value_at
from geoflood.hydrology.rain.hollow_volumes import local_curves, shared_volumes
from geoflood.hydrology.rain.hollows import ANCESTORS, Hollows
from geoflood.hydrology.rain.pass_search import DRY
from geoflood.hydrology.rain.rain_to_fill import Filling
from geoflood.hydrology.rain.rising_rain import Inflows, rain_curves
from geoflood.hydrology.rain.stage_volume import Ancestors, climb
from geoflood.hydrology.rain.terrain import RainTerrain
from geoflood.kernels.jit import kernel

_AREAS, _VOLUMES, _RAINS = (-2,), (-3,), (-4,)  # store keys that no chunk has


class _Lookup(NamedTuple):
    """The way from a level in a hollow to a rain, in the height unit."""

    ancestors: Ancestors
    areas: Array
    shared: Curves
    local: Curves
    rains: Curves


class Wetting:
    """The search for each cell's rain. It needs the hollows of the puddles that are deep enough."""

    bytes_a_pit = 350

    def __init__(
        self, terrain: RainTerrain, areas: Array, filling: Filling, wet_depth: np.floating
    ) -> None:
        """`areas` has each pit's direct catchment, in m², and `filling` follows from them."""
        pits, figures = terrain.cascade.pits, terrain.puddles.figures
        is_deep = figures.levels[pits.puddles[:-1]] - pits.floors[:-1] > wet_depth
        wanted = self.wanted = np.zeros(terrain.cascade.down.size, np.bool_)
        wanted[pits.puddles[:-1][is_deep]] = True
        wanted[:-1] &= ~figures.is_sea
        self._receivers, self._overflows = _overflows(terrain, filling, wanted)
        self._terrain, self._areas, self._wet_depth = terrain, areas, wet_depth
        self._found = ChunkStore()
        self._keys: dict[Index, list[Key]] = defaultdict(list)

    def prepare(self, members: Array, hollows: Hollows) -> Callable[[], None]:
        """Store the hollows' volumes, and return the pipeline that finds their cells' rains."""
        is_shared, areas, curves = shared_volumes(hollows)
        hollows.zones.put(_AREAS, is_shared, areas)
        hollows.zones.put(_VOLUMES, *curves)
        return partial(self._wet, members, hollows)

    def _wet(self, members: Array, hollows: Hollows) -> None:
        terrain, areas, overflows = self._terrain, self._areas, self._overflows
        puddles, fed = terrain.cascade.pits.puddles[members], np.flatnonzero(areas[members])
        own = slice(*self._receivers.searchsorted([puddles.min(), puddles.max() + 1]))
        inflows = Inflows(
            np.append(np.zeros(fed.size), overflows.rains[own]),
            np.append(fed, members.searchsorted(overflows.pits[own])).astype(np.int32),
            np.append(areas[members[fed]], overflows.areas[own]),
        )
        rooms = hollows.capacities - hollows.of_children(hollows.capacities)
        hollows.zones.put(_RAINS, *rain_curves(hollows.tree, rooms, puddles, inflows))
        batch, millimetres = int(members[0]), 1000 * terrain.metres
        look_up = partial(_look_up, hollows.zones, self._found, batch, self._wet_depth, millimetres)
        chunks = {i: (hollows.of_label[i], nodes) for i, nodes in hollows.nodes.items()}
        for index in sweep("Wetting cells", look_up, *terrain.surfaces, per_chunk=chunks):
            self._keys[index].append((batch, *index))

    def finish(self) -> da.Array:
        """Return the rain in mm, as float32, once all pipelines have run."""
        heights, gather = self._terrain.heights, partial(_gather, self._found)
        by_chunk = {index: self._keys[index] for index in Layout.of(heights)}
        rains = map_chunks("rain", gather, by_chunk, heights, dtype=np.float32)
        return stored("Gathering rains", rains)


def _overflows(terrain: RainTerrain, filling: Filling, wanted: Array) -> tuple[Array, Inflows]:
    """Return what full puddles pass on to the wanted ones, sorted by the receiving puddle."""
    cascade, metres = terrain.cascade, terrain.metres
    full = np.flatnonzero(np.isfinite(filling.rains) & wanted[cascade.down[filling.lasts]])
    receivers = cascade.down[filling.lasts[full]]
    order = np.argsort(receivers, kind="stable")
    full = full[order]
    entries = cascade.entries[filling.lasts[full]]
    return receivers[order], Inflows(filling.rains[full] / metres, entries, filling.areas[full])


def _look_up(
    zones: ChunkStore,
    found: ChunkStore,
    batch: int,
    wet_depth: np.floating,
    millimetres: float,
    index: Index,
    labels: Array,
    heights: Array,
    filled: Array,
    own: tuple[Array, Array],
) -> None:
    """Store a chunk's cells that get wet in this batch's hollows, and the rain that wets each."""
    (hollow_of_label, nodes), read = own, partial(zones.get, mapped=True)
    is_shared, areas = read(_AREAS)
    local = local_curves(zones, index, nodes, is_shared)
    lookup = _Lookup(
        Ancestors(*read(ANCESTORS)), areas, Curves(*read(_VOLUMES)), local, Curves(*read(_RAINS))
    )
    cells, rains = np.empty(labels.size, np.int32), np.empty(labels.size)
    surfaces = labels.ravel(), heights.ravel(), filled.ravel()
    count = _find_rains(hollow_of_label, *surfaces, wet_depth, lookup, cells, rains)
    with np.errstate(over="ignore"):
        rounded = np.minimum(rains[:count] * millimetres, np.finfo(np.float32).max)
    found.put((batch, *index), cells[:count].copy(), rounded.astype(np.float32))


@kernel
def _find_rains(
    hollow_of_label: Array,
    labels: Array,
    heights: Array,
    filled: Array,
    wet_depth: np.floating,
    lookup: _Lookup,
    cells: Array,
    rains: Array,
) -> int:
    ancestors, areas, shared, local, of_volume = lookup
    count, last_hollow, node = 0, DRY, DRY
    for cell in range(labels.size):
        hollow = hollow_of_label[np.uint32(labels[cell])]
        if hollow == DRY or not filled[cell] - heights[cell] > wet_depth:
            continue
        level = np.float64(heights[cell]) + wet_depth
        if level >= filled[cell]:  # by rounding
            level = np.nextafter(np.float64(filled[cell]), -np.inf)
        if hollow != last_hollow or level < ancestors.bottoms[node]:
            last_hollow, node = hollow, hollow
        node = climb(ancestors, node, level)
        if of_volume.spans[node, 0] == of_volume.spans[node, 1]:
            continue
        volume = areas[node] * (level - ancestors.bottoms[node])
        volume += value_at(shared, node, level) + value_at(local, node, level)
        cells[count], rains[count] = cell, value_at(of_volume, node, volume)
        count += 1
    return count


def _gather(found: ChunkStore, keys: list[Key], like: Array) -> Array:
    rains = np.full(like.shape, np.nan, np.float32)
    for key in keys:
        cells, values = found.get(key)
        rains.put(cells, values)
    return rains
