"""The voids: nodata, joined by 8 neighbours, that does not reach the border."""

from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.chunks.halo import neighbours, with_halo
from geoflood.chunks.layout import Index, Layout, mark_sides
from geoflood.chunks.lazy import map_chunks
from geoflood.chunks.sweep import sweep
from geoflood.grid import Array, Grid
from geoflood.hydrology.regions import Least, RimParts, least_in_regions
from geoflood.kernels.regions import label_regions

_NO_VOID = -np.inf  # stands for the lowest neighbour of nodata that reaches the border


class Voids(NamedTuple):
    total: int
    filled: da.Array  # lazy: the heights, and in each void that of its lowest neighbour


def find_voids(heights: da.Array) -> Voids:
    """Does its work when called."""
    layout, padded = Layout.of(heights), with_halo(heights, np.nan)
    chunks = sweep("Looking for voids", partial(_survey, layout), padded)
    lowest = least_in_regions(layout, {index: parts for index, (parts, _) in chunks.items()}, 8)
    total = sum(inland for _, inland in chunks.values())
    total += sum(int((each.ranks[each.is_own] > _NO_VOID).sum()) for each in lowest.values())
    return Voids(total, map_chunks("voids", _fill, lowest, padded, dtype=heights.dtype))


def _label(padded: Array) -> tuple[Array, Array]:
    """The labels of the nodata, and each one's lowest neighbour."""
    missing = np.isnan(padded[1:-1, 1:-1])
    labels, count = label_regions(missing, 8)
    lowest = np.full(count + 1, np.inf, padded.dtype)
    for heights in neighbours(padded, Grid((1, 1)).offsets(8)) if count else ():
        shore = missing & ~np.isnan(heights)
        np.minimum.at(lowest, labels[shore], heights[shore])
    return labels, lowest + 0  # which turns -0 into 0


def _survey(layout: Layout, index: Index, padded: Array) -> tuple[RimParts, int]:
    labels, lowest = _label(padded)
    lowest[labels[mark_sides(labels, layout.on_border(index))]] = _NO_VOID
    parts = RimParts.of(labels, lowest[1:, None])
    return parts, lowest.size - 1 - parts.labels.size


def _fill(across_seams: Least, padded: Array) -> Array:
    labels, lowest = _label(padded)
    lowest[across_seams.labels] = across_seams.ranks[:, 0]
    lowest[np.isinf(lowest)] = np.nan
    heights = padded[1:-1, 1:-1]
    return np.where(labels > 0, lowest[labels], heights) if lowest.size > 1 else heights
