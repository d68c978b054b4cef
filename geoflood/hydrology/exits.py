"""Where water leaves the map: at its edge, which is the border and nodata, and in drains."""

from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.chunks.halo import beside
from geoflood.chunks.lazy import cellwise
from geoflood.grid import Array

DRAIN, LOWEST_EDGE = 1, 2


class Exits(NamedTuple):
    outlets: da.Array | None = None
    """uint8: DRAIN, or the LOWEST_EDGE of a closed part that has none, or 0."""
    closed: bool = False  # whether the edge holds water back

    @property
    def arrays(self) -> list[da.Array]:
        """For a sweep whose task takes the outlets last, if there are any."""
        return [] if self.outlets is None else [self.outlets]

    def stopped(self, weights: da.Array) -> da.Array:
        return weights if self.outlets is None else cellwise(_stopped, weights, self.outlets)


OPEN_EDGE = Exits()


def _stopped(weights: Array, outlets: Array) -> Array:
    stopped: Array = weights * (outlets == 0)
    return stopped


def on_the_edge(padded: Array, offsets: Array) -> Array:
    """Which cells of a chunk with a halo have data, and a neighbour that has none."""
    missing = np.isnan(padded)
    found: Array = beside(missing, offsets) & ~missing[1:-1, 1:-1]
    return found
