"""Find a Python outside QGIS's process, and its pip, and say how to start it."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .child import last_line
from .declared import FOLDER

_VERSION = "import sys; print(*sys.version_info[:2], sys.maxsize > 2**32)"
_OWN_PIP = """
import glob, importlib.util, os, sysconfig
installed = importlib.util.find_spec("pip")
bundled = os.path.join(sysconfig.get_path("stdlib"), "ensurepip", "_bundled")
folders = sysconfig.get_config_var("WHEEL_PKG_DIR") or bundled, bundled
wheels = [w for f in folders for w in glob.glob(os.path.join(glob.escape(f), "pip-*.whl"))]
print(os.path.dirname(installed.origin) if installed else os.path.join(wheels[0], "pip"))
"""
# -S skips sitecustomize, without which OSGeo4W's Python finds neither SQLite nor OpenSSL.
_SITECUSTOMIZE = (
    "import importlib.machinery as m, runpy, site; "
    "hook = m.PathFinder.find_spec('sitecustomize', site.getsitepackages()); "
    "hook and runpy.run_path(hook.origin); "
)
_MINORS = (13, 12, 11, 14)  # Intel Macs lack numba for 3.14
_MAC_FOLDERS = (
    *(f"/Library/Frameworks/Python.framework/Versions/3.{minor}/bin" for minor in _MINORS),
    "/opt/homebrew/bin",
    "/usr/local/bin",
    "/opt/local/bin",
)


class Engine(NamedTuple):
    """A Python interpreter, and the folder of its libraries."""

    python: str
    packages: Path | None = None  # where it is not the Python's own

    def command(self, script: str) -> list[str]:
        """Return the command line that runs a script."""
        # -S leaves out the packages of QGIS's Python, and -P those of the working folder.
        if self.packages:
            return [self.python, "-P", "-S", "-c", _SITECUSTOMIZE + script]
        return [self.python, "-P", "-c", script]

    @property
    def environment(self) -> dict[str, str]:
        """The variables that put geoflood and the libraries on its path."""
        folders = [FOLDER / "engine", *([self.packages] if self.packages else [])]
        return {"PYTHONPATH": os.pathsep.join(map(str, folders))}

    def prints_true(self, script: str) -> bool:
        """Return whether a script prints True."""
        return last_line(self.command(script), self.environment) == "True"


def version_of(python: str) -> str:
    """Return a Python's major and minor version and whether it has 64 bits, or "" if it fails."""
    return last_line([python, "-c", _VERSION], {})


def is_suitable(python: str, least: list[int]) -> bool:
    """Return whether a Python starts, has 64 bits and has at least this version."""
    *version, is_64_bit = version_of(python).split() or [""]
    return is_64_bit == "True" and list(map(int, version)) >= least


def own_pip(python: str) -> str:
    """Return the pip that a Python has installed or bundled, or "" if it has none."""
    return last_line([python, "-P", "-c", _OWN_PIP], {})


def pythons() -> list[str]:
    """Return the interpreters to try, in order: QGIS's own first, but on macOS last."""
    found = [str(file) for file in (*_of_qgis(), *_others()) if os.path.isfile(file)]
    if sys.platform == "darwin":
        # macOS lets the Python in a signed app load only libraries with the same signature.
        found.sort(key=lambda python: ".app/Contents/" in python)
        # Apple's is old, and asks to install Xcode when it is started.
        found = [python for python in found if python != "/usr/bin/python3"]
    return list(dict.fromkeys(found))


def _of_qgis() -> Iterator[Path]:
    """Yield the places of QGIS's Python. `sys.executable` may be QGIS itself."""
    own = f"python{sys.version_info[0]}.{sys.version_info[1]}"
    for folder in (Path(sys.base_exec_prefix), Path(sys.executable).parent):
        # In QGIS.app, only the script `python` sets the PYTHONHOME that the others need.
        for name in (own, "python3", "python.exe", "python"):
            yield from (folder / name, folder / "bin" / name)


def _others() -> Iterator[Path]:
    folders = [*filter(None, os.get_exec_path()), *_MAC_FOLDERS]
    for name in (*(f"python3.{minor}" for minor in _MINORS), "python3", "python", "python.exe"):
        yield from (Path(folder, name) for folder in folders)
    for variable, pattern in (
        ("LOCALAPPDATA", "Programs/Python/Python3*/python.exe"),
        ("PROGRAMFILES", "Python3*/python.exe"),
    ):
        if folder := os.environ.get(variable):
            yield from sorted(Path(folder).glob(pattern), reverse=True)
