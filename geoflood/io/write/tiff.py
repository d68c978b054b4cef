"""The TIFF container: compressed blocks, then a directory that says where they are.

GDAL could write the whole file, but it swallows write errors, can crash after one, and compresses
only in the process that has the file open. So GDAL encodes only the georeferencing, and the rest is
written here with plain, checked writes. The format is that of TIFF 6.0 and BigTIFF, where
a block is called a tile.
"""

import struct
from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import zstandard
from isal import isal_zlib

from geoflood.array_types import Array
from geoflood.chunks.layout import BLOCK_SIDE

HEADER_BYTES = 16
"""Room for either header, as only the final size decides between classic TIFF and BigTIFF."""
CLASSIC_LIMIT = 2**32 - 1

NEW_SUBFILE_TYPE, IMAGE_WIDTH, IMAGE_LENGTH, BITS_PER_SAMPLE, COMPRESSION = 254, 256, 257, 258, 259
PHOTOMETRIC_INTERPRETATION, SAMPLES_PER_PIXEL, PLANAR_CONFIGURATION, PREDICTOR = 262, 277, 284, 317
TILE_WIDTH, TILE_LENGTH, TILE_OFFSETS, TILE_BYTE_COUNTS = 322, 323, 324, 325
EXTRA_SAMPLES, SAMPLE_FORMAT, GDAL_METADATA, GDAL_NODATA = 338, 339, 42112, 42113
PIXEL_SCALE, TIEPOINT, TRANSFORMATION = 33550, 33922, 34264
GEO_KEYS, GEO_DOUBLES, GEO_ASCII = 34735, 34736, 34737
GEO_TAGS = {PIXEL_SCALE, TIEPOINT, TRANSFORMATION, GEO_KEYS, GEO_DOUBLES, GEO_ASCII}

_NOT_FOR_OVERVIEWS = {*GEO_TAGS, GDAL_METADATA}
_ASCII, _SHORT, _LONG, _LONG8 = 2, 3, 4, 16
_TYPE_BYTES = {1: 1, _ASCII: 1, _SHORT: 2, _LONG: 4, 5: 8, 7: 1, 11: 4, 12: 8, _LONG8: 8}

Tags = dict[int, tuple[int, bytes]]
"""Each tag's type and its little-endian values."""
Block = bytes | Array  # of uint8


class Image(NamedTuple):
    """The full raster, or one of its overviews."""

    shape: tuple[int, int]
    offsets: Array  # of each block in the file, by band, row and column
    sizes: Array

    @classmethod
    def empty(cls, bands: int, shape: tuple[int, int]) -> "Image":
        """Return an image with no blocks yet."""
        blocks = (bands, *(-(-length // BLOCK_SIDE) for length in shape))
        return cls(shape, np.zeros(blocks, "<u8"), np.zeros(blocks, "<u4"))


def encode_blocks(strip: Array, compress: str, float_predictor: bool) -> list[Block]:
    """Compress up to BLOCK_SIDE rows as whole blocks, at level 1. Higher levels gain little."""
    rows, columns = strip.shape
    if rows < BLOCK_SIDE or columns % BLOCK_SIDE:
        strip = np.pad(strip, ((0, BLOCK_SIDE - rows), (0, -columns % BLOCK_SIDE)))
    blocks = strip.reshape(BLOCK_SIDE, -1, BLOCK_SIDE).swapaxes(0, 1)
    content = np.array(blocks, strip.dtype.newbyteorder("<"), order="C").view(np.uint8)
    if float_predictor:
        # Each row's bytes by significance, each as the difference from the one before.
        planes = (
            content.reshape(*blocks.shape, -1).swapaxes(2, 3)[:, :, ::-1].reshape(content.shape)
        )
        content[..., 0] = planes[..., 0]
        np.subtract(planes[..., 1:], planes[..., :-1], out=content[..., 1:])
    plain = content.reshape(len(blocks), -1)
    if compress == "none":
        return list(plain)
    library = isal_zlib if compress == "deflate" else zstandard
    return [library.compress(block.data, 1) for block in plain]


def cell_tags(bands: int, dtype: np.dtype[Any], compress: str, float_predictor: bool) -> Tags:
    """Return the tags that describe the blocks of `encode_blocks`."""
    shorts = {
        BITS_PER_SAMPLE: [8 * dtype.itemsize] * bands,
        COMPRESSION: [{"none": 1, "deflate": 8, "zstd": 50000}[compress]],
        PHOTOMETRIC_INTERPRETATION: [1],  # grey, not colours
        SAMPLES_PER_PIXEL: [bands],
        PLANAR_CONFIGURATION: [1 if bands == 1 else 2],  # each band has blocks of its own
        PREDICTOR: [3] if float_predictor else [],
        TILE_WIDTH: [BLOCK_SIDE],
        TILE_LENGTH: [BLOCK_SIDE],
        EXTRA_SAMPLES: [0] * (bands - 1),  # the further bands are not alpha
        SAMPLE_FORMAT: [{"u": 1, "i": 2, "f": 3}[dtype.kind]] * bands,
    }
    return {tag: (_SHORT, struct.pack(f"<{len(v)}H", *v)) for tag, v in shorts.items() if v}


def ascii_tag(text: str) -> tuple[int, bytes]:
    """Return the type and the bytes of a text tag."""
    return _ASCII, f"{text}\0".encode()


def read_tags(classic: bytes) -> Tags:
    """Return the tags of the first image in a little-endian, classic TIFF."""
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
            tags[NEW_SUBFILE_TYPE] = _LONG, struct.pack("<I", 1)  # an overview
        tags[IMAGE_LENGTH], tags[IMAGE_WIDTH] = ((_LONG, struct.pack("<I", n)) for n in image.shape)
        offsets = image.offsets.astype("<u8" if big else "<u4")
        tags[TILE_OFFSETS] = _LONG8 if big else _LONG, offsets.tobytes()
        tags[TILE_BYTE_COUNTS] = _LONG, image.sizes.tobytes()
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
