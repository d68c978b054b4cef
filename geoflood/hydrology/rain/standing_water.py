"""Distribute finite rain: down the ground to the pits, between puddles, and within each puddle."""

from collections.abc import Mapping
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index
from geoflood.chunks.lazy import map_chunks
from geoflood.chunks.sweep import sweep
from geoflood.hydrology.rain.hollows import hollows_in_batches
from geoflood.hydrology.rain.stage_volume import standing_depth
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


def distribute_rain(terrain: RainTerrain, litres: Mapping[str, da.Array]) -> RainWater:
    """Compute where each rain stands. `litres` has each cell's runoff, by label."""
    cascade, pits = terrain.cascade, terrain.cascade.pits
    water, inflows, totals = {}, {}, {}
    partly_full = np.zeros(cascade.volumes.size, np.bool_)
    for label, given in litres.items():
        water[label] = pits.collect(f"Raining {label}", given) / LITRES_A_CUBIC_METRE
        totals[label] = float(water[label].sum())
        inflow = inflows[label] = cascade.inflows(water[label])
        np.add.at(water[label], cascade.entries, cascade.overflows(inflow))
        partly_full |= (inflow > 0) & (inflow < cascade.volumes)

    spills = _volumes_to_levels(terrain, water, partly_full)
    each = {
        k: _standing_water(terrain, k, totals[k], inflows[k], water.pop(k), spills[k])
        for k in litres
    }
    return RainWater(each, pits.floors.size - 1)


def _volumes_to_levels(
    terrain: RainTerrain, water: dict[str, Array], wanted: Array
) -> dict[str, Array]:
    """Replace each rain's m³ by water levels, in place, for the pits of the wanted puddles.

    Returns each rain's SPILL records.
    """
    spills = {label: [np.empty(0, SPILL)] for label in water}
    for members, hollows in hollows_in_batches(terrain, wanted):
        for label, by_pit in water.items():
            by_pit[members], spilt = water_levels(hollows, by_pit[members] / terrain.metres)
            spilt["pit"] = members[spilt["pit"]]
            spills[label].append(spilt)
    return {label: np.concatenate(spills.pop(label)) for label in water}


def _standing_water(
    terrain: RainTerrain, label: str, total: float, inflows: Array, levels: Array, spills: Array
) -> StandingWater:
    cascade, pits, layout = terrain.cascade, terrain.cascade.pits, terrain.cascade.paths.layout
    stored = np.minimum(inflows, cascade.volumes)
    levels[(stored == cascade.volumes)[pits.puddles]] = np.inf
    levels[(stored == 0)[pits.puddles]] = -np.inf
    by_label = {index: levels[pit] for index, pit in pits.of_label.items()}
    dtype = terrain.heights.dtype
    depth = map_chunks("rain depth", _depth, by_label, *terrain.surfaces, dtype=dtype)
    surface = map_chunks("rain level", _level, by_label, *terrain.surfaces, dtype=dtype)

    brims = np.append(terrain.puddles.figures.levels, 0).astype(dtype)[pits.puddles]
    deepest, every_pit = np.zeros(inflows.size, dtype), np.arange(levels.size, dtype=np.int32)
    np.maximum.at(deepest, pits.puddles, standing_depth(every_pit, levels, pits.floors, brims))
    areas = layout.rows_by_chunk(terrain.grid.cell_areas())
    stats = {
        f"rain_{label}_m3": total,
        f"stored_{label}_m3": float(stored.sum()),
        f"left_{label}_m3": float(inflows[-1]),
        f"wet_area_{label}_m2": sum(sweep("Measuring rain", _wet, depth, per_chunk=areas).values()),
        f"max_depth_{label}_m": float(deepest.max()) * terrain.metres,
    }
    return StandingWater(depth, surface, spills, inflows, deepest, stats)


def _depth(levels: Array, labels: Array, heights: Array, filled: Array) -> Array:
    depth = standing_depth(labels.ravel(), levels, heights.ravel(), filled.ravel())
    return depth.reshape(labels.shape)


def _level(levels: Array, labels: Array, _: Array, filled: Array) -> Array:
    surface: Array = np.minimum(levels.take(labels), filled).astype(filled.dtype)
    return surface


def _wet(_: Index, depth: Array, areas: Array) -> float:
    return float(((depth > 0).sum(axis=1, dtype=np.uint16) * areas).sum())
