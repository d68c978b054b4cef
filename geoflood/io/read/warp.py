"""Resample onto another grid. Each cell is transformed exactly, so no window changes a value."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from geoflood.array_types import Array, Box
from geoflood.errors import GeofloodError
from geoflood.georef import crs as systems
from geoflood.georef.grid import Grid

MOST_AT_A_TIME = 2**18
_MOST_READ = 2**21
_OUTLINE_POINTS = 101
# A centre on a cell's edge must not fall to either side by rounding.
_DIGITS = 7


def moved(source: Grid, target: Grid, rows: Array, columns: Array) -> tuple[Array, Array]:
    """Convert fractional rows and columns from one grid to another."""
    x, y = source.position(rows, columns)
    if not source.shares_crs_with(target):
        pair = source.projection, target.projection
        move = systems.transformer(pair[0], pair[1]) if pair[0] and pair[1] else None
        if move is None:
            names = " and ".join(map(systems.name_of, pair))
            raise GeofloodError(
                f"There is no transformation between the CRSs {names}; give each file its own."
            )
        x, y = move.transform(x, y)
    with np.errstate(invalid="ignore"):
        if target.in_degrees:
            x = x - np.round((x - target.middle) / target.full_turn) * target.full_turn
        down, across = target.row_column(x, y)
    return np.round(down, _DIGITS), np.round(across, _DIGITS)


def covered(source: Grid, target: Grid) -> Box:
    """Return the window of the source's bounds on the target grid. It may reach beyond that."""
    places = np.meshgrid(*(np.linspace(0, size, _OUTLINE_POINTS) for size in source.shape))
    down, across = moved(source, target, *places)
    if not (known := np.isfinite(down + across)).any():
        raise GeofloodError("It lies outside the world of the first DEM's CRS; check both CRSs.")
    rows, columns = (slice(round(a[known].min()), round(a[known].max())) for a in (down, across))
    return rows, columns


@dataclass(frozen=True)
class Warp:
    """A reader that resamples a source: bilinear, or by the nearest cell."""

    read_source: Callable[[slice, slice], Array]
    source: Grid
    target: Grid
    dtype: np.dtype[np.floating]
    bilinear: bool

    def read(self, rows: slice, columns: slice) -> tuple[Array, None]:
        """Return a window of the target grid."""
        cells = np.full((rows.stop - rows.start, columns.stop - columns.start), np.nan, self.dtype)
        self._fill(cells, rows.start, columns.start)
        return cells, None

    def _fill(self, cells: Array, top: int, left: int) -> None:
        """Resample into `cells`, halving the window until source and target fit in memory."""
        if cells.size <= MOST_AT_A_TIME:
            centres = np.indices(cells.shape) + np.reshape((top + 0.5, left + 0.5), (2, 1, 1))
            y, x = moved(self.target, self.source, *centres)
            inside = (y >= 0) & (y < self.source.shape[0]) & (x >= 0) & (x < self.source.shape[1])
            if not inside.any():
                return
            y, x = y[inside], x[inside]
            rows, columns = (
                slice(
                    max(int(at.min()) - self.bilinear, 0),
                    min(int(at.max()) + 1 + self.bilinear, size),
                )
                for at, size in zip((y, x), self.source.shape, strict=True)
            )
            if (rows.stop - rows.start) * (columns.stop - columns.start) <= _MOST_READ:
                cells[inside] = self._sample(self.read_source(rows, columns), y, x, rows, columns)
                return
        down, across = (
            (len(cells) // 2, 0) if len(cells) >= cells.shape[1] else (0, cells.shape[1] // 2)
        )
        self._fill(cells[: down or None, : across or None], top, left)
        self._fill(cells[down:, across:], top + down, left + across)

    def _sample(self, values: Array, y: Array, x: Array, rows: slice, columns: slice) -> Array:
        nearest: Array = values[y.astype(np.int64) - rows.start, x.astype(np.int64) - columns.start]
        if not self.bilinear:
            return nearest
        # As differences from the nearest cell, so that a flat stays exactly flat.
        padded, (sums, weights) = np.pad(values, 1, constant_values=np.nan), np.zeros((2, y.size))
        upper, western = np.floor(y - 0.5), np.floor(x - 0.5)
        for row, column in ((upper + a, western + b) for a in (0, 1) for b in (0, 1)):
            at = row.astype(np.int64) + 1 - rows.start, column.astype(np.int64) + 1 - columns.start
            difference = padded[at].astype(np.float64) - nearest
            weight = (1 - np.abs(row + 0.5 - y)) * (1 - np.abs(column + 0.5 - x))
            sums += np.nan_to_num(difference) * weight
            weights += ~np.isnan(difference) * weight
        mixed: Array = nearest + sums / np.where(weights > 0, weights, 1)
        return mixed
