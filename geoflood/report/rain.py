"""Rain in a report: the given rains, the slider, and endless rain."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.hydrology.analysis import Analysis
from geoflood.hydrology.runoff.curve_number import direct_runoff
from geoflood.report import wording
from geoflood.report.assets import DrawnAssets
from geoflood.report.atlas import Charts, Layer, Slider, View
from geoflood.report.content import Card, Content, Finding
from geoflood.report.curves import area_chart, areas_below, count_chart, rain_stops, wet_area
from geoflood.report.packing import ENDLESS, largest
from geoflood.spec import legends
from geoflood.spec.legends import CLEAR, RIVER_SHARE, WET_CELLS, ColourClass, Values, number
from geoflood.spec.summary_text import accumulation_unit, has_loss, inland_volume

_USUAL_RAINS = 20, 50, 100  # for the figures of a job that was given none
_FAINT = "70"  # the opacity of the least flow, which would crowd the map
_MOST_OPAQUE = 0.1  # of the map; more is sheet flow, which must not look like a flood

LIMITS = (
    "The rain has no duration, and the water no speed. The map shows where water stands once all "
    "of it has run off, not the peak on the way.",
    "Running water has a volume here, but no depth. An asset in its path can suffer, and yet count "
    "as dry. Rivers that overflow and rising groundwater are left out.",
    "No water soaks in or enters a sewer, except as the options below say.",
)


@dataclass
class RainReport:
    """The part of a report that is about rain. `made` names the outputs that it may show."""

    content: Content
    analysis: Analysis
    made: Collection[str]
    stats: Mapping[str, Any]
    assets: DrawnAssets | None

    def add(self) -> None:
        """Add the views, the findings, the cards and the assets' table."""
        content, atlas, slider = self.content, self.content.atlas, self._slider
        if slider:
            stop = self._stops.index(_USUAL_RAINS[1])
            atlas.views.append(View("Any rain", "", [self._sliding_layers()], slider, stop))
            atlas.first = atlas.first or atlas.views[-1]
        if self.labels:
            self._add_given_rains()
        else:
            self._add_endless_rain()
        content.terms.append(f"Wet means under more than {self._wet_text} of standing water.")
        if has_loss(self.analysis.model) and slider:
            content.terms.append("Net rain is what is left after the loss to soil and sewers.")
        if self.assets:
            shown = {"rain_to_wet_mm": ("Wet from", f"mm of {self._rain.lower()}", 1)}
            for label in self.labels:
                shown[f"depth_{label}"] = f"Depth, {wording.rain_name(label)}", atlas.unit, 2
            shown["max_depth"] = "Depth, endless rain", atlas.unit, 2
            content.tables += self.assets.table(
                "Assets that get wet first", "rain_to_wet_mm", shown
            )
        if not self.labels or (self.assets and self.assets.first("rain_to_wet_mm")):
            content.terms.append("Endless rain is the worst case: it fills every hollow.")
        content.limits += LIMITS

    @cached_property
    def labels(self) -> list[str]:
        """The rains that are drawn, from the least."""
        given = self.analysis.model.rain or ()
        rising = sorted(given, key=lambda label: self.stats[f"rain_{label}_m3"] or 0)
        return self.content.atlas.some_of(rising, "rains")

    @property
    def _wet_depth(self) -> float:
        return float(str(self.analysis.rain.wet_depth))

    @property
    def _wet_text(self) -> str:
        return wording.quantity(self._wet_depth, self.content.atlas.unit)

    def _area(self, square_metres: float) -> str:
        """Format an area in the unit of the largest on the cards, so that they compare."""
        areas = [self.stats[f"wet_area_{label}_m2"] for label in self.labels]
        return wording.area(
            square_metres, max(areas, default=self._to_wet[1][-1] if self._slides else 0)
        )

    @property
    def _slides(self) -> bool:
        return "rain_to_wet" in self.made

    @property
    def _rain(self) -> str:
        return "Net rain" if has_loss(self.analysis.model) else "Rain"

    @cached_property
    def _net(self) -> dict[str, float]:
        """The net mm of each drawn rain, if that is the same in all cells."""
        model, net = self.analysis.model, {}
        for label in self.labels:
            rain, loss, curve = model.rain[label], model.loss, model.curve_number
            if all(each is None or isinstance(each, float) for each in (rain, loss, curve)):
                amount = max(rain - loss, 0) if curve is None else direct_runoff(rain, curve)
                net[label] = float(f"{amount:.12g}")
        return net

    @cached_property
    def _stops(self) -> list[float]:
        return rain_stops(self._net.values())

    @cached_property
    def _to_wet(self) -> tuple[int, Array]:
        """The values of rain_to_wet on the map, and the wet m² at each stop."""
        atlas, sums = self.content.atlas, partial(areas_below, self._stops, -math.inf)
        pixels, areas = atlas.canvas.reduced(self.analysis.rain.rain_to_wet, sums, least=True)
        return atlas.add_values(pixels, *self._stops), areas

    @cached_property
    def _counts(self) -> list[int]:
        return self.assets.below("rain_to_wet_mm", self._stops) if self.assets else []

    @cached_property
    def _slider(self) -> Slider | None:
        if not self._slides:
            return None
        stops, areas = self._stops, self._to_wet[1]
        labels = [*(wording.quantity(mm, "mm") for mm in stops[:-1]), "endless"]
        counts = self._counts or [0] * len(stops)
        texts = [self._figures(*each) for each in zip(areas.tolist(), counts, strict=True)]
        charts = [count_chart("Wet assets", counts[:-1])] if self.assets else []
        charts.append(area_chart("Wet area", areas[:-1]))
        marks = [*self._net.values()]
        self.content.atlas.charts.append(Charts(self._rain, "mm", stops[:-1], charts, marks))
        if len(self._net) < len(self.labels):
            self.content.atlas.notes.append(
                f"The slider spreads its {self._rain.lower()} evenly. A given rain that varies "
                "from place to place, or whose loss does, matches no one place of the slider."
            )
        return Slider(self._rain, [*stops[:-1], ENDLESS], labels, texts)

    def _figures(self, area: float, wet_assets: int) -> str:
        ground = f"{self._area(area)} of ground wet"
        return f"{self.assets.of_all(wet_assets)} wet · {ground}" if self.assets else ground

    def _sliding_layers(self) -> list[Layer]:
        atlas, model, values = self.content.atlas, self.analysis.model, self._to_wet[0]
        pointer = {
            "says": "Wet from",
            "unit": f"mm of {self._rain.lower()}",
            "beyond": "No rain wets it",
        }
        wet = [
            ColourClass(0, CLEAR, ""),
            ColourClass(math.inf, WET_CELLS, f"over {self._wet_text} deep"),
        ]
        classes = legends.wetting_rains(Values(0, 0, "mm", has_loss=has_loss(model))).classes
        layers = [
            Layer("Wet ground", "cells", wet, {"values": values, "slides": True, **pointer}),
            Layer(
                "Rain that wets the ground", "cells", classes, {"values": values, **pointer}, False
            ),
        ]
        if self.assets:
            own = atlas.add_values(self.assets.to_wet("rain_to_wet_mm"), *self._stops)
            pointer["says"] = "It is wet from"
            layers.append(self.assets.sliding("Assets", "wet", values=own, **pointer))
        return layers

    def _standing(self, depth: da.Array) -> tuple[Layer, float, float]:
        """Return the layer of a depth raster, its wet m² and its greatest depth."""
        atlas, sums = self.content.atlas, partial(wet_area, self._wet_depth)
        pixels, (area,) = atlas.canvas.reduced(depth, sums)
        classes = legends.water(Values(0, 0, atlas.unit)).classes
        layer = atlas.cells("Standing water", pixels, classes, "Water depth", atlas.unit)
        return layer, area, largest(pixels)

    def _running(self, title: str, flow: da.Array, unit: str, like: Layer | None = None) -> Layer:
        """Return the layer of a flow's highest values, with the classes of `like`."""
        atlas = self.content.atlas
        pixels, _ = atlas.canvas.reduced(flow)
        known = pixels[np.isfinite(pixels)] if np.isfinite(pixels).any() else np.zeros(1)
        rare = float(np.quantile(known, 1 - RIVER_SHARE))
        values = Values(float(known.min()), float(known.max()), unit, rare=rare)
        slopes, least, *others = legends.rivers(values).classes
        crowds = others or np.mean(known > slopes.upper) > _MOST_OPAQUE
        faint = least._replace(colour=least.colour + _FAINT) if crowds else least
        classes = like.classes if like else [slopes, faint, *others]
        pixels[pixels <= classes[0].upper] = np.nan
        return atlas.cells(title, pixels, classes, "Passing water", legends.pretty_unit(unit))

    def _add_given_rains(self) -> None:
        atlas, rain, flow = self.content.atlas, self.analysis.rain, None
        views, cards, wet = [], [], {}
        for label in reversed(self.labels):  # the largest sets the classes of the flow
            flow = self._running("Running water", rain.flows[label], "m3", flow)
            depth, area, deepest = self._standing(rain.water.depths[label])
            count, layers = self.stats.get(f"wet_assets_{label}", 0), [flow, depth]
            if self.assets:
                layers.append(self.assets.by_depth(f"depth_{label}", self._wet_depth))
            stop = self._stops.index(self._net[label]) if label in self._net else None
            text = f"{self._title(label)}: {self._figures(area, count)}"
            views.append(View(wording.rain_name(label), text, [layers], self._slider, stop))
            cards.append(self._card_of_rain(label, area, deepest, count))
            wet[label] = area, count
        atlas.views += views[::-1]
        atlas.first = views[0]
        self.content.cards += cards[::-1]
        self.content.findings.append(self._finding_of_rains(wet))

    def _title(self, label: str) -> str:
        title = wording.rain_phrase(label)
        if label in self._net and has_loss(self.analysis.model):
            return f"{title} ({wording.quantity(self._net[label], 'mm')} net)"
        return title

    def _card(self, title: str, area: float, count: int, facts: list[tuple[str, str]]) -> Card:
        if self.assets:
            caption = f"of {wording.counted(self.assets.count, 'asset')} wet"
            return Card(title, f"{count:,}", caption, [("Wet ground", self._area(area)), *facts])
        return Card(title, self._area(area), "of ground wet", facts)

    def _card_of_rain(self, label: str, area: float, deepest: float, count: int) -> Card:
        given, stored, left = (
            self.stats[f"{k}_{label}_m3"] or 0 for k in ("rain", "stored", "left")
        )
        facts = [
            ("Under any water", self._area(self.stats[f"wet_area_{label}_m2"])),
            ("Deepest water", wording.height(deepest, self.content.atlas.unit)),
            ("Runoff", wording.volume(given)),
            ("stays in hollows", wording.volume(stored)),
            ("leaves the area", wording.volume(left)),
        ]
        card = self._card(self._title(label), area, count, facts)
        return card._replace(stays=round(stored / given, 3) if given else None)

    def _finding_of_rains(self, wet: dict[str, tuple[float, int]]) -> Finding:
        label = self.labels[-1]
        (area, count), subject = wet[label], wording.rain_phrase(label)
        ground = f"{self._area(area)} under more than" if area else "no ground under more than"
        ground = f"leaves {ground} {self._wet_text} of water"
        given, stored = (self.stats[f"{part}_{label}_m3"] or 0 for part in ("rain", "stored"))
        sentences = [_balance(given, stored)]
        if not self.assets:
            return Finding(f"{subject} {ground}", sentences)
        claim = f"{subject} wets {self.assets.of_all(count, 'none')}"
        return Finding(claim, [f"It {ground}.", *sentences, *self._first_asset()])

    def _first_asset(self) -> list[str]:
        if not (self.assets and (first := self.assets.first("rain_to_wet_mm"))):
            return []
        amount = (
            f"{number(wording.rounded(round(first[1], 1)))} mm"
            if first[1] >= 0.1
            else "under 0.1 mm"
        )
        return [f"The first to get wet is {first[0]}, from {amount} of {self._rain.lower()}."]

    def _add_endless_rain(self) -> None:
        content, analysis, slider = self.content, self.analysis, self._slider
        depth, area, deepest = self._standing(analysis.fill.without_sea(analysis.fill.depth))
        layers, count = [depth], self._counts[-1] if self.assets else 0
        if "accumulation" in self.made:
            flow = analysis.fill.without_sea(analysis.flow.accumulation.cells)
            layers.insert(
                0, self._running("Flow accumulation", flow, accumulation_unit(analysis.model))
            )
        if self.assets:
            layers.append(self.assets.by_depth("max_depth", self._wet_depth))
        text, last = f"Endless rain: {self._figures(area, count)}", len(self._stops) - 1
        content.atlas.views.append(View("Endless rain", text, [layers], slider, last))

        for mm in _USUAL_RAINS if slider and area else ():
            at = self._stops.index(mm)
            wet = self._to_wet[1][at], self._counts[at] if self.assets else 0
            content.cards.append(self._card(f"{mm} mm of {self._rain.lower()}", *wet, []))
        stored = inland_volume(dict(self.stats))
        content.cards += [self._card("Endless rain", area, count, [])] if stored else []
        content.findings.append(self._finding_of_endless_rain(area, count, stored, deepest))

    def _finding_of_endless_rain(
        self, area: float, count: int, stored: float, deepest: float
    ) -> Finding:
        depth = wording.height(deepest, self.content.atlas.unit)
        full = f"When all hollows are full, they hold {wording.volume(stored)}, up to {depth} deep."
        if not stored:
            sentence = "The terrain has no hollows, so all rain runs off it."
            return Finding("No rain leaves water standing here", [sentence])
        if not area:
            return Finding(f"No rain leaves more than {self._wet_text} of water here", [full])
        ground = f"up to {self._area(area)} under more than {self._wet_text} of water"
        if not self.assets:
            return Finding(f"Rain can leave {ground}", [full])
        claim = f"Rain can wet {self.assets.of_all(count, 'none')}"
        return Finding(claim, [*self._first_asset(), f"Rain can leave {ground}.", full])


def _balance(given: float, stored: float) -> str:
    """Return a sentence on where a rain's runoff ends up."""
    if not given:
        return "None of it runs off."
    runoff, share = f"the {wording.volume(given)} that run off", wording.share(stored, given)
    if share in ("0%", "100%"):
        return f"All {runoff} {'leave the area' if share == '0%' else 'stay in hollows'}."
    return f"Of {runoff}, {share} stays in hollows, and the rest leaves the area."
