"""The sea in a report: the given levels, and the slider."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.lazy import cellwise
from geoflood.georef.heights import METRES_PER_UNIT
from geoflood.hydrology.analysis import Analysis
from geoflood.maps.scenes import above_shore
from geoflood.report import wording
from geoflood.report.assets import DrawnAssets
from geoflood.report.atlas import Charts, Layer, Slider, View
from geoflood.report.content import Card, Content, Finding
from geoflood.report.curves import area_chart, areas_below, count_chart
from geoflood.report.packing import largest, quantised
from geoflood.spec import legends
from geoflood.spec.legends import CLEAR, SEA, WET_CELLS, ColourClass, Values

_MOST_STOPS, _EDGES_A_STOP = 125, 5
_USUAL_CLASSES = 2, 4, 5  # of the legend, whose limits stand in for given levels

LIMITS = (
    "The sea stands level, and has time to fill all that it reaches. There are no waves, and no "
    "rivers or rain add to it.",
    "Dikes hold until they are overtopped. Sea levels are in the terrain's own height datum.",
)


@dataclass
class SeaReport:
    """The part of a report that is about the sea."""

    content: Content
    analysis: Analysis
    stats: Mapping[str, Any]
    assets: DrawnAssets | None

    def add(self) -> None:
        """Add the views, the findings, the cards and the assets' table."""
        content, atlas, unit = self.content, self.content.atlas, self.content.atlas.unit
        levels = list(self._levels.values()) or [self._classes[n].upper for n in _USUAL_CLASSES]
        last = self._stops.index(levels[-1])
        atlas.views.append(View("Any sea level", "", [self._sliding_layers()], self._slider, last))
        if self._levels:
            for label, level in self._levels.items():
                self._add_surge(label, level)
        else:
            content.cards += [self._card(level, []) for level in levels]
        atlas.first = atlas.first or atlas.views[-1]
        content.findings.append(self._finding(levels[-1]))
        shore = self._text(self._shore)
        content.terms.append(
            f"What is under water at a level of {shore} counts as open sea, not as flooded land."
        )
        if self.assets:
            content.terms.append("An asset is reached as soon as any sea water stands at it.")
            shown = {"sea_to_wet": ("Reached from", f"{unit} of sea level", 2)}
            for label, level in self._levels.items():
                shown[f"surge_depth_{label}"] = f"Depth, sea at {self._text(level)}", unit, 2
            shown["ground_level"] = "Lowest ground", unit, 2
            content.tables += self.assets.table(
                "Assets that the sea reaches first", "sea_to_wet", shown
            )
        content.limits += LIMITS

    def _text(self, level: float) -> str:
        return f"{level:z,.10g} {self.content.atlas.unit}"

    def _area(self, square_metres: float) -> str:
        """Format an area in the unit of the chart, so that all compare."""
        return wording.area(square_metres, self._to_wet[1][-1])

    @cached_property
    def _levels(self) -> dict[str, float]:
        """The given levels that are drawn, from the lowest."""
        given = self.analysis.model.surge or {}
        labels = self.content.atlas.some_of(sorted(given, key=given.__getitem__), "sea levels")
        return {label: given[label] for label in labels}

    @property
    def _values(self) -> Values:
        """The figures that set the classes of the legends."""
        highest = max(self._levels.values(), default=-math.inf)
        lowest, unit = self.analysis.surge.lowest_level, self.content.atlas.unit
        return Values(lowest, 0, unit, highest_surge=highest)

    @cached_property
    def _classes(self) -> list[ColourClass]:
        return legends.wetting_seas(self._values).classes

    @property
    def _shore(self) -> float:
        return self._classes[0].upper

    def _even_levels(self, per_stop: int = 1) -> list[float]:
        """Return round levels from the shore to the top of the legend, and those that matter."""
        limits = [each.upper for each in self._classes[:-1]]
        span = max(limits[-1] - self._shore, 1)
        power = 10.0 ** math.floor(math.log10(span / _MOST_STOPS))
        step = (
            next(n * power for n in (1, 2, 5, 10) if span / (n * power) <= _MOST_STOPS) / per_stop
        )
        even = (round(self._shore + n * step, 6) for n in range(int(span / step) + 1))
        return sorted({*even, *limits, *self._levels.values()})

    @cached_property
    def _stops(self) -> list[float]:
        return self._even_levels()

    def _keep(self, levels: Array) -> int:
        return self.content.atlas.add(quantised(levels, self._even_levels(_EDGES_A_STOP)))

    @cached_property
    def _to_wet(self) -> tuple[int, Array]:
        """The values of sea_to_wet on the map, and the m² of flooded land at each stop."""
        sums, canvas = partial(areas_below, self._stops, self._shore), self.content.atlas.canvas
        pixels, areas = canvas.reduced(self.analysis.surge.sea_to_wet, sums, least=True)
        return self._keep(pixels), areas

    @cached_property
    def _counts(self) -> list[int]:
        return self.assets.below("sea_to_wet", self._stops) if self.assets else []

    @cached_property
    def _slider(self) -> Slider:
        stops, areas = self._stops, self._to_wet[1]
        texts = [f"{self._area(each)} of land flooded" for each in areas.tolist()]
        charts = [area_chart("Flooded land", areas)]
        if assets := self.assets:
            pairs = zip(self._counts, texts, strict=True)
            texts = [f"{assets.of_all(count)} reached · {text}" for count, text in pairs]
            charts.insert(0, count_chart("Assets reached", self._counts))
        atlas, marks = self.content.atlas, [*self._levels.values()]
        atlas.charts.append(Charts("Sea level", atlas.unit, stops, charts, marks))
        return Slider("Sea level", stops, list(map(self._text, stops)), texts)

    @property
    def _open_sea(self) -> Layer:
        classes = legends.open_sea(self._values).classes
        return Layer("Open sea", "cells", classes, {"values": self._to_wet[0]})

    def _sliding_layers(self) -> list[Layer]:
        pointer = {"says": "Reached from a sea level of", "unit": self.content.atlas.unit}
        cells = {"values": self._to_wet[0], **pointer}
        wet = [ColourClass(0, CLEAR, ""), ColourClass(math.inf, WET_CELLS, "under sea water")]
        layers = [
            Layer("Flooded land", "cells", wet, cells | {"slides": True}),
            Layer("Sea level that reaches the land", "cells", self._classes, cells, False),
            self._open_sea,
        ]
        if self.assets:
            own = self._keep(self.assets.to_wet("sea_to_wet"))
            pointer["says"] = "It is reached from a sea level of"
            layers.append(
                self.assets.sliding("Assets by the sea", "reached", values=own, **pointer)
            )
        return layers

    def _add_surge(self, label: str, level: float) -> None:
        atlas, surge, stop = self.content.atlas, self.analysis.surge, self._stops.index(level)
        on_land = cellwise(above_shore, surge.depths[label], surge.sea_to_wet, self._shore)
        pixels, (volume,) = atlas.canvas.reduced(on_land, _volume)
        classes = legends.flooding(Values(0, 0, atlas.unit)).classes
        depth = atlas.cells("Sea water on land", pixels, classes, "Water depth", atlas.unit)
        layers = [self._open_sea, depth]
        facts = [
            ("Deepest on land", wording.height(largest(pixels), atlas.unit)),
            ("Water on land", wording.volume(volume * METRES_PER_UNIT[atlas.unit])),
        ]
        text = f"Sea at {self._text(level)}: {self._slider.texts[stop]}"
        if self.assets:
            wet_depth, wet = (
                float(str(self.analysis.rain.wet_depth)),
                self.stats[f"wet_assets_surge_{label}"],
            )
            deep = f"over {wording.quantity(wet_depth, atlas.unit)} deep"
            layers.append(self.assets.by_depth(f"surge_depth_{label}", wet_depth))
            facts.insert(0, (f"Wet assets, {deep}", f"{wet:,}"))
            text = text.replace(" reached", f" reached, {wet:,} wet ({deep})")
        atlas.views.append(View(f"Sea at {self._text(level)}", text, [layers], self._slider, stop))
        self.content.cards.append(self._card(level, facts))

    def _card(self, level: float, facts: list[tuple[str, str]]) -> Card:
        stop, title = self._stops.index(level), f"Sea at {self._text(level)}"
        flooded = self._area(self._to_wet[1][stop])
        if not self.assets:
            return Card(title, flooded, "of land flooded", facts)
        caption = f"of {wording.counted(self.assets.count, 'asset')} reached"
        facts = [*facts[:1], ("Flooded land", flooded), *facts[1:]]
        return Card(title, f"{self._counts[stop]:,}", caption, facts)

    def _finding(self, level: float) -> Finding:
        stop, subject = self._stops.index(level), f"A sea level of {self._text(level)}"
        area = self._to_wet[1][stop]
        land = f"floods {self._area(area)} of land" if area else "floods no land"
        behind = "Low land stays dry for as long as higher ground or a dike keeps the sea from it."
        if not self.assets:
            return Finding(f"{subject} {land}", [behind])
        sentences = [f"It {land}."]
        if first := self.assets.first("sea_to_wet"):
            start = wording.height(first[1], self.content.atlas.unit)
            sentences.append(
                f"The first that the sea reaches is {first[0]}, from a level of {start}."
            )
        claim = f"{subject} reaches {self.assets.of_all(self._counts[stop], 'none')}"
        return Finding(claim, [*sentences, behind])


def add_sea_level(content: Content, analysis: Analysis) -> None:
    """Add the sea of `--sea-level` to every view."""
    atlas, heights = content.atlas, analysis.ground.heights
    pixels, _ = atlas.canvas.reduced(cellwise(_sea, analysis.fill.land, heights), least=True)
    label = f"at {analysis.model.sea_level:g} {atlas.unit}"
    classes = [ColourClass(0, CLEAR, ""), ColourClass(1, SEA, label)]
    atlas.under.append(Layer("Sea", "cells", classes, {"values": atlas.add_values(pixels)}))


def _sea(land: Array, heights: Array) -> Array:
    return np.where(np.isnan(heights), np.float32(np.nan), ~land)


def _volume(depth: Array, areas: Array) -> Array:
    return np.array([depth.sum(axis=1, dtype=np.float64, where=depth > 0) @ areas])
