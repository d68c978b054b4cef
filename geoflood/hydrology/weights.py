"""Drop totals and flow weights: one lazy `map_overlap` step with a halo of one cell."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from geoflood.grid import OUTLET, Array, Grid, sink_codes
from geoflood.heights import sea_height
from geoflood.kernels.drops import share_by_drop, total_drops
from geoflood.options import Routing
from geoflood.tiles.layout import Layout


@dataclass(frozen=True)
class Neighbourhood:
    """What the kernels need to know of a surface's grid and of the routing."""

    offsets: Array
    codes: Array
    factors: da.Array
    """By row and direction, in one chunk for each row of the surface's chunks."""
    sea: float
    beyond_border: str | float
    """The boundary rule in dask's words."""

    @classmethod
    def of(cls, surface: da.Array, grid: Grid, routing: Routing) -> "Neighbourhood":
        return cls(
            grid.offsets(routing.connectivity),
            sink_codes(routing.connectivity),
            da.from_array(grid.drop_factors(routing), (surface.chunks[0], -1)),
            sea_height(routing.sea_level, surface.dtype),
            "periodic" if routing.boundary == "wrap" else np.nan,
        )


def drop_total(surface: da.Array, grid: Grid, routing: Routing, exponent: float) -> da.Array:
    around = Neighbourhood.of(surface, grid, routing)
    chunk_totals = partial(_chunk_totals, around.offsets, around.sea, float(exponent))
    meta = np.empty((0, 0), surface.dtype)
    return _route(chunk_totals, surface, around, chunks=surface.chunks, meta=meta)


def flow_weights(
    surface: da.Array, grid: Grid, routing: Routing, exponent: float, sinks: da.Array | None
) -> da.Array:
    around = Neighbourhood.of(surface, grid, routing)
    return _route(
        partial(_chunk_weights, around.offsets, around.sea, float(exponent), around.codes),
        surface,
        around,
        *([] if sinks is None else [sinks]),
        new_axis=0,
        chunks=((len(around.codes),), *Layout.of(surface).chunks),
        meta=np.empty((0, 0, 0), np.float32),
    )


def _route(
    function: Callable[..., Array],
    surface: da.Array,
    around: Neighbourhood,
    *others: da.Array,
    **result: Any,
) -> da.Array:
    # The kernels return the interior themselves: dask's trimming goes wrong with a new axis.
    without_halo = [around.factors, *others]
    routed: da.Array = da.map_overlap(
        function,
        surface,
        *without_halo,
        depth=[1, *(0 for _ in without_halo)],
        boundary=[around.beyond_border, *("none" for _ in without_halo)],
        trim=False,
        align_arrays=False,
        allow_rechunk=False,
        **result,
    )
    return routed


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
