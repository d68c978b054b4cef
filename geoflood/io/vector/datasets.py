"""Find the dataset and the layer that a vector file, a folder or a zip holds."""

import glob
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import pyogrio.raw
from pyogrio.util import vsi_path

from geoflood.errors import FileError
from geoflood.io.gdal import ignoring
from geoflood.io.vector.columns import is_header
from geoflood.io.vector.geojson import address_of, any_feature_size
from geoflood.io.vector.sizes import reserve_to_open

TEXT_TABLES = (".csv", ".tsv", ".txt", ".rdb")
# In a zip, the first group that is present counts: the others are often its documentation.
_IN_A_ZIP = (
    (".shp", ".gdb", ".gpkg", ".tab", ".mif", ".fgb", ".geojson", ".gml", ".sqlite", ".dxf"),
    (".kml", ".gpx", ".geojsonl"),
    (".json",),
    (".csv", ".tsv", ".rdb", ".xlsx", ".ods"),
    (".txt", ".xml"),
)
_REPEAT_THE_LINES = ("track_points", "route_points")  # in a GPX file
_ROWS_OF_A_TITLE = 100


class Layer(NamedTuple):
    """A layer of a dataset."""

    dataset: Path  # one that pyogrio can open
    name: str
    has_geometry: bool

    @property
    def address(self) -> str:
        """The dataset's name for GDAL."""
        return address_of(self.dataset)


@contextmanager
def opened_layer(path: Path, wanted: str | None) -> Iterator[Layer]:
    """Yield the layer of this name, or else the only one with features."""
    with _datasets(path) as datasets, any_feature_size():
        yield _chosen(path, wanted, [layer for each in datasets for layer in _layers(each)])


def list_layers(path: Path) -> list[str]:
    """Return the names of a file's layers."""
    with _datasets(path) as datasets:
        return [layer.name for each in datasets for layer in _layers(each)]


@contextmanager
def _datasets(path: Path) -> Iterator[list[Path]]:
    """Yield paths that pyogrio can open. It cuts a path at ! or ;, so such a file is copied."""
    name, suffix = str(path.absolute()), path.suffix.lower()
    if suffix in TEXT_TABLES or (suffix != ".zip" and vsi_path(name) == name):
        yield [path.absolute()]
        return
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if suffix == ".zip":
            yield _unzipped(path, folder)
            return
        for file in path.parent.glob(f"{glob.escape(path.stem)}.*"):
            if file.is_file():
                shutil.copy(file, folder / f"features{file.name[len(path.stem) :]}")
        yield [folder / f"features{path.suffix}"]


def _unzipped(path: Path, folder: Path) -> list[Path]:
    """Extract the vector datasets of a zip, from any folder in it, with their sidecars."""
    with zipfile.ZipFile(path) as archive:
        owners = {name: _dataset_of(name) for name in archive.namelist()}
        visible = [each for each in dict.fromkeys(owners.values()) if each.name[:1] != "."]
        groups = ([each for each in visible if each.suffix.lower() in g] for g in _IN_A_ZIP)
        if not (datasets := next(filter(None, groups), None)):
            raise FileError(f"{path} holds no vector file, such as a shapefile.")
        found = []
        for number, dataset in enumerate(datasets):
            for name, owner in owners.items():
                if (owner.parent, owner.stem.lower()) == (dataset.parent, dataset.stem.lower()):
                    extracted = Path(archive.extract(name, folder / str(number)))
                    found += [extracted] * (owner == dataset)
        whole = (next((p for p in file.parents if p.suffix == ".gdb"), file) for file in found)
        return list(dict.fromkeys(whole))


def _dataset_of(member: str) -> PurePosixPath:
    """Return a member's path, or that of the geodatabase that it belongs to."""
    path = PurePosixPath(member.replace("\\", "/"))
    return next((parent for parent in path.parents if parent.suffix == ".gdb"), path)


def _layers(dataset: Path) -> list[Layer]:
    if dataset.suffix.lower() in TEXT_TABLES:
        return [Layer(dataset, dataset.stem, False)]
    reserve_to_open(dataset)
    with ignoring(UserWarning, "Measured"):
        listed = pyogrio.list_layers(address_of(dataset))
    return [Layer(dataset, name, bool(kind)) for name, kind in listed]


def _chosen(path: Path, wanted: str | None, layers: list[Layer]) -> Layer:
    spatial = [layer for layer in layers if layer.has_geometry] or layers
    if wanted:
        found = [layer for layer in layers if layer.name == wanted]
        found = found or [layer for layer in layers if layer.name.lower() == wanted.lower()]
    elif len(spatial) > 1:
        if path.suffix.lower() == ".gpx":
            spatial = [layer for layer in spatial if layer.name not in _REPEAT_THE_LINES]
        found = spatial = list(filter(_has_features, spatial)) or spatial[:1]
    else:
        found = spatial
    if len(found) == 1:
        return found[0]
    lacking = f"has no layer {wanted}" if wanted and not found else f"has {len(found)} layers"
    names = ", ".join(layer.name for layer in spatial)
    raise FileError(f'{path} {lacking}; pick one of {names}, as in "{path.name}|layername=NAME".')


def _has_features(layer: Layer) -> bool:
    if layer.dataset.suffix.lower() in TEXT_TABLES:
        return True
    read = partial(pyogrio.raw.read, layer.address, layer.name, "ISO-8859-1")
    with ignoring(Warning):  # the layer that is read gives its own
        if layer.has_geometry:
            return bool(read([], False, max_features=1, return_fids=True)[1].size)
        about, _, _, fields = read(max_features=_ROWS_OF_A_TITLE)
    return any(is_header([*map(str, row)]) for row in (about["fields"], *zip(*fields, strict=True)))
