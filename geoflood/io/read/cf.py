"""Read the axes and attributes of a netCDF or Zarr variable, which GDAL partly hides."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from geoflood.georef.axes import Axis
from geoflood.georef.conventions import RANGE_ATTRIBUTES
from geoflood.io.gdal import gdal_messages
from geoflood.io.libgdal import multidimensional_info

DRIVERS = ("netCDF", "Zarr")
AS_STORED = {"GDAL_NETCDF_BOTTOMUP": "NO"}
"""Keeps GDAL from guessing whether to flip the rows."""
OPEN_OPTIONS = {"HONOUR_VALID_RANGE": "NO"}
"""For netCDF. GDAL would compare packed values with a range of unpacked ones."""


class Variable(NamedTuple):
    """The CF metadata of a variable."""

    attrs: dict[str, Any]
    mapping: dict[str, Any]  # the attributes of its grid mapping
    axes: list[Axis]  # of its rows and columns, or none unless both have coordinates


def describe(file: str, name: str, dataset: Any, band: int) -> Variable:
    """Return the metadata of the variable that a band belongs to."""
    with gdal_messages():
        root = multidimensional_info(file)
        arrays = dict(_arrays(root, "")) if root.get("type") == "group" else {"": root}
        fitting = [
            p
            for p, a in arrays.items()
            if sorted(a.get("dimension_size", ())[-2:]) == sorted(dataset.shape)
        ]
        named = [path for path in fitting if path.endswith(f"/{name}")] or fitting
        # Each of GDAL's two interfaces leaves out some attributes.
        attrs, axes = dataset.tags(band), []
        if named:
            path = min(named, key=len)
            attrs |= _attributes(file, path, arrays[path])
            axes = _axes(file, arrays[path], arrays, dataset)
    return Variable(attrs, _mapping(attrs, arrays, dataset.tags()), axes)


def _attributes(file: str, path: str, about: dict[str, Any]) -> dict[str, Any]:
    """Return a variable's attributes. A packed one's valid range has its true type."""
    attrs = dict(about.get("attributes", {}))
    if {"scale", "offset"} & about.keys() and (names := attrs.keys() & RANGE_ATTRIBUTES):
        array = ("-array", path) if path else ()
        typed = multidimensional_info(file, *array, "-detailed", "-limit", "1")["attributes"]
        for name in (name for name in names if typed[name]["datatype"].startswith("Float")):
            attrs[name] = np.array(attrs[name], float)
    return attrs


def _mapping(attrs: dict[str, Any], arrays: dict[str, Any], tags: dict[str, str]) -> dict[str, Any]:
    """Return the attributes of a variable's grid mapping. For netCDF they are in the tags."""
    name = str(attrs.get("grid_mapping")).partition(":")[0].strip().rpartition("/")[2]
    for path, array in arrays.items():
        if path.endswith(f"/{name}"):
            return dict(array.get("attributes", {}))
    mapping: dict[str, Any] = {}
    for tag, text in tags.items():
        variable, _, key = tag.partition("#")
        if variable.rpartition("/")[2] == name:
            mapping[key] = text
            with suppress(ValueError):
                numbers = [float(word) for word in text.strip("{}").split(",")]
                mapping[key] = numbers if len(numbers) > 1 else numbers[0]
    return mapping


def _axes(file: str, variable: dict[str, Any], arrays: dict[str, Any], dataset: Any) -> list[Axis]:
    paths = [d if isinstance(d, str) else d["full_name"] for d in variable["dimensions"][-2:]]
    has_coordinates = all(len(arrays.get(path, {}).get("dimensions", ())) == 1 for path in paths)
    if not has_coordinates or dataset.transform.b or dataset.transform.d:
        return []
    axes = [_axis(file, path, arrays[path]) for path in paths]
    if any(axis.values is None for axis in axes):
        return []
    if dataset.driver == "Zarr" and _has_swapped_axes(axes, dataset):
        axes.reverse()
    return axes if tuple(axis.cell_numbers.size for axis in axes) == dataset.shape else []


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
