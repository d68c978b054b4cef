"""The stream network: traced chunk by chunk, and joined and ordered as a table.

A segment runs from a source or a junction to just before the next junction, or to its outlet. It is
a reach unless it starts in an outlet. A stretch is the part of a segment between two seams.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.halo import with_halo
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.lazy import cellwise, map_chunks
from geoflood.chunks.reservation import reserve_memory
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import sweep
from geoflood.features.layers import Columns
from geoflood.georef.compass import NO_SINK
from geoflood.georef.grid import Grid
from geoflood.hydrology.fill.sea import on_land
from geoflood.hydrology.flow.paths import FlowPaths
from geoflood.hydrology.streams.tracing import strahler, trace_stretches
from geoflood.kernels import forest
from geoflood.spec.units import Measure

_ROUNDING = 1e-9
_BYTES_A_STRETCH = 250


class Stretches(NamedTuple):
    """The stretches of stream, as columns. Cells are flat indices in the raster."""

    first: Array
    last: Array
    after: Array  # the last cell's sink, or that cell itself if it is an outlet
    continues: Array
    cells: Array  # how many it has
    length: Array  # as far as `after`
    top: Array  # the first cell's level
    bottom: Array  # and the last one's
    upstream: Array


@dataclass(frozen=True)
class Network:
    """The stream cells, and the reaches that they form."""

    grid: Grid
    paths: FlowPaths  # from all cells, as far as the outlets
    sinks: da.Array  # NO_SINK off the streams
    upstream: da.Array  # each cell's upstream area in m²
    table: Columns
    last_cells: Array  # by reach: the last of its own
    end_cells: Array  # and the one in which its line ends
    cell_counts: Array  # of its own
    mouths: Array  # the stream cells that are outlets, in reading order
    # For each chunk's stretches: the id of the reach or 0, its cells before them, and the order.
    ids: dict[Index, Array]
    offsets: dict[Index, Array]
    orders: dict[Index, Array]

    @property
    def stats(self) -> dict[str, float]:
        """The statistics for the summary."""
        return {
            "reaches": self.table["id"].size,
            "stream_length_m": float(self.table["length_m"].sum()),
            "highest_order": max(int(orders.max(initial=0)) for orders in self.orders.values()),
        }

    @property
    def is_stream(self) -> da.Array:
        """True for the stream cells."""
        return cellwise(np.not_equal, self.sinks, NO_SINK)

    def rasterize(self, by_stretch: dict[Index, Array]) -> da.Array:
        """Return a lazy raster with each stream cell's stretch value, and 0 elsewhere."""
        paint, dtype = partial(_paint, self.grid.steps_by_code()), by_stretch[0, 0].dtype
        return map_chunks("streams", paint, by_stretch, with_halo(self.sinks, NO_SINK), dtype=dtype)


class Drained(NamedTuple):
    """Each cell's upstream area. Equal cells are counted, since counts are exact."""

    units: da.Array
    square_metres: float  # per unit

    @property
    def areas(self) -> da.Array:
        """The upstream areas in m²."""
        return cellwise(np.multiply, *self)


def sum_upstream(paths: FlowPaths, land: da.Array, areas: Array) -> Drained:
    """Sum the land along the paths. `areas` has the area of each row's cells."""
    unit = float(areas[0]) if np.ptp(areas) == 0 else 1.0
    return Drained(paths.carry_down("Summing upstream", on_land(land, areas / unit)), unit)


def find_network(
    paths: FlowPaths, drained: Drained, land: da.Array, filled: da.Array, least: Measure, grid: Grid
) -> Network:
    """Trace the streams: the cells with an upstream area of at least `least`."""
    sinks, layout, store = paths.sinks, paths.layout, ChunkStore()
    is_stream = _is_stream(paths, drained, land, least, grid)
    keep = partial(_keep_streams, store, drained.square_metres)
    sweep("Finding streams", keep, sinks, is_stream, drained.units)
    stream_sinks = store.to_dask("streams", layout, np.uint8, blank=NO_SINK)
    traced = ChunkStore()
    measure = partial(_measure, store, traced, layout, grid.steps_by_code())
    lengths = layout.rows_by_chunk(grid.step_lengths())
    counts = sweep(
        "Tracing streams", measure, with_halo(stream_sinks, NO_SINK), filled, per_chunk=lengths
    )
    *cuts, count = np.cumsum(list(counts.values())).tolist()
    reserve_memory(f"{count:,} stretches of stream", count * _BYTES_A_STRETCH)
    stretches = Stretches(
        *map(np.concatenate, zip(*map(traced.get_last_time, layout), strict=True))
    )
    table, by_reach, by_stretch = _join(stretches, grid)
    ids, offsets, orders = (dict(zip(layout, np.split(x, cuts), strict=True)) for x in by_stretch)
    mouths = stretches.last[stretches.after == stretches.last]
    mouths = mouths[np.argsort(grid.reading_order(mouths))]
    return Network(
        grid,
        paths,
        stream_sinks,
        drained.areas,
        table,
        *by_reach,
        mouths,
        ids,
        offsets,
        orders,
    )


def _is_stream(
    paths: FlowPaths, drained: Drained, land: da.Array, least: Measure, grid: Grid
) -> da.Array:
    """Return which cells drain at least `least`."""
    if least.in_cells and np.ptp(grid.cell_areas()):
        drained = sum_upstream(paths, land, np.ones(grid.shape[0]))
    limit = (
        least.amount if least.in_cells else least.amount * (1 - _ROUNDING) / drained.square_metres
    )
    return cellwise(np.greater_equal, drained.units, limit)


def _keep_streams(store: ChunkStore, unit: float, index: Index, *chunks: Array) -> None:
    sinks, is_stream, drained = chunks
    cells, stream_sinks = np.flatnonzero(is_stream), np.full(sinks.shape, NO_SINK, np.uint8)
    stream_sinks.put(cells, sinks.take(cells))
    store.put(index, stream_sinks, cells.astype(np.int32), drained.take(cells) * unit)


def _measure(
    store: ChunkStore,
    traced: ChunkStore,
    layout: Layout,
    steps: Array,
    index: Index,
    *chunks: Array,
) -> int:
    """Store a chunk's `Stretches` in `traced`, and return their number."""
    (sinks, filled, step_lengths), (_, in_order, upstream) = chunks, store.get(index, mapped=True)
    cells, starts, continues = trace_stretches(sinks, steps)
    rows, columns = np.divmod(cells, filled.shape[1])
    codes = sinks[rows + 1, columns + 1]
    direction = np.frexp(codes.astype(np.float32))[1]  # 0 for an outlet, and 1 to 8 for the codes
    lengths = np.add.reduceat(step_lengths[rows, direction], starts[:-1])
    first, last = cells[starts[:-1]], cells[starts[1:] - 1]
    ends = layout.in_raster(index, last)
    after = layout.cells_at(*np.divmod(ends, layout.shape[1]) + steps[codes[starts[1:] - 1]].T)
    levels = filled.take(first), filled.take(last)
    where = layout.in_raster(index, first), ends, after
    drained = upstream[in_order.searchsorted(last)]
    traced.put(index, *Stretches(*where, continues, np.diff(starts), lengths, *levels, drained))
    return first.size


def _join(
    stretches: Stretches, grid: Grid
) -> tuple[Columns, tuple[Array, Array, Array], tuple[Array, ...]]:
    """Return the table of reaches, and the arrays that `Network` keeps by reach and by stretch."""
    first, last, after, continues = stretches[:4]
    itself, by_first = np.arange(first.size, dtype=np.uint32), np.argsort(first)
    down, flows_on = itself.copy(), after != last
    down[flows_on] = by_first[first.searchsorted(after[flows_on], sorter=by_first)]
    orders = strahler(down, forest.upstream_first(down))

    along = np.where(continues[down], down, itself)  # as far as the segment's last stretch
    cells, lengths = (_summed_down(along, each) for each in (stretches.cells, stretches.length))
    tails = np.arange(first.size, dtype=np.int32)
    forest.carry_up(along, tails)
    heads = np.flatnonzero(~continues & (first != after))
    heads = heads[np.argsort(grid.reading_order(first[heads]))]
    ids, ends = np.zeros(first.size, np.int32), tails[heads]
    ids[ends] = np.arange(1, heads.size + 1)
    ids = ids[tails]

    bottoms = np.where(flows_on, stretches.top[down], stretches.bottom)
    table = {
        "id": ids[heads].astype(np.int64),
        "next_id": (ids[down] * flows_on)[ends].astype(np.int64),
        "strahler": orders[heads].astype(np.int64),
        "length_m": lengths[ends],
        "upstream_m2": stretches.upstream[ends],
        "top_level": stretches.top[heads].astype(np.float64),
        "bottom_level": bottoms[ends].astype(np.float64),
    }
    cells = cells.astype(np.int64)
    return table, (last[ends], after[ends], cells[ends]), (ids, cells - stretches.cells, orders)


def _summed_down(down: Array, amounts: Array) -> Array:
    sums = amounts.astype(np.float64)
    forest.carry_down(down, sums, forest.NO_STORAGE)
    return sums


def _paint(steps: Array, by_stretch: Array, sinks: Array) -> Array:
    cells, starts, _ = trace_stretches(sinks, steps)
    painted = np.zeros(sinks[1:-1, 1:-1].shape, by_stretch.dtype)
    painted.ravel()[cells] = np.repeat(by_stretch, np.diff(starts))
    return painted
