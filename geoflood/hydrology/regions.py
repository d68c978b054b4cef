"""Join the regions that chunks labelled alone into the regions of the whole map."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from geoflood.chunks.layout import Index, Layout, Rim
from geoflood.chunks.seams import across_seams, along_border
from geoflood.grid import Array
from geoflood.kernels.union_find import connected_sets


class Regions(NamedTuple):
    of_part: dict[Index, Array]  # for each chunk, the region of each of its labels from 1 on
    total: int
    on_border: Array  # the regions that touch the raster's border


def join_regions(
    layout: Layout, labelled: Mapping[Index, tuple[Rim, int]], connectivity: int
) -> Regions:
    """`labelled` has the labels on each chunk's rim, and how many labels it has."""
    rims, spans, parts = {}, {}, 0
    for index, (rim, count) in labelled.items():
        rims[index] = Rim(*(np.where(side, side + np.int64(parts - 1), -1) for side in rim))
        spans[index] = slice(parts, parts + count)
        parts += count
    pairs = [np.empty((2, 0), np.int64)]
    for one, other in across_seams(layout, rims, connectivity):
        changes = (np.diff(one, prepend=-1) | np.diff(other, prepend=-1)) != 0
        pairs.append(np.stack((one, other))[:, changes & (one >= 0) & (other >= 0)])
    regions, total = connected_sets(parts, *np.concatenate(pairs, axis=1))
    border = along_border(layout, rims)
    of_part = {index: regions[span] for index, span in spans.items()}
    return Regions(of_part, total, np.unique(regions[border[border >= 0]]))
