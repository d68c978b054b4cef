"""Warn of earthworks that do nothing, or far more than was likely meant."""

import numpy as np

from geoflood.array_types import Array
from geoflood.errors import warn
from geoflood.hydrology.conditioning.earthworks.works import Works

_DOUBTFUL_METRES = 20
_MOST_NAMED = 3
_INSTEAD = {"raise_to": "raise_by", "lower_to": "lower_by"}


def warn_of_doubts(works: Works, tallies: Array, metres: float) -> None:
    """Name the works that changed no cell, and those whose level is far from all their ground."""
    numbers, is_idle = works.numbers, tallies["area"] == 0
    gaps = np.fmax(numbers["raise_to"] - tallies["high"], tallies["low"] - numbers["lower_to"])
    is_far = (gaps * metres > _DOUBTFUL_METRES) & np.isfinite(gaps)
    for rows, one, several in (
        (np.flatnonzero(is_idle), "changes", "change"),
        (np.flatnonzero(is_far), "moves", "move"),
    ):
        if not rows.size:
            continue
        what = "nothing" if one == "changes" else f"all the ground by over {_DOUBTFUL_METRES} m"
        named = [_with_cause(works, row, tallies[row]) for row in rows[:_MOST_NAMED]]
        named += [f"and {rows.size - _MOST_NAMED:,} more"] * (rows.size > _MOST_NAMED)
        levels = [name for name in _INSTEAD if np.isfinite(gaps[rows] + numbers[name][rows]).any()]
        advice = (
            f" A {' or '.join(levels)} is a level in the DEM's height unit; to measure from the "
            f"ground, give {' or '.join(map(_INSTEAD.__getitem__, levels))}."
        )
        warn(
            f"Of the earthworks, {rows.size:,} {one if rows.size == 1 else several} {what}: "
            f"{'; '.join(named)}.{advice * bool(levels)}"
        )


def _with_cause(works: Works, row: int, tally: np.void) -> str:
    if tally["low"] > tally["high"]:
        return f"{works.name_of(row)} touches no cell with data"
    given = ((name, column[row]) for name, column in works.numbers.items() if "_" in name)
    amounts = " and ".join(f"{name} {value:g}" for name, value in given if not np.isnan(value))
    ground = " to ".join(dict.fromkeys(f"{tally[end]:.6g}" for end in ("low", "high")))
    return f"{works.name_of(row)} has {amounts}, on ground at {ground}"
