"""Choose the chunks, threads and in-memory storage that keep a job within its memory.

The figures are generous estimates. `benchmarks/memory.py` checks them on the worst terrains.
"""

import math
from dataclasses import dataclass

import numpy as np

from geoflood.chunks.layout import BLOCK_SIDE, DEFAULT_SIDE
from geoflood.errors import GeofloodError
from geoflood.options import Settings
from geoflood.outputs import LIBRARY_BYTES, MB, RASTERS, Bytes, with_needs

GDAL_CACHE = 32 * MB
LIBRARIES = 400 * MB
"""Python, the libraries, GDAL's cache, and compiling the kernels."""
GROWTH = 200 * MB
"""The part of LIBRARIES that may still be to come in a process that has imported them."""

_MOST_STORED = 4000 * MB
# Smaller chunks need less for each task, and larger ones less for the seams.
_SIDES = (DEFAULT_SIDE, 512, BLOCK_SIDE, 2048, 4096, 8192)
_PER_CHUNK = 40_000
_PER_RIM_CELL = 50
_PER_SCENE = 45 * MB  # each further rain's map in the preview


@dataclass(frozen=True)
class Demand:
    """What a job's memory and scratch space depend on."""

    shape: tuple[int, int]
    height_bytes: int
    settings: Settings
    block_bytes: int
    """What it takes to read the input's largest block, which GDAL can only decode whole."""

    @property
    def cells(self) -> int:
        return math.prod(self.shape)

    def least_scratch(self) -> int:
        """The bytes that stores hold at their fullest on the easiest terrain."""
        needed = with_needs(self.settings.outputs, self.settings)
        further_rasters = 4 * len(self.settings.rasters)
        return self.cells * (further_rasters + sum(self._per_cell(row.scratch) for row in needed))

    def uncompressed_rasters(self) -> int:
        """Their bytes, without overviews."""
        total, settings = 0, self.settings
        for row in (RASTERS[name] for name in settings.outputs if name in RASTERS):
            bands = len(row.keys(settings)) * (settings.connectivity if row.by_direction else 1)
            total += bands * (np.dtype(row.dtype).itemsize if row.dtype else self.height_bytes)
        return self.cells * total

    def _per_cell(self, cost: Bytes) -> int:
        neighbours = self.settings.connectivity
        return cost.fixed + cost.heights * self.height_bytes + cost.neighbour * neighbours

    def working_memory(self, side: int, threads: int) -> int:
        """The bytes in use outside the stores."""
        rows, columns = (min(side, length) for length in self.shape)
        chunks = math.ceil(self.shape[0] / rows) * math.ceil(self.shape[1] / columns)
        needed = with_needs(self.settings.outputs, self.settings)
        per_cell = max(self._per_cell(row.memory) for row in needed)
        # Chunks smaller than the file's blocks are joined for writing.
        task_cells = max((rows + 2) * (columns + 2), BLOCK_SIDE**2)
        tasks = min(threads, chunks) * (task_cells * per_cell + self.block_bytes)
        libraries = sum(
            LIBRARY_BYTES[name] for name in {n for row in needed for n in row.libraries}
        )
        if "preview" in self.settings.outputs:
            libraries += _PER_SCENE * (len(self.settings.rain or [""]) - 1)
        return libraries + tasks + chunks * (_PER_CHUNK + _PER_RIM_CELL * 2 * (rows + columns))


@dataclass(frozen=True)
class Budget:
    side: int
    threads: int
    stored: int  # the bytes that stores may keep in memory


def plan(demand: Demand, room: int, side: int | None, threads: int) -> Budget | None:
    """The fastest budget that fits into `room` bytes, if any does."""
    for count in range(threads, 0, -1):
        for tried in (side,) if side else _SIDES:
            spare = room - demand.working_memory(tried, count)
            if spare >= 0:
                # Memory that a store gives back is not always returned to the system.
                thirds = 1 if demand.settings.rain else 2  # rain's tables need room too
                return Budget(tried, count, min(spare * thirds // 3, _MOST_STORED))
    return None


def too_small(demand: Demand, cap: int, taken: int, side: int | None) -> GeofloodError:
    """The refusal of a cap, of which `taken` bytes are not the job's to use."""
    least = min(demand.working_memory(tried, 1) for tried in ((side,) if side else _SIDES))
    return GeofloodError(
        f"{cap / MB:,.0f} MB of memory is too little for {demand.shape[0]:,} × {demand.shape[1]:,} "
        f"cells and these outputs; the least that would do is --memory "
        f"{10 * math.ceil((taken + least) / (10 * MB))}MB."
    )
