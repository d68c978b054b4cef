"""A map's pixels and marks, for the preview and for plots."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.colors import to_rgba_array

from geoflood.array_types import Array
from geoflood.features.layers import Columns
from geoflood.georef.grid import Grid
from geoflood.georef.heights import METRES_PER_UNIT
from geoflood.maps.assets import DRY, WET, asset_colours, asset_image
from geoflood.maps.choice import TO_WET, Topic
from geoflood.maps.hillshade import hillshade
from geoflood.maps.keys import keys_of, sea_cells, wetting_classes
from geoflood.maps.thumbnail import LONGEST_SIDE, Preview
from geoflood.spec.legends import CLEAR, DIVIDE, ColourClass

MARK = "#7a1410"
_MOST_MARKS, _MOST_PONDS, _NAME_ROOM = 20, 5, 0.06


class Mark(NamedTuple):
    """A labelled point on the map."""

    x: float
    y: float
    text: str
    is_outlet: bool


class Drawing(NamedTuple):
    """A map's images, in the raster's storage order, and its marks."""

    shade: Array
    water: list[Array]  # RGBA, from the bottom up
    assets: Array | None  # RGBA
    marks: list[Mark]


def draw(preview: Preview, topic: Topic) -> Drawing:
    """Draw one map."""
    scene, keys, grid = preview.scenes[topic], keys_of(preview, topic), preview.grid
    (heights, depth, flow), step = scene.small.rasters, scene.small.step
    marks = []
    if "least" in keys:
        layers = [coloured(flow, keys["least"].classes)]
    elif "flow" not in keys:
        layers = [coloured(depth, keys["depth"].classes)]
    else:
        listed = preview.puddles if scene.ponds is None else scene.ponds
        depth = depth if listed is None else np.nan_to_num(depth * (listed > 0))
        flow = _widened(np.nan_to_num(flow)) if preview.by_order else flow
        layers = [coloured(flow, keys["flow"].classes), coloured(depth, keys["depth"].classes)]
        layers = layers[::-1] if preview.by_order else layers
        if preview.catchments:
            marks = _outlets(preview.catchments.table)
        elif preview.puddles is not None:
            marks = _fullest(preview.puddles, depth, grid, step, "#", _MOST_MARKS)
        if scene.ponds is not None and preview.assets is None:  # the labels would hide assets
            marks += _fullest(scene.ponds, depth, grid, step, "pond ", _MOST_PONDS, marks)
    if "sea" in keys:
        layers.append(coloured(sea_cells(scene.small).astype(np.uint8), keys["sea"].classes))
    if preview.catchments and "catchments" in keys:
        layers.append(_borders(preview.catchments.ids))
    shade = hillshade(heights * METRES_PER_UNIT[preview.unit], grid, step)
    return Drawing(shade, layers, _assets(preview, topic), marks)


def _assets(preview: Preview, topic: Topic) -> Array | None:
    values = preview.scenes[topic].assets
    if preview.assets is None or values is None:
        return None
    if topic.output in TO_WET:
        classes = wetting_classes(preview, topic)
    else:
        values = values <= preview.wet_depth
        classes = [ColourClass(0, WET, "wet"), ColourClass(1, DRY, "dry")]
    footprints, has_cells = preview.assets
    ranks, colours = asset_colours(values, has_cells, classes)
    return asset_image(footprints, ranks, colours, halo=topic.output in TO_WET)


def _enlarged(cells: Array) -> Array:
    """Upsample a small raster, so that a line can be thinner than a cell."""
    times = max(LONGEST_SIDE // max(cells.shape), 1)
    return cells.repeat(times, 0).repeat(times, 1)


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
    colours = (to_rgba_array([CLEAR, DIVIDE]) * 255).astype(np.uint8)
    image: Array = colours[differs.astype(np.uint8)]
    return image


def _outlets(table: Columns) -> list[Mark]:
    largest = np.argsort(-table["area_m2"], kind="stable")[:_MOST_MARKS]
    columns = (table[name][largest].tolist() for name in ("outlet_x", "outlet_y", "id"))
    return [Mark(x, y, str(number), True) for x, y, number in zip(*columns, strict=True)]


def _fullest(
    ids: Array,
    depth: Array,
    grid: Grid,
    step: int,
    prefix: str,
    most: int,
    others: Sequence[Mark] = (),
) -> list[Mark]:
    """Mark the puddles or ponds with the most water at their deepest cells, if the labels fit."""
    wet = np.flatnonzero(depth > 0)
    found, which = np.unique(ids.take(wet), return_inverse=True)
    marks: list[Mark] = []
    taken = [np.divide(grid.row_column(mark.x, mark.y), step) for mark in others]
    for at in np.argsort(-np.bincount(which, depth.take(wet)), kind="stable")[:most]:
        own = wet[which == at]
        row, column = divmod(int(own[depth.take(own).argmax()]), ids.shape[1])
        if all(max(abs(row - y), abs(column - x)) > _NAME_ROOM * max(ids.shape) for y, x in taken):
            taken.append(np.array([row, column]))
            x, y = grid.position(row * step + 0.5, column * step + 0.5)
            marks.append(Mark(x, y, f"{prefix}{found[at]}", False))
    return marks


def coloured(cells: Array, classes: list[ColourClass]) -> Array:
    """Return the cells' colours as RGBA bytes. Nodata gets the first class, which is clear."""
    colours = (to_rgba_array([each.colour for each in classes]) * 255).astype(np.uint8)
    found = np.searchsorted([each.upper for each in classes], np.nan_to_num(cells, nan=-np.inf))
    image: Array = colours[found]
    return image
