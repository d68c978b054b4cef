"""The options that shape results, checked once. Light enough for `--help` to import."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from numbers import Integral, Real

from geoflood.errors import UsageError

DEFAULT_OUTPUTS = ("filled", "depth", "sinks", "drop_total", "weights")
RASTER_OUTPUTS = (*DEFAULT_OUTPUTS, "accumulation")
OUTPUTS = (*RASTER_OUTPUTS, "puddles", "preview")

CONNECTIVITIES = (4, 8)
BOUNDARIES = ("edge", "wrap")
DISTANCES = ("ground", "cells")
ACCUMULATION_UNITS = ("cells", "m2")
Z_UNITS = ("m", "ft", "us-ft")
COMPRESSIONS = ("deflate", "zstd", "none")
LARGEST_CHUNK_SIDE = 16384
"""Kernels number a chunk's cells, and up to eight links a cell, in 32 bits."""


@dataclass(frozen=True)
class Routing:
    """Which cells are neighbours, and how far apart."""

    connectivity: int = 4
    boundary: str = "edge"
    distance: str = "ground"
    sea_level: float | None = None

    def __post_init__(self) -> None:
        check_choice("connectivity", self.connectivity, CONNECTIVITIES)
        check_choice("boundary", self.boundary, BOUNDARIES)
        check_choice("distance", self.distance, DISTANCES)
        if self.sea_level is not None and not (
            isinstance(self.sea_level, Real) and math.isfinite(self.sea_level)
        ):
            raise UsageError(f"The sea level must be a finite number, not {self.sea_level!r}.")


@dataclass(frozen=True)
class Model:
    """Everything, besides the rasters, that decides where the water goes and what is reported."""

    routing: Routing
    exponent: float = 2
    route_flats: bool = True
    accumulation_units: str = "cells"
    z_unit: str | None = None
    min_depth: float = 0
    min_area: float = 0

    def __post_init__(self) -> None:
        check_exponent(self.exponent)
        check_choice("accumulation units", self.accumulation_units, ACCUMULATION_UNITS)
        if self.z_unit is not None:
            check_choice("height unit", self.z_unit, Z_UNITS)
        for name, least in (("depth", self.min_depth), ("area", self.min_area)):
            if not (isinstance(least, Real) and 0 <= float(least) < math.inf):
                raise UsageError(f"The minimum {name} must be 0 or more, not {least!r}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        *others, last = map(str, choices)
        raise UsageError(f"The {name} must be {', '.join(others)} or {last}, not {value!r}.")


def check_exponent(exponent: object) -> None:
    if not (isinstance(exponent, Real) and float(exponent) > 0):
        raise UsageError(f"The exponent must be a number above 0, or inf, not {exponent!r}.")


def check_count(name: str, value: object) -> None:
    """Allow None, for "choose for me", or a whole number from 1 up."""
    if value is not None and not (isinstance(value, Integral) and int(value) >= 1):
        raise UsageError(f"The {name} must be a whole number from 1 up, not {value!r}.")


def check_chunk_side(side: object) -> None:
    check_count("chunk side", side)
    if isinstance(side, Integral) and int(side) > LARGEST_CHUNK_SIDE:
        raise UsageError(f"The chunk side must be at most {LARGEST_CHUNK_SIDE}, not {side}.")


def check_nodata(nodata: object) -> None:
    if nodata is not None and not isinstance(nodata, Real):
        raise UsageError(f"The nodata value must be a number, not {nodata!r}.")


def accumulates(outputs: Collection[str]) -> bool:
    return "accumulation" in outputs or "preview" in outputs


def check_runoff(runoff: object, outputs: Collection[str]) -> None:
    if runoff is not None and not accumulates(outputs):
        raise UsageError("The runoff shapes only the accumulation; add that to --outputs.")


def parse_outputs(outputs: str | Iterable[str], known: tuple[str, ...]) -> tuple[str, ...]:
    """Names, as a list or with commas, in the order of `known`."""
    given = outputs.split(",") if isinstance(outputs, str) else outputs
    names = [str(name).strip() for name in given if str(name).strip()] or [""]
    for name in names:
        check_choice("output", name, (*known, "all"))
    return tuple(name for name in known if name in names or "all" in names)
