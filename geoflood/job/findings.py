"""The figures and the warnings that go into a summary."""

import math

import numpy as np

from geoflood.errors import warn
from geoflood.heights import METRES_PER_UNIT, NEARLY_FLOAT32_MAX
from geoflood.hydrology.flood import Flood
from geoflood.hydrology.survey import Survey, survey, warn_of_undeclared_nodata, warn_of_voids
from geoflood.io.mosaic import Mosaic

Stats = dict[str, float | None]

_CUSTOMARY_NODATA = (-9999, -32768, -32767, -99999)


def water_stats(flood: Flood, surface: Mosaic, unit: str) -> Stats:
    """Also warns of whatever makes these figures doubtful."""
    found = survey(flood.heights, flood.filled, flood.grid)
    cells, metres = math.prod(flood.grid.shape), METRES_PER_UNIT[unit]
    if not found.valid_cells:
        warn("Every cell is nodata, and so is every output.")
    elif found.valid_cells < cells:
        warn_of_voids(flood.heights)
    if suspects := _suspects(surface, found):
        warn_of_undeclared_nodata(flood.heights, suspects)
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


def _suspects(surface: Mosaic, found: Survey) -> dict[str, tuple[float, float]]:
    """The heights that customary nodata values would have become, if any lie in the DEM's range."""
    encoding = surface.sources[0].encoding
    stored: dict[str, tuple[float, float]] = {
        str(value): (value, value) for value in _CUSTOMARY_NODATA
    }
    stored["-3.4e38"] = (-3.41e38, -NEARLY_FLOAT32_MAX)
    stored["3.4e38"] = (NEARLY_FLOAT32_MAX, 3.41e38)
    suspects = {}
    for name, values in stored.items():
        with np.errstate(over="ignore"):
            heights = (np.array(values) * encoding.scale + encoding.offset).astype(surface.dtype)
        low, high = sorted(heights.tolist())
        if low <= found.highest and high >= found.lowest:
            suspects[name] = (low, high)
    return suspects
