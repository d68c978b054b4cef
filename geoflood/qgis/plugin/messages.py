"""Rewrite geoflood's messages so that they name the dialog's fields, not the command's flags."""

import re
from typing import Any

from .declared import DECLARED

EVERY_OPTION = "Flood a DEM, with every option"


def with_field_names(message: str, fields: list[dict[str, Any]]) -> str:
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
