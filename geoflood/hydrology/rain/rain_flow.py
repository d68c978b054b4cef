"""The water that runs over each cell during a rain."""

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.lazy import cellwise, scattered
from geoflood.chunks.sweep import sampled
from geoflood.hydrology.rain.standing_water import LITRES_A_CUBIC_METRE, StandingWater
from geoflood.hydrology.rain.terrain import RainTerrain


def rain_flow(terrain: RainTerrain, litres: da.Array, standing: StandingWater) -> da.Array:
    """Return the m³ that pass each cell. It is 0 under standing water.

    A puddle's overflow follows the filled surface as far as the next brim. All other water follows
    the ground.
    """
    overflow = terrain.cascade.overflow_passing(standing.inflows)
    in_brim = cellwise(np.less, terrain.heights, terrain.filled)
    given = cellwise(_litres_given, litres, _spilt(terrain, standing.spills), overflow, in_brim)
    running = terrain.cascade.pits.paths.carry_down("Following the rain", given)
    return cellwise(_flow_on_land, running, overflow, in_brim, standing.cells)


def _spilt(terrain: RainTerrain, spills: Array) -> da.Array:
    """Return the litres that full hollows spill, each in the cell beyond its pass."""
    pits = terrain.cascade.pits
    one, other = terrain.grid.reading_order(spills["cells"]).T  # which is its own inverse
    reached = sampled(pits.by_cell(np.arange(pits.puddles.size, dtype=np.int32)), one)
    litres = spills["volume"] * terrain.metres * LITRES_A_CUBIC_METRE
    return scattered(np.where(reached == spills["pit"], one, other), litres, terrain.heights)


def _litres_given(rain: Array, spilt: Array, overflow: Array, in_brim: Array) -> Array:
    given: Array = rain + spilt
    given[in_brim] += overflow[in_brim] * LITRES_A_CUBIC_METRE
    return given


def _flow_on_land(litres: Array, overflow: Array, in_brim: Array, depth: Array) -> Array:
    with np.errstate(over="ignore"):
        flow: Array = (litres / LITRES_A_CUBIC_METRE + overflow * ~in_brim).astype(np.float32)
    flow[depth > 0] = 0
    flow[np.isnan(depth)] = np.nan
    return flow
