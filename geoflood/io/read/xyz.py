"""Read XYZ text files: points on a regular grid, in any order and with gaps."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.errors import CRSError

from geoflood.array_types import Array
from geoflood.errors import GeofloodError, warn
from geoflood.georef.axes import EASTING, LATITUDE, LONGITUDE, NORTHING, Axis
from geoflood.io.libgdal import open_file
from geoflood.io.text import encoding_of_text
from geoflood.spec.values import NUMBER_WITH_ANY_MARK

SUFFIXES = (".xyz", ".txt", ".csv", ".tsv", ".dat", ".asc", ".pts")

_READ_CHARACTERS, _MOST_HEADER_LINES = 2**20, 50
_LEAST_FILLED_SHARE = 0.02
_VOID = r"[+-]?(nan|inf)|n/?a|#n/a|null|none|\*|-|"
_NAMES = (
    f"(point|utm)?({LONGITUDE}|{EASTING}|e)(coord.*)?",
    f"(point|utm)?({LATITUDE}|{NORTHING}|n)(coord.*)?",
    r"(point)?z|h|alt.*|height.*|elev.*|depth.*",
)
_REMARK = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's error
_RASTER_HEADER = re.compile(r"(?i)\s*(ncols|nrows|north:|dsaa)")


class _TextFormat(NamedTuple):
    skipped: int  # the lines before the first point
    delimiter: str | None  # None for any white space
    columns: tuple[int, ...]  # of x, y and z
    names: tuple[str, ...]


@contextmanager
def _opened(name: str) -> Iterator[io.TextIOWrapper]:
    with rasterio.Env(), open_file(name) as file:
        start = file.peek().rstrip(bytes(range(128, 256)))  # without a character that is cut in two
        yield io.TextIOWrapper(file, encoding_of_text(start), "replace")


def _fields(line: str, delimiter: str | None) -> list[str]:
    line = line.strip("\x1a\0\n").replace("−", "-")
    fields = next(csv.reader([line], delimiter=delimiter), []) if delimiter else line.split()
    return [field.strip().strip("\"'").strip() for field in fields]


def _detect_format(name: str) -> _TextFormat | None:
    with _opened(name) as file:
        lines = [file.readline(1000) for _ in range(_MOST_HEADER_LINES)]
    if any(map(_RASTER_HEADER.match, lines)):
        return None
    for number, line in enumerate(lines):
        for delimiter in (";", "\t", "|", ",", None):
            fields = _fields(line, delimiter)
            names, columns = _header(lines[:number], delimiter)
            patterns = zip(
                columns,
                (NUMBER_WITH_ANY_MARK, NUMBER_WITH_ANY_MARK, f"{NUMBER_WITH_ANY_MARK}|{_VOID}"),
                strict=True,
            )
            if len(fields) > max(columns) and all(
                re.fullmatch(f"(?i){p}", fields[at]) for at, p in patterns
            ):
                # A damaged point is no title.
                while number and _count_numbers(lines[number - 1], delimiter, columns) >= 2:
                    number -= 1
                return _TextFormat(number, delimiter, columns, names)
    return None


def _count_numbers(line: str, delimiter: str | None, columns: tuple[int, ...]) -> int:
    fields = [] if _REMARK.match(line) else _fields(line, delimiter)
    words = (fields[at] for at in columns if at < len(fields))
    return sum(bool(re.fullmatch(NUMBER_WITH_ANY_MARK, word)) for word in words)


def _header(lines: list[str], delimiter: str | None) -> tuple[tuple[str, ...], tuple[int, ...]]:
    for line in reversed(lines):
        line = re.sub(r" ?[(\[][^)\]]*[)\]]|^[#/ ]+", "", line.lower())
        names = [re.sub(r"[ _](m|ft|deg)$|[^a-z]", "", name) for name in _fields(line, delimiter)]
        x, y, z = (
            next((n for n, name in enumerate(names) if re.fullmatch(p, name)), -1) for p in _NAMES
        )
        if x >= 0 and y >= 0:
            z = z if z >= 0 else max(x, y) + 1
            return (names[x], names[y], names[z] if z < len(names) else "z"), (x, y, z)
    return ("x", "y", "z"), (0, 1, 2)


def has_points(name: str) -> bool:
    """Return whether a text file starts with lines of x, y and z."""
    return _detect_format(name) is not None


def _points(name: str, form: _TextFormat) -> Iterator[Array]:
    """Yield (3, points) arrays, a piece of the file at a time."""
    with _opened(name) as file:
        for _ in range(form.skipped):
            file.readline()
        done = form.skipped
        while lines := file.readlines(_READ_CHARACTERS):
            try:
                text = "".join(lines).replace(",", "," if form.delimiter == "," else ".")
                if not text.strip() or "#" in text:
                    raise ValueError
                points = np.loadtxt(
                    io.StringIO(text),
                    delimiter=form.delimiter,
                    usecols=form.columns,
                    ndmin=2,
                    quotechar='"',
                )
                if not np.isfinite(points[:, :2]).all():
                    raise ValueError
            except ValueError:
                rows = (_point(line, form, number) for number, line in enumerate(lines, done + 1))
                points = np.reshape([row for row in rows if row], (-1, 3))
            done += len(lines)
            yield points.T


def _point(line: str, form: _TextFormat, number: int) -> list[float]:
    """Parse one line, in a piece that holds more than numbers. Empty if it has no point."""
    fields = _fields(line, form.delimiter)
    if not any(fields) or _REMARK.match(line):
        return []
    words = [fields[at] if at < len(fields) else "?" for at in form.columns]
    if _header([line], form.delimiter)[0] == form.names and not re.search(r"\d", line):
        return []  # the header again, where files were joined
    words[2] = "nan" if re.fullmatch(f"(?i){_VOID}", words[2]) else words[2]
    with suppress(ValueError):
        # Between commas, one in a number may as well mark the thousands.
        point = [float(w if form.delimiter == "," else w.replace(",", ".")) for w in words]
        if np.isfinite(point[:2]).all():
            return point
    raise GeofloodError(
        f"Line {number:,} is not x, y and a height, but {line.strip()[:40]!r}; mend it."
    )


@dataclass(frozen=True)
class Points:
    """A reader of an XYZ file. It scans the whole file for each window."""

    name: str
    form: _TextFormat
    y: Axis
    x: Axis

    @classmethod
    def inspect(cls, name: str) -> "Points":
        """Scan a file for its format and its axes."""
        if (form := _detect_format(name)) is None:
            raise GeofloodError("It has no lines of x, y and a height; check its columns.")
        xs, ys, count, last, rises = np.empty(0), np.empty(0), 0, -np.inf, True
        for x, y, _ in _points(name, form):
            xs, ys, count = np.union1d(xs, x), np.union1d(ys, y), count + x.size
            rises &= bool((np.diff(y, prepend=last) >= 0).all())
            last = y[-1] if y.size else last
        # As GDAL has it: a file that runs from south to north gives such a raster.
        axes = (
            _axis(form.names[1], ys if rises and ys.size > 1 else ys[::-1]),
            _axis(form.names[0], xs),
        )
        points = cls(name, form, *axes)
        if (
            count < _LEAST_FILLED_SHARE * np.prod(points.shape, dtype=float)
            or count == xs.size == ys.size > 2
        ):
            raise no_grid()
        if form.names[2].startswith("depth"):
            warn("The column of depths was read as heights; give --z-scale -1 if it points down.")
        return points

    @property
    def shape(self) -> tuple[int, int]:
        """The grid's number of rows and columns."""
        rows, columns = (int(axis.cell_numbers[-1]) + 1 for axis in (self.y, self.x))
        return rows, columns

    def read(self, rows: slice, columns: slice) -> tuple[Array, None]:
        """Return the heights of a window."""
        cells = np.full((rows.stop - rows.start, columns.stop - columns.start), np.nan, np.float32)
        for x, y, heights in _points(self.name, self.form):
            down, across = _cells_at(self.y, y) - rows.start, _cells_at(self.x, x) - columns.start
            inside = (down >= 0) & (down < len(cells)) & (across >= 0) & (across < cells.shape[1])
            own = np.flatnonzero(inside & np.isfinite(heights))
            at, heights = (down[own], across[own]), heights[own].astype(np.float32)
            before, cells[at] = cells[at], heights
            if (differs := (cells[at] != heights) | (np.abs(before - heights) > 0)).any():
                first = own[np.argmax(differs)]
                raise GeofloodError(
                    f"It has two heights at {x[first]:.12g}, {y[first]:.12g}; keep one."
                )
        return cells, None


def no_grid() -> GeofloodError:
    """Return the error for points that are not on a regular grid."""
    return GeofloodError(
        "Its points lie on no regular grid; interpolate them first, for example with gdal_grid."
    )


def _axis(name: str, values: Array) -> Axis:
    """Number the distinct coordinates by cell, with gaps. Tiny differences count as rounding."""
    gaps = np.abs(np.diff(values))
    real = gaps[gaps > 1e-6 * gaps.max(initial=0)]
    usual = real[real < 1.5 * real.min()].mean() if real.size else 1
    return Axis(name, values, numbers=np.append(0, np.rint(gaps / usual).cumsum()).astype(np.int64))


def _cells_at(axis: Axis, places: Array) -> Array:
    assert axis.values is not None
    order = np.argsort(axis.values)
    found = axis.values.searchsorted(places, sorter=order).clip(max=order.size - 1)
    cells: Array = axis.cell_numbers[order[found]]
    return cells


def sidecars(name: str) -> list[str]:
    """Return the names of the files that may hold the CRS."""
    return [f"{name}.aux.xml", re.sub(r"\.\w+$", ".prj", name)]


def crs_beside(name: str) -> CRS | None:
    """Return the CRS in a sidecar file, or None."""
    for sidecar in sidecars(name):
        with suppress(OSError, ElementTree.ParseError, CRSError), _opened(sidecar) as file:
            text = file.read()
            return CRS.from_wkt(
                text if sidecar.endswith(".prj") else ElementTree.XML(text).findtext("SRS")
            )
    return None
