"""The size and the CRC-32 of a file, by which a later run knows that it is whole."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from isal import isal_zlib

from geoflood.chunks.tasks import stream_locally

_PIECE_BYTES = 2**25
_READ_BYTES = 2**20


class Checksum(NamedTuple):
    """The size and the CRC-32 of some bytes."""

    size: int = 0
    crc32: int = 0

    @classmethod
    def of(cls, contents: Iterable[Any]) -> "Checksum":
        """Return the checksum of consecutive buffers."""
        size = crc32 = 0
        for content in contents:
            size, crc32 = size + len(content), isal_zlib.crc32(content, crc32)
        return cls(size, crc32)

    def then(self, rest: "Checksum") -> "Checksum":
        """Return the checksum of these bytes followed by the rest."""
        crc32 = isal_zlib.crc32_combine(self.crc32, rest.crc32, rest.size)
        return Checksum(self.size + rest.size, crc32)


def read_checksums(folder: Path, names: Iterable[str]) -> dict[str, Checksum]:
    """Compute the checksums of files, in parallel pieces."""
    found = dict.fromkeys(names, Checksum())

    def read(name: str, start: int) -> tuple[str, Checksum]:
        return name, read_part(folder / name, start, start + _PIECE_BYTES)

    def add(piece: tuple[str, Checksum]) -> None:
        name, part = piece
        found[name] = found[name].then(part)

    pieces = [
        partial(read, name, start)
        for name in found
        for start in range(0, (folder / name).stat().st_size, _PIECE_BYTES)
    ]
    stream_locally(pieces, "Taking checksums", add)
    return found


def read_part(path: Path, start: int, stop: int) -> Checksum:
    """Compute the checksum of a range of a file's bytes."""
    with path.open("rb") as file:
        file.seek(start)
        return Checksum.of(iter(lambda: file.read(min(_READ_BYTES, stop - file.tell())), b""))
