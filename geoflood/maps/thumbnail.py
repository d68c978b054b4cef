"""Downsample heights, depths and flows to the size of a picture."""

import math
from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.lazy import cellwise
from geoflood.chunks.sweep import sweep
from geoflood.features.layers import Columns
from geoflood.georef.grid import Grid
from geoflood.maps.choice import Topic
from geoflood.spec.options import Model

LONGEST_SIDE = 1200


class Thumbnail(NamedTuple):
    """The three rasters of a map, at the size of a picture."""

    rasters: Array
    """Heights and depths, sampled, and the largest accumulation, so that no river breaks."""
    step: int  # the cells to a pixel's side
    flow_range: tuple[float, float]


class Scene(NamedTuple):
    """One map, and its figures."""

    small: Thumbnail
    total: float = 0  # the m³ that a rain leaves, or the m² of land that the sea floods
    rare_flow: float = 0  # which only the pixels of rivers exceed
    ponds: Array | None = None  # the ids of those in the table, sampled like the heights
    assets: Array | None = None  # each one's depth, or the rain or the sea level that wets it


class Footprints(NamedTuple):
    """The assets on pixels that cover a thumbnail. An asset's number is its row plus 1."""

    areas: Array  # each pixel's number, or 0
    lines: Array
    dots: Array  # (2, dots): flat pixels, and numbers


class DrawnAssets(NamedTuple):
    """The assets to draw."""

    footprints: Footprints
    has_cells: Array  # by row; the others have no values


class Outlined(NamedTuple):
    """The catchments to draw."""

    ids: Array  # sampled like the heights
    table: Columns


class Preview(NamedTuple):
    """Everything that the preview draws."""

    scenes: dict[Topic, Scene]
    by_order: bool  # whether the flow is the streams' order
    catchments: Outlined | None
    puddles: Array | None  # the ids of those in the table, sampled like the heights
    assets: DrawnAssets | None
    grid: Grid
    unit: str  # that of the heights
    model: Model
    wet_depth: np.floating
    shore: float  # what a sea of this level reaches is drawn as sea, not as flooded land


def sampled_for_picture(what: str, ids: da.Array) -> Array:
    """Return every nth cell of a raster of ids, at the size of a picture."""
    layout = Layout.of(ids)
    step = math.ceil(max(layout.shape) / LONGEST_SIDE)
    small = np.zeros([math.ceil(length / step) for length in layout.shape], ids.dtype)
    for index, part in sweep(f"Drawing {what}", partial(_sample, layout, step), ids).items():
        top, left = (math.ceil(span.start / step) for span in layout.window(index))
        small[top : top + part.shape[0], left : left + part.shape[1]] = part
    return small


def _sample(layout: Layout, step: int, index: Index, chunk: Array) -> Array:
    rows, columns = layout.window(index)
    return chunk[-rows.start % step :: step, -columns.start % step :: step].copy()


def thumbnail(heights: da.Array, depth: da.Array, accumulation: da.Array) -> Thumbnail:
    """Downsample the three rasters of a map, in one pass."""
    layout = Layout.of(heights)
    step = math.ceil(max(layout.shape) / LONGEST_SIDE)
    rasters = np.full((3, *(math.ceil(length / step) for length in layout.shape)), np.nan)
    extremes = []
    chunks = sweep("Reducing", partial(_reduce, layout, step), heights, depth, accumulation)
    for index, (small, found) in chunks.items():
        top, left = (span.start // step for span in layout.window(index))
        target = rasters[:, top : top + small.shape[1], left : left + small.shape[2]]
        np.fmax(target, small, out=target)  # a pixel may straddle a seam
        extremes.append(found)
    largest, negated_least = np.nan_to_num(np.fmax.reduce(extremes)).tolist()
    return Thumbnail(rasters, step, (-negated_least, largest))


def least_thumbnail(heights: da.Array, depth: da.Array, values: da.Array) -> Thumbnail:
    """Return a thumbnail with each pixel's least value in the place of the largest flow."""
    small = thumbnail(heights, depth, cellwise(np.negative, values))
    small.rasters[2] *= -1
    return small._replace(flow_range=(-small.flow_range[1], -small.flow_range[0]))


def _reduce(
    layout: Layout, step: int, index: Index, heights: Array, depth: Array, accumulation: Array
) -> tuple[Array, list[float]]:
    skips = [-span.start % step for span in layout.window(index)]
    rivers = largest_by_pixel(layout, step, index, accumulation)
    small = np.full((3, *rivers.shape), np.nan, heights.dtype)
    small[2] = rivers
    sampled = [_sample(layout, step, index, each) for each in (heights, depth)]
    small[:2, int(skips[0] > 0) :, int(skips[1] > 0) :] = sampled
    largest, least = np.fmax.reduce(rivers, axis=None), np.fmin.reduce(accumulation, axis=None)
    return small, [float(largest), -float(least)]


def largest_by_pixel(layout: Layout, step: int, index: Index, chunk: Array) -> Array:
    """Return a chunk's maximum in each pixel that it touches. A pixel is `step` cells wide."""
    down, across = (-span.start % step for span in layout.window(index))
    return _largest_by_rows(_largest_by_rows(chunk, step, down).T, step, across).T


def _largest_by_rows(cells: Array, step: int, skip: int) -> Array:
    """Return the maximum of the rows before `skip`, if any, and then of each `step` rows."""
    starts = np.union1d([0], np.arange(skip, len(cells), step)).astype(int)
    stops = np.append(starts[1:], len(cells))
    largest: Array = cells[starts]
    for further in range(1, min(step, len(cells))):  # far faster than `reduceat`
        np.fmax(largest, cells[np.minimum(starts + further, stops - 1)], out=largest)
    return largest
