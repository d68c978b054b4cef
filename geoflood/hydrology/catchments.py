"""Catchments: for each cell the first target on its way, and the table of the targets."""

from typing import TYPE_CHECKING, NamedTuple

import dask.array as da
import numpy as np

from geoflood.chunks.layout import Index, Layout, mark_sides
from geoflood.chunks.lazy import cellwise, map_chunks
from geoflood.chunks.room import make_room
from geoflood.chunks.sweep import sampled, sweep
from geoflood.errors import warn
from geoflood.grid import Array, Grid
from geoflood.hydrology.cascade import Cascade
from geoflood.hydrology.features import Columns
from geoflood.hydrology.puddles import Puddles
from geoflood.hydrology.streams import Network
from geoflood.hydrology.ways import first_on_the_way
from geoflood.kernels import forest

if TYPE_CHECKING:
    from geoflood.hydrology.gauges import Gauges

_BYTES_A_CATCHMENT = 120
_RESERVED_FIELDS = ("fid", "geom", "geometry")


class Targets(NamedTuple):
    cells: da.Array  # int32: the id of each cell's target, or 0
    ids: Array  # in rising order
    next_ids: Array
    outlet_cells: Array


class Catchments(NamedTuple):
    table: Columns
    down: Array  # the next row downstream, as in `forest`
    reach_the_border: Array  # with those above them

    @property
    def stats(self) -> dict[str, float]:
        return {
            "catchments": self.down.size,
            "catchment_area_m2": float(self.table["area_m2"].sum()),
        }


def of_mouths(network: Network) -> Targets:
    ids = np.arange(1, network.mouths.size + 1)
    cells = network.ways.spread("Sharing mouths", _marked(network.mouths, ids, network.sinks))
    return Targets(cells, ids, 0 * ids, network.mouths)


def of_reaches(network: Network, sinks: da.Array) -> Targets:
    own, table = network.painted(network.ids), network.table
    cells = first_on_the_way("reaches", sinks, network.is_stream, own, network.grid)
    return Targets(cells, table["id"], table["next_id"], network.last_cells)


def of_gauges(gauges: "Gauges", sinks: da.Array, grid: Grid) -> Targets:
    marked = _marked(gauges.cells, gauges.ids, sinks)
    cells = first_on_the_way("gauges", sinks, cellwise(np.greater, marked, 0), marked, grid)
    below = grid.downstream(gauges.cells, sampled(sinks, gauges.cells))
    next_ids = np.where(below == gauges.cells, 0, sampled(cells, below))
    return Targets(cells, gauges.ids, next_ids.astype(np.int64), gauges.cells)


def of_puddles(puddles: Puddles, cascade: Cascade) -> Targets:
    inland = ~puddles.figures.is_sea[puddles.kept]
    kept, pits = puddles.kept[inland], cascade.pits
    ids = kept + np.int64(1)
    first_ids = cascade.first_among(kept, ids)
    of_pit = first_ids.astype(np.int32)[pits.puddles]
    of_label = {index: of_pit[pit] for index, pit in pits.of_label.items()}
    cells = map_chunks("catchments", np.take, of_label, pits.ways.labels, dtype=np.int32)
    return Targets(cells, ids, first_ids[cascade.down[kept]], puddles.figures.spill_cells[kept])


def measure_catchments(targets: Targets, grid: Grid) -> Catchments:
    """Does its work when called."""
    layout, ids = Layout.of(targets.cells), targets.ids
    make_room(f"{ids.size:,} catchments", ids.size * _BYTES_A_CATCHMENT)
    areas = layout.share_rows(grid.cell_areas())
    own = {index: (areas[index], layout.on_border(index)) for index in layout}
    area, on_border = np.zeros((2, ids.size))
    for found, sums, bordering in sweep(
        "Measuring catchments", _measure, targets.cells, per_chunk=own
    ).values():
        area[ids.searchsorted(found)] += sums
        on_border[ids.searchsorted(bordering)] = 1
    down = ids.searchsorted(np.where(targets.next_ids, targets.next_ids, ids)).astype(np.uint32)
    upstream = area.copy()
    for summed in (upstream, on_border):
        forest.carry_down(down, summed, forest.NO_ROOM)
    x, y = grid.centres(targets.outlet_cells)
    table = {
        "id": ids,
        "next_id": targets.next_ids,
        "area_m2": area,
        "upstream_m2": upstream,
        "outlet_x": x,
        "outlet_y": y,
    }
    return Catchments(table, down, on_border > 0)


def with_gauges(catchments: Catchments, gauges: "Gauges", closed: bool) -> Catchments:
    """Add how far the points moved, and their own fields. Warns of what may be cut off."""
    if catchments.reach_the_border.any() and not closed:
        warn(
            f"The catchment of {gauges.named(catchments.reach_the_border)} reaches the DEM's "
            "border, and may be cut off; a larger DEM would tell."
        )
    table = catchments.table | {"moved_m": gauges.moved}
    for name, column in gauges.fields.items():
        while name.lower() in (*map(str.lower, table), *_RESERVED_FIELDS):
            name = f"point_{name}"
        table[name] = column
    return catchments._replace(table=table)


def _marked(cells: Array, ids: Array, like: da.Array) -> da.Array:
    shared = Layout.of(like).share_cells(cells)
    marks = {index: (within, ids[which]) for index, (which, within) in shared.items()}
    return map_chunks("targets", _mark, marks, like, dtype=np.int32)


def _mark(marks: tuple[Array, Array], like: Array) -> Array:
    marked = np.zeros(like.shape, np.int32)
    marked.put(*marks)
    return marked


def _measure(_: Index, ids: Array, own: tuple[Array, Array]) -> tuple[Array, Array, Array]:
    """The ids that a chunk has, their areas there, and those on the raster's border."""
    areas, border_sides = own
    starts = np.ones(ids.shape, np.bool_)
    np.not_equal(ids[:, 1:], ids[:, :-1], out=starts[:, 1:])
    runs = np.flatnonzero(starts)
    found, which = np.unique(ids.take(runs), return_inverse=True)
    sums = np.bincount(which, np.diff(runs, append=ids.size) * areas[runs // ids.shape[1]])
    bordering = np.unique(ids[mark_sides(ids, border_sides)])
    return found[found > 0], sums[found > 0], bordering[bordering > 0]
