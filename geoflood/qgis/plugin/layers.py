"""Convert the dialog's layers to files and flags."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsFeatureRequest,
    QgsProcessingException,
    QgsProviderRegistry,
    QgsVectorFileWriter,
)

_SUBDATASET = re.compile(r'(?i)(?:netcdf|hdf5|zarr):(?:"(.+)"|(.+)):/*([^:]+)|gpkg:(.+):([^:]+)')
_ON_A_SERVER = re.compile(r"/vsi(curl|s3|gs|az)|https?://")


def file_and_band(layer: Any) -> tuple[str, str]:
    """Return a raster layer's file or URL, and the name of its subdataset or member."""
    source = layer.source()
    if layer.providerType() == "gdal":
        if _ON_A_SERVER.match(source):
            return source, ""
        parts = QgsProviderRegistry.instance().decodeUri("gdal", source)
        path, band = parts.get("path") or "", parts.get("vsiSuffix") or ""
        if inner := _SUBDATASET.fullmatch(source):
            path, band = filter(None, inner.groups())
        if path and os.path.exists(path):
            return str(Path(path).absolute()), band.lstrip("/")
    raise QgsProcessingException(
        f"The layer {layer.name()} is not a file on this computer. Save it as a GeoTIFF first, "
        "with Export > Save As in its menu."
    )


def layer_overrides(layer: Any) -> dict[str, str]:
    """Return the options for the band, CRS and nodata that the user has set on the layer."""
    provider, found = layer.dataProvider(), {"band": file_and_band(layer)[1]}
    if layer.crs().isValid() and layer.crs() != provider.crs():
        is_known = layer.crs().authid().startswith(("EPSG:", "ESRI:"))
        found["crs"] = layer.crs().authid() if is_known else layer.crs().toWkt()
    ranges = {
        (each.min(), each.max())
        for band in range(layer.bandCount())
        for each in provider.userNoDataValues(band + 1)
    }
    if len(ranges) > 1 or any(low != high for low, high in ranges):
        raise QgsProcessingException(
            f"The layer {layer.name()} has several further nodata values. Keep one, or save the "
            "layer as a GeoTIFF first, with Export > Save As in its menu."
        )
    for value, _ in ranges:
        found["nodata"] = repr(value)
    return found


def exported(source: Any, path: Path, context: Any) -> str:
    """Save the features as QGIS shows them (selected, filtered, edited), and return the path."""
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName, options.layerOptions = "GPKG", ["FID=geoflood_row", "SPATIAL_INDEX=NO"]
    layout = source.fields(), source.wkbType(), source.sourceCrs()
    writer = QgsVectorFileWriter.create(str(path), *layout, context.transformContext(), options)
    # geoflood takes invalid polygons as they are.
    features = source.getFeatures(QgsFeatureRequest(), source.Flag.FlagSkipGeometryValidityChecks)
    if not all(map(writer.addFeature, features)) or writer.errorMessage():
        raise QgsProcessingException(
            f"Cannot pass on {source.sourceName()}: {writer.errorMessage()}"
        )
    del writer  # which closes the file
    return str(path)
