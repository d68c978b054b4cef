"""The report's map as data: its layers, the views that combine them, and its sliders."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.georef.heights import METRES_PER_UNIT
from geoflood.maps.hillshade import hillshade
from geoflood.report import wording
from geoflood.report.canvas import Canvas
from geoflood.report.packing import (
    ENDLESS,
    Json,
    ladder,
    largest,
    packed,
    quantised,
    rounded_heights,
)
from geoflood.spec.legends import CLEAR, ColourClass

MOST_IN_A_SERIES = 8  # of the rains, and of the sea levels
_LEAST_DRAWN, _PLAIN_SHADE = 100, 240
_WELL_SHADED, _EXAGGERATIONS = 0.15, (0.5, 8)  # a slope, and the limits of a factor on the heights


class Layer(NamedTuple):
    """One layer. Those with the same title share a legend and a switch."""

    title: str
    symbol: str  # in the legend: "cells", "asset", "line", "outline" or "point"
    classes: Sequence[ColourClass]
    drawing: Json
    """For page/layers.js. It has `values` or `shapes` or both, as indices from `Atlas.add`."""
    shown: bool = True
    unlisted: Sequence[ColourClass] | None = None  # classes to draw, if not the legend's

    @property
    def legend(self) -> list[ColourClass]:
        """The classes to list."""
        return [each for each in self.classes if each.colour != CLEAR]

    def described(self) -> Json:
        """Return it for the page's script."""
        classes = self.classes if self.unlisted is None else self.unlisted
        limits = [(min(upper, ENDLESS), colour) for upper, colour, _ in classes]
        return {"title": self.title, "classes": limits, **self.drawing}


class Slider(NamedTuple):
    """The places of a slider, and the figures at each."""

    name: str
    stops: list[float]
    labels: list[str]
    texts: list[str]


class Charts(NamedTuple):
    """Figures against the rain or the sea level. A slider of the same name moves their dots."""

    name: str
    unit: str
    stops: list[float]
    plots: list[Json]  # each with a title, a unit and a value for each stop
    marks: list[float]  # the given rains or levels

    @property
    def has_water(self) -> bool:
        """Whether any figure is above 0."""
        return any(plot["values"][-1] or plot.get("before", [0])[-1] for plot in self.plots)


class View(NamedTuple):
    """One choice of what the map shows."""

    label: str
    text: str  # its figures; without them, it shows those of the slider
    panels: list[list[Layer]]  # for each map, from the bottom up
    slider: Slider | None = None
    stop: int | None = None  # the slider's place that matches it


@dataclass
class Atlas:
    """All that the map can show."""

    canvas: Canvas
    unit: str  # that of the heights
    detail: float  # scales the number of shapes and vertices
    views: list[View] = field(default_factory=list)
    first: View | None = None  # shown when the page opens
    under: list[Layer] = field(default_factory=list)  # in every view, below its assets
    panels: list[tuple[str, Json]] = field(default_factory=list)  # each map's title and ground
    charts: list[Charts] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _arrays: list[Json] = field(default_factory=list)

    def add(self, arrays: Json) -> int:
        """Keep values or shapes, and return their index."""
        self._arrays.append(arrays)
        return len(self._arrays) - 1

    def add_values(self, values: Array, *limits: float) -> int:
        """Keep values from 0 up to two digits, and exactly against these limits."""
        return self.add(quantised(values, [*ladder(largest(values)), *limits]))

    def ground(self, heights: da.Array) -> Json:
        """Keep a hillshade and its heights, and return them for a panel."""
        canvas = self.canvas
        pixels, _ = canvas.reduced(heights)
        with np.errstate(all="ignore"):  # undeclared nodata may overflow
            metres = (pixels * METRES_PER_UNIT[self.unit]).astype(np.float32)
            shade = hillshade(metres * _exaggeration(metres, canvas), canvas.grid, canvas.step)
        return {
            "shade": self.add({"codes": packed(shade)}),
            "values": self.add(rounded_heights(pixels)),
            "says": "Ground" if canvas.step == 1 else "Highest ground",
            "unit": self.unit,
        }

    def blank_ground(self) -> Json:
        """Return a plain background for a panel."""
        shade = np.full(self.canvas.shape, _PLAIN_SHADE, np.uint8)
        values = self.add_values(np.zeros(shade.shape, np.float32))
        return {"shade": self.add({"codes": packed(shade)}), "values": values}

    def cells(
        self, title: str, pixels: Array, classes: Sequence[ColourClass], says: str, unit: str
    ) -> Layer:
        """Keep a raster, and return its layer. `says` names its value at the pointer."""
        values = self.add_values(pixels, *(each.upper for each in classes))
        return Layer(title, "cells", classes, {"values": values, "says": says, "unit": unit})

    def some_of(self, labels: Sequence[str], things: str) -> list[str]:
        """Return those of a series that are drawn, and note it if some are not."""
        if len(labels) <= MOST_IN_A_SERIES:
            return list(labels)
        self.notes.append(
            f"The map has {MOST_IN_A_SERIES} of the {len(labels):,} {things}, evenly spaced from "
            "the first to the last. The results' summary has the figures of all."
        )
        return [labels[round(n)] for n in np.linspace(0, len(labels) - 1, MOST_IN_A_SERIES)]

    def largest(self, sizes: Array, most: int, things: str) -> Array:
        """Return the rows of a table to draw, from the largest, and note it if some are not."""
        rows = np.argsort(-sizes, kind="stable")[: max(int(most * self.detail), _LEAST_DRAWN)]
        if rows.size < sizes.size:
            self.notes.append(
                f"The map draws the {rows.size:,} largest of {sizes.size:,} {things}."
            )
        return rows

    def layers_of(self, panel: list[Layer]) -> list[Layer]:
        """Return all layers of one map of a view, from the bottom up."""
        return sorted([*panel, *self.under], key=lambda layer: layer.symbol == "asset")

    @property
    def legends(self) -> list[Layer]:
        """A layer of each title: panel by panel, the assets first."""
        layers = [
            layer
            for panels in zip(*(view.panels for view in self.views), strict=True)
            for layer in sorted(chain(*panels), key=lambda layer: layer.symbol != "asset")
        ]
        return list({layer.title: layer for layer in layers + self.under}.values())

    @property
    def sliders(self) -> list[Slider]:
        """The sliders of all views."""
        return list({v.slider.name: v.slider for v in self.views if v.slider}.values())

    @property
    def all_notes(self) -> list[str]:
        """What the map leaves out or exaggerates."""
        canvas, notes = self.canvas, []
        if (step := canvas.step) > 1:
            size = wording.length(step * math.sqrt(abs(math.prod(canvas.cell))))
            notes.append(
                f"The map is coarser than the results: a pixel covers {step:,} × {step:,} cells"
                f"{f', about {size} across,' if canvas.grid.crs else ''} and shows the worst of "
                "them, so water looks more widespread than it is. All figures use every cell."
            )
        if canvas.grid.in_degrees:
            notes.append("The scale is true at the latitude of the map's middle.")
        return [*dict.fromkeys(notes + self.notes)]

    def described(self) -> Json:
        """Return it for the page's script."""
        names = [slider.name for slider in self.sliders]

        def of_view(view: View) -> dict[str, Any]:
            panels = [[each.described() for each in self.layers_of(p)] for p in view.panels]
            slider = names.index(view.slider.name) if view.slider else None
            return view._asdict() | {"panels": panels, "slider": slider}

        return {
            "canvas": self.canvas.described(),
            "arrays": self._arrays,
            "grounds": [ground for _, ground in self.panels],
            "views": list(map(of_view, self.views)),
            "first": self.views.index(self.first) if self.first else 0,
            "sliders": [slider._asdict() for slider in self.sliders],
            "charts": [charts._asdict() for charts in self.charts],
        }


def _exaggeration(metres: Array, canvas: Canvas) -> float:
    """Return a factor on the heights that brings out low relief.

    It is a power of 2, so that maps of nearly the same ground get the same.
    """
    rises = np.abs(np.diff(metres[:: len(metres) // 50 + 1]))
    rises = rises[np.isfinite(rises)]
    steep = np.quantile(rises, 0.9) / abs(canvas.step * canvas.cell[0]) if rises.size else 0
    factor = 2 ** np.round(np.log2(_WELL_SHADED / steep)) if steep else 1
    return float(np.clip(factor, *_EXAGGERATIONS))
