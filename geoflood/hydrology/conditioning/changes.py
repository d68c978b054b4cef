"""The cut and fill that the corrections made."""

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.sweep import sweep
from geoflood.georef.grid import Grid


def measure_changes(
    original: da.Array, void_free: da.Array, corrected: da.Array, grid: Grid, metres: float
) -> dict[str, float]:
    """Return the summary's statistics of cut and fill. `metres` is per height unit."""
    areas = Layout.of(corrected).rows_by_chunk(grid.cell_areas())
    chunks = sweep("Measuring changes", _compare, original, void_free, corrected, per_chunk=areas)
    lowered, cut, raised, added, voids = np.sum(list(chunks.values()), axis=0).tolist()
    return {
        "lowered_cells": int(lowered),
        "lowered_m3": cut * metres,
        "raised_cells": int(raised),
        "raised_m3": added * metres,
        "filled_void_cells": int(voids),
    }


def _compare(_: Index, original: Array, before: Array, after: Array, areas: Array) -> list[float]:
    """Return the lowered cells and their volume, the raised ones and theirs, and the void cells."""
    sums: list[float] = []
    for changed in (after < before, after > before):
        cells = np.flatnonzero(changed)
        by = np.abs(after.take(cells).astype(np.float64) - before.take(cells))
        sums += [cells.size, float((by * areas[cells // after.shape[1]]).sum())]
    return [*sums, int(np.count_nonzero(np.isnan(original) & ~np.isnan(before)))]
