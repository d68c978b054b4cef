"""The plugin's zip, and how it finds and starts a Python, on stand-ins for QGIS's installers."""

import configparser
import importlib
import io
import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib.metadata import PathDistribution
from pathlib import Path

import pytest

from geoflood.io import libgdal
from geoflood.qgis import package

needs_a_shell = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a script")
# What QGIS's plugin repository requires, besides a licence and the addresses.
REQUIRED = {"name", "description", "version", "qgisminimumversion", "author", "about"}


@pytest.fixture(scope="module")
def zipped(tmp_path_factory):
    package.write_plugin(path := tmp_path_factory.mktemp("zip") / "geoflood.zip")
    return zipfile.Path(path, "geoflood/")


@pytest.fixture(scope="module")
def pythons(zipped, tmp_path_factory):
    """The plugin's module of that name, which needs no QGIS."""
    zipped.root.extractall(folder := tmp_path_factory.mktemp("plugins"))
    (folder / "geoflood").rename(folder / "unzipped_plugin")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return importlib.import_module("unzipped_plugin.pythons")


def metadata_of(plugin):
    parser = configparser.ConfigParser()
    parser.read_string((plugin / "metadata.txt").read_text("utf-8"))
    return dict(parser["general"])


def test_the_zip_suits_the_plugin_repository(zipped):
    declared = metadata_of(zipped)
    assert declared.keys() >= REQUIRED
    assert (zipped / declared["icon"]).read_bytes().startswith(b"\x89PNG")
    names = list(zipped.root.namelist())
    assert {name.partition("/")[0] for name in names} == {"geoflood"}
    assert Path(zipped.root.filename).stat().st_size < 25e6
    if (zipped / "pip.zip").exists():
        names += zipfile.ZipFile(io.BytesIO((zipped / "pip.zip").read_bytes())).namelist()
        assert {"pip/__main__.py", "LICENSE"} <= set(names)
    assert [name for name in names if name.endswith((".exe", ".pyc")) or ".." in name] == []


def test_the_licence_and_the_addresses_come_from_the_project(tmp_path, monkeypatch):
    (info := tmp_path / "geoflood-1.dist-info/licenses").mkdir(parents=True)
    (info / "LICENSE.txt").write_text("terms")
    (info.parent / "RECORD").write_text("geoflood-1.dist-info/licenses/LICENSE.txt,,")
    links = {"Homepage": "a%20b", "Repository": "code", "Issues": "bugs", "Changelog": "news"}
    lines = [f"Project-URL: {label}, https://example.org/{end}" for label, end in links.items()]
    (info.parent / "METADATA").write_text("\n".join([*lines, "Author-email: A <a@example.org>"]))
    monkeypatch.setattr(package, "distribution", lambda _: PathDistribution(info.parent))
    package.write_plugin(tmp_path / "geoflood.zip")
    plugin = zipfile.Path(tmp_path / "geoflood.zip", "geoflood/")
    assert (plugin / "LICENSE").read_text() == "terms"
    assert [metadata_of(plugin)[key] for key in ("homepage", "repository", "tracker", "email")] == [
        *(f"https://example.org/{end}" for end in ("a%20b", "code", "bugs")),
        "a@example.org",
    ]


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


@needs_a_shell
def test_the_engine_runs_sitecustomize_but_sees_no_package_of_qgis(pythons, tmp_path, monkeypatch):
    # A Python with its own site-packages, as OSGeo4W's.
    standard = Path(sysconfig.get_path("stdlib"))
    library = tmp_path / standard.relative_to(sys.base_prefix)
    (site := library / "site-packages").mkdir(parents=True)
    for each in set(standard.iterdir()) - {standard / site.name}:
        (library / each.name).symlink_to(each)
    (site / "sitecustomize.py").write_text("import os; os.environ['DLL_FOLDERS'] = 'added'")
    (site / "of_qgis.py").touch()
    python = script(tmp_path / "python", f'PYTHONHOME="{tmp_path}" exec "{sys.executable}" "$@"')
    monkeypatch.setenv("PYTHONEXECUTABLE", str(tmp_path / "bin/python3.exe"))

    engine = pythons.Engine(python, tmp_path / "packages")
    assert engine.prints_true("import os; print(os.environ['DLL_FOLDERS'] == 'added')")
    assert engine.prints_true("import importlib.util as u; print(u.find_spec('of_qgis') is None)")
    assert engine.prints_true("import os; print('PYTHONEXECUTABLE' not in os.environ)")


@needs_a_shell
def test_on_macos_the_python_of_qgis_is_found_but_comes_last(pythons, tmp_path, monkeypatch):
    app = tmp_path / "QGIS.app/Contents"
    script(app / "MacOS/python3.12", "exit 1")  # without its PYTHONHOME
    inside = script(app / "MacOS/python", "echo 3 12 True")
    outside = script(tmp_path / "homebrew/python3.13", "echo 3 13 True")
    script(tmp_path / "old/python3", "echo 3 9 True")
    monkeypatch.setattr(pythons, "_MAC_FOLDERS", [tmp_path / "old", tmp_path / "homebrew"])
    monkeypatch.setenv("PATH", str(app / "MacOS"))
    monkeypatch.setattr(sys, "executable", str(app / "MacOS/QGIS"))
    monkeypatch.setattr(sys, "base_exec_prefix", str(app / "Frameworks"))
    for platform, expected in (("darwin", [outside, inside]), ("linux", [inside, outside])):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", platform)
            found = pythons.pythons()
        assert [python for python in found if pythons.is_suitable(python, [3, 11])] == expected


def test_a_python_without_pip_uses_the_one_that_it_bundles(pythons, tmp_path):
    pytest.importorskip("ensurepip")
    venv.create(tmp_path, symlinks=os.name != "nt")
    python = str(tmp_path / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
    pip = pythons.own_pip(python)
    assert Path(pip).parent.suffix == ".whl"
    assert subprocess.check_output([python, pip, "--version"], text=True).startswith("pip ")


@pytest.mark.parametrize(
    ("named", "expected"),
    [
        (b"gdal.dll", "Library/bin/gdal.dll"),
        (b"GDAL310.dll", "bin/gdal310.dll"),
        (b"gdal.dll\0gdal-ca23.dll", "rasterio.libs/gdal-ca23.dll"),
    ],
)
def test_on_windows_gdal_is_the_library_that_rasterio_names(tmp_path, named, expected):
    (module := tmp_path / "_base.pyd").write_bytes(b"MZ\0python312.dll\0" + named + b"\0")
    loaded = ["rasterio/gdal_netCDF.dll", "pyogrio.libs/gdal-77ab.dll", "python312.dll"]
    loaded += ["Library/bin/gdal.dll", "bin/gdal310.dll", "rasterio.libs/gdal-ca23.dll"]
    assert libgdal._imported_gdal(str(module), loaded) == expected
