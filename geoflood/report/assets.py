"""The assets in a report: those that the map draws, their layers and their tables."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.reservation import reserve_memory
from geoflood.features.layers import Columns, Rows
from geoflood.hydrology.exposure.results import Exposure
from geoflood.report import wording
from geoflood.report.atlas import Atlas, Layer
from geoflood.report.content import MOST_ROWS, Column, Table, rows_note
from geoflood.report.packing import Json
from geoflood.spec.legends import ASSET_DRY, ASSET_UNKNOWN, ASSET_WET, ColourClass

if TYPE_CHECKING:
    from geoflood.hydrology.exposure.assets import Assets

_MOST_DRAWN, _MOST_VERTICES = 20_000, 200_000
_MOST_FIELDS, _LONGEST_NAME = 2, 40
_BYTES_AN_ASSET = 40
_NAMING = re.compile("name|addr|label|title", re.IGNORECASE)


@dataclass(frozen=True)
class DrawnAssets:
    """The exposure table, and the assets of it that are drawn."""

    atlas: Atlas
    columns: Columns  # of all assets
    fields: Columns  # of the user's, with the one that names an asset first
    has_result: Array
    rows: Array  # the drawn ones
    shapes: int

    @classmethod
    def of(
        cls,
        atlas: Atlas,
        assets: "Assets",
        columns: Columns,
        fields: Columns,
        has_result: Array,
        risks: Iterable[Array],
    ) -> "DrawnAssets":
        """Draw the assets that come first in any of the `risks`, in which least is worst."""
        from geoflood.report.shapes import picked

        count, fields = has_result.size, telling_fields(fields)
        reserve_memory(f"drawing {count:,} assets", count * _BYTES_AN_ASSET)
        risks = list(risks)
        most = max(int(_MOST_DRAWN * atlas.detail), MOST_ROWS * len(risks))  # a table of each
        rows = _worst_rows(risks, count, most)
        layer = replace(assets, shapes=assets.shapes[rows]).with_shapes(Rows.of({"id": rows}))
        _, shapes = picked(layer, rows, atlas, _MOST_VERTICES)
        if rows.size < count:
            atlas.notes.append(
                f"The map draws only the {rows.size:,} assets that matter most. The figures "
                f"count all {count:,}."
            )
        names = names_of("Asset", columns["id"][rows], {k: v[rows] for k, v in fields.items()})
        return cls(atlas, columns, fields, has_result, rows, atlas.add(shapes | {"names": names}))

    @classmethod
    def of_exposure(cls, exposure: Exposure, atlas: Atlas) -> "DrawnAssets":
        """Draw the first to get wet, and the deepest under water."""
        assets, columns = exposure.assets, exposure.columns
        has_result = ~np.isnan(columns["ground_level"])
        return cls.of(atlas, assets, columns, assets.fields, has_result, _risks(columns))

    @property
    def count(self) -> int:
        """The number of all assets."""
        return int(self.columns["id"].size)

    @property
    def term(self) -> str:
        """What an asset is, and how many have no result."""
        text = "Assets are the buildings, roads or places that were assessed."
        if unknown := int((~self.has_result).sum()):
            text += f" There is no result for {unknown:,} of them, for lack of ground data."
        return text

    def of_all(self, some: int, zero: str = "0") -> str:
        """Format a count as "3 of 57 assets"."""
        return f"{f'{some:,}' if some else zero} of {wording.counted(self.count, 'asset')}"

    def below(self, column: str, stops: Sequence[float]) -> list[int]:
        """Return how many of all assets have a value below each stop.

        As in the rasters, a float32 of 0.7 is not below 0.7.
        """
        values = np.sort(self.columns[column].astype(np.float32))
        counts: list[int] = values.searchsorted(np.array(stops, np.float32)).tolist()
        return counts

    def first(self, column: str) -> tuple[str, float] | None:
        """Return the name and the value of the asset with the least value, if any has one."""
        if not np.isfinite(values := self.columns[column]).any():
            return None
        at = np.nanargmin(values, keepdims=True)
        return self.names(at)[0], float(values[at[0]])

    def names(self, rows: Array) -> list[str]:
        """Return the names of some assets, for a sentence."""
        fields = {name: field[rows] for name, field in self.fields.items()}
        return names_of("asset", self.columns["id"][rows], fields)

    def by_depth(self, column: str, wet_depth: float) -> Layer:
        """Return the layer of the assets that are wet and dry under one depth column."""
        depths = self.columns[column][self.rows].astype(np.float32)
        values = self.atlas.add_values(depths, wet_depth)
        drawing = {"values": values, "says": "Deepest water at it", "unit": self.atlas.unit}
        return self.layer("Assets", _dry_and_wet(wet_depth, "wet"), drawing)

    def to_wet(self, column: str) -> Array:
        """Return the drawn assets' rain or sea level, and infinity for those that stay dry."""
        values = self.columns[column][self.rows].astype(np.float32)
        return np.where(np.isnan(values) & self.has_result[self.rows], np.inf, values)

    def sliding(self, title: str, wet: str, **drawing: Any) -> Layer:
        """Return the layer of the assets that follow a slider."""
        return self.layer(title, _dry_and_wet(0, wet), drawing | {"slides": True})

    def table(self, title: str, by: str, shown: dict[str, tuple[str, str, int]]) -> list[Table]:
        """Return the table of the least values of `by`, if there are any.

        `shown` has each column's title, unit and decimals.
        """
        values = self.columns[by][self.rows]
        total = int(np.isfinite(self.columns[by]).sum())
        owners = np.argsort(values, kind="stable")[: min(int(np.isfinite(values).sum()), MOST_ROWS)]
        if not (rows := self.rows[owners]).size:
            return []
        columns = self.naming_columns(rows) + [
            Column.of_numbers(heading, unit, self.columns[name][rows], decimals)
            for name, (heading, unit, decimals) in shown.items()
        ]
        note = rows_note(rows.size, total, "first", "exposure")
        return [Table(title, note, columns, self.shapes, owners.tolist())]

    def naming_columns(self, rows: Array) -> list[Column]:
        """Return the columns that tell which assets these rows are."""
        own = (Column.of_field(name, field[rows]) for name, field in self.fields.items())
        return [Column.of_ids("Asset", self.columns["id"][rows]), *own]

    def layer(self, title: str, classes: list[ColourClass], drawing: Json) -> Layer:
        """Return a layer of the drawn assets. Those of a later class lie on top."""
        legend = classes[::-1]
        if not self.has_result[self.rows].all():
            legend.append(ColourClass(math.inf, ASSET_UNKNOWN, "no result"))
        drawing |= {"shapes": self.shapes, "unknown": ASSET_UNKNOWN, "style": "asset"}
        return Layer(title, "asset", legend, drawing, unlisted=classes)


def _dry_and_wet(limit: float, wet: str) -> list[ColourClass]:
    return [ColourClass(limit, ASSET_DRY, "dry"), ColourClass(math.inf, ASSET_WET, wet)]


def telling_fields(fields: Columns) -> Columns:
    """Return the few of the user's fields that best tell a feature: names, then other text."""
    texts = {name: column for name, column in fields.items() if column.dtype.kind in "OU"}
    names = sorted(fields, key=lambda name: (not _NAMING.search(name), name not in texts))
    return {name: fields[name] for name in names[:_MOST_FIELDS]}


def names_of(noun: str, ids: Array, fields: Columns) -> list[str]:
    """Return a name for each feature: its id, and the first field if that is text."""
    first = next(iter(fields.values()), ids)
    texts = first.tolist() if first.dtype.kind in "OU" else [None] * ids.size
    return [
        f"{noun} {number} ({wording.clipped(str(text), _LONGEST_NAME)})"
        if text
        else f"{noun} {number}"
        for number, text in zip(ids.tolist(), texts, strict=True)
    ]


def _worst_rows(risks: Iterable[Array], count: int, most: int) -> Array:
    best = np.full(count, count)
    for values in risks:
        order = np.argsort(values, kind="stable")[: min(int(np.isfinite(values).sum()), most)]
        best[order] = np.minimum(best[order], np.arange(order.size))
    return np.sort(np.argsort(best, kind="stable")[:most])


def _risks(columns: Columns) -> Iterable[Array]:
    yield from (columns[name] for name in ("rain_to_wet_mm", "sea_to_wet") if name in columns)
    if depths := [v for name, v in columns.items() if name.startswith(("depth_", "surge_depth_"))]:
        deepest = reduce(np.fmax, depths)
        yield np.where(deepest > 0, -deepest, np.nan)
