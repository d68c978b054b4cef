"""Read the stored values of one band by windows, through GDAL."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.windows import Window

from geoflood.array_types import Array
from geoflood.io.gdal import (
    GDAL_ERRORS,
    default_options,
    gdal_messages,
    open_dataset,
    small_block_cache,
)
from geoflood.io.libgdal import open_file
from geoflood.io.read import integrity, remote, vrt
from geoflood.io.read.bands import Band, not_heights
from geoflood.io.read.closing import closing_safely, reading_a_vrt
from geoflood.io.read.dataset_cache import CachedDataset
from geoflood.io.read.text import ascii_grid
from geoflood.spec.addresses import Address


class DamageError(Exception):
    """A file is corrupt. The message is a clause that says how."""


@dataclass(frozen=True, repr=False)
class BandReader:
    """A reader of one band."""

    path: Address
    band: Band
    config: dict[str, str]  # GDAL's, for opening and reading it
    has_mask: bool
    alpha_band: int | None
    is_placed: bool
    cached_dataset: CachedDataset | None = field(compare=False)
    voids: Array | None = None  # of an ASCII grid

    def verified(self, members: tuple[Path, ...]) -> "BandReader":
        """Check the file, and the `members` behind a VRT. Raises DamageError."""
        voids = _verify(self.band.dataset, self.band.file)
        for member in members:
            with suppress(*GDAL_ERRORS):  # a VRT may also list a file of bare cells
                try:
                    if _verify(str(member), str(member)) is not None:
                        raise DamageError("a VRT may read its words for nodata as 0")
                except DamageError as error:
                    raise DamageError(f"{member.name}: {error}") from error
        return replace(self, voids=voids)

    def read(
        self, rows: slice, columns: slice, bands: list[int] | None = None
    ) -> tuple[Array, Array | None]:
        """Return a window's stored values, and its nodata mask or None. `bands` reads several."""
        window, number = Window.from_slices(rows, columns), self.band.number
        with small_block_cache(), self._configured(rows, columns), self._opened() as dataset:
            stored = dataset.read(bands or number, window=window)
            if damage := integrity.deflate_damage(dataset, number, rows, columns):
                raise DamageError(damage)
            is_rgb = self.band.picture and dataset.count >= 3
            if is_rgb and (dataset.read((2, 3), window=window) != stored).any():
                raise not_heights(self.path)
            masks = []
            if self.has_mask:
                masks.append(dataset.read_masks(bands or number, window=window) == 0)
            if self.alpha_band:
                masks.append(dataset.read(self.alpha_band, window=window) == 0)
            if self.voids is not None:
                masks.append(ascii_grid.void_mask(self.voids, dataset.width, rows, columns))
        return stored, reduce(np.logical_or, masks) if masks else None

    @contextmanager
    def _configured(self, rows: slice, columns: slice) -> Iterator[None]:
        if not vrt.is_vrt(name := self.band.dataset):
            with rasterio.Env(**self.config) if self.config else nullcontext():
                yield
            return
        # A VRT within it may lead to a server.
        with (
            default_options(remote.settings("")),
            vrt.naming_the_source(name, (rows, columns)),
            reading_a_vrt(),
        ):
            yield

    def _opened(self) -> AbstractContextManager[Any]:
        if self.cached_dataset:
            return self.cached_dataset.borrow()
        # A dataset that threads share returns wrong windows silently, so each read opens its own.
        # Only a file without a transform gives a warning, and silencing that takes a lock.
        opener = rasterio.open if self.is_placed else open_dataset
        return closing_safely(opener(self.band.dataset))


def _verify(name: str, file_name: str) -> Array | None:
    """Check one file. Return the nodata runs of an ASCII grid that has words for nodata."""
    with gdal_messages() as logged, open_dataset(name) as dataset:
        damage, voids = integrity.header_damage(logged), None
        if not damage and dataset.driver in ("netCDF", "ENVI", *ascii_grid.DRIVERS):
            with open_file(file_name) as file:
                damage = integrity.size_damage(file, dataset)
                if dataset.driver in ascii_grid.DRIVERS:
                    damage, voids = ascii_grid.scan(file, dataset.width * dataset.height)
    if damage:
        raise DamageError(damage)
    return voids if voids is not None and voids.size else None
