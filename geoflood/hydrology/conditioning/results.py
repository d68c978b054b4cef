"""The corrected ground of one DEM."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import dask.array as da

from geoflood.chunks.gaps import read_surface
from geoflood.chunks.lazy import with_joins
from geoflood.chunks.raster import InputRaster
from geoflood.chunks.sweep import stored
from geoflood.features.batches import Batches
from geoflood.georef.grid import Grid
from geoflood.georef.heights import METRES_PER_UNIT, height_unit
from geoflood.hydrology.caching import cached
from geoflood.hydrology.conditioning.changes import measure_changes
from geoflood.hydrology.conditioning.closed_edges import with_lowest_edges
from geoflood.hydrology.conditioning.drain_cells import DrainCells
from geoflood.hydrology.conditioning.lowest_cell import with_lowest_cell
from geoflood.hydrology.conditioning.voids import dry_voids, fill_voids, mark_filled
from geoflood.spec.options import Model
from geoflood.spec.outputs import OUTPUTS

if TYPE_CHECKING:
    from geoflood.hydrology.conditioning.earthworks.results import Earthworks

_WALL_METRES = 3


class _Corrected(NamedTuple):
    heights: da.Array
    drain_cells: DrainCells
    changes: dict[str, float]
    roofs: da.Array | None
    earthworks: "Earthworks | None"
    voids: da.Array | None
    filled: da.Array | None


@dataclass
class Ground:
    """The heights that all other subjects work on, and the cells where water leaves them."""

    model: Model
    dem: InputRaster
    features: Mapping[str, Batches]
    fill: Callable[[da.Array, Model, DrainCells], da.Array]  # of a later subject, to dry the voids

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
    def earthworks(self) -> "Earthworks":
        """The earthworks, with their cut and fill."""
        assert self._corrected.earthworks, "The output earthworks requires its option."
        return self._corrected.earthworks

    @property
    def filled_voids(self) -> da.Array | None:
        """True in the voids, if they were filled."""
        return self._corrected.voids

    @property
    def filled(self) -> da.Array | None:
        """The filled surface, if it was computed to dry the voids. That does not change it."""
        return self._corrected.filled

    @property
    def stats(self) -> dict[str, float]:
        """How much the corrections changed."""
        return self._corrected.changes

    @cached
    def _corrected(self) -> _Corrected:
        """Apply the corrections in their order. Each is imported only if it is needed."""
        model, grid, features = self.model, self.grid, self.features
        original = heights = read_surface(with_joins(model.joins, self.dem.cells))
        outlets = roofs = earthworks = voids = filled = None
        if model.fills_voids:
            heights = stored("Filling voids", fill_voids(heights, self.dem.outside))
            voids = stored("Marking voids", mark_filled(heights, original))
        void_free = heights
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
        if model.earthworks:
            from geoflood.hydrology.conditioning.earthworks.results import build_earthworks

            heights, earthworks = build_earthworks(
                heights, features["earthworks"], grid, self.metres
            )
        if model.drains:
            from geoflood.hydrology.conditioning.drains import mark_drains

            outlets = mark_drains(heights, features["drains"](), grid)
        if model.closed:
            outlets = with_lowest_edges(heights, outlets, grid, model.connectivity)
        drain_cells = DrainCells(outlets, model.closed)
        drain_cells = with_lowest_cell(heights, grid, model.sea_level, drain_cells)
        if model.breach and model.breach.amount:
            from geoflood.hydrology.conditioning.breach import breach

            heights = stored("Cutting", breach(heights, drain_cells, model.breach, grid, model))
        if model.dry_voids and voids is not None:
            filled = self.fill(heights, model, drain_cells)
            heights = stored("Drying voids", dry_voids(heights, voids, filled))

        changes = {}
        if OUTPUTS["ground"].is_asked_for(model):
            changes = measure_changes(original, void_free, heights, grid, self.metres)
        assert changes or heights is original, (
            "Add the new correction to `asked_by` of the output ground."
        )
        return _Corrected(heights, drain_cells, changes, roofs, earthworks, voids, filled)
