"""What GDAL needs to be told of GeoJSON, and what it passes over in silence."""

import re
from pathlib import Path

from geoflood.errors import warn

DRIVERS = ("GeoJSON", "GeoJSONSeq")
SEQUENCES = (".geojsonl", ".geojsons", ".ndjson", ".jsonl")  # one feature in each line
_GEOMETRY = re.compile(rb'"geometry"\s*:\s*\{\s*"(?:type|coordinates|geometries|bbox)"')


def address_of(dataset: Path) -> str:
    """Return a file's name for GDAL, which may take a sequence for its first feature alone."""
    return f"GeoJSONSeq:{dataset}" if dataset.suffix.lower() in SEQUENCES else str(dataset)


def warn_of_lost_features(source: str, dataset: Path, count: int) -> None:
    """Warn if the text holds more geometries than the `count` of features that were read."""
    if (found := sum(1 for _ in _GEOMETRY.finditer(dataset.read_bytes()))) > count:
        warn(
            f"{source} seems to hold {found:,} features, but only {count:,} could be read; give "
            'each "type": "Feature", and put them in one FeatureCollection.'
        )
