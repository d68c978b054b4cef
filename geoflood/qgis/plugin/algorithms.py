"""The algorithms in the Processing Toolbox."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputString,
    QgsProcessingParameterFile,
)

from . import engine
from .flooding import Flooding
from .parameters import OPTIONS

_CORRECTIONS = (
    "<p><b>If a lake stands behind a road</b>, the terrain lacks its culvert: give the culverts as "
    "lines, or cut through dams up to some length. More corrections are under Advanced.</p>"
)


def _fields(
    main: dict[str, str], advanced: dict[str, str], **changes: dict[str, Any]
) -> list[dict[str, Any]]:
    """Some options, each with a plain label, and then those that both jobs have."""
    main = main | {
        "culverts": "Culverts (lines)",
        "breach": "Cut through dams up to this long (m)",
        "extent": "Area to work on",
    }
    advanced = advanced | {
        "fill_voids": "Fill holes in the terrain's data",
        "walls": "Buildings and dikes",
        "wall_height": "Their height (3 m if not set)",
        "breach_depth": "Deepest cut (in height units)",
        "drains": "Drains, where water leaves the map",
        "closed": "The edge holds water (clipped DEMs)",
        "sea_level": "Sea level (in height units)",
        "z_unit": "Unit of the terrain's heights",
        "connectivity": "Neighbours of a cell",
        "overwrite": "Replace earlier results in the folder",
    }
    changes |= {"connectivity": {"default": 8}, "overwrite": {"default": True}}
    return [
        OPTIONS[name] | {"label": label, "dialog": part} | changes.get(name, {})
        for part, labels in (("main", main), ("advanced", advanced))
        for name, label in labels.items()
    ]


class Rain(Flooding):
    def name(self) -> str:
        return "rain"

    def displayName(self) -> str:
        return "Where does this rain stand?"

    def tags(self) -> list[str]:
        return ["rain", "cloudburst", "bluespot", "flood", "pluvial", "depressions", "puddles"]

    def shortHelpString(self) -> str:
        return (
            "<p>Lets a rain fall on the terrain. It runs downhill and fills the hollows, and a "
            "full one spills into the next.</p><p>The map shows how deep the water stands and "
            "where it ran. The layer Puddles has each hollow's volume, and the rain that fills "
            "it.</p>"
            f"<p>For several rains, separate them by commas: 30,80.</p>{_CORRECTIONS}"
            "<p>This is a screening: the rain has no duration, and the water no speed.</p>"
        )

    def options(self) -> list[dict[str, Any]]:
        main = {"rain": "Rain (mm)", "loss": "Of it, lost to soil and sewers (mm)"}
        advanced = {
            "min_depth": "Least puddle depth (in height units)",
            "min_area": "Least puddle area (m²)",
        }
        return _fields(main, advanced, rain={"required": True})

    def outputs(self, usual: list[str]) -> list[str]:
        return ["ground", "filled", "depth", "rain_depth", "rain_flow", "puddles"]


class Catchments(Flooding):
    def name(self) -> str:
        return "catchments"

    def displayName(self) -> str:
        return "What drains to this point?"

    def tags(self) -> list[str]:
        return ["catchment", "watershed", "basin", "streams", "rivers", "gauge", "pour point"]

    def shortHelpString(self) -> str:
        return (
            "<p>Finds the streams, and the catchment of each outlet: all the land that drains to "
            "it.</p><p>Click an outlet on the map with the … button, or choose a layer of points. "
            "Each moves to the nearest stream. With neither, each stream that leaves the terrain "
            f"gets a catchment.</p>{_CORRECTIONS}"
        )

    def options(self) -> list[dict[str, Any]]:
        main = {
            "outlet": "Outlet, clicked on the map",
            "outlets": "Outlets from a layer of points",
            "stream_area": "A stream drains at least (m², ha, km2)",
        }
        advanced = {"snap": "An outlet may move by (m)"}
        return _fields(
            main, advanced, outlets={"form": "features", "help": OPTIONS["outlet_points"]["help"]}
        )

    def outputs(self, usual: list[str]) -> list[str]:
        return ["filled", "streams", "catchments", *{"ground"} & {*usual}]


class Run(Flooding):
    def name(self) -> str:
        return "run"

    def displayName(self) -> str:
        return "Flood a DEM, with every option"

    def tags(self) -> list[str]:
        return ["fill", "sinks", "depressions", "flow", "accumulation", "hydrology", "puddles"]

    def shortHelpString(self) -> str:
        return (
            "<p>Fills every hollow of a DEM with rain, and finds where the excess runs: the filled "
            "surface, the water depth, flow directions and weights, flow accumulation, and each "
            "puddle with its volume and spill point. A rain, outlets or a correction add their "
            "own results.</p><p>The files are named after the DEM's, and load as one group.</p>"
        )


class Install(QgsProcessingAlgorithm):
    def name(self) -> str:
        return "install"

    def displayName(self) -> str:
        return "Install the engine"

    def shortHelpString(self) -> str:
        return (
            "<p>Downloads the libraries that geoflood computes with, into your QGIS profile. That "
            "takes a few minutes and about 1 GB, once. It needs no administrator, and changes "
            "nothing in QGIS itself.</p><p>Leave both fields empty, and press Run.</p>"
        )

    def createInstance(self) -> Install:
        return Install()

    def initAlgorithm(self, configuration: Any = None) -> None:
        files = QgsProcessingParameterFile
        python = files("PYTHON", "Another Python than QGIS's", optional=True)
        python.setFileFilter("All files (*)")  # also those with no ending
        python.setHelp("It is only run. Nothing is installed into it.")
        label = "Packages folder (if offline)"
        downloads = files("PACKAGES", label, files.Behavior.Folder, optional=True)
        downloads.setHelp("The wheels that `pip download` gives for the plugin's requirements.txt.")
        for parameter in (python, downloads):
            self.addParameter(parameter)
        self.addOutput(QgsProcessingOutputString("ENGINE", "The engine's folder"))

    def processAlgorithm(
        self, values: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        given = (self.parameterAsFile(values, name, context) for name in ("PYTHON", "PACKAGES"))
        installed = engine.install(feedback, *given)
        return {"ENGINE": str(installed.packages)} if installed else {}
