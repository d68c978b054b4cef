"""The directions, and their D8 codes."""

# Steps south and east, and the D8 code. This order is the bands' and breaks every tie.
COMPASS = {
    "N": (-1, 0, 64),
    "NE": (-1, 1, 128),
    "E": (0, 1, 1),
    "SE": (1, 1, 2),
    "S": (1, 0, 4),
    "SW": (1, -1, 8),
    "W": (0, -1, 16),
    "NW": (-1, -1, 32),
}
OUTLET = 0
NO_SINK = 255


def directions(connectivity: int) -> list[str]:
    """Return the names of the 4 or 8 directions, in band order."""
    return [name for name in COMPASS if connectivity == 8 or len(name) == 1]
