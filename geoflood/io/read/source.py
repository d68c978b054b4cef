"""One band of one file, read by windows as heights."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import dask.array as da
import numpy as np

from geoflood.array_types import Array, Box
from geoflood.errors import FileError, GeofloodError, root_cause
from geoflood.georef.grid import Grid
from geoflood.georef.heights import Encoding
from geoflood.io.gdal import ON_A_SERVER, READ_ERRORS
from geoflood.io.read import remote, versions
from geoflood.io.read.band_reader import BandReader, DamageError
from geoflood.io.read.integrity import archive_damage
from geoflood.io.read.vrt import SourceError
from geoflood.spec.addresses import Address, Remote, gdal_name

R = TypeVar("R")

_MOST_WATCHED = 64  # of the files behind a VRT, for each read


class Reader(Protocol):
    """Anything that reads stored values by windows."""

    def read(self, rows: slice, columns: slice) -> tuple[Array, Array | None]: ...


class View(NamedTuple):
    """How stored cells map to the grid: first transposed, and then flipped."""

    transposed: bool = False
    row_step: int = 1
    column_step: int = 1


AS_STORED = View()


class Member(NamedTuple):
    """A file behind a VRT, and the cells that it gives, if that is known."""

    path: Path
    box: Box | None


@dataclass(frozen=True)
class Source:
    """A raster's grid and encoding, with its reader."""

    path: Address
    grid: Grid
    encoding: Encoding
    dtype: np.dtype[Any]
    unit: str | None
    reader: Reader
    block_shape: tuple[int, int]
    block_bytes: int  # the most memory that reading one block takes
    stamps: tuple[dict[str, Any], ...]  # of the file and those beside or behind it, for a summary
    view: View = AS_STORED
    members: tuple[Member, ...] = ()
    parts: tuple[Box, ...] = ()  # if it is known to be nodata outside them
    # If it is read from a server: the caller's GDAL options, which may hold credentials.
    options: dict[str, str] | None = field(default=None, repr=False)

    @property
    def footprint(self) -> tuple[Box, ...]:
        """Boxes that hold all its data."""
        return self.parts if self.parts and self.view == AS_STORED else (self.grid.box,)

    def flipped(self, row_step: int, column_step: int) -> "Source":
        """Return it with the rows or columns reversed where the step is -1."""
        steps = self.view.row_step * row_step, self.view.column_step * column_step
        view = View(self.view.transposed, *steps)
        return replace(self, grid=self.grid.flipped(row_step, column_step), view=view)

    def verified(self) -> "Source":
        """Check for damage that GDAL would not report. This may read the whole file."""
        reader = self.reader
        if not isinstance(reader, BandReader):
            return self
        if isinstance(self.path, Path) and (damage := archive_damage(self.path, reader.band.file)):
            raise _damaged(self.path, damage)
        members = tuple(member.path for member in self.members)
        verify = partial(reader.verified, members)
        return replace(self, reader=guarded(self.path, verify, False, self.options))

    def read(self, rows: slice, columns: slice) -> Array:
        """Return a window's heights, with NaN for nodata. A changed file is an error."""
        transposed, *steps = self.view
        window = [
            span if step > 0 else slice(size - span.stop, size - span.start)
            for span, step, size in zip((rows, columns), steps, self.grid.shape, strict=True)
        ]
        if not self.stamps:  # made from other sources, which guard themselves
            return self.encoding.decode(*self.reader.read(*window))[:: steps[0], :: steps[1]]
        try:
            read = partial(self._read_if_current, *window[:: -1 if transposed else 1])
            stored = guarded(self.path, read, options=self.options)
        finally:
            if isinstance(self.path, Path):
                self._require_unchanged()
        heights = self.encoding.decode(*stored)
        return np.ascontiguousarray(
            (heights.T if transposed else heights)[:: steps[0], :: steps[1]]
        )

    def _read_if_current(self, rows: slice, columns: slice) -> tuple[Array, Array | None]:
        if isinstance(self.path, Remote) and not versions.is_current(self.path, self.stamps[0]):
            raise _changed(self.path)
        try:
            return self.reader.read(rows, columns)
        except READ_ERRORS:
            versions.doubt(self.path)  # it may have been replaced
            raise

    def _require_unchanged(self) -> None:
        # A GIS writes statistics into the .aux.xml whenever it likes.
        watched = [each for each in self.stamps if not each["path"].endswith(".aux.xml")]
        try:
            if any(stamp(Path(each["path"])) != each for each in watched[:_MOST_WATCHED]):
                raise _changed(self.path)
        except OSError as error:
            raise FileError(
                f"{error.filename} is gone, or a worker cannot see it; on a cluster, all machines "
                "must share the inputs under the same path."
            ) from error


def stamp(file: Path) -> dict[str, Any]:
    """Return a file's path, size and time, as a summary lists them."""
    state = file.stat()
    return {"path": str(file), "size": state.st_size, "mtime": state.st_mtime}


def guarded(
    path: Address, work: Callable[[], R], strict: bool = True, options: dict[str, str] | None = None
) -> R:
    """Call `work`, and turn any read error into a FileError that names the file."""
    try:
        if options is not None or (
            isinstance(path, Remote) and ON_A_SERVER.search(gdal_name(path))
        ):
            return remote.with_retries(path, work, strict, options or {})
        return work()
    except SourceError as error:
        raise remote.unreadable(path, error.filename, str(error.strerror)) from error
    except DamageError as error:
        raise _damaged(path, str(error)) from error
    except READ_ERRORS as error:
        if isinstance(path, Remote):  # such as /vsizip, which may also be missing
            raise remote.unreadable(path, "", root_cause(error)) from error
        raise _damaged(path, root_cause(error)) from error
    except FileError:
        raise
    except GeofloodError as error:
        raise FileError(f"{path}: {error}") from error


def _changed(path: Address) -> FileError:
    return FileError(f"{path} has changed since it was opened; open it again.")


def _damaged(path: Address, cause: str) -> FileError:
    return FileError(f"{path} is truncated or corrupt ({cause}); download or export it again.")


@dataclass(frozen=True)
class _ArrayReader:
    cells: da.Array

    def read(self, rows: slice, columns: slice) -> tuple[Array, None]:
        return self.cells[rows, columns].compute(scheduler="sync"), None


def source_of(cells: da.Array, grid: Grid, name: str) -> Source:
    """Wrap a caller's array as a Source, so that it can be aligned as files are."""
    return Source(
        Path(name), grid, Encoding(), cells.dtype, None, _ArrayReader(cells), (1, 1), 0, ()
    )
