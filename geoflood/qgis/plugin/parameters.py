"""The algorithm's parameters, and the command line that they make."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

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

LAYER_OUTPUTS = ["filled", "depth", "sinks", "drop_total", "weights", "accumulation", "puddles"]


class Option(NamedTuple):
    """An option of `geoflood run`. Its parameter is named like the flag, in capitals."""

    flag: str
    label: str
    help: str
    kind: str | list[str]
    """The name of a type, or the choices."""
    default: Any = None
    advanced: bool = True

    @property
    def name(self) -> str:
        return self.flag.upper().replace("-", "_")


OPTIONS = [
    Option(
        "outputs",
        "Results",
        "The filled surface, water depth, flow direction (sinks), drop total, flow weights, flow "
        "accumulation, puddles with their spill points, and a preview picture.",
        [*LAYER_OUTPUTS, "preview"],
        LAYER_OUTPUTS,
        advanced=False,
    ),
    Option(
        "connectivity",
        "Neighbours",
        "4 lets water pass between the sides of cells only. Most GIS tools use 8.",
        ["4", "8"],
        "4",
        advanced=False,
    ),
    Option(
        "exponent",
        "Exponent",
        "Water is shared among the lower neighbours by drop to this power. inf gives all of it to "
        "the steepest.",
        "text",
        "2",
        advanced=False,
    ),
    Option(
        "sea-level",
        "Sea level",
        "Sets the terrain in a sea, or on a plain, of this height.",
        "number",
        advanced=False,
    ),
    Option("min-depth", "Least puddle depth", "In the heights' unit.", "number", advanced=False),
    Option("min-area", "Least puddle area", "In square metres.", "number", advanced=False),
    Option(
        "overwrite",
        "Overwrite existing results",
        "Without this, results of the same name in the folder are an error.",
        "switch",
        False,
        advanced=False,
    ),
    Option(
        "boundary",
        "Boundary",
        "What lies beyond the border: nothing (edge), or the opposite side (wrap).",
        ["edge", "wrap"],
        "edge",
    ),
    Option(
        "distance",
        "Distance",
        "Measures the way to a neighbour on the ground, or in cells.",
        ["ground", "cells"],
        "ground",
    ),
    Option(
        "route-flats",
        "Route across flats",
        "Leads the weights across flats and lakes. Without this, water stops there.",
        "switch",
        True,
    ),
    Option("runoff", "Runoff", "A raster on the DEM's grid to accumulate, not 1 a cell.", "raster"),
    Option(
        "accumulation-units",
        "Accumulation units",
        "Counts the cells upstream, or their area in square metres.",
        ["cells", "m2"],
        "cells",
    ),
    Option(
        "z-unit",
        "Height unit",
        "auto takes the unit that the file declares, and else metres.",
        ["auto", "m", "ft", "us-ft"],
        "auto",
    ),
    Option("band", "Band", "Which of several bands or subdatasets has the heights.", "count"),
    Option("nodata", "Further nodata value", "A value to treat as nodata too.", "number"),
    Option("memory", "Memory cap", "The most memory to use, such as 2GB.", "text"),
]


def definition(option: Option) -> QgsProcessingParameterDefinition:
    names, default, numbers = (
        (option.name, option.label),
        option.default,
        QgsProcessingParameterNumber,
    )
    if isinstance(option.kind, list):
        parameter = QgsProcessingParameterEnum(
            *names, option.kind, isinstance(default, list), default, usesStaticStrings=True
        )
    elif option.kind == "switch":
        parameter = QgsProcessingParameterBoolean(*names, default)
    elif option.kind == "raster":
        parameter = QgsProcessingParameterRasterLayer(*names, optional=True)
    elif option.kind == "text":
        parameter = QgsProcessingParameterString(*names, default, optional=True)
    else:
        kind = numbers.Type.Integer if option.kind == "count" else numbers.Type.Double
        parameter = numbers(*names, kind, optional=True)
    parameter.setHelp(f"{option.help} (--{option.flag})")
    if option.advanced:
        parameter.setFlags(parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
    return parameter


def flags(
    algorithm: QgsProcessingAlgorithm, values: dict[str, Any], context: QgsProcessingContext
) -> list[str]:
    """Only what differs from the defaults. geoflood itself checks the values."""
    found = []
    for option in OPTIONS:
        asked = (values, option.name, context)
        if option.kind == "switch":
            if algorithm.parameterAsBoolean(*asked) != option.default:
                found.append(f"--no-{option.flag}" if option.default else f"--{option.flag}")
            continue
        if option.kind == "raster":
            layer = algorithm.parameterAsRasterLayer(*asked)
            text = "" if layer is None else file_of(layer)
        elif isinstance(option.default, list):
            chosen = values.get(option.name) or option.default
            text = (
                ",".join(chosen)
                if isinstance(chosen, list)
                else algorithm.parameterAsString(*asked)
            )
        elif option.kind == "count" and algorithm.parameterAsString(*asked):
            text = str(algorithm.parameterAsInt(*asked))
        else:
            text = algorithm.parameterAsString(*asked)
        if text and text != option.default:
            found.append(f"--{option.flag}={text}")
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
