"""How a grid lies on the page: its axes, true north and the name of its CRS."""

import numpy as np

from geoflood.array_types import Array
from geoflood.georef import crs as systems
from geoflood.georef.grid import Grid


def facing(grid: Grid) -> tuple[int, int]:
    """Return -1 or 1 for x and y: -1 where x grows westwards, or y southwards."""
    across, up = grid.axis_signs
    return across, up if grid.georeferenced else -1


def true_north(grid: Grid) -> Array | None:
    """Return true north at the map's centre as a direction on the page, or None."""
    crs = grid.projection
    if not (crs and crs.is_projected and crs.geodetic_crs):
        return np.array([0, 1]) if grid.georeferenced else None
    there, back = (
        systems.transformer(crs, crs.geodetic_crs),
        systems.transformer(crs.geodetic_crs, crs),
    )
    if not (there and back):
        return None
    middle = grid.position(grid.shape[0] / 2, grid.shape[1] / 2)
    longitude, latitude = there.transform(*middle)
    step: Array = np.subtract(back.transform(longitude, latitude + 1e-3), middle) * facing(grid)
    return step / np.hypot(*step) if np.isfinite(step).all() and step.any() else None


def crs_caption(grid: Grid) -> str:
    """Return the CRS's name and code, for the map's footer."""
    if grid.projection is None:
        return "No CRS" if grid.georeferenced else "No georeferencing: columns and rows"
    name, code = grid.projection.name, systems.name_of(grid.projection)
    if name.lower() in ("unnamed", "unknown", ""):
        return "A CRS with no name" if name == code else code
    return name if name == code else f"{name} ({code})"
