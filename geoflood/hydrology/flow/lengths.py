"""The lengths of flow paths, in metres on the ground."""

from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.lazy import map_chunks
from geoflood.georef.grid import Grid, sink_codes
from geoflood.hydrology.flow.paths import FlowPaths
from geoflood.kernels.jit import kernel

STEP_COLUMNS = np.zeros(256, np.uint8)
"""For each D8 code, its column in `Grid.step_lengths`. Outlets and nodata take no step."""
STEP_COLUMNS[sink_codes(8)] = np.log2(sink_codes(8)) + 1


class FlowLengths(NamedTuple):
    """Flow paths with their lengths."""

    paths: FlowPaths
    cells: da.Array  # float64: from each cell's centre to that of its path's end
    after_crossings: Array  # from the cell that each enters, to the next such cell or the end


def flow_lengths(paths: FlowPaths, grid: Grid) -> FlowLengths:
    """Measure the paths. The seams are solved now, the chunks lazily."""
    by_row = paths.layout.rows_by_chunk(grid.step_lengths())
    steps = map_chunks("steps", _steps, by_row, paths.sinks, dtype=float)
    return FlowLengths(paths, *paths.sum_to_ends("Measuring flow paths", steps))


def steps_from(cells: Array, sinks: Array, grid: Grid) -> Array:
    """Return the metres from some cells, as flat indices, to those that their D8 codes point at."""
    metres: Array = grid.step_lengths()[cells // grid.shape[1], STEP_COLUMNS[sinks]]
    return metres


def _steps(by_row: Array, sinks: Array) -> Array:
    steps = np.empty(sinks.shape)
    _look_up_steps(sinks, STEP_COLUMNS, by_row, steps)
    return steps


@kernel
def _look_up_steps(sinks: Array, columns: Array, by_row: Array, steps: Array) -> None:
    for row in range(len(sinks)):
        codes, lengths, found = sinks[row], by_row[row], steps[row]
        for at in range(codes.size):
            found[at] = lengths[columns[codes[at]]]
