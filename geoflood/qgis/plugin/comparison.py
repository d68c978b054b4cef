"""The algorithm that compares two runs, before and after a measure."""

from __future__ import annotations

import json
import sys
import tempfile
import threading
from functools import partial
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputFile,
    QgsProcessingOutputHtml,
    QgsProcessingOutputMultipleLayers,
    QgsProcessingOutputVectorLayer,
    QgsProcessingParameterFile,
    QgsProject,
)

from .fields import OPTIONS
from .job import run_geoflood
from .loading import Map, groups_files, load_when_done, remove_group
from .messages import with_field_names
from .parameters import definition, results_folder

_SIDES = {"BEFORE": "Results before the measure", "AFTER": "Results after the measure"}
_OVERWRITE = OPTIONS["overwrite"] | {
    "label": "Replace an earlier comparison in the folder",
    "default": True,
    "dialog": "advanced",
}
_SUMMARY, _LAYER_FILE = "_summary.json", "_comparison.qlr"


class Compare(QgsProcessingAlgorithm):
    """`geoflood compare`, which loads its map and shows its report."""

    def name(self) -> str:
        return "compare"

    def displayName(self) -> str:
        return "Does my measure help?"

    def tags(self) -> list[str]:
        return ["compare", "before", "after", "change", "difference", "afflux", "measure", "flood"]

    def shortHelpString(self) -> str:
        return (
            "<p>Compares two runs on one terrain, such as without and with a dike. You get the "
            "change of the water's depth, and each asset's outcome: <b>saved</b> is wet before "
            "and not after, and <b>harmed</b> is the reverse.</p>"
            "<p><b>First ask the same question twice</b>, with the same rain or sea and the same "
            "assets, into two folders. The two topmost results on the map are filled in here, "
            "with the upper one as after.</p>"
        )

    def createInstance(self) -> Compare:
        return Compare()

    def initAlgorithm(self, configuration: Any = None) -> None:
        files, on_the_map = QgsProcessingParameterFile, _last_two_jobs()
        for name, label in _SIDES.items():
            side = files(name, label, files.Behavior.Folder)
            side.setHelp(f"The folder of a run. If it holds several, add the file NAME{_SUMMARY}.")
            side.setGuiDefaultValueOverride(on_the_map.get(name))
            self.addParameter(side)
        for parameter in (definition(_OVERWRITE), definition(OPTIONS["memory"]), results_folder()):
            self.addParameter(parameter)
        for output in (
            QgsProcessingOutputMultipleLayers("DEPTH_CHANGE", "Depth change"),
            QgsProcessingOutputVectorLayer("EXPOSURE_CHANGE", "Exposure change"),
            QgsProcessingOutputFile("EXPOSURE_CHANGE_CSV", "Exposure change (.csv)"),
            QgsProcessingOutputHtml("REPORT", "Before and after"),
            QgsProcessingOutputFile("LAYER_FILE", "All layers over a hillshade (.qlr)"),
            QgsProcessingOutputFile("SUMMARY", "Summary (.json)"),
        ):
            self.addOutput(output)

    def prepareAlgorithm(
        self, values: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        """On Windows, remove the layers of the files to replace, since open files are locked."""
        project, replaces = context.project(), self.parameterAsBoolean(values, "OVERWRITE", context)
        if sys.platform == "win32" and replaces and project is not None:
            folder = Path(self.parameterAsFileOutput(values, "OUTPUT", context))
            after = Path(self.parameterAsFile(values, "AFTER", context))
            for summary in after.glob(f"*{_SUMMARY}") if after.is_dir() else [after]:
                stem = summary.name.removesuffix(_SUMMARY)
                remove_group(project, str(folder / f"{stem}{_LAYER_FILE}"))
        return True

    def processAlgorithm(
        self, values: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        self._results: dict[str, Any] = {}
        folder = Path(self.parameterAsFileOutput(values, "OUTPUT", context)).absolute()
        line = ["compare", f"--out-dir={folder}"]
        if self.parameterAsBoolean(values, "OVERWRITE", context):
            line.append("--overwrite")
        if memory := self.parameterAsString(values, "MEMORY", context):
            line.append(f"--memory={memory}")
        line += [str(Path(self.parameterAsFile(values, n, context)).absolute()) for n in _SIDES]
        reworded = partial(with_field_names, fields=[*OPTIONS.values(), _OVERWRITE])
        with tempfile.TemporaryDirectory() as scratch:
            finished = run_geoflood(line, {}, reworded, Path(scratch), feedback)
        if finished is not None:
            self._results = _results_of(finished.summary) | {"OUTPUT": str(folder)}
            self._map = _map_of(*finished)
        return self._results

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        if self._results:
            load_when_done(self._map, context)
        return self._results


def _last_two_jobs() -> dict[str, str]:
    """Return the summaries of the two topmost results on the map, which may be hard to find."""
    if threading.current_thread() is not threading.main_thread():  # as in a running model
        return {}
    files = (each.removesuffix(".qlr") + _SUMMARY for each in groups_files(QgsProject.instance()))
    found = [file for file in files if Path(file).is_file()]
    return {"AFTER": found[0], "BEFORE": found[1]} if len(found) > 1 else {}


def _results_of(summary: dict[str, Any]) -> dict[str, Any]:
    files = summary["outputs"]
    results = {key.upper(): path for key, path in files.items() if not path.endswith(".tif")}
    return results | {"DEPTH_CHANGE": [path for path in files.values() if path.endswith(".tif")]}


def _map_of(summary: dict[str, Any], log: list[str]) -> Map:
    files = summary["outputs"]
    inputs = json.loads(Path(summary["after"]).read_bytes())["inputs"]
    figures = dropwhile(lambda line: not line.startswith("wet means"), log)
    return Map(
        files["layer_file"],
        any_layer=next(path for path in files.values() if path.endswith((".tif", ".gpkg"))),
        dem=inputs[0]["path"] if inputs else "",
        answer=list(takewhile(lambda line: not line.startswith("files written"), figures)),
        hides=tuple(summary[side].removesuffix(_SUMMARY) + ".qlr" for side in ("before", "after")),
    )
