"""The hillshade under a map."""

import numpy as np

from geoflood.array_types import Array
from geoflood.georef.grid import Grid
from geoflood.maps.orientation import facing

_SUN = -0.5, 0.5, 0.5**0.5  # east, north and up: from the north-west, 45° high


def hillshade(metres: Array, grid: Grid, step: int) -> Array:
    """Return a light grey hillshade as bytes, lit from the north-west. Nodata is white."""
    padded, slopes = np.pad(metres, 1, "edge"), []
    dx, dy = (float(sizes[len(sizes) // 2]) * step for sizes in grid.cell_sizes)
    for before, after, distance in (
        (padded[1:-1, :-2], padded[1:-1, 2:], dx),
        (padded[:-2, 1:-1], padded[2:, 1:-1], dy),
    ):
        before, after = (np.where(np.isnan(side), metres, side) for side in (before, after))
        slopes.append((after - before) / (2 * distance))
    # From along the rows and the columns to eastwards and northwards.
    a, b, _, d, e, _ = grid.transform[:6]
    turn = np.array([[a, b], [d, e]]) / np.hypot((a, b), (d, e))
    x, y = (p * slopes[0] + q * slopes[1] for p, q in (np.diag(facing(grid)) @ turn).tolist())
    east, north, up = _SUN
    with np.errstate(over="ignore"):  # beside undeclared nodata; `hypot` is far slower
        lit = (up - east * x - north * y) / np.sqrt(1 + x * x + y * y)
    shade = np.clip(0.88 + 0.85 * (lit - up), 0.25, 1)
    return (255 * np.where(np.isnan(metres + shade), 1, shade)).astype(np.uint8)
