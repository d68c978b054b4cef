"""The largest puddles in a report."""

import math
from collections.abc import Sequence

import numpy as np

from geoflood.hydrology.analysis import Analysis
from geoflood.report import wording
from geoflood.report.atlas import Layer
from geoflood.report.content import MOST_ROWS, Column, Content, Table, rows_note
from geoflood.spec.legends import ColourClass
from geoflood.spec.summary_text import has_loss

_MOST_VERTICES, _OUTLINE = 40_000, "#0f5aa3"


def add_puddles(content: Content, analysis: Analysis, rains: Sequence[str]) -> None:
    """Add the table and the outlines of the puddles that hold most, with a column for each rain."""
    from geoflood.report.shapes import picked

    atlas, table = content.atlas, analysis.puddles.table
    numbers = table.kept[~table.figures.is_sea[table.kept]]
    ids = numbers[np.argsort(-table.figures.volumes[numbers], kind="stable")[:MOST_ROWS]] + 1
    if not ids.size:
        return
    rows, outlines = picked(analysis.layer("puddles"), ids, atlas, _MOST_VERTICES)
    shapes = atlas.add(outlines | {"names": [f"Puddle {number}" for number in ids.tolist()]})
    classes = [ColourClass(math.inf, _OUTLINE, "outline when full")]
    drawing = {"shapes": shapes, "style": "outline"}
    atlas.under.append(Layer("Largest puddles", "outline", classes, drawing, shown=False))

    columns = [
        Column.of_ids("Puddle", ids),
        Column.of_numbers("Volume", "m³", rows["volume_m3"]),
        Column.of_areas("Area", rows["area_m2"]),
        Column.of_numbers("Depth", atlas.unit, rows["max_depth"], 2),
        Column.of_numbers("Spills at", atlas.unit, rows["level"], 2),
    ]
    if rains:
        unit = "mm of net rain" if has_loss(analysis.model) else "mm of rain"
        columns.append(Column.of_numbers("Full from", unit, rows["rain_to_fill_mm"], 1))
    for label in rains:
        full = 100 * rows[f"water_{label}_m3"] / rows["volume_m3"]
        columns.append(Column.of_numbers(f"Filled, {wording.rain_name(label)}", "%", full, 0))
    note = "A puddle is a hollow in the terrain, of any size, filled to where it spills over. "
    note += rows_note(ids.size, numbers.size, "largest", "puddle")
    content.tables.append(Table("Largest puddles", note, columns, shapes, range(ids.size)))
