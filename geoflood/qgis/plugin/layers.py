"""Convert the dialog's layers to the files, keys and credentials that geoflood takes."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import (
    QgsFeatureRequest,
    QgsProcessingException,
    QgsProviderRegistry,
    QgsVectorFileWriter,
)

_SUBDATASET = re.compile(r'(?i)(?:netcdf|hdf5|zarr):(?:"(.+)"|(.+)):/*([^:]+)|gpkg:(.+):([^:]+)')
_ON_A_SERVER = re.compile(r"(/vsi\w+/\{?)*(/?vsi(curl|s3|gs|az|adls|oss|swift)|https?://)")
_SETTING = re.compile(r"\|(credential|option):([^|=]*)=?([^|]*)")
# A project from elsewhere must not set variables such as PYTHONPATH or CPL_LOG.
_OF_A_SERVER = re.compile(r"(CPL_)?(AWS|AZURE|GCE|GDAL_HTTP|GOOGLE|GS|MACHINE|OS|OSS|SWIFT)_\w+")
_SAVE_IT = "Save it as a GeoTIFF first, with Export > Save As in its menu."


class RasterSource(NamedTuple):
    """The parts of a raster layer's source."""

    file: str  # or a URL
    member: str  # the name of its subdataset, or of its file in an archive
    credentials: dict[str, str]
    open_options: list[str]  # their names


def without_credentials(text: str) -> str:
    """Return a layer's source, or a text that ends with one, without its credentials."""
    return re.sub(r"\|credential:[^|]*", "", text)


def name_of(layer: Any) -> str:
    """Return a layer's name for a message. QGIS may have made it from a source with a secret."""
    is_in_source = "|credential:" in layer.source() and layer.name() in layer.source()
    return Path(without_credentials(layer.source())).stem if is_in_source else str(layer.name())


def source_of(layer: Any) -> RasterSource:
    """Return the parts of a raster layer's source, or raise if it is no file and no URL."""
    if layer.providerType() == "gdal":
        source = layer.source()
        if " authcfg=" in source:  # a login that is stored in QGIS
            source = re.sub(r" authcfg='\w*'", "", layer.dataProvider().dataSourceUri(True))
        settings, source = _SETTING.findall(source), _SETTING.sub("", source)
        credentials = {
            key: value
            for kind, key, value in settings
            if kind == "credential" and _OF_A_SERVER.fullmatch(key)
        }
        open_options = [key for kind, key, _ in settings if kind == "option"]
        provider = QgsProviderRegistry.instance().providerMetadata("gdal")
        parts = provider.decodeUri(source)
        path, member = parts.get("path") or "", parts.get("vsiSuffix") or ""
        if inner := _SUBDATASET.fullmatch(source):
            path, member = filter(None, inner.groups())
            if len(provider.querySublayers(path)) == 1:  # which GDAL does not list by its name
                member = ""
        elif _ON_A_SERVER.match(source):
            path, member = source, ""
        if _ON_A_SERVER.match(path) or os.path.exists(path):
            file = str(Path(path).absolute()) if os.path.exists(path) else path
            return RasterSource(file, member.lstrip("/"), credentials, open_options)
    raise QgsProcessingException(
        f"The layer {name_of(layer)} is not a file on this computer. {_SAVE_IT}"
    )


def raster_keys(layer: Any, band: int | None) -> dict[str, str]:
    """Return the band, and the CRS and nodata value that the user has set on the layer."""
    provider, member = layer.dataProvider(), source_of(layer).member
    if band and band > layer.bandCount():  # a script counts the bands of the whole file
        member = ""
    found = {"band": ":".join(map(str, filter(None, (member, band))))}
    if layer.crs().isValid() and layer.crs() != provider.crs():
        is_known = layer.crs().authid().startswith(("EPSG:", "ESRI:"))
        found["crs"] = layer.crs().authid() if is_known else layer.crs().toWkt()
    bands = [band] if band else range(1, layer.bandCount() + 1)
    ranges = {(each.min(), each.max()) for n in bands for each in provider.userNoDataValues(n)}
    if len(ranges) > 1 or any(low != high for low, high in ranges):
        raise QgsProcessingException(
            f"The layer {name_of(layer)} has several further nodata values, and geoflood takes "
            f"one. {_SAVE_IT}"
        )
    for value, _ in ranges:
        found["nodata"] = repr(value)
    return {key: text for key, text in found.items() if text}


def exported(source: Any, path: Path, context: Any) -> str:
    """Save the features as QGIS shows them, and return the file.

    So the layer's selection, filter, edits, CRS and encoding all count. The file goes into a folder
    beside `path` that is named by their checksum, by which a comparison knows equal layers.
    """
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName, options.fileEncoding = "GPKG", "UTF-8"
    options.layerOptions = ["FID=geoflood_row", "GEOMETRY_NAME=geoflood_shape", "SPATIAL_INDEX=NO"]
    layout = source.fields(), source.wkbType(), source.sourceCrs()
    writer = QgsVectorFileWriter.create(str(path), *layout, context.transformContext(), options)
    # geoflood takes invalid polygons as they are.
    features = source.getFeatures(QgsFeatureRequest(), source.Flag.FlagSkipGeometryValidityChecks)
    checksum = hashlib.sha256(repr((source.fields().names(), source.sourceCrs().toWkt())).encode())

    def add(feature: Any) -> Any:
        checksum.update(bytes(feature.geometry().asWkb()) + repr(feature.attributes()).encode())
        return writer.addFeature(feature)

    if not all(map(add, features)) or writer.errorMessage():
        raise QgsProcessingException(
            f"Cannot pass on {source.sourceName()}: {writer.errorMessage()}"
        )
    writer = None  # which closes the file
    (folder := path.with_name(f"layer-{checksum.hexdigest()[:16]}")).mkdir(exist_ok=True)
    return str(path.rename(folder / path.name))
