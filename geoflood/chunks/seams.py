"""The pairs of cells that touch across the seams between chunks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout, Rim


def across_seams(
    layout: Layout, rims: Mapping[Index, Rim], connectivity: int
) -> Iterator[tuple[Array, Array]]:
    """Yield the rim values on both sides of each seam, and diagonally with 8 neighbours."""
    for near, far, (down, across) in (("bottom", "top", (1, 0)), ("right", "left", (0, 1))):
        seams: dict[Index, list[Index]] = defaultdict(list)  # by their first chunk
        first: dict[Index, Index] = {}
        sides: dict[Index | None, tuple[Array, Array]] = {}
        for y, x in layout:
            if (beyond := layout.neighbour((y, x), down, across)) and beyond in rims:
                first[y, x] = first.get((y - across, x - down), (y, x))
                seams[first[y, x]].append((y, x))
                sides[y, x] = getattr(rims[y, x], near), getattr(rims[beyond], far)
        for before in seams.values():
            pieces = [sides[index] for index in before]
            # Where a seam goes on across a joined border, its next cells touch diagonally.
            if onward := sides.get(layout.neighbour(before[-1], across, down)):
                pieces.append((onward[0][:1], onward[1][:1]))
            one, other = map(np.concatenate, zip(*pieces, strict=True))
            yield one, other
            if connectivity == 8:
                yield one[1:], other[:-1]
                yield one[:-1], other[1:]


def along_border(layout: Layout, rims: Mapping[Index, Rim]) -> Array:
    """Return the rim values on the raster's border."""
    sides = (zip(rims[index], layout.on_border(index), strict=True) for index in layout)
    found = [side for pairs in sides for side, on_border in pairs if on_border]
    return np.concatenate([rims[0, 0].top[:0], *found])  # a torus has none
