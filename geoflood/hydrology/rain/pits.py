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
from geoflood.chunks.store import ChunkStore, StoredChunk
from geoflood.chunks.sweep import sweep
from geoflood.georef.compass import OUTLET
from geoflood.georef.grid import Grid
from geoflood.hydrology.flow.crossings import ByLabel
from geoflood.hydrology.flow.paths import FlowPaths
from geoflood.hydrology.puddles.table import PuddleTable, numbers_at
from geoflood.kernels.labelling import LabelledRuns, label_runs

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

    def under(self, stage: str, cells: Array, puddles: PuddleTable) -> Array:
        """Return the pit that each of some cells drains to. The dry ones get the last."""
        shared = self.paths.layout.cells_by_chunk(cells)
        own = {i: (within, puddles.runs[i]) for i, (_, within) in shared.items() if within.size}
        labels = sweep(stage, _wet_labels, self.paths.labels, per_chunk=own)
        pits = np.empty(cells.size, np.int32)
        for index in own:
            pits[shared[index][0]] = self.of_label[index][labels.pop(index)]
        return pits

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
    sinks: da.Array,
    puddles: PuddleTable,
    grid: Grid,
    connectivity: int,
    rains: int,
) -> Pits:
    """Find the pits, and reserve memory for the rains. `sinks` are those of the unfilled ground."""
    layout, store = Layout.of(heights), ChunkStore()
    label = partial(_label, store, connectivity)
    own = {index: (puddles.runs[index], puddles.of_label[index]) for index in layout}
    chunks = sweep("Finding pits", label, heights, puddles.is_wet, sinks, per_chunk=own)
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
    ends = partial(_paint, store, layout)
    paths = FlowPaths("Following the ground", sinks, grid, ends, counts)
    return Pits(paths, paths.carry_up(of_end), in_puddle, floors)


def _label(
    store: ChunkStore,
    connectivity: int,
    index: Index,
    heights: Array,
    is_wet: Array,
    sinks: Array,
    puddles: tuple[StoredChunk, Array],
) -> _Parts:
    runs = label_runs((sinks == OUTLET) & is_wet, connectivity)
    store.put(index, *runs)
    cells, rim = runs.one_cell_each(), Rim(*map(runs.at, Rim.of_cells(sinks.shape)))
    return _Parts(rim, numbers_at(*puddles, cells), heights.take(cells))


def _paint(store: ChunkStore, layout: Layout, index: Index) -> Array:
    return LabelledRuns(*store.get(index)).painted(layout.size(index))


def _wet_labels(_: Index, labels: Array, own: tuple[Array, StoredChunk]) -> Array:
    cells, wet = own
    found: Array = labels.take(cells) * LabelledRuns(*wet()).covered(labels.shape).take(cells)
    return found
