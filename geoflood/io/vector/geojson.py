"""What GDAL needs to be told of GeoJSON, and what it passes over in silence."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyogrio

from geoflood.errors import warn

DRIVERS = ("GeoJSON", "GeoJSONSeq")
SEQUENCES = (".geojsonl", ".geojsons", ".ndjson", ".jsonl")  # one feature in each line
SUFFIXES = (".geojson", ".json", ".topojson", *SEQUENCES)
_GEOMETRY = re.compile(rb'"geometry"\s*:\s*\{\s*"(?:type|coordinates|geometries|bbox)"')
_BLOCK, _HEADER = 2**20, 6000
_SIZE_LIMIT = "OGR_GEOJSON_MAX_OBJ_SIZE"

_lock = threading.Lock()
_readers: list[None] = []  # one item for each file that is open without the limit


def address_of(dataset: Path) -> str:
    """Return a file's name for GDAL, which may take a sequence for its first feature alone."""
    return f"GeoJSONSeq:{dataset}" if dataset.suffix.lower() in SEQUENCES else str(dataset)


@contextmanager
def any_feature_size() -> Iterator[None]:
    """Lift GDAL's limit on the size of a feature, unless the user has set it."""
    with _lock:
        if is_ours := bool(_readers) or pyogrio.get_gdal_config_option(_SIZE_LIMIT) is None:
            _readers.append(None)
            pyogrio.set_gdal_config_options({_SIZE_LIMIT: "0"})
    try:
        yield
    finally:
        with _lock:
            if is_ours:
                _readers.pop()
            if is_ours and not _readers:
                pyogrio.set_gdal_config_options({_SIZE_LIMIT: None})


def most_arrays(dataset: Path) -> int:
    """Return about how many arrays and objects GDAL holds at once. Each vertex is an array."""
    if not _is_streamed(dataset):
        return sum(b.count(b"[") + b.count(b"{") + b.count(b":") // 4 for b in _blocks(dataset))
    most = current = 0
    for block in _blocks(dataset):
        counts = [part.count(b"[") for part in block.split(b'"Feature"')]
        counts[0] += current
        most, current = max(most, *counts), counts[-1]
    return most


def _is_streamed(dataset: Path) -> bool:
    """Return whether GDAL reads one feature at a time. A layer called "features" is read whole."""
    with dataset.open("rb") as stream:
        after = stream.read(_HEADER).partition(b'"features"')[2]
    return dataset.suffix.lower() in SEQUENCES or bool(re.match(rb"\s*:\s*\[", after))


def _blocks(dataset: Path) -> Iterator[bytes]:
    """Yield a file's bytes in blocks. One ends after a comma, so that no key is cut."""
    with dataset.open("rb") as stream:
        rest = b""
        while block := stream.read(_BLOCK):
            head, comma, tail = block.rpartition(b",")
            yield rest + head + comma
            rest = tail
        yield rest


def warn_of_lost_features(source: str, dataset: Path, count: int) -> None:
    """Warn if the text holds more geometries than the `count` of features that were read."""
    if (found := sum(len(_GEOMETRY.findall(block)) for block in _blocks(dataset))) > count:
        warn(
            f"{source} seems to hold {found:,} features, but only {count:,} could be read; give "
            'each "type": "Feature", and put them in one FeatureCollection.'
        )
