"""The table of the catchments' parameters for a runoff model, with their longest flow paths."""

from typing import TYPE_CHECKING

import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.reservation import reserve_memory
from geoflood.features.layers import Features, Rows, with_own_fields
from geoflood.hydrology.catchments.ground_sums import GroundSums
from geoflood.hydrology.catchments.longest_paths import LongestPaths
from geoflood.hydrology.catchments.path_lines import PathLines
from geoflood.hydrology.catchments.table import FIELD_PREFIX, CatchmentTable
from geoflood.hydrology.fill.results import Fill

if TYPE_CHECKING:
    from geoflood.hydrology.catchments.gauges import Gauges

_BYTES_A_ROW = 400
_LOW, _HIGH = 0.1, 0.85  # of the way up a path, for its 10-85 slope


def reserve_for_parameters(catchments: int, with_wholes: bool) -> None:
    """Reserve memory for the table, and for all that it is computed from."""
    size = catchments * (1 + with_wholes) * _BYTES_A_ROW
    reserve_memory(f"the parameters of {catchments:,} catchments", size)


def parameter_table(
    catchments: CatchmentTable,
    sums: GroundSums,
    longest: LongestPaths,
    gauges: "Gauges | None",
    fill: Fill,
) -> Features:
    """Return a row for each catchment. Each of the user's outlets has a second, for the whole."""
    grid, metres, ids = fill.ground.grid, fill.ground.metres, catchments.columns["id"]
    extents = {"own": (sums, catchments.columns["area_m2"])}
    if gauges is not None:
        extents["whole"] = sums.with_upstream(catchments.down), catchments.columns["upstream_m2"]
    parts = [{"area_m2": m2} | each.of_the_ground(m2, grid) for each, m2 in extents.values()]
    table = {
        "id": ids.repeat(len(extents)),
        "extent": np.tile(np.array(list(extents), object), ids.size),
        **{name: _in_turn([part.pop(name) for part in parts]) for name in list(parts[0])},
    }

    lengths = _in_turn([each.values for each in longest.extents])
    starts = grid.reading_order(_in_turn([each.ranks for each in longest.extents]))
    shares = 0, 1 - _HIGH, 1 - _LOW, 1
    lines = PathLines(starts, lengths, longest.legs, fill.filled, shares, grid)
    top, high, low, bottom = lines.levels.T
    table |= {
        "path_length_m": lengths,
        "path_slope": (top - bottom) * metres / lengths,
        "path_slope_10_85": (high - low) * metres / ((_HIGH - _LOW) * lengths),
        "stream_length_m": _in_turn([each.stream_lengths for each, _ in extents.values()]),
    }
    if gauges is not None:
        fields = {name: column.repeat(len(extents)) for name, column in gauges.fields.items()}
        table = with_own_fields(table, fields, FIELD_PREFIX)
    return lines.layer(Rows.of(table))


def _in_turn(columns: list[Array]) -> Array:
    """Interleave the columns of the extents, so that a catchment's rows are together."""
    return np.column_stack(columns).ravel()
