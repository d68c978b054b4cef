"""A map's pixels and legends, for the preview and for plots."""

from typing import NamedTuple

import numpy as np
from matplotlib.colors import LightSource, to_rgba_array

from geoflood.array_types import Array
from geoflood.features.layers import Columns
from geoflood.georef.grid import Grid
from geoflood.georef.heights import METRES_PER_UNIT
from geoflood.maps.thumbnail import LONGEST_SIDE, Preview
from geoflood.spec.legends import (
    CLEAR,
    SEA,
    ColourClass,
    Values,
    number,
    orders,
    rivers,
    water,
)
from geoflood.spec.summary_text import accumulation_unit

_TITLES = "Puddles: water depth", "Rivers: flow accumulation"
_RAIN_TITLES = "Standing water: depth", "Running water: volume"
MARK = "#7a1410"
_BORDER = "#b0302a"
_MOST_STREAM_SHARE = 0.1
_MOST_MARKS, _NAME_ROOM = 20, 0.06


class Mark(NamedTuple):
    """A labelled point on the map."""

    x: float
    y: float
    text: str
    is_outlet: bool


class Drawing(NamedTuple):
    """A map's images, in the raster's storage order, with its legends and marks."""

    shade: Array
    water: list[Array]  # RGBA, from the bottom up
    legends: dict[str, list[ColourClass]]
    marks: list[Mark]


def draw(preview: Preview, label: str) -> Drawing:
    """Draw one scene. Its legends suit all scenes, so that they can be compared."""
    scenes, by_order, catchments, puddles, grid, unit, model = preview
    small = scenes[label].small
    heights, depth, flow = small.rasters
    is_sea = np.isnan(depth) & ~np.isnan(heights)
    if puddles is not None:
        depth = depth * (puddles > 0)
    flows = [limit for scene in scenes.values() for limit in scene.small.flow_range]
    titles = _RAIN_TITLES if label else _TITLES
    if by_order:
        flow = np.nan_to_num(flow)
        running = {"Streams: order": orders(Values(_lowest_drawn(flow), max(flows), "")).classes}
        flow = _widened(flow)
    else:
        rare = max(scene.rare_flow for scene in scenes.values())
        passing = Values(
            min(flows), max(flows), "m3" if label else accumulation_unit(model), rare=rare
        )
        running = {titles[1]: rivers(passing).classes}
    depths = Values(0, max(scene.small.deepest for scene in scenes.values()), unit)
    legends = {titles[0]: water(depths).classes, **running}
    layers = list(map(coloured, (depth, flow), legends.values()))[:: 1 if by_order else -1]
    if is_sea.any():
        legends["Sea"] = [
            ColourClass(0, CLEAR, ""),
            ColourClass(1, SEA, f"at {model.sea_level:g} {unit}"),
        ]
        layers.append(coloured(is_sea.astype(np.uint8), legends["Sea"]))
    marks = []
    if catchments:
        layers.append(_borders(catchments.ids))
        legends["Catchments"] = [ColourClass(0, CLEAR, ""), ColourClass(1, _BORDER, "divide")]
        marks = _outlets(catchments.table)
    elif puddles is not None:
        marks = _fullest(puddles, np.nan_to_num(depth), grid, small.step)
    return Drawing(
        hillshade(heights * METRES_PER_UNIT[unit], grid, small.step), layers, legends, marks
    )


def _enlarged(cells: Array) -> Array:
    """Upsample a small raster, so that a line can be thinner than a cell."""
    times = max(LONGEST_SIDE // max(cells.shape), 1)
    return cells.repeat(times, 0).repeat(times, 1)


def _lowest_drawn(order: Array) -> int:
    """Return the lowest stream order to draw, so that small streams do not cover the land."""
    pixels = np.bincount(order.astype(np.uint8).ravel())
    crowded = np.cumsum(pixels[::-1])[::-1] > _MOST_STREAM_SHARE * order.size
    return max(min(int(crowded.sum()), pixels.size - 1), 1)


def _widened(order: Array) -> Array:
    """Widen the two highest orders by a pixel, on a map whose cells are that small."""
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


def _outlets(table: Columns) -> list[Mark]:
    largest = np.argsort(-table["area_m2"], kind="stable")[:_MOST_MARKS]
    columns = (table[name][largest].tolist() for name in ("outlet_x", "outlet_y", "id"))
    return [Mark(x, y, str(number), True) for x, y, number in zip(*columns, strict=True)]


def _fullest(ids: Array, depth: Array, grid: Grid, step: int) -> list[Mark]:
    """Mark the puddles with the most water at their deepest cells, if the labels fit."""
    wet = np.flatnonzero(depth > 0)
    found, which = np.unique(ids.take(wet), return_inverse=True)
    marks: list[Mark] = []
    taken: list[tuple[int, int]] = []
    for at in np.argsort(-np.bincount(which, depth.take(wet)), kind="stable")[:_MOST_MARKS]:
        own = wet[which == at]
        row, column = divmod(int(own[depth.take(own).argmax()]), ids.shape[1])
        if all(max(abs(row - y), abs(column - x)) > _NAME_ROOM * max(ids.shape) for y, x in taken):
            taken.append((row, column))
            marks.append(
                Mark(*grid.position(row * step + 0.5, column * step + 0.5), f"#{found[at]}", False)
            )
    return marks


def caption(preview: Preview, label: str) -> str:
    """Return the line of text above a scene's map."""
    volume, model = preview.scenes[label].volume_m3, preview.model
    stored = f"{number(volume)} m³ stored, {model.connectivity} neighbours"
    if label:
        return f"Rain {label}: {stored}"
    routing = "" if preview.by_order else f", exponent {model.exponent:g}"
    return f"Where rain stands and runs: {stored}{routing}"


def facing(grid: Grid) -> tuple[int, int]:
    """Return -1 or 1 for x and y: -1 where x grows westwards, or y southwards."""
    across, up = grid.axis_signs
    return across, up if grid.georeferenced else -1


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
    slopes = list(np.tensordot(np.diag(facing(grid)) @ turn, slopes, 1))
    east, north, up = LightSource(315, 45).direction
    lit = (up - east * slopes[0] - north * slopes[1]) / np.hypot(1, np.hypot(*slopes))
    shade = np.clip(0.88 + 0.85 * (lit - up), 0.25, 1)
    return (255 * np.where(np.isnan(metres + shade), 1, shade)).astype(np.uint8)


def coloured(cells: Array, classes: list[ColourClass]) -> Array:
    """Return the cells' colours as RGBA bytes. Nodata gets the first class, which is clear."""
    colours = (to_rgba_array([each.colour for each in classes]) * 255).astype(np.uint8)
    found = np.searchsorted([each.upper for each in classes], np.nan_to_num(cells, nan=-np.inf))
    image: Array = colours[found]
    return image
