"""The catchments' parameters, plainly. Row 0 is north. Shares no code with geoflood."""

import math
from itertools import pairwise

import numpy as np
from reference_streams import Streams

HORN = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]) / 8


def horn(heights, dx, dy):
    padded, slopes = np.pad(heights, 1, constant_values=np.nan), np.full(heights.shape, np.nan)
    for row, column in zip(*np.nonzero(~np.isnan(heights)), strict=True):
        around = np.nan_to_num(padded[row : row + 3, column : column + 3], nan=heights[row, column])
        slopes[row, column] = math.hypot((around * HORN).sum() / dx, (around * HORN.T).sum() / dy)
    return slopes


def up_to(way, ends):
    """A way as far as its first cell among `ends`, or None if it meets none."""
    return next((way[: at + 1] for at, cell in enumerate(way) if cell in ends), None)


class Parameters(Streams):
    @property
    def sizes(self):
        return self.routing["dy"], self.routing["dx"]

    def steps(self, way):
        return [math.hypot(*np.subtract(a, b) * self.sizes) for a, b in pairwise(way)]

    def slope(self):
        return horn(self.heights, *self.sizes[::-1])

    def way_of_rain(self, cell):
        """Down the ground to a puddle, and from there on over the filled surface."""
        way = up_to(list(self.way(cell, self.ground_sinks)), {c for c in self.land if self.ids[c]})
        return way[:-1] + self.ways[way[-1]]

    def row(self, cells, outlet, ways):
        """The numbers of a catchment, and its longest way. `ways` has None for one that strays."""
        ways = sorted(filter(None, ways))
        longest = max(sum(self.steps(way)) for way in ways)
        way = next(way for way in ways if sum(self.steps(way)) >= longest * (1 - 1e-9))
        up, levels = np.cumsum([0, *self.steps(way)[::-1]]), [self.filled[c] for c in way[::-1]]
        bottom, low, high, top = np.interp(np.array([0, 0.1, 0.85, 1]) * longest, up, levels)
        where, run = tuple(np.transpose(cells)), longest or np.nan
        heights, (y, x) = self.heights[where], (np.mean(cells, axis=0) + 0.5) * self.sizes
        on_streams = (self.ways[c][:2] for c in cells if c in self.donors and c != outlet)
        numbers = (
            *(len(cells) * self.area, heights.min(), heights.mean(), heights.max()),
            *(self.slope()[where].mean(), x, -y),
            *(longest, (top - bottom) / run, (high - low) / (0.75 * run)),
            sum(sum(self.steps(step)) for step in on_streams),
        )
        return numbers, way
