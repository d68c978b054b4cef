"""The columns that a rain adds to the puddle table."""

import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.reservation import reserve_memory
from geoflood.features.layers import Columns
from geoflood.hydrology.rain.standing_water import RainWater
from geoflood.hydrology.rain.terrain import RainTerrain

_BYTES_A_ROW, _BYTES_A_ROW_AND_RAIN = 90, 32


def rain_columns(
    terrain: RainTerrain, rains: RainWater, areas: Array, rains_to_fill: Array
) -> Columns:
    """Return the rain's columns, from each pit's direct catchment and each puddle's rain in m."""
    cascade, kept = terrain.cascade, terrain.puddles.kept
    per_puddle = _BYTES_A_ROW + len(rains.each) * _BYTES_A_ROW_AND_RAIN
    reserve_memory(f"the rain's columns for {kept.size:,} puddles", cascade.down.size * per_puddle)
    columns = {
        "upstream_m2": cascade.inflows(areas, all_full=True)[kept],
        "rain_to_fill_mm": 1000 * rains_to_fill[kept],
    }
    for label, standing in rains.each.items():
        inflows = standing.inflows[kept]
        water = np.minimum(inflows, cascade.volumes[kept])
        columns[f"inflow_{label}_m3"], columns[f"water_{label}_m3"] = inflows, water
        columns[f"overflow_{label}_m3"] = inflows - water
        columns[f"max_depth_{label}"] = standing.deepest[kept].astype(np.float64)
    is_sea = terrain.puddles.figures.is_sea[kept]
    for column in columns.values():
        column[is_sea] = np.nan
    ids = np.where(is_sea, 0, kept + np.int64(1))
    return {"spills_to": cascade.first_among(kept, ids)[cascade.down[kept]], **columns}
