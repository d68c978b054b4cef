"""The earthworks in a report."""

from typing import NamedTuple

import numpy as np

from geoflood.features.layers import Columns, Features
from geoflood.report import wording
from geoflood.report.assets import names_of, telling_fields
from geoflood.report.atlas import Atlas, Layer
from geoflood.report.content import MOST_ROWS, Column, Finding, Table, rows_note
from geoflood.spec.feature_sources import EARTHWORK_AMOUNTS, EARTHWORK_NUMBERS
from geoflood.spec.legends import EARTHWORK, ColourClass, Values

_MOST_DRAWN, _MOST_VERTICES = 1000, 40_000
_OWN_COLUMNS = {"id", "cut_m3", "fill_m3", "area_m2", *EARTHWORK_NUMBERS}


class DrawnWorks(NamedTuple):
    """What a report has on the earthworks."""

    finding: Finding
    layers: list[Layer]
    tables: list[Table]


def drawn_works(atlas: Atlas, works: Features) -> DrawnWorks:
    """Return the finding, the layer and the table of the works that move most earth."""
    from geoflood.report.shapes import picked

    table, count = works.table.part(slice(0, works.table.size)), works.table.size
    if not count:
        return DrawnWorks(Finding("None of the given earthworks lies on the terrain"), [], [])
    drawn = atlas.largest(table["cut_m3"] + table["fill_m3"], _MOST_DRAWN, "earthworks")
    rows, paths = picked(works, table["id"][drawn], atlas, _MOST_VERTICES)
    fields = telling_fields({k: v for k, v in rows.items() if k not in _OWN_COLUMNS})
    tasks = [_task(rows, at, atlas.unit) for at in range(drawn.size)]
    names = names_of("Earthwork", rows["id"], fields)
    shapes = atlas.add(paths | {"names": [f"{a}: {b}" for a, b in zip(names, tasks, strict=True)]})

    assert EARTHWORK.classes
    looks = EARTHWORK.classes(Values(0, 0, atlas.unit))  # fill, cut and no change
    kinds = np.where(rows["area_m2"] > 0, rows["cut_m3"] >= rows["fill_m3"], 2)
    classes = [ColourClass(n, looks[n].colour, looks[n].label) for n in np.unique(kinds).tolist()]
    drawing = {"shapes": shapes, "values": atlas.add_values(kinds.astype(float)), "style": "work"}

    listed = {name: column[:MOST_ROWS] for name, column in rows.items()}
    columns = [
        Column.of_ids("Earthwork", listed["id"]),
        *(Column.of_field(name, listed[name]) for name in fields),
        Column("The ground is", "", tasks[:MOST_ROWS]),
        Column.of_numbers("Cut", "m³", listed["cut_m3"]),
        Column.of_numbers("Fill", "m³", listed["fill_m3"]),
        Column.of_areas("Area", listed["area_m2"]),
    ]
    note = rows_note(listed["id"].size, count, "largest", "earthworks")
    cut, fill = (wording.volume(float(table[f"{part}_m3"].sum())) for part in ("cut", "fill"))
    subject = "The earthwork takes" if count == 1 else f"The {count:,} earthworks take"
    return DrawnWorks(
        Finding(f"{subject} {cut} of cut and {fill} of fill"),
        [Layer("Earthworks", "outline", classes, drawing)],
        [Table("Earthworks", note, columns, shapes, range(listed["id"].size))],
    )


def _task(rows: Columns, at: int, unit: str) -> str:
    """Return what a work does to the ground, such as "raised to 23 m"."""
    given = {name: float(rows[name][at]) for name in EARTHWORK_AMOUNTS}
    given = {name: amount for name, amount in given.items() if np.isfinite(amount)}
    if len(given) == 2 and len({*given.values()}) == 1:
        return f"levelled to {wording.height(given['raise_to'], unit)}"
    done = (f"{name.replace('raise_', 'raised ').replace('lower_', 'lowered ')}" for name in given)
    amounts = (wording.height(amount, unit) for amount in given.values())
    return " and ".join(map(" ".join, zip(done, amounts, strict=True)))
