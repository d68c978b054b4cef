"""The plugin as a zip for QGIS's "Install from ZIP"."""

import json
import sys
import zipfile
from operator import itemgetter
from pathlib import Path
from typing import Any

from geoflood.errors import writing
from geoflood.io.staging import claimed_folder, publish
from geoflood.options import OPTIONS
from geoflood.outputs import OUTPUTS, Layer, Output, Raster, Table
from geoflood.version import __version__

_METADATA = f"""[general]
name=geoflood
version={__version__}
qgisMinimumVersion=3.22
qgisMaximumVersion=3.99
description=Find where rain stands and runs on a DEM
about=Adds the Processing algorithm geoflood:run, which runs geoflood as a child process.
author=The geoflood project
category=Analysis
tags=hydrology,dem,fill sinks,flow accumulation,puddles
hasProcessingProvider=yes
"""


def declarations() -> dict[str, Any]:
    """The options and outputs, for the plugin, which cannot import them."""
    options = [
        {"name": name, "form": option.kind.form, "choices": option.kind.choices}
        | {key: getattr(option, key) for key in ("default", "label", "help", "dialog")}
        for name, option in OPTIONS.items()
        if option.dialog
    ]
    layers = []
    files: dict[str, str] = {}
    for row in OUTPUTS.values():
        if isinstance(row, Raster):
            layers.append(_layer(row, row) | {"several": bool(row.each)})
        elif isinstance(row, Table):
            layers += [
                _layer(row, layer) | {"vector": True, "style": f"_{layer.name}.qml"}
                for layer in row.layers
            ]
            files |= {f"{row.name}_csv": f"{row.title} (.csv)"} if row.csv else {}
        else:
            files[row.name] = row.title
    return {"options": options, "layers": sorted(layers, key=itemgetter("place")), "files": files}


def _layer(row: Output, layer: Layer) -> dict[str, Any]:
    made = {"output": row.name, "usual": row.default or row.in_dialog, "asked_by": row.asked_by}
    keys = ("name", "title", "place", "shown", "hidden_by")
    return made | {key: getattr(layer, key) for key in keys}


def write_plugin(path: Path) -> None:
    """The plugin will run geoflood with the interpreter that runs this."""
    with claimed_folder(path.parent, path.name) as folder:
        with (
            writing(path),
            zipfile.ZipFile(folder / path.name, "w", zipfile.ZIP_DEFLATED) as archive,
        ):
            for source in sorted(Path(__file__).with_name("plugin").glob("*.py")):
                archive.writestr(f"geoflood/{source.name}", source.read_bytes())
            archive.writestr("geoflood/metadata.txt", _METADATA)
            archive.writestr("geoflood/interpreter.json", json.dumps(sys.executable))
            archive.writestr("geoflood/declarations.json", json.dumps(declarations()))
            for member in archive.infolist():
                member.external_attr = 0o644 << 16
        publish(folder, last=path.name)
