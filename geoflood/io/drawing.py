"""A map's pixels and legends, for the preview and for plots."""

from typing import NamedTuple

import numpy as np
from matplotlib.colors import LightSource, to_rgba_array

from geoflood.grid import Array
from geoflood.heights import METRES_PER_UNIT
from geoflood.hydrology.thumbnail import Preview
from geoflood.legends import ColourClass, Values, lakes_on_top, number, rivers, water

_TITLES = "Puddles: water depth", "Rivers: flow accumulation"
_RAIN_TITLES = "Standing water: depth", "Running water: volume"


class Drawing(NamedTuple):
    """The map, with north up."""

    shade: Array
    water: list[Array]  # RGBA, from the bottom up
    legends: dict[str, list[ColourClass]]
    pixel_size: tuple[float, float]


def draw(preview: Preview, label: str) -> Drawing:
    """One scene. Its legends suit all scenes, so that they can be compared."""
    scenes, grid, unit, model = preview
    small = scenes[label].small
    dx, dy = (float(sizes[len(sizes) // 2]) * small.step for sizes in grid.cell_sizes)
    heights, depth, flow = (cells[:: grid.south, :: grid.east] for cells in small.rasters)
    depths = Values(0, max(scene.small.deepest for scene in scenes.values()), unit)
    flows = [limit for scene in scenes.values() for limit in scene.small.flow_range]
    passing = Values(min(flows), max(flows), "m3" if label else model.accumulation_units)
    titles = _RAIN_TITLES if label else _TITLES
    legends = dict(zip(titles, (water(depths).classes, rivers(passing).classes), strict=True))
    layers = list(map(coloured, (depth, flow), legends.values()))
    if label or lakes_on_top(int((depth > 0).sum()) / (int((depth >= 0).sum()) or 1)):
        layers.reverse()
    shade = hillshade(heights * METRES_PER_UNIT[unit], dx, dy)
    return Drawing(shade, layers, legends, (dx, dy))


def caption(preview: Preview, label: str) -> str:
    volume, model = preview.scenes[label].volume_m3, preview.model
    stored = f"{number(volume)} m³ stored, {model.connectivity} neighbours"
    if label:
        return f"Rain {label}: {stored}"
    return f"Where rain stands and runs: {stored}, exponent {model.exponent:g}"


def hillshade(metres: Array, dx: float, dy: float) -> Array:
    """Light greys, lit from the north-west, as bytes. Nodata is white."""
    padded = np.pad(metres, 1, "edge")
    slopes = []
    for before, after, distance in (
        (padded[1:-1, :-2], padded[1:-1, 2:], dx),
        (padded[2:, 1:-1], padded[:-2, 1:-1], dy),
    ):
        before, after = (np.where(np.isnan(side), metres, side) for side in (before, after))
        slopes.append((after - before) / (2 * distance))
    east, north, up = LightSource(315, 45).direction
    lit = (up - east * slopes[0] - north * slopes[1]) / np.hypot(1, np.hypot(*slopes))
    shade = np.clip(0.88 + 0.85 * (lit - up), 0.25, 1)
    return (255 * np.where(np.isnan(metres + shade), 1, shade)).astype(np.uint8)


def coloured(cells: Array, classes: list[ColourClass]) -> Array:
    """RGBA bytes. Nodata goes with the first class, which is clear."""
    colours = (to_rgba_array([each.colour for each in classes]) * 255).astype(np.uint8)
    found = np.searchsorted([each.upper for each in classes], np.nan_to_num(cells, nan=-np.inf))
    image: Array = colours[found]
    return image
