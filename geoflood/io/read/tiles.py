"""Arrange files as a mosaic: side by side, clipped, and resampled on request."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from geoflood.array_types import Box
from geoflood.chunks.layout import shared, shifted
from geoflood.chunks.raster import cut_sides
from geoflood.errors import FileError, GeofloodError, warn
from geoflood.georef import crs as systems
from geoflood.georef.grid import Grid
from geoflood.georef.heights import Encoding, known_unit
from geoflood.io.read import headers, warp
from geoflood.io.read.mosaic import Mosaic, Tile
from geoflood.io.read.source import Source, guarded
from geoflood.spec.addresses import Address
from geoflood.spec.options import Reading

LONGEST_SIDE = 10**7
MOST_CELLS = 10**13
RESAMPLE_ADVICE = "give --resample to warp it onto that grid"
_WARP_BYTES = 80_000_000


def open_surface(paths: Iterable[Address], reading: Reading, *, tiles: bool = False) -> Mosaic:
    """Open DEMs as one mosaic, by their headers. With `tiles`, an archive may hold several."""
    sources = [s for p in paths for s in headers.inspect(p, reading, tiles=tiles)]
    _require_one_kind_of_height(sources)
    sources = _across_antimeridian(sources)
    first, (own, *others) = sources[0], _by_grid(sources)
    for source, *_ in others:
        mismatch = source.grid.mismatch(first.grid)
        if not (reading.resample and source.grid.georeferenced and first.grid.georeferenced):
            raise FileError(
                f"{source.path} does not fit into a mosaic with {first.path}: "
                f"{mismatch or 'it has no georeferencing'}; {RESAMPLE_ADVICE}."
            )
    warped = [_warped(_laid_out(group), first.grid, bilinear=True) for group in others]
    ranks = {id(source.reader): rank for rank, source in enumerate(sources)}
    laid = [_placed(source, first.grid) for source in own] + warped
    laid.sort(
        key=lambda tile: ranks[id((tile.origin.sources[0] if tile.origin else tile.source).reader)]
    )
    whole = _around(laid, first.grid)
    if reading.clip:
        from geoflood.io.read.clip import ClipRuns

        runs = ClipRuns.of(reading.clip, whole.grid)
        sides = cut_sides(runs.box, whole.grid)
        whole = replace(_moved(whole, runs.box), kept=runs.within(runs.box), cut_sides=sides)
        needed = (t for t in whole.tiles if whole.kept and whole.kept.within(t.box).rows.size)
        whole = replace(whole, tiles=tuple(needed) or whole.tiles[:1])
    _require_sound_size(whole.grid, first.path, len(sources))
    return _narrowed(whole)


def onto(source: Source, grid: Grid, reading: Reading, called: str) -> Mosaic:
    """Return a source on the DEM's grid. For a clipped DEM it may be larger, if it is aligned."""
    if source.grid.georeferenced and grid.crs and systems.is_unknown(source.grid.projection):
        advice = "add |crs= to its name" if source.stamps else "give it its own"
        warn(f"{called} has no CRS, so that of the DEM was taken; {advice} if that differs.")
        source = replace(source, grid=replace(source.grid, crs=grid.crs))
    source, everything = aligned(source, grid), grid.box
    both_placed = source.grid.georeferenced and grid.georeferenced
    if both_placed and not source.grid.mismatch(grid):
        tile = _placed(source, grid)
        if reading.resample or (reading.clip and shared(everything, tile.box) == everything):
            return _covering(Mosaic((tile,), grid), called)
    elif both_placed and reading.resample:
        try:
            return _covering(
                Mosaic((_warped(_laid_out([source]), grid, False, everything),), grid), called
            )
        except FileError as error:
            raise GeofloodError(f"{called} cannot be resampled: {error}") from error
    advice = RESAMPLE_ADVICE if both_placed else "georeference both, so that --resample can warp it"
    source.grid.require_same(grid, called, "the DEM", advice)
    return _narrowed(Mosaic((Tile(source, 0, 0),), grid))


def _covering(mosaic: Mosaic, called: str) -> Mosaic:
    (tile,), grid = mosaic.tiles, mosaic.grid
    own = tile.origin.grid if tile.origin else tile.source.grid
    places = np.meshgrid(*(np.linspace(0.5, size - 0.5, 101) for size in grid.shape))
    y, x = warp.moved(grid, own, *places)
    if not ((y >= 0) & (y < own.shape[0]) & (x >= 0) & (x < own.shape[1])).any():
        raise GeofloodError(f"{called} lies beside the DEM, not on it; check both CRSs.")
    return _narrowed(mosaic)


def aligned(source: Source, grid: Grid) -> Source:
    """Return the source in the grid's axis order, and on its side of 180°."""
    source = _in_order(source, grid)
    return (
        replace(source, grid=source.grid.near_longitude(grid.middle)) if grid.in_degrees else source
    )


def _in_order(source: Source, grid: Grid) -> Source:
    """Return the source with its rows and columns running as the grid's do."""
    if not (source.grid.georeferenced and grid.georeferenced):
        return source
    mine, theirs = source.grid.transform, grid.transform
    down, across = mine.b * theirs.b + mine.e * theirs.e, mine.a * theirs.a + mine.d * theirs.d
    if down < 0 or across < 0:
        source = source.flipped(-1 if down < 0 else 1, -1 if across < 0 else 1)
    return source


def _across_antimeridian(sources: list[Source]) -> list[Source]:
    """Shift the tiles' longitudes by 360° where that makes the mosaic narrower."""
    if len(sources) == 1 or not all(source.grid.in_degrees for source in sources):
        return sources
    turn, middles = sources[0].grid.full_turn, np.array([source.grid.middle for source in sources])
    around = np.sort(middles % turn)
    gaps = np.diff(around, append=around[0] + turn)
    if turn - gaps.max() >= np.ptp(middles) - 1e-6:
        return sources
    west = (around[(gaps.argmax() + 1) % gaps.size] + turn / 2) % turn - turn / 2
    centre = west + (turn - gaps.max()) / 2
    return [replace(source, grid=source.grid.near_longitude(centre)) for source in sources]


def _by_grid(sources: list[Source]) -> list[list[Source]]:
    """Group the tiles by grid. A group is joined before it is warped, so that no seam shows."""
    groups: list[list[Source]] = []
    for source in sources:
        for group in groups:
            turned = _in_order(source, group[0].grid)
            placed = source.grid.georeferenced and group[0].grid.georeferenced
            if placed and not turned.grid.mismatch(group[0].grid):
                group.append(turned)
                break
        else:
            groups.append([source])
    return groups


def _placed(source: Source, grid: Grid) -> Tile:
    row, column = map(round, source.grid.corner_in(grid))
    return Tile(source, row, column)


def _laid_out(sources: list[Source]) -> Mosaic:
    whole = _around([_placed(source, sources[0].grid) for source in sources], sources[0].grid)
    return _narrowed(whole)


def _around(tiles: list[Tile], grid: Grid) -> Mosaic:
    rows, columns = (
        slice(min(span.start for span in spans), max(span.stop for span in spans))
        for spans in zip(*(tile.box for tile in tiles), strict=True)
    )
    return _moved(Mosaic(tuple(tiles), grid), (rows, columns))


def _moved(mosaic: Mosaic, box: Box) -> Mosaic:
    top, left = box[0].start, box[1].start
    tiles = (t._replace(row=t.row - top, column=t.column - left) for t in mosaic.tiles)
    return replace(mosaic, tiles=tuple(tiles), grid=mosaic.grid.window(*box))


def _narrowed(mosaic: Mosaic) -> Mosaic:
    tiles = (
        t._replace(source=headers.narrowed(t.source, shifted(mosaic.grid.box, -t.row, -t.column)))
        for t in mosaic.tiles
    )
    return replace(mosaic, tiles=tuple(tiles))


def _warped(origin: Mosaic, grid: Grid, bilinear: bool, box: Box | None = None) -> Tile:
    first = origin.sources[0]
    box = box or guarded(first.path, lambda: warp.covered(origin.grid, grid))
    target = grid.window(*box)
    reader = warp.Warp(origin.read, origin.grid, target, origin.dtype, bilinear)
    block_bytes = origin.block_bytes + _WARP_BYTES
    source = Source(
        first.path, target, Encoding(), origin.dtype, first.unit, reader, (1, 1), block_bytes, ()
    )
    return Tile(source, box[0].start, box[1].start, origin)


def _require_one_kind_of_height(sources: list[Source]) -> None:
    units: dict[str, Source] = {}
    datums: dict[str, Source] = {}
    for source in sources if len(sources) > 1 else ():
        if source.unit:
            units.setdefault(known_unit(source.unit) or source.unit, source)
        if len(units) > 1:
            raise FileError(
                "{} does not fit into a mosaic with {}: its height unit is {}, not {}; convert it "
                "first.".format(source.path, next(iter(units.values())).path, *reversed(units))
            )
        if (vertical := systems.vertical(source.grid.projection)) and vertical.datum:
            datums.setdefault(vertical.datum.name, source)
    if len(datums) > 1:
        listed = ", ".join(f"{name} in {source.path.name}" for name, source in datums.items())
        warn(
            f"The tiles have different vertical datums ({listed}), and were joined as they are; "
            "convert them to one if steps show at their edges."
        )


def _require_sound_size(grid: Grid, path: Address, tiles: int) -> None:
    rows, columns = grid.shape
    if max(rows, columns) > LONGEST_SIDE or rows * columns > MOST_CELLS:
        raise FileError(
            f"{path}{' with the other tiles' * (tiles > 1)} claims {rows:,} × {columns:,} cells, "
            f"beyond the limits of {LONGEST_SIDE:,} a side and {MOST_CELLS:,} in all; check that "
            "the header is sound."
        )
