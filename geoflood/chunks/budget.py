"""Choose the chunks, threads and in-memory storage that keep a job within its memory.

The figures are generous estimates. `benchmarks/memory.py` checks them on the worst terrains.
"""

import math
from dataclasses import dataclass

from geoflood.chunks.layout import BLOCK_SIDE, DEFAULT_SIDE
from geoflood.errors import GeofloodError
from geoflood.options import accumulates

MB = 10**6
GDAL_CACHE = 32 * MB
LIBRARIES = 400 * MB
"""Python, the libraries, GDAL's cache, and compiling the kernels."""
GROWTH = 200 * MB
"""The part of LIBRARIES that may still be to come in a process that has imported them."""

_FURTHER_LIBRARIES = {"puddles": 150 * MB, "preview": 100 * MB}
_MOST_STORED = 4000 * MB
# Smaller chunks need less for each task, and larger ones less for the seams.
_SIDES = (DEFAULT_SIDE, 512, BLOCK_SIDE, 2048, 4096, 8192)
_PER_CHUNK = 40_000
_PER_RIM_CELL = 50


@dataclass(frozen=True)
class Demand:
    """What a job's memory and scratch space depend on."""

    shape: tuple[int, int]
    height_bytes: int
    connectivity: int
    outputs: tuple[str, ...]
    block_bytes: int
    """What it takes to read the input's largest block, which GDAL can only decode whole."""

    @property
    def cells(self) -> int:
        return math.prod(self.shape)

    def least_scratch(self) -> int:
        """The bytes that stores hold at their fullest on the easiest terrain."""
        routed = set(self.outputs) - {"filled", "depth", "drop_total"}
        per_cell = 2 * self.height_bytes + 4 + 2 * bool(routed) + 7 * accumulates(self.outputs)
        return self.cells * per_cell

    def working_memory(self, side: int, threads: int) -> int:
        """The bytes in use outside the stores."""
        rows, columns = (min(side, length) for length in self.shape)
        chunks = math.ceil(self.shape[0] / rows) * math.ceil(self.shape[1] / columns)
        per_cell = 24 + 5 * self.height_bytes
        if "weights" in self.outputs:
            per_cell += 8 * self.connectivity
        if accumulates(self.outputs) or "puddles" in self.outputs:
            per_cell = 100 + 14 * self.connectivity
        # Chunks smaller than the file's blocks are joined for writing.
        task_cells = max((rows + 2) * (columns + 2), BLOCK_SIDE**2)
        tasks = min(threads, chunks) * (task_cells * per_cell + self.block_bytes)
        libraries = sum(_FURTHER_LIBRARIES.get(output, 0) for output in self.outputs)
        return libraries + tasks + chunks * (_PER_CHUNK + _PER_RIM_CELL * 2 * (rows + columns))


@dataclass(frozen=True)
class Budget:
    side: int
    threads: int
    stored: int
    """The bytes that stores may keep in memory."""


def plan(demand: Demand, room: int, side: int | None, threads: int) -> Budget | None:
    """The fastest budget that fits into `room` bytes, if any does."""
    for count in range(threads, 0, -1):
        for tried in (side,) if side else _SIDES:
            spare = room - demand.working_memory(tried, count)
            if spare >= 0:
                # Memory that a store gives back is not always returned to the system.
                return Budget(tried, count, min(spare * 2 // 3, _MOST_STORED))
    return None


def too_small(demand: Demand, cap: int, taken: int, side: int | None) -> GeofloodError:
    """The refusal of a cap, of which `taken` bytes are not the job's to use."""
    least = min(demand.working_memory(tried, 1) for tried in ((side,) if side else _SIDES))
    return GeofloodError(
        f"{cap / MB:,.0f} MB of memory is too little for {demand.shape[0]:,} × {demand.shape[1]:,} "
        f"cells and these outputs; the least that would do is --memory "
        f"{10 * math.ceil((taken + least) / (10 * MB))}MB."
    )
