"""The steps on arrays."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import dask.array as da
import numpy as np
import xarray as xr

from geoflood.api.analysis import AmountOrRaster, ArrayAnalysis, RainLike
from geoflood.api.files import FeaturesLike
from geoflood.array_types import Array
from geoflood.chunks.gaps import read_surface
from geoflood.chunks.lazy import cellwise
from geoflood.chunks.sweep import stored
from geoflood.errors import GeofloodError, UsageError, warn
from geoflood.georef.compass import NO_SINK, OUTLET, directions
from geoflood.georef.grid import sink_codes
from geoflood.georef.heights import METRES_PER_UNIT, height_unit, sea_height
from geoflood.hydrology.fill import surface as filling
from geoflood.hydrology.fill import textbook
from geoflood.hydrology.flow import accumulation
from geoflood.hydrology.flow import directions as sinking
from geoflood.hydrology.flow import weights as weighting
from geoflood.hydrology.puddles import table as puddles
from geoflood.io.arrays.raster import ArrayRaster, RasterLike
from geoflood.spec.options import Model, check_runoff, warn_of_unused_options
from geoflood.spec.outputs import RASTERS, choose_outputs

if TYPE_CHECKING:
    import pandas as pd


def fill(dem: RasterLike, *, connectivity: int = 4, sea_level: float | None = None) -> xr.DataArray:
    """The surface after rain has filled every hollow and the excess has run off.

    Each level is a copy of some cell's height, or of `sea_level`. Water leaves over the border and
    into nodata. This needs the whole map, so it does its work when called, chunk by chunk.
    """
    model = Model(connectivity=connectivity, sea_level=sea_level)
    ground = ArrayRaster.of(dem, "dem")
    return ground.result("filled", filling.fill(read_surface(ground.cells), model), model)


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
    """The sum of `drop ** exponent` to each cell's lower neighbours, on `height + water`. Lazy."""
    model = Model.among(locals())
    rock = _surface(height, "height", model)
    surface, depth = _with_water(rock, water)
    totals = weighting.drop_total(surface, rock.grid, model)
    return rock.result("drop_total", totals, model, depth)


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
    """The share of each cell's water that goes in each `direction`: `drop ** exponent / total`.

    A cell with no lower neighbour gives nothing or, with `sinks`, everything to its sink. After a
    fill, pass the filled surface itself: height plus depth rounds, and leaves lakes uneven. Lazy.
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


def find_sinks(
    filled: RasterLike,
    *,
    dem: RasterLike | None = None,
    connectivity: int = 4,
    boundary: str = "edge",
    distance: str = "ground",
    sea_level: float | None = None,
) -> xr.DataArray:
    """Each cell's flow direction: the one neighbour that its water runs to, as a D8 code.

    E is 1, SE 2, S 4, SW 8, W 16, NW 32, N 64, NE 128; an outlet is 0 and nodata 255. Across a
    flat or a lake the water takes the fewest steps, over the lowest ground of `dem` where given.
    This needs the whole map, so it does its work when called, chunk by chunk.
    """
    model = Model.among(locals())
    surface = _surface(filled, "filled", model)
    ground = None if dem is None else surface.aligned(dem, "dem")
    heights = ground.cells if ground else None
    found = sinking.find_sinks(read_surface(surface.cells), heights, surface.grid, model)
    return surface.result("sinks", found.cells, model, ground)


def accumulate(
    weights: RasterLike,
    *,
    runoff: RasterLike | None = None,
    units: str = "cells",
    boundary: str | None = None,
) -> xr.DataArray:
    """Each cell's runoff plus all that reaches it from upstream.

    Runoff is 1 a cell unless a raster is given, and is multiplied by the cell's area with
    `units="m2"`. The boundary is the one that the weights record, else `boundary`, else "edge".
    This needs the whole map, so it does its work when called, chunk by chunk.
    """
    shares = ArrayRaster.of(weights, "weights", bands=True)
    recorded = shares.given.attrs.get("boundary")
    model = Model(boundary=boundary or recorded or "edge", accumulation_units=units)
    if recorded and model.boundary != recorded:
        raise UsageError(f"The weights were made with boundary={recorded!r}, not {boundary!r}.")
    rain = None if runoff is None else shares.aligned(runoff, "runoff")
    ordered = _in_compass_order(shares)
    lakes_stop = shares.given.attrs.get("lakes") == "not routed"
    runoff_cells, surface = rain.cells if rain else 1.0, ordered[0] if lakes_stop else None
    found = accumulation.accumulate(ordered, shares.grid, model, runoff_cells, surface)
    if lakes_stop and found.stats[f"ended_flats_{units}"]:
        warn(
            "Rivers stop at the lakes and flats of the filled surface; to lead them across, pass "
            "sinks=find_sinks(filled, dem=dem) to flow_weights."
        )
    model = replace(model, connectivity=len(ordered))
    return shares.result("accumulation", found.cells, model, rain)


def find_puddles(
    filled: RasterLike,
    *,
    dem: RasterLike,
    connectivity: int = 4,
    z_unit: str | None = None,
    min_depth: float = 0,
    min_area: float = 0,
) -> "pd.DataFrame":
    """One row for each connected set of cells where `filled` stands above `dem`.

    The columns are id, level, max_depth, cells, area_m2, volume_m3, spill_x and spill_y. Puddles
    below `min_depth` (in the heights' unit) or `min_area` (m²) are left out, and the others keep
    their ids. This needs the whole map, so it does its work when called, chunk by chunk.
    """
    import pandas as pd

    model = Model.among(locals())
    surface = _surface(filled, "filled", model)
    ground = surface.aligned(dem, "dem")
    grid = surface.grid
    unit = height_unit(z_unit, ground.unit or surface.unit, grid)
    levels, heights = read_surface(surface.cells), stored("Reading", ground.cells)
    sinks = sinking.find_sinks(levels, heights, grid, model)
    return pd.DataFrame(
        puddles.find_puddles(
            levels, heights, sinks, grid, model, METRES_PER_UNIT[unit]
        ).rows.whole()
    )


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
    loss: AmountOrRaster = 0,
    runoff: AmountOrRaster | None = None,
    accumulation_units: str = "cells",
    z_unit: str | None = None,
    stream_area: str | float | None = None,
    outlets: FeaturesLike | None = None,
    snap: str | float | None = None,
    min_depth: float = 0,
    min_area: float = 0,
    fill_voids: bool = False,
    walls: FeaturesLike | None = None,
    wall_height: float | None = None,
    culverts: FeaturesLike | None = None,
    breach: str | float | None = None,
    breach_depth: float | None = None,
    drains: FeaturesLike | None = None,
    closed: bool = False,
    clip: FeaturesLike | None = None,
    resample: bool = False,
    crs: Any = None,
    cell_size: float | None = None,
    z_scale: float = 1,
) -> xr.Dataset:
    """The rasters of `run`, under their output names. "all" means every raster.

    Those of the rains have a first dimension, `rain`, with their labels.
    Each step that needs the whole map does its work when this is called, and only once.
    """
    model = Model.among(locals())
    names = choose_outputs(outputs, model, RASTERS)
    check_runoff(model, names)
    warn_of_unused_options(model, names)
    opened = ArrayAnalysis(dem, model, names)
    return xr.Dataset({name: opened.raster(name) for name in names})


class FloodStep(NamedTuple):
    """One moment of the plain priority-flood. The arrays are its own."""

    level: xr.DataArray
    """NaN until it is known."""
    sink: xr.DataArray
    """The D8 code of the cell that the level came from; 0 for an outlet, 255 until it is known."""
    state: xr.DataArray
    """"unknown", "todo", "done" or "nodata"."""
    current: tuple[int, int] | None
    """The row and column of the cell that was just taken; None in the first step."""


def flood_steps(dem: RasterLike, *, sea_level: float | None = None) -> Iterator[FloodStep]:
    """The plain priority-flood with four neighbours, one state at a time, for small DEMs.

    In the first state the drain cells are to-do. In each later one, the to-do cell with the lowest
    level has been taken, and has given its unknown neighbours their levels.
    """
    model = Model(sea_level=sea_level)
    ground = ArrayRaster.of(dem, "dem")
    heights = ground.cells.compute()
    blank = ground.result("filled", ground.cells, model).drop_attrs(deep=False)
    return (
        FloodStep(
            blank.copy(data=step.level).rename("level"),
            blank.copy(data=step.sink).rename("sink"),
            blank.copy(data=step.state).rename("state"),
            step.current,
        )
        for step in textbook.flood_steps(heights, ground.grid, sea_height(sea_level, heights.dtype))
    )


def _surface(array: RasterLike, name: str, model: Model) -> ArrayRaster:
    surface = ArrayRaster.of(array, name)
    made_with = str(surface.given.attrs.get("connectivity", model.connectivity))
    if made_with != str(model.connectivity):
        warn(
            f"`{name}` was made with {made_with} neighbours, but this step takes "
            f"{model.connectivity}; pass connectivity={made_with} to each step, or use Drainage."
        )
    return surface


def _with_water(
    rock: ArrayRaster, water: RasterLike | float | None
) -> tuple[da.Array, ArrayRaster | None]:
    if water is None:
        return rock.cells, None
    if isinstance(water, Real) or getattr(water, "ndim", None) == 0:
        return cellwise(_add_water, rock.cells, float(np.asarray(water))), None
    depth = rock.aligned(water, "water")
    return cellwise(_add_water, rock.cells, depth.cells), depth


def _add_water(heights: Array, water: Array | float) -> Array:
    with np.errstate(over="ignore"):
        surface: Array = heights + np.asarray(water, heights.dtype)
    surface[np.isinf(surface)] = np.nan
    return surface


def _as_codes(sinks: Array, connectivity: int) -> Array:
    sinks = np.where(np.isnan(sinks), NO_SINK, sinks)
    known = np.isin(sinks, [OUTLET, NO_SINK, *sink_codes(connectivity)])
    if not known.all():
        raise GeofloodError(
            f"`sinks` holds {sinks[~known][0]:g}, which is no direction with {connectivity} "
            "neighbours; use find_sinks with the same connectivity."
        )
    return sinks.astype(np.uint8)


def _in_compass_order(weights: ArrayRaster) -> da.Array:
    count, given = weights.cells.shape[0], weights.given
    if count not in (4, 8):
        raise GeofloodError(
            f"`weights` must have 4 or 8 directions on its first axis, not {count}."
        )
    expected = directions(count)
    labels = given["direction"].to_numpy().tolist() if "direction" in given.dims else expected
    if labels == expected or not isinstance(labels[0], str):
        return weights.cells
    if sorted(labels) != sorted(expected):
        raise GeofloodError(f"The weights' directions must be {expected}, not {labels}.")
    ordered: da.Array = weights.cells[[labels.index(name) for name in expected]].rechunk({0: -1})
    return ordered
