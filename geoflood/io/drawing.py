"""A map's pixels and legends, for the preview and for plots."""

from typing import NamedTuple

import numpy as np
from matplotlib.colors import LightSource, to_rgba_array

from geoflood.figures import accumulation_unit
from geoflood.grid import Array, Grid
from geoflood.heights import METRES_PER_UNIT
from geoflood.hydrology.features import Columns
from geoflood.hydrology.thumbnail import LONGEST_SIDE, Preview
from geoflood.legends import (
    CLEAR,
    SEA,
    ColourClass,
    Values,
    lakes_on_top,
    number,
    orders,
    rivers,
    water,
)

_TITLES = "Puddles: water depth", "Rivers: flow accumulation"
_RAIN_TITLES = "Standing water: depth", "Running water: volume"
MARK = "#7a1410"
_BORDER = "#b0302a"
_MOST_STREAM_SHARE = 0.1
_MOST_MARKS = 20


class Drawing(NamedTuple):
    """The map, with north up."""

    shade: Array
    water: list[Array]  # RGBA, from the bottom up
    legends: dict[str, list[ColourClass]]
    pixel_size: tuple[float, float]
    marks: list[tuple[float, float, str]]  # outlets, as shares of the width and the height


def draw(preview: Preview, label: str) -> Drawing:
    """One scene. Its legends suit all scenes, so that they can be compared."""
    scenes, by_order, catchments, grid, unit, model = preview
    small = scenes[label].small
    dx, dy = (float(sizes[len(sizes) // 2]) * small.step for sizes in grid.cell_sizes)
    heights, depth, flow = (cells[:: grid.south, :: grid.east] for cells in small.rasters)
    depths = Values(0, max(scene.small.deepest for scene in scenes.values()), unit)
    flows = [limit for scene in scenes.values() for limit in scene.small.flow_range]
    passing = Values(min(flows), max(flows), "m3" if label else accumulation_unit(model))
    titles = _RAIN_TITLES if label else _TITLES
    legends = dict(zip(titles, (water(depths).classes, rivers(passing).classes), strict=True))
    if by_order:
        del legends[titles[1]]
        flow = np.nan_to_num(flow)
        legends["Streams: order"] = orders(Values(_lowest_drawn(flow), passing.most, "")).classes
        flow = _widened(flow)
    layers = list(map(coloured, (depth, flow), legends.values()))
    if label or (
        lakes_on_top(int((depth > 0).sum()) / (int((depth >= 0).sum()) or 1)) and not by_order
    ):
        layers.reverse()
    shade = hillshade(heights * METRES_PER_UNIT[unit], dx, dy)
    if (sea := np.isnan(depth) & ~np.isnan(heights)).any():
        legends["Sea"] = [
            ColourClass(0, CLEAR, ""),
            ColourClass(1, SEA, f"at {model.sea_level:g} {unit}"),
        ]
        layers.append(coloured(sea.astype(np.uint8), legends["Sea"]))
    marks = []
    if catchments:
        layers.append(_borders(catchments.ids[:: grid.south, :: grid.east]))
        legends["Catchments"] = [ColourClass(0, CLEAR, ""), ColourClass(1, _BORDER, "divide")]
        marks = _marks(catchments.table, grid, np.multiply(shade.shape, small.step))
    return Drawing(shade, layers, legends, (dx, dy), marks)


def _enlarged(cells: Array) -> Array:
    """So that a line on a small DEM can be thinner than a cell."""
    times = max(LONGEST_SIDE // max(cells.shape), 1)
    return cells.repeat(times, 0).repeat(times, 1)


def _lowest_drawn(order: Array) -> int:
    """On a large map, the small streams would cover the land."""
    pixels = np.bincount(order.astype(np.uint8).ravel())
    crowded = np.cumsum(pixels[::-1])[::-1] > _MOST_STREAM_SHARE * order.size
    return max(min(int(crowded.sum()), pixels.size - 1), 1)


def _widened(order: Array) -> Array:
    """The two highest orders, where a cell is as small as a pixel."""
    if max(order.shape) <= LONGEST_SIDE // 2:
        return order
    wide, main = order.copy(), np.where(order >= order.max() - 1, order, 0)
    wide[1:] = np.maximum(wide[1:], main[:-1])
    wide[:, 1:] = np.maximum(wide[:, 1:], main[:, :-1])
    return wide


def _borders(ids: Array) -> Array:
    padded = np.pad(_enlarged(ids), 1)
    inner, differs = padded[1:-1, 1:-1], np.False_
    for beside in (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]):
        differs = differs | (beside != inner)
    colours = (to_rgba_array([CLEAR, _BORDER]) * 255).astype(np.uint8)
    image: Array = colours[differs.astype(np.uint8)]
    return image


def _marks(table: Columns, grid: Grid, cells: Array) -> list[tuple[float, float, str]]:
    """The outlets of the largest catchments. `cells` is how many the picture spans."""
    largest = np.argsort(-table["area_m2"], kind="stable")[:_MOST_MARKS]
    places = grid.place_of(table["outlet_x"][largest], table["outlet_y"][largest])
    down, across = np.divide(places, cells[:, None])
    down, across = down if grid.south > 0 else 1 - down, across if grid.east > 0 else 1 - across
    return list(zip(across, down, map(str, table["id"][largest]), strict=True))


def caption(preview: Preview, label: str) -> str:
    volume, model = preview.scenes[label].volume_m3, preview.model
    stored = f"{number(volume)} m³ stored, {model.connectivity} neighbours"
    if label:
        return f"Rain {label}: {stored}"
    routing = "" if preview.by_order else f", exponent {model.exponent:g}"
    return f"Where rain stands and runs: {stored}{routing}"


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
