"""Snap the user's points to the streams."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import shapely

from geoflood.array_types import Array, Box
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.reservation import reserve_memory
from geoflood.chunks.sweep import sampled, sweep
from geoflood.errors import warn
from geoflood.features.batches import FeatureBatch
from geoflood.features.layers import Columns
from geoflood.georef.compass import NO_SINK
from geoflood.georef.grid import Grid
from geoflood.hydrology.fill.results import Fill
from geoflood.hydrology.streams.network import Network
from geoflood.spec.units import Measure

# A coordinate's rounding must not break a tie, or put a cell out of range.
_DIGITS = 6
_MOST_NAMED = 10
_AREA_TOLERANCE = 0.25
_BYTES_A_SEARCH = 1000


class Gauges(NamedTuple):
    """The user's outlets that lie on land, each with an outlet cell of its own."""

    ids: Array
    cells: Array
    moved: Array
    is_polygon: Array
    fields: Columns

    def named(self, which: Array) -> str:
        """Return the ids and names of some outlets, for a message."""
        texts = (name for name, column in self.fields.items() if column.dtype == object)
        field = min(texts, key=lambda name: "name" not in name.lower(), default=None)
        rows = np.flatnonzero(which)
        names = [
            f"{self.ids[row]}"
            + (f" ({self.fields[field][row]})" if field and self.fields[field][row] else "")
            for row in rows[:_MOST_NAMED]
        ]
        more = f" and {rows.size - _MOST_NAMED:,} more" * (rows.size > _MOST_NAMED)
        polygons = self.is_polygon[rows]
        kind = "polygon" if polygons.all() else "outlet" if polygons.any() else "point"
        return f"{kind}{'s' * (rows.size > 1)} {', '.join(names)}{more}"

    def only(self, which: Array) -> "Gauges":
        """Return the outlets in a mask."""
        fields = {name: column[which] for name, column in self.fields.items()}
        return Gauges(
            self.ids[which], self.cells[which], self.moved[which], self.is_polygon[which], fields
        )


class _Search(NamedTuple):
    number: int
    row: float  # counted in cells from the raster's corner
    column: float
    area: float  # the upstream area to look for, or NaN
    box: Box


def snap_points(points: FeatureBatch, network: Network, fill: Fill, reach: Measure) -> Gauges:
    """Move each point to a stream cell within `reach`. Warns of those that are dropped."""
    grid, given = network.grid, np.flatnonzero(shapely.get_dimensions(points.shapes) == 0)
    rows, columns = np.round(
        grid.row_column(*shapely.get_coordinates(points.shapes[given]).T), _DIGITS
    )
    cells = _cells_at(rows, columns, grid)
    fields = {name: column[given] for name, column in points.fields.items()}
    gauges = Gauges(given + 1, cells, np.zeros(given.size), np.zeros(given.size, np.bool_), fields)
    if reach.amount:
        found = _nearest_streams(rows, columns, points.amounts[given] * 1e6, network, reach)
        snapped = found >= 0
        cells[snapped] = found[snapped]
        y, x = np.divmod(cells, grid.shape[1])
        gauges.moved[snapped] = grid.distances(rows, columns, y + 0.5, x + 0.5)[snapped]

    on_land, first = sampled(fill.land, cells), np.zeros(cells.size, np.bool_)
    lost = sampled(network.sinks, cells) == NO_SINK
    in_puddle = lost & on_land
    in_puddle[in_puddle] = sampled(fill.depth, cells[in_puddle]) > 0
    if in_puddle.any():
        warn(
            f"No stream is within reach of {gauges.named(in_puddle)}, in a puddle, so the "
            "catchment may be a sliver of it; give --outlets puddles for all that drains to each "
            "puddle, give the lake as a polygon, or raise --snap."
        )
    if reach.amount and (lost := lost & ~in_puddle).any():
        warn(
            f"No stream is within reach of {gauges.named(lost)}, so the catchment may be tiny; "
            "check the coordinates, raise --snap or lower --stream-area."
        )
    first[np.unique(cells, return_index=True)[1]] = True
    for dropped, where in (
        (~on_land, "on nodata or the sea"),
        (on_land & ~first, "in an earlier point's cell"),
    ):
        if dropped.any():
            warn(f"There is no catchment for {gauges.named(dropped)}, which ended {where}.")
    kept = gauges.only(on_land & first)
    _warn_of_other_areas(kept, points.amounts[kept.ids - 1], network)
    return kept


def _warn_of_other_areas(gauges: Gauges, stated: Array, network: Network) -> None:
    """Warn of points whose upstream area is far from the one in their field, in km²."""
    found, known = np.full(stated.size, np.nan), ~np.isnan(stated)
    found[known] = sampled(network.upstream, gauges.cells[known]) / 1e6
    if (differs := np.abs(found - stated) > _AREA_TOLERANCE * stated).any():
        pairs = zip(stated[differs][:_MOST_NAMED], found[differs], strict=False)
        areas = ", ".join(f"{one:.6g} km² stated and {other:.4g} km² found" for one, other in pairs)
        warn(
            f"The upstream area of {gauges.named(differs)} is over {_AREA_TOLERANCE:.0%} off its "
            f"area_km2 ({areas}), so it may be on the wrong stream; check the coordinates and the "
            "unit, or raise --snap."
        )


def _cells_at(rows: Array, columns: Array, grid: Grid) -> Array:
    """Return the points' cells. A point on an edge takes the first cell in reading order."""
    y, x = (
        np.clip(np.ceil(at) - 1 if forwards > 0 else np.floor(at), 0, size - 1).astype(np.int64)
        for at, forwards, size in zip(
            (rows, columns), (grid.south, grid.east), grid.shape, strict=True
        )
    )
    cells: Array = y * grid.shape[1] + x
    return cells


def _nearest_streams(
    rows: Array, columns: Array, areas: Array, network: Network, reach: Measure
) -> Array:
    """Return each point's best stream cell within reach, or -1."""
    grid, layout = network.grid, Layout.of(network.sinks)
    reserve_memory(f"{rows.size:,} points to snap", rows.size * _BYTES_A_SEARCH)
    searches: dict[Index, list[_Search]] = {}
    for number, (row, column) in enumerate(zip(rows.tolist(), columns.tolist(), strict=True)):
        box = grid.box_around(row, column, *reach)
        wanted = _Search(number, row, column, areas[number], box)
        for index in layout.touching(box):
            searches.setdefault(index, []).append(wanted)
    search = partial(_search, layout, grid, reach)
    offers = sweep("Snapping", search, network.sinks, network.upstream, per_chunk=searches)
    best = np.full(rows.size, -1)
    for number, *_, cell in sorted(
        (each for chunk in offers.values() for each in chunk), reverse=True
    ):
        best[number] = cell
    return best


def _search(
    layout: Layout,
    grid: Grid,
    reach: Measure,
    index: Index,
    sinks: Array,
    upstream: Array,
    searches: Iterable[_Search],
) -> list[tuple[int, float, int, int]]:
    """Return each point's best cell in one chunk, as (point, error, rank, cell)."""
    offers, (top, left) = [], (span.start for span in layout.window(index))
    for number, row, column, area, (down, across) in searches:
        first_row, first_column = max(down.start - top, 0), max(across.start - left, 0)
        y, x = np.nonzero(
            sinks[first_row : down.stop - top, first_column : across.stop - left] != NO_SINK
        )
        if not y.size:
            continue
        y, x = y + first_row, x + first_column
        centres = y + top + 0.5, x + left + 0.5
        metres = grid.distances(row, column, *centres)
        apart = np.hypot(centres[0] - row, centres[1] - column) if reach.in_cells else metres
        near = np.flatnonzero(np.round(apart, _DIGITS) <= reach.amount)
        if near.size:
            faults = metres if np.isnan(area) else np.abs(upstream[y, x] - area)
            faults = np.round(faults[near], _DIGITS if np.isnan(area) else 2)
            cells = ((y + top) * grid.shape[1] + x + left)[near]
            places = grid.reading_order(cells)
            best = np.lexsort((places, faults))[0]
            offers.append((number, float(faults[best]), int(places[best]), int(cells[best])))
    return offers
