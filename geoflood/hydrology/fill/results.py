"""The filled surface of one DEM, with the depth, the sea and their totals."""

from dataclasses import dataclass

import dask.array as da
import numpy as np

from geoflood.chunks.lazy import cellwise
from geoflood.errors import warn
from geoflood.georef.heights import METRES_PER_UNIT
from geoflood.hydrology.caching import cached
from geoflood.hydrology.conditioning.results import Ground
from geoflood.hydrology.fill.sea import Sea, find_sea, on_land
from geoflood.hydrology.fill.surface import fill, water_depth
from geoflood.hydrology.fill.totals import WaterTotals, sum_totals
from geoflood.hydrology.undeclared_nodata import undeclared_nodata, warn_of_sea_at_zero
from geoflood.spec.options import Model


@dataclass
class Fill:
    """The water that endless rain leaves, and which cells are land."""

    model: Model
    ground: Ground

    @cached
    def filled(self) -> da.Array:
        """The filled surface."""
        ground = self.ground
        return (
            fill(ground.heights, self.model, ground.drain_cells)
            if ground.filled is None
            else ground.filled
        )

    @cached
    def depth(self) -> da.Array:
        """The filled surface less the ground."""
        return cellwise(water_depth, self.filled, self.ground.heights)

    @cached
    def sea(self) -> Sea | None:
        """The sea, if there is a sea level."""
        if self.model.sea_level is None:
            return None
        ground = self.ground
        return find_sea(self.depth, ground.grid, self.model.connectivity, ground.drain_cells)

    @cached
    def land(self) -> da.Array:
        """True for the cells that are neither nodata nor sea."""
        return self.sea.land if self.sea else cellwise(np.isfinite, self.ground.heights)

    @cached
    def land_areas(self) -> da.Array:
        """The area of each land cell in m², and 0 elsewhere."""
        return on_land(self.land, self.ground.grid.cell_areas())

    @cached
    def totals(self) -> WaterTotals:
        """Sums over the whole map. Heights that look like undeclared nodata get a warning."""
        heights, grid, encoding = self.ground.heights, self.ground.grid, self.ground.dem.encoding
        totals = sum_totals(heights, self.filled, grid)
        suspects = undeclared_nodata(heights, encoding, totals.lowest, totals.highest)
        for value, clause in suspects.items():
            warn(f"{clause} taken for ground; give --nodata {value} if it is.")
        if grid.crs and (self.model.sea_level or 0) <= 0:
            warn_of_sea_at_zero(heights, totals.zeros, totals.valid_cells, encoding)
        return totals

    @property
    def stats(self) -> dict[str, float]:
        """The statistics that every summary has."""
        totals, metres = self.totals, METRES_PER_UNIT[self.ground.unit]
        if not totals.valid_cells:
            warn("Every cell is nodata, and so is every output.")
        return {
            "valid_cells": totals.valid_cells,
            "nodata_cells": int(self.filled.size) - totals.valid_cells,
            "wet_cells": totals.wet_cells,
            "wet_area_m2": totals.wet_area,
            "max_depth_m": totals.max_depth * metres if totals.valid_cells else np.nan,
            "volume_m3": totals.volume * metres,
        } | ({"sea_volume_m3": self.sea.volume * metres} if self.sea else {})

    def without_sea(self, water: da.Array) -> da.Array:
        """Return a raster of depths or flows with 0 in the sea."""
        return cellwise(np.multiply, water, self.sea.land) if self.sea else water

    def with_nodata(self, cells: da.Array, nodata: float) -> da.Array:
        """Return a raster with `nodata` wherever the DEM has no data."""
        if self.totals.valid_cells == cells.size:
            return cells
        return cellwise(np.where, cellwise(np.isnan, self.ground.heights), nodata, cells)
