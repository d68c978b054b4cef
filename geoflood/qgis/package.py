"""The plugin as a zip for QGIS's "Install from ZIP"."""

import json
import sys
import zipfile
from pathlib import Path

from geoflood.errors import writing
from geoflood.io.staging import claimed_folder, publish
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
            for member in archive.infolist():
                member.external_attr = 0o644 << 16
        publish(folder, last=path.name)
