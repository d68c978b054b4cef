"""Tables as CSV."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
import orjson

from geoflood.array_types import Array
from geoflood.chunks.tasks import stream_locally
from geoflood.errors import writing
from geoflood.features.layers import Rows


def write_csv(table: Rows, path: Path, name: str) -> None:
    """Write a table as CSV in UTF-8. `name` is what messages call the file."""
    with writing(name), path.open("wb") as file:
        file.write(_lines([map(_as_text, table.part(slice(0, 0)))]))
        parts = [partial(_text_of, table, span) for span in table.spans() if table.size]
        stream_locally(parts, f"Writing {Path(name).name}", file.write)


def _text_of(table: Rows, span: slice) -> bytes:
    return _lines(zip(*map(_cells, table.part(span).values()), strict=True))


def _lines(rows: Iterable[Iterable[bytes]]) -> bytes:
    return b"\n".join(map(b",".join, rows)) + b"\n"


def _cells(column: Array) -> Iterable[bytes]:
    """Format a column. Numbers look like Python's, but orjson is ten times as fast."""
    if np.ma.isMaskedArray(column):
        return (b"" if each is None else repr(each).encode() for each in column.tolist())
    if column.dtype == object:
        return map(_as_text, column)
    if column.dtype == bool:
        return (repr(each).encode() for each in column.tolist())
    numbers = np.ascontiguousarray(column, np.float64 if column.dtype.kind == "f" else None)
    listed = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)
    cells = listed[1:-1].replace(b"null", b"").split(b",")
    has_exponent = (numbers != 0) & ((abs(numbers) < 1e-4) | (abs(numbers) >= 1e16))
    for row in np.flatnonzero(has_exponent).tolist():
        cells[row] = repr(numbers[row].item()).encode()
    return cells


def _as_text(text: str | None) -> bytes:
    """Quote a text. One that starts like a formula gets an apostrophe, to keep it text."""
    text = text or ""
    if text.lstrip().startswith(("=", "+", "-", "@")):
        text = f"'{text}"
    if {*text} & {*',"\r\n'}:
        text = '"{}"'.format(text.replace('"', '""'))
    return text.encode()
