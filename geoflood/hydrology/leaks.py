"""Warn where nodata takes water that should stay: in voids, and at the edge of a clipped DEM."""

from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.chunks.halo import beside, neighbours, with_halo
from geoflood.chunks.layout import Index
from geoflood.chunks.sweep import stored, sweep
from geoflood.compass import NO_SINK, OUTLET
from geoflood.errors import warn
from geoflood.figures import amount
from geoflood.grid import Array
from geoflood.hydrology.exits import DRAIN, Exits, on_the_edge
from geoflood.hydrology.ground.voids import Voids

LEAST_CLIPPED_SHARE = 0.1
"""Of a DEM that was clipped to a catchment, at least so much is nodata."""
# Most of its edge is a divide. That of an island is a shore, and any other cut is half and half.
_LEAST_DIVIDE_SHARE = 0.55
_LARGE_RIVER_SHARE = 0.1
# Far above the lowest edge cell is so many metres, or this share of the edge's mean height over it.
_FAR_METRES, _FAR_SHARE = 5, 0.1


class Rivers(NamedTuple):
    sinks: da.Array
    passing: Callable[[], da.Array]  # the cells whose runoff passes each cell
    land_cells: int
    offsets: Array
    exits: Exits

    @property
    def leaving(self) -> da.Array:
        """What ends in each outlet on the edge, or in each nodata cell."""
        ends = (self.sinks == OUTLET) | (self.sinks == NO_SINK)
        ends = ends if self.exits.outlets is None else ends & (self.exits.outlets != DRAIN)
        leaving: da.Array = self.passing() * ends
        return leaving


def warn_of_voids(heights: da.Array, voids: Voids, rivers: Rivers | None) -> None:
    taken = "water"
    if rivers:
        arrays = heights, stored("Marking voids", voids.filled)
        padded = (with_halo(each, np.nan) for each in arrays)
        take = partial(_taken_by_voids, rivers.offsets)
        cells = sum(sweep("Measuring voids", take, rivers.leaving, *padded).values())
        share = 100 * cells / rivers.land_cells
        taken = f"the runoff of {amount(cells, 'cells')} ({share:.3g}% of the land)"
    warn(
        f"{voids.total:,} inner {'void swallows' if voids.total == 1 else 'voids swallow'} "
        f"{taken}, as the cells beside nodata drain; if that is not meant, give --fill-voids."
    )


def _taken_by_voids(
    offsets: Array, _: Index, leaving: Array, heights: Array, whole: Array
) -> float:
    in_void = np.isnan(heights) & ~np.isnan(whole)
    only_void = beside(in_void, offsets) & ~beside(np.isnan(whole), offsets)
    has_data = ~np.isnan(heights[1:-1, 1:-1])
    return float(np.nansum(leaving[in_void[1:-1, 1:-1] | (only_void & has_data)], dtype=float))


def warn_of_clipping(whole: da.Array, rivers: Rivers, metres: float) -> None:
    """`whole` has the heights without voids, and `metres` is their unit."""
    padded = with_halo(stored("Marking the edge", whole), np.nan)
    chunks = sweep("Measuring the edge", partial(_measure_edge, rivers.offsets), padded)
    *sums, lows = np.transpose(list(chunks.values()))
    (nodata, cells, divides, heights), lowest = np.sum(sums, axis=1), lows.min()
    if nodata < LEAST_CLIPPED_SHARE * whole.size or divides <= _LEAST_DIVIDE_SHARE * cells:
        return
    far = lowest + min(_FAR_METRES / metres, _FAR_SHARE * (heights / cells - lowest))
    largest = partial(_largest_above, rivers.offsets, far)
    river, height = max(sweep("Looking for leaks", largest, rivers.leaving, padded).values())
    if river >= _LARGE_RIVER_SHARE * rivers.land_cells:
        warn(
            "The DEM looks clipped to a catchment, but the river of "
            f"{river / rivers.land_cells:.0%} of its land leaves it "
            f"{amount((height - lowest) * metres, 'm')} above its lowest edge cell; if that is a "
            "leak over the edge, give --closed."
        )


def _measure_edge(offsets: Array, _: Index, padded: Array) -> list[float]:
    """The nodata; the edge's cells, those above their neighbours' mean, their sum and the least."""
    heights, edge = padded[1:-1, 1:-1], on_the_edge(padded, offsets)
    own = heights[edge].astype(np.float64)
    above = reduce(
        np.add, (np.nan_to_num(own - each[edge]) for each in neighbours(padded, offsets))
    )
    return [
        np.isnan(heights).sum(),
        own.size,
        (above > 0).sum(),
        own.sum(),
        own.min(initial=np.inf),
    ]


def _largest_above(
    offsets: Array, far: float, _: Index, leaving: Array, padded: Array
) -> tuple[float, float]:
    heights = padded[1:-1, 1:-1]
    high = np.where(on_the_edge(padded, offsets) & (heights > far), leaving, 0)
    return float(high.max()), float(heights.flat[high.argmax()])
