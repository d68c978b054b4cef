"""Parse the options that take features: files, typed coordinates and shapes in memory."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from geoflood.errors import UsageError
from geoflood.spec.addresses import Remote, address_of
from geoflood.spec.file_keys import ENCODING, NODATA, Keys, keys_text, parse_keys
from geoflood.spec.values import CRS, NUMBER, TEXT, Kind

OUTLET_KINDS = ("mouths", "reaches", "puddles")
EARTHWORK_AMOUNTS = ("raise_to", "lower_to", "raise_by", "lower_by")
EARTHWORK_NUMBERS = (*EARTHWORK_AMOUNTS, "width", "slope")
_SIDECARS = (".shx", ".dbf", ".prj", ".cpg", ".dat", ".map", ".id", ".mid")
_COORDINATE = rf"\s*({NUMBER})\s*"
_FIELD = Kind("text", "str", "a number, or the name of a field", lambda text: text.strip() or None)


class FeatureSchema(NamedTuple):
    """The geometry types and fields that an option reads from its features."""

    kinds: tuple[str, ...]
    numbers: tuple[str, ...] = ()  # the names of its numeric fields
    other_fields: bool = False
    needs_number: bool = False
    keeps_whole: bool = False  # whether a multi-part feature stays one
    keeps_multipolygons: bool = False  # the same, for polygons alone

    @property
    def keys(self) -> Mapping[str, Kind]:
        """The keys that may follow a file's name."""
        numeric = dict.fromkeys(self.numbers, _FIELD) | {"nodata": NODATA} if self.numbers else {}
        return {"layername": TEXT, **numeric, "crs": CRS, "encoding": ENCODING}


FEATURES = {
    "outlets": FeatureSchema(
        ("points", "polygons"), ("area_km2",), other_fields=True, keeps_multipolygons=True
    ),
    "walls": FeatureSchema(("lines", "polygons"), ("height",)),
    "culverts": FeatureSchema(("lines",)),
    "clip": FeatureSchema(("polygons",)),
    "drains": FeatureSchema(("points", "lines", "polygons")),
    "assets": FeatureSchema(("points", "lines", "polygons"), other_fields=True, keeps_whole=True),
    "sea": FeatureSchema(("points", "lines", "polygons")),
    "earthworks": FeatureSchema(
        ("points", "lines", "polygons"), EARTHWORK_NUMBERS, other_fields=True, keeps_whole=True
    ),
}
# These options also take a number or a raster.
LAND_COVER = {
    name: FeatureSchema(("polygons",), (name,), needs_number=True)
    for name in ("loss", "runoff", "curve_number")
}


@dataclass(frozen=True)
class FeatureFile:
    """A vector file, and the keys after its name."""

    path: Path
    keys: Keys = ()

    def __str__(self) -> str:
        return f"{self.path.absolute()}{keys_text(self.keys)}"


@dataclass(frozen=True)
class TypedPoint:
    """A point given as X,Y in the DEM's CRS."""

    x: float
    y: float

    def __str__(self) -> str:
        return f"{self.x!r},{self.y!r}"


@dataclass(frozen=True)
class TypedBox:
    """A box given as W,S,E,N in the DEM's CRS."""

    bounds: tuple[float, ...]  # west, south, east and north

    def __str__(self) -> str:
        return ",".join(map(repr, self.bounds))


@dataclass(frozen=True, eq=False)
class InMemory:
    """Features that a Python caller passes."""

    shapes: Any  # a GeoDataFrame, a GeoSeries or a list of shapely geometries

    def __str__(self) -> str:
        return "shapes in memory"


FeatureSource = FeatureFile | TypedPoint | TypedBox | InMemory


def files_of(source: FeatureSource) -> list[Path]:
    """Return the files that hold a source's features, with their sidecars."""
    if not isinstance(source, FeatureFile):
        return []
    path = source.path.absolute()
    if path.is_dir():
        return sorted(file for file in path.iterdir() if file.is_file())
    suffixes = _SIDECARS if path.suffix.lower() in (".shp", ".tab", ".mif") else ()
    beside = [path.with_suffix(case(end)) for end in suffixes for case in (str.lower, str.upper)]
    journal = path.with_name(f"{path.name}-wal")  # holds the edits of a GeoPackage that is open
    return [
        file for file in (path, *beside, journal) if os.path.isfile(file) and file.stat().st_size
    ]


def _sources(option: str, given: Any) -> tuple[FeatureSource, ...] | None:
    is_geojson = isinstance(given, Mapping) and "type" in given
    if is_geojson or (hasattr(given, "columns") and not _is_table(given)):
        raise UsageError(f"A {type(given).__name__} holds no shapes; make it a GeoDataFrame.")
    several = isinstance(given, Iterable) and not isinstance(given, str) and not _is_table(given)
    items = list(given) if several else [given]
    is_pair = len(items) == 2 and all(isinstance(each, Real) for each in items)
    if is_pair and _takes_typed_points(option):
        return (TypedPoint(*map(float, items)),) if all(map(math.isfinite, items)) else None
    if items and all(_is_shape(each) or each is None for each in items):
        return (InMemory(items),)
    sources: list[FeatureSource] = []
    for item in items:
        found = _source(option, item)
        if found is None:
            return None
        sources += found
    return tuple(sources) or None


def _source(option: str, item: Any) -> tuple[FeatureSource, ...] | None:
    if isinstance(item, FeatureSource):
        return (item,)
    if _is_table(item):
        return (InMemory(item.copy()),)
    if isinstance(item, os.PathLike) or (isinstance(item, str) and item):
        text = os.fspath(item)
        typed = re.fullmatch(f"{_COORDINATE},{_COORDINATE}", text)
        if typed and _takes_typed_points(option) and not os.path.exists(text):
            return _sources(option, map(float, typed.groups()))
        if isinstance(address_of(text), Remote):
            raise UsageError(f"Features must be a file on this computer; download {text} first.")
        path, keys = parse_keys(text, FEATURES[option].keys)
        return (FeatureFile(Path(path), tuple(pair for pair in keys if pair[1] != "")),)
    is_more = _is_shape(item) or (isinstance(item, Iterable) and not isinstance(item, str))
    return _sources(option, item) if is_more else None


def _takes_typed_points(option: str) -> bool:
    # A typed point has no fields, and an earthwork needs one.
    return "points" in FEATURES[option].kinds and option != "earthworks"


def _is_table(value: Any) -> bool:
    return hasattr(value, "to_crs")


def _is_shape(value: Any) -> bool:
    return hasattr(value, "geom_type") and not _is_table(value)


def _outlets(given: Any) -> str | tuple[FeatureSource, ...] | None:
    items = list(given) if isinstance(given, list | tuple) else [given]
    kinds = [each for each in items if isinstance(each, str) and each in OUTLET_KINDS]
    if kinds and len(items) > 1:
        raise UsageError(f"--outlets {kinds[0]} cannot be combined with other outlets.")
    for text in items:
        if isinstance(text, str) and text.isalpha() and not (kinds or os.path.exists(text)):
            return None  # a misspelt kind
    return kinds[0] if kinds else _sources("outlets", given)


def _area(given: Any) -> tuple[FeatureSource, ...] | None:
    items = list(given) if isinstance(given, list | tuple) or hasattr(given, "tolist") else [given]
    if len(items) == 4 and all(isinstance(each, Real) for each in items):
        items = [",".join(map(str, items))]
    found: list[FeatureSource] = []
    for item in [given] if _is_table(given) else items:
        if isinstance(item, str) and "," in item and not re.search(r"[^-+.,\d\seE]", item):
            typed = re.fullmatch(",".join([_COORDINATE] * 4), item)
            west, south, east, north = map(float, typed.groups()) if typed else (0, 0, 0, 0)
            if west == east or south >= north:
                return None
            item = TypedBox((west, south, east, north))
        if not (sources := _sources("clip", item)):
            return None
        found += sources
    return tuple(found) or None


CLIP_AREA = Kind(
    "features", "features or (W, S, E, N)", "a file of polygons, or a box W,S,E,N", _area
)
OUTLETS = Kind(
    "features",
    "str, features or (x, y)",
    "mouths, reaches, puddles, a file of points or polygons, or X,Y",
    _outlets,
)


def shapes_for(option: str) -> Kind:
    """Return the kind of value that an option of FEATURES takes."""
    parse = partial(_sources, option)
    if _takes_typed_points(option):
        return Kind("features", "features or (x, y)", "a vector file, X,Y, or shapes", parse)
    return Kind("features", "features", "a vector file, or shapes", parse)
