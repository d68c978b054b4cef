"""Cut the streams of a chunk into stretches, and order a network's segments."""

import numpy as np

from geoflood.array_types import Array
from geoflood.georef.compass import NO_SINK, OUTLET
from geoflood.kernels.jit import kernel

_ENTERED = 16  # added to a cell's donors for one that is in another chunk


def trace_stretches(sinks: Array, steps: Array) -> tuple[Array, Array, Array]:
    """Follow each stream from a source, a junction or a seam to the next, or to its outlet.

    `sinks` is (rows + 2, columns + 2) uint8, with NO_SINK off the streams, and `steps` (256, 2)
    int64. Returns all stream cells, flattened without the halo, as int32; where each stretch starts
    among them, (stretches + 1,) int32; and whether it only continues one of another chunk.
    """
    donors = np.zeros(sinks[1:-1, 1:-1].shape, np.uint8)
    cells, starts = np.empty((2, donors.size + 1), np.int32)
    continues = np.empty(donors.size, np.bool_)
    count = _trace(sinks, steps, donors, cells, starts, continues)
    return cells[: starts[count]].copy(), starts[: count + 1].copy(), continues[:count].copy()


@kernel
def _trace(
    sinks: Array, steps: Array, donors: Array, cells: Array, starts: Array, continues: Array
) -> int:
    rows, columns = donors.shape
    for row in range(-1, rows + 1):
        for column in range(-1, columns + 1):
            sink = sinks[row + 1, column + 1]
            if sink != NO_SINK and sink != OUTLET:
                y, x = row + steps[sink, 0], column + steps[sink, 1]
                if 0 <= y < rows and 0 <= x < columns:
                    donors[y, x] += 1 if 0 <= row < rows and 0 <= column < columns else 1 + _ENTERED

    count = stretches = 0
    for row in range(rows):
        for column in range(columns):
            if sinks[row + 1, column + 1] == NO_SINK or donors[row, column] == 1:
                continue
            starts[stretches], continues[stretches] = count, donors[row, column] == 1 + _ENTERED
            stretches += 1
            y, x = row, column
            while True:
                cells[count], sink = y * columns + x, sinks[y + 1, x + 1]
                count += 1
                y, x = y + steps[sink, 0], x + steps[sink, 1]
                if sink == OUTLET or not (0 <= y < rows and 0 <= x < columns) or donors[y, x] != 1:
                    break
    starts[stretches] = count
    return stretches


def strahler(down: Array, upstream_first: Array) -> Array:
    """Return each node's Strahler order as uint8. The arguments are as in `forest`."""
    orders = np.zeros(down.size, np.uint8)
    _pass_on_orders(down, upstream_first, orders, orders.copy())
    return orders


@kernel
def _pass_on_orders(
    down: Array, upstream_first: Array, orders: Array, highest_donors: Array
) -> None:
    for node in upstream_first:
        orders[node] = max(orders[node] + (highest_donors[node] > 1), 1)
        below = down[node]
        if below != node and orders[node] >= orders[below]:
            highest_donors[below] = highest_donors[below] * (orders[node] == orders[below]) + 1
            orders[below] = orders[node]
