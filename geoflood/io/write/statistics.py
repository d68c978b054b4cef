"""A band's statistics, gathered chunk by chunk."""

import math
from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.io.write.moments import count_by_leading_bits, moments

_DROPPED_BITS, _FINITE_BINS = 20, 0x7F8


class Statistics(NamedTuple):
    """The statistics of some cells of a band."""

    cells: int = 0  # How many are valid. With none, the rest means nothing.
    minimum: float = math.inf
    maximum: float = -math.inf
    mean: float = 0.0
    squared_deviations: float = 0.0
    histogram: Array | int = 0  # of the positive float32 values, by their leading bits

    @classmethod
    def of(cls, band: Array, nodata: float | None, ranked: bool) -> "Statistics":
        """Compute them for a chunk, with a histogram if `ranked`."""
        found = cls(*moments(band, math.nan if nodata is None else float(nodata)))
        if not ranked:
            return found
        counts = np.zeros(2 ** (32 - _DROPPED_BITS), np.int64)
        count_by_leading_bits(band.view(np.uint32).ravel(), _DROPPED_BITS, counts)
        return found._replace(histogram=counts[:_FINITE_BINS])

    def exceeded_by(self, share: float) -> float:
        """Return about the value that this share of the cells exceed, or 0."""
        above = np.cumsum(np.ravel(self.histogram)[::-1])[::-1]
        first = int(np.count_nonzero(above > share * self.cells))
        return float(np.uint32(max(first - 1, 0) << _DROPPED_BITS).view(np.float32))

    def merged(self, other: "Statistics") -> "Statistics":
        """Return the statistics of both sets of cells."""
        if not other.cells:
            return self
        cells, gap = self.cells + other.cells, other.mean - self.mean
        between = gap * self.cells * gap * other.cells / cells
        return Statistics(
            cells,
            min(self.minimum, other.minimum),
            max(self.maximum, other.maximum),
            self.mean + gap * other.cells / cells,
            self.squared_deviations + other.squared_deviations + between,
            self.histogram + other.histogram,
        )

    def tags(self, all_cells: int) -> dict[str, str]:
        """Return GDAL's metadata items. QGIS trusts them only if all four are there."""
        tags = {"STATISTICS_VALID_PERCENT": f"{100 * self.cells / all_cells:.4g}"}
        if self.cells:
            tags["STATISTICS_MINIMUM"] = repr(self.minimum)
            tags["STATISTICS_MAXIMUM"] = repr(self.maximum)
            tags["STATISTICS_MEAN"] = f"{self.mean:.10g}"
            tags["STATISTICS_STDDEV"] = f"{math.sqrt(self.squared_deviations / self.cells):.10g}"
        return tags
