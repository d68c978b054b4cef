"""Find how far each earthwork may reach, so that only the chunks there get its segments."""

from dataclasses import dataclass
from functools import cached_property

import dask.array as da
import numpy as np
import shapely

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.reservation import reserve_for_features
from geoflood.chunks.sweep import sweep
from geoflood.features.geometries import single_parts
from geoflood.features.segments import by_feature, segments_of
from geoflood.georef.grid import Grid
from geoflood.hydrology.conditioning.earthworks.rules import RULE, reaches_of
from geoflood.kernels.jit import kernel

_PLACE = [(name, np.float64) for name in ("y0", "x0", "y1", "x1")]
_OWNER = [("feature", np.int32), ("bounds_area", np.bool_)]
_SEGMENT = np.dtype([*_PLACE, *RULE.descr, ("reach", np.float64), *_OWNER], align=True)
_BYTES_A_VERTEX = 400


def ground_ranges(heights: da.Array) -> Array:
    """Compute (2, chunk rows, chunk columns): the lowest and the highest ground of each chunk."""
    ranges = np.multiply.outer([np.inf, -np.inf], np.ones(Layout.of(heights).counts))
    for index, found in sweep("Measuring the ground", _range_of, heights).items():
        ranges[:, *index] = found
    return ranges


def _range_of(_: Index, heights: Array) -> tuple[float, float]:
    low = np.fmin.reduce(heights, axis=None, initial=np.inf)
    return float(low), float(np.fmax.reduce(heights, axis=None, initial=-np.inf))


@dataclass
class Reach:
    """The reach of earthworks on ground that stays within the `ground_ranges`."""

    grid: Grid
    layout: Layout
    ranges: Array

    def in_map_units(self, rules: Array) -> Array:
        """Return how far from the DEM each feature may lie, and still change it."""
        a, b, _, d, e, _ = self.grid.transform[:6]
        units = max(np.hypot(b, e) / self._steps[0], np.hypot(a, d) / self._steps[1])
        reaches: Array = self._anywhere(rules) * units
        return reaches

    def segments(self, shapes: Array, rules: Array) -> Array:
        """Return the segments of some features in their order, each with its rule and its reach."""
        vertices = int(shapely.get_num_coordinates(shapes).sum())
        reserve_for_features(f"earthworks of {vertices:,} vertices", vertices * _BYTES_A_VERTEX)
        parts, owners = single_parts(shapes)
        plain = segments_of(parts, self.grid)
        order = np.argsort(plain["feature"], kind="stable")
        segments, owners = np.empty(plain.size, _SEGMENT), owners[plain["feature"][order]]
        for name, _ in (*_PLACE, *_OWNER):
            segments[name] = plain[name][order]
        for name in RULE.names or ():
            segments[name] = rules[name][owners]
        firsts, counts = by_feature(segments)
        segments["reach"] = np.repeat(self._nearby(segments, firsts, rules[owners[firsts]]), counts)
        return segments

    def margins(self, segments: Array) -> tuple[Array, Array]:
        """Return how many rows and columns away each segment may matter."""
        return 2 + segments["reach"] / self._steps[0], 2 + segments["reach"] / self._steps[1]

    @cached_property
    def _steps(self) -> tuple[float, float]:
        """The least metres between two rows, and between two columns."""
        areas, (dx, dy) = self.grid.cell_areas(), self.grid.cell_sizes
        return float((areas / dx).min()), float((areas / dy).min())

    def _anywhere(self, rules: Array) -> Array:
        return reaches_of(rules, self.ranges[0].min(), self.ranges[1].max())

    def _nearby(self, segments: Array, firsts: Array, rules: Array) -> Array:
        """Return each shape's reach. A slope to a level ends sooner if no deep valley is near."""
        bounds = [
            pick.reduceat(pick(segments[f"{axis}0"], segments[f"{axis}1"]), firsts) * step
            for axis, step in zip("yx", self._steps, strict=True)
            for pick in (np.minimum, np.maximum)
        ]
        edges = self.layout.row_edges * self._steps[0], self.layout.column_edges * self._steps[1]
        reaches, farthest = reaches_of(rules, np.inf, -np.inf), self._anywhere(rules)
        spans = [
            found
            for own, least, most in zip(edges, bounds[::2], bounds[1::2], strict=True)
            for found in (
                own[1:].searchsorted(least - farthest),
                own[:-1].searchsorted(most + farthest),
            )
        ]
        _extend(rules, np.array(bounds), np.array(spans), *edges, self.ranges, farthest, reaches)
        return reaches


@kernel
def _extend(
    rules: Array,
    bounds: Array,
    spans: Array,
    rows: Array,
    columns: Array,
    ranges: Array,
    farthest: Array,
    reaches: Array,
) -> None:
    """Extend each reach as far as the ground of the chunks in its span asks for.

    `bounds` and `spans` are (4, shapes): from and to, in rows and then in columns. `bounds` and the
    chunks' edges, `rows` and `columns`, are in metres.
    """
    for at in range(rules.size):
        rule = rules[at]
        for y in range(spans[0, at], spans[1, at] if reaches[at] < farthest[at] else 0):
            down = max(rows[y] - bounds[1, at], bounds[0, at] - rows[y + 1])
            for x in range(spans[2, at], spans[3, at]):
                across = max(columns[x] - bounds[3, at], bounds[2, at] - columns[x + 1])
                most = max(rule["raise_to"] - ranges[0, y, x], ranges[1, y, x] - rule["lower_to"])
                reach = min(rule["radius"] + rule["slope"] * most, farthest[at])
                if reach >= max(down, across, reaches[at]):
                    reaches[at] = reach
