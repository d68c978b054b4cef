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
    QgsProcessingOutputNumber,
    QgsProcessingOutputRasterLayer,
    QgsProcessingOutputVectorLayer,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterRasterLayer,
)
from qgis.PyQt.QtCore import QTimer

from .child import run_geoflood
from .parameters import OPTIONS, definition, file_of, flags

# From the bottom of the map up.
_LAYERS = {
    "FILLED": ("Filled surface", QgsProcessingOutputRasterLayer),
    "DROP_TOTAL": ("Drop total", QgsProcessingOutputRasterLayer),
    "WEIGHTS": ("Flow weights", QgsProcessingOutputRasterLayer),
    "SINKS": ("Flow direction (sink neighbour, D8 codes)", QgsProcessingOutputRasterLayer),
    "DEPTH": ("Water depth", QgsProcessingOutputRasterLayer),
    "ACCUMULATION": ("Flow accumulation", QgsProcessingOutputRasterLayer),
    "PUDDLES": ("Puddles", QgsProcessingOutputVectorLayer),
    "SPILL_POINTS": ("Spill points", QgsProcessingOutputVectorLayer),
}
_OTHERS = {
    "PUDDLES_CSV": ("Puddle table", QgsProcessingOutputFile),
    "PREVIEW": ("Preview picture", QgsProcessingOutputFile),
    "LAYER_FILE": ("All layers over a hillshade (.qlr)", QgsProcessingOutputFile),
    "SUMMARY": ("Summary (.json)", QgsProcessingOutputFile),
    "VOLUME_M3": ("Stored volume in cubic metres", QgsProcessingOutputNumber),
}
_MOST_USEFUL = {"DEPTH", "ACCUMULATION"}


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
            "puddle with its volume and spill point.\n\n"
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
        for parameter in (dem, *map(definition, OPTIONS), folder):
            self.addParameter(parameter)
        for name, (label, kind) in (_LAYERS | _OTHERS).items():
            self.addOutput(kind(name, label))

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
        if "PUDDLES" in results:
            results["SPILL_POINTS"] = f"{results['PUDDLES']}|layername=spill_points"
            results["PUDDLES"] += "|layername=puddles"
        for name in summary["files"]:
            if name.endswith(".qlr"):
                results["LAYER_FILE"] = str(folder / name)
        stem = _stem(summary)
        results["SUMMARY"] = str(folder / f"{stem}_summary.json")
        _load_when_done(results, stem, context)
        return results | {"OUTPUT": str(folder), "VOLUME_M3": summary["stats"]["volume_m3"]}


def _stem(summary: dict[str, Any]) -> str:
    output, path = next(iter(summary["outputs"].items()))
    return Path(path).stem.removesuffix(f"_{output}")


def _load_when_done(results: dict[str, str], stem: str, context: QgsProcessingContext) -> None:
    layers = [name for name in _LAYERS if name in results]
    shown = _MOST_USEFUL.intersection(layers) or layers[-2:]
    for place, name in enumerate(layers):
        title = f"{_LAYERS[name][0]}: {stem}"
        details = QgsProcessingContext.LayerDetails(title, context.project(), name)
        details.forceName = True
        details.groupName, details.layerSortKey = stem, place  # heeded from QGIS 3.32
        details.setPostProcessor(_Styler.create(shown=name in shown))
        context.addLayerToLoadOnCompletion(results[name], details)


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
