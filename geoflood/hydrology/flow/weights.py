"""Drop totals, flow weights and links: each is a lazy `map_overlap` step with a halo of one."""

from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.halo import WRAP
from geoflood.chunks.layout import Layout
from geoflood.chunks.lazy import constant
from geoflood.chunks.overlap import map_with_halo
from geoflood.georef.compass import OUTLET
from geoflood.georef.grid import Grid, sink_codes
from geoflood.georef.heights import sea_height
from geoflood.hydrology.flow.drops import Neighbourhood, total_drops
from geoflood.hydrology.flow.links import link_downhill
from geoflood.spec.options import Model, Routing


def neighbourhood_of(surface: da.Array, grid: Grid, routing: Routing) -> Neighbourhood:
    """Return the kernels' description of a cell's neighbours."""
    sea = sea_height(routing.sea_level, surface.dtype)
    return Neighbourhood(grid.offsets(routing.connectivity), sink_codes(routing.connectivity), sea)


def beyond_border(routing: Routing) -> str | float:
    """Return what the halo holds beyond the border: WRAP or NaN."""
    return WRAP if routing.boundary == "wrap" else np.nan


def drop_total(surface: da.Array, grid: Grid, model: Model) -> da.Array:
    """Return the lazy sum of each cell's drops, each raised to the exponent."""
    return _map("drop-total", _totals, surface, grid, model, dtype=surface.dtype)


def flow_weights(surface: da.Array, grid: Grid, model: Model, sinks: da.Array | None) -> da.Array:
    """Return the lazy weights, one band a direction. With `sinks`, flats are routed too."""
    others, bands = [] if sinks is None else [sinks], (model.connectivity,)
    return _map("weights", _weights, surface, grid, model, *others, dtype=np.float32, bands=bands)


def flow_links(
    surface: da.Array, grid: Grid, model: Model, sinks: da.Array | None, stops: da.Array | None
) -> da.Array:
    """Return the lazy `Links` of the weights. No water leaves a cell where `stops` is not 0."""
    layout = Layout.of(surface)
    sinks = constant(layout, np.uint8(OUTLET)) if sinks is None else sinks
    others = [sinks] if stops is None else [sinks, stops]
    return _map("links", link_downhill, surface, grid, model, *others, dtype=object)


def _map(
    name: str, step: Any, surface: da.Array, grid: Grid, model: Model, *others: Any, **result: Any
) -> da.Array:
    step = partial(step, neighbourhood_of(surface, grid, model), float(model.exponent))
    factors = grid.drop_factors(model.connectivity, model.distance)
    return map_with_halo(name, step, beyond_border(model), surface, factors, *others, **result)


def _totals(around: Neighbourhood, exponent: float, surface: Array, factors: Array) -> Array:
    return total_drops(surface, around, factors, exponent)


def _weights(
    around: Neighbourhood,
    exponent: float,
    surface: Array,
    factors: Array,
    sinks: Array | None = None,
) -> Array:
    sinks = np.full(surface[1:-1, 1:-1].shape, OUTLET, np.uint8) if sinks is None else sinks
    return link_downhill(around, exponent, surface, factors, sinks).weights()
