"""How the files of a run are named."""

from collections.abc import Collection, Iterable
from pathlib import PurePath

from geoflood.options import RASTER_OUTPUTS

_ARCHIVE_SUFFIXES = (".zip", ".gz")
_RASTER_SUFFIXES = (
    *(".tif", ".tiff", ".vrt", ".asc", ".hgt", ".dem", ".nc", ".nc4", ".img", ".bil", ".flt"),
    *(".grd", ".sdat", ".rst", ".bt", ".dt0", ".dt1", ".dt2", ".jp2", ".xyz"),
)


def _unpacked(name: str) -> PurePath:
    path = PurePath(name)
    return PurePath(path.stem) if path.suffix.lower() in _ARCHIVE_SUFFIXES else path


def is_raster_name(name: str) -> bool:
    """Whether a file that was found, not named, is taken for a DEM."""
    is_raster = _unpacked(name).suffix.lower() in _RASTER_SUFFIXES or name.lower().endswith(".zip")
    return is_raster and not name.startswith(".")


def stem_of(name: str) -> str:
    return _unpacked(name).stem


def output_files(stem: str, outputs: Iterable[str]) -> dict[str, str]:
    """The file of each output, under its name in the summary."""
    files = {}
    for output in outputs:
        if output in RASTER_OUTPUTS:
            files[output] = f"{stem}_{output}.tif"
        elif output == "puddles":
            files |= {"puddles": f"{stem}_puddles.gpkg", "puddles_csv": f"{stem}_puddles.csv"}
        elif output == "preview":
            files[output] = f"{stem}_preview.png"
    return files


def summary_file(stem: str) -> str:
    return f"{stem}_summary.json"


def style_file(stem: str, layer: str) -> str:
    return f"{stem}_{layer}.qml"


def layer_file_name(stem: str) -> str:
    return f"{stem}.qlr"


def all_files(stem: str, outputs: Collection[str]) -> list[str]:
    """Every file that a run with these outputs writes."""
    layers = [output for output in outputs if output != "preview"]
    layers += ["spill_points"] * ("puddles" in outputs)
    for_qgis = [*(style_file(stem, layer) for layer in layers), layer_file_name(stem)] * bool(
        layers
    )
    return [*output_files(stem, outputs).values(), *for_qgis, summary_file(stem)]
