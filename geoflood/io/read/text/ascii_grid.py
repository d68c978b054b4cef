"""Check the values of an ASCII grid, since GDAL reads any word that is no number as 0."""

import re
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.errors import GeofloodError
from geoflood.io.read.text import thousands
from geoflood.spec.values import NUMBER_WITH_ANY_MARK

DRIVERS = ("AAIGrid", "GRASSASCIIGrid")

_READ_BYTES = 2**20
_VOID = re.compile(rb"(?i)\*|null|[+-]?(nan(\(\w*\))?|inf(inity)?|1[.,]#(qnan|snan|ind|inf)0*)")
_HEADER_LINE = re.compile(rb"\s*([A-Za-z_]\w*)[ \t:=]*(\S*(?: \d{3}\b\S*)*)[^\r\n]*")
_PLACING_KEY = re.compile(r"[xy]ll(corner|center)|cellsize|d[xy]")
# No height reaches 10,000, but a nodata value such as -32,768 may.
_DECIMAL_COMMA = re.compile(rb"(?<![-\d])\d\d+,\d|\b0,\d|\d,(?!\d{3}\b)\d")
_NOT_DIGITS = re.compile(rb"[^-+.\d\s]|[-+.]\s|\.\d*\.|[\d.][-+]")


class Scanned(NamedTuple):
    """The result of a scan: what is wrong with the file, and where its nodata words are."""

    damage: str | None
    voids: Array  # the numbers of the cells at which runs of voids start and stop, in turn


class _Commas:
    """Looks for a comma that must be a decimal mark, which GDAL takes all of them for."""

    def __init__(self, header: dict[str, bytes]) -> None:
        places = [value for key, value in header.items() if _PLACING_KEY.fullmatch(key)]
        marked = [value.decode(errors="replace") for value in places if b"," in value]
        self._are_decimal = "," in thousands.decimal_marks(marked)
        self._first = marked[0] if marked else ""

    def see(self, text: bytes) -> None:
        if not self._are_decimal and b"," in text:
            self._are_decimal = bool(_DECIMAL_COMMA.search(text))
            first = next(word for word in text.split() if b"," in word)
            self._first = self._first or first.decode(errors="replace")

    def warn_if_doubtful(self) -> None:
        if re.fullmatch(thousands.GROUPED, self._first) and not self._are_decimal:
            thousands.warn_of_doubt(f"number {self._first}", self._first)


def read_header(file: IO[bytes]) -> dict[str, bytes]:
    """Return the header's values by key, and leave the file at the first cell."""
    text, header, end = file.read(4096), {}, 0
    while (line := _HEADER_LINE.match(text, end)) and not _VOID.fullmatch(line[0].split()[0]):
        header[line[1].decode().lower()], end = line[2], line.end()
    file.seek(end)
    return header


def void_word(header: dict[str, bytes]) -> bytes | None:
    """Return the nodata value if it is a word and not a number."""
    word = header.get("nodata_value") or header.get("null")
    return None if word is None or _is_number(word) else word


def scan(file: IO[bytes], cells: int) -> Scanned:
    """Check that the file has one value for each cell. A remark after the last is allowed."""
    header = read_header(file)
    for key, value in header.items():
        # GDAL reads as far as it is a number, so only a unit may follow.
        if _PLACING_KEY.fullmatch(key) and not _is_number(re.sub(rb"\D+$", b"", value)):
            return Scanned(_describe(value, f" as {key}"), np.empty(0, np.int64))
    declared, count, voids = void_word(header), 0, [np.empty(0, np.int64)]
    commas = _Commas(header)
    for text in _pieces(file):
        commas.see(text)
        words = text.split()
        is_plain = not _NOT_DIGITS.search(text.replace(b",", b"."))
        odd = set() if is_plain else {word for word in set(words) if not _is_number(word)}
        wrong = {word for word in odd if word != declared and not _VOID.fullmatch(word)}
        first_wrong = min(map(words.index, wrong), default=len(words))
        if odd:
            is_void = np.array([False, *(word in odd for word in words[:first_wrong]), False])
            voids.append(count + np.flatnonzero(np.diff(is_void)))
        count += first_wrong
        if wrong and count != cells:
            return Scanned(_describe(words[first_wrong]), voids[0])
        if wrong:
            break
    commas.warn_if_doubtful()
    damage = None if count == cells else f"it has {count:,} values for {cells:,} cells"
    return Scanned(damage, np.concatenate(voids))


def _describe(word: bytes, place: str = "") -> str:
    """Describe a word that is no number. One with marks between thousands is an error at once."""
    text = word[:20].decode(errors="replace")
    if re.fullmatch(thousands.GROUPED, text.replace(" ", "'")):
        raise GeofloodError(f"{text}{place} has marks between thousands; save it without them.")
    return f"{text!r}{place} is not a number"


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while more := file.read(_READ_BYTES):
        text = (rest + more).replace(b"\x1a", b" ").replace(b"\0", b" ")
        cut = max(map(text.rfind, (b" ", b"\t", b"\r", b"\n"))) + 1
        rest = text[cut:]
        yield text[:cut]
    yield rest


def _is_number(word: bytes) -> bool:
    return re.fullmatch(NUMBER_WITH_ANY_MARK.encode(), word) is not None


def void_mask(voids: Array, width: int, rows: slice, columns: slice) -> Array:
    """Return which cells of a window hold a nodata word."""
    cells = np.arange(rows.start, rows.stop)[:, None] * width + np.arange(
        columns.start, columns.stop
    )
    mask: Array = voids.searchsorted(cells, "right") % 2 == 1
    return mask
