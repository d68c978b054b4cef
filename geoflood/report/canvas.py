"""The pixels of the report's map, and rasters reduced to them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.sweep import stream
from geoflood.georef.grid import Grid
from geoflood.maps.orientation import facing, true_north
from geoflood.maps.thumbnail import largest_by_pixel
from geoflood.report.packing import Json

Sums = Callable[[Array, Array], Array]
"""From a chunk and the area of a cell in each of its rows, to figures that chunks add up."""

_MOST_PIXELS, _MOST_IN_ALL_RASTERS = 1_500_000, 15_000_000
_LONGEST_SIDE = 4096  # of a picture in a phone's browser


@dataclass(frozen=True)
class Canvas:
    """A grid as pixels. The map follows its rows and columns, and is never mirrored."""

    grid: Grid
    step: int  # the cells to a pixel's side

    @classmethod
    def of(cls, grid: Grid, rasters: int, detail: float) -> "Canvas":
        """Return the finest canvas for so many rasters. `detail` scales the number of pixels."""
        pixels = min(_MOST_PIXELS, _MOST_IN_ALL_RASTERS / rasters) * detail
        step = max(math.sqrt(math.prod(grid.shape) / pixels), max(grid.shape) / _LONGEST_SIDE)
        return cls(grid, math.ceil(step))

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and columns of pixels."""
        return -(-self.grid.shape[0] // self.step), -(-self.grid.shape[1] // self.step)

    @property
    def cell(self) -> tuple[float, float]:
        """The metres to the right for a column and upwards for a row, in the map's middle."""
        grid = self.grid
        dx, dy = (float(sizes[len(sizes) // 2]) for sizes in grid.cell_sizes)
        turn = math.copysign(1, grid.transform.determinant) * math.prod(facing(grid))
        return dx * grid.east, dy * grid.east * turn

    def reduced(
        self, cells: da.Array, sums: Sums | None = None, *, least: bool = False
    ) -> tuple[Array, Array]:
        """Return each pixel's largest or least value, and the `sums` over all cells."""
        layout, pixels = Layout.of(cells), np.full(self.shape, np.nan, cells.dtype)
        totals: list[Array] = []

        def place(index: Index, result: tuple[Array, Array]) -> None:
            (top, left), part = (s.start // self.step for s in layout.window(index)), result[0]
            target = pixels[top : top + part.shape[0], left : left + part.shape[1]]
            np.fmax(target, part, out=target)  # a pixel may straddle a seam
            totals.append(result[1])

        task = partial(_reduce, layout, self.step, least, sums)
        areas = layout.rows_by_chunk(self.grid.cell_areas())
        stream("Drawing the report", task, cells, consume=place, per_chunk=areas)
        return -pixels if least else pixels, np.sum(totals, axis=0)

    def described(self) -> Json:
        """Return what the page needs to place pixels, and to name a place."""
        grid = self.grid
        units = "m" if grid.crs else "map units" if grid.georeferenced else "cells"
        return {
            "cells": grid.shape,
            "pixels": self.shape,
            "step": self.step,
            "cell": self.cell,
            "unit": units,
            "transform": grid.transform[:6],
            "inDegrees": grid.in_degrees and grid.full_turn == 360,
            "north": self._north(),
        }

    def _north(self) -> float | None:
        """Return the degrees from the top of the page to true north, clockwise."""
        if (north := true_north(self.grid)) is None:
            return None
        a, b, _, d, e, _ = self.grid.transform[:6]
        along = np.linalg.solve([[a, b], [d, e]], north * facing(self.grid))
        return round(math.degrees(math.atan2(*along * self.cell)), 1)


def _reduce(
    layout: Layout,
    step: int,
    least: bool,
    sums: Sums | None,
    index: Index,
    chunk: Array,
    areas: Array,
) -> tuple[Array, Array]:
    pixels = largest_by_pixel(layout, step, index, -chunk if least else chunk)
    return pixels, sums(chunk, areas) if sums else np.zeros(0)
