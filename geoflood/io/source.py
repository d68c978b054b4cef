"""One band of one file, read by windows as heights."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.windows import Window

from geoflood.errors import FileError, first_cause
from geoflood.grid import Array, Grid
from geoflood.heights import Encoding, height_type
from geoflood.io.bands import choose_band
from geoflood.io.gdal import GDAL_ERRORS, open_dataset, small_block_cache
from geoflood.io.integrity import deflate_damage, find_damage
from geoflood.io.kept_open import KeptOpen


@dataclass(frozen=True)
class Source:
    path: Path
    dataset: str
    band: int
    grid: Grid
    encoding: Encoding
    dtype: np.dtype[Any]
    unit: str | None
    block_shape: tuple[int, int]
    block_bytes: int  # the most memory that reading one block takes
    has_mask: bool
    alpha_band: int | None
    files: tuple[Path, ...]  # the file and those beside or behind it that shape what is read
    members: tuple[Path, ...]  # the rasters behind a VRT
    kept_open: KeptOpen | None = field(compare=False)

    @classmethod
    def inspect(cls, path: Path, band: int | None = None, nodata: float | None = None) -> "Source":
        """Reads the header only."""
        chosen = choose_band(path, band)
        with open_dataset(chosen.dataset) as dataset:
            at = chosen.number - 1
            if dataset.dtypes[at].startswith("complex"):
                raise FileError(
                    f"{path} holds complex numbers, not heights; save its real part as a raster."
                )
            declared = dataset.nodatavals[at]
            flags = dataset.mask_flag_enums[at]
            only_nan = flags == [MaskFlags.nodata] and declared and math.isnan(declared)
            alphas = [n for n, c in enumerate(dataset.colorinterp, 1) if c == ColorInterp.alpha]
            block_shape = dataset.block_shapes[at]
            opens_quickly = dataset.driver in ("GTiff", "VRT") and chosen.dataset[:4] != "/vsi"
            files = _files_of(path, dataset)
            members = files[1:] if dataset.driver == "VRT" else ()
            return cls(
                path=path,
                dataset=chosen.dataset,
                band=chosen.number,
                grid=_grid_of(path, dataset),
                encoding=Encoding(
                    tuple(float(value) for value in (declared, nodata) if value is not None),
                    dataset.scales[at],
                    dataset.offsets[at],
                ),
                dtype=height_type(dataset.dtypes[at]),
                unit=dataset.units[at] or None,
                block_shape=block_shape,
                block_bytes=max(map(_block_bytes, chain([dataset], _opened_in_turn(members)))),
                has_mask=not (MaskFlags.all_valid in flags or MaskFlags.alpha in flags or only_nan),
                alpha_band=next((number for number in alphas if number != chosen.number), None),
                files=files,
                members=members,
                kept_open=None if opens_quickly else KeptOpen(chosen.dataset),
            )

    def verify(self) -> None:
        if damage := find_damage(self.path, self.dataset):
            raise self._damaged(damage)
        for member in self.members:
            with suppress(*GDAL_ERRORS):  # a VRT may also list a file of bare cells
                if damage := find_damage(member, str(member)):
                    raise self._damaged(f"{member.name}: {damage}")

    def read(self, rows: slice, columns: slice) -> Array:
        window = Window.from_slices(rows, columns)
        try:
            with small_block_cache(), self._opened() as dataset:
                stored = dataset.read(self.band, window=window)
                if damage := deflate_damage(dataset, self.band, rows, columns):
                    raise self._damaged(damage)
                masked = (
                    dataset.read_masks(self.band, window=window) == 0 if self.has_mask else None
                )
                if self.alpha_band:
                    clear = dataset.read(self.alpha_band, window=window) == 0
                    masked = clear if masked is None else masked | clear
        except GDAL_ERRORS as error:
            if not self.files[0].exists():
                raise FileError(
                    f"{self.path} is gone, or a worker cannot see it; on a cluster, all machines "
                    "must share the inputs under the same path."
                ) from error
            raise self._damaged(first_cause(error)) from error
        return self.encoding.decode(stored, masked)

    def _opened(self) -> AbstractContextManager[Any]:
        if self.kept_open:
            return self.kept_open.borrow()
        # A dataset that threads share returns wrong windows silently, so each read opens its own.
        # Only a file without a transform is warned of, which makes threads take turns.
        opener = open_dataset if self.grid.transform.is_identity else rasterio.open
        dataset: AbstractContextManager[Any] = opener(self.dataset)
        return dataset

    def _damaged(self, cause: str) -> FileError:
        return FileError(
            f"{self.path} is truncated or corrupt ({cause}); download or export it again."
        )


def _grid_of(path: Path, dataset: Any) -> Grid:
    transform = dataset.transform
    if transform.is_degenerate or not np.isfinite(transform[:6]).all():
        raise FileError(
            f"{path} has cells of no size; set its transform with `rio edit-info --transform`."
        )
    is_point = dataset.tags().get("AREA_OR_POINT", "").lower() == "point"
    return Grid(dataset.shape, transform, dataset.crs or None, is_point)


def _opened_in_turn(paths: tuple[Path, ...]) -> Iterator[Any]:
    for path in paths:
        with suppress(*GDAL_ERRORS), open_dataset(path) as dataset:
            yield dataset


def _block_bytes(dataset: Any) -> int:
    """The block as stored, as GDAL caches it and as read, then the masks and copies of decoding."""
    stored = np.dtype(dataset.dtypes[0])
    scaled = (dataset.scales[0], dataset.offsets[0]) != (1, 0)
    per_cell = stored.itemsize * (2 * dataset.count + 1) + 4 + 2 * height_type(stored).itemsize
    return int(math.prod(dataset.block_shapes[0]) * (per_cell + 16 * scaled))


def _files_of(path: Path, dataset: Any) -> tuple[Path, ...]:
    listed = (Path(name) for name in dataset.files if not name.endswith(".ovr"))
    return tuple(dict.fromkeys([path.absolute(), *(file for file in listed if file.is_file())]))
