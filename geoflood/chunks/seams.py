"""The pairs of cells that touch across the seams between chunks."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np

from geoflood.chunks.layout import Index, Layout, Rim
from geoflood.grid import Array


def across_seams(
    layout: Layout, rims: Mapping[Index, Rim], connectivity: int
) -> Iterator[tuple[Array, Array]]:
    """Yield the rims' values on one side and on the other, seam by seam, corners included."""
    for near, far in (("bottom", "top"), ("right", "left")):
        lines = _lines_of_chunks(layout, along_rows=near == "bottom")
        for before, after in pairwise(lines):
            one, other = _join(rims, before, near), _join(rims, after, far)
            yield one, other
            if connectivity == 8:
                yield one[1:], other[:-1]
                yield one[:-1], other[1:]


def along_border(layout: Layout, rims: Mapping[Index, Rim]) -> Array:
    """The rims' values on the raster's border."""
    rows, columns = (_lines_of_chunks(layout, along_rows) for along_rows in (True, False))
    sides = zip((rows[0], rows[-1], columns[0], columns[-1]), Rim._fields, strict=True)
    return np.concatenate([_join(rims, line, side) for line, side in sides])


def _lines_of_chunks(layout: Layout, along_rows: bool) -> list[list[Index]]:
    rows, columns = map(range, layout.counts)
    if along_rows:
        return [[(row, column) for column in columns] for row in rows]
    return [[(row, column) for row in rows] for column in columns]


def _join(rims: Mapping[Index, Rim], line: list[Index], side: str) -> Array:
    return np.concatenate([getattr(rims[index], side) for index in line])
