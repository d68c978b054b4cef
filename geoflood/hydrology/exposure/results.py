"""The exposure of the assets on one DEM."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Layout
from geoflood.chunks.lazy import cellwise
from geoflood.chunks.reservation import reserve_memory
from geoflood.errors import warn
from geoflood.features.layers import Columns, Features, Rows, with_own_fields
from geoflood.hydrology.caching import cached
from geoflood.hydrology.conditioning.results import Ground
from geoflood.hydrology.fill.results import Fill
from geoflood.hydrology.rain.results import Rain
from geoflood.hydrology.surge.results import Surge
from geoflood.spec.options import Model

if TYPE_CHECKING:
    from geoflood.hydrology.exposure.asset_cells import Extreme
    from geoflood.hydrology.exposure.assets import Assets

_NEVER = np.iinfo(np.int64).max
_BYTES_A_VALUE = 16


@dataclass
class Exposure:
    """The water that reaches each asset."""

    model: Model
    ground: Ground
    fill: Fill
    rain: Rain
    surge: Surge

    @cached
    def assets(self) -> "Assets":
        """The assets on the DEM."""
        from geoflood.hydrology.exposure.assets import Assets

        return Assets.read(self.ground.features["assets"](), self.ground.grid)

    @cached
    def columns(self) -> Columns:
        """The table, without the assets' own fields. Warns of assets that have no cell."""
        from geoflood.features.segments import segments_by_chunk
        from geoflood.hydrology.exposure.asset_cells import extremes

        assets, wanted = self.assets, self._wanted()
        count = assets.ids.size
        reserve_memory(f"the exposure of {count:,} assets", count * len(wanted) * _BYTES_A_VALUE)
        layout = Layout.of(self.ground.heights)
        shares = segments_by_chunk(assets.footprints(self.model.buffer), layout)
        found = extremes(wanted, self._counts, shares, count)
        has_no_cell, lengths = np.isnan(found["ground_level"]), self._wet_lengths()
        if lost := int(has_no_cell.sum()):
            warn(
                f"Of the assets, {lost:,} {'lies' if lost == 1 else 'lie'} only on nodata or under "
                f"the roofs of --walls, and so {'has' if lost == 1 else 'have'} no values; give "
                f"{'a wider ' * bool(self.model.buffer)}--buffer to take the ground around."
            )
        table = {"id": assets.ids}
        for name, column in found.items():
            table |= _unranked(column) if name == "rain_to_wet_mm" else {name: column}
            if name in lengths:
                after, metres = lengths[name]
                table[after] = np.where(has_no_cell, np.nan, metres)
        return table

    @property
    def stats(self) -> dict[str, float]:
        """The number of assets, how many each rain and surge wets, and the first to get wet."""
        table, model = self.columns, self.model
        depths = {label: f"depth_{label}" for label in model.rain or ()}
        depths |= {f"surge_{label}": f"surge_depth_{label}" for label in model.surge or ()}
        stats: dict[str, float] = {"assets": table["id"].size}
        for label, name in depths.items():
            stats[f"wet_assets_{label}"] = int((table[name] > self.rain.wet_depth).sum())
        for cause, name in ("rain", "rain_to_wet_mm"), ("sea", "sea_to_wet"):
            if name in table:
                at = np.nanargmin(table[name]) if np.isfinite(table[name]).any() else None
                stats[f"first_{name}"] = np.nan if at is None else float(table[name][at])
                stats[f"first_asset_by_{cause}"] = np.nan if at is None else int(table["id"][at])
        return stats

    def layer(self) -> Features:
        """Return the table with the assets' own fields and shapes."""
        fields = self.assets.fields  # of which asset_id must not get the values of id
        table = with_own_fields(self.columns, fields, "asset_", spared=fields)
        return self.assets.with_shapes(Rows.of(table))

    @cached
    def _counts(self) -> da.Array:
        """True for the cells that have data, and are no roofs."""
        has_data, roofs = cellwise(np.isfinite, self.ground.heights), self.ground.roofs
        return has_data if roofs is None else cellwise(np.greater, has_data, roofs)

    def _wanted(self) -> dict[str, "Extreme"]:
        from geoflood.hydrology.exposure.asset_cells import Extreme

        model, rain = self.model, self.rain
        wanted = {"ground_level": Extreme(self.ground.heights, np.fmin)}
        if model.has("any_rain"):
            ranks = cellwise(_ranked, rain.rain_to_wet, rain.cascade.pits.puddle_ids)
            wanted["max_depth"] = Extreme(self.fill.without_sea(self.fill.depth), np.fmax)
            wanted["rain_to_wet_mm"] = Extreme(ranks, np.fmin, _NEVER)
        for label in model.rain or ():
            wanted[f"depth_{label}"] = Extreme(rain.water.depths[label], np.fmax)
            wanted[f"flow_{label}_m3"] = Extreme(rain.flows[label], np.fmax)
        if model.sea:
            wanted["sea_to_wet"] = Extreme(self.surge.sea_to_wet, np.fmin)
        for label in model.surge or ():
            wanted[f"surge_depth_{label}"] = Extreme(self.surge.depths[label], np.fmax)
        return wanted

    def _wet_lengths(self) -> dict[str, tuple[str, Array]]:
        """Return each rain's column of wet lengths and its name, by the column that it follows."""
        from geoflood.hydrology.exposure.wet_length import wet_lengths

        assets, depths = self.assets, self.rain.water.depths if self.model.rain else {}
        lengths = dict.fromkeys(depths, np.full(assets.ids.size, np.nan))
        if depths and assets.may_have_lines:
            wet = {
                k: cellwise(_wet, d, self.rain.wet_depth, self._counts) for k, d in depths.items()
            }
            lengths = wet_lengths(wet, assets.lines(), assets.ids.size)
        return {f"flow_{k}_m3": (f"wet_{k}_m", metres) for k, metres in lengths.items()}


def _wet(depth: Array, wet_depth: np.floating, counts: Array) -> Array:
    wet: Array = (depth > wet_depth) & counts
    return wet


def _ranked(rains: Array, puddle_ids: Array) -> Array:
    """Return integers that sort by the rain, and then by the puddle. Floats sort as their bits."""
    ranks: Array = rains.view(np.int32).astype(np.int64) << 32 | puddle_ids
    ranks[np.isnan(rains)] = _NEVER
    return ranks


def _unranked(ranks: Array) -> Columns:
    never, rains = ranks == _NEVER, (ranks >> 32).astype(np.int32).view(np.float32)
    rains[never] = np.nan
    puddle_ids = np.ma.array(ranks & 0xFFFFFFFF, mask=never)
    return {"rain_to_wet_mm": rains.astype(np.float64), "puddle_id": puddle_ids}
