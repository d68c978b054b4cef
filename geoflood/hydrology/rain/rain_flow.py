"""The water that runs over each cell during a rain."""

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.lazy import cellwise, scattered
from geoflood.hydrology.rain.standing_water import LITRES_A_CUBIC_METRE, StandingWater
from geoflood.hydrology.rain.terrain import RainTerrain
from geoflood.kernels.jit import kernel


def rain_flow(terrain: RainTerrain, litres: da.Array, standing: StandingWater) -> da.Array:
    """Return the m³ that pass each cell. It is 0 under standing water.

    A puddle's overflow follows the filled surface as far as the next brim. All other water follows
    the ground.
    """
    cascade, pits = terrain.cascade, terrain.cascade.pits
    overflows = cascade.overflows(standing.inflows)[cascade.spilling]
    arrives = (overflows > 0) & (cascade.entries[cascade.spilling] != pits.puddles.size - 1)
    cells = np.append(_beyond_passes(terrain, standing.spills), cascade.paths.ends()[arrives])
    volumes = np.append(standing.spills["volume"] * terrain.metres, overflows[arrives])
    poured = scattered(cells, volumes * LITRES_A_CUBIC_METRE, terrain.heights)
    running = pits.paths.carry_down("Following the rain", cellwise(np.add, litres, poured))
    passing = cascade.paths.carry_down("Following the overflow", overflows)
    return cellwise(_flow_on_land, running, passing, terrain.puddles.is_wet, standing.cells)


def _beyond_passes(terrain: RainTerrain, spills: Array) -> Array:
    """Return the cells into which full hollows spill."""
    one, other = terrain.grid.reading_order(spills["cells"]).T  # which is its own inverse
    reached = terrain.cascade.pits.under("Crossing passes", one, terrain.puddles)
    beyond: Array = np.where(reached == spills["pit"], one, other)
    return beyond


def _flow_on_land(litres: Array, overflow: Array, in_brim: Array, depth: Array) -> Array:
    flow = np.empty(litres.shape, np.float32)
    _add_flows(litres.ravel(), overflow.ravel(), in_brim.ravel(), depth.ravel(), flow.ravel())
    return flow


@kernel
def _add_flows(litres: Array, overflow: Array, in_brim: Array, depth: Array, flow: Array) -> None:
    for cell in range(flow.size):
        volume = litres[cell] / LITRES_A_CUBIC_METRE + (0.0 if in_brim[cell] else overflow[cell])
        flow[cell] = 0.0 if depth[cell] > 0 else np.nan if np.isnan(depth[cell]) else volume
