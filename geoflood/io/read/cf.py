"""Read the axes and the CRS of a netCDF or Zarr variable, which GDAL's raster API partly hides."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyproj
from rasterio.crs import CRS

from geoflood.georef.axes import Axis
from geoflood.io.gdal import gdal_messages
from geoflood.io.libgdal import multidimensional_info

DRIVERS = ("netCDF", "Zarr")
AS_STORED = {"GDAL_NETCDF_BOTTOMUP": "NO"}
"""Keeps GDAL from guessing whether to flip the rows."""


class Variable(NamedTuple):
    """The CF metadata of a variable."""

    rows: Axis
    columns: Axis
    attrs: dict[str, Any]
    crs: CRS | None


def describe(file: str, name: str, dataset: Any) -> Variable | None:
    """Return a variable's metadata, or None unless its last two dimensions have coordinates."""
    shape = dataset.shape
    with gdal_messages():
        root = multidimensional_info(file)
        arrays = dict(_arrays(root, "")) if root.get("type") == "group" else {"": root}
        fitting = [
            p
            for p, a in arrays.items()
            if sorted(a.get("dimension_size", ())[-2:]) == sorted(shape)
        ]
        named = [path for path in fitting if path.endswith(f"/{name}")] or fitting
        if not named:
            return None
        variable = arrays[min(named, key=len)]
        paths = [d if isinstance(d, str) else d["full_name"] for d in variable["dimensions"][-2:]]
        if not all(len(arrays.get(path, {}).get("dimensions", ())) == 1 for path in paths):
            return None
        axes = [_axis(file, path, arrays[path]) for path in paths]
    if any(axis.values is None for axis in axes):
        return None
    if dataset.driver == "Zarr" and _has_swapped_axes(axes, dataset):
        axes.reverse()
    if tuple(axis.cell_numbers.size for axis in axes) != shape:
        return None
    attrs = variable.get("attributes", {})
    mapping = arrays.get(f"/{attrs.get('grid_mapping')}", {}).get("attributes")
    return Variable(axes[0], axes[1], attrs, _crs(mapping) if mapping else None)


def _has_swapped_axes(axes: list[Axis], dataset: Any) -> bool:
    """Return whether GDAL has transposed a Zarr array, as it does when it knows the axes."""
    x = dataset.transform.c + dataset.transform.a * (np.arange(dataset.width) + 0.5)
    sizes = [axis.cell_numbers.size == x.size for axis in axes]
    fits = (
        sizes
        if sizes[0] != sizes[1]
        else [np.allclose(x, np.asarray(a.values), 1e-9) for a in axes]
    )
    return fits[0] if fits[0] != fits[1] else "X" in (axes[0].name, axes[0].attrs.get("axis"))


def _arrays(group: dict[str, Any], path: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, array in group.get("arrays", {}).items():
        yield f"{path}/{name}", array
    for name, inner in group.get("groups", {}).items():
        yield from _arrays(inner, f"{path}/{name}")


def _axis(file: str, path: str, about: dict[str, Any]) -> Axis:
    attrs = about.get("attributes", {}) | {"units": about.get("unit", "")}
    detailed = multidimensional_info(file, "-array", path, "-detailed")
    # GDAL removes the attributes that it has interpreted.
    if (kind := detailed.get("dimensions", [{}])[0].get("type", "")).startswith("HORIZONTAL_"):
        attrs = {"axis": kind[-1]} | attrs
    listed = detailed.get("values")
    values = None
    if listed is not None and about["datatype"] != "String":
        values = np.array(listed, np.float32 if about["datatype"] == "Float32" else np.float64)
        if "scale" in about or "offset" in about:
            values = values.astype(np.float64) * about.get("scale", 1) + about.get("offset", 0)
    return Axis(path.rpartition("/")[2], values, attrs)


def _crs(mapping: dict[str, Any]) -> CRS | None:
    with suppress(pyproj.exceptions.CRSError, KeyError):
        return CRS.from_wkt(pyproj.CRS.from_cf(mapping).to_wkt())
    return None
