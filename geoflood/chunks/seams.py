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
        for y, x in layout:
            if (y + down, x + across) in rims:
                first[y, x] = first.get((y - across, x - down), (y, x))
                seams[first[y, x]].append((y, x))
        for before in seams.values():
            one = np.concatenate([getattr(rims[index], near) for index in before])
            other = np.concatenate([getattr(rims[y + down, x + across], far) for y, x in before])
            yield one, other
            if connectivity == 8:
                yield one[1:], other[:-1]
                yield one[:-1], other[1:]


def along_border(layout: Layout, rims: Mapping[Index, Rim]) -> Array:
    """Return the rim values on the raster's border."""
    sides = (zip(rims[index], layout.on_border(index), strict=True) for index in layout)
    return np.concatenate([side for pairs in sides for side, on_border in pairs if on_border])
