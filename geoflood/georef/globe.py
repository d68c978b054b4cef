"""Check that the boundary suits a grid of latitudes and longitudes."""

from geoflood.errors import UsageError, warn
from geoflood.georef.grid import Grid


def check_boundary(grid: Grid, boundary: str) -> None:
    """Warn if a globe's borders are not joined, or other borders are. A globe is no torus."""
    if not grid.in_degrees:
        return
    degrees = 360 * abs(grid.transform.a) * grid.shape[1] / grid.full_turn
    repeated = round(grid.shape[1] * (1 - 360 / degrees)) if degrees else -1  # columns
    if repeated >= 0 and boundary == "torus":
        raise UsageError(
            "The DEM spans 360° of longitude, and --boundary torus would join its north to its "
            "south; give --boundary cylinder."
        )
    if repeated >= 0 and boundary == "edge":
        warn(
            "The DEM spans 360° of longitude, but water leaves over its east and west borders; "
            "give --boundary cylinder to join them."
        )
    if repeated > 0 and boundary == "cylinder":
        columns = "column repeats" if repeated == 1 else f"{repeated:,} columns repeat"
        warn(
            f"The DEM spans {degrees:.6g}° of longitude, so its last {columns} the first, and "
            "that ground and its rain count twice; cut the DEM to 360°."
        )
    if repeated < 0 and boundary in ("cylinder", "torus"):
        warn(
            f"The DEM spans only {degrees:.6g}° of longitude, so the borders that --boundary "
            f"{boundary} joins do not meet on the ground; leave it out unless that is meant."
        )
