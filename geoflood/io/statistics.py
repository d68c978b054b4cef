"""A band's statistics, gathered chunk by chunk."""

import math
from typing import NamedTuple

from geoflood.grid import Array
from geoflood.kernels.statistics import moments


class Statistics(NamedTuple):
    cells: int = 0  # How many are valid. With none, the rest means nothing.
    minimum: float = math.inf
    maximum: float = -math.inf
    mean: float = 0.0
    squared_deviations: float = 0.0

    @classmethod
    def of(cls, band: Array, nodata: float | None) -> "Statistics":
        return cls(*moments(band, math.nan if nodata is None else float(nodata)))

    def merged(self, other: "Statistics") -> "Statistics":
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
        )

    def tags(self, all_cells: int) -> dict[str, str]:
        """As GDAL stores them. QGIS trusts them only if all four are there."""
        tags = {"STATISTICS_VALID_PERCENT": f"{100 * self.cells / all_cells:.4g}"}
        if self.cells:
            tags["STATISTICS_MINIMUM"] = repr(self.minimum)
            tags["STATISTICS_MAXIMUM"] = repr(self.maximum)
            tags["STATISTICS_MEAN"] = f"{self.mean:.10g}"
            tags["STATISTICS_STDDEV"] = f"{math.sqrt(self.squared_deviations / self.cells):.10g}"
        return tags
