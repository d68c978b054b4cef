"""Warn of culverts that were probably not meant as they were drawn."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.reservation import reserve_for_features
from geoflood.errors import warn
from geoflood.hydrology.conditioning.culvert_beds import Cuts
from geoflood.kernels.union_find import connected_sets

_DEEP_METRES = 10
_MOST_NAMED = 10
_BYTES_A_LINE = 500


class Lines(NamedTuple):
    """The culverts of one batch."""

    source: str
    numbers: Array  # for each shape: that of its feature in the source
    shapes: Array  # those that have a line
    ends: Array  # (lines, 2, 3): the row, the column and the ground's height at both ends


def warn_of_joints(batches: Sequence[Lines]) -> None:
    """Warn of separate lines that join end to end above all their other ends."""
    total = sum(batch.shapes.size for batch in batches)
    reserve_for_features(f"{total:,} culverts", total * _BYTES_A_LINE)
    ends = np.concatenate([batch.ends for batch in batches])
    known = np.flatnonzero(np.isfinite(ends).all(axis=(1, 2)))
    places = np.floor(ends[known, :, :2]).astype(np.int64) @ (1 << 32, 1)
    in_order = np.sort(places, axis=None)
    joins = np.isin(places, in_order[1:][np.diff(in_order) == 0]).any(axis=1)
    known, ends = known[joins], ends[known[joins]].reshape(-1, 3)
    _, cells, counts = np.unique(places[joins].ravel(), return_inverse=True, return_counts=True)
    chains, count = connected_sets(counts.size, cells[::2], cells[1::2])
    chain, is_free = chains[cells], counts[cells] == 1
    lows, highs = np.full((count, 3), np.inf), np.full((count, 3), -np.inf)
    np.minimum.at(lows, chain[is_free], ends[is_free])
    np.maximum.at(highs, chain[is_free], ends[is_free])
    # Twin pipes share a cell too, but their other ends lie side by side.
    low, high = lows[chain], highs[chain]
    is_between = _distance(low, high) > np.minimum(_distance(ends, low), _distance(ends, high))
    blocked = known[np.flatnonzero(~is_free & is_between & (ends[:, 2] > high[:, 2])) // 2]
    if blocked.size:
        lines = np.concatenate([_keys(at, each.shapes) for at, each in enumerate(batches)])
        warn(
            f"Of the culverts, {_named(batches, lines[blocked])} join on ground "
            "above their other ends, and each was cut alone, so no water passes; draw them as one "
            "line."
        )


def _keys(batch: int, shapes: Array) -> Array:
    """Return one integer for each of a batch's shapes, which sorts by batch and then by shape."""
    return shapes.astype(np.int64) + (batch << 32)


def _distance(one: Array, other: Array) -> Array:
    distance: Array = np.hypot(*(one - other)[:, :2].T)
    return distance


def doubtful_lines(batch: int, shapes: Array, cuts: Cuts, metres: float) -> tuple[Array, Array]:
    """Return the keys of the lines that cut deep, and of those that cut a wall.

    `shapes` has the shape of each run, and `metres` is per height unit.
    """
    is_deep = cuts.depths * metres > _DEEP_METRES
    return _keys(batch, shapes[is_deep]), _keys(batch, shapes[cuts.opens_wall])


def warn_of_cuts(batches: Sequence[Lines], doubtful: Sequence[tuple[Array, Array]]) -> None:
    """Warn of the `doubtful_lines` of all chunks."""
    faults = (
        f"cuts over {_DEEP_METRES} m into the ground, and so leaves a canyon",
        "lowers the cells of a wall, and so opens that from top to bottom",
    )
    for at, fault in enumerate(faults):
        if lines := [found[at] for found in doubtful if found[at].size]:
            warn(
                f"A culvert {fault} ({_named(batches, np.concatenate(lines))}); if that is not "
                "meant, shorten or remove it."
            )


def _named(batches: Sequence[Lines], keys: Array) -> str:
    """Return the features of some lines, for a message."""
    of_batch, shapes = np.divmod(np.sort(keys), 1 << 32)
    features = [
        (batch.source, number)
        for at, batch in enumerate(batches)
        for number in np.unique(batch.numbers[shapes[of_batch == at]]).tolist()
    ]
    by_source: dict[str, list[str]] = {}
    for source, number in features[:_MOST_NAMED]:
        by_source.setdefault(source, []).append(str(number))
    named = (f"feature{'s' * (len(n) > 1)} {', '.join(n)} of {s}" for s, n in by_source.items())
    more = len(features) - _MOST_NAMED
    return " and ".join([*named, *[f"{more:,} more"] * (more > 0)])
