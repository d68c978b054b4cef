"""The catchments' parameters in a report, with their longest flow paths."""

import math

import numpy as np

from geoflood.array_types import Array
from geoflood.features.layers import Columns, Features
from geoflood.report import wording
from geoflood.report.atlas import Atlas, Layer
from geoflood.report.content import Column, Table, rows_note
from geoflood.spec.legends import LONGEST_PATH, ColourClass

_MOST_VERTICES, _MOST_SHOWN = 40_000, 10  # more paths would hide the streams


def add_longest_paths(atlas: Atlas, parameters: Features, ids: Array) -> tuple[Columns, int]:
    """Draw the paths of some catchments, and return their parameters and their shapes.

    A catchment is taken with all above it, where the table has that.
    """
    from geoflood.report.shapes import picked

    extent = parameters.table.part(slice(0, 2))["extent"][-1]
    rows, paths = picked(parameters, ids, atlas, _MOST_VERTICES, lambda t: t["extent"] == extent)
    lengths = map(wording.length, rows["path_length_m"].tolist())
    names = [f"Longest flow path of catchment {n}: {m}" for n, m in zip(ids, lengths, strict=True)]
    shapes = atlas.add(paths | {"names": names})
    colour = "#{:02x}{:02x}{:02x}".format(*map(int, LONGEST_PATH.colour.split(",")))
    classes = [ColourClass(math.inf, colour, "of each catchment")]
    drawing = {"shapes": shapes, "style": "outline", "width": 2}
    atlas.under.append(
        Layer("Longest flow paths", "line", classes, drawing, ids.size <= _MOST_SHOWN)
    )
    return rows, shapes


def parameter_table(
    rows: Columns, names: list[Column], count: int, shapes: int, unit: str
) -> Table:
    """Return the table of the parameters. `names` are the columns that tell the catchments."""
    length, metres = ("km", 1000) if np.median(rows["path_length_m"]) >= 1000 else ("m", 1)
    columns = [
        *names,
        Column.of_areas("Area", rows["area_m2"]),
        Column.of_numbers("Lowest ground", unit, rows["min_height"]),
        Column.of_numbers("Mean ground", unit, rows["mean_height"]),
        Column.of_numbers("Highest ground", unit, rows["max_height"]),
        Column.of_numbers("Mean slope", "%", 100 * rows["mean_slope"], 1),
        Column.of_numbers("Longest path", length, rows["path_length_m"] / metres),
        Column.of_numbers("Path slope", "%", 100 * rows["path_slope"], 2),
        Column.of_numbers("10–85 slope", "%", 100 * rows["path_slope_10_85"], 2),
        Column.of_numbers("Stream length", length, rows["stream_length_m"] / metres),
    ]
    note = "Each catchment includes all that are upstream of it. " * (rows["extent"][0] == "whole")
    note += rows_note(rows["id"].size, count, "largest", "catchment_parameters")
    return Table("Figures for a runoff model", note, columns, shapes, range(rows["id"].size))


def parameter_facts(rows: Columns, at: int, unit: str) -> list[tuple[str, str]]:
    """Return the main parameters of one catchment, for its card."""
    heights = np.array([rows["min_height"][at], rows["max_height"][at]])
    low, high = Column.of_numbers("", unit, heights).texts
    return [
        ("Ground", f"{low} – {high} {unit}"),
        ("Mean slope", f"{100 * rows['mean_slope'][at]:.1f}%"),
        ("Longest path", wording.length(rows["path_length_m"][at])),
    ]
