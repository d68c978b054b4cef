"""Sum the ground of each catchment in one pass: its heights, slopes, place and streams."""

from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Joins, Layout
from geoflood.chunks.sweep import sampled, stream
from geoflood.georef.compass import NO_SINK
from geoflood.georef.grid import Grid
from geoflood.hydrology.catchments.delineation import Targets
from geoflood.hydrology.catchments.runs import Runs, runs_of
from geoflood.hydrology.flow.lengths import STEP_COLUMNS, steps_from
from geoflood.hydrology.streams.network import Network
from geoflood.kernels import forest
from geoflood.kernels.jit import inlined, kernel

# Heights, slopes and places are summed with each cell's area as its weight.
_SUMS = np.dtype(
    [(name, np.float64) for name in ("lowest", "highest", "height", "slope", "streams")]
    + [(name, np.complex128) for name in ("row", "column")]
)


class GroundSums(NamedTuple):
    """The sums of each catchment."""

    records: Array
    outlet_steps: Array  # the part of `streams` that leads on from the outlet cell
    joins: Joins

    def with_upstream(self, down: Array) -> "GroundSums":
        """Return the sums of the whole catchments. `down` is as in `forest`."""
        records, order = self.records.copy(), forest.upstream_first(down)
        order = order[down[order] != order]
        _add_parts(records, order, records, down[order].astype(np.int64))
        return self._replace(records=records)

    def of_the_ground(self, areas: Array, grid: Grid) -> dict[str, Array]:
        """Return the columns on the ground, for catchments of these areas."""
        sums = self.records
        means = sums["row"] / areas, sums["column"] / areas
        x, y = grid.position(*map(_mean_place, means, grid.shape, self.joins))
        return {
            "min_height": sums["lowest"].copy(),
            "mean_height": (sums["height"] / areas).clip(sums["lowest"], sums["highest"]),
            "max_height": sums["highest"].copy(),
            "mean_slope": sums["slope"] / areas,
            "centroid_x": x,
            "centroid_y": y,
        }

    @property
    def stream_lengths(self) -> Array:
        """The metres of stream above each outlet cell."""
        lengths: Array = self.records["streams"] - self.outlet_steps
        return lengths


class _Measures(NamedTuple):
    """What a chunk's cells measure."""

    areas: Array  # by row
    steps: Array  # by row, as from `Grid.step_lengths`
    rows: Array  # the place of each, as from `_places`
    columns: Array


def sum_ground(
    targets: Targets, heights: da.Array, slope: da.Array, network: Network
) -> GroundSums:
    """Compute the sums over each catchment's own cells."""
    grid, layout, ids = network.grid, Layout.of(targets.cells), targets.ids
    areas, steps, records = grid.cell_areas(), grid.step_lengths(), _no_sums(ids.size)
    rows, columns = map(_places, grid.shape, layout.joins)
    windows = {index: layout.window(index) for index in layout}
    own = {i: _Measures(areas[y], steps[y], rows[y], columns[x]) for i, (y, x) in windows.items()}

    def merge(_: Index, found: tuple[Array, Array]) -> None:
        _add_parts(found[1], np.arange(found[0].size), records, ids.searchsorted(found[0]))

    arrays = targets.cells, heights, slope, network.sinks
    stream("Summing catchments", _in_chunk, *arrays, consume=merge, per_chunk=own)
    outlets = targets.outlet_cells
    outlet_steps = steps_from(outlets, sampled(network.sinks, outlets), grid)
    # A puddle's spill point may lie in the next catchment.
    on_stream = np.flatnonzero(outlet_steps)
    outlet_steps[on_stream] *= sampled(targets.cells, outlets[on_stream]) == ids[on_stream]
    return GroundSums(records, outlet_steps, layout.joins)


def _places(size: int, is_joined: bool) -> Array:
    """Return the cell centres along an axis as complex numbers. A joined axis is a circle."""
    centres = np.arange(size) + 0.5 + 0j
    return np.exp(2j * np.pi * centres / size) if is_joined else centres


def _mean_place(means: Array, size: int, is_joined: bool) -> Array:
    """Convert means of `_places` to fractional rows or columns."""
    return np.angle(means) / (2 * np.pi) % 1 * size if is_joined else means.real


def _no_sums(count: int) -> Array:
    records = np.zeros(count, _SUMS)
    records["lowest"], records["highest"] = np.inf, -np.inf
    return records


def _in_chunk(_: Index, cells: Array, *chunks: Any) -> tuple[Array, Array]:
    (found, runs), (heights, slopes, stream_sinks, measures) = runs_of(cells), chunks
    parts = _no_sums(found.size)
    _add_cells(runs, heights, slopes, stream_sinks, measures, STEP_COLUMNS, parts, _no_sums(1))
    return found, parts


@kernel
def _add_cells(
    runs: Runs,
    heights: Array,
    slopes: Array,
    stream_sinks: Array,
    measures: _Measures,
    step_columns: Array,
    parts: Array,
    buffers: Array,
) -> None:
    own = buffers[0]
    for run in range(runs.rows.size):
        row, start, stop = runs.rows[run], runs.starts[run], runs.stops[run]
        lowest = highest = heights[row, start]
        height, slope, streams, columns = 0.0, 0.0, 0.0, 0j
        for column in range(start, stop):
            ground, sink = heights[row, column], stream_sinks[row, column]
            lowest, highest = min(lowest, ground), max(highest, ground)
            height, slope = height + ground, slope + slopes[row, column]
            columns += measures.columns[column]
            if sink != NO_SINK:
                streams += measures.steps[row, step_columns[sink]]
        area = measures.areas[row]
        own["lowest"], own["highest"], own["streams"] = lowest, highest, streams
        own["height"], own["slope"] = area * height, area * slope
        own["row"], own["column"] = area * (stop - start) * measures.rows[row], area * columns
        _add(own, parts[runs.parts[run]])


@kernel
def _add_parts(parts: Array, order: Array, wholes: Array, owners: Array) -> None:
    """Add the parts at `order` to the wholes at `owners`, in turn."""
    for at in range(order.size):
        _add(parts[order[at]], wholes[owners[at]])


@inlined
def _add(part: Any, whole: Any) -> None:
    whole["lowest"] = min(whole["lowest"], part["lowest"])
    whole["highest"] = max(whole["highest"], part["highest"])
    whole["height"] += part["height"]
    whole["slope"] += part["slope"]
    whole["streams"] += part["streams"]
    whole["row"] += part["row"]
    whole["column"] += part["column"]
