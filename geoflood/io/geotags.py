"""A GeoTIFF's georeferencing and metadata, as GDAL encodes them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

import numpy as np
from rasterio.io import MemoryFile

from geoflood.grid import Grid
from geoflood.io.gdal import open_dataset
from geoflood.io.statistics import Statistics
from geoflood.io.tiff import Tags, read_tags
from geoflood.tiles.layout import BLOCK_SIDE
from geoflood.version import __version__

VERSION_TAG = "geoflood_version"


@dataclass(frozen=True)
class Format:
    """How a raster is described and stored."""

    labels: Sequence[str]
    unit: str | None
    nodata: float | None
    tags: Mapping[str, object]
    compress: str
    resampling: str | None
    """How overviews are made; None for no overviews."""
    smooth: bool

    def predicts(self, dtype: np.dtype[Any]) -> bool:
        return self.smooth and self.compress != "none" and dtype.kind == "f"


def make_tags(
    grid: Grid, dtype: np.dtype[Any], form: Format, statistics: list[Statistics]
) -> tuple[Tags, bytes | None]:
    """The tags, and the content of an .aux.xml file if the CRS is one that tags cannot hold."""
    profile = {
        "driver": "GTiff",
        "height": 1,
        "width": 1,
        "count": len(statistics),
        "dtype": dtype,
        "nodata": form.nodata,
        "tiled": True,
        "blockxsize": BLOCK_SIDE,
        "blockysize": BLOCK_SIDE,
        "interleave": "band",
        "photometric": "minisblack",
        "endianness": "little",
        "sparse_ok": True,
        "compress": form.compress,
    }
    if form.predicts(dtype):
        profile["predictor"] = 3
    tags = {name: value for name, value in form.tags.items() if value is not None}
    if grid.georeferenced:
        profile |= {"crs": grid.crs, "transform": grid.transform}
        tags["AREA_OR_POINT"] = "Point" if grid.pixel_is_point else "Area"
    with MemoryFile() as memory:
        with open_dataset(memory.name, "w", **profile) as dataset:
            dataset.update_tags(**tags, **{VERSION_TAG: __version__})
            for band, (label, found) in enumerate(zip(form.labels, statistics, strict=True), 1):
                dataset.set_band_description(band, label)
                dataset.set_band_unit(band, form.unit or "")
                dataset.update_tags(band, **found.tags(math.prod(grid.shape)))
        with open_dataset(memory.name) as dataset:
            needs_sidecar = len(dataset.files) > 1
        return read_tags(memory.read()), _sidecar(grid) if needs_sidecar else None


def _sidecar(grid: Grid) -> bytes:
    root = ElementTree.Element("PAMDataset")
    ElementTree.SubElement(root, "SRS").text = grid.crs and grid.crs.to_wkt(version="WKT2_2019")
    content: bytes = ElementTree.tostring(root)
    return content
