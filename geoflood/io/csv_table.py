"""Tables as CSV."""

import csv
import io
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

from geoflood.chunks.tasks import stream_here
from geoflood.errors import writing
from geoflood.grid import Array
from geoflood.hydrology.features import Rows


def write_csv(table: Rows, path: Path, name: str) -> None:
    with writing(name), path.open("w", newline="", encoding="utf-8") as file:
        file.write(_lines([map(_as_text, table.part(slice(0, 0)))]))
        parts = [partial(_text_of, table, span) for span in table.spans()]
        stream_here(parts, f"Writing {Path(name).name}", file.write)


def _text_of(table: Rows, span: slice) -> str:
    return _lines(zip(*map(_cells, table.part(span).values()), strict=True))


def _lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _cells(column: Array) -> Iterable[object]:
    if column.dtype == object:
        return map(_as_text, column)
    cells = column.astype(object)
    cells[np.isnan(column)] = None
    return cells


def _as_text(text: str | None) -> str:
    """A spreadsheet would run what starts like a formula, but not after an apostrophe."""
    text = (text or "").replace("\r\n", "\n").replace("\r", "\n")
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
