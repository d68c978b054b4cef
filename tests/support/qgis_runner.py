"""Run scripts in a real QGIS.

GEOFLOOD_QGIS_PYTHON and GEOFLOOD_QGIS_PROCESS choose another QGIS than the system's. With
GEOFLOOD_REQUIRE_QGIS set, a missing QGIS fails the tests.
"""

import json
import os
import shutil

from terrain import ROOT

PYTHON = os.environ.get("GEOFLOOD_QGIS_PYTHON", "/usr/bin/python3")
PROCESS = (
    os.environ.get("GEOFLOOD_QGIS_PROCESS") or shutil.which("qgis_process.bin") or "qgis_process"
)


def script(qgis, name, *arguments):
    result = qgis(PYTHON, ROOT / "tests/qgis/in_qgis" / name, *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])
