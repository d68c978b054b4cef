"""Tables as CSV, and layers as a GeoPackage."""

import csv
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pyogrio.raw
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyogrio.util import vsi_path

from geoflood.chunks.tasks import Progress
from geoflood.errors import writing
from geoflood.grid import Array, Grid
from geoflood.hydrology.features import Columns, Features
from geoflood.io.gdal import ignoring
from geoflood.io.staging import claimed_folder
from geoflood.outputs import Vector

_CSV_BATCH = 10_000
_SYNCHRONOUS = "OGR_SQLITE_SYNCHRONOUS"


def write_csv(table: Columns, path: Path, name: str) -> None:
    with writing(name), path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_as_text, table))
        for start in range(0, table["id"].size, _CSV_BATCH):
            batch = _rows(table, start, _CSV_BATCH)
            writer.writerows(zip(*map(_cells, batch.values()), strict=True))


def _cells(column: Array) -> Iterable[object]:
    if column.dtype == object:
        return map(_as_text, column)
    cells = column.astype(object)
    cells[np.isnan(column)] = None
    return cells


def _as_text(text: str | None) -> str:
    """A spreadsheet would run what starts like a formula, but not after an apostrophe."""
    text = (text or "").replace("\r\n", "\n").replace("\r", "\n")
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_geopackage(
    layers: dict[Vector, Features], grid: Grid, styles: dict[str, str], path: Path, name: str
) -> None:
    """`styles` has each layer's QML."""
    counts = {layer.name: features.table["id"].size for layer, features in layers.items()}
    progress = Progress(f"Writing {Path(name).name}", sum(counts.values()))
    with writing(name, DataLayerError, DataSourceError), _under_a_plain_name(path) as draft:
        for layer, features in layers.items():
            done = 0
            for shapes in features.shapes():
                batch = _rows(features.table, done, shapes.size)
                _write_layer(draft, layer, batch, shapes, grid, append=done > 0)
                done += shapes.size
                progress.advance(by=shapes.size)
        _embed_styles(draft, styles)
        _require_whole(draft, counts)


@contextmanager
def _under_a_plain_name(path: Path) -> Iterator[Path]:
    """pyogrio takes a path for a URI, and silently cuts it at a ! or a ;."""
    with ExitStack() as stack:
        draft = path.with_name("draft.gpkg")
        if vsi_path(str(draft)) != str(draft):
            elsewhere = claimed_folder(Path(tempfile.gettempdir()), uuid.uuid4().hex)
            draft = stack.enter_context(elsewhere) / draft.name
        yield draft
        shutil.move(draft, path)


@contextmanager
def _without_waiting_for_the_disk() -> Iterator[None]:
    """A draft needs no safety from power cuts. The setting is shared, so threads take turns."""
    before = pyogrio.get_gdal_config_option(_SYNCHRONOUS)
    pyogrio.set_gdal_config_options({_SYNCHRONOUS: False})
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options({_SYNCHRONOUS: before})


def _rows(table: Columns, start: int, count: int) -> Columns:
    return {key: column[start : start + count] for key, column in table.items()}


def _write_layer(
    path: Path, layer: Vector, table: Columns, shapes: Array, grid: Grid, append: bool
) -> None:
    with ignoring(UserWarning, "'crs' was not provided"), _without_waiting_for_the_disk():
        pyogrio.raw.write(
            str(path),
            shapely.to_wkb(shapes),
            [np.ascontiguousarray(column) for column in table.values()],
            list(table),
            layer=layer.name,
            driver="GPKG",
            geometry_type=layer.geometry,
            crs=grid.crs and grid.crs.to_wkt(),
            append=append,
            dataset_options={"VERSION": "1.2"},  # older QGIS warns of newer ones
        )


def _embed_styles(path: Path, styles: dict[str, str]) -> None:
    """QGIS looks for one .qml a file, so two layers need its table of default styles."""
    blank = [""] * len(styles)
    columns = {
        "f_table_catalog": blank,
        "f_table_schema": blank,
        "f_table_name": list(styles),
        "f_geometry_column": ["geom"] * len(styles),
        "styleName": list(styles),
        "styleQML": list(styles.values()),
        **dict.fromkeys(("styleSLD", "description", "owner", "ui"), blank),
    }
    fields = {name: np.array(values, object) for name, values in columns.items()}
    fields["useAsDefault"] = np.ones(len(styles), np.bool_)
    fields["update_time"] = np.full(len(styles), "NaT", "datetime64[ms]")
    pyogrio.raw.write(
        str(path),
        None,
        list(fields.values()),
        list(fields),
        layer="layer_styles",
        driver="GPKG",
        layer_options={"FID": "id"},
    )


def _require_whole(path: Path, counts: dict[str, int]) -> None:
    """What fails on closing, such as the spatial index, raises nothing."""
    for layer, count in counts.items():
        found = pyogrio.read_info(str(path), layer=layer)
        if found["features"] != count or not found["capabilities"]["fast_spatial_filter"]:
            raise DataSourceError("the file came out incomplete")
    pyogrio.read_info(str(path), layer="layer_styles")
