"""Write a GeoPackage. GDAL creates the file, with empty layers and their styles."""

import shutil
import sqlite3
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pyogrio.raw
from pyogrio.errors import DataLayerError, DataSourceError
from pyogrio.util import vsi_path

from geoflood.errors import writing
from geoflood.features.layers import Features
from geoflood.georef.grid import Grid
from geoflood.io.gdal import ignoring
from geoflood.io.write.geopackage.layers import fill_layers
from geoflood.io.write.staging import claimed_folder
from geoflood.spec.outputs import Vector

_SYNCHRONOUS = "OGR_SQLITE_SYNCHRONOUS"
_STYLES = "layer_styles"


def write_geopackage(
    layers: dict[Vector, Features], grid: Grid, styles: dict[str, str], path: Path, name: str
) -> None:
    """Write the layers. `styles` has each one's QML, and `name` is for messages."""
    with writing(name, DataLayerError, DataSourceError, sqlite3.Error):
        with _safe_path(path) as draft:
            for layer, features in layers.items():
                _add_layer(draft, layer, features, grid)
            # A lone layer takes its .qml, so that geopandas need not choose among two layers.
            if len(layers) > 1:
                _embed_styles(draft, styles)
            last = _STYLES if len(layers) > 1 else layer.name
            pyogrio.read_info(str(draft), layer=last)  # what fails on closing is silent
        by_name = {layer.name: features for layer, features in layers.items()}
        fill_layers(path, by_name, f"Writing {Path(name).name}")


@contextmanager
def _safe_path(path: Path) -> Iterator[Path]:
    """Yield a draft path that pyogrio can open, since it cuts a path at ! or ;."""
    with ExitStack() as stack:
        draft = path.with_name("draft.gpkg")
        if vsi_path(str(draft)) != str(draft):
            elsewhere = claimed_folder(Path(tempfile.gettempdir()), uuid.uuid4().hex)
            draft = stack.enter_context(elsewhere) / draft.name
        yield draft
        shutil.move(draft, path)


@contextmanager
def _without_fsync() -> Iterator[None]:
    """Switch off SQLite's syncing in GDAL. The caller holds a lock, since this is global."""
    before = pyogrio.get_gdal_config_option(_SYNCHRONOUS)
    pyogrio.set_gdal_config_options({_SYNCHRONOUS: False})
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options({_SYNCHRONOUS: before})


def _add_layer(path: Path, layer: Vector, features: Features, grid: Grid) -> None:
    no_rows, types = features.table.part(slice(0, 0)), features.types or (layer.geometry,)
    with ignoring(UserWarning, "'crs' was not provided"), _without_fsync():
        pyogrio.raw.write(
            str(path),
            np.empty(0, object),
            list(no_rows.values()),
            list(no_rows),
            layer=layer.name,
            driver="GPKG",
            geometry_type=types[0] if len(types) == 1 else "Unknown",
            crs=grid.crs and grid.crs.to_wkt(),
            dataset_options={"VERSION": "1.2"},  # older QGIS warns of newer ones
        )


def _embed_styles(path: Path, styles: dict[str, str]) -> None:
    """Store the styles in the table layer_styles. A .qml sidecar could style only one layer."""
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
        layer=_STYLES,
        driver="GPKG",
        layer_options={"FID": "id"},
    )
