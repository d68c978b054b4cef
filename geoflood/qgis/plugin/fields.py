"""The dialogs' fields: one or more for each declared option, and the pickers beside a layer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from .declared import DECLARED

Field = dict[str, Any]

PICKERS = ("field", "key", "band", "sum")
"""The forms of the fields that say how the layer in the field `parent` is read."""

_DECLARED: dict[str, Field] = {option["name"]: option for option in DECLARED["options"]}


def _further(name: str, flag: str, form: str, label: str, text: str, **more: Any) -> Field:
    """Return a second field for an option."""
    own = {"name": name, "flag": flag, "form": form, "label": label, "help": text}
    return _DECLARED[flag] | own | {"default": None} | more


OPTIONS: dict[str, Field] = {
    option["name"]: {"flag": option["name"]} | option
    for option in (
        *_DECLARED.values(),
        _DECLARED["outlets"] | {"form": "text"},
        _further("band", "band", "band", "Band of the terrain",
            "The band that holds the heights, if the layer has several.", parent="input"),
        _further("outlet_points", "outlets", "features", "Outlets from points or polygons",
            "For example gauges or lakes. A field area_km2 helps a point to find its river."),
        _further("outlet", "outlets", "point", "Outlet, clicked on the map",
            "Click it on the map with the … button. It is snapped to the nearest stream."),
        _further("sea_point", "sea", "point", "The sea, clicked on the map",
            "Click in the open sea with the … button. Nodata stands for all nodata joined to it."),
        *(_further(f"assets_{n}", "assets", "features", f"{nth} layer of assets",
            "For example the roads, beside the buildings. All go into one table.",
            dialog="advanced") for n, nth in ((2, "A second"), (3, "A third"))),
        _further("extent", "clip", "extent", "Area to work on",
            "Take it from the canvas, or draw it. No water comes in from outside."),
    )
}  # fmt: skip

USUAL_OUTPUTS = list(dict.fromkeys(each["output"] for each in DECLARED["layers"] if each["usual"]))


def with_pickers(fields: Iterable[Field]) -> Iterator[Field]:
    """Yield each field, and after it the pickers of its raster, polygons, band or numeric field."""
    for field in fields:
        yield field
        flag, layer = field["flag"], field
        noun = flag.replace("_", " ")
        instead = {"dialog": "advanced", "typed_default": field["default"]}
        if field["takes_raster"] and field["form"] != "raster":
            label, text = f"{noun.capitalize()} from a raster", field["help"]
            layer = _further(f"{flag}_raster", flag, "raster", label, text, **instead)
            yield layer
        beside = {"parent": layer["name"], "dialog": layer["dialog"]}
        if layer["form"] == "raster":
            label, text = f"Band of the {noun} raster", "The band or time step, if it has several."
            yield _further(f"{flag}_band", flag, "band", label, text, key="band", **beside)
            if field["several"]:
                label, text = f"Add up all bands of the {noun} raster", "For time steps."
                yield _further(f"{flag}_sum", flag, "sum", label, text, key="band", **beside)
        elif layer["form"] == "features" and len(field["numbers"]) == 1:
            (key,) = field["numbers"]
            label = f"Field with their {key.replace('_km2', ' (km²)')}"
            text = f"If empty, a field called {key} is used."
            yield _further(f"{flag}_{key}_field", flag, "field", label, text, key=key, **beside)
        elif layer["form"] == "features":
            for key in field["numbers"]:
                label = f"{noun.capitalize()}: {key.replace('_', ' ')}"
                text = f"One number for all, or a field's name. If empty, the field {key} is used."
                beside["dialog"] = "advanced"
                yield _further(f"{flag}_{key}", flag, "key", label, text, key=key, **beside)
        if field["takes_polygons"]:
            label, text = f"{noun.capitalize()} from polygons", "For example a map of land cover."
            yield _further(f"{flag}_polygons", flag, "features", label, text, **instead)
            label, text = f"Field with their {noun}", f"If empty, a field called {flag} is used."
            beside = {"parent": f"{flag}_polygons", "dialog": "advanced"}
            yield _further(f"{flag}_field", flag, "field", label, text, key=flag, **beside)


def asked_for(given: set[str]) -> list[str]:
    """Return the outputs that these options add to the default."""
    return [layer["output"] for layer in DECLARED["layers"] if given & {*layer["asked_by"]}]


def allowed(outputs: Iterable[str], given: set[str]) -> list[str]:
    """Return the outputs, without those that require an option which is not given."""
    requires = {layer["output"]: layer["requires"] for layer in DECLARED["layers"]}
    return [name for name in outputs if requires.get(name) in (None, *given)]


def output_names(chosen: Any) -> list[str]:
    """Return the names of outputs that are given by name or number, as a list or with commas."""
    items = chosen if isinstance(chosen, list) else str(chosen).split(",")
    by_number = {str(number): name for number, name in enumerate(_DECLARED["outputs"]["choices"])}
    return [by_number.get(str(item).strip(), str(item).strip()) for item in items]
