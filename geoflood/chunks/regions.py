"""Merge the labels of single chunks into connected regions of the whole raster."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geoflood.array_types import Array
from geoflood.chunks.gaps import gap_groups
from geoflood.chunks.layout import OUTWARD, Index, Layout, Rim
from geoflood.chunks.seams import across_seams
from geoflood.kernels.union_find import connected_sets


class Regions(NamedTuple):
    """The map from the chunks' labels to the raster's regions."""

    of_part: dict[Index, Array]  # for each chunk, the region of each of its labels from 1 on
    total: int


def join_regions(
    layout: Layout, labelled: Mapping[Index, tuple[Rim, int]], connectivity: int
) -> Regions:
    """Merge labels across the seams. `labelled` has each chunk's rim labels and label count."""
    rims, spans, parts = {}, {}, 0
    for index, (rim, count) in labelled.items():
        rims[index] = Rim(*(np.where(side, side + np.int64(parts - 1), -1) for side in rim))
        spans[index] = slice(parts, parts + count)
        parts += count
    pairs = [_across_gaps(layout, rims)]
    for one, other in across_seams(layout, rims, connectivity):
        changes = (np.diff(one, prepend=-1) | np.diff(other, prepend=-1)) != 0
        pairs.append(np.stack((one, other))[:, changes & (one >= 0) & (other >= 0)])
    regions, total = connected_sets(parts, *np.concatenate(pairs, axis=1))
    of_part = {index: regions[span] for index, span in spans.items()}
    return Regions(of_part, total)


def _across_gaps(layout: Layout, rims: Mapping[Index, Rim]) -> Array:
    """Return the (2, pairs) labels of nodata that are connected through a gap."""
    groups, first, pairs = gap_groups(layout), {}, []  # type: ignore[var-annotated]
    for index, rim in rims.items():
        for side, step in zip(rim, OUTWARD, strict=True):
            facing = layout.neighbour(index, *step)
            if facing and groups[facing] and side[0] >= 0:
                pairs.append((side[0], first.setdefault(groups[facing], side[0])))
    return np.array(pairs, np.int64).reshape(-1, 2).T


class RimParts(NamedTuple):
    """The labels on a chunk's rim. Only these leave the task, since the others may be many."""

    rim: Rim  # numbered anew
    labels: Array
    ranks: Array  # (labels, keys), which compare as tuples do

    @classmethod
    def of(cls, labels: Array, ranks: Array, also: ArrayLike = 0) -> "RimParts":
        """Select the rim's labels, and those in `also`. `ranks` has a row for each label from 1."""
        rim = Rim.of(labels)
        found = np.union1d(np.append(also, 0), np.concatenate(rim))
        renumbered = Rim(*(found.searchsorted(side).astype(np.int32) for side in rim))
        return cls(renumbered, found[1:], ranks[found[1:] - 1])


class RegionMinima(NamedTuple):
    """For each of a chunk's `RimParts`, the least rank in its whole region."""

    labels: Array
    ranks: Array
    is_own: Array  # true for just one part of each region


def region_minima(
    layout: Layout, parts: Mapping[Index, RimParts], connectivity: int
) -> dict[Index, RegionMinima]:
    """Return the least rank of each region, for every chunk that has a part of it."""
    labelled = {index: (each.rim, each.labels.size) for index, each in parts.items()}
    of_part = join_regions(layout, labelled, connectivity).of_part
    regions = np.concatenate(list(of_part.values()))
    ranks = np.concatenate([each.ranks for each in parts.values()])
    order = np.lexsort((*ranks.T[::-1], regions))
    winners = order[np.diff(regions[order], prepend=-1) != 0][regions]
    cuts = np.cumsum([each.labels.size for each in parts.values()])[:-1]
    shares = np.split(ranks[winners], cuts), np.split(winners == np.arange(regions.size), cuts)
    return {i: RegionMinima(parts[i].labels, *own) for i, *own in zip(parts, *shares, strict=True)}
