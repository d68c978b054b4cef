"""Lines through cell centres, along flow directions. They are cut at a joined border."""

import numpy as np
import shapely

from geoflood.array_types import Array
from geoflood.chunks.layout import Layout
from geoflood.features.geometries import Geometries
from geoflood.features.ragged import Ragged
from geoflood.georef.grid import Grid


def line_types(layout: Layout) -> tuple[str, ...]:
    """Return the `types` of a layer of `flow_lines`. It has none, if they are plain lines."""
    return ("MultiLineString",) if any(layout.joins) else ()


def flow_lines(
    cells: Array, sinks: Array, starts: Array, grid: Grid, layout: Layout
) -> Ragged | Geometries:
    """Return lines through these cells, flat indices of which each line has those from its start.

    `sinks` has the D8 code that leads from each cell to the next, and OUTLET for a line's last.
    """
    if not line_types(layout):
        return Ragged(np.column_stack(grid.centres(cells)), (starts,))
    centres = np.column_stack(np.divmod(cells, grid.shape[1])) + 0.5
    steps = grid.steps_by_code()[sinks]
    reached = centres + steps
    entering = np.flatnonzero(((reached < 0) | (reached > grid.shape)).any(axis=1)) + 1

    # One part ends on the border, half a step on, and the next starts on the opposite one.
    halves = steps[entering - 1] / 2
    on_border = np.hstack((centres[entering - 1] + halves, centres[entering] - halves))
    corners = np.insert(centres, np.repeat(entering, 2), on_border.reshape(-1, 2), axis=0)
    line_starts = starts + 2 * entering.searchsorted(starts)
    part_starts = np.union1d(line_starts, entering + 2 * np.arange(entering.size) + 1)
    offsets = part_starts, part_starts.searchsorted(line_starts)
    places = np.column_stack(grid.position(*corners.T))
    return Geometries(
        shapely.from_ragged_array(shapely.GeometryType.MULTILINESTRING, places, offsets)
    )
