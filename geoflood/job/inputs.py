"""Open the inputs of one DEM, for the command and for Python alike."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Union

from geoflood.chunks.layout import DEFAULT_SIDE, Layout
from geoflood.errors import GeofloodError
from geoflood.features.batches import Batches
from geoflood.georef.grid import Grid
from geoflood.hydrology.analysis import Analysis
from geoflood.io.read.further import open_further
from geoflood.io.read.mosaic import Mosaic
from geoflood.io.read.source import Source
from geoflood.io.read.tiles import open_surface
from geoflood.job.budget import Demand
from geoflood.spec.addresses import Address
from geoflood.spec.feature_sources import FEATURES
from geoflood.spec.options import Model, Settings
from geoflood.spec.rain_amounts import RasterFile

if TYPE_CHECKING:
    from geoflood.io.arrays.raster import ArrayRaster

_Raster = Union[Mosaic, "ArrayRaster"]


@dataclass(frozen=True)
class Inputs:
    """A DEM, and the rasters that options name, on its grid. Only their headers have been read."""

    model: Model
    dem: _Raster
    rasters: dict[str, _Raster]

    @property
    def files(self) -> list[Mosaic]:
        """The rasters that are files, not arrays."""
        return [each for each in (self.dem, *self.rasters.values()) if isinstance(each, Mosaic)]

    @property
    def dem_sources(self) -> list[Source]:
        """The DEM's files, of which an array has none."""
        return self.dem.sources if isinstance(self.dem, Mosaic) else []

    def demand(self, settings: Settings) -> Demand:
        """Return what the memory and the scratch space of a job on these inputs depend on."""
        dem, grid = self.dem, self.dem.grid
        blocks = max((raster.block_bytes for raster in self.files), default=0)
        reach = grid.cells_within(*settings.breach) if settings.breach else (0, 0)
        footprint = dem.footprint if isinstance(dem, Mosaic) else ()
        clip = dem.kept.memory if isinstance(dem, Mosaic) and dem.kept else 0
        return Demand(grid.shape, dem.dtype.itemsize, settings, blocks, reach, footprint, clip)

    def analyse(self, planned: Collection[str], side: int = DEFAULT_SIDE) -> Analysis:
        """Return the lazy results. Files are read in chunks of this side, arrays in their own."""
        features, layout = _feature_readers(self.model, self.dem.grid), _layout(self.dem, side)
        rasters = {name: raster.as_input(layout) for name, raster in self.rasters.items()}
        return Analysis(self.model, self.dem.as_input(layout), rasters, features, planned)


def open_inputs(dem: "Sequence[Address] | ArrayRaster", model: Model, *, tiles: bool) -> Inputs:
    """Open a DEM and the rasters that options name. With `tiles`, an archive may hold several."""
    surface = open_surface(dem, model, tiles=tiles) if isinstance(dem, Sequence) else dem
    rasters: dict[str, _Raster] = {}
    for name, given in model.rasters.items():
        if isinstance(given, RasterFile):
            rasters[name] = open_further(name, given, surface.grid, model)
        else:
            from geoflood.io.arrays.raster import aligned_array  # the command needs no xarray

            layout = _layout(surface, DEFAULT_SIDE)
            rasters[name] = aligned_array(given, name, surface.grid, layout, model)
    return Inputs(model, surface, rasters)


def _layout(dem: _Raster, side: int) -> Layout:
    return Layout.square(dem.grid.shape, side) if isinstance(dem, Mosaic) else Layout.of(dem.cells)


def _feature_readers(model: Model, grid: Grid) -> dict[str, Batches]:
    """Return a reader for each option that names features."""
    wanted = {name: sources for name, sources in model.feature_sources.items() if name != "clip"}
    if not wanted:
        return {}
    if model.clip and not grid.georeferenced:
        raise GeofloodError("Features cannot be located on a clipped picture; give --cell-size.")
    from geoflood.io.vector.reader import read_features
    from geoflood.io.vector.sources import require_present

    require_present(chain(*wanted.values()))
    return {k: partial(read_features, k, given, FEATURES[k], grid) for k, given in wanted.items()}
