"""The Processing parameter of each field. It has the field's name, in capitals."""

from __future__ import annotations

import re
from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterBand,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterPoint,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)

from .fields import USUAL_OUTPUTS, Field, output_names
from .layers import without_credentials

AUTOMATIC = "auto"
# In Python's text for a source, it ends at the next bar or at the closing quote.
_QUOTED_CREDENTIAL = re.compile(r"""\|credential:[^|]*?(?=\||['"](?:$|, selectedFeaturesOnly))""")
_SHAPES = {
    "points": QgsProcessing.SourceType.TypeVectorPoint,
    "lines": QgsProcessing.SourceType.TypeVectorLine,
    "polygons": QgsProcessing.SourceType.TypeVectorPolygon,
}


def _hiding_credentials(picker: Any) -> Any:
    """Return a layer's picker that keeps credentials out of Processing's log and history."""

    class Picker(picker):
        def clone(self) -> Picker:
            return Picker(self)

        def valueAsPythonString(self, value: Any, context: Any) -> str:
            return _QUOTED_CREDENTIAL.sub("", super().valueAsPythonString(value, context))

        def valueAsString(self, value: Any, context: Any) -> tuple[str, bool]:
            text, is_possible = super().valueAsString(value, context)
            return without_credentials(text), is_possible

        def valueAsJsonObject(self, value: Any, context: Any) -> Any:
            found = super().valueAsJsonObject(value, context)
            return without_credentials(found) if isinstance(found, str) else found

    return Picker


RasterLayer = _hiding_credentials(QgsProcessingParameterRasterLayer)
_FeatureSource = _hiding_credentials(QgsProcessingParameterFeatureSource)


class _Results(QgsProcessingParameterEnum):
    """The picker of outputs. It stores numbers, as QGIS 3.22 fails on names, but accepts both."""

    def clone(self) -> _Results:
        copy = _Results(self.name(), self.description(), self.options(), True, self.defaultValue())
        copy.setHelp(self.help())
        return copy

    def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
        return not value or all(name in (*self.options(), "all") for name in output_names(value))


def results_folder() -> QgsProcessingParameterDefinition:
    """Return the parameter OUTPUT."""
    folder = QgsProcessingParameterFolderDestination("OUTPUT", "Folder for the results")
    folder.setHelp("It is made if it does not exist.")
    return folder


def definition(option: Field) -> QgsProcessingParameterDefinition:
    """Return the Processing parameter of a field."""
    names, form = (option["name"].upper(), option["label"]), option["form"]
    default, numbers = option["default"], QgsProcessingParameterNumber
    if form == "choices":
        usual = sorted(map(option["choices"].index, USUAL_OUTPUTS))
        parameter = _Results(*names, option["choices"], True, usual)
    elif option["choices"]:
        choices = [AUTOMATIC] * (default is None) + list(map(str, option["choices"]))
        chosen = str(default or AUTOMATIC)
        parameter = QgsProcessingParameterEnum(
            *names, choices, False, chosen, usesStaticStrings=True
        )
    elif form in ("switch", "sum"):
        parameter = QgsProcessingParameterBoolean(*names, bool(default), optional=True)
    elif form in ("band", "field"):
        picker = QgsProcessingParameterBand if form == "band" else QgsProcessingParameterField
        parameter = picker(*names, None, option["parent"].upper(), optional=True)
    elif form == "features":
        kinds = [_SHAPES[kind] for kind in option["shapes"]]
        parameter = _FeatureSource(*names, kinds, optional=True)
    elif form in ("number", "count"):
        kind = numbers.Type.Double if form == "number" else numbers.Type.Integer
        parameter = numbers(*names, kind, default, optional=True)
    else:
        others = {
            "raster": RasterLayer,
            "point": QgsProcessingParameterPoint,
            "extent": QgsProcessingParameterExtent,
        }
        kind = others.get(form, QgsProcessingParameterString)
        parameter = kind(*names, None if default is None else str(default), optional=True)
    parameter.setHelp(f"{option['help']} (--{option['flag'].replace('_', '-')})")
    if option["dialog"] == "advanced":
        parameter.setFlags(parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
    return parameter
