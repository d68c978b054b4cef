"""The puddle table as CSV and as a GeoPackage."""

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
from geoflood.io.gdal import ignoring
from geoflood.io.staging import claimed_folder

Table = dict[str, Array]

_CSV_BATCH = 10_000


def write_csv(table: Table, path: Path, *, name: str) -> None:
    with writing(name), path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(table)
        for start in range(0, table["id"].size, _CSV_BATCH):
            batch = _rows(table, start, _CSV_BATCH)
            columns = [column.astype(object) for column in batch.values()]
            for column, numbers in zip(columns, batch.values(), strict=True):
                column[np.isnan(numbers)] = None
            writer.writerows(zip(*columns, strict=True))


def write_geopackage(
    table: Table,
    outlines: Iterable[Array],
    grid: Grid,
    styles: dict[str, str],
    path: Path,
    *,
    name: str,
) -> None:
    """`outlines` has the polygons of a few rows at a time, and `styles` each layer's QML."""
    progress, done = Progress(f"Writing {Path(name).name}", table["id"].size), 0
    with writing(name, DataLayerError, DataSourceError), _under_a_plain_name(path) as draft:
        for polygons in outlines:
            batch, append = _rows(table, done, polygons.size), done > 0
            _write_layer(draft, "puddles", "MultiPolygon", batch, polygons, grid, append)
            spilling = {key: column[~np.isnan(batch["spill_x"])] for key, column in batch.items()}
            points = shapely.points(spilling["spill_x"], spilling["spill_y"])
            _write_layer(draft, "spill_points", "Point", spilling, points, grid, append)
            done += polygons.size
            progress.advance(by=polygons.size)
        _embed_styles(draft, styles)
        _require_whole(draft, table)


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


def _rows(table: Table, start: int, count: int) -> Table:
    return {key: column[start : start + count] for key, column in table.items()}


def _write_layer(
    path: Path, layer: str, kind: str, table: Table, shapes: Array, grid: Grid, append: bool
) -> None:
    with ignoring(UserWarning, "'crs' was not provided"):
        pyogrio.raw.write(
            str(path),
            shapely.to_wkb(shapes),
            [np.ascontiguousarray(column) for column in table.values()],
            list(table),
            layer=layer,
            driver="GPKG",
            geometry_type=kind,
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


def _require_whole(path: Path, table: Table) -> None:
    """What fails on closing, such as the spatial index, raises nothing."""
    expected = {"puddles": table["id"].size, "spill_points": np.isfinite(table["spill_x"]).sum()}
    for layer, count in expected.items():
        found = pyogrio.read_info(str(path), layer=layer)
        if found["features"] != count or not found["capabilities"]["fast_spatial_filter"]:
            raise DataSourceError("the file came out incomplete")
    pyogrio.read_info(str(path), layer="layer_styles")
