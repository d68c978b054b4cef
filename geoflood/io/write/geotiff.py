"""Stream a dask array into a tiled GeoTIFF with statistics and overviews.

A task compresses its chunk, and halves it for each overview in which it still fills whole blocks.
The halved chunks then form a small raster, which is written in the same way. One writer, in this
process, owns the file. A chunk with no data gets no blocks, which GDAL reads as nodata.
"""

import math
from dataclasses import dataclass, field
from itertools import chain, product
from pathlib import Path
from typing import BinaryIO, NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.graph_layer import blank_of
from geoflood.chunks.layout import BLOCK_SIDE, Index, Layout, cut
from geoflood.chunks.lazy import rechunked, with_gaps_of
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import stream
from geoflood.errors import writing
from geoflood.georef.grid import Grid
from geoflood.io.write.checksums import Checksum, read_part
from geoflood.io.write.geotags import Format, make_tags
from geoflood.io.write.overviews import halve
from geoflood.io.write.statistics import Statistics
from geoflood.io.write.tiff import HEADER_BYTES, Block, Image, encode_blocks, write_directories


class Written(NamedTuple):
    """What is known of a raster after writing it."""

    statistics: list[Statistics]  # by band
    checksum: Checksum


def write_geotiff(array: da.Array, grid: Grid, form: Format, path: Path, name: str) -> Written:
    """Write a 2-D array, or one with bands in front. `name` is what messages call the file."""
    if not _is_nodata(np.asarray(blank_of(array)), form.nodata):
        array = with_gaps_of(Layout(array.chunks[-2:]), array)
    images = [Image.empty(math.prod(array.shape[:-2]), grid.shape)]
    while form.resampling and max(images[-1].shape) > BLOCK_SIDE:
        rows, columns = (math.ceil(length / 2) for length in images[-1].shape)
        images.append(Image.empty(len(images[0].offsets), (rows, columns)))
    with writing(name):
        with path.open("wb") as file:
            file.write(bytes(HEADER_BYTES))
            writer = _Writer(file, images, [Statistics()] * len(images[0].offsets))
            writer.write(array, 0, form, f"Writing {Path(name).name}")
            tags, sidecar = make_tags(grid, array.dtype, form, writer.statistics)
            write_directories(file, tags, images)
        if sidecar:
            path.with_name(f"{path.name}.aux.xml").write_bytes(sidecar)
        # The blocks' checksum came with them, so that a large file need not be read back.
        front = read_part(path, 0, HEADER_BYTES).then(writer.blocks)
        whole = front.then(read_part(path, front.size, path.stat().st_size))
    return Written(writer.statistics, whole)


class _Encoded(NamedTuple):
    blocks: dict[tuple[int, int, int, int], list[Block]]  # by level, band, row and first column
    statistics: list[Statistics]
    checksum: Checksum


@dataclass(frozen=True)
class _Encoder:
    layout: Layout
    levels: range
    form: Format
    rest: ChunkStore | None  # takes each chunk at the level after these, if there is one

    def __call__(self, index: Index, chunk: Array) -> _Encoded:
        form, blocks = self.form, {}
        bands = list(chunk.reshape(-1, *chunk.shape[-2:]))
        full = self.levels.start == 0
        statistics = [Statistics.of(band, form.nodata, form.ranked) for band in bands if full]
        numbers = [n for n, band in enumerate(bands) if not _is_nodata(band, form.nodata)]
        for halvings, level in enumerate(self.levels):
            top, left = (span.start >> halvings for span in self.layout.window(index))
            for number, y in product(numbers, range(0, len(bands[0]), BLOCK_SIDE)):
                key = level, number, (top + y) // BLOCK_SIDE, left // BLOCK_SIDE
                strip = bands[number][y : y + BLOCK_SIDE]
                blocks[key] = encode_blocks(strip, form.compress, form.predicts(strip.dtype))
            if form.resampling and (self.rest or level < self.levels[-1]):
                bands = [halve(band, form.resampling) for band in bands]
        if self.rest:
            self.rest.put(index, np.stack(bands))
        return _Encoded(blocks, statistics, Checksum.of(chain(*blocks.values())))


@dataclass
class _Writer:
    file: BinaryIO
    images: list[Image]
    statistics: list[Statistics]
    blocks: Checksum = field(default_factory=Checksum)

    def write(self, array: da.Array, level: int, form: Format, stage: str) -> None:
        """Write the image of `level`, which the array holds, and all smaller ones."""
        array = _in_whole_blocks(array)
        layout = Layout.of(array)
        seams = np.concatenate((layout.row_edges[1:-1], layout.column_edges[1:-1]))
        last = len(self.images) - level
        count = next((n for n in range(1, last) if (seams % (BLOCK_SIDE << n)).any()), last)
        rest = ChunkStore() if count < last else None
        encoder = _Encoder(layout, range(level, level + count), form, rest)
        stream(stage, encoder, array, consume=self._append)
        if rest:
            rows, columns = (tuple(math.ceil(n / 2**count) for n in ns) for ns in layout.chunks)
            halved, bands = Layout((rows, columns), layout.gaps), (len(self.statistics),)
            small = rest.to_dask(
                "overview", halved, array.dtype, bands=bands, blank=blank_of(array)
            )
            rows, columns = map(cut, halved.shape, layout.size((0, 0)))
            self.write(rechunked(small, (rows, columns)), level + count, form, stage)

    def _append(self, _: Index, encoded: _Encoded) -> None:
        end, self.blocks = self.file.tell(), self.blocks.then(encoded.checksum)
        for (level, band, row, first), blocks in encoded.blocks.items():
            image = self.images[level]
            for column, block in enumerate(blocks, first):
                image.offsets[band, row, column], image.sizes[band, row, column] = end, len(block)
                end += self.file.write(block)  # type: ignore[arg-type]
        for band, found in enumerate(encoded.statistics):
            self.statistics[band] = self.statistics[band].merged(found)


def _is_nodata(cells: Array, nodata: float | None) -> bool:
    return nodata is not None and all(
        (np.isnan(some) if math.isnan(nodata) else some == nodata).all()
        for some in (cells.flat[0], cells)  # the first mostly tells
    )


def _in_whole_blocks(array: da.Array) -> da.Array:
    rows, columns = (
        cut(sum(sizes), BLOCK_SIDE * max(max(sizes) // BLOCK_SIDE, 1))
        if any(size % BLOCK_SIDE for size in sizes[:-1])
        else sizes
        for sizes in array.chunks[-2:]
    )
    return rechunked(array, (rows, columns))
