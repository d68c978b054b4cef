"""The commands that ask one question each, declared once for the command line and the plugin."""

from collections.abc import Mapping
from typing import NamedTuple


class Preset(NamedTuple):
    """`run` with other defaults, and with only the options of one question on show."""

    name: str
    question: str
    about: str
    outputs: tuple[str, ...]  # to which options add, as for `run`
    options: dict[str, str]  # each with its label in the dialog
    advanced: dict[str, str]  # the same for the dialog's advanced part
    examples: tuple[str, ...]
    tags: tuple[str, ...]  # for the search in QGIS's toolbox
    dialog_outputs: tuple[str, ...]  # which the dialog adds, for its map
    hint: str  # for the dialog's help, as HTML
    requires: str | None = None  # an option
    dialog_only: Mapping[str, str] = {}  # further advanced options, for which the help has no room
    without: tuple[str, ...] = ()  # the shared options that do not bear on its answer


DEFAULTS = {"connectivity": 8}

SHARED_OPTIONS = {
    "earthworks": "Earthworks (dikes, ditches, basins)",
    "culverts": "Culverts (lines)",
    "breach": "Cut through dams up to this long (m)",
    "clip": "Area to work on",
}
SHARED_ADVANCED = {
    "fill_voids": "Fill holes in the terrain's data",
    "dry_voids": "Fill them so that they hold no lakes",
    "walls": "Buildings and dikes",
    "wall_height": "Their height (3 m if not set)",
    "breach_depth": "Deepest cut (in height units)",
    "drains": "Drains, where water leaves the map",
    "closed": "The edge holds water (clipped DEMs)",
    "sea_level": "Sea level (in height units)",
    "band": "Band of the terrain",
    "z_unit": "Unit of the terrain's heights",
    "connectivity": "Neighbours of a cell",
    "overwrite": "Replace earlier results in the folder",
}

_WHAT_IS_WET = {
    "buffer": "Grow each asset by (m)",
    "wet_depth": "Wet means deeper than (0.1 m if not set)",
}

_EARTHWORKS = (
    "<b>To try a dike or a basin</b>, draw it in a layer with a field raise_to, lower_to, raise_by "
    "or lower_by, and perhaps width and slope. Or type these under Advanced."
)
_CULVERTS = (
    "<b>If a lake stands behind a road</b>, the terrain lacks its culvert: give the culverts as "
    "lines, or cut through dams up to some length. More corrections are under Advanced. "
    + _EARTHWORKS
)

PRESETS = (
    Preset(
        "rain",
        "Where does this rain stand?",
        about=(
            "Rain runs downhill and fills the depressions (puddles); a full one spills into the "
            "next. You get the rain that wets each cell and each asset and, for each given rain, "
            "the water's depth and flow. This is a screening: the rain has no duration, and the "
            "water no speed."
        ),
        outputs=("rain_to_wet", "puddles", "ponds", "report"),
        options={
            "rain": "Rain (mm)",
            "loss": "Of it, lost to soil and sewers (mm)",
            "assets": "Buildings, roads or places to assess",
        },
        advanced={
            "curve_number": "Curve number, in the place of the loss",
            **_WHAT_IS_WET,
            "resample": "Resample rasters that lie on another grid",
        },
        examples=("--rain 30,80 --loss 5", "--rain 50 --walls houses.gpkg --assets houses.gpkg"),
        tags=("rain", "cloudburst", "bluespot", "flood", "pluvial", "depressions", "puddles"),
        dialog_outputs=("ground", "filled", "depth"),
        hint=_CULVERTS,
        dialog_only={
            "runoff": "Runoff coefficient from a raster",
            "min_depth": "Least puddle depth (in height units)",
            "min_area": "Least puddle area (m²)",
        },
    ),
    Preset(
        "catchments",
        "What drains to this point?",
        about=(
            "Finds the streams, and each outlet's catchment (watershed) with its longest flow "
            "path and slopes. A point is snapped to the nearest stream; a polygon, such as a lake, "
            "is not. With no outlets, each stream that leaves the DEM gets a catchment."
        ),
        outputs=("streams", "catchments", "catchment_parameters", "report"),
        options={
            "outlets": "Outlets from points or polygons",
            "stream_area": "A stream drains at least (m², ha, km2)",
        },
        advanced={"snap": "An outlet may move by (m)"},
        examples=("--stream-area 2km2", "--outlets gauges.csv --snap 200m"),
        tags=("catchment", "watershed", "basin", "streams", "rivers", "gauge", "pour point"),
        dialog_outputs=("filled",),
        hint=_CULVERTS,
    ),
    Preset(
        "coast",
        "Which land can the sea reach?",
        about=(
            "The sea rises from where you say that it is. You get the sea level that reaches each "
            "cell and each asset and, for each given level, the water's depth. Low land behind a "
            "dike stays dry. This is a screening: there are no waves, and the sea has time to "
            "fill all that it reaches."
        ),
        outputs=("sea_to_wet", "report"),
        options={
            "sea": "The sea, from a layer",
            "surge": "Sea levels (in height units, such as 1.5,2.5)",
            "assets": "Buildings, roads or places to assess",
        },
        advanced=_WHAT_IS_WET,
        examples=("--sea sea.gpkg --surge 1.5,2.5", "--sea 318000,5043000 --assets houses.gpkg"),
        tags=("coast", "sea", "surge", "storm", "tide", "sea level rise", "bathtub", "flood"),
        dialog_outputs=("ground",),
        hint=(
            "<b>Click in the sea</b>, or give it as a layer. <b>If land behind a dike is wet too "
            "early</b>, the terrain has a gap in the dike: give it as a line, under Advanced. "
            + _EARTHWORKS
        ),
        requires="sea",
        without=("breach", "breach_depth", "drains", "closed", "sea_level"),
    ),
)
