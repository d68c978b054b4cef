"""The corrected ground of one DEM."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import dask.array as da

from geoflood.chunks.gaps import read_surface
from geoflood.chunks.raster import InputRaster
from geoflood.chunks.sweep import stored
from geoflood.features.batches import Batches
from geoflood.georef.grid import Grid
from geoflood.georef.heights import METRES_PER_UNIT, height_unit
from geoflood.hydrology.caching import cached
from geoflood.hydrology.conditioning.changes import measure_changes
from geoflood.hydrology.conditioning.closed_edges import with_lowest_edges
from geoflood.hydrology.conditioning.drain_cells import DrainCells
from geoflood.hydrology.conditioning.voids import fill_voids
from geoflood.spec.options import Model
from geoflood.spec.outputs import OUTPUTS

_WALL_METRES = 3


class _Corrected(NamedTuple):
    heights: da.Array
    drain_cells: DrainCells
    changes: dict[str, float]
    roofs: da.Array | None


@dataclass
class Ground:
    """The heights that all other subjects work on, and the cells where water leaves them."""

    model: Model
    dem: InputRaster
    features: Mapping[str, Batches]

    @property
    def grid(self) -> Grid:
        """The grid of every result."""
        return self.dem.grid

    @cached
    def unit(self) -> str:
        """The height unit. A guess gets a warning."""
        return height_unit(self.model.z_unit, self.dem.unit, self.grid)

    @property
    def metres(self) -> float:
        """Metres per height unit. A bare array has no units at all, and gets no warning."""
        has_units = self.grid.projection or self.model.z_unit or self.dem.unit
        return METRES_PER_UNIT[self.unit] if has_units else 1.0

    @property
    def heights(self) -> da.Array:
        """The corrected heights."""
        return self._corrected.heights

    @property
    def drain_cells(self) -> DrainCells:
        """The cells where water leaves the map."""
        return self._corrected.drain_cells

    @property
    def roofs(self) -> da.Array | None:
        """1 in the cells that a polygon of the walls raised. It is kept only for assets."""
        return self._corrected.roofs

    @property
    def stats(self) -> dict[str, float]:
        """How much the corrections changed."""
        return self._corrected.changes

    @cached
    def _corrected(self) -> _Corrected:
        """Apply the corrections in their order. Each is imported only if it is needed."""
        model, grid, features = self.model, self.grid, self.features
        original = heights = read_surface(self.dem.cells)
        if model.fill_voids:
            heights = stored("Filling voids", fill_voids(heights, self.dem.outside))
        void_free, outlets, roofs = heights, None, None
        if model.walls:
            from geoflood.hydrology.conditioning.walls import raise_walls

            rise = _WALL_METRES / self.metres if model.wall_height is None else model.wall_height
            walls = features["walls"](metres=self.metres)
            heights, roofs = raise_walls(heights, walls, rise, grid)
            heights = stored("Raising walls", heights)
            roofs = stored("Marking roofs", roofs) if model.assets else None
        if model.culverts:
            from geoflood.hydrology.conditioning.culverts import cut_culverts

            heights = cut_culverts(heights, void_free, features["culverts"](), grid, self.metres)
        if model.drains:
            from geoflood.hydrology.conditioning.drains import mark_drains

            outlets = mark_drains(heights, features["drains"](), grid)
        if model.closed:
            outlets = with_lowest_edges(heights, outlets, grid, model.connectivity)
        drain_cells = DrainCells(outlets, model.closed)
        if model.breach and model.breach.amount:
            from geoflood.hydrology.conditioning.breach import breach

            heights = stored("Cutting", breach(heights, drain_cells, model.breach, grid, model))

        if OUTPUTS["ground"].is_asked_for(model):
            changes = measure_changes(original, void_free, heights, grid, self.metres)
            return _Corrected(heights, drain_cells, changes, roofs)
        assert heights is original, "Add the new correction to `asked_by` of the output ground."
        return _Corrected(heights, drain_cells, {}, roofs)
