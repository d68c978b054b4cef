"""Open the inputs of one DEM, for the command and for Python alike."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Union

from geoflood.chunks.layout import DEFAULT_SIDE, Layout
from geoflood.errors import GeofloodError
from geoflood.features.batches import Batches
from geoflood.georef.globe import check_boundary
from geoflood.hydrology.analysis import Analysis
from geoflood.io.read.further import open_further
from geoflood.io.read.mosaic import Mosaic
from geoflood.io.read.source import Source
from geoflood.io.read.tiles import open_surface
from geoflood.job.budget import Demand
from geoflood.job.land_cover import polygons_of
from geoflood.spec.addresses import Address
from geoflood.spec.feature_sources import FEATURES, LAND_COVER, FeatureSource, files_of
from geoflood.spec.options import Model, Settings
from geoflood.spec.rain_amounts import AmountFile

if TYPE_CHECKING:
    from geoflood.io.arrays.raster import ArrayRaster

_Raster = Union[Mosaic, "ArrayRaster"]
# For messages, where an option's name is no plural.
_NOUNS = {name: f"{name} features" for name in ("sea", "loss", "runoff", "curve number")}


@dataclass(frozen=True)
class Inputs:
    """A DEM, and the rasters that options name, on its grid. Only their headers have been read."""

    model: Model
    dem: _Raster
    rasters: dict[str, _Raster]
    land_cover: dict[str, FeatureSource]  # the amounts that are polygons

    @property
    def files(self) -> list[Mosaic]:
        """The rasters that are files, not arrays."""
        return [each for each in (self.dem, *self.rasters.values()) if isinstance(each, Mosaic)]

    @property
    def feature_files(self) -> list[Path]:
        """The files that hold features, with their sidecars."""
        return [*self.model.feature_files, *chain(*map(files_of, self.land_cover.values()))]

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
        sizes = grid.shape, dem.dtype.itemsize
        return Demand(*sizes, settings, blocks, reach, footprint, clip, bool(self.land_cover))

    def analyse(self, planned: Collection[str], side: int = DEFAULT_SIDE) -> Analysis:
        """Return the lazy results. Files are read in chunks of this side, arrays in their own."""
        features, layout = _feature_readers(self), _layout(self.dem, side)
        rasters = {name: raster.as_input(layout) for name, raster in self.rasters.items()}
        return Analysis(self.model, self.dem.as_input(layout), rasters, features, planned)


def open_inputs(dem: "Sequence[Address] | ArrayRaster", model: Model, *, tiles: bool) -> Inputs:
    """Open a DEM and the rasters that options name. With `tiles`, an archive may hold several."""
    surface = open_surface(dem, model, tiles=tiles) if isinstance(dem, Sequence) else dem
    if not model.clip:
        check_boundary(surface.grid, model.boundary)
    rasters: dict[str, _Raster] = {}
    land_cover = {}
    for name, given in model.rasters.items():
        if polygons := polygons_of(name, given):
            land_cover[name] = polygons
        elif isinstance(given, AmountFile):
            rasters[name] = open_further(name, given, surface.grid, model)
        else:
            from geoflood.io.arrays.raster import aligned_array  # the command needs no xarray

            layout = _layout(surface, DEFAULT_SIDE)
            rasters[name] = aligned_array(given, name, surface.grid, layout, model)
    return Inputs(model, surface, rasters, land_cover)


def _layout(dem: _Raster, side: int) -> Layout:
    return Layout.square(dem.grid.shape, side) if isinstance(dem, Mosaic) else Layout.of(dem.cells)


def _feature_readers(inputs: Inputs) -> dict[str, Batches]:
    """Return a reader for each option that names features."""
    model, grid = inputs.model, inputs.dem.grid
    wanted = {name: sources for name, sources in model.feature_sources.items() if name != "clip"}
    wanted |= {name: (source,) for name, source in inputs.land_cover.items()}
    if not wanted:
        return {}
    if model.clip and not grid.georeferenced:
        raise GeofloodError("Features cannot be located on a clipped picture; give --cell-size.")
    from geoflood.io.vector.reader import read_features
    from geoflood.io.vector.sources import require_present

    require_present(chain(*wanted.values()))
    schemas = FEATURES | LAND_COVER
    return {
        name: partial(
            read_features, _NOUNS.get(name, name), given, schemas[name.replace(" ", "_")], grid
        )
        for name, given in wanted.items()
    }
