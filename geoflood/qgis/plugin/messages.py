"""Rewrite geoflood's messages so that they name the dialog's fields, not the command's flags."""

import re
from typing import NamedTuple

from .declared import DECLARED
from .fields import PICKERS, Field

EVERY_OPTION = "Flood a DEM, with every option"

_TO_ITS_NAME = r" to (?:the file's|its) name"
_KEY_ADVICE = re.compile(
    r"(?:add |give )?(?:\|band=[^|,]+(?=\|band=sum))?"
    rf"\|(?P<key>\w+)=(?P<value>[^|;]*?(?={_TO_ITS_NAME})|\w*)"
    rf"(?:{_TO_ITS_NAME})?(?: with a number or a name|(?P<fields> a number, or))?"
)


class Layer(NamedTuple):
    """A layer that was passed on as a file."""

    name: str
    field: Field
    keys: str  # as they follow the file's name


def with_layer_names(message: str, layers: dict[str, Layer], fields: list[Field]) -> str:
    """Replace a layer's file by its name, and advice on `|key=` by what the dialog has for it."""
    file = next((file for file in sorted(layers, key=len, reverse=True) if file in message), None)
    if file is None:
        return message.replace("a file's CRS", "a layer's CRS").replace(
            "add |crs= to its name", "set it in the layer's properties"
        )
    layer = layers[file]
    beside = [f for f in fields if f["form"] in PICKERS and f["parent"] == layer.field["name"]]

    def advice(found: re.Match[str]) -> str:
        key, value = found["key"], found["value"]
        if key == "crs":
            return "set the layer's CRS"
        if key == "nodata" and layer.field["form"] == "features":
            return "empty those values in the layer"
        if key == "nodata":
            return f"set {value or 'it'} as the additional nodata value in the layer's Transparency"
        is_sum = (key, value) == ("band", "sum")
        to = f" to {value}" if value else " to" * bool(found["fields"])
        for picker in beside:
            if picker["key"] == key and (picker["form"] == "sum") == is_sum:
                label = f'"{picker["label"]}"'
                return f"tick {label}" if is_sum else f"set {label}{to}"
        return "use the Raster Calculator" if is_sum else found[0]

    message = message.replace(file + layer.keys, file).replace(file, f'"{layer.name}"')
    return _KEY_ADVICE.sub(advice, message)


def with_field_names(message: str, fields: list[Field]) -> str:
    """Replace each flag by its field in this dialog, or else in the dialog that has them all."""
    # Of several fields for one option, the one with the option's own name wins.
    ordered = sorted(fields, key=lambda field: field["name"] == field["flag"])
    labels = {
        each["name"]: f'"{each["label"]}" (in "{EVERY_OPTION}")' for each in DECLARED["options"]
    }
    labels |= {field["flag"]: f'"{field["label"]}"' for field in ordered}
    labels["out_dir"] = '"Folder for the results"'

    def field_name(found: re.Match[str]) -> str:
        name, value = (found["name"] or "").replace("-", "_"), found["value"]
        if name in labels:
            return f"the field {labels[name]}" + (f" set to {value}" if value else "")
        if name in DECLARED["only_on_the_command_line"]:
            return f"the command's {found[0]}"
        return found[0]

    return re.sub(DECLARED["flag_pattern"], field_name, message)
