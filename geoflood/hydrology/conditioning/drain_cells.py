"""The drain cells, where water leaves the map: at the border, beside nodata, and in drains."""

from typing import NamedTuple

import dask.array as da

from geoflood.array_types import Array
from geoflood.chunks.lazy import cellwise

DRAIN, LOWEST_EDGE, SEA_FLOOR = 1, 2, 3


class DrainCells(NamedTuple):
    """Which cells let water leave the map."""

    outlets: da.Array | None = None
    """uint8: DRAIN, the LOWEST_EDGE of a closed part that has none, a torus's SEA_FLOOR, or 0."""
    closed: bool = False  # whether the edge holds water back

    @property
    def arrays(self) -> list[da.Array]:
        """The outlets as a list of zero or one arrays, to pass to a sweep."""
        return [] if self.outlets is None else [self.outlets]

    def stopped(self, weights: da.Array) -> da.Array:
        """Return the weights with 0 in the outlets."""
        return weights if self.outlets is None else cellwise(_stopped, weights, self.outlets)


OPEN_EDGE = DrainCells()


def _stopped(weights: Array, outlets: Array) -> Array:
    stopped: Array = weights * (outlets == 0) if outlets.any() else weights
    return stopped
