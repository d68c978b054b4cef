"""Build the earthworks in one chunk, one after another."""

import math
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.features.segments import ChunkSegments
from geoflood.hydrology.conditioning.earthworks.blocks import Blocks, widen
from geoflood.hydrology.conditioning.earthworks.falls import Falls, Search, note, spread
from geoflood.kernels.jit import ZERO, inlined, kernel

TALLY = np.dtype(
    [("row", np.int64)] + [(name, np.float64) for name in ("cut", "fill", "area", "low", "high")]
)
"""What one work did: volumes in m² times the height unit, and the range of its core before."""

_NO_RUNS = np.empty((0, 4), np.int32)


class Built(NamedTuple):
    """The result of one chunk."""

    ground: Array
    tallies: Array
    extremes: tuple[float, float]  # the lowest and the highest that the ground ever was


class _Site(NamedTuple):
    ground: Array
    highest: float  # that its type holds
    blocks: Blocks
    falls: Falls
    work: Array  # (1,): a segment of the work whose falls are being noted


def build(heights: Array, works: ChunkSegments, sizes: Array, shear: float) -> Built:
    """Return a chunk with its works built. `sizes` and `shear` are those of `Falls`."""
    ground, sizes = heights.copy(), sizes.copy()
    noted = np.full(ground.shape, np.inf), np.empty(ground.size, np.int32), np.zeros(1, np.int64)
    blocks, tallies = Blocks.of(ground, sizes), []
    ceilings = np.empty(len(blocks.boxes)), np.full(len(blocks.boxes), -1, np.int32)
    falls = Falls(*noted, *ceilings, sizes, shear, works.top, works.left)
    (first_batch,) = works.store.get(works.keys[0], mapped=True)
    site = _Site(ground, float(np.finfo(ground.dtype).max), blocks, falls, first_batch[:1].copy())
    depths = len(blocks.boxes).bit_length() + 1

    def advance(runs: Array, segments: Array, first: int, stop: int, is_last: bool) -> None:
        search = Search(np.empty((stop - first) * depths, np.int32), np.empty(depths + 1, np.int64))
        found = np.empty(stop - first + 1, TALLY)
        count = _advance(runs, segments, first, stop, is_last, site, search, found)
        tallies.append(found[:count].copy())

    for batch, found in groupby(works.touched(ground), itemgetter(0)):
        done = 0
        for _, segments, runs in found:
            if len(runs):
                advance(runs, segments, done, int(runs[-1, 0]) + 1, False)
                done = int(runs[-1, 0]) + 1
        advance(_NO_RUNS, segments, done, segments.size, batch == works.keys[-1][0])
    return Built(ground, np.concatenate(tallies), (blocks.lows[1], blocks.highs[1]))


@kernel
def _advance(
    runs: Array,
    segments: Array,
    first: int,
    stop: int,
    is_last: bool,
    site: _Site,
    search: Search,
    tallies: Array,
) -> int:
    """Note the falls of some segments and their runs. Return the number of new tallies.

    A work may go on in the next call, so it moves the ground only when another one begins.
    """
    count: int = ZERO
    run = ZERO
    while True:
        if is_last if first == stop else segments[first]["row"] != site.work[0]["row"]:
            _move_ground(site, tallies, count)
            count += 1
        if first == stop:
            return count
        site.work[0], end = segments[first], first
        while end < stop and segments[end]["row"] == segments[first]["row"]:
            end += 1
        while run < len(runs) and runs[run, 0] < end:
            for column in range(runs[run, 2], runs[run, 3]):
                note(site.falls, runs[run, 1], column, 0.0)
            run += 1
        spread(segments, first, end, site.blocks, site.falls, search)
        first = end


@inlined
def _move_ground(site: _Site, tallies: Array, at: int) -> None:
    """Move the cells that have a fall, forget the falls, and write the work's tally."""
    ground, falls, work, tally = site.ground, site.falls, site.work[0], tallies[at]
    cut, fill, area, low, high = 0.0, 0.0, 0.0, np.inf, -np.inf
    for number in range(falls.count_of_cells[0]):
        row, column = divmod(falls.cells[number], ground.shape[1])
        before, fall = np.float64(ground[row, column]), falls.values[row, column]
        falls.values[row, column] = np.inf
        if math.isnan(before):
            continue
        if fall == 0:
            low, high = min(low, before), max(high, before)
        level = min(max(before, work["raise_to"] - fall), work["lower_to"] + fall)
        level += math.copysign(max(abs(work["change"]) - fall, 0.0), work["change"])
        ground[row, column] = min(max(level, -site.highest), site.highest)
        rise, cell = ground[row, column] - before, falls.sizes[row, 0] * falls.sizes[row, 1]
        if rise != 0:
            cut, fill, area = (
                cut + max(-rise, 0.0) * cell,
                fill + max(rise, 0.0) * cell,
                area + cell,
            )
            widen(site.blocks, row, column, ground[row, column])
    falls.count_of_cells[0] = 0
    tally["row"], tally["cut"], tally["fill"], tally["area"] = work["row"], cut, fill, area
    tally["low"], tally["high"] = low, high
