"""Height above the nearest drainage (HAND)."""

import dask.array as da
import numpy as np

from geoflood.chunks.lazy import cellwise
from geoflood.hydrology.conditioning.drain_cells import DRAIN, DrainCells
from geoflood.hydrology.fill.surface import water_depth
from geoflood.hydrology.flow.paths import first_downstream
from geoflood.hydrology.streams.network import Network


def height_above_drainage(
    filled: da.Array, sinks: da.Array, network: Network, sea: float, drain_cells: DrainCells
) -> da.Array:
    """Return each cell's level above the first stream cell on its path.

    `sea` is the sea level, or NaN. A path that meets no stream or drain is measured from it.
    """
    is_stream, ends = network.is_stream, filled.dtype.type(sea)
    if drain_cells.outlets is not None:
        is_drain = cellwise(np.equal, drain_cells.outlets, DRAIN)
        ends = cellwise(np.where, is_drain, filled.dtype.type(np.nan), ends)
    levels = cellwise(np.where, is_stream, filled, ends)
    drainage = first_downstream("the drainage", sinks, is_stream, levels, network.grid)
    return cellwise(water_depth, filled, drainage)
