"""Convert a layer to a GeoDataFrame."""

import numpy as np
from geopandas import GeoDataFrame
from pandas.arrays import BooleanArray, IntegerArray

from geoflood.array_types import Array
from geoflood.features.layers import Columns
from geoflood.georef.grid import Grid


def data_frame(table: Columns, shapes: Array, grid: Grid) -> GeoDataFrame:
    """Return the rows with their shapes. Masked columns get pandas' nullable types."""
    columns = dict(table)
    for name, column in table.items():
        if isinstance(column, np.ma.MaskedArray):
            nullable = BooleanArray if column.dtype == bool else IntegerArray
            columns[name] = nullable(column.data, np.ma.getmaskarray(column))
    return GeoDataFrame(columns, geometry=shapes, crs=grid.projection)
