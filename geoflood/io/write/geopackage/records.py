"""Encode rows as SQLite's records: a header with each value's serial type, and then the values.

The format is that of "Database File Format", section 2.1, in SQLite's documentation.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.features.ragged import starts_of
from geoflood.kernels.jit import ZERO, inlined, kernel

# Serial types. Integers have those from 1 to _INTEGER. A blob or a text adds twice its length.
_NULL, _INTEGER, _FLOAT, _BLOB, _TEXT = 0, 6, 7, 12, 13
_NUMBER_BYTES = np.array([0, 1, 2, 3, 4, 6, 8, 8])  # by serial type
MOST_VARINT_BYTES = 8  # for the numbers below 2 ** 56, which are all that occur


class Blobs(NamedTuple):
    """Byte strings in one array."""

    content: Array  # uint8
    starts: Array  # int64: of each string, and then the total

    @classmethod
    def of(cls, strings: Sequence[bytes]) -> "Blobs":
        """Join byte strings."""
        content = np.frombuffer(bytearray().join(strings), np.uint8)
        return cls(content, starts_of(np.fromiter(map(len, strings), np.int64, len(strings))))


def records_of(columns: Iterable[Array | Blobs]) -> Blobs:
    """Return the records of a table whose first column is its row id, and which has these others.

    NaN, None, a masked value and an empty blob are stored as NULL.
    """
    types, words, strings = zip(*map(_described, columns), strict=True)
    firsts = starts_of(np.array([each.size for each in strings]))
    rows, most_bytes = types[0].size, 2 * MOST_VARINT_BYTES * (len(types) + 1)
    records = Blobs(
        np.empty(firsts[-1] + rows * most_bytes, np.uint8), np.zeros(rows + 1, np.int64)
    )
    _encode(np.stack(types), np.stack(words), np.concatenate(strings), firsts, records)
    return Blobs(records.content[: records.starts[-1]], records.starts)


def _described(column: Array | Blobs) -> tuple[Array, Array, Array]:
    """Return a column's serial types, its int64 words, and the bytes of its strings.

    A word holds a number's bits, or else the start of a string.
    """
    if isinstance(column, Blobs):
        lengths = np.diff(column.starts)
        return np.where(lengths, _BLOB + 2 * lengths, _NULL), column.starts[:-1], column.content
    if column.dtype == object:
        content, starts = Blobs.of([(text or "").encode() for text in column.tolist()])
        is_text = np.not_equal(column, np.array(None))
        return np.where(is_text, _TEXT + 2 * np.diff(starts), _NULL), starts[:-1], content
    numbers = np.asarray(column)
    with np.errstate(invalid="ignore"):
        words = numbers.astype(np.int64)
    types, is_null = np.full(words.size, _INTEGER), np.ma.getmaskarray(column)
    if numbers.dtype.kind == "f":  # a whole one takes less room as an integer, and reads the same
        is_whole, is_null = words == numbers, is_null | np.isnan(numbers)
        words = np.where(is_whole, words, numbers.astype(np.float64).view(np.int64))
        types = np.where(is_whole, _INTEGER, _FLOAT)
    return np.where(is_null, _NULL, types), words, np.empty(0, np.uint8)


@kernel
def _encode(types: Array, words: Array, strings: Array, firsts: Array, records: Blobs) -> None:
    """`types` and `words` are (columns, rows). `firsts` has each column's start in `strings`."""
    (columns, rows), (content, starts), at = types.shape, records, ZERO
    for row in range(rows):
        header = 1  # the row id is stored as NULL
        for column in range(columns):
            if types[column, row] == _INTEGER:
                types[column, row] = _narrowest_type(words[column, row])
            header += varint_bytes(types[column, row])
        header += varint_bytes(header + varint_bytes(header))  # its size counts itself
        at = put_varint(content, put_varint(content, at, header), ZERO)
        for column in range(columns):
            at = put_varint(content, at, types[column, row])
        for column in range(columns):
            kind, word = types[column, row], words[column, row]
            if kind < _BLOB:
                at = put_integer(content, at, word, _NUMBER_BYTES[kind])
            else:
                at = put_bytes(content, at, strings[firsts[column] + word :], (kind - _BLOB) // 2)
        starts[row + 1] = at


@inlined
def _narrowest_type(integer: int) -> int:
    kind, magnitude = 1, integer if integer >= 0 else ~integer
    while magnitude >> (8 * _NUMBER_BYTES[kind] - 1):
        kind += 1
    return kind


@inlined
def varint_bytes(number: int) -> int:
    """Return the size of a number at seven bits a byte."""
    size = 1
    while number >> 7 * size:
        size += 1
    return size


@inlined
def put_varint(content: Array, at: int, number: int) -> int:
    """Write a number at seven bits a byte, and return the position after it."""
    for later in range(varint_bytes(number) - 1, -1, -1):
        content[np.uint64(at)] = number >> 7 * later & 0x7F | (0x80 if later else 0)
        at += 1
    return at


@inlined
def put_integer(content: Array, at: int, number: int, size: int) -> int:
    """Write a big-endian integer, and return the position after it."""
    for place in range(size):
        content[np.uint64(at + place)] = number >> 8 * (size - 1 - place)
    return at + size


@inlined
def put_bytes(content: Array, at: int, source: Array, size: int) -> int:
    """Copy the first bytes of `source`, and return the position after them."""
    for place in range(size):
        content[np.uint64(at + place)] = source[place]
    return at + size
