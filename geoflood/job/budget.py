"""Choose the chunks, threads and in-memory storage that keep a job within its memory.

The figures are generous estimates. `benchmarks/memory.py` checks them on the worst terrains.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from geoflood.array_types import Box
from geoflood.chunks.layout import BLOCK_SIDE, DEFAULT_SIDE, Layout
from geoflood.chunks.machine import MB
from geoflood.chunks.reservation import FEATURE_BATCH
from geoflood.chunks.workspace import Cap
from geoflood.errors import GeofloodError, LimitError
from geoflood.georef.grid import Grid
from geoflood.maps.choice import count_maps
from geoflood.spec.feature_sources import TypedBox, TypedPoint
from geoflood.spec.options import Settings
from geoflood.spec.outputs import OUTPUTS, RASTERS, Bytes, with_needs
from geoflood.spec.units import Measure

LIBRARIES = 400 * MB
"""Python, the libraries, GDAL's cache, and compiling the kernels."""
GROWTH = 200 * MB
"""The part of LIBRARIES that may still be to come in a process that has imported them."""

_LIBRARY_BYTES = {"vectors": 90 * MB, "pictures": 100 * MB, "pages": 70 * MB}
_MORE_KERNELS = 30 * MB  # to compile, once the first have been
_MOST_STORED = 4000 * MB
# Smaller chunks need less for each task, and larger ones less for the seams.
_SIDES = (DEFAULT_SIDE, 512, BLOCK_SIDE, 2048, 4096, 8192)
_PER_CHUNK, _PER_GAP = 40_000, 10_000
_PER_RIM_CELL = 50
_PER_ROW = 400  # each has its own distances and areas
_PER_SCENE = 45 * MB  # each further map in the preview
_TO_DRAW_ASSETS = 30 * MB
# To breach: for each cell of a chunk's window, and for each within the reach of one pit.
_PER_WINDOW_CELL, _PER_CELL_IN_REACH = Bytes(16, heights=1), Bytes(130, heights=2)


@dataclass(frozen=True)
class Demand:
    """What a job's memory and scratch space depend on."""

    shape: tuple[int, int]
    height_bytes: int
    settings: Settings
    block_bytes: int
    """What it takes to read the input's largest block, which GDAL can only decode whole."""
    reach: tuple[int, int] = (0, 0)  # of a breach, in rows and columns
    footprint: Sequence[Box] = ()  # boxes that hold all the data, if they are known
    clip_bytes: int = 0
    has_land_cover: bool = False
    _visited: dict[int, tuple[int, int]] = field(default_factory=dict, compare=False)

    def visited(self, side: int) -> tuple[int, int]:
        """Return the number of chunks that are not gaps, and of their cells."""
        if side not in self._visited:
            layout = Layout.square(self.shape, side)
            gaps = layout.around(self.footprint).gaps if self.footprint else None
            if gaps is None:
                self._visited[side] = math.prod(layout.counts), math.prod(self.shape)
            else:
                cells = layout.chunks[0] @ (~gaps @ np.array(layout.chunks[1]))
                self._visited[side] = int((~gaps).sum()), int(cells)
        return self._visited[side]

    @property
    def cells(self) -> int:
        """The number of cells outside the gaps."""
        return self.visited(self.settings.chunks or DEFAULT_SIDE)[1]

    def least_scratch(self) -> int:
        """Return the peak bytes in the stores, on the easiest terrain."""
        needed = with_needs(self.settings.outputs, self.settings)
        names = {row.name for row in needed}
        stored = (row for row in RASTERS.values() if row.is_stored_among(names))
        further_rasters = 4 * len(self.settings.rasters)
        further_rasters += 4 * sum(len(row.keys(self.settings)) for row in stored)
        return self.cells * (further_rasters + sum(self._per_cell(row.scratch) for row in needed))

    def uncompressed_rasters(self) -> int:
        """Return the bytes of the output rasters, without compression or overviews."""
        total, settings = 0, self.settings
        for row in (RASTERS[name] for name in settings.outputs if name in RASTERS):
            bands = len(row.keys(settings)) * (settings.connectivity if row.by_direction else 1)
            total += bands * (np.dtype(row.dtype).itemsize if row.dtype else self.height_bytes)
        return self.cells * total

    def _per_cell(self, cost: Bytes) -> int:
        neighbours = self.settings.connectivity
        return cost.fixed + cost.heights * self.height_bytes + cost.neighbour * neighbours

    def working_memory(self, side: int, threads: int) -> int:
        """Return the bytes in use outside the stores and the tables."""
        rows, columns = (min(side, length) for length in self.shape)
        chunks, every = self.visited(side)[0], math.prod(-(-n // side) for n in self.shape)
        seams = chunks * (_PER_CHUNK + _PER_RIM_CELL * 2 * (rows + columns))
        tasks = min(threads, chunks) * max(self.per_task(side), self._breaching(rows, columns))
        features = max(FEATURE_BATCH * self.reads_features, self.clip_bytes)
        reading = features + _PER_ROW * self.shape[0]
        return self.libraries() + reading + tasks + seams + _PER_GAP * (every - chunks)

    def per_task(self, side: int) -> int:
        """Return the peak bytes of one task."""
        rows, columns = (min(side, length) for length in self.shape)
        needed = with_needs(self.settings.outputs, self.settings)
        # Chunks smaller than the file's blocks are joined for writing.
        cells = max((rows + 2) * (columns + 2), BLOCK_SIDE**2)
        return cells * max(self._per_cell(row.memory) for row in needed) + self.block_bytes

    def libraries(self) -> int:
        """Return the bytes of the libraries that only some outputs load."""
        needed = with_needs(self.settings.outputs, self.settings)
        names = {name for row in needed for name in row.libraries}
        names |= {"vectors"} if self.reads_features else set()
        total = sum(_LIBRARY_BYTES[name] for name in names)
        if "pictures" in names:
            total += _PER_SCENE * (count_maps(self.settings.outputs, self.settings) - 1)
            total += _TO_DRAW_ASSETS * self.settings.has("assets")
        return total

    @property
    def reads_features(self) -> bool:
        """Whether shapes are rasterized."""
        return self.has_land_cover or any(
            not isinstance(source, TypedBox | TypedPoint)
            for name, sources in self.settings.feature_sources.items()
            for source in sources
            if name != "outlets"
        )

    def _breaching(self, rows: int, columns: int) -> int:
        if not any(self.reach):
            return 0
        window, in_reach = (
            math.prod(
                n + 2 * more if is_joined else min(n + 2 * more, most)
                for n, more, most, is_joined in zip(
                    box, self.reach, self.shape, self.settings.joins, strict=True
                )
            )
            for box in ((rows, columns), (1, 1))
        )
        own = rows * columns * self._per_cell(OUTPUTS["ground"].memory)
        return (
            own
            + window * self._per_cell(_PER_WINDOW_CELL)
            + in_reach * self._per_cell(_PER_CELL_IN_REACH)
        )


@dataclass(frozen=True)
class Budget:
    """The chunk side, threads and store size that a job gets."""

    side: int
    threads: int
    stored: int  # the bytes that stores may keep in memory


def plan(demand: Demand, available: int, side: int | None, threads: int) -> Budget | None:
    """Return the fastest budget that fits into `available` bytes, or None."""
    for count in range(threads, 0, -1):
        for tried in (side,) if side else _SIDES:
            spare = available - demand.working_memory(tried, count)
            if spare >= 0:
                # Memory that a store gives back is not always returned to the system.
                return Budget(tried, count, min(spare * 2 // 3, _MOST_STORED))
    return None


def cap_of(demand: Demand, budget: Budget, memory: int) -> Cap:
    """Return the limit that `reserve_memory` enforces during the job."""
    own = demand.per_task(budget.side)
    usual = demand.per_task(demand.settings.chunks or DEFAULT_SIDE)
    is_user_set = demand.settings.memory is not None
    # Features are read before anything is reserved.
    to_load = demand.libraries() - _LIBRARY_BYTES["vectors"] * demand.reads_features
    return Cap(memory, is_user_set, own, to_load + _MORE_KERNELS, max(usual - own, 0))


def cap_while_opening(settings: Settings) -> Cap | None:
    """Return the limit while the inputs are opened, which reads the area of `--clip`."""
    return Cap(settings.memory, True, 0, 0, GROWTH) if settings.memory else None


def too_small(demand: Demand, cap: int, taken: int, side: int | None) -> LimitError:
    """Return the error for too little memory. `taken` bytes of it are not the job's to use."""
    least = min(demand.working_memory(tried, 1) for tried in ((side,) if side else _SIDES))
    return LimitError(
        f"{cap / MB:,.0f} MB of memory is too little for {demand.shape[0]:,} × {demand.shape[1]:,} "
        f"cells and these outputs; the least that would do is --memory "
        f"{10 * math.ceil((taken + least) / (10 * MB))}MB."
    )


def require_memory_to_breach(demand: Demand, grid: Grid, available: int, side: int | None) -> None:
    """Refuse a breach that is too long for `available` bytes, if a shorter one would fit."""
    asked = demand.settings.breach

    def fits(length: Measure) -> bool:
        return (
            plan(replace(demand, reach=grid.cells_within(*length)), available, side, 1) is not None
        )

    if not asked or fits(asked):
        return
    amounts = range(1, int(min(asked.amount, 2**62)) + 1)
    longest = bisect_left(amounts, True, key=lambda n: not fits(asked._replace(amount=n)))
    if longest:
        unit = "cells" if asked.in_cells else "m"
        raise GeofloodError(
            f"A breach of {asked.amount:,.15g} {unit} is too long for the memory; the longest that "
            f"would do is --breach {longest}{unit}, unless you give more --memory."
        )
