"""Distribute finite rain: down the ground to the pits, between puddles, and within each puddle."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index
from geoflood.chunks.lazy import cellwise, map_chunks
from geoflood.chunks.sweep import sweep
from geoflood.georef.grid import Grid
from geoflood.hydrology.puddles.table import PuddleTable
from geoflood.hydrology.rain.cascade import Cascade
from geoflood.hydrology.rain.stage_volume import standing_depth
from geoflood.hydrology.rain.water_levels import hollows_in_batches

# Millimetres on square metres are summed as they are: whole numbers then stay exact.
_LITRES_A_CUBIC_METRE = 1000


class StandingWater(NamedTuple):
    """The water that one rain leaves."""

    cells: da.Array  # its depth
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


@dataclass(frozen=True)
class RainTerrain:
    """What finite rain needs to know of a DEM."""

    heights: da.Array
    filled: da.Array
    puddles: PuddleTable
    cascade: Cascade
    grid: Grid
    connectivity: int
    metres: float  # per height unit


def distribute_rain(terrain: RainTerrain, litres: Mapping[str, da.Array]) -> RainWater:
    """Compute where each rain stands. `litres` has each cell's runoff, by label."""
    cascade, pits = terrain.cascade, terrain.cascade.pits
    water, inflows, totals = {}, {}, {}
    partly_full = np.zeros(cascade.volumes.size, np.bool_)
    for label, given in litres.items():
        water[label] = pits.collect(f"Raining {label}", given) / _LITRES_A_CUBIC_METRE
        totals[label] = float(water[label].sum())
        inflow = inflows[label] = cascade.inflows(water[label])
        np.add.at(water[label], cascade.entries, cascade.overflows(inflow))
        partly_full |= (inflow > 0) & (inflow < cascade.volumes)

    _volumes_to_levels(terrain, water, partly_full)
    each = {k: _standing_water(terrain, k, totals[k], inflows[k], water.pop(k)) for k in litres}
    return RainWater(each, pits.floors.size - 1)


def rain_flow(terrain: RainTerrain, litres: da.Array, standing: StandingWater) -> da.Array:
    """Return the m³ that pass each cell outside the puddles."""
    rain = terrain.cascade.pits.paths.carry_down("Following the rain", litres)
    overflow = terrain.cascade.overflow_passing(standing.inflows)
    return cellwise(_flow_on_land, rain, overflow, terrain.heights, terrain.filled)


def _volumes_to_levels(terrain: RainTerrain, water: dict[str, Array], wanted: Array) -> None:
    """Replace each rain's m³ by water levels, in place, for the pits of the wanted puddles."""
    surfaces, pits = (terrain.heights, terrain.filled), terrain.cascade.pits
    batches = hollows_in_batches(
        *surfaces, pits, wanted, terrain.puddles.figures.levels, terrain.grid, terrain.connectivity
    )
    for members, hollows in batches:
        for by_pit in water.values():
            by_pit[members] = hollows.levels(by_pit[members] / terrain.metres)


def _standing_water(
    terrain: RainTerrain, label: str, total: float, inflows: Array, levels: Array
) -> StandingWater:
    cascade, pits, layout = terrain.cascade, terrain.cascade.pits, terrain.cascade.paths.layout
    stored = np.minimum(inflows, cascade.volumes)
    levels[(stored == cascade.volumes)[pits.puddles]] = np.inf
    levels[(stored == 0)[pits.puddles]] = -np.inf
    by_label = {index: levels[pit] for index, pit in pits.of_label.items()}
    arrays, dtype = (pits.paths.labels, terrain.heights, terrain.filled), terrain.heights.dtype
    depth = map_chunks("rain depth", _depth, by_label, *arrays, dtype=dtype)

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
    return StandingWater(depth, inflows, deepest, stats)


def _depth(levels: Array, labels: Array, heights: Array, filled: Array) -> Array:
    depth = standing_depth(labels.ravel(), levels, heights.ravel(), filled.ravel())
    return depth.reshape(labels.shape)


def _wet(_: Index, depth: Array, areas: Array) -> float:
    return float(((depth > 0).sum(axis=1, dtype=np.uint16) * areas).sum())


def _flow_on_land(litres: Array, overflow: Array, heights: Array, filled: Array) -> Array:
    with np.errstate(over="ignore"):
        flow = (litres / _LITRES_A_CUBIC_METRE + overflow).astype(np.float32)
    flow[heights < filled] = 0
    flow[np.isnan(heights)] = np.nan
    return flow
