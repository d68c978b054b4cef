"""The streams of one DEM."""

from dataclasses import dataclass

import dask.array as da
import numpy as np

from geoflood.chunks.lazy import cellwise
from geoflood.errors import warn
from geoflood.features.layers import Features
from geoflood.georef.compass import NO_SINK
from geoflood.georef.grid import Grid
from geoflood.georef.heights import sea_height
from geoflood.hydrology.caching import cached
from geoflood.hydrology.conditioning.results import Ground
from geoflood.hydrology.fill.results import Fill
from geoflood.hydrology.flow.lengths import FlowLengths, flow_lengths
from geoflood.hydrology.flow.paths import FlowPaths
from geoflood.hydrology.flow.results import Flow
from geoflood.hydrology.streams.hand import height_above_drainage
from geoflood.hydrology.streams.network import Drained, Network, find_network, sum_upstream
from geoflood.spec.options import STREAM_AREA, Model
from geoflood.spec.units import Measure

_FEWEST_CELLS = 3


@dataclass
class Streams:
    """The cells that drain at least the stream area, as a network of reaches."""

    model: Model
    ground: Ground
    fill: Fill
    flow: Flow

    @cached
    def paths(self) -> FlowPaths:
        """The flow paths from all cells, as far as the outlets."""
        return FlowPaths("Following sinks", self.flow.land_sinks, self.ground.grid)

    @cached
    def lengths(self) -> FlowLengths:
        """The lengths of those paths."""
        return flow_lengths(self.paths, self.ground.grid)

    @cached
    def flow_length(self) -> da.Array:
        """The metres from each cell to its outlet."""
        return self._as_output(self.lengths.cells)

    @cached
    def upstream_area(self) -> da.Array:
        """The m² that drain through each cell."""
        return self._as_output(self._drained.areas)

    @cached
    def network(self) -> Network:
        """The reaches, and how they join."""
        least, fill = self.model.stream_area or STREAM_AREA, self.fill
        _warn_of_tiny_area(least, self.ground.grid)
        return find_network(
            self.paths, self._drained, fill.land, fill.filled, least, self.ground.grid
        )

    @cached
    def order(self) -> da.Array:
        """The Strahler order of each stream cell, and 0 elsewhere."""
        return self.fill.with_nodata(self.network.rasterize(self.network.orders), NO_SINK)

    @cached
    def hand(self) -> da.Array:
        """The height above the nearest drainage."""
        filled, sinks, drain_cells = self.fill.filled, self.flow.land_sinks, self.ground.drain_cells
        sea = sea_height(self.model.sea_level, filled.dtype)
        return height_above_drainage(filled, sinks, self.network, sea, drain_cells)

    def lines(self) -> Features:
        """Return the table of reaches with their lines."""
        from geoflood.hydrology.streams.lines import stream_lines

        return stream_lines(self.network)

    @cached
    def _drained(self) -> Drained:
        return sum_upstream(self.paths, self.fill.land, self.ground.grid.cell_areas())

    def _as_output(self, cells: da.Array) -> da.Array:
        return self.fill.with_nodata(cellwise(np.float32, cells), np.nan)


def _warn_of_tiny_area(least: Measure, grid: Grid) -> None:
    """Warn of a stream area in m² that was probably meant as a number of cells."""
    cells = least.amount / grid.cell_areas().mean()
    if not least.in_cells and cells < _FEWEST_CELLS <= least.amount:
        warn(
            f"The stream area is {least} m², about {cells:.2g} times a cell's area, so streams are "
            f"nearly everywhere; give --stream-area {least}cells if you meant cells."
        )
