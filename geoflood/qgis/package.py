"""Package the plugin as a zip for QGIS's "Install from ZIP"."""

import io
import json
import re
import sys
import zipfile
from email.utils import parseaddr
from importlib.metadata import Distribution, distribution, metadata
from importlib.util import find_spec
from operator import itemgetter
from pathlib import Path
from typing import Any

from geoflood.errors import writing
from geoflood.io.write.staging import claimed_folder, publish
from geoflood.spec.feature_sources import LAND_COVER
from geoflood.spec.keywords import FLAG_PATTERN
from geoflood.spec.legends import terrain
from geoflood.spec.options import FEATURES, OPTIONS
from geoflood.spec.outputs import OUTPUTS, Layer, Output, Raster, Table
from geoflood.spec.presets import DEFAULTS, PRESETS, SHARED_ADVANCED, SHARED_OPTIONS, Preset
from geoflood.spec.rain_amounts import RAINS
from geoflood.version import __version__

_METADATA = f"""[general]
name=geoflood
version={__version__}
qgisMinimumVersion=3.22
qgisMaximumVersion=4.99
description=Find where rain stands and runs on a DEM
about=Adds Processing algorithms that show where a rain stands and what drains to a point.
    They need Python 3.11 or later, and libraries such as numba, dask and rasterio (about 1 GB).
    The plugin offers to install those into the QGIS profile.
external_deps=numba, dask, rasterio and the others in requirements.txt
icon=icon.png
author=The geoflood project
category=Analysis
tags=hydrology,dem,rain,bluespot,catchment,fill sinks,flow accumulation,puddles
hasProcessingProvider=yes
supportsQt6=True
"""
# The keys of metadata.txt, by the labels of pyproject.toml's [project.urls].
_LINKS = {"homepage": "homepage", "repository": "repository", "issues": "tracker"}
_LICENCE = r"[^/]+\.dist-info/(licenses/)?LICEN[CS]E(\.\w+)?"


def declarations() -> dict[str, Any]:
    """Return the options, outputs and presets as JSON, since the plugin cannot import them."""
    schemas = FEATURES | LAND_COVER
    options = [
        {"name": name, "form": option.kind.form, "choices": option.kind.choices}
        | {key: getattr(option, key) for key in ("default", "label", "help", "dialog")}
        | {"shapes": schemas[name].kinds if name in schemas else ()}
        | {"numbers": schemas[name].numbers if name in schemas else ()}
        | {"takes_polygons": name in LAND_COVER}
        | {"takes_raster": "raster" in option.kind.python_type, "several": option.kind is RAINS}
        for name, option in OPTIONS.items()
        if option.dialog
    ]
    layers = []
    files: dict[str, str] = {}
    for row in OUTPUTS.values():
        if isinstance(row, Raster):
            layers.append(
                _layer(row, row) | {"several": bool(row.each), "terrain": row.style is terrain}
            )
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
    advanced = {**preset.dialog_only, **preset.advanced, **SHARED_ADVANCED}
    parts = {"main": preset.options | SHARED_OPTIONS, "advanced": advanced}
    fields = {
        part: {name: label for name, label in labels.items() if name not in preset.without}
        for part, labels in parts.items()
    }
    return preset._asdict() | {"fields": fields, "defaults": DEFAULTS | {"overwrite": True}}


def _layer(row: Output, layer: Layer) -> dict[str, Any]:
    made = {"output": row.name, "usual": row.default or row.in_dialog, "asked_by": row.asked_by}
    keys = ("name", "title", "z_order")
    return made | {"requires": row.requires} | {key: getattr(layer, key) for key in keys}


def write_plugin(path: Path) -> None:
    """Write the zip, with geoflood and pip in it. It also records this Python as an engine."""
    declared, here, own = declarations(), Path(__file__).parent, distribution("geoflood")
    files = {source.name: source.read_bytes() for source in (here / "plugin").glob("*.py")}
    files |= {f"engine/{name}": content for name, content in _files_of(here.parent, "*").items()}
    texts = {
        "metadata.txt": _METADATA + _addresses(own),
        "interpreter.json": json.dumps(sys.executable),
        "declarations.json": json.dumps(declared),
        "requirements.txt": "\n".join([*declared["requirements"], ""]),
    }
    files |= {name: text.encode() for name, text in texts.items()}
    files |= {"icon.png": _icon()} | _licence(own)
    if (pip := find_spec("pip")) and pip.origin:  # which the Python of some Linux systems lacks
        carried = _files_of(Path(pip.origin).parent, "*") | _licence(distribution("pip"))
        files["pip.zip"] = _zipped(carried)
    with claimed_folder(path.parent, path.name) as folder:
        with writing(path):
            (folder / path.name).write_bytes(
                _zipped({f"geoflood/{k}": v for k, v in files.items()})
            )
        publish(folder, last=path.name)


def _addresses(project: Distribution) -> str:
    """Return the metadata lines that QGIS's plugin repository takes from the project's own."""
    links = (line.split(",", 1) for line in project.metadata.get_all("Project-URL", []))
    found = {_LINKS.get(label.lower(), ""): url.strip() for label, url in links}
    found["email"] = parseaddr(project.metadata.get_all("Author-email", [""])[0])[1]
    # configparser reads a single % as a reference.
    lines = (f"{key}={text}\n" for key, text in found.items() if key and text)
    return "".join(lines).replace("%", "%%")


def _licence(project: Distribution) -> dict[str, bytes]:
    """Return a project's licence as the file LICENSE, if it has one."""
    found = [f for f in project.files or () if re.fullmatch(_LICENCE, f.as_posix())]
    return {"LICENSE": min(found).read_binary()} if found else {}


def _icon() -> bytes:
    """Return a PNG of water in a valley."""
    from PIL import Image, ImageDraw

    picture, content = Image.new("RGBA", (256, 256)), io.BytesIO()
    ground = [(0, 30), (50, 60), (110, 200), (160, 190), (215, 80), (256, 60), (256, 256), (0, 256)]
    pen = ImageDraw.Draw(picture)
    pen.rectangle((0, 95, 256, 256), "#2b7bba")
    pen.polygon(ground, "#b59a6a")
    picture.reduce(4).save(content, "PNG")
    return content.getvalue()


def _files_of(package: Path, pattern: str) -> dict[str, bytes]:
    """Return a package's files by their names, without the compiled ones."""
    files = (f for f in package.rglob(pattern) if f.is_file() and f.suffix not in (".pyc", ".exe"))
    return {file.relative_to(package.parent).as_posix(): file.read_bytes() for file in files}


def _zipped(files: dict[str, bytes]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in sorted(files):
            archive.writestr(name, files[name])
        for member in archive.infolist():
            member.external_attr = 0o644 << 16
    return content.getvalue()
