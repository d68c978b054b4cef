"""The sources of a VRT: their windows, and which of them is missing."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from geoflood.array_types import Box
from geoflood.chunks.layout import shared
from geoflood.errors import FileError, root_cause
from geoflood.io.gdal import READ_ERRORS, open_dataset
from geoflood.io.libgdal import open_file
from geoflood.io.read.closing import close_safely

_FAILURES: tuple[type[Exception], ...] = (*READ_ERRORS, FileError)


class SourceError(OSError):
    """A source of a VRT cannot be opened. `filename` is its name in GDAL."""


def window_of(source: ElementTree.Element) -> Box | None:
    """Return the cells that a source gives, or None if it does not say."""
    if (target := source.find("DstRect")) is None:
        return None
    x, y, width, height = (float(target.attrib[k]) for k in ("xOff", "yOff", "xSize", "ySize"))
    return np.s_[math.floor(y) : math.ceil(y + height), math.floor(x) : math.ceil(x + width)]


@contextmanager
def naming_the_source(name: str, box: Box | None = None) -> Iterator[None]:
    """Turn a read error into a SourceError, if a VRT's source in the box cannot be opened.

    GDAL's own message for a source on a server has only the status.
    """
    try:
        yield
    except _FAILURES as error:
        for source in _sources(name, box) if is_vrt(name) and _is_from_gdal(error) else ():
            try:
                close_safely(open_dataset(source))
            except READ_ERRORS as failure:
                raise SourceError(0, root_cause(failure), source) from None
        raise


def is_vrt(name: str) -> bool:
    """Return whether a file's name or URL is that of a VRT."""
    return name.partition("?")[0].lower().endswith(".vrt")


def _is_from_gdal(error: Exception) -> bool:
    return not isinstance(error, FileError) or error.__cause__ is not None


def _sources(name: str, box: Box | None) -> Iterator[str]:
    """Yield the sources in a box, from the XML, as GDAL cannot open a warped VRT without them."""
    elements: list[ElementTree.Element] = []
    with suppress(OSError, ElementTree.ParseError), open_file(name) as file:
        elements = [*ElementTree.parse(file).iter()]
    # A raw band's file holds bare cells, which GDAL cannot open alone.
    for element in (each for each in elements if each.get("subClass") != "VRTRawRasterBand"):
        window = window_of(element)
        for child in element if not (box and window) or shared(box, window) else ():
            if child.tag in ("SourceFilename", "SourceDataset") and (text := child.text):
                is_relative = child.get("relativeToVRT") == "1" and not Path(text).anchor
                folder = re.sub(r"[^/\\]*$", "", name.partition("?")[0], count=1)
                yield folder + text if is_relative else text
