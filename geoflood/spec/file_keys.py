"""Parse the keys after a file's name, as in `houses.shp|height=HOEHE`."""

import codecs
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from geoflood.errors import UsageError, without_secrets
from geoflood.spec import values
from geoflood.spec.values import Kind

Keys = tuple[tuple[str, Any], ...]

_BAR_BEFORE_A_KEY = r"\|(?=\s*[\w:]+\s*=)"


def split_keys(text: str) -> tuple[str, str]:
    """Return a file's name, and the text after its bar. The name itself may hold bars."""
    ends = [len(text), *(at for at in reversed(range(len(text))) if text[at] == "|")]
    end = next((at for at in ends if os.path.exists(text[:at].rstrip())), None)
    if end is None:
        first_key = re.search(_BAR_BEFORE_A_KEY, text)
        end = first_key.start() if first_key else len(text)
    return (text[:end].rstrip(), text[end + 1 :]) if end < len(text) else (text, "")


def parse_keys(text: str, kinds: Mapping[str, Kind]) -> tuple[str, Keys]:
    """Return a file's name and its keys with their parsed values, or raise UsageError."""
    name, rest = split_keys(text)
    keys: list[tuple[str, Any]] = []
    for pair in re.split(_BAR_BEFORE_A_KEY, rest) if rest else ():
        key, equals, value = pair.partition("=")
        key, shown = key.strip().lower(), without_secrets(name)
        if not equals or key not in kinds:
            known = ", ".join(f"|{each}=" for each in kinds)
            raise UsageError(f"|{key}{equals} after {shown} is unknown; the keys are {known}.")
        keys.append((key, kinds[key].checked(f"|{key}= after {shown}", value)))
    # `sum` may stand beside the name of the variable to sum.
    named = [key for key, value in keys if (key, value) != ("band", "sum")]
    if twice := [key for key in named if named.count(key) > 1]:
        raise UsageError(f"|{twice[0]}= stands twice after {shown}; give it once.")
    return name, tuple(keys)


def keys_text(keys: Keys) -> str:
    """Return keys as they are typed, and as a summary records them."""
    return "".join(f"|{key}={value}" for key, value in keys)


def _number(text: str) -> float | None:
    return float(text) if re.fullmatch(rf"(?i){values.NUMBER}|[+-]?inf|nan", text.strip()) else None


def _encoding(text: str) -> str | None:
    with suppress(LookupError, ValueError):
        " ".encode(text)  # which refuses codecs such as zip
        return codecs.lookup(text).name
    return None


NODATA = Kind("text", "str", "a number", _number)
ENCODING = Kind("text", "str", "an encoding, such as utf-8 or cp1252", _encoding)
