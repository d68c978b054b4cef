"""Sum the bands or time steps of a raster of rain."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from geoflood.array_types import Array, Box
from geoflood.chunks.layout import Layout, shared, shifted
from geoflood.errors import warn
from geoflood.georef.grid import Grid
from geoflood.georef.heights import Encoding, is_netcdf_fill
from geoflood.io.gdal import open_dataset
from geoflood.io.read import warp
from geoflood.io.read.band_reader import BandReader
from geoflood.io.read.bands import Band
from geoflood.io.read.source import Source, guarded

_CELLS_AT_A_TIME, _BYTES_A_CELL = 2**20, 40
_SIDE = 512
_CLEARLY_NEGATIVE = -0.01


@dataclass(frozen=True, repr=False)
class _BandSum:
    """A reader of the sum of some bands. A cell is nodata where all of them are."""

    reader: BandReader
    encodings: dict[int, Encoding]  # by band
    counts_gaps: bool = False  # then a cell is 1 if only some bands are nodata, and else 0

    def read(self, rows: slice, columns: slice) -> tuple[Array, None]:
        shape = rows.stop - rows.start, columns.stop - columns.start
        total, least, count = np.zeros(shape), np.zeros(shape), np.zeros(shape, np.int32)
        for step in self._steps(rows, columns, max(_CELLS_AT_A_TIME // total.size, 1)):
            has_data = ~np.isnan(step) & ~is_netcdf_fill(step)
            total += np.where(has_data, step, 0)
            np.fmin(least, step, out=least)
            count += has_data
        if self.counts_gaps:
            return ((count > 0) & (count < len(self.encodings))).astype(np.float64), None
        # A clearly negative step must not vanish in the sum: it is refused later.
        total = np.where(least < _CLEARLY_NEGATIVE, least, total)
        return np.where(count > 0, total, np.nan), None

    def _steps(self, rows: slice, columns: slice, at_a_time: int) -> Iterator[Array]:
        numbers = list(self.encodings)
        for first in range(0, len(numbers), at_a_time):
            some = numbers[first : first + at_a_time]
            stored, masks = self.reader.read(rows, columns, some)
            for at, number in enumerate(some):
                mask = None if masks is None else np.broadcast_to(masks, stored.shape)[at]
                yield self.encodings[number].decode(stored[at], mask)


def summed(first: Source, bands: list[Band], dem: Grid, called: str) -> Source:
    """Return the sum of a dataset's bands, given the source of the first. Warns of gaps."""
    first = first.verified()
    assert isinstance(first.reader, BandReader)
    reader = _BandSum(first.reader, guarded(first.path, lambda: _encodings(first, bands), False))
    total = replace(
        first,
        reader=reader,
        encoding=Encoding(),
        dtype=np.dtype(np.float64),
        block_bytes=first.block_bytes + _CELLS_AT_A_TIME * _BYTES_A_CELL,
    )
    gaps = replace(total, reader=replace(reader, counts_gaps=True))
    if any(gaps.read(*window).any() for window in _windows_over(dem, first.grid)):
        warn(f"{called} is nodata in some bands and not in others; those count as 0 in the sum.")
    return total


def _encodings(first: Source, bands: list[Band]) -> dict[int, Encoding]:
    with open_dataset(bands[0].dataset) as dataset:
        scales, offsets, nodata = dataset.scales, dataset.offsets, dataset.nodatavals
    return {
        at + 1: replace(
            first.encoding,
            nodata=(*first.encoding.nodata, *[nodata[at]] * (nodata[at] is not None)),
            scale=scales[at],
            offset=offsets[at],
        )
        for at in (band.number - 1 for band in bands)
    }


def _windows_over(dem: Grid, grid: Grid) -> Iterator[Box]:
    """Yield windows of a grid that cover the DEM."""
    box: Box | None = grid.box
    if dem.projection and grid.projection:
        rows, columns = (slice(at.start - 1, at.stop + 1) for at in warp.covered(dem, grid))
        box = shared(grid.box, (rows, columns))
    if box:
        layout = Layout.square(grid.window(*box).shape, _SIDE)
        yield from (shifted(layout.window(index), box[0].start, box[1].start) for index in layout)
