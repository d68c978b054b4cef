"""An input raster in chunks, with its metadata."""

from typing import NamedTuple

import dask.array as da

from geoflood.array_types import Box
from geoflood.georef.grid import Grid
from geoflood.georef.heights import Encoding


class InputRaster(NamedTuple):
    """A raster's cells, with the metadata of its file or its attributes."""

    cells: da.Array
    grid: Grid
    unit: str | None
    encoding: Encoding = Encoding()
    outside: da.Array | None = None  # true for the cells that a clip cut away
    cut_sides: tuple[bool, ...] = ()


def cut_sides(window: Box, grid: Grid) -> tuple[bool, ...]:
    """Return whether the grid goes on beyond a window's top, bottom, left and right side."""
    spans = zip(window, grid.shape, strict=True)
    return tuple(cut for span, size in spans for cut in (span.start > 0, span.stop < size))
