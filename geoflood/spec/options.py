"""Each option, declared once. The command, the plugin and the summary follow from these fields.

Light enough for `--help` to import.
"""

import math
from dataclasses import Field, dataclass, field, fields
from itertools import chain
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from geoflood.errors import UsageError, warn
from geoflood.spec import rain_amounts, units, values
from geoflood.spec.addresses import Address
from geoflood.spec.feature_sources import (
    CLIP_AREA,
    OUTLETS,
    SHAPES,
    SHAPES_OR_POINTS,
    FeatureSource,
    InMemory,
    files_of,
)
from geoflood.spec.outputs import OUTPUTS, choose_outputs, parse_outputs, unused_options
from geoflood.spec.units import Measure
from geoflood.spec.values import SWITCH, Kind, one_of

STREAM_AREA, SNAP = Measure(1000, in_cells=True), Measure(10, in_cells=True)


class FeatureSchema(NamedTuple):
    """What an option takes of its features."""

    kinds: tuple[str, ...]
    number: str | None = None  # a field that holds amounts
    other_fields: bool = False


FEATURES = {
    "outlets": FeatureSchema(("points",), "area_km2", other_fields=True),
    "walls": FeatureSchema(("lines", "polygons"), "height"),
    "culverts": FeatureSchema(("lines",)),
    "clip": FeatureSchema(("polygons",)),
    "drains": FeatureSchema(("points", "lines", "polygons")),
}


class Option(NamedTuple):
    default: Any
    kind: Kind
    label: str  # for the dialog and, up to any bracket, for errors
    help: str
    metavar: str | None = None
    dialog: str | None = "advanced"  # its part of the plugin's dialog: "main", "advanced" or none
    recorded: bool = True  # whether it shapes the files, and so is stored with them
    tunes: str | None = None  # an option without which it does nothing

    def checked(self, value: Any) -> Any:
        if value is None and self.default is None:
            return None
        return self.kind.checked(self.label.partition(" (")[0].lower().replace("crs", "CRS"), value)


def option(*declaration: Any, **more: Any) -> Any:
    declared = Option(*declaration, **more)
    return field(default=declared.default, metadata={"option": declared})


# fmt: off
@dataclass(frozen=True, kw_only=True)
class _Checked:
    def __post_init__(self) -> None:
        for name in OPTIONS.keys() & vars(self):
            object.__setattr__(self, name, OPTIONS[name].checked(getattr(self, name)))


@dataclass(frozen=True, kw_only=True)
class Reading(_Checked):
    """How the inputs are read."""

    clip: Any = option(None, CLIP_AREA, "Clip (to an area)",
        "Keep the cells whose centres lie in these polygons, or in this box in the DEM's CRS.",
        "FEATURES|W,S,E,N")
    resample: bool = option(False, SWITCH, "Resample other grids",
        "Warp the tiles and rasters that lie on another grid onto that of the first DEM.")
    crs: str | None = option(None, values.CRS, "CRS (if the file's is missing or wrong)",
        "The DEM's CRS, such as EPSG:25832, if its file has none or the wrong one.", "CRS")
    cell_size: float | None = option(None, values.POSITIVE, "Cell size",
        "The side of a cell in the CRS's unit, if the file has none or the wrong one.", "S")
    z_scale: float = option(1, values.FACTOR, "Height factor",
        "Multiply the heights by this, as for a 16-bit picture.", "F")
    band: int | str | None = option(None, values.BAND, "Band",
        "Which of several bands or subdatasets has the heights: from 1, or by its name.", "N")
    nodata: float | None = option(None, values.ANY_NUMBER, "Nodata value (a further one)",
        "Treat this stored value as nodata too.", "V")


@dataclass(frozen=True, kw_only=True)
class Routing(_Checked):
    """Which cells are neighbours, and how far apart."""

    connectivity: int = option(4, one_of(4, 8), "Connectivity (neighbours)",
        "Water passes a cell's 4 sides, or its corners too. Most GIS tools use 8.", dialog="main")
    boundary: str = option("edge", one_of("edge", "wrap"), "Boundary",
        "What lies beyond the border: nothing (edge), or the opposite side (wrap).")
    distance: str = option("ground", one_of("ground", "cells"), "Distance",
        "Measure the way to a neighbour on the ground, or in cells.")
    sea_level: float | None = option(None, values.FINITE, "Sea level",
        "Set the terrain in a sea, or on a plain, of this height.", "H", dialog="main")


@dataclass(frozen=True, kw_only=True)
class Model(Routing, Reading):
    """Everything that shapes the results."""

    exponent: float = option(2, values.POWER, "Exponent",
        "Water is shared by drop to this power; inf gives all to the steepest.", "P", dialog="main")
    route_flats: bool = option(True, SWITCH, "Route across flats",
        "Lead the weights across flats and lakes. Without this, water stops there.")
    accumulation_units: str = option("cells", one_of("cells", "m2"), "Accumulation units",
        "Count the cells upstream, or their area in square metres.")
    z_unit: str | None = option(None, one_of("m", "ft", "us-ft", "mm", "cm", "dm"), "Height unit",
        "The heights' unit. By default the one that the file declares, else metres.")
    stream_area: Measure | None = option(None, units.AREA, "Stream area (the least it drains)",
        "The least area that a stream drains: m2, ha, km2 or cells; 1000cells by default.", "AREA",
        dialog="main")
    outlets: Any = option(None, OUTLETS, "Outlets (of catchments)",
        "Whose catchments: mouths (the default), reaches, puddles, a file of points, or X,Y. "
        "Points can be repeated.", "WHAT", dialog="main")
    snap: Measure | None = option(None, units.LENGTH, "Snapping distance",
        "How far a point may move to a stream: m, km or cells; 10cells by default.", "LENGTH",
        tunes="points")
    min_depth: float = option(0, values.AMOUNT, "Minimum depth (of a puddle)",
        "Keep puddles this deep, in the heights' unit.", "D", dialog="main")
    min_area: float = option(0, values.AMOUNT, "Minimum area (of a puddle)",
        "Keep puddles this large, in square metres.", "M2", dialog="main")
    rain: Any = option(None, rain_amounts.RAINS, "Rain (in mm, such as 30,80)",
        "Let this much rain fall: amounts in mm, such as 30,80, or rasters of mm.", "LIST",
        dialog="main")
    loss: Any = option(0, rain_amounts.MILLIMETRES, "Loss (in mm)",
        "What soaks in or is piped away of each rain, in mm, or a raster of that.", "MM|FILE",
        dialog="main")
    runoff: Any = option(None, rain_amounts.RUNOFF, "Runoff",
        "A raster or a number that scales the rain, and accumulates in place of 1.", "FILE|F")
    fill_voids: bool = option(False, SWITCH, "Fill voids",
        "Give each patch of nodata inside the DEM the height of its lowest neighbour.")
    walls: Any = option(None, SHAPES, "Walls (buildings, dikes)",
        "Raise the cells that these lines or polygons touch, by their field height.", "FEATURES")
    wall_height: float | None = option(None, values.AMOUNT, "Wall height",
        "For walls with no height of their own, in the heights' unit; 3 m by default.", "H",
        tunes="walls")
    culverts: Any = option(None, SHAPES, "Culverts",
        "Cut an even bed along each of these lines, from one end to the other.", "FEATURES")
    breach: Measure | None = option(None, units.LENGTH, "Breach length",
        "Give each pit the cheapest cut to lower ground, up to this long: m, km or cells.",
        "LENGTH")
    breach_depth: float | None = option(None, values.AMOUNT, "Breach depth",
        "The deepest that a cut may be, in the heights' unit.", "D", tunes="breach")
    drains: Any = option(None, SHAPES_OR_POINTS, "Drains (sinkholes, inlets, pumps)",
        "Water leaves the map in the cells that these features, or X,Y, touch.", "FEATURES")
    closed: bool = option(False, SWITCH, "Closed edges",
        "The border and nodata hold water back, as on a DEM clipped to a catchment.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.closed and (self.sea_level is not None or self.boundary == "wrap"):
            other = "--boundary wrap" if self.sea_level is None else "--sea-level"
            raise UsageError(f"--closed and {other} say different things of the edge; give one.")

    @classmethod
    def among(cls, arguments: dict[str, Any]) -> "Model":
        """From a function's arguments, of which some are options."""
        return cls(**{f.name: arguments[f.name] for f in fields(cls) if f.name in arguments})

    def has(self, name: str) -> bool:
        """Whether an option is not at its default, or for "points", whether the outlets are."""
        if name == "points":
            return "outlets" in self.feature_sources
        value, default = getattr(self, name), OPTIONS[name].default
        return value != default if isinstance(value, Real | str) else value is not None

    @property
    def filters_puddles(self) -> bool:
        return bool(self.min_depth or self.min_area)

    @property
    def amounts(self) -> dict[str, Any]:
        """What is given for each cell, as a float, a path or an array, by what messages call it."""
        each_rain = {f"rain {label}": rain for label, rain in (self.rain or {}).items()}
        given = {"runoff": self.runoff, "loss": self.loss, **each_rain}
        return {name: amount for name, amount in given.items() if amount is not None}

    @property
    def rasters(self) -> dict[str, Any]:
        """The amounts that are paths or arrays."""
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
        return any(shapes) or not all(isinstance(each, Address) for each in self.rasters.values())


@dataclass(frozen=True, kw_only=True)
class Settings(Model):
    """Everything about a run."""

    out_dir: Path = Path()
    outputs: tuple[str, ...] = option(None,
        Kind("choices", "a list", parse_outputs, tuple(OUTPUTS)), "Results",
        f"Some of {', '.join(OUTPUTS)}; or all. By default the first five, and those that "
        "other options ask for.", "LIST", dialog="main")
    mosaic: str | None = option(None, values.FILE_NAME, "Mosaic's name",
        "The DEMs are tiles of one surface, called NAME.", "NAME", dialog=None)
    compress: str = option("deflate", one_of("deflate", "zstd", "none"), "Compression",
        "How the rasters are compressed.", dialog=None)
    overviews: bool = option(True, SWITCH, "Overviews",
        "Add overviews to the rasters.", dialog=None)
    overwrite: bool = option(False, SWITCH, "Overwrite existing results",
        "Replace results of the same name, which else are an error.", dialog="main", recorded=False)
    skip_existing: bool = option(False, SWITCH, "Skip existing results",
        "Skip DEMs whose results are whole and current.", dialog=None, recorded=False)
    chunks: int | None = option(None, values.SIDE, "Chunk side",
        "The side of a chunk in cells.", "N", dialog=None, recorded=False)
    threads: int | None = option(None, values.COUNT, "Number of threads",
        "The most threads to work on.", "N", dialog=None, recorded=False)
    memory: int | None = option(None, values.SIZE, "Memory (a cap)",
        "The most memory to use, such as 2GB.", "SIZE", recorded=False)
    scratch: Path | None = option(None, values.FOLDER, "Scratch folder",
        "Where temporary files go. By default inside -o.", "DIR", dialog=None, recorded=False)
    scheduler: str | None = option(None, values.TEXT, "Scheduler",
        "Work on this dask.distributed cluster.", "ADDRESS", dialog=None, recorded=False)
    # fmt: on

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "out_dir", values.FOLDER.checked("output folder", self.out_dir))
        if self.overwrite and self.skip_existing:
            raise UsageError("--overwrite and --skip-existing contradict each other; give one.")
        object.__setattr__(self, "outputs", choose_outputs(self.outputs, self))
        check_runoff(self, self.outputs)

    def recorded(self) -> dict[str, Any]:
        """Every option that shapes the files, as JSON can hold it."""
        return {name: _plain(getattr(self, name)) for name in OPTIONS if OPTIONS[name].recorded}


def _place_in_help(option: Field[Any]) -> int:
    is_of = (option.name in {each.name for each in fields(kind)} for kind in (Reading, Model))
    return 0 if option.name == "outputs" else 2 if next(is_of) else 1 if next(is_of) else 3


OPTIONS: dict[str, Option] = {
    each.name: each.metadata["option"]
    for each in sorted(fields(Settings), key=_place_in_help)
    if each.metadata
}


def check_runoff(model: Model, outputs: tuple[str, ...]) -> None:
    if not model.rain and "runoff" in unused_options(outputs, model):
        raise UsageError(
            "Without --rain, the runoff shapes only the accumulation; add that to --outputs."
        )


def warn_of_unused_options(model: Model, outputs: tuple[str, ...]) -> None:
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
            advice_for[name] = "give points as --outlets" if tuned == "points" else f"give --{tuned}"
    for name, advice in advice_for.items():
        warn(f"--{name.replace('_', '-')} shapes none of the outputs; {advice} to use it.")


def _plain(value: Any) -> Any:
    """Numbers in one spelling, whatever type they came in. JSON has no infinity."""
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, dict):
        return {label: _plain(each) for label, each in value.items()}
    if isinstance(value, Measure):
        return str(value) if value.in_cells else _plain(value.amount)
    if isinstance(value, tuple):
        return list(map(_plain, value))
    if isinstance(value, FeatureSource):
        return str(value)
    if not isinstance(value, Real):
        return str(value.absolute()) if isinstance(value, Address) else "an array"
    number = float(value)
    if not math.isfinite(number):
        return str(number)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
