"""The links of weights that a caller gives, one band a direction."""

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Layout
from geoflood.chunks.lazy import map_chunks
from geoflood.errors import GeofloodError
from geoflood.hydrology.flow.drops import jumps_of
from geoflood.hydrology.flow.links import Links
from geoflood.hydrology.flow.shares import BLOCK, pass_on_block
from geoflood.kernels.jit import kernel, plain_array


def links_from(weights: da.Array, offsets: Array) -> da.Array:
    """Return the lazy `Links` of each chunk of any weights."""
    by_chunk = dict.fromkeys(Layout.of(weights), offsets)
    return map_chunks("links", _link_weights, by_chunk, weights, dtype=object)  # type: ignore[arg-type]


def _link_weights(offsets: Array, weights: Array) -> Links:
    (directions, rows, columns), weights = weights.shape, plain_array(weights)
    receivers = np.zeros((rows + 2, columns + 2), np.uint8)
    nodata = np.zeros((rows, columns), np.bool_)
    if _point_along(weights, receivers, nodata):
        raise GeofloodError("Some weights are negative; a weight is a share, from 0 up.")
    if nodata.any():
        weights, receivers[1:-1, 1:-1][nodata] = np.where(nodata, 0, weights), 0
    bands, jumps = weights.reshape(directions, -1), jumps_of(offsets, columns + 2)

    def without_halo(cells: Array) -> Array:
        places: Array = cells - 2 * (cells // (columns + 2)) - (columns + 1)
        return places

    def weights_of(cells: Array) -> Array:
        return bands.take(without_halo(cells), axis=1)

    def pass_on(cells: Array, water: Array) -> None:
        _pass_on(bands, without_halo(cells), jumps, cells, np.empty(directions * BLOCK), water)

    return Links(receivers, jumps, nodata, weights_of, pass_on)


@kernel
def _point_along(weights: Array, receivers: Array, nodata: Array) -> bool:
    """Mark the positive weights and the cells with a NaN. Return whether a weight is negative."""
    (directions, rows, columns), is_negative = weights.shape, False
    for row in range(rows):
        for direction in range(directions):
            for column in range(columns):
                share = weights[direction, row, column]
                receivers[row + 1, column + 1] |= (share > 0) << direction
                nodata[row, column] |= np.isnan(share)
                is_negative |= share < 0
    return is_negative


@kernel
def _pass_on(
    bands: Array, places: Array, jumps: tuple[int, ...], cells: Array, shares: Array, water: Array
) -> None:
    """`places` are those of the cells in `bands`, and `shares` is a block's buffer."""
    for start in range(0, cells.size, BLOCK):
        block = places[start : start + BLOCK]
        for direction in range(len(jumps)):
            for place in range(block.size):
                shares[direction * BLOCK + place] = bands[direction, block[place]]
        # Not by a reciprocal, as `shares` does: that of a tiny sum would overflow.
        for place in range(block.size):
            total = 0.0
            for direction in range(len(jumps)):
                total += shares[direction * BLOCK + place]
            for direction in range(len(jumps)):
                shares[direction * BLOCK + place] /= total if total > 0 else 1.0
        pass_on_block(jumps, cells[start : start + BLOCK], shares, water)
