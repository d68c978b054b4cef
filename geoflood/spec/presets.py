"""The commands that ask one question each, declared once for the command line and the plugin."""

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


DEFAULTS = {"connectivity": 8}

SHARED_OPTIONS = {
    "culverts": "Culverts (lines)",
    "breach": "Cut through dams up to this long (m)",
    "clip": "Area to work on",
}
SHARED_ADVANCED = {
    "fill_voids": "Fill holes in the terrain's data",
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

PRESETS = (
    Preset(
        "rain",
        "Where does this rain stand?",
        about=(
            "Rain runs downhill and fills the depressions (puddles); a full one spills into the "
            "next. You get each puddle's volume and, for each given rain, the water's depth and "
            "flow. This is a screening: the rain has no duration, and the water no speed."
        ),
        outputs=("puddles",),
        options={"rain": "Rain (mm)", "loss": "Of it, lost to soil and sewers (mm)"},
        advanced={
            "min_depth": "Least puddle depth (in height units)",
            "min_area": "Least puddle area (m²)",
            "resample": "Resample rasters that lie on another grid",
        },
        examples=("--rain 30,80 --loss 5", "--rain 50 --culverts culverts.gpkg"),
        tags=("rain", "cloudburst", "bluespot", "flood", "pluvial", "depressions", "puddles"),
        dialog_outputs=("ground", "filled", "depth"),
    ),
    Preset(
        "catchments",
        "What drains to this point?",
        about=(
            "Finds the streams, and the catchment (watershed) of each outlet. Each outlet is "
            "snapped to the nearest stream. With no outlets, each stream that leaves the DEM gets "
            "a catchment."
        ),
        outputs=("streams", "catchments"),
        options={
            "outlets": "Outlets from a layer of points",
            "stream_area": "A stream drains at least (m², ha, km2)",
        },
        advanced={"snap": "An outlet may move by (m)"},
        examples=("--stream-area 2km2", "--outlets gauges.csv --snap 200m"),
        tags=("catchment", "watershed", "basin", "streams", "rivers", "gauge", "pour point"),
        dialog_outputs=("filled",),
    ),
)
