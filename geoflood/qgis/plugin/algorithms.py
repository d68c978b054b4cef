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
from .arguments import is_blank
from .fields import OPTIONS, allowed, asked_for
from .job_algorithm import JobAlgorithm
from .messages import EVERY_OPTION

_CLICKED = {"outlets": "outlet", "sea": "sea_point"}


class Question(JobAlgorithm):
    """A declared preset, as an algorithm of the same name as its command."""

    def __init__(self, preset: dict[str, Any]) -> None:
        super().__init__()
        self._preset = preset

    def createInstance(self) -> Question:
        return Question(self._preset)

    def name(self) -> str:
        return str(self._preset["name"])

    def displayName(self) -> str:
        return str(self._preset["question"])

    def tags(self) -> list[str]:
        return list(self._preset["tags"])

    def shortHelpString(self) -> str:
        about, hint = self._preset["about"], self._preset["hint"]
        return f"<p>{about}</p><p>{hint}</p>"

    def checkParameterValues(
        self, values: dict[str, Any], context: QgsProcessingContext
    ) -> tuple[bool, str]:
        """Refuse to start unless one of the fields gives the option that the preset requires."""
        needed = [each for each in self.options() if each["flag"] == self._preset["requires"]]
        if needed and all(is_blank(values.get(each["name"].upper())) for each in needed):
            labels = " or ".join(f'"{each["label"]}"' for each in needed)
            return False, f"Give {labels}."
        is_valid, error = super().checkParameterValues(values, context)
        return is_valid, error

    def options(self) -> list[dict[str, Any]]:
        """Return the preset's fields. Outlets, the sea and the clip area are picked on the map."""
        fields, defaults = [], self._preset["defaults"]
        for part, labels in self._preset["fields"].items():
            for name, label in labels.items():
                field = OPTIONS[{"clip": "extent", "outlets": "outlet_points"}.get(name, name)]
                if name in _CLICKED:
                    fields.append(OPTIONS[_CLICKED[name]] | {"dialog": part})
                    field = field | {"name": name}
                if name == "buffer":
                    fields += [OPTIONS["assets_2"], OPTIONS["assets_3"]]
                default = defaults.get(name, field["default"])
                fields.append(field | {"label": label, "dialog": part, "default": default})
        return fields

    def outputs(self, given: set[str]) -> list[str]:
        """Return the preset's outputs that the given options allow, and those they ask for."""
        usual = [*self._preset["outputs"], *self._preset["dialog_outputs"]]
        return [*allowed(usual, given), *asked_for(given)]

    def possible_outputs(self) -> list[str]:
        """Return the outputs that the fields can ask for."""
        return self.outputs({option["flag"] for option in self.options()})


class Run(JobAlgorithm):
    """The algorithm with every option."""

    def name(self) -> str:
        return "run"

    def displayName(self) -> str:
        return EVERY_OPTION

    def tags(self) -> list[str]:
        return ["fill", "sinks", "depressions", "flow", "accumulation", "hydrology", "puddles"]

    def shortHelpString(self) -> str:
        return (
            "<p>Fills every depression of a DEM, and finds where the water runs: the filled "
            "surface, the water depth, flow directions and weights, flow accumulation, and each "
            "puddle with its volume and spill point. A rain, the sea, assets, outlets or a "
            "correction add their own results.</p>"
            "<p>The files are named after the DEM's, and load as one group.</p>"
        )


class Install(QgsProcessingAlgorithm):
    """The algorithm that installs the engine."""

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
