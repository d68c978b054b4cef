"""Run a child process, pass on its output, and stop it on Cancel."""

from __future__ import annotations

import os
import queue
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qgis.core import QgsProcessingFeedback

# QGIS points these at its own Python, GDAL and PROJ.
_NOT_INHERITED = (
    "__PYVENV_LAUNCHER__",
    "PYTHONEXECUTABLE",
    "PYTHONHOME",
    "PYTHONPATH",
    "PROJ_LIB",
    "PROJ_DATA",
    "GDAL_DATA",
    "GDAL_DRIVER_PATH",
)
_POLL_SECONDS, _GRACE_SECONDS = 0.1, 5


def last_line(line: list[str], settings: dict[str, str]) -> str:
    """Run a command, and return its last line of output, or "" if it fails."""
    with suppress(OSError), _start(line, settings) as child:
        lines = child.communicate()[0].splitlines()
        return lines[-1].strip() if lines and not child.returncode else ""
    return ""


def follow(
    line: list[str],
    settings: dict[str, str],
    feedback: QgsProcessingFeedback,
    on_line: Callable[[str], None],
    ask_to_stop: Callable[[], None] | None = None,
) -> int:
    """Run a command, pass each line of its output to `on_line`, and return its exit status.

    The output is read on a thread, so that Cancel works while the command is silent.
    """
    lines: queue.Queue[str | None] = queue.Queue()
    with _start(line, settings) as child:

        def read() -> None:
            for text in child.stdout or ():
                lines.put(text.rstrip("\n"))
            lines.put(None)

        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        while not feedback.isCanceled():
            with suppress(queue.Empty):
                if (text := lines.get(timeout=_POLL_SECONDS)) is None:
                    return child.wait()
                on_line(text)
        (ask_to_stop or child.terminate)()
        try:
            child.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            child.kill()
        reader.join(_GRACE_SECONDS)
        return child.wait()


def _start(line: list[str], settings: dict[str, str]) -> subprocess.Popen[str]:
    environment = {name: text for name, text in os.environ.items() if name not in _NOT_INHERITED}
    return subprocess.Popen(
        line,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment | {"PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": "1"} | settings,
        encoding="utf-8",
        errors="replace",
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
