"""Each output, declared once. File names, the budget, the styles and the plugin follow from it.

`hydrology.analysis` says which subject computes each. Light enough for `--help` to import.
"""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

from geoflood.errors import UsageError
from geoflood.georef.compass import NO_SINK
from geoflood.spec import legends, summary_text
from geoflood.spec.values import one_of


class Bytes(NamedTuple):
    """Bytes per cell: `fixed`, plus `heights` times a height's size, plus some per neighbour."""

    fixed: int = 0
    heights: int = 0
    neighbour: int = 0


@dataclass(frozen=True)
class Output:
    """What every output must declare."""

    name: str
    title: str
    _: KW_ONLY
    needs: tuple[str, ...]  # the outputs that it is computed from
    needs_if: tuple[tuple[str, str], ...] = ()  # further ones, each with an option
    asked_by: tuple[str, ...]  # the options that add it to the default outputs
    memory: Bytes  # the peak of one task
    scratch: Bytes  # what its own step stores, on the easiest terrain
    libraries: tuple[str, ...] = ()  # that it loads: "vectors", "pictures" or "pages"
    options: tuple[str, ...] = ()
    """Options that affect only this output, and those that are computed from it."""
    requires: str | None = None  # an option that must be given
    default: bool = False
    only_if_asked: bool = False  # whether even "all" has it only through `asked_by`
    is_extra: bool = False
    """Whether "all" leaves it out where it cannot be made, as a job may have run without it."""
    companions: tuple[str, ...] = ()  # further needs, if an option asks for them
    alone: tuple[str, ...] = ()  # and its needs if nothing else is asked for
    in_dialog: bool = False  # whether the plugin makes it by default too
    printed: Callable[[dict[str, Any], Any], dict[str, str]] = lambda *_: {}

    def needs_under(self, model: Any) -> tuple[str, ...]:
        """Return the outputs that it is computed from, with these options."""
        return self.needs + tuple(name for name, option in self.needs_if if model.has(option))

    def is_allowed(self, model: Any) -> bool:
        """Return whether the option that it requires is given."""
        return self.requires is None or model.has(self.requires)

    def is_in_all(self, model: Any) -> bool:
        """Return whether `--outputs all` includes it."""
        return self.is_asked_for(model) if self.only_if_asked else self.is_allowed(model)

    def is_asked_for(self, model: Any) -> bool:
        """Return whether a given option adds it to the default outputs."""
        return any(map(model.has, self.asked_by))


@dataclass(frozen=True)
class Layer:
    """A map layer. Its title starts with the quantity, since QGIS's panel cuts long titles."""

    name: str
    title: str
    _: KW_ONLY
    z_order: int  # higher lies on top
    shown: bool = False
    hidden_by: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Raster(Output, Layer):
    """An output that is a GeoTIFF."""

    unit: str
    """May hold {height}, {drop} (height to the exponent) and {accumulated}, for their units."""
    dtype: str | None  # None for the heights' own
    style: Callable[[legends.Values], legends.Legend]
    nodata: float = math.nan
    overviews: str = "average"
    smooth: bool = False  # whether a predictor helps to compress it
    by_direction: bool = False
    each: str | None = None
    """An option that maps labels to values, for each of which there is a raster."""
    long_name: str | None = None
    stored_for: tuple[str, ...] = ()
    """Outputs that read it too. With one of them it is stored, since it is slow to compute."""

    @property
    def label(self) -> str:
        """Its name in a band description."""
        return self.long_name or self.title[0].lower() + self.title[1:]

    def is_stored_among(self, names: Collection[str]) -> bool:
        """Return whether a job stores it. `names` are its outputs, with all their needs."""
        return self.name in names and any(name in names for name in self.stored_for)

    def unit_in(self, height: str | None, model: Any) -> str | None:
        """Return its unit for a given height unit, or None if that is needed and unknown."""
        drop = height if model.exponent in (1, math.inf) else f"{height}^{model.exponent:g}"
        known = height or not ("{height}" in self.unit or "{drop}" in self.unit)
        units = {
            "height": height,
            "drop": drop,
            "accumulated": summary_text.accumulation_unit(model),
        }
        return self.unit.format(**units) if known else None

    def keys(self, model: Any) -> dict[str, str]:
        """Return its keys in the summary and in file names, each with its label."""
        labels = getattr(model, self.each) or () if self.each else [""]
        return {f"{self.name}_{label}" if label else self.name: label for label in labels}


@dataclass(frozen=True, kw_only=True)
class Vector(Layer):
    """A vector layer of a table."""

    geometry: str
    style: legends.Symbol
    only_with: str | None = None  # an option


@dataclass(frozen=True, kw_only=True)
class Table(Output):
    """An output that is a GeoPackage. Its first layer has the output's name."""

    layers: tuple[Vector, ...]
    csv: bool

    def layers_under(self, model: Any) -> list[Vector]:
        """Return the layers that it has with these options."""
        return [each for each in self.layers if not each.only_with or model.has(each.only_with)]


class Picture(Output):
    """An output that is a PNG file."""


class Page(Output):
    """An output that is an HTML file."""


_FILLING, _ROUTING = Bytes(24, heights=5), Bytes(100, neighbour=14)
_RAINING, _TRACING = Bytes(60, heights=5, neighbour=10), Bytes(110, heights=5)
# The water of brim-full puddles would cover these, or be taken for a part of them.
_ANSWERS = ("rain_depth", "rain_to_wet", "sea_to_wet", "surge_depth")
_CORRECTIONS = ("ground", "earthworks")  # which every other output rests on

# fmt: off
_ROWS = (
    Raster("filled", "Filled surface", default=True, asked_by=(),
        unit="{height}", dtype=None, smooth=True,
        needs=(), memory=_FILLING, scratch=Bytes(4, heights=2),
        style=legends.terrain, z_order=10, shown=True, hidden_by=("ground",)),
    Raster("depth", "Water depth", default=True, asked_by=(), unit="{height}", dtype=None,
        needs=("filled",), memory=_FILLING, scratch=Bytes(),
        style=legends.water, z_order=63, shown=True, hidden_by=_ANSWERS),
    Raster("sinks", "Flow direction (sink neighbour, D8 codes)", default=True, asked_by=(),
        unit="D8 code", dtype="uint8", nodata=NO_SINK, overviews="nearest",
        needs=("filled",), memory=_FILLING, scratch=Bytes(2),
        style=legends.compass, z_order=40),
    Raster("drop_total", "Drop total", default=True, asked_by=(), unit="{drop}", dtype=None,
        needs=("filled",), memory=_FILLING, scratch=Bytes(),
        style=legends.totals, z_order=20),
    Raster("weights", "Flow weights", long_name="flow weight", default=True, asked_by=(),
        unit="fraction", dtype="float32", by_direction=True,
        needs=("sinks",), memory=Bytes(24, heights=5, neighbour=8), scratch=Bytes(),
        style=legends.shares, z_order=30),
    # In overviews, a mean would thin the rivers out, and the nearest cell would break them up.
    Raster("accumulation", "Flow accumulation", in_dialog=True, asked_by=(),
        unit="{accumulated}", dtype="float32", overviews="rms",
        needs=("weights",), options=("runoff",), memory=_ROUTING, scratch=Bytes(7),
        style=legends.rivers, z_order=60, shown=True, hidden_by=("rain_depth", "streams"),
        printed=summary_text.describe_runoff),
    Raster("rain_depth", "Rain depth", long_name="water depth after rain", asked_by=("rain",),
        unit="{height}", dtype=None, each="rain", requires="rain",
        needs=("sinks",), options=("rain", "loss", "runoff", "curve_number"),
        memory=_RAINING, scratch=Bytes(9),
        style=legends.water, z_order=68, shown=True, printed=summary_text.describe_rain),
    Raster("rain_flow", "Rain flow", asked_by=("rain",),
        unit="m3", dtype="float32", overviews="rms", each="rain", requires="rain",
        needs=(), companions=("rain_depth",), memory=_RAINING, scratch=Bytes(),
        stored_for=("preview", "exposure", "report"),
        style=legends.rivers, z_order=65, shown=True),
    Table("puddles", "Puddles", csv=True, in_dialog=True, asked_by=("rain",),
        needs=("sinks",), companions=("rain_depth",), printed=summary_text.describe_puddles,
        memory=_ROUTING, scratch=Bytes(), libraries=("vectors",),
        layers=(
            Vector("puddles", "Puddles", geometry="MultiPolygon", style=legends.PUDDLE,
                z_order=70, shown=True, hidden_by=("depth", *_ANSWERS)),
            Vector("spill_points", "Spill points", geometry="Point", style=legends.SPILL_POINT,
                z_order=80),
        )),
    Raster("stream_order", "Stream order", asked_by=(),
        unit="Strahler order", dtype="uint8", nodata=NO_SINK, overviews="highest",
        needs=("sinks",), options=("stream_area",), memory=_TRACING, scratch=Bytes(5),
        style=legends.orders, z_order=62),
    Table("streams", "Streams", csv=False, asked_by=("outlets", "stream_area"),
        needs=("stream_order",), options=("stream_area",), printed=summary_text.describe_streams,
        memory=_TRACING, scratch=Bytes(), libraries=("vectors",),
        layers=(
            Vector("streams", "Streams", geometry="LineString", style=legends.STREAM,
                z_order=67, shown=True),
        )),
    Raster("catchment_ids", "Catchment ids", long_name="catchment id", asked_by=(),
        unit="id", dtype="int32", nodata=-1, overviews="nearest",
        needs=("stream_order",), options=("outlets", "snap"), memory=_TRACING, scratch=Bytes(4),
        style=legends.patches, z_order=42),
    Table("catchments", "Catchments", csv=True, asked_by=("outlets",),
        needs=("catchment_ids",), options=("outlets", "snap"), memory=_TRACING, scratch=Bytes(),
        libraries=("vectors",), printed=summary_text.describe_catchments,
        layers=(
            Vector("catchments", "Catchments", geometry="MultiPolygon", style=legends.CATCHMENT,
                z_order=74, shown=True),
            Vector("outlets", "Outlets", geometry="Point", style=legends.OUTLET_POINT,
                z_order=84, shown=True),
            Vector("whole_catchments", "Whole catchments", geometry="MultiPolygon",
                style=legends.WHOLE_CATCHMENT, z_order=72, only_with="points"),
        )),
    Raster("hand", "Height above drainage", long_name="height above the nearest drainage",
        asked_by=(), unit="{height}", dtype=None, needs=("stream_order",),
        memory=_TRACING, scratch=Bytes(4), style=legends.lowland, z_order=46),
    Raster("wetness", "Wetness index", long_name="topographic wetness index", asked_by=(),
        unit="ln(m)", dtype="float32", needs=("weights",), memory=_ROUTING, scratch=Bytes(7),
        style=legends.wetness, z_order=44),
    Raster("ground", "Corrected ground", unit="{height}", dtype=None, smooth=True,
        asked_by=("fill_voids", "walls", "culverts", "breach", "earthworks", "dry_voids"),
        only_if_asked=True,
        needs=("filled",), memory=Bytes(32, heights=5), scratch=Bytes(heights=1),
        style=legends.terrain, z_order=12, shown=True, printed=summary_text.describe_ground),
    Picture("preview", "Preview picture", asked_by=(), needs=("depth",),
        needs_if=(("accumulation", "inland"),),
        companions=("rain_depth", "rain_flow", "streams", "catchments", "sea_to_wet",
            "surge_depth", "exposure"),
        memory=_ROUTING, scratch=Bytes(), libraries=("pictures",)),
    # QGIS stores outputs by their numbers, so new ones go at the end.
    Raster("rain_to_wet", "Rain to wet", long_name="rain that wets the cell", asked_by=(),
        unit="mm", dtype="float32", overviews="lowest", is_extra=True,
        needs=("sinks",), options=("runoff", "wet_depth"), memory=_TRACING, scratch=Bytes(13),
        style=legends.wetting_rains, z_order=64, shown=True,
        hidden_by=("rain_depth", "sea_to_wet", "surge_depth")),
    Table("ponds", "Ponds", csv=True, asked_by=(), requires="rain", is_extra=True,
        needs=("rain_depth",), memory=_ROUTING, scratch=Bytes(), libraries=("vectors",),
        printed=summary_text.describe_ponds,
        layers=(
            Vector("ponds", "Ponds", geometry="MultiPolygon", style=legends.POND, z_order=71),
        )),
    Raster("sea_to_wet", "Sea level to wet", long_name="sea level that reaches the cell",
        asked_by=("sea",), requires="sea", unit="{height}", dtype=None, smooth=True,
        overviews="lowest", needs=("filled",), options=("sea",), memory=Bytes(32, heights=6),
        scratch=Bytes(5, heights=1), style=legends.wetting_seas, z_order=61, shown=True,
        hidden_by=("surge_depth", "rain_depth")),
    Raster("surge_depth", "Surge depth", long_name="water depth at the sea level",
        asked_by=("surge",), requires="surge", each="surge", unit="{height}", dtype=None,
        needs=("sea_to_wet",), options=("surge",), memory=_FILLING, scratch=Bytes(),
        style=legends.flooding, z_order=66, shown=True, printed=summary_text.describe_surge),
    Table("exposure", "Exposure", csv=True, asked_by=("assets",), requires="assets",
        needs=("filled",), needs_if=(("rain_to_wet", "any_rain"),),
        companions=("rain_depth", "rain_flow", "sea_to_wet", "surge_depth"),
        options=("assets", "wet_depth"), memory=_ROUTING, scratch=Bytes(), libraries=("vectors",),
        printed=summary_text.describe_exposure,
        layers=(
            Vector("exposure", "Exposure", geometry="MultiPolygon", style=legends.ASSET,
                z_order=78, shown=True),
        )),
    Table("earthworks", "Earthworks", csv=True, asked_by=("earthworks",), requires="earthworks",
        needs=("ground",), memory=Bytes(64, heights=5), scratch=Bytes(heights=1),
        libraries=("vectors",), printed=summary_text.describe_earthworks,
        layers=(
            Vector("earthworks", "Earthworks", geometry="MultiPolygon", style=legends.EARTHWORK,
                z_order=76, shown=True),
        )),
    Page("report", "Report", asked_by=(), is_extra=True, needs=("depth",),
        needs_if=(("rain_to_wet", "rain"),), alone=("rain_to_wet", "puddles"),
        companions=("rain_depth", "rain_flow", "puddles", "streams", "catchments", "sea_to_wet",
            "surge_depth", "exposure"),
        memory=_FILLING, scratch=Bytes(), libraries=("pages",)),
    Raster("slope", "Slope", asked_by=(), is_extra=True, unit="m/m", dtype="float32",
        needs=("filled",), memory=_FILLING, scratch=Bytes(), style=legends.slopes, z_order=22),
    Raster("upstream_area", "Upstream area", asked_by=(), is_extra=True,
        unit="m2", dtype="float32", overviews="rms",
        needs=("sinks",), memory=_TRACING, scratch=Bytes(4), style=legends.rivers, z_order=59),
    Raster("flow_length", "Flow length", long_name="flow length to the outlet", asked_by=(),
        is_extra=True, unit="m", dtype="float32", smooth=True,
        needs=("sinks",), memory=_TRACING, scratch=Bytes(4), style=legends.distances, z_order=41),
    Table("catchment_parameters", "Catchment parameters", csv=True, asked_by=(), is_extra=True,
        needs=("catchment_ids",), memory=_TRACING, scratch=Bytes(1), libraries=("vectors",),
        layers=(
            Vector("catchment_parameters", "Longest flow paths", geometry="LineString",
                style=legends.LONGEST_PATH, z_order=73, shown=True),
        )),
)
# fmt: on
SEA_LAYER = Layer("sea", "Sea", z_order=69, shown=True)
"""Drawn from the filled surface or from sea_to_wet, over the depths and the rivers."""
OUTPUTS: dict[str, Output] = {row.name: row for row in _ROWS}
RASTERS = {row.name: row for row in _ROWS if isinstance(row, Raster)}


def parse_outputs(outputs: str | Iterable[str], known: Iterable[str] = OUTPUTS) -> tuple[str, ...]:
    """Return checked output names, from a list or from text with commas."""
    given = outputs.split(",") if isinstance(outputs, str) else outputs
    names = [str(name).strip() for name in given if str(name).strip()] or [""]
    return tuple(one_of(*known, "all").checked("output", name) for name in names)


def default_outputs(usual: Iterable[str], model: Any, known: Iterable[str] = OUTPUTS) -> list[str]:
    """Return the `usual` outputs that a Model's options allow, and those that they ask for."""
    allowed = (name for name in usual if OUTPUTS[name].is_allowed(model))
    return [*allowed, *(name for name in known if OUTPUTS[name].is_asked_for(model))]


def choose_outputs(
    outputs: str | Iterable[str] | None, model: Any, known: Iterable[str] = OUTPUTS
) -> tuple[str, ...]:
    """Return the outputs to make, with None and "all" expanded, in the order of `known`."""
    rows = [OUTPUTS[name] for name in known]
    if outputs is None:
        outputs = default_outputs([row.name for row in rows if row.default], model, known)
    names = parse_outputs(outputs, known)
    for row in rows:
        if row.name in names and not row.is_allowed(model):
            raise UsageError(f"The output {row.name} needs the option --{row.requires}; give it.")
    return tuple(r.name for r in rows if r.name in names or ("all" in names and r.is_in_all(model)))


def extras_among(outputs: str | Iterable[str] | None, model: Any) -> tuple[str, ...]:
    """Return the outputs that only "all" asks for, and that it may leave out."""
    if outputs is None or "all" not in (names := parse_outputs(outputs)):
        return ()
    rows = (row for row in OUTPUTS.values() if row.is_extra and row.is_in_all(model))
    return tuple(row.name for row in rows if row.name not in names)


def with_companions(names: Collection[str], model: Any) -> list[str]:
    """Return these outputs, and those whose statistics are reported with them."""
    extra = {
        companion for name in names for companion in (*OUTPUTS[name].companions, *_CORRECTIONS)
    }
    extra = {name for name in extra if OUTPUTS[name].is_asked_for(model)}
    if len(names) == 1 and extra <= {*_CORRECTIONS}:
        extra |= {other for name in names for other in OUTPUTS[name].alone}
    return [name for name in OUTPUTS if name in names or name in extra]


def with_needs(names: Collection[str], model: Any) -> set[Output]:
    """Return these outputs, and all that they are computed from."""
    found = with_companions(names, model)
    needs = {need for name in found for need in OUTPUTS[name].needs_under(model)} - {*found}
    return with_needs({*found, *needs}, model) if needs else {OUTPUTS[name] for name in found}


def unused_options(names: Collection[str], model: Any) -> list[str]:
    """Return the given options that affect none of these outputs."""
    used = {option for row in with_needs(names, model) for option in row.options}
    listed = dict.fromkeys(option for row in OUTPUTS.values() for option in row.options)
    return [option for option in listed if option not in used and model.has(option)]
