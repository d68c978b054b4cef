import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from qgis_runner import PROCESS, PYTHON
from terrain import command

import geoflood as gf


@pytest.fixture(scope="session")
def qgis(tmp_path_factory):
    """Runs a command in a QGIS with a profile of its own."""
    home = tmp_path_factory.mktemp("qgis")
    environment = os.environ | {
        "QT_QPA_PLATFORM": "offscreen",
        "QGIS_CUSTOM_CONFIG_PATH": str(home),
        "QGIS_PLUGINPATH": str(home / "plugins"),
        "XDG_CONFIG_HOME": str(home),
        "XDG_DATA_HOME": str(home),
        "PATH": f"{Path(PYTHON).parent}{os.pathsep}{os.environ['PATH']}",
    }

    def run(*line):
        options = {"capture_output": True, "text": True, "timeout": 200, "cwd": home}
        return subprocess.run(list(map(str, line)), env=environment, **options)

    if not (shutil.which(PYTHON) and run(PYTHON, "-c", "import qgis.core").returncode == 0):
        (pytest.fail if os.environ.get("GEOFLOOD_REQUIRE_QGIS") else pytest.skip)("needs QGIS")
    assert command("qgis-plugin", "-o", home / "geoflood.zip").returncode == 0
    with zipfile.ZipFile(home / "geoflood.zip") as archive:
        archive.extractall(home / "plugins")
    # The same code as in the zip, but with its kernels compiled already.
    shutil.rmtree(carried := home / "plugins/geoflood/engine/geoflood")
    carried.symlink_to(Path(gf.__file__).parent)
    run(PROCESS, "plugins", "enable", "geoflood")
    run.plugins = home / "plugins"
    return run
