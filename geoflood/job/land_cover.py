"""Tell whether a file of loss, runoff or curve numbers holds a raster or polygons."""

import os
import re
from pathlib import Path
from typing import Any

from geoflood.errors import UsageError
from geoflood.io.read.bands import has_bands
from geoflood.io.read.text import xyz
from geoflood.spec.feature_sources import LAND_COVER, FeatureFile, FeatureSource, InMemory
from geoflood.spec.filenames import is_raster_name
from geoflood.spec.rain_amounts import RASTER_KEYS, AmountFile

_VECTORS = (".shp", ".geojson", ".geojsonl", ".fgb", ".gml", ".dxf", ".tab", ".mif", ".xlsx")
_ROW_WITH_A_POLYGON = re.compile(rb"^[^#\n]*POLYGON[ ZM]*\(", re.IGNORECASE | re.MULTILINE)
_FIRST_BYTES = 65_536


def polygons_of(name: str, given: Any) -> FeatureSource | None:
    """Return the polygons that an amount names, or None for a raster. `name` is the amount's."""
    if isinstance(given, InMemory):
        return given
    schema = LAND_COVER.get(name.replace(" ", "_"))
    if not (schema and isinstance(given, AmountFile)):
        return None
    path, keys = given.address, {key for key, _ in given.keys}
    polygons = (
        FeatureFile(path, given.keys) if isinstance(path, Path) and _is_vector(path, keys) else None
    )
    if wrong := sorted(keys - {*(schema.keys if polygons else RASTER_KEYS)}):
        kind = "polygons" if polygons else "a raster"
        raise UsageError(f"|{wrong[0]}= does not apply to {path}, which is {kind}; remove it.")
    return polygons


def _is_vector(path: Path, keys: set[str]) -> bool:
    """Decide by the name, else by the keys, else by the content, in which a raster wins."""
    if (suffix := path.suffix.lower()) in _VECTORS:
        return True
    if suffix != ".zip" and is_raster_name(path.name):
        return False
    if keys - {*RASTER_KEYS} or (suffix in xyz.SUFFIXES and _has_polygons_as_text(path)):
        return True
    if not os.path.exists(path) or has_bands(path):
        return False
    from geoflood.io.vector.sources import has_layers  # which a raster's job need not load

    return has_layers(path)


def _has_polygons_as_text(path: Path) -> bool:
    """Return whether a table has WKT. Three numbers before that would pass for x, y and a value."""
    try:
        with path.open("rb") as file:
            start = file.read(_FIRST_BYTES).replace(b"\0", b"")  # as in UTF-16
    except OSError:
        return False
    return bool(_ROW_WITH_A_POLYGON.search(start))
