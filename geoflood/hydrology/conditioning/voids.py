"""Find and fill voids: 8-connected nodata that does not reach the border."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.gaps import without_inner_gaps
from geoflood.chunks.halo import with_halo
from geoflood.chunks.layout import Index, Layout, Rim
from geoflood.chunks.lazy import cellwise, map_chunks, with_gaps_of
from geoflood.chunks.regions import RegionMinima, RimParts, region_minima
from geoflood.chunks.sweep import sweep
from geoflood.georef.grid import compass_offsets
from geoflood.kernels.labelling import label_regions
from geoflood.kernels.neighbours import lowest_neighbours

_NO_VOID = -np.inf  # the rank of nodata that reaches the border
Labelling = Callable[[Array], tuple[Array, Array]]
"""Returns a chunk's labels of nodata, and a rank for each from 0 on."""


class Voids(NamedTuple):
    """The number of voids, and their mask."""

    total: int
    cells: da.Array  # lazy, and true in them


def find_voids(heights: da.Array, outside: da.Array | None) -> Voids:
    """Find the voids. Cells `outside` a clip area count as beyond the border."""
    total, ranks = _join(heights, _unranked, heights, outside)
    return Voids(total, map_chunks("voids", _mark, ranks, heights, dtype=np.bool_))


def fill_voids(heights: da.Array, outside: da.Array | None) -> da.Array:
    """Return the heights with each void at the height of its lowest neighbour."""
    heights = with_gaps_of(without_inner_gaps(Layout.of(heights)), heights)
    padded = with_halo(heights, np.nan)
    _, lowest = _join(heights, _by_lowest_neighbour, padded, outside)
    return map_chunks("voids", _fill, lowest, padded, dtype=heights.dtype)


def mark_filled(heights: da.Array, original: da.Array) -> da.Array:
    """Return True where `fill_voids` gave heights to the original's nodata."""
    return cellwise(np.logical_and, cellwise(np.isfinite, heights), cellwise(np.isnan, original))


def dry_voids(heights: da.Array, voids: da.Array, filled: da.Array) -> da.Array:
    """Return the heights with the voids raised to the filled surface."""
    return cellwise(np.where, voids, filled, heights)


def _join(
    heights: da.Array, label: Labelling, chunks: da.Array, outside: da.Array | None
) -> tuple[int, dict[Index, RegionMinima]]:
    layout = Layout.of(heights)
    arrays = [chunks] if outside is None else [chunks, outside]
    found = sweep("Looking for voids", partial(_survey, layout, label), *arrays)
    least = region_minima(layout, {index: parts for index, (parts, _) in found.items()}, 8)
    on_rims = sum(int((each.ranks[each.is_own] > _NO_VOID).sum()) for each in least.values())
    return on_rims + sum(inland for _, inland in found.values()), least


def _survey(
    layout: Layout, label: Labelling, index: Index, chunk: Array, *outside: Array
) -> tuple[RimParts, int]:
    labels, ranks = label(chunk)
    for side, on_border in zip(Rim.of(labels), layout.on_border(index), strict=True):
        ranks[side * on_border] = _NO_VOID
    for cut_away in outside:
        ranks[labels[cut_away]] = _NO_VOID
    parts = RimParts.of(labels, ranks[1:, None], also=np.flatnonzero(ranks == _NO_VOID))
    return parts, ranks.size - 1 - parts.labels.size


def _unranked(heights: Array) -> tuple[Array, Array]:
    labels, count = label_regions(np.isnan(heights), 8)
    return labels, np.zeros(count + 1)


def _by_lowest_neighbour(padded: Array) -> tuple[Array, Array]:
    missing = np.isnan(padded[1:-1, 1:-1])
    labels, count = label_regions(missing, 8)
    lowest = np.full(count + 1, np.inf, padded.dtype)
    if count:
        around = lowest_neighbours(padded, compass_offsets(8))
        shore = np.flatnonzero(missing & (around < np.inf))
        np.minimum.at(lowest, labels.take(shore), around.take(shore))
    return labels, lowest + 0  # which turns -0 into 0


def _mark(across_seams: RegionMinima, heights: Array) -> Array:
    outer = across_seams.labels[across_seams.ranks[:, 0] == _NO_VOID]
    if not outer.size:
        return np.isnan(heights)
    labels, ranks = _unranked(heights)
    ranks[0] = ranks[outer] = _NO_VOID
    return (ranks > _NO_VOID).take(labels)


def _fill(across_seams: RegionMinima, padded: Array) -> Array:
    labels, lowest = _by_lowest_neighbour(padded)
    lowest[across_seams.labels] = across_seams.ranks[:, 0]
    lowest[np.isinf(lowest)] = np.nan
    heights = padded[1:-1, 1:-1].copy()
    missing = np.flatnonzero(np.isnan(heights))
    heights.put(missing, lowest[labels.take(missing)])
    return heights
