"""Ponds: the connected sets of cells that one rain leaves under water."""

from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.features.layers import Columns, Features, Rows
from geoflood.hydrology.flow.directions import Sinks
from geoflood.hydrology.puddles.table import PuddleTable, measure_water, numbers_at
from geoflood.hydrology.rain.terrain import RainTerrain
from geoflood.kernels.labelling import LabelledRuns
from geoflood.spec.options import Model


class Ponds(NamedTuple):
    """The ponds of one rain."""

    label: str
    table: PuddleTable
    puddle_ids: Array  # by pond

    def outlines(self) -> Features:
        """Return the ponds that are deep and large enough, with their polygons."""
        from geoflood.features.outlines import outlines

        table, rows = self.table, Rows(self.table.kept.size, self._rows)
        return outlines("ponds", rows, table.kept + 1, table.ids, table.grid)

    def _rows(self, rows: slice) -> Columns:
        found = self.table.rows.part(rows)
        return {
            "rain": np.full(found["id"].size, self.label, object),
            "id": found["id"],
            "puddle_id": self.puddle_ids[found["id"] - 1].astype(np.int64),
            **{name: found[name] for name in ("level", "max_depth", "area_m2", "volume_m3")},
        }


def find_ponds(
    label: str, levels: da.Array, depth: da.Array, terrain: RainTerrain, sinks: Sinks, model: Model
) -> Ponds:
    """Label and measure the ponds of a rain, from its water's levels and depth."""
    table = measure_water("ponds", levels, depth, sinks, terrain.grid, model, terrain.metres)
    puddles, puddle_ids = terrain.puddles, np.zeros(table.total, np.int32)
    for index, ponds in table.of_label.items():
        cells = LabelledRuns(*table.runs[index]()).one_cell_each()
        puddle_ids[ponds] = numbers_at(puddles.runs[index], puddles.of_label[index], cells) + 1
    return Ponds(label, table, puddle_ids)
