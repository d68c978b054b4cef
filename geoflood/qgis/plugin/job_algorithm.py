"""The base class of the algorithms that run geoflood."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputFile,
    QgsProcessingOutputHtml,
    QgsProcessingOutputMultipleLayers,
    QgsProcessingOutputNumber,
    QgsProcessingOutputRasterLayer,
    QgsProcessingOutputVectorLayer,
)

from .arguments import Arguments
from .declared import DECLARED
from .fields import OPTIONS, USUAL_OUTPUTS, Field, asked_for, with_pickers
from .job import run_geoflood
from .layers import source_of
from .loading import Map, groups_files, load_when_done, remove_group, remove_hillshades
from .parameters import RasterLayer, definition, results_folder

_FILES = DECLARED["files"] | {
    "layer_file": "All layers over a hillshade (.qlr)",
    "summary": "Summary (.json)",
}
_OF_ASSETS = ("assets: ", "wet: ", "first wet: ")


class JobAlgorithm(QgsProcessingAlgorithm):
    """An algorithm that turns its fields into a command line, and loads the results."""

    def options(self) -> list[Field]:
        """Return the fields of the dialog's options."""
        return list(OPTIONS.values())

    def fields(self) -> list[Field]:
        """Return all the dialog's fields."""
        return list(with_pickers(self.options()))

    def outputs(self, given: set[str]) -> list[str]:
        """Return the outputs to make when these options are given, unless the user chose."""
        return [*USUAL_OUTPUTS, *asked_for(given)]

    def possible_outputs(self) -> list[str]:
        """Return every output that the algorithm can make."""
        return list(OPTIONS["outputs"]["choices"])

    def createInstance(self) -> JobAlgorithm:
        return type(self)()

    def initAlgorithm(self, configuration: Any = None) -> None:
        dem = RasterLayer("INPUT", "Terrain (a DEM)")
        dem.setHelp("A raster of heights, from a file or a server.")
        for parameter in (dem, *map(definition, self.fields()), results_folder()):
            self.addParameter(parameter)

        made = self.possible_outputs()
        for layer in (each for each in DECLARED["layers"] if each["output"] in made):
            kind = (
                QgsProcessingOutputVectorLayer
                if layer.get("vector")
                else QgsProcessingOutputRasterLayer
            )
            kind = QgsProcessingOutputMultipleLayers if layer.get("several") else kind
            self.addOutput(kind(layer["name"].upper(), layer["title"]))
        for name, title in _FILES.items():
            if name not in DECLARED["files"] or name.removesuffix("_csv") in made:
                # Processing lists an HTML output in its results viewer.
                kind = QgsProcessingOutputHtml if name == "report" else QgsProcessingOutputFile
                self.addOutput(kind(name.upper(), title))
        self.addOutput(QgsProcessingOutputNumber("VOLUME_M3", "Stored volume in cubic metres"))

    def prepareAlgorithm(
        self, values: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        """On Windows, remove the layers of the files to replace, since open files are locked."""
        project, dem = context.project(), self.parameterAsRasterLayer(values, "INPUT", context)
        replaces = self.parameterAsBoolean(values, "OVERWRITE", context)
        if sys.platform == "win32" and replaces and project is not None and dem is not None:
            folder = Path(self.parameterAsFileOutput(values, "OUTPUT", context)).absolute()
            name = Path(source_of(dem).file).name
            for file in map(Path, groups_files(project)):
                if file.parent.resolve() == folder.resolve() and name.startswith(f"{file.stem}."):
                    remove_group(project, str(file))
                    remove_hillshades(project, file)
        return True

    def processAlgorithm(
        self, values: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        self._results: dict[str, Any] = {}
        folder = Path(self.parameterAsFileOutput(values, "OUTPUT", context)).absolute()
        with tempfile.TemporaryDirectory() as scratch:
            arguments = Arguments(self, values, context, feedback, Path(scratch))
            line = ["run", f"--out-dir={folder}", *arguments.line()]
            finished = run_geoflood(
                line, arguments.credentials, arguments.reworded, Path(scratch), feedback
            )
        if finished is not None:
            self._results = _results_of(finished.summary, folder)
            self._map = Map(
                self._results.get("LAYER_FILE", ""),
                any_layer=next(iter(finished.summary["outputs"].values())),
                dem=arguments.dem.source(),
                answer=[line for line in finished.log if line.startswith(_OF_ASSETS)],
            )
        return self._results

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        if "LAYER_FILE" in self._results:
            load_when_done(self._map, context)
        return self._results


def _results_of(summary: dict[str, Any], folder: Path) -> dict[str, Any]:
    files = summary["outputs"]
    output, path = next(iter(files.items()))
    stem = Path(path).stem.removesuffix(f"_{output}")
    results = {name.upper(): path for name, path in files.items()}
    for layer in DECLARED["layers"]:
        name = layer["name"]
        if layer.get("several") and layer["output"] in summary["options"]["outputs"]:
            results[name.upper()] = [files[key] for key in files if key.startswith(name)]
        elif layer.get("vector") and stem + layer["style"] in summary["files"]:
            results[name.upper()] = f"{files[layer['output']]}|layername={name}"
    if f"{stem}.qlr" in summary["files"]:
        results["LAYER_FILE"] = str(folder / f"{stem}.qlr")
    results["SUMMARY"] = str(folder / f"{stem}_summary.json")
    return results | {"OUTPUT": str(folder), "VOLUME_M3": summary["stats"]["volume_m3"]}
