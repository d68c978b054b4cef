"""The puddle table as CSV and as a GeoPackage."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyogrio.raw
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from geoflood.errors import writing
from geoflood.grid import Array, Grid
from geoflood.hydrology.outlines import BATCH
from geoflood.io.gdal import ignoring
from geoflood.tiles.tasks import Progress

Table = dict[str, Array]


def write_csv(table: Table, path: Path, *, name: str) -> None:
    with writing(name), path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(table)
        for batch in _batches(table):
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
    """`outlines` has the polygons of BATCH rows at a time, and `styles` each layer's QML."""
    batches = list(_batches(table))
    progress = Progress(f"Writing {Path(name).name}", len(batches))
    with writing(name, DataLayerError, DataSourceError):
        outlines = chain(outlines, [np.empty(0, object)])  # for an empty table
        for number, (batch, polygons) in enumerate(zip(batches, outlines, strict=False)):
            append = number > 0
            _write_layer(path, "puddles", "MultiPolygon", batch, polygons, grid, append)
            spilling = {key: column[~np.isnan(batch["spill_x"])] for key, column in batch.items()}
            points = shapely.points(spilling["spill_x"], spilling["spill_y"])
            _write_layer(path, "spill_points", "Point", spilling, points, grid, append)
            progress.advance()
        _embed_styles(path, styles)
        _require_whole(path, table)


def _batches(table: Table) -> Iterator[Table]:
    """At least one, so that an empty table keeps its columns."""
    for start in range(0, max(table["id"].size, 1), BATCH):
        yield {key: column[start : start + BATCH] for key, column in table.items()}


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
