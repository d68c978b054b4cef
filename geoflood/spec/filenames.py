"""The names of a job's files."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import TYPE_CHECKING

from geoflood.spec.outputs import OUTPUTS, RASTERS, Page, Raster, Table

if TYPE_CHECKING:
    from geoflood.spec.options import Model

_ARCHIVE_SUFFIXES = (".zip", ".gz")
_RASTER_SUFFIXES = (
    *(".tif", ".tiff", ".vrt", ".asc", ".hgt", ".dem", ".nc", ".nc4", ".img", ".bil", ".flt"),
    *(".grd", ".sdat", ".rst", ".bt", ".dt0", ".dt1", ".dt2", ".jp2", ".xyz", ".zarr"),
)


def _unpacked(name: str) -> PurePath:
    path = PurePath(name)
    return PurePath(path.stem) if path.suffix.lower() in _ARCHIVE_SUFFIXES else path


def is_raster_name(name: str) -> bool:
    """Return whether a file in a folder or archive counts as a DEM."""
    is_raster = _unpacked(name).suffix.lower() in _RASTER_SUFFIXES or name.lower().endswith(".zip")
    return is_raster and not name.startswith(".")


def stem_of(name: str) -> str:
    """Return a file's name without its extension and any .zip or .gz."""
    return _unpacked(name).stem


def output_files(stem: str, outputs: Iterable[str], model: "Model") -> dict[str, str]:
    """Return the file name of each output, by its key in the summary."""
    files: dict[str, str] = {}
    for name in outputs:
        match OUTPUTS[name]:
            case Raster() as raster:
                files |= {key: f"{stem}_{key}.tif" for key in raster.keys(model)}
            case Table(csv=csv):
                files[name] = f"{stem}_{name}.gpkg"
                files |= {f"{name}_csv": f"{stem}_{name}.csv"} if csv else {}
            case Page():
                files[name] = f"{stem}_{name}.html"
            case _:
                files[name] = f"{stem}_{name}.png"
    return files


def is_named_like_an_output(name: str) -> bool:
    """Return whether a file's name ends like one of our rasters."""
    patterns = (f"*_{row.name}{'_*' * bool(row.each)}.tif" for row in RASTERS.values())
    return any(fnmatchcase(name, pattern) for pattern in (*patterns, "*_depth_change.tif"))


def summary_file(stem: str) -> str:
    """Return the name of the job's summary."""
    return f"{stem}_summary.json"


def style_file(stem: str, layer: str) -> str:
    """Return the name of a layer's QGIS style."""
    return f"{stem}_{layer}.qml"


def layer_file_name(stem: str) -> str:
    """Return the name of the job's QGIS layer definition."""
    return f"{stem}.qlr"


def all_files(stem: str, outputs: Collection[str], model: "Model") -> list[str]:
    """Return the name of every file that a job with these outputs writes."""
    rows = [OUTPUTS[name] for name in outputs]
    layers = [key for row in rows if isinstance(row, Raster) for key in row.keys(model)]
    layers += [
        layer.name for row in rows if isinstance(row, Table) for layer in row.layers_under(model)
    ]
    for_qgis = [style_file(stem, layer) for layer in layers] + [layer_file_name(stem)] * any(layers)
    return [*output_files(stem, outputs, model).values(), *for_qgis, summary_file(stem)]
