"""Find or install the engine: a Python with the libraries. geoflood itself is in the plugin."""

from __future__ import annotations

import json
import os
import re
import shutil
from pathlib import Path

from processing.core.ProcessingConfig import ProcessingConfig
from qgis.core import QgsApplication, QgsProcessingException, QgsProcessingFeedback

from .child import follow
from .declared import DECLARED, FOLDER
from .network import proxy_variables
from .pythons import Engine, is_suitable, own_pip, pythons, version_of

SETTING = "GEOFLOOD_PYTHON"
HOW_TO_INSTALL = "Run Processing Toolbox > geoflood > Install the engine"

_SETTINGS = "Settings > Options > Processing > Providers > geoflood"
_HAS_LIBRARIES = (
    "from importlib.util import find_spec; "
    "print(all(map(find_spec, ('dask', 'isal', 'numba', 'rasterio'))))"
)
_IMPORTS = (
    "import geoflood, pkgutil; [__import__(module.name) for module in "
    "pkgutil.walk_packages(geoflood.__path__, 'geoflood.') if '.plugin' not in module.name]"
)
_OTHER_PYTHON = "Install Python 3.13 from python.org, and give it as the other Python."
_PIP_FAULTS = {
    r"No space left|not enough space": "The disk is full; installing needs about 2 GB.",
    r"CERTIFICATE_VERIFY|SSLError": (
        "The package index's certificate was refused; ask for your network's certificate file, and "
        "name it in the variable PIP_CERT."
    ),
    r"Retrying|Connection|ProxyError|timed out": (
        "The package index cannot be reached. Check the network, and the proxy under Settings > "
        "Options > Network; or give a folder of packages that were downloaded elsewhere."
    ),
    r"No matching distribution": (
        f"The package index lacks a library for this Python, which may be too new. {_OTHER_PYTHON}"
    ),
    r"": "The installation failed; the log above says why.",
}


def home() -> Path:
    """Return the engine's folder. It is outside the plugin's, so that it outlives an update."""
    return Path(QgsApplication.qgisSettingsDirPath()) / "geoflood"


def _record() -> dict[str, object]:
    try:
        return dict(json.loads((home() / "engine.json").read_text("ascii")))
    except (OSError, ValueError):
        return {}


def candidates() -> list[Engine]:
    """Return the engines to try: the chosen one, or else the installed and the zip's maker."""
    if chosen := ProcessingConfig.getSetting(SETTING):
        return [Engine(chosen)]
    installed = [Engine(str(_record()["python"]), home() / "packages")] if _record() else []
    maker = Engine(json.loads((FOLDER / "interpreter.json").read_text("ascii")))
    return [engine for engine in (*installed, maker) if os.path.isfile(engine.python)]


def find(feedback: QgsProcessingFeedback) -> Engine | None:
    """Return a working engine, or None if the user cancelled its update."""
    for engine in candidates():
        if engine.packages and not _is_current(engine.python):
            feedback.pushInfo("The plugin or Python has changed, so the engine is updated first.")
            return install(feedback, _suitable([engine.python, *pythons()]))
        if engine.prints_true(_HAS_LIBRARIES):
            return engine
    if chosen := ProcessingConfig.getSetting(SETTING):
        raise QgsProcessingException(
            f"geoflood was not found with {chosen}. Choose another Python under {_SETTINGS}, or "
            "empty that field to use the plugin's own engine."
        )
    raise QgsProcessingException(f"geoflood needs its engine. {HOW_TO_INSTALL} (geoflood:install).")


def _is_current(python: str) -> bool:
    return _record() == _record_for(python)


def _record_for(python: str) -> dict[str, object]:
    version = version_of(python)
    return {"python": python, "version": version, "requirements": DECLARED["requirements"]}


def install(
    feedback: QgsProcessingFeedback, python: str = "", downloads: str = ""
) -> Engine | None:
    """Install the engine, or return None on Cancel. An old one stays until the new one works."""
    python, draft = _suitable([python] if python else pythons()), home() / "draft"
    shutil.rmtree(draft, ignore_errors=True)
    try:
        (draft / "temporary").mkdir(parents=True)
        feedback.pushInfo(f"Installing the libraries for {python} into {home()}.")
        if not _run_pip(python, draft, downloads, feedback):
            return None
        feedback.setProgressText("Trying the engine")
        trial = Engine(python, draft / "packages")
        line = trial.command(_IMPORTS)
        failed = follow(line, trial.environment, feedback, feedback.pushConsoleInfo)
        if feedback.isCanceled():
            return None
        if failed:
            raise QgsProcessingException(
                f"The downloaded libraries do not work with {python}, as the log above shows. "
                + _OTHER_PYTHON
            )
        if (home() / "packages").exists():
            (home() / "packages").rename(draft / "old")
        (draft / "packages").rename(home() / "packages")
        (home() / "engine.json").write_text(json.dumps(_record_for(python)), "ascii")
    except OSError as error:
        raise QgsProcessingException(f"Cannot write into {home()} ({error.strerror}).") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    feedback.setProgress(100)
    return Engine(python, home() / "packages")


def _run_pip(python: str, draft: Path, downloads: str, feedback: QgsProcessingFeedback) -> bool:
    """Install into a plain folder, which needs neither `venv` nor write access to QGIS."""
    carried = FOLDER / "pip.zip"
    # A Python's own pip is made for its version, and on Windows it has the launchers.
    pip = own_pip(python) or (str(carried / "pip") if carried.exists() else "")
    if not pip:
        raise QgsProcessingException(
            f"{python} has no pip. Install the package python3-pip, or give another Python."
        )
    line = [python, pip, "install", f"--target={draft / 'packages'}"]
    line += ["--only-binary=:all:", "--no-input", "--progress-bar=off", "--retries=2"]
    line += ["--no-warn-conflicts", "--disable-pip-version-check", "--no-user"]
    line += ["--no-index", f"--find-links={downloads}"] if downloads else []
    settings = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(draft / "temporary"))
    settings |= {"PIP_REQUIRE_VIRTUALENV": "0", "PIP_ROOT_USER_ACTION": "ignore"}
    settings |= proxy_variables(with_socks=False)
    if is_suitable(python, [3, 15]):  # where an old pip's default reader of metadata fails
        settings["_PIP_USE_IMPORTLIB_METADATA"] = "0"
    log_lines, collected, expected = [], 0, 3 * len(DECLARED["requirements"])

    def on_line(text: str) -> None:
        nonlocal collected
        log_lines.append(text)
        feedback.pushConsoleInfo(text)
        collected += text.startswith("Collecting")
        if text.startswith(("Collecting", "Installing collected")):
            unpacking = text.startswith("Installing")
            feedback.setProgressText("Unpacking" if unpacking else "Downloading")
            feedback.setProgress(75 if unpacking else 70 * min(collected / expected, 1))

    failed = follow([*line, *DECLARED["requirements"]], settings, feedback, on_line)
    if failed and not feedback.isCanceled():
        log = "\n".join(log_lines)
        if downloads and "No matching distribution" in log:
            raise QgsProcessingException(f"{downloads} lacks a package for {python}; see the log.")
        raise QgsProcessingException(next(v for k, v in _PIP_FAULTS.items() if re.search(k, log)))
    return not feedback.isCanceled()


def _suitable(found: list[str]) -> str:
    """Return the first of these Pythons that the engine can use."""
    least = DECLARED["python"]
    for python in found:
        if is_suitable(python, least):
            return python
    raise QgsProcessingException(
        f"The engine needs a 64-bit Python {least[0]}.{least[1]} or later, and found none"
        f"{' at ' * bool(found)}{', '.join(found)}. Update QGIS, or install Python from "
        "python.org, which needs no administrator, and run this again."
    )
