"""What each cell gives: the rain less the loss, times the runoff, on land alone."""

import re
from functools import partial

import dask.array as da
import numpy as np

from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.lazy import map_chunks
from geoflood.chunks.sweep import stored, sweep
from geoflood.errors import GeofloodError, warn
from geoflood.grid import Array, Grid
from geoflood.heights import known_unit
from geoflood.hydrology.puddles import Puddles, label_puddles
from geoflood.hydrology.survey import Input

Amount = da.Array | float
_KILOGRAMS_A_SQUARE_METRE = re.compile(r"(kg|l)[ .]?(/ ?m\^?[2²]|m(\^|\*\*)?-2)", re.IGNORECASE)


def read_millimetres(name: str, raster: Input) -> da.Array:
    unit = (raster.unit or "mm").strip()
    if known_unit(unit) != "mm" and not _KILOGRAMS_A_SQUARE_METRE.fullmatch(unit):
        warn(f"The {name} raster's unit is {unit!r}, but its values are taken for millimetres.")
    return checked_amounts(name, stored(f"Reading the {name}", raster.cells))


def checked_amounts(name: str, cells: da.Array) -> da.Array:
    """As float64, with 0 for nodata."""
    least = min(sweep(f"Checking the {name}", _least, cells).values())
    if least < 0:
        raise GeofloodError(
            f"The {name} raster holds {least:g}, but under rain no value may be negative; if that "
            "stands for nodata, declare it with `rio edit-info --nodata`."
        )
    amounts: da.Array = cells.map_blocks(_zero_for_nodata, meta=np.empty((0, 0)))
    return amounts


def net_rain(rain: Amount, loss: Amount) -> Amount:
    """In millimetres."""
    net: Amount = np.maximum(rain - loss, 0)
    return net


def land_areas(depth: da.Array, puddles: Puddles, grid: Grid, connectivity: int) -> da.Array:
    """Each cell's area, but 0 for nodata and in the sea."""
    layout = Layout.of(depth)
    areas = layout.share_rows(grid.cell_areas())
    own = {i: (areas[i], puddles.is_sea[numbers]) for i, numbers in puddles.of_label.items()}
    return map_chunks("land", partial(_land_areas, connectivity), layout, own, depth, dtype=float)


def _least(_: Index, cells: Array) -> float:
    return float(np.fmin.reduce(cells, axis=None, initial=0))


def _zero_for_nodata(cells: Array) -> Array:
    amounts: Array = np.fmax(cells, 0, dtype=np.float64)
    return amounts


def _land_areas(connectivity: int, own: tuple[Array, Array], depth: Array) -> Array:
    areas, is_sea = own
    land = ~np.isnan(depth)
    if is_sea.any():
        land &= ~np.append(False, is_sea)[label_puddles(depth, connectivity)[0]]
    by_row = np.broadcast_to(areas[:, None], land.shape)
    return by_row if land.all() else np.where(land, by_row, 0)
