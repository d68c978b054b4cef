"""The figures of a flooded DEM, and what looks wrong with it."""

from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.errors import warn
from geoflood.grid import Array, Grid
from geoflood.hydrology.regions import join_regions
from geoflood.kernels.regions import label_regions
from geoflood.kernels.statistics import sum_water
from geoflood.tiles.layout import Index, Layout, Rim
from geoflood.tiles.sweep import sweep


class Survey(NamedTuple):
    """Depths and volumes are in the heights' unit."""

    valid_cells: int
    wet_cells: int
    max_depth: float
    wet_area: float
    volume: float
    lowest: float
    highest: float


def survey(heights: da.Array, filled: da.Array, grid: Grid) -> Survey:
    layout, areas = Layout.of(heights), grid.cell_areas()
    own = {index: areas[layout.window(index)[0]] for index in layout}
    chunks = sweep("Measuring water", _survey_chunk, heights, filled, own=own)
    valid, wet, depths, wet_areas, volumes, lowest, highest = zip(*chunks.values(), strict=True)
    return Survey(
        sum(valid), sum(wet), max(depths), sum(wet_areas), sum(volumes), min(lowest), max(highest)
    )


def warn_of_voids(heights: da.Array) -> None:
    """Nodata that does not reach the border swallows water, which is rarely meant."""
    layout = Layout.of(heights)
    regions = join_regions(layout, sweep("Looking for voids", _label_nodata, heights), 8)
    if voids := regions.total - regions.on_border.size:
        warn(
            f"{voids:,} inner {'void swallows' if voids == 1 else 'voids swallow'} water, as the "
            "cells beside nodata drain; if that is not meant, close the voids first with QGIS's "
            '"Fill NoData".'
        )


def warn_of_undeclared_nodata(heights: da.Array, suspects: dict[str, tuple[float, float]]) -> None:
    """`suspects` has the range of heights that each customary nodata value would be read as."""
    chunks = sweep("Looking for nodata", partial(_count_within, list(suspects.values())), heights)
    for name, count in zip(suspects, np.sum(list(chunks.values()), axis=0), strict=True):
        if count:
            warn(
                f"{count:,} {'cell holds' if count == 1 else 'cells hold'} {name}, which is not "
                f"declared as nodata and so was taken for ground; give --nodata {name} if it is."
            )


def _survey_chunk(index: Index, heights: Array, filled: Array, areas: Array) -> Survey:
    valid, wet, depths, wet_areas, volumes = sum_water(heights, filled, areas)
    return Survey(
        int(valid.sum()),
        int(wet.sum()),
        float(depths.max()),
        float(wet_areas.sum()),
        float(volumes.sum()),
        float(np.fmin.reduce(heights, axis=None, initial=np.inf)),
        float(np.fmax.reduce(heights, axis=None, initial=-np.inf)),
    )


def _label_nodata(index: Index, heights: Array) -> tuple[Rim, int]:
    labels, count = label_regions(np.isnan(heights), 8)
    return Rim.of(labels), count


def _count_within(ranges: list[tuple[float, float]], index: Index, heights: Array) -> list[int]:
    return [int(np.count_nonzero((heights >= low) & (heights <= high))) for low, high in ranges]
