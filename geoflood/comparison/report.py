"""Collect the report of a comparison: the change, both maps, and who is saved or harmed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from affine import Affine

from geoflood.comparison.report_assets import ComparedAssets
from geoflood.comparison.results import Comparison
from geoflood.comparison.scenarios import Scenario
from geoflood.comparison.stored_job import StoredJob
from geoflood.features.layers import Rows
from geoflood.georef.grid import Grid
from geoflood.report import basis, job_report, rain, sea, wording
from geoflood.report.atlas import MOST_IN_A_SERIES, Atlas, Layer, View
from geoflood.report.basis import Basis
from geoflood.report.canvas import Canvas
from geoflood.report.content import Card, Content, Finding
from geoflood.report.earthworks import DrawnWorks, drawn_works
from geoflood.report.packing import ladder, largest, quantised
from geoflood.spec import legends
from geoflood.spec.legends import Values
from geoflood.spec.options import OPTIONS
from geoflood.spec.summary_text import listed

_BARE_CELLS, _BARE_MARGIN = 4000, 0.05  # of a map of only the assets


def collect_report(comparison: Comparison, summary: Mapping[str, Any], detail: float) -> Content:
    """Return what a comparison's report says. `detail` scales the size of the map's data."""
    rasters = 4 + 3 * min(len(comparison.pairs), 2 * MOST_IN_A_SERIES)
    has_grid = bool(comparison.before.grid or comparison.after.grid)
    grid = comparison.grid if has_grid else _around_the_assets(comparison)
    atlas = Atlas(Canvas.of(grid, rasters, detail), comparison.after.unit, detail)
    content = Content(comparison.after.stem, atlas, "Before and after")
    _ComparisonReport(content, comparison, summary).add()
    return content


def basis_of(comparison: Comparison, summary: Mapping[str, Any], atlas: Atlas) -> Basis:
    """Return both jobs' inputs, options and warnings, and the comparison's own warnings."""
    before, after = comparison.before, comparison.after
    inputs = [("Input files, before", basis.input_files(before.summary))]
    inputs.append(("Input files, after", basis.input_files(after.summary)))
    inputs += basis.terrain_facts(atlas) if before.grid or after.grid else []
    names = [*_differences(summary), *basis.chosen_options(after.summary)]
    options = [
        basis.option_row(k, before.options[k], after.options[k]) for k in dict.fromkeys(names)
    ]
    old, new = (list(map(str, job.summary.get("warnings") or ())) for job in (before, after))
    warnings = [*summary["warnings"], *(f"Before: {each}" for each in old if each not in new)]
    warnings += [f"{'Both jobs' if each in old else 'After'}: {each}" for each in new]
    files = [str(file) for job in (before, after) for file in job.own_files]
    return Basis(inputs, options, basis.told(warnings, files), ("Before", "After"))


@dataclass
class _ComparisonReport:
    content: Content
    comparison: Comparison
    summary: Mapping[str, Any]

    def add(self) -> None:
        content, comparison, atlas = self.content, self.comparison, self.content.atlas
        before, after, shown = comparison.before, comparison.after, self._scenarios
        old = self._ground(before if before.surface else after)
        new = self._ground(after) if after.surface else old
        atlas.panels += [("The change", new), ("Before", old), ("After", new)][: 3 if shown else 1]
        old_works, works = map(self._works, (before, after))
        each: list[Scenario | None] = [*shown] or [None]
        for scenario in each:
            panels = self._panels(scenario)
            for panel, own in zip(panels, (works, old_works, works), strict=False):
                panel += own.layers if own else []
            text = f"{self._when(scenario)}, {self._subject} {self._verdict(scenario)}"
            atlas.views.append(
                View(self._name(scenario) if scenario else "Sea level", text, panels)
            )
        content.cards += map(self._card, shown)

        foremost = max((n for n, k in enumerate(shown) if k.kind == shown[0].kind), default=0)
        atlas.first = atlas.views[foremost]
        content.findings.append(Finding(atlas.first.text, self._sentences(each[foremost])))
        if assets := self._assets:
            names = {scenario: self._name(scenario) for scenario in shown}
            content.tables += assets.table("harmed", names) + assets.table("saved", names)
            atlas.charts += assets.charts(comparison)
        if works:
            content.findings.append(works.finding)
            content.tables += works.tables
        self._add_terms()

    @cached_property
    def _scenarios(self) -> list[Scenario]:
        """The given rains and sea levels, each from the least; without any, the full puddles."""
        after, shown = self.comparison.after, []
        scenarios = [pair.after for pair in self.comparison.pairs]
        for kind, things in ("rain", "rains"), ("surge", "sea levels"):
            own = sorted(
                (s for s in scenarios if s.kind == kind), key=lambda s: after.stat(s.volume)
            )
            labels = self.content.atlas.some_of([each.label for each in own], things)
            shown += [Scenario(kind, label) for label in labels]
        return shown or scenarios

    @cached_property
    def _assets(self) -> ComparedAssets | None:
        if not ((change := self.comparison.exposure) and change.layer.table.size):
            return None
        return ComparedAssets.of(self.comparison, change, self._scenarios, self.content.atlas)

    def _assets_of(self, scenario: Scenario | None) -> ComparedAssets | None:
        return self._assets if self._assets and scenario in self._assets.outcomes else None

    @property
    def _subject(self) -> str:
        return "the measure" if "earthworks" in self.summary["differences"] else "the change"

    def _ground(self, job: StoredJob) -> dict[str, Any]:
        atlas = self.content.atlas
        if job.surface:
            return atlas.ground(self.comparison.cells(job, job.surface))
        atlas.notes.append("The map has no relief, since the jobs' terrain was no longer at hand.")
        return atlas.blank_ground()

    def _works(self, job: StoredJob) -> DrawnWorks | None:
        if not job.has("earthworks"):
            return None
        works = job.table("earthworks")
        return drawn_works(self.content.atlas, works.with_shapes(Rows.of(works.fields)))

    def _panels(self, scenario: Scenario | None) -> list[list[Layer]]:
        atlas, comparison = self.content.atlas, self.comparison
        panels: list[list[Layer]] = [[] for _ in atlas.panels]
        if scenario and scenario in comparison.depths:
            panels[0].append(self._change(scenario))
            classes = legends.water(Values(0, 0, atlas.unit)).classes
            for panel, depth in zip(panels[1:], comparison.depths[scenario], strict=True):
                pixels, _ = atlas.canvas.reduced(depth)
                panel.append(atlas.cells("Water depth", pixels, classes, "Water depth", atlas.unit))
            if scenario.kind == "surge":
                for panel, open_sea in zip(panels[1:], self._open_seas, strict=True):
                    panel += open_sea
        if assets := self._assets_of(scenario):
            layers = assets.layers(scenario, comparison.after.wet_depth)
            for panel, layer in zip(panels, layers, strict=True):
                panel.append(layer)
        return panels

    @cached_property
    def _open_seas(self) -> list[list[Layer]]:
        """The sea as it is, before and after. Its depth would hide the coast."""
        atlas, comparison, found = self.content.atlas, self.comparison, list[list[Layer]]()
        for job in comparison.before, comparison.after:
            found.append([])
            if job.has("sea_to_wet"):
                levels, _ = atlas.canvas.reduced(comparison.cells(job, job.raster("sea_to_wet")))
                lowest = float(np.nan_to_num(np.fmin.reduce(levels, axis=None)))
                classes = legends.open_sea(Values(lowest, 0, atlas.unit)).classes
                values = atlas.add(quantised(levels, [classes[0].upper]))
                found[-1].append(Layer("Open sea", "cells", classes, {"values": values}))
        return found

    def _change(self, scenario: Scenario) -> Layer:
        """Return the layer of each pixel's largest change of depth, up or down."""
        atlas, change = self.content.atlas, self.comparison.changes[scenario]
        rise, fall = (atlas.canvas.reduced(change, least=least)[0] for least in (False, True))
        pixels, classes = (
            np.where(rise >= -fall, rise, fall),
            legends.depth_change(atlas.unit).classes,
        )
        steps = ladder(largest(np.abs(pixels)))
        edges = [*steps, *(-step for step in steps[1:]), *(each.upper for each in classes)]
        values = atlas.add(quantised(pixels, edges))
        drawing = {"values": values, "says": "Change of depth", "unit": atlas.unit}
        return Layer("Change of depth", "cells", classes, drawing)

    def _area(self, scenario: Scenario | None, quantity: str) -> float | None:
        stats: dict[str, float] = self.summary["stats"]
        return stats.get(scenario.named(f"{quantity}_area", "m2")) if scenario else None

    def _area_text(self, square_metres: float) -> str:
        """Format an area in the unit of the largest on the cards, so that they compare."""
        areas = (self._area(each, k) or 0 for each in self._scenarios for k in ("saved", "harmed"))
        return wording.area(square_metres, max(areas))

    def _name(self, scenario: Scenario) -> str:
        if scenario.kind == "surge":
            return f"Sea at {scenario.label} {self.content.atlas.unit}"
        return wording.rain_name(scenario.label) or "Endless rain"

    def _when(self, scenario: Scenario | None) -> str:
        if scenario is None:
            return "As the sea rises"
        if scenario.kind == "surge":
            return f"At a sea level of {scenario.label} {self.content.atlas.unit}"
        phrase = wording.rain_phrase(scenario.label) if scenario.label else "endless rain"
        return f"After {phrase[0].lower()}{phrase[1:]}"

    def _verdict(self, scenario: Scenario | None) -> str:
        if assets := self._assets_of(scenario):
            return assets.verdict(scenario)
        saved, harmed = (self._area(scenario, each) for each in ("saved", "harmed"))
        if saved is None:
            return "meets no asset"
        if not (saved or harmed):
            return "saves no ground and harms none"
        saves = f"{self._area_text(saved)} of ground" if saved else "no ground"
        return f"saves {saves} and harms {self._area_text(harmed) if harmed else 'none'}"

    def _stored(self, scenario: Scenario) -> str:
        change = self.summary["stats"][scenario.named("stored_change", "m3")]
        if not round(change, 3):
            return "the same"
        return f"{wording.volume(abs(change))} {'more' if change > 0 else 'less'}"

    def _card(self, scenario: Scenario) -> Card:
        title = self._when(scenario).removeprefix("After ").replace("At a sea level of", "Sea at")
        title, facts = title[0].upper() + title[1:], []
        if assets := self._assets_of(scenario):
            facts += [
                (f"Assets {k}", f"{assets.count(scenario, k):,}") for k in ("saved", "harmed")
            ]
        for outcome in "saved", "harmed":
            if (area := self._area(scenario, outcome)) is not None:
                facts.append((f"Ground {outcome}", self._area_text(area)))
        facts.append(("Volume of standing water", self._stored(scenario)))
        if not assets:
            return Card(title, facts[0][1], facts[0][0].lower(), facts[1:])
        old, new = (assets.count(scenario, "wet", each) for each in ("saved", "harmed"))
        caption = f"of {wording.counted(assets.drawn.count, 'asset')} wet"
        return Card(title, f"{old:,} → {new:,}", caption, facts)

    def _sentences(self, scenario: Scenario | None) -> list[str]:
        sentences = []
        saved, harmed = (self._area(scenario, each) for each in ("saved", "harmed"))
        if scenario and (assets := self._assets_of(scenario)):
            old, new = (assets.count(scenario, "wet", each) for each in ("saved", "harmed"))
            are = f"{assets.drawn.of_all(old, 'None')} {'is' if old < 2 else 'are'}"
            sentences.append(f"{are} wet before, and {f'{new:,}' if new else 'none'} after.")
            sentences += assets.name_the_harmed(scenario)
            if saved or harmed:
                drier = (
                    f"{self._area_text(saved)} of ground is no longer wet"
                    if saved
                    else "No wet ground falls dry"
                )
                wetter = self._area_text(harmed) if harmed else "none"
                sentences.append(f"{drier}, and {wetter} is newly wet.")
        if lowered := self._area(scenario, "lowered_harmed"):
            part = self._area_text(lowered)
            sentences.append(f"Of the newly wet ground, {part} was dug out, as for a basin.")
        sentences += self._other_verdicts(scenario)
        labels = [OPTIONS[k].label.partition(" (")[0].lower() for k in _differences(self.summary)]
        before, after = self.comparison.before, self.comparison.after
        if before.summary["inputs"][:1] != after.summary["inputs"][:1]:
            labels.insert(0, "terrain file")
        differ = f"differ in the {listed(labels)}" if labels else "have the same options"
        return [*sentences, f"The two runs {differ}."]

    def _other_verdicts(self, foremost: Scenario | None) -> list[str]:
        """Tell the scenarios that save and harm most, where the heading's is not one of them."""

        def amount(outcome: str, scenario: Scenario | None) -> float:
            assets = self._assets_of(scenario)
            return assets.count(scenario, outcome) if assets else self._area(scenario, outcome) or 0

        scenarios = [foremost, *self._scenarios]  # the first wins a tie
        most = (max(scenarios, key=partial(amount, each)) for each in ("saved", "harmed"))
        others = (each for each in dict.fromkeys(most) if each != foremost)
        return [f"{self._when(each)}, {self._subject} {self._verdict(each)}." for each in others]

    def _add_terms(self) -> None:
        content, shown = self.content, self._scenarios
        if shown:
            depth = wording.quantity(self.comparison.after.wet_depth, content.atlas.unit)
            content.terms.append(
                f"Wet means under more than {depth} of standing water. Saved is wet before and not "
                "after, and harmed is the reverse."
            )
        else:
            content.terms.append(
                "An asset is saved if it takes a higher sea to reach it than before, and harmed if "
                "a lower one does."
            )
        content.terms += [self._assets.drawn.term] if self._assets else []
        content.limits += rain.LIMITS * any(each.kind != "surge" for each in shown)
        content.limits += sea.LIMITS * bool(self.comparison.after.options["sea"])
        content.limits.append(job_report.TERRAIN_LIMIT)


def _differences(summary: Mapping[str, Any]) -> list[str]:
    return [name for name in summary["differences"] if name in OPTIONS and name != "outputs"]


def _around_the_assets(comparison: Comparison) -> Grid:
    """Return a grid for two jobs that have no raster, and whose DEM is gone."""
    import shapely

    assets, boxes = comparison.after.exposure, []
    for make in assets.with_shapes(Rows.of({"id": assets.ids})).batches if assets.ids.size else ():
        boxes.append(shapely.total_bounds(make()[1].to_shapely()).reshape(2, 2))
    corners = np.concatenate(boxes or [np.zeros((1, 2))])
    middle = (corners.min(axis=0) + corners.max(axis=0)) / 2
    side = (1 + 2 * _BARE_MARGIN) * float(np.ptp(corners, axis=0).max()) or 1e-3
    cell, (x, y) = side / _BARE_CELLS, middle.tolist()
    transform = Affine(cell, 0, x - side / 2, 0, -cell, y + side / 2)
    return replace(assets.grid, shape=(_BARE_CELLS, _BARE_CELLS), transform=transform)
