"""Run geoflood as a child process, and pass on what it says."""

from __future__ import annotations

import json
import os
import queue
import re
import subprocess
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from processing.core.ProcessingConfig import ProcessingConfig
from qgis.core import QgsProcessingException, QgsProcessingFeedback

SETTING = "GEOFLOOD_PYTHON"

# QGIS points these at its own Python, GDAL and PROJ.
_NOT_INHERITED = (
    "PYTHONHOME",
    "PYTHONPATH",
    "PROJ_LIB",
    "PROJ_DATA",
    "GDAL_DATA",
    "GDAL_DRIVER_PATH",
)
_PROGRESS = re.compile(r"progress (\d+)/(\d+) (.*)")
_POLL_SECONDS, _GRACE_SECONDS = 0.1, 5


def remembered_interpreter() -> str:
    return str(json.loads(Path(__file__).with_name("interpreter.json").read_text("ascii")))


def run_geoflood(arguments: list[str], feedback: QgsProcessingFeedback) -> dict[str, Any] | None:
    """The summary of `geoflood run`, or None if the user cancelled."""
    python = ProcessingConfig.getSetting(SETTING) or remembered_interpreter()
    if not _has_geoflood(python):
        raise QgsProcessingException(
            f"geoflood was not found with {python}. Install it there, or choose a Python that has "
            "it under Settings > Options > Processing > Providers > geoflood."
        )
    summary, complaints, stage = None, [], None
    with _start(python, "run", "--json", *arguments) as child:
        for line in _lines(child, feedback):
            if progress := _PROGRESS.fullmatch(line):
                if progress[3] != stage:
                    stage = progress[3]
                    feedback.setProgressText(stage)
                feedback.setProgress(100 * int(progress[1]) / (int(progress[2]) or float("inf")))
            elif line.startswith('{"format"'):
                summary = json.loads(line)
            elif line.startswith("Error: "):
                complaints.append(line.removeprefix("Error: "))
            elif line.startswith("Warning: "):
                feedback.pushWarning(line.removeprefix("Warning: "))
            else:
                feedback.pushInfo(line)
    if feedback.isCanceled():
        return None
    if child.returncode or summary is None:
        died = f"geoflood ended with status {child.returncode}; see the log above."
        raise QgsProcessingException(" ".join(complaints) or died)
    return dict(summary)


def _has_geoflood(python: str) -> bool:
    with suppress(OSError), _start(python, "--version") as child:
        return "geoflood, version" in child.communicate()[0]
    return False


def _start(python: str, *arguments: str) -> subprocess.Popen[str]:
    environment = {name: text for name, text in os.environ.items() if name not in _NOT_INHERITED}
    return subprocess.Popen(
        [python, "-P", "-m", "geoflood", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment | {"GEOFLOOD_PROGRESS": "lines", "PYTHONIOENCODING": "utf-8"},
        encoding="utf-8",
        errors="replace",
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _lines(child: subprocess.Popen[str], feedback: QgsProcessingFeedback) -> Iterator[str]:
    """Read on a thread, so that Cancel works while the child is silent."""
    lines: queue.Queue[str | None] = queue.Queue()

    def read() -> None:
        for line in child.stdout or ():
            lines.put(line.rstrip("\n"))
        lines.put(None)

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    while not feedback.isCanceled():
        with suppress(queue.Empty):
            line = lines.get(timeout=_POLL_SECONDS)
            if line is None:
                return
            yield line
    child.terminate()  # it removes its temporary files
    try:
        child.wait(_GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        child.kill()
    reader.join(_GRACE_SECONDS)
