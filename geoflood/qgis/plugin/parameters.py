"""The algorithm's parameters, and the command line that they make."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
    QgsProviderRegistry,
)

DECLARED = json.loads(Path(__file__).with_name("declarations.json").read_text("ascii"))
_AUTOMATIC = "auto"


def _mapped(values: dict[str, Any]) -> list[str]:
    """The outputs that the dialog makes by default, with those that these values ask for."""
    layers = (
        layer
        for layer in DECLARED["layers"]
        if layer["usual"] or any(values.get(name.upper()) for name in layer["asked_by"])
    )
    return list(dict.fromkeys(layer["output"] for layer in layers))


def definition(option: dict[str, Any]) -> QgsProcessingParameterDefinition:
    """Its parameter is named like the option, in capitals."""
    names, form = (option["name"].upper(), option["label"]), option["form"]
    default, numbers = option["default"], QgsProcessingParameterNumber
    if option["choices"]:
        choices = [_AUTOMATIC] * (default is None) + list(map(str, option["choices"]))
        chosen = _mapped({}) if form == "choices" else str(default or _AUTOMATIC)
        parameter = QgsProcessingParameterEnum(
            *names, choices, form == "choices", chosen, usesStaticStrings=True
        )
    elif form == "switch":
        parameter = QgsProcessingParameterBoolean(*names, default)
    elif form == "raster":
        parameter = QgsProcessingParameterRasterLayer(*names, optional=True)
    elif form in ("number", "count"):
        kind = numbers.Type.Integer if form == "count" else numbers.Type.Double
        parameter = numbers(*names, kind, default, optional=True)
    else:
        parameter = QgsProcessingParameterString(*names, default and str(default), optional=True)
    parameter.setHelp(f"{option['help']} (--{option['name'].replace('_', '-')})")
    if option["dialog"] == "advanced":
        parameter.setFlags(parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
    return parameter


def flags(
    algorithm: QgsProcessingAlgorithm, values: dict[str, Any], context: QgsProcessingContext
) -> list[str]:
    """geoflood itself checks the values."""
    found = []
    for option in DECLARED["options"]:
        name, form, flag = option["name"].upper(), option["form"], option["name"].replace("_", "-")
        asked = (values, name, context)
        if form == "switch":
            if algorithm.parameterAsBoolean(*asked) != option["default"]:
                found.append(f"--no-{flag}" if option["default"] else f"--{flag}")
            continue
        text = algorithm.parameterAsString(*asked)
        if form == "raster":
            layer = algorithm.parameterAsRasterLayer(*asked)
            text = "" if layer is None else file_of(layer)
        elif form == "choices" and isinstance(chosen := values.get(name) or _mapped({}), list):
            text = ",".join(_mapped(values) if set(chosen) == set(_mapped({})) else chosen)
        elif form == "count" and text:
            text = str(algorithm.parameterAsInt(*asked))
        if text and not (option["choices"] and text == _AUTOMATIC):
            found.append(f"--{flag}={text}")
    return found


def file_of(layer: Any) -> str:
    """The file behind a raster layer, which may be an archive or hold subdatasets."""
    if layer.providerType() == "gdal":
        path = QgsProviderRegistry.instance().decodeUri("gdal", layer.source()).get("path")
        if path and Path(path).exists():
            return str(Path(path).absolute())
    raise QgsProcessingException(
        f"The layer {layer.name()} is not a file on this computer. Save it as a GeoTIFF first, "
        "with Export > Save As in its menu."
    )
