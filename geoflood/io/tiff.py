"""The TIFF container: compressed blocks, then a directory that says where they are.

GDAL could write the whole file, but it swallows write errors, can crash after one, and compresses
only in the process that has the file open. So GDAL encodes only the georeferencing, and the rest is
written here with plain, checked writes. The format is that of TIFF 6.0 and BigTIFF, where
a block is called a tile.
"""

import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import zstandard
from isal import isal_zlib

from geoflood.chunks.layout import BLOCK_SIDE
from geoflood.grid import Array

HEADER_BYTES = 16
"""Room for either header, as only the final size decides between classic TIFF and BigTIFF."""
CLASSIC_LIMIT = 2**32 - 1


class Tag(IntEnum):
    NEW_SUBFILE_TYPE = 254
    IMAGE_WIDTH = 256
    IMAGE_LENGTH = 257
    BITS_PER_SAMPLE = 258
    COMPRESSION = 259
    PHOTOMETRIC_INTERPRETATION = 262
    SAMPLES_PER_PIXEL = 277
    PLANAR_CONFIGURATION = 284
    PREDICTOR = 317
    TILE_WIDTH = 322
    TILE_LENGTH = 323
    TILE_OFFSETS = 324
    TILE_BYTE_COUNTS = 325
    EXTRA_SAMPLES = 338
    SAMPLE_FORMAT = 339
    MODEL_PIXEL_SCALE = 33550
    MODEL_TIEPOINT = 33922
    MODEL_TRANSFORMATION = 34264
    GEO_KEY_DIRECTORY = 34735
    GEO_DOUBLE_PARAMS = 34736
    GEO_ASCII_PARAMS = 34737
    GDAL_METADATA = 42112
    GDAL_NODATA = 42113


GEO_TAGS = {tag.value for tag in Tag if tag.name.startswith(("MODEL_", "GEO_"))}
_NOT_FOR_OVERVIEWS = {*GEO_TAGS, Tag.GDAL_METADATA}
_ASCII, _SHORT, _LONG, _LONG8 = 2, 3, 4, 16
_TYPE_BYTES = {1: 1, _ASCII: 1, _SHORT: 2, _LONG: 4, 5: 8, 7: 1, 11: 4, 12: 8, _LONG8: 8}

Tags = dict[int, tuple[int, bytes]]
"""Each tag's type and its little-endian values."""


class Image(NamedTuple):
    """The full raster, or one of its overviews."""

    shape: tuple[int, int]
    offsets: Array
    """Of each block in the file, by band, row and column."""
    sizes: Array

    @classmethod
    def empty(cls, bands: int, shape: tuple[int, int]) -> "Image":
        blocks = (bands, *(-(-length // BLOCK_SIDE) for length in shape))
        return cls(shape, np.zeros(blocks, "<u8"), np.zeros(blocks, "<u4"))


def encode_block(cells: Array, compress: str, float_predictor: bool) -> bytes:
    """Up to BLOCK_SIDE² cells as a whole block. Higher levels take far longer, for little gain."""
    block = np.zeros((BLOCK_SIDE, BLOCK_SIDE), cells.dtype.newbyteorder("<"))
    block[: cells.shape[0], : cells.shape[1]] = cells
    content = block.view(np.uint8)
    if float_predictor:
        # Each row's bytes by significance, each as the difference from the one before.
        planes = content.reshape(BLOCK_SIDE, BLOCK_SIDE, -1).transpose(0, 2, 1)[:, ::-1]
        ordered = planes.reshape(BLOCK_SIDE, -1)
        content[:, 0], content[:, 1:] = ordered[:, 0], ordered[:, 1:] - ordered[:, :-1]
    if compress == "deflate":
        return isal_zlib.compress(content.data, 1)
    if compress == "zstd":
        return zstandard.compress(content.data, 1)
    return content.tobytes()


def cell_tags(bands: int, dtype: np.dtype[Any], compress: str, float_predictor: bool) -> Tags:
    """The tags that describe what `encode_block` makes."""
    shorts = {
        Tag.BITS_PER_SAMPLE: [8 * dtype.itemsize] * bands,
        Tag.COMPRESSION: [{"none": 1, "deflate": 8, "zstd": 50000}[compress]],
        Tag.PHOTOMETRIC_INTERPRETATION: [1],  # grey, not colours
        Tag.SAMPLES_PER_PIXEL: [bands],
        Tag.PLANAR_CONFIGURATION: [1 if bands == 1 else 2],  # each band has blocks of its own
        Tag.PREDICTOR: [3] if float_predictor else [],
        Tag.TILE_WIDTH: [BLOCK_SIDE],
        Tag.TILE_LENGTH: [BLOCK_SIDE],
        Tag.EXTRA_SAMPLES: [0] * (bands - 1),  # the further bands are not alpha
        Tag.SAMPLE_FORMAT: [{"u": 1, "i": 2, "f": 3}[dtype.kind]] * bands,
    }
    return {tag: (_SHORT, struct.pack(f"<{len(v)}H", *v)) for tag, v in shorts.items() if v}


def ascii_tag(text: str) -> tuple[int, bytes]:
    return _ASCII, f"{text}\0".encode()


def read_tags(classic: bytes) -> Tags:
    """The tags of the first image in a little-endian, classic TIFF."""
    (start,) = struct.unpack_from("<I", classic, 4)
    (count,) = struct.unpack_from("<H", classic, start)
    tags = {}
    for entry in range(start + 2, start + 2 + 12 * count, 12):
        tag, kind, values, pointer = struct.unpack_from("<HHII", classic, entry)
        size = values * _TYPE_BYTES[kind]
        place = pointer if size > 4 else entry + 8
        tags[tag] = kind, classic[place : place + size]
    return tags


def write_directories(file: BinaryIO, template: Tags, images: Sequence[Image]) -> None:
    """Finish a file whose blocks are written. The first image is the full one."""
    room = sum(len(values) + 32 for _, values in template.values()) + 256
    big = file.tell() + sum(room + 8 * image.offsets.size for image in images) > CLASSIC_LIMIT
    following = 0
    for level, image in reversed(list(enumerate(images))):
        tags = {t: v for t, v in template.items() if not (level and t in _NOT_FOR_OVERVIEWS)}
        if level:
            tags[Tag.NEW_SUBFILE_TYPE] = _LONG, struct.pack("<I", 1)  # an overview
        for tag, length in zip((Tag.IMAGE_LENGTH, Tag.IMAGE_WIDTH), image.shape, strict=True):
            tags[tag] = _LONG, struct.pack("<I", length)
        offsets = image.offsets.astype("<u8" if big else "<u4")
        tags[Tag.TILE_OFFSETS] = _LONG8 if big else _LONG, offsets.tobytes()
        tags[Tag.TILE_BYTE_COUNTS] = _LONG, image.sizes.tobytes()
        following = _append_directory(file, tags, following, big)
    file.seek(0)
    if big:
        file.write(struct.pack("<2sHHHQ", b"II", 43, 8, 0, following))
    else:
        file.write(struct.pack("<2sHI", b"II", 42, following))


def _append_directory(file: BinaryIO, tags: Tags, following: int, big: bool) -> int:
    pointer, count = ("Q", "Q") if big else ("I", "H")
    inline = struct.calcsize(f"<{pointer}")
    directory = struct.pack(f"<{count}", len(tags))
    for tag, (kind, values) in sorted(tags.items()):
        directory += struct.pack(f"<HH{pointer}", tag, kind, len(values) // _TYPE_BYTES[kind])
        if len(values) > inline:
            directory += struct.pack(f"<{pointer}", _append_aligned(file, values))
        else:
            directory += values.ljust(inline, b"\0")
    return _append_aligned(file, directory + struct.pack(f"<{pointer}", following))


def _append_aligned(file: BinaryIO, content: bytes) -> int:
    file.write(bytes(file.tell() % 2))
    start = file.tell()
    file.write(content)
    return start
