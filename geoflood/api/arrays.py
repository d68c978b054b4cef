"""The hydrological steps as functions on arrays."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import dask.array as da
import numpy as np
import xarray as xr

from geoflood.api.analysis import AmountOrRaster, ArrayAnalysis, RainLike
from geoflood.api.files import FeaturesLike
from geoflood.api.public import public
from geoflood.array_types import Array
from geoflood.chunks.gaps import read_surface
from geoflood.chunks.layout import Layout
from geoflood.chunks.lazy import cellwise, constant, with_joins
from geoflood.chunks.sweep import stored
from geoflood.errors import GeofloodError, LimitError, UsageError, warn
from geoflood.georef.compass import NO_SINK, OUTLET, directions
from geoflood.georef.globe import check_boundary
from geoflood.georef.grid import Grid, sink_codes
from geoflood.georef.heights import METRES_PER_UNIT, height_unit, known_unit, sea_height
from geoflood.hydrology.conditioning.lowest_cell import with_lowest_cell
from geoflood.hydrology.fill import surface as filling
from geoflood.hydrology.fill import textbook
from geoflood.hydrology.flow import accumulation
from geoflood.hydrology.flow import directions as sinking
from geoflood.hydrology.flow import weights as weighting
from geoflood.hydrology.flow.given_weights import links_from
from geoflood.hydrology.puddles import table as puddles
from geoflood.hydrology.transport import moving
from geoflood.io.arrays.raster import ArrayRaster, RasterLike
from geoflood.spec import values
from geoflood.spec.options import (
    JOINS,
    OPTIONS,
    Model,
    check_runoff,
    warn_of_extras,
    warn_of_unused_options,
)
from geoflood.spec.outputs import RASTERS, choose_outputs, extras_among, parse_outputs

if TYPE_CHECKING:
    import pandas as pd


@public
def fill(
    dem: RasterLike,
    *,
    connectivity: int = 4,
    boundary: str = "edge",
    sea_level: float | None = None,
) -> xr.DataArray:
    """Fill the depressions of a DEM, as endless rain would.

    Water leaves over the border and into nodata or, on a torus with neither, at the lowest
    cell. Each level is a copy of some cell's height, or of `sea_level`. The work is done at
    once, chunk by chunk.

    Parameters
    ----------
    dem : xarray.DataArray or array_like
        Heights, in any unit, with NaN for nodata.
    {options}

    Returns
    -------
    xarray.DataArray
        The filled surface, in the unit of `dem`.

    Examples
    --------
    >>> geoflood.fill([[5, 5, 5], [5, 1, 5], [5, 4, 5]]).values[1]
    array([5., 4., 5.])
    """
    model = Model.among(locals())
    ground = _joined(ArrayRaster.of(dem, "dem"), model)
    heights = read_surface(ground.cells)
    drain_cells = with_lowest_cell(heights, ground.grid, model.sea_level)
    return ground.result("filled", filling.fill(heights, model, drain_cells), model)


@public
def drop_total(
    height: RasterLike,
    *,
    water: RasterLike | float | None = None,
    exponent: float = 2,
    connectivity: int = 4,
    boundary: str = "edge",
    distance: str = "ground",
    sea_level: float | None = None,
) -> xr.DataArray:
    """Sum the drops from each cell to its lower neighbours, each raised to the exponent.

    Parameters
    ----------
    height : xarray.DataArray or array_like
        Heights, in any unit, with NaN for nodata.
    water : float or array_like, optional
        A water depth to add to the heights, in their unit.
    {options}

    Returns
    -------
    xarray.DataArray
        The totals, in the height unit to the exponent. They are lazy if an input is.

    Examples
    --------
    >>> geoflood.drop_total([[1, 3, 2]]).values
    array([[0., 5., 0.]])
    """
    model = Model.among(locals())
    rock = _surface(height, "height", model)
    surface, depth = _with_water(rock, water)
    totals = weighting.drop_total(surface, rock.grid, model)
    return rock.result("drop_total", totals, model, depth)


@public
def flow_weights(
    height: RasterLike,
    *,
    water: RasterLike | float | None = None,
    sinks: RasterLike | None = None,
    exponent: float = 2,
    connectivity: int = 4,
    boundary: str = "edge",
    distance: str = "ground",
    sea_level: float | None = None,
) -> xr.DataArray:
    """Share each cell's flow among its lower neighbours (multiple flow direction, MFD).

    A neighbour gets ``drop ** exponent / drop_total``. After a fill, pass the filled surface
    itself: height plus depth rounds, and leaves lakes uneven.

    Parameters
    ----------
    height : xarray.DataArray or array_like
        Heights, in any unit, with NaN for nodata.
    water : float or array_like, optional
        A water depth to add to the heights, in their unit.
    sinks : xarray.DataArray or array_like, optional
        Flow directions from `find_sinks`. A cell with no lower neighbour then gives all its
        flow in that direction. Without them it gives nothing, so rivers stop at lakes.
    {options}

    Returns
    -------
    xarray.DataArray
        Fractions from 0 to 1, with a first dimension ``direction``. They are lazy if an
        input is.

    Examples
    --------
    >>> geoflood.flow_weights([[1, 3, 2]]).sel(direction=["W", "E"]).values[:, 0, 1]
    array([0.8, 0.2], dtype=float32)
    """
    model = Model.among(locals())
    rock = _surface(height, "height", model)
    surface, depth = _with_water(rock, water)
    given = None if sinks is None else rock.aligned(sinks, "sinks")
    codes = cellwise(_as_codes, given.cells, connectivity) if given else None
    weights = weighting.flow_weights(surface, rock.grid, model, codes)
    result = rock.result("weights", weights, model, depth, given)
    if sinks is None and rock.given.attrs.get("long_name") == RASTERS["filled"].label:
        result.attrs["lakes"] = "not routed"
    return result


@public
def find_sinks(
    filled: RasterLike,
    *,
    dem: RasterLike | None = None,
    connectivity: int = 4,
    boundary: str = "edge",
    distance: str = "ground",
    sea_level: float | None = None,
) -> xr.DataArray:
    """Find each cell's flow direction: the one neighbour (its sink) that it drains to.

    Across a flat or a lake, water takes the fewest steps. The work is done at once, chunk by
    chunk.

    Parameters
    ----------
    filled : xarray.DataArray or array_like
        The filled surface, in any unit, with NaN for nodata.
    dem : xarray.DataArray or array_like, optional
        The ground. Of equally short paths across a lake, that over the lowest ground wins.
    {options}

    Returns
    -------
    xarray.DataArray
        D8 codes: E is 1, SE 2, S 4, SW 8, W 16, NW 32, N 64 and NE 128. An outlet is 0, and
        nodata 255.

    Examples
    --------
    >>> geoflood.find_sinks([[1, 3, 2]]).values
    array([[ 0, 16,  0]], dtype=uint8)
    """
    model = Model.among(locals())
    surface = _surface(filled, "filled", model)
    ground = None if dem is None else surface.aligned(dem, "dem")
    found = _sinks(
        read_surface(surface.cells), ground.cells if ground else None, surface.grid, model
    )
    return surface.result("sinks", found.cells, model, ground)


@public
def accumulate(
    weights: RasterLike,
    *,
    runoff: RasterLike | None = None,
    units: str = "cells",
    boundary: str | None = None,
) -> xr.DataArray:
    """Compute the flow accumulation: each cell's runoff plus all that reaches it.

    The work is done at once, chunk by chunk.

    Parameters
    ----------
    weights : xarray.DataArray or array_like
        Flow weights from `flow_weights`, with the directions first.
    runoff : xarray.DataArray or array_like, optional
        What each cell adds, in any unit. By default 1.
    units : {'cells', 'm2'}, default 'cells'
        With 'm2', the runoff is multiplied by each cell's area in square metres.
    boundary : {'edge', 'wrap', 'cylinder', 'torus'}, optional
        By default the boundary that the weights record, else 'edge'.

    Returns
    -------
    xarray.DataArray
        The accumulation, in `units` times the unit of `runoff`.

    Examples
    --------
    >>> geoflood.accumulate(geoflood.flow_weights([[1, 3, 2]])).values
    array([[1.8, 1. , 1.2]], dtype=float32)
    """
    shares = ArrayRaster.of(weights, "weights", bands=True)
    OPTIONS["accumulation_units"].kind.checked("units", units)
    recorded = shares.given.attrs.get("boundary")
    model = Model(boundary=boundary or recorded or "edge", accumulation_units=units)
    if recorded and model.boundary != recorded:
        raise UsageError(f"The weights were made with boundary={recorded!r}, not {boundary!r}.")
    check_boundary(shares.grid, model.boundary)
    rain = None if runoff is None else shares.aligned(runoff, "runoff")
    ordered = with_joins(model.joins, _in_compass_order(shares))
    lakes_stop = shares.given.attrs.get("lakes") == "not routed"
    runoff_cells = rain.cells if rain else 1.0
    surface = with_joins(model.joins, ordered[0]) if lakes_stop else None
    model = replace(model, connectivity=len(ordered))
    links = links_from(ordered, shares.grid.offsets(model.connectivity))
    found = accumulation.accumulate(links, shares.grid, model, runoff_cells, surface)
    if lakes_stop and found.stats[f"ended_flats_{units}"]:
        warn(
            "Rivers stop at the lakes and flats of the filled surface; to lead them across, pass "
            "sinks=find_sinks(filled, dem=dem) to flow_weights."
        )
    return shares.result("accumulation", found.cells, model, rain)


@public
def move_water(
    height: RasterLike,
    water: RasterLike | float,
    *,
    steps: int = 1,
    exponent: float = 2,
    connectivity: int = 4,
    boundary: str = "edge",
    distance: str = "ground",
    sea_level: float | None = None,
) -> xr.DataArray:
    """Move water downhill by some steps, as the transport of an erosion simulator does.

    In each step, all cells at once give the smaller of their water and half their largest
    difference in level to a lower neighbour, shared by the flow weights. The volume is kept,
    and only the sea takes water away. The work is done at once, chunk by chunk.

    Parameters
    ----------
    height : xarray.DataArray or array_like
        Heights, in any unit, with NaN for nodata.
    water : float or array_like
        The water's depth at the start, in the unit of `height`: 0 or more.
    steps : int, default 1
        The number of steps. In each, water moves by at most one cell.
    exponent : float, default 2
        Share the flow by the drop to this power; inf gives all to the steepest.
    connectivity : {4, 8}, default 4
        Water flows to 4 neighbours, or diagonally too.
    boundary : {'edge', 'wrap', 'cylinder', 'torus'}, default 'edge'
        An edge holds the water back, unless there is a sea. A cylinder joins east and west,
        and a torus north and south too. 'wrap' is 'torus' here.
    {options}

    Returns
    -------
    xarray.DataArray
        The water's depth after the steps. It is float64 if either array needs that.

    Examples
    --------
    >>> geoflood.move_water([[3, 5, 4]], [[0, 2, 0]]).values
    array([[1.28, 0.  , 0.72]])
    """
    model = Model.among(locals())
    model = replace(model, boundary="torus") if boundary == "wrap" else model
    values.COUNT_FROM_0.checked("number of steps", steps)
    rock = _surface(height, "height", model)
    depth = None if _is_number(water) else rock.aligned(water, "water")
    if depth:
        _require_same_unit(depth, rock)
    start = depth.cells if depth else _even_water(float(np.asarray(water)), rock.cells)
    moved = moving.move_water(read_surface(rock.cells), start, rock.grid, model, steps)
    return rock.result("depth", moved, model, depth).rename("water")


@public
def find_puddles(
    filled: RasterLike,
    *,
    dem: RasterLike,
    connectivity: int = 4,
    boundary: str = "edge",
    z_unit: str | None = None,
    min_depth: float = 0,
    min_area: float = 0,
) -> "pd.DataFrame":
    """List the depressions (puddles): the connected cells where `filled` is above `dem`.

    Puddles that are left out keep their ids. The work is done at once, chunk by chunk.

    Parameters
    ----------
    filled : xarray.DataArray or array_like
        The filled surface, in the height unit.
    dem : xarray.DataArray or array_like
        The ground, on the same grid and in the same unit.
    {options}

    Returns
    -------
    pandas.DataFrame
        A row for each puddle: ``id``, ``level`` and ``max_depth`` (in the height unit),
        ``cells``, ``area_m2``, ``volume_m3``, and ``spill_x`` and ``spill_y`` (in the CRS).

    Examples
    --------
    >>> dem = [[5, 5, 5], [5, 1, 5], [5, 4, 5]]
    >>> geoflood.find_puddles(geoflood.fill(dem), dem=dem, z_unit="m").volume_m3.tolist()
    [3.0]
    """
    import pandas as pd

    model = Model.among(locals())
    surface = _surface(filled, "filled", model)
    ground = surface.aligned(dem, "dem")
    grid = surface.grid
    unit = height_unit(z_unit, ground.unit or surface.unit, grid)
    levels, heights = read_surface(surface.cells), stored("Reading", ground.cells)
    sinks = _sinks(levels, heights, grid, model)
    return pd.DataFrame(
        puddles.find_puddles(
            levels, heights, sinks, grid, model, METRES_PER_UNIT[unit]
        ).rows.whole()
    )


@public
def flood(
    dem: RasterLike,
    *,
    outputs: str | Iterable[str] | None = None,
    connectivity: int = 4,
    boundary: str = "edge",
    exponent: float = 2,
    distance: str = "ground",
    sea_level: float | None = None,
    route_flats: bool = True,
    rain: RainLike | None = None,
    loss: AmountOrRaster | FeaturesLike = 0,
    runoff: AmountOrRaster | FeaturesLike | None = None,
    accumulation_units: str = "cells",
    z_unit: str | None = None,
    stream_area: str | float | None = None,
    outlets: FeaturesLike | None = None,
    snap: str | float | None = None,
    min_depth: float = 0,
    min_area: float = 0,
    fill_voids: bool = False,
    dry_voids: bool = False,
    walls: FeaturesLike | None = None,
    wall_height: float | None = None,
    culverts: FeaturesLike | None = None,
    earthworks: FeaturesLike | None = None,
    breach: str | float | None = None,
    breach_depth: float | None = None,
    drains: FeaturesLike | None = None,
    closed: bool = False,
    curve_number: AmountOrRaster | FeaturesLike | None = None,
    sea: FeaturesLike | None = None,
    surge: float | Iterable[float] | None = None,
    assets: FeaturesLike | None = None,
    buffer: str | float | None = None,
    wet_depth: float | None = None,
    clip: FeaturesLike | None = None,
    resample: bool = False,
    crs: Any = None,
    cell_size: float | None = None,
    z_scale: float = 1,
) -> xr.Dataset:
    """Compute several raster outputs of one DEM, each shared step only once.

    Rasters and features are given as for `Drainage`.

    Parameters
    ----------
    dem : xarray.DataArray or array_like
        Heights, with NaN for nodata.
    outputs : str or list of str, optional
        Names of the raster properties of `Drainage`, or 'all'. By default filled, depth,
        sinks, drop_total and weights, and those that other keywords ask for.
    {options}

    Returns
    -------
    xarray.Dataset
        The rasters by name. Those of the rains have a first dimension ``rain``, and those of
        the surges ``surge``.

    Examples
    --------
    >>> dem = [[5, 5, 5], [5, 1, 5], [5, 4, 5]]
    >>> geoflood.flood(dem, outputs="depth,accumulation").depth.values[1]
    array([0., 3., 0.])
    """
    model = Model.among(locals())
    outputs = outputs if outputs is None else parse_outputs(outputs, RASTERS)
    names = choose_outputs(outputs, model, RASTERS)
    check_runoff(model, names)
    warn_of_unused_options(model, names)
    opened = ArrayAnalysis(dem, model, names)
    opened.analysis.expect(names)
    rasters = {}
    for name in names:
        try:
            rasters[name] = opened.raster(name)
        except LimitError as error:
            if name not in extras_among(outputs, model):
                raise
            warn_of_extras([name], str(error))
    return xr.Dataset(rasters)


class FloodStep(NamedTuple):
    """One step of `flood_steps`, which describes the fields. The arrays are its own copies."""

    level: xr.DataArray
    sink: xr.DataArray
    state: xr.DataArray
    current: tuple[int, int] | None


@public
def flood_steps(
    dem: RasterLike, *, boundary: str = "edge", sea_level: float | None = None
) -> Iterator[FloodStep]:
    """Run the plain priority-flood with 4 neighbours, one cell at a time, to watch it.

    In the first step the cells on the edge are to-do. In each later one, the lowest to-do
    cell is done, and its unknown neighbours get their levels. It suits small DEMs only.

    Parameters
    ----------
    dem : xarray.DataArray or array_like
        Heights, in any unit, with NaN for nodata.
    {options}

    Returns
    -------
    iterator of FloodStep
        Named tuples. ``level`` has the water levels, with NaN where unknown. ``sink`` has the
        D8 code of the cell that each level came from: 0 for an outlet, 255 where unknown.
        ``state`` has 'unknown', 'todo', 'done' or 'nodata'. ``current`` is the row and column
        of the cell that was just done, or None in the first step.

    Examples
    --------
    >>> first, second, *_ = geoflood.flood_steps([[5, 5, 5], [5, 1, 5], [5, 4, 5]])
    >>> second.current, float(second.level[1, 1])
    ((2, 1), 4.0)
    """
    model = Model.among(locals())
    ground = _joined(ArrayRaster.of(dem, "dem"), model)
    heights = ground.cells.compute()
    sea = sea_height(sea_level, heights.dtype)
    blank = ground.result("filled", ground.cells, model).drop_attrs(deep=False)
    return (
        FloodStep(
            blank.copy(data=step.level).rename("level"),
            blank.copy(data=step.sink).rename("sink"),
            blank.copy(data=step.state).rename("state"),
            step.current,
        )
        for step in textbook.flood_steps(heights, ground.grid, sea, model.joins)
    )


def _surface(array: RasterLike, name: str, model: Model) -> ArrayRaster:
    surface = ArrayRaster.of(array, name)
    made_with = str(surface.given.attrs.get("connectivity", model.connectivity))
    if made_with != str(model.connectivity):
        warn(
            f"`{name}` was made with {made_with} neighbours, but this step takes "
            f"{model.connectivity}; pass connectivity={made_with} to each step, or use Drainage."
        )
    joined_by = str(surface.given.attrs.get("boundary"))
    if joined_by in JOINS and model.boundary not in (joined_by, "wrap"):
        warn(
            f"`{name}` was made for a {joined_by}, but this step takes the boundary "
            f"{model.boundary}; pass --boundary {joined_by} to each step, or use Drainage."
        )
    return _joined(surface, model)


def _joined(raster: ArrayRaster, model: Model) -> ArrayRaster:
    check_boundary(raster.grid, model.boundary)
    return raster.with_joins(model.joins)


def _sinks(surface: da.Array, ground: da.Array | None, grid: Grid, model: Model) -> sinking.Sinks:
    drain_cells = with_lowest_cell(surface, grid, model.sea_level, ground=ground)
    return sinking.find_sinks(surface, ground, grid, model, drain_cells)


def _with_water(
    rock: ArrayRaster, water: RasterLike | float | None
) -> tuple[da.Array, ArrayRaster | None]:
    if water is None:
        return rock.cells, None
    if _is_number(water):
        return cellwise(_add_water, rock.cells, float(np.asarray(water))), None
    depth = rock.aligned(water, "water")
    return cellwise(_add_water, rock.cells, depth.cells), depth


def _is_number(water: RasterLike | float) -> bool:
    return isinstance(water, Real) or getattr(water, "ndim", None) == 0


def _even_water(depth: float, heights: da.Array) -> da.Array:
    if values.AMOUNT.checked("water", depth) > float(np.finfo(heights.dtype).max):
        raise GeofloodError(f"The water {depth:g} does not fit {heights.dtype.name} heights.")
    return constant(Layout.of(heights), heights.dtype.type(depth))


def _require_same_unit(water: ArrayRaster, rock: ArrayRaster) -> None:
    own, wanted = (known_unit(each.unit or "") for each in (water, rock))
    if own and wanted and own != wanted:
        raise GeofloodError(
            f"`water` is in {own}, but `height` in {wanted}; convert it, and its attribute `units`."
        )


def _add_water(heights: Array, water: Array | float) -> Array:
    with np.errstate(over="ignore"):
        surface: Array = heights + np.asarray(water, heights.dtype)
    surface[np.isinf(surface)] = np.nan
    return surface


def _as_codes(sinks: Array, connectivity: int) -> Array:
    sinks = np.where(np.isnan(sinks), NO_SINK, sinks)
    is_code = np.zeros(256, np.bool_)
    is_code[[OUTLET, NO_SINK, *sink_codes(connectivity)]] = True
    codes: Array = sinks.clip(0, 255).astype(np.uint8)
    known = is_code.take(codes) & (codes == sinks)
    if not known.all():
        raise GeofloodError(
            f"`sinks` holds {sinks[~known][0]:g}, which is no direction with {connectivity} "
            "neighbours; use find_sinks with the same connectivity."
        )
    return codes


def _in_compass_order(weights: ArrayRaster) -> da.Array:
    count, given = weights.cells.shape[0], weights.given
    if count not in (4, 8):
        raise GeofloodError(
            f"`weights` must have 4 or 8 directions on its first axis, not {count}."
        )
    expected = directions(count)
    labels = given.get_index("direction").tolist() if "direction" in given.dims else expected
    if labels == expected or not isinstance(labels[0], str):
        return weights.cells
    if sorted(labels) != sorted(expected):
        raise GeofloodError(f"The weights' directions must be {expected}, not {labels}.")
    ordered: da.Array = weights.cells[[labels.index(name) for name in expected]].rechunk({0: -1})
    return ordered
