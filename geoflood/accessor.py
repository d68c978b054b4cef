"""The xarray accessor. Import it to call the array functions as methods: `dem.geoflood.fill()`."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import xarray as xr

from geoflood.api import arrays, files

__all__: list[str] = []

P = ParamSpec("P")
R = TypeVar("R")


def _method(function: Callable[Concatenate[Any, P], R]) -> Callable[Concatenate[Any, P], R]:
    @wraps(function)
    def method(self: "_Accessor", /, *arguments: P.args, **keywords: P.kwargs) -> R:
        return function(self._array, *arguments, **keywords)

    return method


@xr.register_dataarray_accessor("geoflood")  # type: ignore[no-untyped-call]
class _Accessor:
    """geoflood's functions, with this array as their first argument."""

    def __init__(self, array: xr.DataArray) -> None:
        self._array = array

    accumulate = _method(arrays.accumulate)
    drop_total = _method(arrays.drop_total)
    fill = _method(arrays.fill)
    find_puddles = _method(arrays.find_puddles)
    find_sinks = _method(arrays.find_sinks)
    flood = _method(arrays.flood)
    flood_steps = _method(arrays.flood_steps)
    flow_weights = _method(arrays.flow_weights)
    move_water = _method(arrays.move_water)
    write_raster = _method(files.write_raster)
