"""Drop totals and flow weights: one lazy `map_overlap` step with a halo of one cell."""

from dataclasses import dataclass
from functools import partial

import dask.array as da
import numpy as np

from geoflood.chunks.halo import WRAP, map_with_halo
from geoflood.chunks.layout import Layout
from geoflood.compass import OUTLET
from geoflood.grid import Array, Grid, sink_codes
from geoflood.heights import sea_height
from geoflood.kernels.drops import share_by_drop, total_drops
from geoflood.options import Model, Routing


@dataclass(frozen=True)
class Neighbourhood:
    """What the kernels need to know of a surface's grid and of the routing."""

    offsets: Array
    codes: Array
    factors: da.Array
    """By row and direction, in one chunk for each row of the surface's chunks."""
    sea: float
    beyond_border: str | float

    @classmethod
    def of(cls, surface: da.Array, grid: Grid, routing: Routing) -> "Neighbourhood":
        return cls(
            grid.offsets(routing.connectivity),
            sink_codes(routing.connectivity),
            da.from_array(grid.drop_factors(routing), (surface.chunks[0], -1), name=False),
            sea_height(routing.sea_level, surface.dtype),
            WRAP if routing.boundary == "wrap" else np.nan,
        )


def drop_total(surface: da.Array, grid: Grid, model: Model) -> da.Array:
    around = Neighbourhood.of(surface, grid, model)
    chunk_totals = partial(_chunk_totals, around.offsets, around.sea, float(model.exponent))
    meta = np.empty((0, 0), surface.dtype)
    return map_with_halo(
        "drop-total",
        chunk_totals,
        surface,
        around.factors,
        beyond=around.beyond_border,
        chunks=surface.chunks,
        meta=meta,
    )


def flow_weights(surface: da.Array, grid: Grid, model: Model, sinks: da.Array | None) -> da.Array:
    around = Neighbourhood.of(surface, grid, model)
    return map_with_halo(
        "weights",
        partial(_chunk_weights, around.offsets, around.sea, float(model.exponent), around.codes),
        surface,
        around.factors,
        *([] if sinks is None else [sinks]),
        beyond=around.beyond_border,
        new_axis=0,
        chunks=((len(around.codes),), *Layout.of(surface).chunks),
        meta=np.empty((0, 0, 0), np.float32),
    )


def _chunk_totals(
    offsets: Array, sea: float, exponent: float, surface: Array, factors: Array
) -> Array:
    totals = np.empty(surface[1:-1, 1:-1].shape, surface.dtype)
    total_drops(surface, offsets, factors, sea, exponent, totals)
    return totals


def _chunk_weights(
    offsets: Array,
    sea: float,
    exponent: float,
    codes: Array,
    surface: Array,
    factors: Array,
    sinks: Array | None = None,
) -> Array:
    shape = surface[1:-1, 1:-1].shape
    if sinks is None:
        sinks = np.full(shape, OUTLET, np.uint8)
    weights = np.empty((len(codes), *shape), np.float32)
    share_by_drop(surface, offsets, factors, sea, exponent, sinks, codes, weights)
    return weights
