"""A raster's grid: positions, directions, distances and areas."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from affine import Affine

from geoflood.array_types import Array, Box
from geoflood.errors import GeofloodError, warn
from geoflood.georef import crs as systems
from geoflood.georef.compass import COMPASS, directions

if TYPE_CHECKING:
    import pyproj
    from rasterio.crs import CRS


_ALIGNED_WITHIN_CELLS = 1e-3
_SAME_PLACE_WITHIN_CELLS = 0.01
_AREAS_WITHIN = 0.02
_COARSEST_DEGREES = 0.125


def sink_codes(connectivity: int) -> Array:
    """Return the D8 code of each direction."""
    return np.array([COMPASS[name][2] for name in directions(connectivity)], np.uint8)


def compass_offsets(connectivity: int) -> Array:
    """Return each direction's step in rows and columns, on a north-up grid."""
    return np.array([COMPASS[name][:2] for name in directions(connectivity)], np.int64)


@lru_cache(16)
def _parsed_crs(wkt: str) -> "pyproj.CRS":
    import pyproj

    return pyproj.CRS.from_wkt(wkt)


@dataclass(frozen=True)
class Grid:
    """A raster's shape and georeferencing. The defaults are those of a plain array."""

    shape: tuple[int, int]
    transform: Affine = field(default_factory=Affine.identity)
    crs: "CRS | None" = None
    pixel_is_point: bool = False

    @cached_property
    def georeferenced(self) -> bool:
        """Whether it has a CRS or a transform."""
        return self.crs is not None or self.transform != Affine.identity()

    @property
    def rotated(self) -> bool:
        """Whether its rows are not parallel to the x axis."""
        return bool(self.transform.b or self.transform.d)

    @property
    def south(self) -> int:
        """The row step that leads south."""
        return (-1 if self.georeferenced and self.transform.e > 0 else 1) * self.axis_signs[1]

    @property
    def east(self) -> int:
        """The column step that leads east."""
        return (-1 if self.transform.a < 0 else 1) * self.axis_signs[0]

    @cached_property
    def _axes(self) -> list[str]:
        return [axis.direction for axis in self.projection.axis_info[:2]] if self.projection else []

    @cached_property
    def axis_signs(self) -> tuple[int, int]:
        """For x and y: -1 if it grows westwards or southwards, else 1. Polar axes give 1."""
        if not {"east", "west"} & {*self._axes}:
            return 1, 1
        return 1 - 2 * ("west" in self._axes), 1 - 2 * ("south" in self._axes)

    @property
    def in_degrees(self) -> bool:
        """Whether its CRS is latitude and longitude."""
        return bool(self.projection and self.projection.is_geographic)

    @property
    def box(self) -> Box:
        """The window of all its cells."""
        return slice(0, self.shape[0]), slice(0, self.shape[1])

    def corners(self) -> tuple[Array, Array]:
        """Return the x and y of its four corners."""
        rows, columns = self.shape
        return self.position(np.array([0, 0, rows, rows]), np.array([0, columns, columns, 0]))

    def window(self, rows: slice, columns: slice) -> "Grid":
        """Return the grid of a window, which may reach beyond this grid."""
        a, b, _, d, e, _ = self.transform[:6]
        x, y = self.position(rows.start, columns.start)
        shape = int(rows.stop - rows.start), int(columns.stop - columns.start)
        transform = Affine(a, b, x, d, e, y) if self.georeferenced else self.transform
        return replace(self, shape=shape, transform=transform)

    def flipped(self, row_step: int, column_step: int) -> "Grid":
        """Return the same cells, with the rows or columns reversed where the step is -1."""
        a, b, _, d, e, _ = self.transform[:6]
        x, y = self.position(self.shape[0] * (row_step < 0), self.shape[1] * (column_step < 0))
        across, down = (a * column_step, d * column_step), (b * row_step, e * row_step)
        return replace(self, transform=Affine(across[0], down[0], x, across[1], down[1], y))

    def near_longitude(self, x: float) -> "Grid":
        """Return it shifted by multiples of 360°, so that its centre is nearest to x."""
        if not (self.in_degrees and (turns := round((x - self.middle) / self.full_turn))):
            return self
        a, b, c, d, e, f = self.transform[:6]
        return replace(self, transform=Affine(a, b, c + turns * self.full_turn, d, e, f))

    @property
    def full_turn(self) -> int:
        """360° in the CRS's angular unit."""
        return round(2 * math.pi / self.unit)

    @property
    def middle(self) -> float:
        """The x of its centre."""
        return float(self.position(self.shape[0] / 2, self.shape[1] / 2)[0])

    @cached_property
    def projection(self) -> "pyproj.CRS | None":
        """The CRS as a pyproj object, which knows units and ellipsoids."""
        return None if self.crs is None else _parsed_crs(self.crs.to_wkt())

    @property
    def unit(self) -> float:
        """The map unit in metres or, on latitude and longitude, in radians. 1 if it is unknown."""
        axes = self.projection.axis_info if self.projection else []
        return (axes[0].unit_conversion_factor if axes else 0) or 1.0

    def offsets(self, connectivity: int) -> Array:
        """Return each direction's step in rows and columns."""
        return compass_offsets(connectivity) * (self.south, self.east)

    def steps_by_code(self) -> Array:
        """Return the step in rows and columns for each of the 256 codes; 0 for no direction."""
        steps = np.zeros((256, 2), np.int64)
        steps[sink_codes(8)] = self.offsets(8)
        return steps

    def downstream(self, cells: Array, sinks: Array) -> Array:
        """Return the cells that these D8 codes point at. Cells are flat indices.

        A code that points over the border gives the cell on the opposite side.
        """
        rows, columns = np.divmod(cells, self.shape[1]) + self.steps_by_code()[sinks].T
        below: Array = rows % self.shape[0] * self.shape[1] + columns % self.shape[1]
        return below

    def position(self, row: Any, column: Any) -> tuple[Any, Any]:
        """Return the x and y of a fractional row and column, where 0, 0 is the outer corner."""
        a, b, c, d, e, f = self.transform[:6]
        return a * column + b * row + c, d * column + e * row + f

    def centres(self, cells: Array) -> tuple[Array, Array]:
        """Return the x and y of cell centres. Cells are flat indices."""
        row, column = np.divmod(cells, self.shape[1])
        return self.position(row + 0.5, column + 0.5)

    def reading_order(self, cells: Array) -> Array:
        """Return the cells' ranks from north to south, and then from west to east."""
        (row, column), (rows, columns) = np.divmod(cells, self.shape[1]), self.shape
        row = row if self.south > 0 else rows - 1 - row
        places: Array = row * columns + (column if self.east > 0 else columns - 1 - column)
        return places

    def row_column(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Return the fractional row and column of an x and y."""
        a, b, c, d, e, f = (~self.transform)[:6]
        return d * x + e * y + f, a * x + b * y + c

    @cached_property
    def cell_sizes(self) -> tuple[Array, Array]:
        """Each row's east-west and north-south cell size, in metres."""
        a, b, _, d, e, _ = self.transform[:6]
        unit = self.unit
        dx = np.full(self.shape[0], math.hypot(a, d) * unit)
        dy = np.full(self.shape[0], math.hypot(b, e) * unit)
        if not (self.projection and self.in_degrees and self.projection.ellipsoid):
            return dx, dy
        latitude = self.position(np.arange(self.shape[0]) + 0.5, self.shape[1] / 2)[1] * unit
        if np.abs(latitude).max() > math.pi / 2 + dy[0] / 2:
            raise GeofloodError(
                "The CRS is in latitude and longitude, but the rows lie beyond the poles; "
                "give the right one as --crs."
            )
        major = self.projection.ellipsoid.semi_major_metre
        squared_eccentricity = 1 - (self.projection.ellipsoid.semi_minor_metre / major) ** 2
        flattened = 1 - squared_eccentricity * np.sin(latitude) ** 2
        parallel_radius = major / np.sqrt(flattened) * np.abs(np.cos(latitude))
        meridian_radius = major * (1 - squared_eccentricity) / flattened**1.5
        return dx * parallel_radius, dy * meridian_radius

    def distances(self, row: Any, column: Any, other_row: Any, other_column: Any) -> Array:
        """Return the metres between positions, given as fractional rows and columns."""
        places = np.broadcast_arrays(row, column, other_row, other_column)
        if self.projection and self.in_degrees and (geod := self.projection.get_geod()):
            ends = *self.position(*places[:2]), *self.position(*places[2:])
            x, y, other_x, other_y = (np.degrees(end * self.unit) for end in ends)
            return np.asarray(geod.inv(x, y, other_x, other_y)[2])
        a, b, _, d, e, _ = self.transform[:6]
        down, across = places[2] - places[0], places[3] - places[1]
        return np.asarray(np.hypot(a * across + b * down, d * across + e * down) * self.unit)

    def step_lengths(self) -> Array:
        """Return for each row: 0, then the metres to the neighbours with codes 1, 2, 4 ... 128."""
        down, across = self.steps_by_code()[[0, *2 ** np.arange(8)]].T
        row, column = np.arange(self.shape[0])[:, None] + 0.5, self.shape[1] / 2
        return self.distances(row, column, row + down, column + across)

    def box_around(self, row: float, column: float, reach: float, in_cells: bool) -> Box:
        """Return a window with all cells within `reach`, in metres or cells, of a position."""

        def span(middle: float, cells: float, size: int) -> slice:
            return slice(int(max(middle - cells - 1, 0)), int(min(middle + cells + 1, size)))

        if in_cells:
            return span(row, reach, self.shape[0]), span(column, reach, self.shape[1])
        dx, reach = self.cell_sizes[0], 1.01 * reach / self._shear
        rows = span(row, reach / self._shortest_row, self.shape[0])
        return rows, span(column, reach / dx[rows].min(), self.shape[1])

    def cells_within(self, length: float, in_cells: bool) -> tuple[int, int]:
        """Return the most rows and columns that a path of this length, plus one step, can span."""
        dx, dy = (1 if in_cells else size.min() * self._shear / 1.01 for size in self.cell_sizes)
        rows, columns = (
            int(min(length / size + 1, cells))
            for size, cells in zip((dy, dx), self.shape, strict=True)
        )
        return rows, columns

    @cached_property
    def _shortest_row(self) -> float:
        return float(self.cell_sizes[1].min())

    @property
    def _shear(self) -> float:
        a, b, _, d, e, _ = self.transform[:6]
        return float(abs(self.transform.determinant) / (math.hypot(a, d) * math.hypot(b, e)))

    def cell_areas(self) -> Array:
        """Return each row's cell area in m², with a warning if the CRS distorts areas."""
        if self._area_warning:
            warn(self._area_warning)
        dx, dy = self.cell_sizes
        areas: Array = dx * dy * self._shear
        return areas

    @cached_property
    def _area_warning(self) -> str | None:
        if self.projection is None:
            (x, y), cell = np.abs(self.corners()), max(size[0] for size in self.cell_sizes)
            fine_or_global = cell <= _COARSEST_DEGREES or abs(cell * self.shape[1] - 360) <= cell
            if fine_or_global and x.max() <= 360 + cell and y.max() <= 90 + cell:
                return (
                    "There is no CRS, so the cell size is taken for metres, but the coordinates "
                    "look like degrees; give --crs EPSG:4326 if they are."
                )
        elif self.projection.is_projected:
            rows, columns = np.meshgrid(*(np.linspace(0, size, 3) for size in self.shape))
            side = 100 / self.unit
            x, y = self.position(rows.reshape(-1, 1), columns.reshape(-1, 1))
            squares = x + np.array([0, side, side, 0]), y + np.array([0, 0, side, side])
            areas = systems.ground_areas(self.projection, *squares)
            factors = (100**2 / areas[areas > 0]).tolist()
            factor = max(factors, key=lambda each: abs(each - 1), default=1)
            if abs(factor - 1) > _AREAS_WITHIN:
                name = self.projection.name.replace("WGS 84 / Pseudo-", "Web ")
                return (
                    f"In the CRS {name}, areas and volumes here come out up to {factor:.3g} times "
                    "as large as on the ground; reproject to a local CRS for true ones."
                )
        return None

    def drop_factors(self, connectivity: int, distance: str) -> Array:
        """Return the factor for a drop, by row and direction: north-south size over distance."""
        if self.rotated or self._axes == ["south", "west"]:
            warn(
                "The grid is rotated, so the compass names follow its rows and columns, "
                "not true north."
            )
        dx = dy = np.ones(self.shape[0])
        if distance == "ground":
            dx, dy = self.cell_sizes
            dx = np.where(np.abs(dx - dy) <= 1e-6 * dy, dy, dx)
        rows, columns = self.offsets(connectivity).T
        factors: Array = dy[:, None] / np.hypot(dy[:, None] * rows, dx[:, None] * columns)
        return factors

    def corner_in(self, other: "Grid") -> tuple[float, float]:
        """Return the row and column of this grid's first corner on the other grid."""
        return other.row_column(*self.position(0, 0))

    def shares_crs_with(self, other: "Grid") -> bool:
        """Return whether both CRSs put these cells in the same place."""
        if self.crs == other.crs:
            return True
        moved = systems.displacement(self.projection, other.projection, *self.corners())
        return moved <= _SAME_PLACE_WITHIN_CELLS * math.sqrt(abs(self.transform.determinant))

    def mismatch(self, other: "Grid") -> str | None:
        """Return why this grid is not aligned with the other, or None. Extents may differ."""
        if not self.shares_crs_with(other):
            names = (systems.name_of(grid.projection) for grid in (self, other))
            return "its CRS is {}, not {}".format(*names)
        mine, theirs = (np.array(grid.transform[:6])[[0, 1, 3, 4]] for grid in (self, other))
        drift = np.abs(mine - theirs).max() / np.abs(theirs).max() * max(self.shape)
        if drift > _ALIGNED_WITHIN_CELLS:
            return f"its cell size is {self._cell_name}, not {other._cell_name}"
        row, column = (place - round(place) for place in self.corner_in(other))
        if max(abs(row), abs(column)) > _ALIGNED_WITHIN_CELLS:
            return f"its alignment is off by {abs(column):.3g} columns and {abs(row):.3g} rows"
        return None

    def require_same(self, other: "Grid", name: str, other_name: str, advice: str) -> None:
        """Raise an error unless the grids are equal. A plain array needs only the same shape."""
        difference = None
        if self.shape != other.shape:
            difference = "its size is {} × {} cells, not {} × {}".format(*self.shape, *other.shape)
        elif self.georeferenced and other.georeferenced:
            difference = self.mismatch(other)
            row, column = map(round, self.corner_in(other))
            if difference is None and (row or column):
                difference = f"its origin is shifted by {column} columns and {row} rows"
        if difference:
            raise GeofloodError(
                f"{name} is not on the grid of {other_name}: {difference}; {advice}."
            )

    @property
    def _cell_name(self) -> str:
        a, b, _, d, e, _ = self.transform[:6]
        return f"{a:.10g} by {e:.10g}" + (f" turned by {b:.10g}, {d:.10g}" if self.rotated else "")
