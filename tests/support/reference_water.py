"""Moving water on whole arrays, plainly. Row 0 is north. Shares no code with geoflood."""

import numpy as np
from reference import STEPS, names


def move_water(
    height, water, steps=1, exponent=2, connectivity=4, boundary="edge", sea_level=None, dx=1, dy=1
):
    """`dx` and `dy` are numbers, or have a size for each row."""
    dx, dy = (np.broadcast_to(size, height.shape[:1])[:, None] for size in (dx, dy))
    joined = boundary in ("wrap", "torus"), boundary != "edge"
    sea = np.nan if sea_level is None else float(height.dtype.type(sea_level))
    around = [STEPS[name] for name in names(connectivity)]
    dtype = np.result_type(height, water)
    water = np.where(np.isnan(height), np.nan, water).astype(dtype)

    def seen_from_here(cells, down, across, beyond):
        for axis in (0, 1):
            how = {"mode": "wrap"} if joined[axis] else {"constant_values": beyond}
            cells = np.pad(cells, [[1 - axis], [axis]], **how)
        return cells[1 + down :, 1 + across :][: height.shape[0], : height.shape[1]]

    for _ in range(steps):
        level = height.astype(float) + water
        others = np.nan_to_num([seen_from_here(level, *step, np.nan) for step in around], nan=sea)
        falls = np.fmax(level - others, 0)
        drops = falls * np.array([dy / np.hypot(dy * down, dx * across) for down, across in around])
        if exponent == np.inf:
            powers = (np.arange(len(around))[:, None, None] == drops.argmax(axis=0)) * (drops > 0)
        else:
            powers = drops**exponent
        weights = powers / np.where(powers.any(axis=0), powers.sum(axis=0), 1)
        given = np.minimum(water, falls.max(axis=0) / 2)
        volumes = np.nan_to_num(given * weights * dx * dy)
        pairs = zip(volumes, around, strict=True)
        got = sum(seen_from_here(volume, -down, -across, 0) for volume, (down, across) in pairs)
        water = (water - given + got / (dx * dy)).astype(dtype)
    return water
