"""Tables as CSV."""

from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path

import numpy as np
import orjson

from geoflood.array_types import Array
from geoflood.chunks.tasks import stream_locally
from geoflood.errors import writing
from geoflood.features.layers import Rows
from geoflood.features.ragged import starts_of
from geoflood.kernels.jit import kernel

_END, _COMMA, _NEWLINE = b"\xff,\n"  # the first ends a cell, since UTF-8 never has it
_BRACKET, _LAST_IN_NUMBERS = b"]e"  # the letters of "null" come later


def write_csv(table: Rows, path: Path, name: str) -> None:
    """Write a table as CSV in UTF-8. `name` is what messages call the file."""
    with writing(name), path.open("wb") as file:
        file.write(b",".join(map(_as_text, table.part(slice(0, 0)))) + b"\n")
        parts = [partial(_text_of, table, span) for span in table.spans() if table.size]
        stream_locally(parts, f"Writing {Path(name).name}", file.write)


def _text_of(table: Rows, span: slice) -> memoryview:
    """Return the lines of some rows. Numbers stay in arrays, since objects need the GIL."""
    columns = [_cells(column) for column in table.part(span).values()]
    cells = np.concatenate(columns)
    lines = np.empty_like(cells)
    _interleave(cells, starts_of(np.array([each.size for each in columns]))[:-1], lines)
    return lines.data


@kernel
def _interleave(cells: Array, positions: Array, lines: Array) -> None:
    """Copy a cell from each column in turn. `positions` has the start of each column."""
    column = 0
    for at in range(lines.size):
        lines[at] = cells[positions[column]]
        positions[column] += 1
        if lines[at] == _END:
            column = column + 1 if column + 1 < positions.size else 0
            lines[at] = _COMMA if column else _NEWLINE


def _cells(column: Array) -> Array:
    """Format a column. Numbers look like Python's, but orjson is ten times as fast."""
    if np.ma.isMaskedArray(column) or column.dtype == bool:
        return _joined(b"" if x is None else repr(x).encode() for x in column.tolist())
    if column.dtype == object:
        return _joined(map(cache(_as_text), column))
    numbers = np.ascontiguousarray(column, np.float64 if column.dtype.kind == "f" else None)
    listed = np.frombuffer(
        orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY), np.uint8
    ).copy()
    text = listed[: _json_to_cells(listed)]
    has_exponent = (numbers != 0) & ((abs(numbers) < 1e-4) | (abs(numbers) >= 1e16))
    if not has_exponent.any():
        return text
    cells = text[:-1].tobytes().split(bytes([_END]))
    for row in np.flatnonzero(has_exponent).tolist():
        cells[row] = repr(numbers[row].item()).encode()
    return _joined(cells)


def _joined(cells: Iterable[bytes]) -> Array:
    return np.frombuffer(bytes([_END]).join([*cells, b""]), np.uint8)


@kernel
def _json_to_cells(listed: Array) -> int:
    """Turn a JSON list of numbers into cells, in place, and return their size. A null is empty."""
    size = 0
    for letter in listed[1:]:
        listed[np.uint64(size)] = _END if (letter == _COMMA) | (letter == _BRACKET) else letter
        size += letter <= _LAST_IN_NUMBERS
    return size


def _as_text(text: str | None) -> bytes:
    """Quote a text. One that starts like a formula gets an apostrophe, to keep it text."""
    text = text or ""
    if text.lstrip().startswith(("=", "+", "-", "@")):
        text = f"'{text}"
    if {*text} & {*',"\r\n'}:
        text = '"{}"'.format(text.replace('"', '""'))
    return text.encode()
