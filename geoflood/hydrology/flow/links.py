"""The links from a chunk's cells to their receivers, in one byte a cell.

Weights would take 32 bytes a cell, and water visits the cells in no regular order. Fetching them
from memory then takes longer than working them out for a few cells, when their turn has come.

Cells are numbered within the chunk and its halo, as uint32.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from geoflood.array_types import Array
from geoflood.georef.compass import OUTLET
from geoflood.hydrology.flow.drops import FLAT, Neighbourhood, jumps_of, steepest_sinks
from geoflood.hydrology.flow.shares import (
    Slopes,
    pass_on_by_drop,
    share_by_drop,
)
from geoflood.kernels.jit import kernel, plain_array

RECEIVER_COUNTS = np.array([pattern.bit_count() for pattern in range(256)], np.uint8)


@dataclass(frozen=True)
class Links:
    """Where the cells of a chunk send their water."""

    receivers: Array  # (rows + 2, columns + 2) uint8: one bit a direction, and 0 in the halo
    jumps: tuple[int, ...]  # by direction: the receiver's number less the donor's
    nodata: Array  # (rows, columns) bool
    weights_of: Callable[[Array], Array]
    """Returns (directions, cells) weights, for cells outside the halo. Only receivers get any."""
    pass_on: Callable[[Array, Array], None]
    """Takes such cells and the flattened water, and adds each one's in turn to its receivers'."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The chunk's size, by which this can be a chunk of a dask array."""
        return self.nodata.shape

    def weights(self) -> Array:
        """Return all weights, (directions, rows, columns), with NaN in nodata."""
        cells = np.arange(self.receivers.size, dtype=np.uint32).reshape(self.receivers.shape)
        weights = self.weights_of(cells[1:-1, 1:-1].ravel()).reshape(-1, *self.shape)
        if self.nodata.any():
            np.copyto(weights, np.nan, where=self.nodata)
        return weights


def link_downhill(
    around: Neighbourhood,
    exponent: float,
    surface: Array,
    factors: Array,
    sinks: Array,
    stops: Array | None = None,
) -> Links:
    """Link each cell to its lower neighbours, or else to its sink. The arrays are as in `drops`.

    With an infinite exponent, only the steepest neighbour receives. No water leaves a cell where
    `stops` is not 0.
    """
    nodata, jumps = np.isnan(surface[1:-1, 1:-1]), jumps_of(around.offsets, surface.shape[1])
    spreads = exponent < np.inf
    if not spreads:
        steepest = steepest_sinks(surface, around, factors)
        sinks = np.where((steepest == FLAT) | (steepest == OUTLET), sinks, steepest)
    if not np.isnan(around.sea):
        surface = np.where(np.isnan(surface), surface.dtype.type(around.sea), surface)
    levels, receivers = plain_array(surface).ravel(), np.zeros(surface.shape, np.uint8)
    ends = nodata if stops is None else nodata | (stops != 0)
    _point_downhill(levels, jumps, tuple(around.codes), spreads, sinks, ends, receivers)
    slopes = Slopes(levels, surface.shape[1], receivers.ravel(), factors.flatten(), exponent)
    weights_of = partial(share_by_drop, slopes, jumps)
    return Links(receivers, jumps, nodata, weights_of, partial(pass_on_by_drop, slopes, jumps))


@kernel
def _point_downhill(
    levels: Array,
    jumps: tuple[int, ...],
    codes: tuple[np.uint8, ...],
    spreads: bool,
    sinks: Array,
    ends: Array,
    receivers: Array,
) -> None:
    rows, columns = sinks.shape
    for row in range(rows):
        for column in range(columns):
            cell = (row + 1) * (columns + 2) + column + 1
            level, lower, to_sink = levels[np.uint64(cell)], np.uint8(0), np.uint8(0)
            for direction in range(len(jumps)):
                is_lower = levels[np.uint64(cell + jumps[direction])] < level
                lower = np.uint8(lower | is_lower << direction)
                to_sink = np.uint8(to_sink | (sinks[row, column] == codes[direction]) << direction)
            pattern = lower if spreads & (lower != 0) else to_sink
            receivers[row + 1, column + 1] = np.uint8(0) if ends[row, column] else pattern
