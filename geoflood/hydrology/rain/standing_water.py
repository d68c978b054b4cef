"""Distribute finite rain: down the ground to the pits, between puddles, and within each puddle."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index
from geoflood.chunks.lazy import map_chunks
from geoflood.chunks.store import ChunkStore, StoredChunk
from geoflood.chunks.sweep import sweep
from geoflood.hydrology.flow.crossings import ByLabel
from geoflood.hydrology.rain.hollows import Hollows
from geoflood.hydrology.rain.stage_volume import standing_depths
from geoflood.hydrology.rain.terrain import RainTerrain
from geoflood.hydrology.rain.water_levels import SPILL, water_levels

# Millimetres on square metres are summed as they are: whole numbers then stay exact.
LITRES_A_CUBIC_METRE = 1000


class StandingWater(NamedTuple):
    """The water that one rain leaves."""

    cells: da.Array  # its depth
    levels: da.Array  # in its wet cells
    spills: Array  # SPILL records
    inflows: Array  # by puddle, in m³
    deepest: Array  # by puddle
    stats: dict[str, float]


class RainWater(NamedTuple):
    """The standing water of each rain, by label."""

    each: dict[str, StandingWater]
    pits: int

    @property
    def depths(self) -> dict[str, da.Array]:
        """The depth raster of each rain."""
        return {label: standing.cells for label, standing in self.each.items()}

    @property
    def stats(self) -> dict[str, float]:
        """The statistics for the summary."""
        figures = {name: value for one in self.each.values() for name, value in one.stats.items()}
        return {"pits_found": self.pits, **figures}


class Levelling:
    """The rains on their way to water levels. It needs the hollows of the partly full puddles."""

    bytes_a_pit = 180

    def __init__(self, terrain: RainTerrain, litres: dict[str, Array]) -> None:
        """`litres` has the runoff to each pit, by label. Its arrays are reused."""
        self._terrain, cascade = terrain, terrain.cascade
        self._by_pit = litres  # m³, until the levels take their place
        self._spills = {label: [np.empty(0, SPILL)] for label in litres}
        self._totals, self._inflows = {}, {}
        self.wanted = np.zeros(cascade.volumes.size, np.bool_)
        for label, water in litres.items():
            water /= LITRES_A_CUBIC_METRE
            self._totals[label] = float(water.sum())
            inflow = self._inflows[label] = cascade.inflows(water)
            np.add.at(water, cascade.entries, cascade.overflows(inflow))
            self.wanted |= (inflow > 0) & (inflow < cascade.volumes)

    def prepare(self, members: Array, hollows: Hollows) -> Callable[[], None]:
        """Return the pipeline that finds each rain's water levels above these pits."""
        return partial(self._find_levels, members, hollows)

    def _find_levels(self, members: Array, hollows: Hollows) -> None:
        for label, by_pit in self._by_pit.items():
            by_pit[members], spilt = water_levels(hollows, by_pit[members] / self._terrain.metres)
            spilt["pit"] = members[spilt["pit"]]
            self._spills[label].append(spilt)

    def finish(self) -> RainWater:
        """Compute where each rain stands, once all pipelines have run."""
        terrain, inflows, each = self._terrain, self._inflows, {}
        for label, total in self._totals.items():
            levels, spills = self._by_pit.pop(label), np.concatenate(self._spills.pop(label))
            each[label] = _standing_water(terrain, label, total, inflows[label], levels, spills)
        return RainWater(each, terrain.cascade.pits.floors.size - 1)


def _standing_water(
    terrain: RainTerrain, label: str, total: float, inflows: Array, levels: Array, spills: Array
) -> StandingWater:
    cascade, pits = terrain.cascade, terrain.cascade.pits
    stored = np.minimum(inflows, cascade.volumes)
    levels[(stored == cascade.volumes)[pits.puddles]] = np.inf
    levels[(stored == 0)[pits.puddles]] = -np.inf
    by_label = {index: levels[pit] for index, pit in pits.of_label.items()}
    dtype = terrain.heights.dtype
    depth, wet_area = _stored_depth(terrain, by_label)
    surface = map_chunks("rain level", _level, by_label, *terrain.surfaces, dtype=dtype)

    brims = np.append(terrain.puddles.figures.levels, 0).astype(dtype)[pits.puddles]
    deepest, every_pit = np.zeros(inflows.size, dtype), np.arange(levels.size, dtype=np.int32)
    as_one_run = np.array([[0], [levels.size]], np.int32)
    in_pits = standing_depths(*as_one_run, levels, every_pit, pits.floors, brims)
    np.maximum.at(deepest, pits.puddles, in_pits)
    stats = {
        f"rain_{label}_m3": total,
        f"stored_{label}_m3": float(stored.sum()),
        f"left_{label}_m3": float(inflows[-1]),
        f"wet_area_{label}_m2": wet_area,
        f"max_depth_{label}_m": float(deepest.max()) * terrain.metres,
    }
    return StandingWater(depth, surface, spills, inflows, deepest, stats)


def _level(levels: Array, labels: Array, _: Array, filled: Array) -> Array:
    surface: Array = np.minimum(levels.take(labels), filled).astype(filled.dtype)
    return surface


def _stored_depth(terrain: RainTerrain, levels: ByLabel) -> tuple[da.Array, float]:
    """Compute and store the depths in the puddles' cells. Return their raster, and the wet m²."""
    puddles, store = terrain.puddles, ChunkStore()
    areas = puddles.layout.rows_by_chunk(terrain.grid.cell_areas())
    own = {index: (puddles.runs[index], levels[index], areas[index]) for index in levels}
    wet_areas = sweep("Measuring rain", partial(_measure, store), *terrain.surfaces, per_chunk=own)
    depths, dtype = {index: StoredChunk(store, index) for index in levels}, terrain.heights.dtype
    cells = map_chunks("rain depth", _spread, depths, terrain.heights, puddles.is_wet, dtype=dtype)
    return cells, sum(wet_areas.values())


def _measure(
    store: ChunkStore,
    index: Index,
    labels: Array,
    heights: Array,
    filled: Array,
    own: tuple[StoredChunk, Array, Array],
) -> float:
    (runs, levels, areas), columns = own, labels.shape[1]
    starts, stops, _ = runs()
    depths = standing_depths(starts, stops, levels, labels, heights, filled)
    store.put(index, depths)
    lengths = stops - starts
    wet = np.add.reduceat(depths > 0, lengths.cumsum() - lengths, dtype=np.int32)
    return float((np.bincount(starts // columns, wet, areas.size) * areas).sum())


def _spread(depths: StoredChunk, heights: Array, in_puddle: Array) -> Array:
    cells: Array = heights - heights  # NaN on nodata
    cells[in_puddle] = depths()
    return cells
