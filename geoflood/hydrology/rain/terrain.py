"""What finite rain needs to know of a DEM."""

from dataclasses import dataclass

import dask.array as da

from geoflood.georef.grid import Grid
from geoflood.hydrology.puddles.table import PuddleTable
from geoflood.hydrology.rain.cascade import Cascade


@dataclass(frozen=True)
class RainTerrain:
    """The ground, its puddles, and how they overflow."""

    heights: da.Array
    filled: da.Array
    puddles: PuddleTable
    cascade: Cascade
    grid: Grid
    connectivity: int
    metres: float  # per height unit

    @property
    def surfaces(self) -> tuple[da.Array, da.Array, da.Array]:
        """The labels of the cells' pits, the heights and the filled surface."""
        return self.cascade.pits.paths.labels, self.heights, self.filled
