"""Each option, declared once. The command, the plugin and the summary follow from these fields.

Light enough for `--help` to import.
"""

import math
from collections.abc import Collection, Iterable
from dataclasses import Field, dataclass, field, fields, replace
from functools import cache
from itertools import chain
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from geoflood.errors import UsageError, warn
from geoflood.spec import rain_amounts, sea_levels, units, values
from geoflood.spec.feature_sources import (
    CLIP_AREA,
    FEATURES,
    OUTLETS,
    FeatureSource,
    InMemory,
    files_of,
    shapes_for,
)
from geoflood.spec.outputs import (
    OUTPUTS,
    choose_outputs,
    extras_among,
    parse_outputs,
    unused_options,
)
from geoflood.spec.rain_amounts import AmountFile
from geoflood.spec.summary_text import listed
from geoflood.spec.units import Measure
from geoflood.spec.values import SWITCH, Kind, one_of

STREAM_AREA, SNAP = Measure(1000, in_cells=True), Measure(10, in_cells=True)
WET_METRES = 0.1
JOINS = {"cylinder": (False, True), "torus": (True, True)}
"""The boundaries that join borders: whether they join the rows, and the columns."""

# The groups of `geoflood run --help`, in their order.
GROUPS = (
    RESULTS,
    ROUTING,
    RAIN,
    COAST,
    ASSETS,
    PUDDLES,
    STREAMS,
    CORRECTIONS,
    READING,
    RESOURCES,
) = (
    "Results",
    "Flow routing",
    "Rain",
    "Flooding from the sea",
    "What gets wet",
    "Puddles",
    "Streams and catchments",
    "Corrections to the ground",
    "Reading the DEM",
    "Memory and threads",
)


class Option(NamedTuple):
    """The declaration of one option."""

    group: str
    default: Any
    kind: Kind
    label: str  # for the dialog and, up to any bracket, for errors
    help: str
    metavar: str | None = None
    dialog: str | None = "advanced"  # its part of the plugin's dialog: "main", "advanced" or none
    recorded: bool = True  # whether it affects the files, and so is stored with them
    tunes: str | None = None  # an option without which it does nothing


def option(*declaration: Any, **more: Any) -> Any:
    """Return a dataclass field that carries an `Option`."""
    declared = Option(*declaration, **more)
    return field(default=declared.default, metadata={"option": declared})


def flag_of(name: str) -> str:
    """Return an option's flag. Messages name options by their flags."""
    return f"--{name.replace('_', '-')}"


def checked(name: str, value: Any) -> Any:
    """Return an option's parsed value, or raise UsageError."""
    declared = OPTIONS[name]
    if value is None and declared.default is None:
        return None
    noun = declared.label.partition(" (")[0].lower().replace("crs", "CRS")
    try:
        return declared.kind.checked(noun, value)
    except UsageError as error:
        raise UsageError(f"{error} Check {flag_of(name)}.") from None


@cache
def _checked_default(name: str) -> Any:
    return checked(name, OPTIONS[name].default)


# fmt: off
@dataclass(frozen=True, kw_only=True)
class _Checked:
    def __post_init__(self) -> None:
        given = vars(self)
        for name in OPTIONS.keys() & given:
            is_default = given[name] is OPTIONS[name].default
            given[name] = _checked_default(name) if is_default else checked(name, given[name])


@dataclass(frozen=True, kw_only=True)
class Reading(_Checked):
    """The options for reading the inputs."""

    clip: Any = option(READING, None, CLIP_AREA, "Clip area",
        "Keep only the cells whose centres lie in these polygons, or in a box in the DEM's CRS.",
        "FEATURES|W,S,E,N")
    resample: bool = option(READING, False, SWITCH, "Resample other grids",
        "Warp tiles and rasters that lie on another grid onto the grid of the first DEM.")
    crs: str | None = option(READING, None, values.CRS, "CRS (if the file's is missing or wrong)",
        "The DEM's CRS, such as EPSG:25832, if it has none or a wrong one.", "CRS")
    cell_size: float | None = option(READING, None, values.POSITIVE, "Cell size",
        "The cell size in the CRS's unit, if the DEM has none or a wrong one.", "S")
    z_scale: float = option(READING, 1, values.FACTOR, "Height factor",
        "Multiply the heights by this factor, for example those of a 16-bit picture.", "F")
    band: int | str | None = option(READING, None, values.BAND, "Band",
        "The band or subdataset that holds the heights: its number from 1, or its name.", "N")
    nodata: float | None = option(READING, None, values.ANY_NUMBER, "Nodata value (an extra one)",
        "Treat this stored value as nodata too.", "V")


@dataclass(frozen=True, kw_only=True)
class Routing(_Checked):
    """The options that define a cell's neighbours and the distances to them."""

    connectivity: int = option(ROUTING, 4, one_of(4, 8), "Connectivity (neighbours)",
        "Water flows to 4 neighbours, or diagonally too. Most GIS tools use 8.", dialog="main")
    boundary: str = option(ROUTING, "edge", one_of("edge", "wrap", *JOINS), "Boundary",
        "What lies beyond the border: nothing (edge), or the opposite side. A cylinder joins east "
        "and west, as on a globe, and a torus north and south too; wrap joins only the weights.")
    distance: str = option(ROUTING, "ground", one_of("ground", "cells"), "Distance",
        "Measure the distance to a neighbour on the ground, or in cells.")
    sea_level: float | None = option(ROUTING, None, values.FINITE, "Sea level",
        "Surround the terrain with a sea at this level, in the height unit. Every border and void "
        "is sea, also inland.", "H", dialog="main")

    @property
    def joins(self) -> tuple[bool, bool]:
        """Whether the last row lies beside the first in every step, and whether the last column."""
        return JOINS.get(self.boundary, (False, False))


@dataclass(frozen=True, kw_only=True)
class Model(Routing, Reading):
    """All the options that affect the results."""

    exponent: float = option(ROUTING, 2, values.POWER, "Exponent",
        "Share the flow by the drop to this power; inf gives all to the steepest.", "P",
        dialog="main")
    route_flats: bool = option(ROUTING, True, SWITCH, "Route across flats",
        "Route the flow weights across flats and lakes. Otherwise water stops there.")
    accumulation_units: str = option(ROUTING, "cells", one_of("cells", "m2"), "Accumulation units",
        "Accumulate the number of upstream cells, or their area in square metres.")
    z_unit: str | None = option(READING, None, one_of("m", "ft", "us-ft", "mm", "cm", "dm"),
        "Height unit", "The height unit. By default the one that the DEM declares, else metres.")
    stream_area: Measure | None = option(STREAMS, None, units.AREA, "Stream area (threshold)",
        "The upstream area at which a stream starts: in m2, or with ha, km2 or cells. By default "
        "1000cells.", "AREA", dialog="main")
    outlets: Any = option(STREAMS, None, OUTLETS, "Outlets (of catchments)",
        "The catchments' outlets (pour points): mouths (the default), reaches, puddles, or one or "
        "more points or polygons, from a file or as X,Y.", "WHAT", dialog="main")
    snap: Measure | None = option(STREAMS, None, units.LENGTH, "Snapping distance",
        "How far an outlet may move to a stream: in m, or with km or cells. By default 10cells.",
        "LENGTH", tunes="points")
    min_depth: float = option(PUDDLES, 0, values.AMOUNT, "Minimum depth (of a puddle)",
        "List only depressions at least this deep, in the height unit.", "D", dialog="main")
    min_area: float = option(PUDDLES, 0, values.AMOUNT, "Minimum area (of a puddle)",
        "List only depressions of at least this many m².", "M2", dialog="main")
    rain: Any = option(RAIN, None, rain_amounts.RAINS, "Rain (in mm, such as 30,80)",
        "One or more rains: amounts in mm, such as 30,80, or with cm or in; or rasters of mm.",
        "LIST", dialog="main")
    loss: Any = option(RAIN, 0, rain_amounts.LOSS, "Loss (in mm)",
        "The mm of each rain that soil and sewers take: a number, a raster, or polygons with a "
        "field loss.", "MM|FILE", dialog="main")
    runoff: Any = option(RAIN, None, rain_amounts.RUNOFF, "Runoff",
        "A runoff coefficient, as a number, a raster, or polygons with a field runoff. It "
        "multiplies the rain, and is what each cell adds to the accumulation.", "FILE|F")
    fill_voids: bool = option(CORRECTIONS, False, SWITCH, "Fill voids",
        "Give each patch of nodata inside the DEM the height of its lowest neighbour.")
    walls: Any = option(CORRECTIONS, None, shapes_for("walls"), "Walls (buildings, dikes)",
        "Raise the cells under these lines or polygons by their field height.", "FEATURES")
    wall_height: float | None = option(CORRECTIONS, None, values.AMOUNT, "Wall height",
        "The height of walls that have none, in the height unit. By default 3 m.", "H",
        tunes="walls")
    culverts: Any = option(CORRECTIONS, None, shapes_for("culverts"), "Culverts",
        "Cut a bed of even slope along each of these lines.", "FEATURES")
    breach: Measure | None = option(CORRECTIONS, None, units.LENGTH, "Breach length",
        "Breach each pit by its least-cost cut, up to this length: in m, or with km or cells.",
        "LENGTH")
    breach_depth: float | None = option(CORRECTIONS, None, values.AMOUNT, "Breach depth",
        "The greatest depth of a cut, in the height unit.", "D", tunes="breach")
    drains: Any = option(CORRECTIONS, None, shapes_for("drains"),
        "Drains (sinkholes, inlets, pumps)",
        "Water leaves the map in the cells under these features, or at X,Y.", "FEATURES")
    closed: bool = option(CORRECTIONS, False, SWITCH, "Closed edges",
        "The border and nodata hold water back, as on a DEM clipped to a catchment.")
    curve_number: Any = option(RAIN, None, rain_amounts.CURVE_NUMBER, "Curve number (SCS)",
        "An SCS curve number for the loss: a number, a raster, or polygons with a field "
        "curve_number.", "N|FILE")
    sea: Any = option(COAST, None, shapes_for("sea"), "Sea (where it starts)",
        "The sea starts in the cells under these features, or at X,Y. A point on nodata stands "
        "for all nodata that is joined to it.", "FEATURES")
    surge: Any = option(COAST, None, sea_levels.SURGES, "Surge (sea levels, such as 1.5,2.5)",
        "One or more levels to which the sea rises, in the height unit.", "LIST")
    assets: Any = option(ASSETS, None, shapes_for("assets"), "Assets (buildings, roads, places)",
        "The buildings, roads or places to assess.", "FEATURES",
        dialog="main")
    buffer: Measure | None = option(ASSETS, None, units.LENGTH, "Buffer (around each asset)",
        "Grow each asset: in m, or with km or cells.", "LENGTH", tunes="assets")
    wet_depth: float | None = option(ASSETS, None, values.AMOUNT, "Wet depth",
        "Water deeper than this counts as wet, in the height unit. By default 0.1 m.", "D")
    earthworks: Any = option(CORRECTIONS, None, shapes_for("earthworks"),
        "Earthworks (dikes, ditches, basins)",
        "Build these features by their field raise_to, lower_to, raise_by or lower_by, with a "
        "width and a slope.", "FEATURES")
    dry_voids: bool = option(CORRECTIONS, False, SWITCH, "Dry voids",
        "Fill the voids, and then raise them so that no lake stands on them.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.closed and (self.sea_level is not None or self.boundary == "wrap"):
            other = "--boundary wrap" if self.sea_level is None else "--sea-level"
            raise UsageError(f"--closed and {other} contradict each other at the edge; give one.")
        if self.boundary in JOINS and self.has("clip"):
            raise UsageError(
                f"--clip cuts away the borders that --boundary {self.boundary} joins; give one."
            )
        if self.has("curve_number") and self.has("loss"):
            raise UsageError("--curve-number computes the loss, so it excludes --loss; give one.")
        if self.surge and not self.sea:
            raise UsageError("--surge needs to know where the sea is; give --sea.")
        if both := {f"surge_{label}" for label in self.surge or ()} & {*(self.rain or ())}:
            raise UsageError(f"A rain and a surge both have the label {min(both)}; rename one.")

    @classmethod
    def among(cls, arguments: dict[str, Any]) -> "Model":
        """Return the Model of those of a function's arguments that are options."""
        return cls(**{f.name: arguments[f.name] for f in fields(cls) if f.name in arguments})

    def has(self, name: str) -> bool:
        """Return whether an option is set.

        "points" asks whether the outlets are features, "inland" whether the job is about rain,
        which it is unless only the sea is given, and "any_rain" whether such a job has assets.
        """
        if name == "any_rain":
            return bool(self.assets) and self.has("inland")
        if name == "inland":
            return bool(self.rain or not self.sea)
        if name == "points":
            return "outlets" in self.feature_sources
        value, default = getattr(self, name), OPTIONS[name].default
        return value != default if isinstance(value, Real | str) else value is not None

    @property
    def fills_voids(self) -> bool:
        """Whether the voids get heights."""
        return self.fill_voids or self.dry_voids

    @property
    def filters_puddles(self) -> bool:
        """Whether small or shallow puddles are left out of the table."""
        return bool(self.min_depth or self.min_area)

    @property
    def amounts(self) -> dict[str, Any]:
        """The land cover and the rains, by their names in messages: floats, files or data."""
        each_rain = {f"rain {label}": rain for label, rain in (self.rain or {}).items()}
        given = {"runoff": self.runoff, "loss": self.loss, "curve number": self.curve_number}
        given |= each_rain
        return {name: amount for name, amount in given.items() if amount is not None}

    @property
    def rasters(self) -> dict[str, Any]:
        """The amounts that are no plain numbers."""
        return {name: each for name, each in self.amounts.items() if not isinstance(each, float)}

    @property
    def feature_sources(self) -> dict[str, tuple[FeatureSource, ...]]:
        """The sources of features, by option."""
        given = {name: getattr(self, name) for name in FEATURES}
        return {name: sources for name, sources in given.items() if isinstance(sources, tuple)}

    @property
    def feature_files(self) -> list[Path]:
        """The files that hold features, with their sidecars."""
        return [file for each in chain(*self.feature_sources.values()) for file in files_of(each)]

    @property
    def has_inputs_in_memory(self) -> bool:
        """Nothing tells whether those have changed."""
        shapes = (isinstance(each, InMemory) for each in chain(*self.feature_sources.values()))
        arrays = (not isinstance(each, AmountFile) for each in self.rasters.values())
        return any(shapes) or any(arrays)


@dataclass(frozen=True, kw_only=True)
class Settings(Model):
    """All the options of a job."""

    out_dir: Path = Path()
    extras: tuple[str, ...] = ()  # the outputs that are left out if they cannot be made
    outputs: tuple[str, ...] = option(RESULTS, None,
        Kind("choices", "str or list of str", "a list", parse_outputs, tuple(OUTPUTS)), "Results",
        f"Some of {', '.join(OUTPUTS)}; or all. By default the first five, and those that "
        "other options ask for.", "LIST", dialog="main")
    mosaic: str | None = option(READING, None, values.FILE_NAME, "Mosaic's name",
        "Join the DEMs as tiles of one surface, with this name.", "NAME", dialog=None)
    compress: str = option(RESULTS, "deflate", one_of("deflate", "zstd", "none"), "Compression",
        "The compression of the rasters.", dialog=None)
    overviews: bool = option(RESULTS, True, SWITCH, "Overviews",
        "Add overviews (pyramids) to the rasters.", dialog=None)
    overwrite: bool = option(RESULTS, False, SWITCH, "Overwrite existing results",
        "Replace existing files of the same name.", dialog="main", recorded=False)
    skip_existing: bool = option(RESULTS, False, SWITCH, "Skip existing results",
        "Skip a DEM whose results are complete and up to date.", dialog=None, recorded=False)
    chunks: int | None = option(RESOURCES, None, values.SIDE, "Chunk side",
        "The side of a chunk, in cells.", "N", dialog=None, recorded=False)
    threads: int | None = option(RESOURCES, None, values.COUNT, "Number of threads",
        "The most threads to use.", "N", dialog=None, recorded=False)
    memory: int | None = option(RESOURCES, None, values.SIZE, "Memory (a limit)",
        "The most memory to use: in bytes, or a size such as 2GB.", "SIZE", recorded=False)
    scratch: Path | None = option(RESOURCES, None, values.FOLDER, "Scratch folder",
        "The folder for temporary files. By default the results' folder.", "DIR", dialog=None,
        recorded=False)
    scheduler: str | None = option(RESOURCES, None, values.TEXT, "Scheduler",
        "The address of a dask.distributed cluster to work on.", "ADDRESS", dialog=None,
        recorded=False)
    # fmt: on

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "out_dir", values.FOLDER.checked("output folder", self.out_dir))
        if self.overwrite and self.skip_existing:
            raise UsageError("--overwrite and --skip-existing contradict each other; give one.")
        object.__setattr__(self, "extras", self.extras or extras_among(self.outputs, self))
        object.__setattr__(self, "outputs", choose_outputs(self.outputs, self))
        check_runoff(self, self.outputs)

    def without_extras(self, but: Collection[str] = ()) -> "Settings":
        """Return the settings for only those outputs that must be made, and those in `but`."""
        needed = tuple(name for name in self.outputs if name not in self.extras or name in but)
        return replace(self, outputs=needed, extras=())

    def recorded(self) -> dict[str, Any]:
        """Return the options that affect the files, as JSON values."""
        return {name: _plain(getattr(self, name)) for name in OPTIONS if OPTIONS[name].recorded}


def _order_in_summary(option: Field[Any]) -> int:
    is_of = (option.name in {each.name for each in fields(kind)} for kind in (Reading, Model))
    return 0 if option.name == "outputs" else 2 if next(is_of) else 1 if next(is_of) else 3


OPTIONS: dict[str, Option] = {
    each.name: each.metadata["option"]
    for each in sorted(fields(Settings), key=_order_in_summary)
    if each.metadata
}


def check_runoff(model: Model, outputs: tuple[str, ...]) -> None:
    """Raise UsageError if the runoff is given but would have no effect."""
    if not model.rain and "runoff" in unused_options(outputs, model):
        raise UsageError(
            "Without --rain, the runoff affects only the accumulation and rain_to_wet; add one "
            "to --outputs."
        )


def warn_of_unused_options(model: Model, outputs: tuple[str, ...]) -> None:
    """Warn of each given option that affects none of the outputs."""
    advice_for = {}
    for name in unused_options(outputs, model):
        row = next(row for row in reversed(OUTPUTS.values()) if name in row.options)
        allowed = row.is_allowed(model)
        advice_for[name] = f"add {row.name} to --outputs" if allowed else f"give --{row.requires}"
    others = [name for name in outputs if "outlets" not in OUTPUTS[name].options]
    if model.outlets == "puddles" and "stream_area" in unused_options(others, model):
        advice_for["stream_area"] = "add streams to --outputs"
    for name, tuned in ((name, option.tunes) for name, option in OPTIONS.items()):
        if tuned and model.has(name) and not model.has(tuned):
            needed = "points as --outlets" if tuned == "points" else flag_of(tuned)
            advice_for[name] = f"give {needed}"
    for name, advice in advice_for.items():
        warn(f"{flag_of(name)} affects none of the outputs; {advice} to use it.")


def warn_of_extras(names: Iterable[str], cause: str) -> None:
    """Warn that the outputs "all" lack some, because of the error whose message is `cause`."""
    warn(f"Of all outputs, {listed(names)} had to be left out. {cause}")


def _plain(value: Any) -> Any:
    """Return a JSON value. Equal numbers of any type give the same value, and infinity is text."""
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, dict):
        return {label: _plain(each) for label, each in value.items()}
    if isinstance(value, Measure):
        return str(value) if value.in_cells else _plain(value.amount)
    if isinstance(value, tuple):
        return list(map(_plain, value))
    if isinstance(value, FeatureSource | AmountFile):
        return str(value)
    if not isinstance(value, Real):
        return "an array"
    number = float(value)
    if not math.isfinite(number):
        return str(number)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
