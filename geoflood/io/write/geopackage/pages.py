"""Fill empty SQLite tables by appending the pages of their B-trees to the file.

sqlite3 needs a Python object for each value, and holds the GIL while it binds them. That made large
tables the slowest part of a job, and further threads did not help. The format is that of "Database
File Format", sections 1.3 to 1.7, in SQLite's documentation.
"""

import math
from typing import BinaryIO

import numpy as np

from geoflood.array_types import Array
from geoflood.features.ragged import starts_of
from geoflood.io.write.geopackage.records import (
    MOST_VARINT_BYTES,
    Blobs,
    put_bytes,
    put_integer,
    put_varint,
    varint_bytes,
)
from geoflood.kernels.jit import ZERO, inlined, kernel

PAGE_BYTES = 4096
_LOCK_PAGE = 2**30 // PAGE_BYTES + 1  # which stays empty, since Windows locks its bytes
_RESERVED_AT, _PAGE_COUNT_AT = 20, 28  # in the file's header

# As int64, since a kernel's callees would compile again for each plain constant.
_BRANCH, _LEAF = np.array([5, 13])  # the kinds of page
_BRANCH_HEADER, _LEAF_HEADER, _COUNT_AT = np.array([12, 8, 3])
_POINTER, _LINK = np.array([2, 4])  # the bytes of a place in a page, and of a page's number


class PageFile:
    """A database that no connection has open, with pages of PAGE_BYTES and no auto-vacuum."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.usable = PAGE_BYTES - file.read(_RESERVED_AT + 1)[-1]  # the bytes of a page
        self._count = file.seek(0, 2) // PAGE_BYTES

    def next_numbers(self, count: int) -> Array:
        """Return the numbers that so many further pages would get."""
        numbers = np.arange(count + 1) + self._count + 1
        return np.delete(numbers, numbers == _LOCK_PAGE)[:count]

    def append(self, pages: Array) -> Array:
        """Write pages at the end, and return their numbers."""
        numbers = self.next_numbers(len(pages))
        before = int(numbers.searchsorted(_LOCK_PAGE))
        for part in (slice(before), slice(before, None)):
            if numbers[part].size:
                self.write(int(numbers[part][0]), pages[part])
        return numbers

    def write(self, number: int, pages: Array) -> None:
        """Write pages from this number on."""
        self._file.seek((number - 1) * PAGE_BYTES)
        self._file.write(pages.data)
        self._count = max(self._count, number - 1 + len(pages))

    def finish(self) -> None:
        """Record the file's new size."""
        self._file.seek(_PAGE_COUNT_AT)
        self._file.write(self._count.to_bytes(4))


class TableTree:
    """The B-tree of a table, built from the leaves up. It replaces the one page `root`."""

    def __init__(self, file: PageFile, root: int) -> None:
        self._file, self._root = file, root
        # The newest pages wait, since a level of one page is the root.
        self._waiting = _blank_pages(0)
        self._numbers: list[Array] = []  # of the level's pages
        self._last_ids: list[Array] = []  # the last row below each

    def append(self, ids: Array, records: Blobs) -> None:
        """Add one or more rows. Their ids must rise, also from call to call."""
        usable = self._file.usable
        kept = _kept_bytes(np.diff(records.starts), usable)
        links = self._overflow(records, kept)
        cells = kept.sum() + ids.size * (2 * MOST_VARINT_BYTES + _LINK + _POINTER)
        # Any two leaves in a row would overfill one.
        leaves = _blank_pages(2 * cells // (usable - _LEAF_HEADER) + 1)
        last_ids = np.empty(len(leaves), np.int64)
        count = _pack_leaves(ids, records, kept, links, usable, leaves, last_ids)
        self._numbers.append(self._file.append(self._waiting))
        self._waiting = leaves[:count]
        self._last_ids.append(last_ids[:count])

    def finish(self) -> None:
        """Write the branches, level by level up to the root."""
        if not self._last_ids:
            return
        usable, last_ids = self._file.usable, np.concatenate(self._last_ids)
        pages, written = self._waiting, self._numbers
        most = (usable - _BRANCH_HEADER) // (_POINTER + _LINK + MOST_VARINT_BYTES)
        while last_ids.size > 1:
            children = np.concatenate((*written, self._file.append(pages)))
            pages, written = _blank_pages(math.ceil(children.size / most)), []
            # Shared evenly, since a branch needs at least two.
            starts = np.arange(len(pages) + 1) * children.size // len(pages)
            _pack_branches(children, last_ids, starts, usable, pages)
            last_ids = last_ids[starts[1:] - 1]
        self._file.write(self._root, pages)

    def _overflow(self, records: Blobs, kept: Array) -> Array:
        """Write what the leaves do not keep, and return each record's link to it, or 0."""
        firsts, stops = records.starts[:-1] + kept, records.starts[1:]
        room, links = self._file.usable - _LINK, np.zeros(kept.size, np.int64)
        if (long := np.flatnonzero(firsts < stops)).size:
            chains = starts_of(-((firsts - stops)[long] // room))
            numbers, pages = self._file.next_numbers(chains[-1]), _blank_pages(chains[-1])
            _pack_chains(records.content, firsts[long], stops[long], numbers, room, pages)
            links[long] = self._file.append(pages)[chains[:-1]]
        return links


def _blank_pages(count: int) -> Array:
    return np.zeros((count, PAGE_BYTES), np.uint8)


def _kept_bytes(sizes: Array, usable: int) -> Array:
    """Return how much of each record stays in its leaf. The format prescribes these sums."""
    least, most = (usable - 12) * 32 // 255 - 23, usable - 35
    beside_full_pages = least + (sizes - least) % (usable - _LINK)
    of_long = np.where(beside_full_pages <= most, beside_full_pages, least)
    return np.where(sizes <= most, sizes, of_long)


@inlined
def _add_cell(page: Array, kind: int, count: int, start: int) -> None:
    """Register the page's `count`th cell. Cells grow from the end, and pointers from the front."""
    header = _LEAF_HEADER if kind == _LEAF else _BRANCH_HEADER
    page[0] = kind
    put_integer(page, put_integer(page, _COUNT_AT, count, _POINTER), start, _POINTER)
    put_integer(page, header + _POINTER * (count - 1), start, _POINTER)


@kernel
def _pack_leaves(
    ids: Array, records: Blobs, kept: Array, links: Array, usable: int, pages: Array, lasts: Array
) -> int:
    """Fill pages in turn, set the last id in each, and return how many were used."""
    (content, starts), number, count, start = records, ZERO, ZERO, usable
    for row in range(ids.size):
        size, link = starts[row + 1] - starts[row], _LINK if links[row] else ZERO
        cell = varint_bytes(size) + varint_bytes(ids[row]) + kept[row] + link
        if start - cell < _LEAF_HEADER + _POINTER * (count + 1):
            number, count, start = number + 1, ZERO, usable
        page, count, start, lasts[number] = pages[number], count + 1, start - cell, ids[row]
        at = put_varint(page, put_varint(page, start, size), ids[row])
        put_integer(page, put_bytes(page, at, content[starts[row] :], kept[row]), links[row], link)
        _add_cell(page, _LEAF, count, start)
    return int(number + 1)


@kernel
def _pack_branches(
    children: Array, last_ids: Array, starts: Array, usable: int, pages: Array
) -> None:
    """Give each page its range of the children. The last of them stands in the header."""
    for number in range(len(pages)):
        page, first, last, start = pages[number], starts[number], starts[number + 1] - 1, usable
        for child in range(first, last):
            start -= _LINK + varint_bytes(last_ids[child])
            put_varint(page, put_integer(page, start, children[child], _LINK), last_ids[child])
            _add_cell(page, _BRANCH, child - first + 1, start)
        put_integer(page, _LEAF_HEADER, children[last], _LINK)


@kernel
def _pack_chains(
    content: Array, firsts: Array, stops: Array, numbers: Array, room: int, pages: Array
) -> None:
    """Spread each range of `content` over pages that start with a link to the next, or 0."""
    place = 0
    for chain in range(firsts.size):
        for first in range(firsts[chain], stops[chain], room):
            page, left = pages[place], stops[chain] - first
            place += 1
            at = put_integer(page, ZERO, numbers[place] if left > room else ZERO, _LINK)
            put_bytes(page, at, content[first:], min(left, room))
