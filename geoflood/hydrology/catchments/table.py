"""The catchment table: areas, outlets and downstream links."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout, mark_sides
from geoflood.chunks.reservation import reserve_memory
from geoflood.chunks.sweep import sweep
from geoflood.errors import warn
from geoflood.features.layers import Columns, Rows, with_own_fields
from geoflood.georef.grid import Grid
from geoflood.hydrology.catchments.delineation import Targets
from geoflood.hydrology.catchments.runs import runs_of
from geoflood.kernels import forest

if TYPE_CHECKING:
    from geoflood.hydrology.catchments.gauges import Gauges

FIELD_PREFIX = "point_"
"""Goes before the name of an outlet's field, if the table has such a column."""
_BYTES_A_CATCHMENT = 120


class CatchmentTable(NamedTuple):
    """The catchments' columns and downstream links."""

    columns: Columns
    down: Array  # the next row downstream, as in `forest`
    reach_the_border: Array  # with those above them

    @property
    def rows(self) -> Rows:
        """The table, for writing."""
        return Rows.of(self.columns)

    @property
    def stats(self) -> dict[str, float]:
        """The statistics for the summary."""
        return {
            "catchments": self.down.size,
            "catchment_area_m2": float(self.columns["area_m2"].sum()),
        }


def measure_catchments(targets: Targets, grid: Grid) -> CatchmentTable:
    """Compute each catchment's own area and upstream area."""
    layout, ids = Layout.of(targets.cells), targets.ids
    reserve_memory(f"{ids.size:,} catchments", ids.size * _BYTES_A_CATCHMENT)
    areas = layout.rows_by_chunk(grid.cell_areas())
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
        forest.carry_down(down, summed, forest.NO_STORAGE)
    x, y = grid.centres(targets.outlet_cells)
    table = {
        "id": ids,
        "next_id": targets.next_ids,
        "area_m2": area,
        "upstream_m2": upstream,
        "outlet_x": x,
        "outlet_y": y,
    }
    return CatchmentTable(table, down, on_border > 0)


def with_gauges(catchments: CatchmentTable, gauges: "Gauges", closed: bool) -> CatchmentTable:
    """Add the outlets' fields and snapping distances. Warns of catchments that may be cut off."""
    if catchments.reach_the_border.any() and not closed:
        warn(
            f"The catchment of {gauges.named(catchments.reach_the_border)} reaches the DEM's "
            "border, and may be cut off; a larger DEM would tell."
        )
    table = catchments.columns | {"moved_m": gauges.moved}
    return catchments._replace(columns=with_own_fields(table, gauges.fields, FIELD_PREFIX))


def _measure(_: Index, ids: Array, own: tuple[Array, Array]) -> tuple[Array, Array, Array]:
    """Return a chunk's ids, their areas in it, and the ids on the raster's border."""
    areas, border_sides = own
    found, runs = runs_of(ids)
    sums = np.bincount(runs.parts, (runs.stops - runs.starts) * areas[runs.rows], found.size)
    bordering = np.unique(ids[mark_sides(ids, border_sides)])
    return found, sums, bordering[bordering > 0]
