"""The assets on one map: their classes, their legend and their pixels."""

from collections.abc import Iterator

import numpy as np
from matplotlib.colors import to_rgba_array

from geoflood.array_types import Array
from geoflood.maps.thumbnail import Footprints
from geoflood.spec.legends import ASSET_DRY, ASSET_UNKNOWN, ASSET_WET, CLEAR, SEA, ColourClass

WET, DRY, UNKNOWN, EDGE = ASSET_WET, ASSET_DRY, ASSET_UNKNOWN, "#262626"
_MOST_COVERED = 0.06  # of the map, by the dots or by the lines
_DOT, _LARGE_DOT, _FEW_DOTS = 4, 7, 20  # radii in pixels; a few dots must be easy to find
_FAINT = f"{EDGE}30"  # a dry asset that has no room for its edge


def asset_colours(
    values: Array, has_cells: Array, classes: list[ColourClass]
) -> tuple[Array, list[str]]:
    """Return each asset's index into a list of colours, and that list.

    The lower its class, the higher the index. One that is NaN, or in a clear class, is dry.
    """
    found = np.searchsorted([each.upper for each in classes], values)  # NaN sorts last
    colours = [DRY if each.colour == CLEAR else each.colour for each in classes]
    if colours[0] == SEA:  # which would hide the assets that are worst off
        colours[0] = colours[1]
    ranks = np.where(has_cells, len(classes) + 2 - found, 1).astype(np.uint8)
    return ranks, [CLEAR, UNKNOWN, DRY, *colours[::-1]]


def asset_image(footprints: Footprints, ranks: Array, colours: list[str], *, halo: bool) -> Array:
    """Return the assets as RGBA bytes. Where they meet, the highest rank is on top.

    A white `halo` sets them off from cells that have the same colours.
    """
    areas, lines, (pixels, numbers) = footprints
    ranks, edge = np.append(np.uint8(0), ranks), len(colours)
    image = ranks[areas]
    for beside in _shifted(areas, 1):
        image[beside < areas] = edge

    dots, is_bare = np.zeros_like(image), np.zeros(image.shape, np.bool_)
    np.maximum.at(dots.reshape(-1), pixels, ranks[numbers])
    dot = _LARGE_DOT if 0 < pixels.size <= _FEW_DOTS else _DOT
    for cells, largest in (ranks[lines], 1), (dots, dot):
        # Crowded symbols shrink, and then lose their dark edge, so that the water still shows.
        radius = largest + 1
        while radius and np.count_nonzero(_grown(cells, radius)) > _MOST_COVERED * cells.size:
            radius -= 1
        if radius > 1:
            image[_grown(cells, radius) > 0] = edge
        grown = _grown(cells, max(radius - 1, min(radius, 1)))
        on_top = grown > (0 if radius > 1 else image)
        image[on_top], is_bare[on_top] = grown[on_top], radius <= 1
    image[is_bare & (np.array([*colours, EDGE]) == DRY)[image]] = edge + 2
    if halo and (around := (_grown(image, 1) > 0) & (image == 0)).mean() < _MOST_COVERED:
        image[around] = edge + 1
    rgba: Array = (to_rgba_array([*colours, EDGE, "white", _FAINT]) * 255).astype(np.uint8)[image]
    return rgba


def _grown(cells: Array, radius: int) -> Array:
    """Return the highest value within a radius of each pixel."""
    grown = cells.copy()
    for beside in _shifted(cells, radius):
        np.maximum(grown, beside, out=grown)
    return grown


def _shifted(cells: Array, radius: int) -> Iterator[Array]:
    padded, (rows, columns) = np.pad(cells, radius), cells.shape
    for down, across in np.ndindex(2 * radius + 1, 2 * radius + 1):
        if (down - radius) ** 2 + (across - radius) ** 2 <= radius**2 + radius // 2:
            yield padded[down : down + rows, across : across + columns]
