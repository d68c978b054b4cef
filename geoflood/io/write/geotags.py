"""A GeoTIFF's georeferencing and metadata, as GDAL reads them."""

import math
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from html import escape
from typing import Any
from xml.etree import ElementTree

import numpy as np
from rasterio.io import MemoryFile

from geoflood.georef.grid import Grid
from geoflood.io import libgdal
from geoflood.io.gdal import open_dataset
from geoflood.io.write import tiff
from geoflood.io.write.statistics import Statistics
from geoflood.io.write.tiff import Tags, ascii_tag, cell_tags, read_tags
from geoflood.version import __version__

VERSION_TAG = "geoflood_version"

_ONE_CELL = {"driver": "GTiff", "height": 1, "width": 1, "endianness": "little", "sparse_ok": True}


@dataclass(frozen=True)
class Format:
    """How a raster is described and stored."""

    labels: Sequence[str]
    unit: str | None
    nodata: float | None
    tags: Mapping[str, object]
    compress: str
    resampling: str | None  # how overviews are made; None for no overviews
    smooth: bool
    ranked: bool = False  # whether its statistics should tell which values are rare

    def predicts(self, dtype: np.dtype[Any]) -> bool:
        """Return whether cells of this type get the floating-point predictor."""
        return self.smooth and self.compress != "none" and dtype.kind == "f"


def make_tags(
    grid: Grid, dtype: np.dtype[Any], form: Format, statistics: list[Statistics]
) -> tuple[Tags, bytes | None]:
    """Return the TIFF tags, and an .aux.xml file's content if tags cannot hold the CRS."""
    tags = cell_tags(len(statistics), dtype, form.compress, form.predicts(dtype))
    tags[tiff.GDAL_METADATA] = ascii_tag(_metadata(form, statistics, math.prod(grid.shape)))
    if form.nodata is not None:
        tags[tiff.GDAL_NODATA] = ascii_tag(f"{form.nodata:.20g}")
    place, sidecar = _georeferencing(grid) if grid.georeferenced else ({}, None)
    return tags | place, sidecar


def _metadata(form: Format, statistics: list[Statistics], cells: int) -> str:
    root = ElementTree.Element("GDALMetadata")

    def add(name: str, value: object, **attributes: str) -> None:
        if value not in (None, ""):
            # GDAL unescapes each value once more than XML does.
            text = escape(re.sub(r"[\x00-\x1f\ud800-\udfff]", "?", str(value)), quote=False)
            ElementTree.SubElement(root, "Item", attributes, name=name).text = text

    for name, value in {**form.tags, VERSION_TAG: __version__}.items():
        add(name, value)
    for band, (label, found) in enumerate(zip(form.labels, statistics, strict=True)):
        add("DESCRIPTION", label, sample=str(band), role="description")
        add("UNITTYPE", form.unit, sample=str(band), role="unittype")
        for name, value in found.tags(cells).items():
            add(name, value, sample=str(band))
    return ElementTree.tostring(root, "unicode")


@lru_cache(64)
def _georeferencing(grid: Grid) -> tuple[Tags, bytes | None]:
    """Return the tags that GDAL writes for this grid, on a one-cell raster in memory."""
    place = {"crs": grid.crs, "transform": grid.transform, "count": 1, "dtype": "uint8"}
    with MemoryFile() as memory:
        with open_dataset(memory.name, "w", **_ONE_CELL, **place) as dataset:
            # With no CRS, the key for points would make GDAL read a nameless local one.
            dataset.update_tags(
                AREA_OR_POINT="Point" if grid.pixel_is_point and grid.crs else "Area"
            )
        written = libgdal.files_below(posixpath.dirname(memory.name))  # a folder of its own
        sidecar = _sidecar(grid) if len(written) > 1 else None
        tags = read_tags(memory.read())
    return {tag: tags[tag] for tag in tiff.GEO_TAGS & tags.keys()}, sidecar


def _sidecar(grid: Grid) -> bytes:
    root = ElementTree.Element("PAMDataset")
    ElementTree.SubElement(root, "SRS").text = grid.crs and grid.crs.to_wkt(version="WKT2_2019")
    content: bytes = ElementTree.tostring(root)
    return content
