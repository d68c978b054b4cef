"""Drop totals and flow weights: one lazy `map_overlap` step with a halo of one cell."""

from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from geoflood.chunks.halo import WRAP
from geoflood.chunks.overlap import map_with_halo
from geoflood.compass import OUTLET
from geoflood.grid import Array, Grid, sink_codes
from geoflood.heights import sea_height
from geoflood.kernels.drops import Around, share_by_drop, total_drops
from geoflood.options import Model, Routing


def around_cells(surface: da.Array, grid: Grid, routing: Routing) -> Around:
    sea = sea_height(routing.sea_level, surface.dtype)
    return Around(grid.offsets(routing.connectivity), sink_codes(routing.connectivity), sea)


def beyond_border(routing: Routing) -> str | float:
    return WRAP if routing.boundary == "wrap" else np.nan


def drop_total(surface: da.Array, grid: Grid, model: Model) -> da.Array:
    return _map("drop-total", _totals, surface, grid, model, dtype=surface.dtype)


def flow_weights(surface: da.Array, grid: Grid, model: Model, sinks: da.Array | None) -> da.Array:
    others, bands = [] if sinks is None else [sinks], (model.connectivity,)
    return _map("weights", _weights, surface, grid, model, *others, dtype=np.float32, bands=bands)


def _map(
    name: str, step: Any, surface: da.Array, grid: Grid, model: Model, *others: Any, **result: Any
) -> da.Array:
    step = partial(step, around_cells(surface, grid, model), float(model.exponent))
    factors = grid.drop_factors(model)
    return map_with_halo(name, step, beyond_border(model), surface, factors, *others, **result)


def _totals(around: Around, exponent: float, surface: Array, factors: Array) -> Array:
    return total_drops(surface, around, factors, exponent)


def _weights(
    around: Around, exponent: float, surface: Array, factors: Array, sinks: Array | None = None
) -> Array:
    sinks = np.full(surface[1:-1, 1:-1].shape, OUTLET, np.uint8) if sinks is None else sinks
    return share_by_drop(surface, around, factors, exponent, sinks)
