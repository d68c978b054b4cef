"""Read the numeric fields of an option, such as a wall's height, in the units that it needs."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.errors import FileError, warn
from geoflood.features.layers import Columns
from geoflood.georef.heights import METRES_PER_UNIT, known_unit
from geoflood.io.vector.numbers import Cell, decimal_mark, own_mark, parse_number, split_unit
from geoflood.spec.feature_sources import EARTHWORK_AMOUNTS, EARTHWORK_NUMBERS, FeatureSchema

_SQUARE_KILOMETRES: dict[str, float] = {
    r"(sq)?km2?": 1,
    r"ha|hectares?": 0.01,
    r"m2|sqm": 1e-6,
    r"mi2|sqmi(les?)?": 2.589988110336,
    r"ac(res?)?": 0.0040468564224,
}
_FACTORS: dict[str, dict[str, float]] = {
    "area_km2": _SQUARE_KILOMETRES,
    "loss": {"mm": 1, "cm": 10, "in(ch(es)?)?": 25.4},
    "runoff": {"%|pct|percent": 0.01},
}
_UNIT_IN_A_NAME = re.compile(r"[ _(\[]+((?:sq[ _]?)?[a-z]+\^?[2²]?)[)\]]?$")
# Parts of the names of fields that may have been meant, and what becomes of a file without one.
_LIKELY = {
    "height": (
        "height|hgt|h(oe|ö|o)he|hauteur|altura|altezza|hoogte",
        "all its walls are of one height",
    ),
    "width": ("wid(th|ht)|breite|largeur|breedte", "its earthworks are no wider than their shapes"),
    "slope": ("slope|batter|b(oe|ö|o)schung|talud", "its earthworks have upright sides"),
}
_LONGEST_IN_A_SHAPEFILE = 10
_UNKNOWN = (-1, -9, -99, -999, -9999, -99999, -32768)
_UNKNOWN_IN_EARTHWORKS = _UNKNOWN[3:]  # the others are levels, or mistakes
_LEVELS = ("raise_to", "lower_to")  # which may be negative


def field_key(name: str) -> str:
    """Return a field's name for comparing: the same for area_km2 and Area (km²)."""
    return re.sub(r"[\W_]", "", name.lower().replace("²", "2"))


@dataclass
class AmountField:
    """Where one source has an option's number."""

    source: str  # for messages
    key: str  # the field's usual name, such as "height"
    given: str | None = None  # after the bar: a field's name, or one number for all
    nodata: float | None = None
    metres: float = 1.0  # per height unit of the DEM
    is_needed: bool = False
    _unknown: Counter[tuple[str, float]] = field(default_factory=Counter)

    def find(self, names: Iterable[str]) -> str | None:
        """Return the field that holds the number. One that was named must exist."""
        names, wanted = list(names), self.given or self.key
        found = [name for name in names if name == wanted]
        if self.key == "slope":  # which is a ratio
            names = [name for name in names if name == wanted or not {*name} & {*"%°"}]
        found += [name for name in names if field_key(name) == field_key(wanted) != ""]
        found += [name for name in names if field_key(self._split(name)[0]) == field_key(wanted)]
        found += [
            name for name in names if name.lower() == wanted.lower()[:_LONGEST_IN_A_SHAPEFILE]
        ]
        if self.given and self._is_number(self.given):
            return self.given if self.given in names else None
        if (self.given or self.is_needed) and not found:
            raise FileError(
                f"{self.source} has no field {wanted}; give |{self.key}= a number, or one of "
                f"its fields: {', '.join(names) or 'it has none'}."
            )
        return found[0] if found else None

    def warn_of_likely_field(self, names: Iterable[str]) -> None:
        """Warn if the numbers seem to stand in a field that is not read."""
        if self.key not in _LIKELY or self.given:
            return
        names, (pattern, outcome) = list(names), _LIKELY[self.key]
        likely = [name for name in names if re.search(pattern, name, re.IGNORECASE)]
        if likely and not self.find(names):
            warn(
                f"{self.source} has no field {self.key}, so {outcome}; to use its field "
                f"{likely[0]}, add |{self.key}={likely[0]} to the file's name."
            )

    def read(self, fields: Columns, first: int, count: int) -> Array:
        """Return the numbers of a batch, or NaN. `first` features of the source come before it."""
        name = self.find(fields)
        if name is None and not self.given:
            return np.full(count, np.nan)
        if name is None:
            return np.repeat(
                self._converted(f"|{self.key}=", np.array([self.given], object)), count
            )
        return self._converted(name, fields[name], first)

    def unit_of(self, name: str) -> str:
        """Return the unit in a field's name, or ""."""
        return self._split(name)[1]

    def warn_of_unknown(self) -> None:
        """Warn of the values that were taken for empty."""
        for (name, value), count in self._unknown.items():
            warn(
                f"The {name} of {count:,} feature{'s' * (count > 1)} of {self.source} is "
                f"{value:g}, which was taken for empty; to confirm that, add |nodata={value:g} to "
                "the file's name."
            )

    def _converted(self, name: str, column: Array, first: int = 0) -> Array:
        usual = self._factor(self.unit_of(name)) or 1.0
        factors: Array | float = usual
        if column.dtype == object:
            values, units = self._parsed(name, column, first)
            factors = np.array([self._factor(unit) if unit else usual for unit in units])
        else:
            values = np.ma.filled(column.astype(np.float64), np.nan)
        if self.nodata is not None:
            values[(values == self.nodata) | (values == np.float32(self.nodata))] = np.nan
        codes = _UNKNOWN_IN_EARTHWORKS if self.key in EARTHWORK_NUMBERS else _UNKNOWN
        unknown = np.isin(values, codes) & (not name.startswith("|"))
        self._unknown.update((name, value) for value in values[unknown].tolist())
        values[unknown] = np.nan
        if (wrong := ((values < 0) & (self.key not in _LEVELS)) | np.isinf(values)).any():
            row, allowed = int(np.argmax(wrong)), " from 0 up" * (self.key not in _LEVELS)
            raise FileError(
                f"The {name} of feature {first + row + 1} of {self.source} must be a number"
                f"{allowed}, or empty, not {values[row]:g}; if that stands for empty, add "
                f"|nodata={values[row]:g} to the file's name."
            )
        amounts: Array = values * factors
        return amounts

    def _parsed(self, name: str, column: Array, first: int) -> tuple[Array, list[str]]:
        """Return the numbers and the units of a column of text."""
        cells, units = [], []
        for number, text in enumerate(column, first + 1):
            digits, unit = split_unit(text or "")
            if unit and not self._factor(unit):
                digits, unit = text, ""  # which is no number
            cells.append(Cell(f"{self.source}, feature {number}", name, digits))
            units.append(unit)
        # In a field that many people filled in, 12,5 stands beside 7.5.
        usual = decimal_mark(cells)
        values = [parse_number(cell, own_mark(cell) or usual) for cell in cells]
        return np.array(values, np.float64), units

    def _is_number(self, text: str) -> bool:
        digits, unit = split_unit(text)
        is_numeric = re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", digits)
        return bool(is_numeric and (not unit or self._factor(unit)))

    def _split(self, name: str) -> tuple[str, str]:
        """Return a field's name without its unit, and that unit: height_ft is in feet."""
        unit = _UNIT_IN_A_NAME.search(name.lower())
        return (name[: unit.start()], unit[1]) if unit and self._factor(unit[1]) else (name, "")

    def _factor(self, unit: str) -> float | None:
        """Return the factor from a unit to the one that the option needs, if it is known."""
        if self.key in ("height", "width", *EARTHWORK_AMOUNTS):
            known = known_unit("ft" if unit == "'" else unit)
            metres = 1 if self.key == "width" else self.metres
            return METRES_PER_UNIT[known] / metres if known and "2" not in unit else None
        known_units, plain = _FACTORS.get(self.key, {}).items(), field_key(unit) or unit
        return next((factor for each, factor in known_units if re.fullmatch(each, plain)), None)


class AmountFields(NamedTuple):
    """Where one source has all the numbers of an option, which may be none."""

    source: str  # for messages
    each: list[AmountField]

    @classmethod
    def of(
        cls, source: str, schema: FeatureSchema, keys: Mapping[str, Any], metres: float
    ) -> "AmountFields":
        """Return those of a schema. `keys` stand after the bar, and `metres` is per height unit."""
        shared = keys.get("nodata"), metres, schema.needs_number
        return cls(source, [AmountField(source, k, keys.get(k), *shared) for k in schema.numbers])

    def find(self, names: list[str]) -> dict[str, AmountField]:
        """Return the fields that hold numbers, by their names."""
        return {name: each for each in self.each if (name := each.find(names)) is not None}

    def constants(self, names: Iterable[str]) -> tuple[str, ...]:
        """Return the keys that have one number for all features."""
        return tuple(each.key for each in self.each if each.given and each.find(names) is None)

    def read(self, fields: Columns, first: int, count: int) -> Array:
        """Return the numbers of a batch, or NaN. Several fields have a column each."""
        columns = [each.read(fields, first, count) for each in self.each] or [
            np.full(count, np.nan)
        ]
        return np.column_stack(columns) if len(columns) > 1 else columns[0]

    def warn_of_likely_fields(self, names: Iterable[str]) -> None:
        """Warn of each number that seems to stand in a field that is not read."""
        for each in self.each:
            each.warn_of_likely_field(names)
