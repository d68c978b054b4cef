"""The pits of the unfilled ground, and the pit that each cell drains to."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout, Rim
from geoflood.chunks.lazy import map_chunks
from geoflood.chunks.regions import join_regions
from geoflood.chunks.reservation import reserve_memory
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import sweep
from geoflood.georef.compass import OUTLET
from geoflood.georef.grid import Grid
from geoflood.hydrology.flow.paths import ByLabel, FlowPaths
from geoflood.hydrology.puddles.table import PuddleTable, label_puddles
from geoflood.kernels.labelling import label_regions

_BYTES_A_PIT, _BYTES_A_PIT_AND_RAIN = 50, 12
_BYTES_A_PUDDLE, _BYTES_A_PUDDLE_AND_RAIN = 60, 12


@dataclass(frozen=True)
class Pits:
    """All pits. An extra last pit, in an extra last puddle, stands for leaving the map."""

    paths: FlowPaths  # down the ground
    of_label: ByLabel
    puddles: Array  # (pits,) int32: the puddle that each lies in
    floors: Array  # (pits,): their heights

    def collect(self, stage: str, amounts: da.Array) -> Array:
        """Sum the amounts over the cells that drain to each pit."""
        sums, collected = self.paths.sums(stage, amounts), np.zeros(self.puddles.size)
        for index, pits in self.of_label.items():
            np.add.at(collected, pits, sums.pop(index))
        return collected

    def by_cell(self, by_pit: Array) -> da.Array:
        """Return a lazy raster with the value of the pit that each cell drains to."""
        by_label = {index: by_pit[pits] for index, pits in self.of_label.items()}
        return map_chunks("by pit", np.take, by_label, self.paths.labels, dtype=by_pit.dtype)

    @property
    def puddle_ids(self) -> da.Array:
        """Each wet cell's puddle, even one that the table leaves out. Other cells are undefined."""
        return self.by_cell(self.puddles + np.int32(1))


class _Parts(NamedTuple):
    """What one chunk holds of the pits."""

    rim: Rim
    puddles: Array
    floors: Array


def find_pits(
    heights: da.Array,
    depth: da.Array,
    sinks: da.Array,
    puddles: PuddleTable,
    grid: Grid,
    connectivity: int,
    rains: int,
) -> Pits:
    """Find the pits, and reserve memory for the rains. `sinks` are those of the unfilled ground."""
    layout, store = Layout.of(heights), ChunkStore()
    label = partial(_label, store, connectivity)
    chunks = sweep("Finding pits", label, heights, depth, sinks, per_chunk=puddles.of_label)
    labelled = {index: (parts.rim, parts.floors.size) for index, parts in chunks.items()}
    count = sum(labels for _, labels in labelled.values())
    size = count * (_BYTES_A_PIT + rains * _BYTES_A_PIT_AND_RAIN)
    size += puddles.total * (_BYTES_A_PUDDLE + rains * _BYTES_A_PUDDLE_AND_RAIN)
    reserve_memory(f"the rain on about {count:,} pits", size)
    regions = join_regions(layout, labelled, connectivity)

    in_puddle = np.full(regions.total + 1, puddles.total, np.int32)
    floors, of_end = np.zeros(regions.total + 1, heights.dtype), {}
    for index, pits in regions.of_part.items():
        _, in_puddle[pits], floors[pits] = chunks.pop(index)
        of_end[index] = np.concatenate(([regions.total], pits), dtype=np.int32)
    counts = {index: pits.size for index, pits in of_end.items()}
    paths = FlowPaths(
        "Following the ground", sinks, grid, store.to_dask("pits", layout, np.int32), counts
    )
    return Pits(paths, paths.carry_up(of_end), in_puddle, floors)


def _label(store: ChunkStore, connectivity: int, index: Index, *chunks: Array) -> _Parts:
    heights, depth, sinks, puddle_of_label = chunks
    in_pit = (sinks == OUTLET) & (depth > 0)
    labels, count = label_regions(in_pit, connectivity)
    store.put(index, labels)
    cells, one_cell_each = np.flatnonzero(in_pit), np.empty(count, np.int64)
    one_cell_each[labels.take(cells) - 1] = cells
    puddles = puddle_of_label[label_puddles(depth, connectivity)[0].take(one_cell_each) - 1]
    return _Parts(Rim.of(labels), puddles.astype(np.int32), heights.take(one_cell_each))
