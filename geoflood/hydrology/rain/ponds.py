"""Ponds: the connected sets of cells that one rain leaves under water."""

from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index
from geoflood.chunks.sweep import stream
from geoflood.features.layers import Columns, Features, Rows
from geoflood.hydrology.flow.directions import Sinks
from geoflood.hydrology.puddles.table import PuddleTable, label_puddles, measure_water
from geoflood.hydrology.rain.terrain import RainTerrain
from geoflood.spec.options import Model


class Ponds(NamedTuple):
    """The ponds of one rain."""

    label: str
    table: PuddleTable
    depth: da.Array
    puddle_ids: Array  # by pond

    def outlines(self, connectivity: int) -> Features:
        """Return the ponds that are deep and large enough, with their polygons."""
        from geoflood.features.outlines import outlines

        table, rows = self.table, Rows(self.table.kept.size, self._rows)
        ids = table.ids(self.depth, connectivity)
        return outlines("Tracing ponds", rows, table.kept + 1, ids, table.grid)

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
    puddle_ids = np.zeros(table.total, np.int32)

    def keep(index: Index, by_label: Array) -> None:
        puddle_ids[table.of_label[index]] = by_label

    arrays = depth, terrain.cascade.pits.puddle_ids
    stream("Placing ponds", partial(_puddles, model.connectivity), *arrays, consume=keep)
    return Ponds(label, table, depth, puddle_ids)


def _puddles(connectivity: int, _: Index, depth: Array, puddle_ids: Array) -> Array:
    labels, count = label_puddles(depth, connectivity)
    by_label = np.empty(count + 1, np.int32)
    by_label[labels] = puddle_ids
    return by_label[1:]
