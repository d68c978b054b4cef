"""The ground with its earthworks built, and the table of their cut and fill."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import stream
from geoflood.features.batches import Batches
from geoflood.features.layers import Columns, Features, Rows, with_own_fields
from geoflood.features.segments import ChunkSegments, segments_by_chunk
from geoflood.georef.grid import Grid
from geoflood.hydrology.conditioning.earthworks.checks import warn_of_doubts
from geoflood.hydrology.conditioning.earthworks.reach import Reach, ground_ranges
from geoflood.hydrology.conditioning.earthworks.rules import rules_of
from geoflood.hydrology.conditioning.earthworks.site import TALLY, build
from geoflood.hydrology.conditioning.earthworks.works import Works

_SPARE_METRES = 10  # by which works may widen a chunk's range without a second pass
_Found = tuple[Array, tuple[float, float]] | None


class Earthworks(NamedTuple):
    """The works, and what each of them moved."""

    works: Works
    moved: Columns

    @property
    def stats(self) -> dict[str, float]:
        """The number of works, and their cut and fill in all."""
        sums = {f"earthworks_{k}": float(self.moved[k].sum()) for k in ("cut_m3", "fill_m3")}
        return {"earthworks": self.works.ids.size, **sums}

    def layer(self) -> Features:
        """Return the table, with the works' own fields and shapes."""
        works = self.works
        table = {"id": works.ids} | self.moved | works.numbers
        table = with_own_fields(table, works.fields, "work_", spared=works.fields)
        return works.with_shapes(Rows.of(table))


def build_earthworks(
    heights: da.Array, features: Batches, grid: Grid, metres: float
) -> tuple[da.Array, Earthworks]:
    """Compute the heights with the earthworks built. `metres` is per height unit."""
    spare = np.reshape([-1, 1], (2, 1, 1)) * _SPARE_METRES / metres
    reach = Reach(grid, Layout.of(heights), ground_ranges(heights))
    batches = features(metres=metres, reach=lambda each: reach.in_map_units(rules_of(each, metres)))
    works = Works.read(batches, metres)
    # A slope to a level reaches further where an earlier work has moved the ground away from it.
    # Only building shows by how much, so a pass that assumed too little is done again.
    slopes_to = [
        any(((rules["slope"] > 0) & np.isfinite(rules[name])).any() for rules in _rules(works))
        for name in ("raise_to", "lower_to")
    ]
    while True:
        reach.ranges = reach.ranges + spare
        built, tallies, ranges = _build_all(heights, works, reach)
        if (ranges == reach.ranges)[slopes_to].all():
            break
        reach.ranges = ranges
    warn_of_doubts(works, tallies, metres)
    volumes = {f"{name}_m3": tallies[name] * metres for name in ("cut", "fill")}
    return built, Earthworks(works, volumes | {"area_m2": tallies["area"].copy()})


def _rules(works: Works) -> Iterator[Array]:
    return (piece.rules() for piece in works.pieces)


def _build_all(heights: da.Array, works: Works, reach: Reach) -> tuple[da.Array, Array, Array]:
    """Return the new heights, each work's tally, and the ranges widened to all that came to be."""
    grid, layout, ranges, store = reach.grid, reach.layout, reach.ranges.copy(), ChunkStore()
    segments = (reach.segments(piece.shapes(), piece.rules()) for piece in works.pieces)
    shares = segments_by_chunk(segments, layout, reach.margins)
    tallies = np.zeros(works.ids.size, TALLY)
    tallies["low"], tallies["high"] = np.inf, -np.inf

    def add(index: Index, found: _Found) -> None:
        if found:
            own, (low, high) = found
            for name, merge in zip(TALLY.names[1:], [np.add] * 3 + [np.fmin, np.fmax], strict=True):  # type: ignore[index]
                merge.at(tallies[name], own["row"], own[name])
            ranges[:, *index] = min(low, ranges[0, *index]), max(high, ranges[1, *index])

    along, (a, b, _, d, e, _) = grid.cell_sizes[0], grid.transform[:6]
    sizes = layout.rows_by_chunk(np.column_stack((along, grid.cell_areas() / along)))
    task = partial(_build_chunk, store, (a * b + d * e) / (a * a + d * d))
    own = {index: (shares[index], sizes[index]) for index in layout}
    stream("Building earthworks", task, heights, consume=add, per_chunk=own)
    return store.to_dask("earthworks", layout, heights.dtype), tallies, ranges


def _build_chunk(
    store: ChunkStore, shear: float, index: Index, heights: Array, own: tuple[ChunkSegments, Array]
) -> _Found:
    built = build(heights, *own, shear) if own[0].keys else None
    store.put(index, built.ground if built else heights)
    return (built.tallies, built.extremes) if built else None
