"""Rewrite the flags in a message as Python keywords.

Messages are written with flags, as the command prints them and a summary stores them.
"""

import re

from geoflood.spec.feature_sources import OUTLET_KINDS
from geoflood.spec.options import JOINS, OPTIONS
from geoflood.spec.values import NUMBER, SWITCH

FLAG_PATTERN = (
    r"`[^`]*`"  # another program's command stays as it is
    r"|(?<!\S)--(?P<name>[a-z]+(?:-[a-z]+)*)(?![\w/\\-]|\.\w)"  # a flag, but no part of a path
    rf"(?: (?P<value>{NUMBER}[A-Za-z]*(?<!\.)|EPSG:\d+|wrap|{'|'.join((*JOINS, *OUTLET_KINDS))}))?"
)


def with_keywords(message: str) -> str:
    """Return the message with `nodata=0` for `--nodata 0`, and so on."""
    return re.sub(FLAG_PATTERN, _keyword, message)


def _keyword(found: re.Match[str]) -> str:
    name, value = (found["name"] or "").replace("-", "_"), found["value"] or ""
    if name not in OPTIONS and name != "out_dir":
        return found[0]
    if name in OPTIONS and OPTIONS[name].kind is SWITCH:
        return f"{name}=True"
    return f"{name}={value}" if not value or re.fullmatch(NUMBER, value) else f'{name}="{value}"'
