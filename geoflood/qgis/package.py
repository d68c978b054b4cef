"""Package the plugin as a zip for QGIS's "Install from ZIP"."""

import io
import json
import re
import sys
import zipfile
from importlib.metadata import metadata
from importlib.util import find_spec
from operator import itemgetter
from pathlib import Path
from typing import Any

from geoflood.errors import writing
from geoflood.io.write.staging import claimed_folder, publish
from geoflood.spec.keywords import FLAG_PATTERN
from geoflood.spec.options import FEATURES, OPTIONS
from geoflood.spec.outputs import OUTPUTS, Layer, Output, Raster, Table
from geoflood.spec.presets import DEFAULTS, PRESETS, SHARED_ADVANCED, SHARED_OPTIONS, Preset
from geoflood.version import __version__

_METADATA = f"""[general]
name=geoflood
version={__version__}
qgisMinimumVersion=3.22
qgisMaximumVersion=4.99
description=Find where rain stands and runs on a DEM
about=Adds Processing algorithms that show where a rain stands and what drains to a point.
author=The geoflood project
category=Analysis
tags=hydrology,dem,rain,bluespot,catchment,fill sinks,flow accumulation,puddles
hasProcessingProvider=yes
supportsQt6=True
"""


def declarations() -> dict[str, Any]:
    """Return the options, outputs and presets as JSON, since the plugin cannot import them."""
    options = [
        {"name": name, "form": option.kind.form, "choices": option.kind.choices}
        | {key: getattr(option, key) for key in ("default", "label", "help", "dialog")}
        | {"shapes": FEATURES[name].kinds if name in FEATURES else ()}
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
    about = metadata("geoflood")
    return {
        "options": options,
        "layers": sorted(layers, key=itemgetter("z_order")),
        "files": files,
        "flag_pattern": FLAG_PATTERN,
        "only_on_the_command_line": [name for name, each in OPTIONS.items() if not each.dialog],
        "presets": [_preset(preset) for preset in PRESETS],
        "requirements": [
            line for line in about.get_all("Requires-Dist", []) if "extra" not in line
        ],
        "python": [int(part) for part in re.findall(r"\d+", about["Requires-Python"])[:2]],
    }


def _preset(preset: Preset) -> dict[str, Any]:
    fields = {
        "main": preset.options | SHARED_OPTIONS,
        "advanced": preset.advanced | SHARED_ADVANCED,
    }
    return preset._asdict() | {"fields": fields, "defaults": DEFAULTS | {"overwrite": True}}


def _layer(row: Output, layer: Layer) -> dict[str, Any]:
    made = {"output": row.name, "usual": row.default or row.in_dialog, "asked_by": row.asked_by}
    keys = ("name", "title", "z_order")
    return made | {key: getattr(layer, key) for key in keys}


def write_plugin(path: Path) -> None:
    """Write the zip, with geoflood and pip in it. It also records this Python as an engine."""
    declared, here = declarations(), Path(__file__).parent
    files = {source.name: source.read_bytes() for source in (here / "plugin").glob("*.py")}
    files |= {f"engine/{name}": content for name, content in _files_of(here.parent, "*.py").items()}
    texts = {
        "metadata.txt": _METADATA,
        "interpreter.json": json.dumps(sys.executable),
        "declarations.json": json.dumps(declared),
        "requirements.txt": "\n".join([*declared["requirements"], ""]),
    }
    files |= {name: text.encode() for name, text in texts.items()}
    if (pip := find_spec("pip")) and pip.origin:  # which the Python of some QGIS lacks
        files["pip.zip"] = _zipped(_files_of(Path(pip.origin).parent, "*"))
    with claimed_folder(path.parent, path.name) as folder:
        with writing(path):
            (folder / path.name).write_bytes(
                _zipped({f"geoflood/{k}": v for k, v in files.items()})
            )
        publish(folder, last=path.name)


def _files_of(package: Path, pattern: str) -> dict[str, bytes]:
    files = (f for f in package.rglob(pattern) if f.is_file() and f.suffix != ".pyc")
    return {file.relative_to(package.parent).as_posix(): file.read_bytes() for file in files}


def _zipped(files: dict[str, bytes]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in sorted(files):
            archive.writestr(name, files[name])
        for member in archive.infolist():
            member.external_attr = 0o644 << 16
    return content.getvalue()
