"""Tell whether a file of loss, runoff or curve numbers holds a raster or polygons."""

from pathlib import Path
from typing import Any

from geoflood.errors import UsageError
from geoflood.io.read.bands import has_bands
from geoflood.spec.feature_sources import LAND_COVER, FeatureFile, FeatureSource, InMemory
from geoflood.spec.rain_amounts import RASTER_KEYS, AmountFile

_VECTORS = (".shp", ".geojson", ".geojsonl", ".fgb", ".gml", ".dxf", ".tab", ".mif", ".xlsx")
_EITHER = (".gpkg", ".gdb", ".sqlite", ".zip", ".csv", ".tsv", ".txt", ".json", ".kml", ".kmz")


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
    if (suffix := path.suffix.lower()) not in _EITHER or not path.exists():
        return suffix in _VECTORS
    if keys - {*RASTER_KEYS}:
        return True
    from geoflood.io.vector.sources import has_layers

    return not has_bands(path) and has_layers(path)
