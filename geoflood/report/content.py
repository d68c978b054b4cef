"""What a report says, before it becomes HTML."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.report.atlas import Atlas
from geoflood.report.wording import area_unit, clipped, rounded
from geoflood.spec.legends import number

MOST_ROWS = 100
_MOST_DECIMALS = 2


class Finding(NamedTuple):
    """The answer on one subject. The first finding's claim is the page's heading."""

    claim: str  # a sentence without its full stop
    sentences: Sequence[str] = ()


class Card(NamedTuple):
    """The figures of one rain or sea level."""

    title: str
    figure: str
    caption: str
    facts: Sequence[tuple[str, str]]
    stays: float | None = None  # the share of the water, for a bar


class Column(NamedTuple):
    """One column of a table."""

    title: str
    unit: str
    texts: list[str]
    keys: list[float | str] | None = None  # to sort numbers by; "" for none

    @classmethod
    def of_numbers(
        cls, title: str, unit: str, values: Array, decimals: int | None = None, none: str = "–"
    ) -> "Column":
        """Format numbers with so many decimals; by default whole, or to three digits if small."""
        numbers = np.ma.filled(np.ma.array(values, np.float64), np.nan)
        places = _MOST_DECIMALS if decimals is None else decimals

        def text(value: float) -> str:
            if 0 < value < 0.5 * 10**-places:
                return f"< {10**-places:.{places}f}"
            if decimals is None and abs(value) < 100:
                return number(rounded(round(value, places)) + 0)
            return f"{value:z,.{decimals or 0}f}" if value else "0"

        rows = numbers.tolist()
        texts = [text(value) if math.isfinite(value) else none for value in rows]
        keys = [float(f"{value:.9g}") if math.isfinite(value) else "" for value in rows]
        return cls(title, unit, texts, keys)

    @classmethod
    def of_ids(cls, title: str, ids: Array) -> "Column":
        """Format ids as the files have them. 0 is none."""
        return cls(
            title, "", [str(n or "–") for n in ids.tolist()], [n or "" for n in ids.tolist()]
        )

    @classmethod
    def of_areas(cls, title: str, square_metres: Array) -> "Column":
        """Format areas in one unit."""
        unit, size = area_unit(float(np.median(square_metres)))
        return cls.of_numbers(title, unit, square_metres / size)

    @classmethod
    def of_field(cls, name: str, values: Array) -> "Column":
        """Show a field of the user's, without a float's last digits."""
        rows = ["" if each is None or each != each else each for each in values.tolist()]
        is_number = values.dtype.kind in "iuf"
        texts = [
            _shortened(each) if isinstance(each, float) else clipped(str(each)) for each in rows
        ]
        title = name.capitalize() if name.isalpha() and name.islower() else name
        return cls(clipped(title, 30), "", texts, rows if is_number else None)


class Table(NamedTuple):
    """A table whose rows are on the map."""

    title: str
    note: str
    columns: Sequence[Column]
    shapes: int  # from `Atlas.add`
    owners: Sequence[int]  # each row's feature among those


@dataclass
class Content:
    """One page. Each subject adds its part."""

    name: str
    atlas: Atlas
    kind: str = "Flood screening"
    findings: list[Finding] = field(default_factory=list)
    cards: list[Card] = field(default_factory=list)
    terms: list[str] = field(default_factory=list)  # what the cards' words mean
    tables: list[Table] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)  # what the screening leaves out


def _shortened(value: float) -> str:
    return f"{round(value, 3):.15g}" if abs(value) >= 1 else f"{value:.4g}"


def rows_note(shown: int, total: int, which: str, table: str) -> str:
    """Return a sentence that says so if a table has only some rows, else nothing."""
    if shown >= total:
        return ""
    rows = f"first {shown:,}" if which == "first" else f"{shown:,} {which}"
    return f"These are the {rows} of {total:,}. The results' {table} table has all."
