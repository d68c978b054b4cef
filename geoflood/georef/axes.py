"""Interpret coordinate axes, by the CF conventions and by their usual names."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.errors import GeofloodError, warn

# Coordinates may stray so many cells from a line, besides their rounding; more gets a warning.
_EVEN, _NEARLY_EVEN = 1e-3, 0.1
_UNCERTAIN_SIZE = 0.01
LONGITUDE, LATITUDE = "lon|long|lng|longitude", "lat|latitude"
EASTING, NORTHING = "x|east|easting", "y|north|northing"
"""Patterns for the names of coordinates, in any kind of file."""

_NAMES = {
    "X": f"{LONGITUDE}|{EASTING}|e|rlon|grid_longitude|projection_x_coordinate",
    "Y": f"{LATITUDE}|{NORTHING}|n|rlat|grid_latitude|projection_y_coordinate",
}
_DEGREES = {"X": r"degrees?_?e(ast)?", "Y": r"degrees?_?n(orth)?"}


class Axis(NamedTuple):
    """The coordinates along one dimension of a raster."""

    name: str
    values: Array | None = None  # the cells' centres
    attrs: Mapping[str, Any] = {}
    numbers: Array | None = None  # the cells that the values belong to, if not to each in turn

    @property
    def cell_numbers(self) -> Array:
        """The cell that each value belongs to."""
        return np.arange(np.size(self.values)) if self.numbers is None else self.numbers  # type: ignore[arg-type]

    def attribute(self, attribute: str) -> str:
        """Return an attribute in lower case, or ""."""
        return str(self.attrs.get(attribute, "")).strip().lower()

    @property
    def role(self) -> str | None:
        """Whether it is the "X" or the "Y" axis, or None. Attributes count before the name."""
        words = *map(self.attribute, ("axis", "standard_name", "units")), self.name
        return next(filter(None, map(_role_of, words)), None)

    @property
    def has_rotated_pole(self) -> bool:
        """Whether its values are degrees on a globe whose pole was moved."""
        name = self.attribute("standard_name") or self.name.lower()
        is_named = bool(re.fullmatch("rlon|rlat|grid_(longitude|latitude)", name))
        return is_named or bool(re.search("rotated.(pole|lat|lon)", self.attribute("long_name")))

    @property
    def is_geographic(self) -> bool:
        """Whether its values are longitudes or latitudes."""
        if re.fullmatch("|".join(_DEGREES.values()), self.attribute("units")):
            return True
        name, unit = self.attribute("standard_name") or self.name.lower(), self.attribute("units")
        named = bool(re.fullmatch(f"{LONGITUDE}|{LATITUDE}", name))
        named |= self.has_rotated_pole or bool(self.role and unit.startswith("deg"))
        if not (named and (not unit or unit.startswith("deg")) and self.values is not None):
            return False
        return bool(np.abs(self.values).max() <= (360 if self.role == "X" else 90))


@lru_cache(256)
def _role_of(word: str) -> str | None:
    patterns = {role: f"{names}|{_DEGREES[role]}" for role, names in _NAMES.items()}
    return next((role for role in patterns if re.fullmatch(patterns[role], word, re.I)), None)


def precision(axis: Axis) -> float:
    """Return a score that is higher for an axis that gives its cell size more exactly."""
    return 0 if axis.values is None else axis.values.size / (_rounding(axis.values) or 1e-30)


def x_comes_first(first: Axis, second: Axis) -> bool:
    """Return whether two axes are in the order x, y."""
    return first.role != second.role and (first.role == "X" or second.role == "Y")


def fit_line(
    axis: Axis, step: float, edge: float, scale: float, likely: float = 0
) -> tuple[float, float]:
    """Return the cell size and first edge that fit the axis's values times `scale`.

    The given `step` and `edge` are kept if they fit. Where rounding leaves the size in doubt, the
    `likely` one is tried first.
    """
    if axis.values is None:
        return step, edge
    centres, rounding = axis.values.astype(np.float64) * scale, _rounding(axis.values) * scale
    numbers = axis.cell_numbers
    if not np.isfinite(centres).all():
        raise GeofloodError(f"Some {axis.name} coordinates are missing; mend them.")
    if axis.is_geographic and axis.role == "X" and axis.numbers is None:
        centres = np.unwrap(centres, period=360)
    measured = float(centres[-1] - centres[0]) / max(numbers[-1], 1)
    rounding = rounding if rounding < abs(measured) / 2 or centres.size == 1 else 0

    if np.abs(edge + step * (numbers + 0.5) - centres).max() <= _EVEN * abs(step) + rounding / 2:
        return step, edge
    for candidate in (step, step * round(measured / step), measured):
        if candidate and np.ptp(centres - candidate * numbers) <= 1e-9 * abs(candidate):
            return candidate, float(centres[0]) - candidate / 2

    best = float(np.polyfit(numbers, centres - centres[0], 1)[0])
    for candidate in (
        step * round(measured / step),
        np.sign(best) * likely,
        *_round_numbers(best),
        measured,
        best,
    ):
        strays = centres - candidate * numbers
        allowed = rounding * (1 + 1e-6) + _EVEN * abs(candidate) * (candidate in (measured, best))
        if candidate and np.ptp(strays) <= allowed:
            if rounding > _UNCERTAIN_SIZE * abs(candidate) * numbers[-1]:
                warn(
                    f"The {axis.name} coordinates are coarsely rounded, and were taken to be "
                    f"{abs(candidate):g} apart; give --cell-size if they are not."
                )
            break
    else:
        if not best or np.ptp(strays) > 2 * _NEARLY_EVEN * abs(best) + rounding:
            raise GeofloodError(
                f"The {axis.name} coordinates are not evenly spaced; resample to a regular grid."
            )
        warn(
            f"The {axis.name} coordinates stray up to {np.ptp(strays) / 2 / abs(best):.2g} cells "
            "from an even spacing, and were taken to be even; resample if that matters."
        )
    return float(candidate), float(strays.max() + strays.min()) / 2 - candidate / 2


def _rounding(values: Array) -> float:
    """Return the precision of the values: that of their type, or of their last decimal."""
    if values.dtype.kind != "f":
        return 0
    of_type = float(np.spacing(np.abs(values).max()))
    for decimals in range(12):
        if np.abs(np.round(values.astype(np.float64), decimals) - values).max() <= of_type / 2:
            return of_type + 10.0**-decimals * (10.0**-decimals > of_type and decimals > 0)
    return of_type


def _round_numbers(step: float) -> Iterator[float]:
    """Yield round numbers near a step, the roundest first, also in seconds of arc."""
    for digits in range(1, 8):
        for parts in (3600, 1) if abs(step) < 0.1 else (1,):
            yield float(f"{step * parts:.{digits}g}") / parts
