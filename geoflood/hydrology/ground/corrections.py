"""The corrections in their order, and how much they changed."""

from collections.abc import Mapping
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.chunks.gaps import read_surface
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.sweep import stored, sweep
from geoflood.grid import Array
from geoflood.hydrology.exits import Exits
from geoflood.hydrology.features import Batches
from geoflood.hydrology.ground.breach import breach
from geoflood.hydrology.ground.closing import with_lowest_edges
from geoflood.hydrology.ground.voids import fill_voids
from geoflood.hydrology.survey import Input
from geoflood.options import Model
from geoflood.outputs import OUTPUTS

_WALL_METRES = 3


class Corrected(NamedTuple):
    heights: da.Array
    exits: Exits
    changes: list[float] | None  # as `_compare` gives them; None if no option changes heights


def correct(dem: Input, features: Mapping[str, Batches], model: Model, metres: float) -> Corrected:
    """Does its work when called. `metres` is the heights' unit. Only features need shapely."""
    read = heights = read_surface(dem.cells)
    grid = dem.grid
    if model.fill_voids:
        heights = stored("Filling voids", fill_voids(heights, dem.outside))
    whole, outlets = heights, None
    if model.walls:
        from geoflood.hydrology.ground.walls import raise_walls

        usual = _WALL_METRES / metres if model.wall_height is None else model.wall_height
        heights = stored("Raising walls", raise_walls(heights, features["walls"](), usual, grid))
    if model.culverts:
        from geoflood.hydrology.ground.culverts import cut_culverts

        heights = stored("Cutting culverts", cut_culverts(heights, features["culverts"](), grid))
    if model.drains:
        from geoflood.hydrology.ground.drains import mark_drains

        outlets = mark_drains(heights, features["drains"](), grid)
    if model.closed:
        outlets = with_lowest_edges(heights, outlets, grid, model.connectivity)
    exits = Exits(outlets, model.closed)
    if model.breach and model.breach.amount:
        heights = stored("Cutting", breach(heights, exits, model.breach, grid, model))

    if not OUTPUTS["ground"].is_asked_for(model):
        return Corrected(heights, exits, None)
    areas = Layout.of(heights).share_rows(grid.cell_areas())
    chunks = sweep("Measuring changes", _compare, read, whole, heights, per_chunk=areas)
    return Corrected(heights, exits, np.sum(list(chunks.values()), axis=0).tolist())


class Ground(NamedTuple):
    cells: da.Array
    stats: dict[str, float]

    @classmethod
    def of(cls, corrected: Corrected, metres: float) -> "Ground":
        if corrected.changes is None:
            return cls(corrected.heights, {})
        lowered, cut, raised, added, voids = corrected.changes
        stats = {
            "lowered_cells": int(lowered),
            "lowered_m3": cut * metres,
            "raised_cells": int(raised),
            "raised_m3": added * metres,
            "filled_void_cells": int(voids),
        }
        return cls(corrected.heights, stats)


def _compare(_: Index, read: Array, whole: Array, ground: Array, areas: Array) -> list[float]:
    """The cells lowered and their volume, the same for those raised, and the cells of voids."""
    figures: list[float] = []
    for changed in (ground < whole, ground > whole):
        cells = np.flatnonzero(changed)
        by = np.abs(ground.take(cells).astype(np.float64) - whole.take(cells))
        figures += [cells.size, float((by * areas[cells // ground.shape[1]]).sum())]
    return [*figures, int(np.count_nonzero(np.isnan(read) & ~np.isnan(whole)))]
