"""Sum cells into the parts of puddles that one chunk holds, and parts into whole puddles."""

from typing import Any

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.jit import inlined, kernel
from geoflood.kernels.labelling import LabelledRuns
from geoflood.kernels.positions import CellPositions

# `first` and `nearest` are ranks in reading order. `nearest` has the fewest steps across the flat.
PUDDLE = np.dtype(
    [(name, np.int64) for name in ("first", "nearest", "cells")]
    + [(name, np.float64) for name in ("level", "max_depth", "area", "volume")]
    + [(name, np.int32) for name in ("steps", "sink")]
)


@inlined
def _absorb(whole: Any, part: Any) -> None:
    empty = whole["cells"] == 0
    if empty or part["first"] < whole["first"]:
        whole["first"], whole["level"] = part["first"], part["level"]
    if empty or (part["steps"], part["nearest"]) < (whole["steps"], whole["nearest"]):
        whole["steps"], whole["nearest"] = part["steps"], part["nearest"]
        whole["sink"] = part["sink"]
    whole["max_depth"] = max(whole["max_depth"], part["max_depth"])
    whole["cells"] += part["cells"]
    whole["area"] += part["area"]
    whole["volume"] += part["volume"]


def sum_cells(
    runs: LabelledRuns,
    filled: Array,
    depth: Array,
    steps: Array,
    sinks: Array,
    at: CellPositions,
    parts: Array,
) -> None:
    """Add each labelled cell to `parts[label - 1]`, (labels,) PUDDLE, which start as zeros.

    The four rasters are (rows, columns): float, float, int32 and uint8.
    """
    _sum_cells(runs, filled, depth, steps, sinks, at, parts, np.empty(1, PUDDLE))


@kernel
def _sum_cells(
    runs: LabelledRuns,
    filled: Array,
    depth: Array,
    steps: Array,
    sinks: Array,
    at: CellPositions,
    parts: Array,
    buffers: Array,
) -> None:
    cell = buffers[0]
    for run, label in enumerate(runs.labels):
        row, first = divmod(np.uint32(runs.starts[run]), np.uint32(depth.shape[1]))
        for column in range(first, first + runs.stops[run] - runs.starts[run]):
            cell["first"] = cell["nearest"] = at.rows[row] + at.columns[column]
            cell["level"], cell["max_depth"] = filled[row, column], depth[row, column]
            cell["cells"], cell["area"] = 1, at.areas[row]
            cell["volume"] = at.areas[row] * depth[row, column]
            cell["steps"], cell["sink"] = steps[row, column], sinks[row, column]
            _absorb(parts[label - 1], cell)


@kernel
def sum_parts(parts: Array, owners: Array, puddles: Array) -> None:
    """Add each part to `puddles[owner]`, which start as zeros. `owners` is (parts,) int64."""
    for number in range(parts.size):
        _absorb(puddles[owners[number]], parts[number])
