"""The algorithm `geoflood:run`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingOutputFile,
    QgsProcessingOutputMultipleLayers,
    QgsProcessingOutputNumber,
    QgsProcessingOutputRasterLayer,
    QgsProcessingOutputVectorLayer,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterRasterLayer,
)
from qgis.PyQt.QtCore import QTimer

from .child import run_geoflood
from .parameters import DECLARED, definition, file_of, flags

_FILES = DECLARED["files"] | {
    "layer_file": "All layers over a hillshade (.qlr)",
    "summary": "Summary (.json)",
}


class Run(QgsProcessingAlgorithm):
    def name(self) -> str:
        return "run"

    def displayName(self) -> str:
        return "Flood a DEM: puddles, rivers and flow directions"

    def tags(self) -> list[str]:
        return ["fill", "sinks", "depressions", "flow", "accumulation", "hydrology", "puddles"]

    def shortHelpString(self) -> str:
        return (
            "Fills every hollow of a DEM with rain, and finds where the excess runs: the filled "
            "surface, the water depth, flow directions and weights, flow accumulation, and each "
            "puddle with its volume and spill point. With a rain, it also shows where that much "
            "water stands and runs.\n\n"
            "The results are named after the DEM's file. The folder also gets a .qlr file, which "
            "loads them all over a hillshade."
        )

    def createInstance(self) -> Run:
        return Run()

    def initAlgorithm(self, configuration: Any = None) -> None:
        dem = QgsProcessingParameterRasterLayer("INPUT", "DEM")
        dem.setHelp("A raster of heights. It must be a file on this computer.")
        folder = QgsProcessingParameterFolderDestination("OUTPUT", "Folder for the results")
        folder.setHelp("It is made if it does not exist.")
        for parameter in (dem, *map(definition, DECLARED["options"]), folder):
            self.addParameter(parameter)
        for layer in DECLARED["layers"]:
            kind = (
                QgsProcessingOutputVectorLayer
                if layer.get("vector")
                else QgsProcessingOutputRasterLayer
            )
            kind = QgsProcessingOutputMultipleLayers if layer.get("several") else kind
            self.addOutput(kind(layer["name"].upper(), layer["title"]))
        for name, title in _FILES.items():
            self.addOutput(QgsProcessingOutputFile(name.upper(), title))
        self.addOutput(QgsProcessingOutputNumber("VOLUME_M3", "Stored volume in cubic metres"))

    def processAlgorithm(
        self, values: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        dem = self.parameterAsRasterLayer(values, "INPUT", context)
        if dem is None:
            raise QgsProcessingException(self.invalidRasterError(values, "INPUT"))
        folder = Path(self.parameterAsFileOutput(values, "OUTPUT", context)).absolute()
        arguments = [f"--out-dir={folder}", *flags(self, values, context), "--", file_of(dem)]
        summary = run_geoflood(arguments, feedback)
        if summary is None:
            return {}

        results = {name.upper(): path for name, path in summary["outputs"].items()}
        for name in summary["files"]:
            if name.endswith(".qlr"):
                results["LAYER_FILE"] = str(folder / name)
        stem = _stem(summary)
        results["SUMMARY"] = str(folder / f"{stem}_summary.json")
        results |= _load_when_done(summary, stem, context)
        return results | {"OUTPUT": str(folder), "VOLUME_M3": summary["stats"]["volume_m3"]}


def _stem(summary: dict[str, Any]) -> str:
    output, path = next(iter(summary["outputs"].items()))
    return Path(path).stem.removesuffix(f"_{output}")


def _load_when_done(summary: dict[str, Any], stem: str, context: Any) -> dict[str, Any]:
    """Returns each layer's source, or its several."""
    made, files, results = summary["options"]["outputs"], summary["outputs"], {}
    layers = [layer for layer in DECLARED["layers"] if layer["output"] in made]
    layers = [
        each for each in layers if "vector" not in each or stem + each["style"] in summary["files"]
    ]
    # With no hillshade below it, the filled surface would only hide the user's own map.
    shown = [each for each in layers if each["shown"] and each["name"] != "filled"]
    shown = [each for each in shown if not {*made} & {*each["hidden_by"]}] or layers[-1:]
    for layer in layers:
        name = layer["name"]
        if layer.get("several"):
            sources = {key[len(name) + 1 :]: files[key] for key in files if key.startswith(name)}
        else:
            sources = {"": files[layer["output"]] + f"|layername={name}" * ("vector" in layer)}
        results[name.upper()] = sources.get("") or list(sources.values())
        for label, source in sources.items():
            title = f"{layer['title']} {label}".strip() + f": {stem}"
            details = QgsProcessingContext.LayerDetails(title, context.project(), name.upper())
            details.forceName = True
            details.groupName, details.layerSortKey = stem, layer["place"]  # from QGIS 3.32
            details.setPostProcessor(_Styler.create(layer in shown and label == [*sources][-1]))
            context.addLayerToLoadOnCompletion(source, details)
    return results


class _Styler(QgsProcessingLayerPostProcessorInterface):
    """Processing ignores the style beside a file until it is asked to load it."""

    _alive: list[_Styler] = []  # noqa: RUF012 (or Python would collect them before QGIS calls)
    shown = True

    @classmethod
    def create(cls, shown: bool) -> _Styler:
        styler = cls()
        styler.shown = shown
        cls._alive.append(styler)
        return styler

    def postProcessLayer(
        self, layer: Any, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        layer.loadDefaultStyle()
        project, layer_id = context.project(), layer.id()

        def hide() -> None:
            entry = project.layerTreeRoot().findLayer(layer_id)
            if entry is not None:
                entry.setItemVisibilityChecked(False)

        if project is not None and not self.shown:
            QTimer.singleShot(0, hide)  # the layer may not be in the panel yet
