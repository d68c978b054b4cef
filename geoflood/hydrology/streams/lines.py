"""The reaches as lines. Their cells stay in the chunks until a batch of lines needs them."""

from functools import partial

import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.halo import with_halo
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import sweep
from geoflood.features.geometries import Geometries
from geoflood.features.layers import Features, Rows, in_batches
from geoflood.features.lines import flow_lines, line_types
from geoflood.features.ragged import Ragged, starts_of
from geoflood.georef.compass import NO_SINK, OUTLET
from geoflood.hydrology.streams.network import Network
from geoflood.hydrology.streams.tracing import trace_stretches


def stream_lines(network: Network) -> Features:
    """Return the layer of reaches, with a line through the cell centres of each."""
    store = ChunkStore()
    trace = partial(_trace, store, network.grid.steps_by_code())
    sweep("Drawing streams", trace, with_halo(network.sinks, NO_SINK))
    corners = network.cell_counts + (network.end_cells != network.last_cells)
    rows = {index: ids[ids > 0] - 1 for index, ids in network.ids.items()}
    lines = partial(_lines, network, store, corners)
    layer = in_batches(Rows.of(network.table), lines, corners, rows)
    return layer._replace(types=line_types(Layout.of(network.sinks)))


def _trace(store: ChunkStore, steps: Array, index: Index, sinks: Array) -> None:
    cells, starts, _ = trace_stretches(sinks, steps)
    store.put(index, cells, starts, sinks[1:-1, 1:-1].flat[cells])


def _lines(
    network: Network, store: ChunkStore, corners: Array, wanted: slice, chunks: list[Index]
) -> Ragged | Geometries:
    layout, line_starts = Layout.of(network.sinks), starts_of(corners[wanted])
    line_cells = np.empty(line_starts[-1], np.int64)
    line_cells[line_starts[1:] - 1] = network.end_cells[wanted]
    line_sinks = np.full(line_cells.size, OUTLET, np.uint8)
    for index in chunks:
        (cells, starts, sinks), rows = store.get(index, mapped=True), network.ids[index] - 1
        chosen = np.flatnonzero((rows >= wanted.start) & (rows < wanted.stop))
        counts = starts[chosen + 1] - starts[chosen]
        within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        places = line_starts[rows[chosen] - wanted.start] + network.offsets[index][chosen]
        own, on_lines = (np.repeat(at, counts) + within for at in (starts[chosen], places))
        line_cells[on_lines], line_sinks[on_lines] = layout.in_raster(index, cells[own]), sinks[own]
    return flow_lines(line_cells, line_sinks, line_starts, network.grid, layout)
