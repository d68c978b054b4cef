"""Run a command of geoflood, and show its progress and messages in the dialog."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from . import engine
from .child import follow
from .network import proxy_variables

_MAIN = "from geoflood.__main__ import main; main()"
_PROGRESS = re.compile(r"progress (\d+)/(\d+) (.*)")
_ALIGNED = re.compile(r"^ {2,4}(\S.{0,12}?) {2,}")  # a label, whose padding the log drops


class Finished(NamedTuple):
    """A command that has succeeded."""

    summary: dict[str, Any]
    log: list[str]  # what it printed, without progress and warnings


def run_geoflood(
    arguments: list[str],
    credentials: dict[str, str],
    in_the_dialogs_words: Callable[[str], str],
    scratch: Path,
    feedback: QgsProcessingFeedback,
) -> Finished | None:
    """Run the command that `arguments` starts with. Return None if the user cancelled."""
    if (found := engine.find(feedback)) is None:
        return None
    summary: dict[str, Any] = {}
    log: list[str] = []
    errors, stages, stop_file = [], [""], scratch / "stop"

    def on_line(line: str) -> None:
        if progress := _PROGRESS.fullmatch(line):
            if progress[3] != stages[-1]:
                stages.append(progress[3])
                feedback.setProgressText(progress[3])
            feedback.setProgress(100 * int(progress[1]) / (int(progress[2]) or float("inf")))
        elif line.startswith('{"format"'):
            summary.update(json.loads(line))
        elif line.startswith("Error: "):
            errors.append(in_the_dialogs_words(line.removeprefix("Error: ")))
        elif line.startswith("Warning: "):
            feedback.pushWarning(in_the_dialogs_words(line.removeprefix("Warning: ")))
        else:
            line = in_the_dialogs_words(_ALIGNED.sub(r"\1: ", line))
            feedback.pushConsoleInfo(line)
            log.append(line)

    settings = proxy_variables(with_socks=True) | credentials | found.environment
    settings |= {"GEOFLOOD_PROGRESS": "lines", "GEOFLOOD_STOP_FILE": str(stop_file)}
    line = [*found.command(_MAIN), arguments[0], "--json", *arguments[1:]]
    status = follow(line, settings, feedback, on_line, stop_file.touch)
    if feedback.isCanceled():
        return None
    if status or not summary:
        died = f"geoflood ended with status {status}; see the log above."
        raise QgsProcessingException(" ".join(errors) or died)
    return Finished(summary, log)
