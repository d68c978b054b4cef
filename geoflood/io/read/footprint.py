"""Find where a file has data, from its header alone."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from geoflood.array_types import Box
from geoflood.io.gdal import gdal_messages
from geoflood.io.read.vrt import window_of


def of_dataset(dataset: Any, band: int) -> tuple[Box, ...]:
    """Return boxes outside which all is nodata, or none if that is unknown.

    Without a declared nodata value, GDAL reads 0 there.
    """
    nodata, dtype = dataset.nodatavals[band - 1], np.dtype(dataset.dtypes[band - 1])
    if nodata is None or (dtype.kind != "f" and not float(nodata).is_integer()):
        return ()
    if dataset.driver == "VRT":
        return _of_vrt(dataset, band)
    is_local_tiff = dataset.driver == "GTiff" and Path(dataset.name).is_file()
    return _of_sparse_tiff(dataset, band) if is_local_tiff else ()


def vrt_sources(dataset: Any, band: int) -> Iterator[tuple[str, Box | None]]:
    """Yield the file name and the window of each of a VRT's sources."""
    for text in dataset.tags(band, ns="vrt_sources").values():
        source = ElementTree.XML(text)
        yield Path(source.findtext("SourceFilename", "")).name, window_of(source)


def _of_vrt(dataset: Any, band: int) -> tuple[Box, ...]:
    """Return the sources' windows. A derived band may have data between them, and gets none."""
    boxes = [box for _, box in vrt_sources(dataset, band)]
    is_plain = "subclass" not in str(dataset.tags(ns="xml:VRT")).lower()
    return tuple(filter(None, boxes)) if is_plain and all(boxes) else ()


def _of_sparse_tiff(dataset: Any, band: int) -> tuple[Box, ...]:
    """Return the runs of stored blocks, or none if all blocks are stored."""
    height, width = dataset.block_shapes[band - 1]
    stored = np.zeros((math.ceil(dataset.height / height), math.ceil(dataset.width / width)), bool)
    with gdal_messages() as logged:
        for y, x in np.ndindex(stored.shape):
            stored[y, x] = bool(dataset.get_tag_item(f"BLOCK_OFFSET_{x}_{y}", "TIFF", band))
    if logged or stored.all():  # an offset that cannot be read looks like none
        return ()
    # Each run has two ends, one after the other.
    rows, ends = np.nonzero(np.diff(stored, prepend=False, append=False))
    tops, sides = rows[::2] * height, np.minimum(ends * width, dataset.width).reshape(-1, 2)
    return tuple(
        np.s_[top : min(top + height, dataset.height), left:right]
        for top, (left, right) in zip(tops.tolist(), sides.tolist(), strict=True)
    )
