"""Warn where nodata takes water that should stay: in voids, and at the edge of a clipped DEM."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple, TypeVar

import dask.array as da
import numpy as np

from geoflood.chunks.halo import with_halo
from geoflood.chunks.layout import Index
from geoflood.chunks.sweep import stored, sweep
from geoflood.compass import NO_SINK, OUTLET
from geoflood.errors import warn
from geoflood.figures import amount
from geoflood.grid import Array
from geoflood.hydrology.exits import DRAIN, Exits, on_the_edge
from geoflood.hydrology.ground.voids import Voids

R = TypeVar("R")

LEAST_CLIPPED_SHARE = 0.1
"""Of a DEM that was clipped to a catchment, at least so much is nodata."""
# Most of its edge is a divide. That of an island is a shore, and any other cut is half and half.
_LEAST_DIVIDE_SHARE = 0.55
_LARGE_RIVER_SHARE, _LARGE_RIVER_CELLS = 0.1, 50
# Far above the lowest edge cell is so many metres, or this share of the edge's mean height over it.
_FAR_METRES, _FAR_SHARE = 5, 0.1


class Rivers(NamedTuple):
    sinks: da.Array
    passing: Callable[[], da.Array]  # the cells whose runoff passes each cell
    land_cells: int
    offsets: Array
    exits: Exits

    def leaving(self, stage: str, task: Callable[..., R], *padded: da.Array) -> Iterable[R]:
        """`task(ends, their runoff, *chunks)`. The ends are cells of a chunk with a halo."""
        arrays = self.sinks, self.passing(), *self.exits.arrays, *padded
        return sweep(stage, partial(_at_the_ends, task, len(padded)), *arrays).values()


def _at_the_ends(task: Callable[..., R], padded: int, _: Index, *chunks: Array) -> R:
    sinks, passing, *outlets = chunks[:-padded]
    # With a sea level, ways end in the nodata itself.
    ends = (sinks == OUTLET) | ((sinks == NO_SINK) & (passing > 0))
    for marks in outlets:
        ends &= marks != DRAIN
    rows, columns = np.divmod(np.flatnonzero(ends), sinks.shape[1])
    cells = (rows + 1) * (sinks.shape[1] + 2) + columns + 1
    return task(cells, passing[rows, columns].astype(np.float64), *chunks[-padded:])


def _around(cells: Array, padded: Array, offsets: Array) -> Array:
    """(directions, cells)."""
    jumps: Array = offsets @ (padded.shape[1], 1)
    return padded.take(np.add.outer(jumps, cells))


def _with_halos(heights: da.Array, voids: Voids | None) -> list[da.Array]:
    """The heights and, if there are any, the voids."""
    in_void = stored("Marking voids", voids.cells) if voids and voids.total else None
    return [with_halo(heights, np.nan), *([] if in_void is None else [with_halo(in_void, False)])]


def warn_of_voids(heights: da.Array, voids: Voids, rivers: Rivers | None) -> None:
    taken = "water"
    if rivers:
        take = partial(_taken_by_voids, rivers.offsets)
        cells = sum(rivers.leaving("Measuring voids", take, *_with_halos(heights, voids)))
        share = 100 * cells / rivers.land_cells
        taken = f"the runoff of {amount(cells, 'cells')} ({share:.3g}% of the land)"
    warn(
        f"{voids.total:,} inner {'void swallows' if voids.total == 1 else 'voids swallow'} "
        f"{taken}, as the cells beside nodata drain; if that is not meant, give --fill-voids."
    )


def _taken_by_voids(
    offsets: Array, ends: Array, runoff: Array, heights: Array, voids: Array
) -> float:
    """An outlet beside both a void and the outer nodata counts as the sea's."""
    has_data, at_sea = ~np.isnan(heights.take(ends)), _beside_outside(ends, offsets, heights, voids)
    return float(runoff[voids.take(ends) | (has_data & ~at_sea)].sum())


def _beside_outside(cells: Array, offsets: Array, heights: Array, *voids: Array) -> Array:
    outside = np.isnan(_around(cells, heights, offsets))
    for in_void in voids:
        outside &= ~_around(cells, in_void, offsets)
    return np.asarray(outside.any(axis=0))


def warn_of_clipping(heights: da.Array, voids: Voids | None, rivers: Rivers, metres: float) -> None:
    """`metres` is the heights' unit."""
    padded = _with_halos(heights, voids)
    chunks = sweep("Measuring the edge", partial(_measure_edge, rivers.offsets), *padded)
    *sums, lows = np.transpose(list(chunks.values()))
    (cells, divides, height_sum), lowest = np.sum(sums, axis=1), lows.min()
    if divides <= _LEAST_DIVIDE_SHARE * cells:
        return
    far = lowest + min(_FAR_METRES / metres, _FAR_SHARE * (height_sum / cells - lowest))
    largest = partial(_largest_above, rivers.offsets, far)
    river, height = max(rivers.leaving("Looking for leaks", largest, *padded))
    if river >= max(_LARGE_RIVER_SHARE * rivers.land_cells, _LARGE_RIVER_CELLS):
        warn(
            "The DEM looks clipped to a catchment, but the river of "
            f"{river / rivers.land_cells:.0%} of its land leaves it "
            f"{amount((height - lowest) * metres, 'm')} above its lowest edge cell; if that is a "
            "leak over the edge, give --closed."
        )


def _measure_edge(offsets: Array, _: Index, heights: Array, *voids: Array) -> list[float]:
    """The edge's cells, those above their neighbours' mean, their heights' sum and the least."""
    edge = np.flatnonzero(np.pad(on_the_edge(heights, offsets), 1))
    edge = edge[_beside_outside(edge, offsets, heights, *voids)]
    own = heights.take(edge).astype(np.float64)
    above = np.nansum(own - _around(edge, heights, offsets), axis=0) > 0
    return [own.size, above.sum(), own.sum(), own.min(initial=np.inf)]


def _largest_above(
    offsets: Array, far: float, ends: Array, runoff: Array, heights: Array, *voids: Array
) -> tuple[float, float]:
    high = _beside_outside(ends, offsets, heights, *voids) & (heights.take(ends) > far)
    return max(
        zip(runoff[high].tolist(), heights.take(ends[high]).tolist(), strict=True), default=(0, 0)
    )
