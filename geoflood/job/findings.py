"""The figures and the warnings that go into a summary."""

import math

import dask.array as da
import numpy as np

from geoflood.errors import warn
from geoflood.heights import METRES_PER_UNIT, NEARLY_FLOAT32_MAX
from geoflood.hydrology.flood import Flood
from geoflood.hydrology.survey import count_within, survey, warn_of_voids
from geoflood.io.mosaic import Mosaic

Stats = dict[str, float | None]

_CUSTOMARY_NODATA = {
    **{str(value): (value, value) for value in (-9999, -32768, -32767, -99999)},
    "-3.4e38": (-3.41e38, -NEARLY_FLOAT32_MAX),
    "3.4e38": (NEARLY_FLOAT32_MAX, 3.41e38),
}


def water_stats(flood: Flood, surface: Mosaic, unit: str) -> Stats:
    """Also warns of whatever makes these figures doubtful."""
    found = survey(flood.heights, flood.filled, flood.grid)
    cells, metres = math.prod(flood.grid.shape), METRES_PER_UNIT[unit]
    if not found.valid_cells:
        warn("Every cell is nodata, and so is every output.")
    elif found.valid_cells < cells:
        warn_of_voids(flood.heights)
    for name, cells_hold in _undeclared_nodata(flood.heights, surface, found.lowest, found.highest):
        warn(
            f"{cells_hold} {name}, which is not declared as nodata and so was taken for ground; "
            f"give --nodata {name} if it is."
        )
    return {
        "valid_cells": found.valid_cells,
        "nodata_cells": cells - found.valid_cells,
        "wet_cells": found.wet_cells,
        "wet_area_m2": found.wet_area,
        "max_depth_m": found.max_depth * metres if found.valid_cells else None,
        "volume_m3": found.volume * metres,
    }


def balance_stats(flood: Flood) -> Stats:
    units, accumulation = flood.model.accumulation_units, flood.accumulation
    ended = {f"ended_{place}_{units}": amount for place, amount in accumulation.ended.items()}
    return {f"runoff_{units}": accumulation.runoff, **ended}


def warn_of_odd_runoff(cells: da.Array, runoff: Mosaic) -> None:
    for name, cells_hold in _undeclared_nodata(cells, runoff, -math.inf, math.inf):
        warn(
            f"In the runoff, {cells_hold} {name}, which is not declared as nodata and so was "
            "summed; declare it with `rio edit-info --nodata` if it is."
        )


def _undeclared_nodata(
    cells: da.Array, surface: Mosaic, lowest: float, highest: float
) -> list[tuple[str, str]]:
    """The customary nodata values that cells hold, and how many do. None lie beyond the limits."""
    encoding = surface.sources[0].encoding
    suspects = {}
    for name, stored in _CUSTOMARY_NODATA.items():
        with np.errstate(over="ignore"):
            decoded = (np.array(stored) * encoding.scale + encoding.offset).astype(surface.dtype)
        low, high = sorted(decoded.tolist())
        if low <= highest and high >= lowest:
            suspects[name] = (low, high)
    counts = count_within(cells, list(suspects.values())) if suspects else []
    return [
        (name, f"{count:,} {'cell holds' if count == 1 else 'cells hold'}")
        for name, count in zip(suspects, counts, strict=True)
        if count
    ]
