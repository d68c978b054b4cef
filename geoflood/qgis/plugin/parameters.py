"""The algorithms' parameters, and the command line that they make.

A parameter is named like its option, in capitals.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterNumber,
    QgsProcessingParameterPoint,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)

from .declared import DECLARED
from .layers import exported, file_and_band, layer_overrides

_AUTOMATIC = "auto"
_SHAPES = {
    "points": QgsProcessing.SourceType.TypeVectorPoint,
    "lines": QgsProcessing.SourceType.TypeVectorLine,
    "polygons": QgsProcessing.SourceType.TypeVectorPolygon,
}
_DECLARED: dict[str, dict[str, Any]] = {option["name"]: option for option in DECLARED["options"]}


def _further(name: str, flag: str, form: str, label: str, text: str) -> dict[str, Any]:
    """Return a second field for an option."""
    return _DECLARED[flag] | {
        "name": name,
        "flag": flag,
        "form": form,
        "label": label,
        "help": text,
    }


OPTIONS: dict[str, dict[str, Any]] = {
    option["name"]: {"flag": option["name"]} | option
    for option in (
        *_DECLARED.values(),
        _DECLARED["outlets"] | {"form": "text"},
        _further("outlet_points", "outlets", "features", "Outlets from a layer of points",
            "For example gauges. A field area_km2 helps each to find its river."),
        _further("outlet", "outlets", "point", "Outlet, clicked on the map",
            "Click it on the map with the … button. It is snapped to the nearest stream."),
        _further("extent", "clip", "extent", "Area to work on",
            "Take it from the canvas, or draw it. No water comes in from outside."),
    )
}  # fmt: skip


USUAL_OUTPUTS = list(dict.fromkeys(each["output"] for each in DECLARED["layers"] if each["usual"]))


class _Results(QgsProcessingParameterEnum):
    """The picker of outputs. It stores numbers, as QGIS 3.22 fails on names, but accepts both."""

    def clone(self) -> _Results:
        copy = _Results(self.name(), self.description(), self.options(), True, self.defaultValue())
        copy.setHelp(self.help())
        return copy

    def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
        return not value or all(name in (*self.options(), "all") for name in _names(value))


def _names(chosen: Any) -> list[str]:
    items = chosen if isinstance(chosen, list) else str(chosen).split(",")
    by_number = {str(number): name for number, name in enumerate(_DECLARED["outputs"]["choices"])}
    return [by_number.get(str(item).strip(), str(item).strip()) for item in items]


def asked_for(given: set[str]) -> list[str]:
    """Return the outputs that these options add to the default."""
    return [layer["output"] for layer in DECLARED["layers"] if given & {*layer["asked_by"]}]


def definition(option: dict[str, Any]) -> QgsProcessingParameterDefinition:
    """Return the Processing parameter of a field."""
    names, form = (option["name"].upper(), option["label"]), option["form"]
    default, numbers = option["default"], QgsProcessingParameterNumber
    if form == "choices":
        usual = sorted(map(option["choices"].index, USUAL_OUTPUTS))
        parameter = _Results(*names, option["choices"], True, usual)
    elif option["choices"]:
        choices = [_AUTOMATIC] * (default is None) + list(map(str, option["choices"]))
        chosen = str(default or _AUTOMATIC)
        parameter = QgsProcessingParameterEnum(
            *names, choices, False, chosen, usesStaticStrings=True
        )
    elif form == "switch":
        parameter = QgsProcessingParameterBoolean(*names, default)
    elif form == "features":
        kinds = [_SHAPES[kind] for kind in option["shapes"]]
        parameter = QgsProcessingParameterFeatureSource(*names, kinds, optional=True)
    elif form in ("number", "count", "count or name"):
        kind = numbers.Type.Double if form == "number" else numbers.Type.Integer
        parameter = numbers(*names, kind, default, optional=True)
    else:
        others = {
            "raster": QgsProcessingParameterRasterLayer,
            "point": QgsProcessingParameterPoint,
            "extent": QgsProcessingParameterExtent,
        }
        kind = others.get(form, QgsProcessingParameterString)
        parameter = kind(*names, None if default is None else str(default), optional=True)
    parameter.setHelp(f"{option['help']} (--{option['flag'].replace('_', '-')})")
    if option["dialog"] == "advanced":
        parameter.setFlags(parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
    return parameter


def flags(
    algorithm: QgsProcessingAlgorithm,
    values: dict[str, Any],
    context: QgsProcessingContext,
    dem: Any,
    scratch: Path,
) -> list[str]:
    """Return the command-line flags for the dialog's values. The command checks them."""
    found: list[tuple[str, str | None]] = []
    for option in algorithm.options():
        name, flag = option["name"].upper(), option["flag"]
        if option["form"] == "switch":
            on = algorithm.parameterAsBoolean(values, name, context)
            if on != _DECLARED[flag]["default"]:
                found.append((flag if on else f"no_{flag}", None))
        elif text := _text(algorithm, option["form"], (values, name, context), dem, scratch):
            found += [] if option["choices"] and text == _AUTOMATIC else [(flag, text)]

    given = {flag for flag, _ in found}
    found += [
        (flag, text) for flag, text in layer_overrides(dem).items() if text and flag not in given
    ]
    chosen = _names(values["OUTPUTS"]) if values.get("OUTPUTS") not in (None, "", []) else []
    is_usual = not chosen or set(chosen) == set(USUAL_OUTPUTS)
    found.append(("outputs", ",".join(algorithm.outputs(given) if is_usual else chosen)))
    return [f"--{flag.replace('_', '-')}" + f"={text}" * (text is not None) for flag, text in found]


def _text(algorithm: QgsProcessingAlgorithm, form: str, asked: Any, dem: Any, scratch: Path) -> Any:
    values, name, context = asked
    value = values.get(name)
    is_blank = (
        value is None or (isinstance(value, str) and not value) or getattr(value, "isNull", bool)()
    )
    if form == "choices" or (is_blank and form in ("raster", "features", "point", "extent")):
        return ""
    if form == "raster":
        if (layer := algorithm.parameterAsRasterLayer(*asked)) is None:
            raise QgsProcessingException(algorithm.invalidRasterError(values, name))
        return file_and_band(layer)[0]
    if form == "features":
        if (source := algorithm.parameterAsSource(*asked)) is None:
            raise QgsProcessingException(algorithm.invalidSourceError(values, name))
        return exported(source, scratch / f"{name.lower()}.gpkg", context)
    if form == "point":
        point = algorithm.parameterAsPoint(*asked, dem.crs())
        return f"{point.x()!r},{point.y()!r}"
    if form == "extent":
        box = algorithm.parameterAsExtent(*asked, dem.crs())
        return f"{box.xMinimum()!r},{box.yMinimum()!r},{box.xMaximum()!r},{box.yMaximum()!r}"
    text = algorithm.parameterAsString(*asked)
    return str(algorithm.parameterAsInt(*asked)) if text and form.startswith("count") else text
