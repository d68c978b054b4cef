"""Streams and catchments in a report."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from geoflood.features.layers import Columns
from geoflood.hydrology.analysis import Analysis
from geoflood.report import wording
from geoflood.report.assets import names_of, telling_fields
from geoflood.report.atlas import Atlas, Layer, View
from geoflood.report.content import MOST_ROWS, Card, Column, Content, Finding, Table, rows_note
from geoflood.report.packing import quantised
from geoflood.report.parameters import add_longest_paths, parameter_facts, parameter_table
from geoflood.spec import legends
from geoflood.spec.legends import DIVIDE, ColourClass, Values

_MOST_REACHES, _MOST_CATCHMENTS, _MOST_VERTICES = 3000, 1000, 80_000
_MOST_CARDS, _TINTS = 4, 8
_OWN_COLUMNS = {"id", "next_id", "area_m2", "upstream_m2", "outlet_x", "outlet_y", "moved_m"}

LIMITS = (
    "Streams and catchments follow the surface of the terrain alone. Sewers, canals and "
    "groundwater can carry water across a divide, and a stream here need not have water in it.",
)


def add_drainage(
    content: Content, analysis: Analysis, made: Collection[str], stats: Mapping[str, Any]
) -> None:
    """Add a view of the streams and the catchments, and put both into every other view."""
    findings, tints = [], list[Layer]()
    if "streams" in made:  # first, so that the outlets lie on top
        findings.append(_add_streams(content.atlas, analysis, stats))
    if has_catchments := bool({"catchments", "catchment_parameters"} & {*made}):
        finding, tints = _add_catchments(content, analysis, "catchment_parameters" in made)
        findings.insert(0, finding)
    first, *others = findings
    more = [sentence for each in others for sentence in (f"{each.claim}.", *each.sentences)]
    content.findings.append(Finding(first.claim, [*first.sentences, *more]))
    label = "Catchments" if has_catchments else "Streams"
    content.atlas.views.append(View(label, first.claim, [tints]))
    content.limits += LIMITS


def _add_streams(atlas: Atlas, analysis: Analysis, stats: Mapping[str, Any]) -> Finding:
    from geoflood.report.shapes import picked

    if not stats["reaches"]:
        return Finding("There is no stream", ["No place drains the area at which a stream starts."])
    table = analysis.streams.network.table
    ids = table["id"][atlas.largest(table["upstream_m2"], _MOST_REACHES, "reaches of stream")]
    rows, lines = picked(analysis.layer("streams"), ids, atlas, _MOST_VERTICES)
    orders = rows["strahler"].astype(np.float32)
    names = [f"Stream that drains {wording.area(each)}" for each in rows["upstream_m2"].tolist()]
    classes = legends.orders(Values(orders.min(), orders.max(), "")).classes
    drawing = {
        "shapes": atlas.add(lines | {"names": names}),
        "values": atlas.add(quantised(orders, [each.upper for each in classes])),
        "style": "stream",
        "says": "Stream order",
    }
    atlas.under.append(Layer("Streams", "line", classes, drawing))
    length, order = wording.length(stats["stream_length_m"]), stats["highest_order"]
    sentence = (
        f"They have {wording.counted(stats['reaches'], 'reach', 'reaches')}, up to order {order}."
    )
    return Finding(f"The streams are {length} long in all", [sentence])


def _add_catchments(
    content: Content, analysis: Analysis, has_parameters: bool
) -> tuple[Finding, list[Layer]]:
    """Add the catchments, and return their finding and their tinted layer."""
    from geoflood.report.shapes import picked

    atlas, table = content.atlas, analysis.catchments.table.columns
    if not (count := table["id"].size):
        return Finding("There is no catchment", ["No outlet was found on the terrain."]), []
    drawn = atlas.largest(table["upstream_m2"], _MOST_CATCHMENTS, "catchments")
    rows = {name: column[drawn] for name, column in table.items()}
    fields = telling_fields({k: v for k, v in rows.items() if k not in _OWN_COLUMNS})
    ids, names = rows["id"], names_of("Catchment", rows["id"], fields)
    areas = list(map(wording.area, rows["upstream_m2"].tolist()))

    _, outlines = picked(analysis.layer("catchments"), ids, atlas, _MOST_VERTICES)
    told = [f"{name}: {area} drain to its outlet" for name, area in zip(names, areas, strict=True)]
    shapes = atlas.add(outlines | {"names": told})
    divide = [ColourClass(math.inf, DIVIDE, "divide")]
    atlas.under.append(
        Layer("Catchments", "outline", divide, {"shapes": shapes, "style": "outline"})
    )
    with_outlet = ids[np.isfinite(rows["outlet_x"])][:MOST_ROWS]
    _, points = picked(analysis.layer("outlets"), with_outlet, atlas, 0)
    outlets = {"shapes": atlas.add(points | {"labels": list(map(str, with_outlet.tolist()))})}
    classes = [ColourClass(math.inf, DIVIDE, "with its catchment's number")]
    atlas.under.append(Layer("Outlets", "point", classes, outlets | {"style": "outline"}))
    tints = legends.patches(Values(1, _TINTS, "")).classes
    values = atlas.add_values((ids % _TINTS + 1).astype(np.float32))
    drawing = {"shapes": shapes, "values": values, "style": "tint"}

    table_of_areas = _table(rows, fields, count, shapes)
    tables = [table_of_areas]
    cards = [_card(rows, at, names[at]) for at in range(min(count, _MOST_CARDS))]
    if has_parameters:
        layer, told_by = analysis.layer("catchment_parameters"), table_of_areas.columns
        own, paths = add_longest_paths(atlas, layer, ids[:MOST_ROWS])
        naming = [*told_by[: 2 if fields else 1]]
        tables.append(parameter_table(own, naming, count, paths, atlas.unit))
        if len(told_by) == len(naming) + 1:  # the first would only repeat the areas
            tables = [tables[1]._replace(title="Catchments", shapes=shapes)]
        cards = [
            card._replace(facts=[*parameter_facts(own, at, atlas.unit), *card.facts])
            for at, card in enumerate(cards)
        ]
    content.tables += tables
    content.cards = content.cards or cards

    total, name = wording.area(table["area_m2"].sum()), f"c{names[0][1:]}"
    finding = Finding(f"{total} drain to the outlet of {name}")
    if count > 1:
        largest = f"The largest is {name}: {areas[0]} drain to its outlet."
        finding = Finding(f"{count:,} catchments drain {total}", [largest])
    return finding, [Layer("Catchments", "outline", divide, drawing, unlisted=tints)]


def _card(rows: Columns, at: int, name: str) -> Card:
    own, whole, facts = rows["area_m2"][at], rows["upstream_m2"][at], []
    if own < whole:
        facts.append(("Own area", wording.area(own, whole)))
    if below := rows["next_id"][at]:
        facts.append(("Drains to", f"catchment {below}"))
    return Card(name, wording.area(whole), "drain to its outlet", facts)


def _table(drawn: Columns, fields: Columns, count: int, shapes: int) -> Table:
    rows = {name: column[:MOST_ROWS] for name, column in drawn.items()}
    columns = [Column.of_ids("Catchment", rows["id"])]
    columns += [Column.of_field(name, rows[name]) for name in fields]
    if rows["next_id"].any():
        columns += [
            Column.of_areas("Area with upstream", rows["upstream_m2"]),
            Column.of_areas("Own area", rows["area_m2"]),
            Column.of_ids("Drains to", rows["next_id"]),
        ]
    else:
        columns.append(Column.of_areas("Area", rows["upstream_m2"]))
    if "moved_m" in rows:
        columns.append(Column.of_numbers("Outlet moved by", "m", rows["moved_m"], 0))
    note = rows_note(rows["id"].size, count, "largest", "catchment")
    return Table("Catchments", note, columns, shapes, range(rows["id"].size))
