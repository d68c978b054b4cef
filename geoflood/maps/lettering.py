"""Letter the user's names: in a font that has their characters, and cut to fit."""

from bisect import bisect_right
from pathlib import Path
from typing import Any

from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text


def font_for(text: str) -> dict[str, Any]:
    """Return text properties that add the system's fonts for what the default one lacks."""
    default = FontProperties()
    lacking = _lacking(set(filter(str.isprintable, text)), findfont(default))
    added: list[str] = []
    for font in sorted(fontManager.ttflist, key=lambda font: ("Sans" not in font.name, font.name)):
        # Last Resort is the font of the boxes.
        is_plain = (font.style, font.weight) == ("normal", 400) and "Last Resort" not in font.name
        # matplotlib's list of fonts may hold one that has been removed since.
        may_help = lacking and is_plain and Path(font.fname).is_file()
        if may_help and (left := _lacking(lacking, font.fname)) != lacking:
            lacking, added = left, [*added, font.name]
    return {"family": [*default.get_family(), *added], "weight": "normal"} if added else {}


def _lacking(characters: set[str], font_file: str) -> set[str]:
    font = get_font(font_file)
    return {each for each in characters if not font.get_char_index(ord(each))}


def cut_to_fit(label: Text, name: str, pixels: float) -> None:
    """Shorten the name within a label, in its middle, until the label is at most so wide."""
    text = label.get_text()
    if label.get_window_extent().width <= pixels:
        return

    def width_with(kept: int) -> float:
        label.set_text(text.replace(name, f"{name[:kept]}…{name[len(name) - kept :]}", 1))
        return label.get_window_extent().width

    width_with(bisect_right(range(1, len(name) // 2), pixels, key=width_with))
