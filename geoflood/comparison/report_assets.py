"""The assets in a comparison's report: their outcomes, their tables and their charts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geoflood.array_types import Array
from geoflood.comparison.exposure_change import ExposureChange
from geoflood.comparison.results import Comparison
from geoflood.comparison.scenarios import Scenario
from geoflood.features.layers import Columns
from geoflood.report import wording
from geoflood.report.assets import DrawnAssets
from geoflood.report.atlas import Atlas, Charts, Layer
from geoflood.report.basis import chosen_options
from geoflood.report.content import MOST_ROWS, Column, Table, rows_note
from geoflood.report.curves import count_chart, rain_stops
from geoflood.spec.legends import NO_CHANGE_METRES, OUTCOME_COLOURS, ColourClass
from geoflood.spec.summary_text import listed

_RISING = "dry", "wet", "saved", "harmed"  # the last is drawn on top
_LABELS = {"dry": "still dry", "wet": "still wet"}
_BY_THE_SEA = {
    "dry": "no change",
    "saved": "dry up to a higher sea",
    "harmed": "wet from a lower sea",
}
_SIDES = "before", "after"
_MOST_NAMED = 3
_NEVER = 1e30  # for a sea level that reaches no asset
_SEA_STOPS, _SEA_METRES = 101, 5


@dataclass(frozen=True)
class ComparedAssets:
    """The table `exposure_change`, and each asset's outcome by scenario.

    The scenario None stands for the sea level that reaches an asset, where the jobs share no other.
    """

    drawn: DrawnAssets
    outcomes: dict[Scenario | None, Array]
    rain: str  # "Net rain" if either job has a loss, else "Rain"

    @classmethod
    def of(
        cls, comparison: Comparison, change: ExposureChange, shown: Sequence[Scenario], atlas: Atlas
    ) -> "ComparedAssets":
        """Choose the assets to draw: the harmed, the saved and the wet that change most."""
        columns, layer = change.columns, change.layer
        known = ~np.isnan(columns["ground_level_before"] + columns["ground_level_after"])
        outcomes: dict[Scenario | None, Array] = {
            each: columns[each.named("outcome")]
            for each in shown
            if each.named("outcome") in columns
        }
        if not shown:
            old, new = (np.nan_to_num(columns[f"sea_to_wet_{side}"], nan=_NEVER) for side in _SIDES)
            rise, noise = new - old, NO_CHANGE_METRES / comparison.after.metres
            found = np.select([rise > noise, rise < -noise], ["saved", "harmed"], "dry")
            outcomes[None] = np.where(known, found, np.array(None))
        risks = [-_changes(columns, outcomes, each) for each in ("harmed", "saved", "wet")]
        fields = layer.table.part(slice(0, known.size))
        own = {name: field for name, field in fields.items() if name not in columns}
        drawn = DrawnAssets.of(atlas, comparison.after.exposure, columns, own, known, risks)
        chosen = (chosen_options(job.summary) for job in (comparison.before, comparison.after))
        is_net = any({"loss", "curve_number"} & options.keys() for options in chosen)
        return cls(drawn, outcomes, "Net rain" if is_net else "Rain")

    def count(self, scenario: Scenario | None, *outcomes: str) -> int:
        """Return how many of all assets have one of these outcomes."""
        return sum(int((self.outcomes[scenario] == each).sum()) for each in outcomes)

    def layers(self, scenario: Scenario | None, wet_depth: float) -> list[Layer]:
        """Return the layers of the outcomes, and of the wet assets before and after."""
        drawn, labels = self.drawn, _LABELS if scenario else _BY_THE_SEA
        classes = [
            ColourClass(rank, OUTCOME_COLOURS[name], labels.get(name, name))
            for rank, name in enumerate(_RISING)
            if scenario or name in labels
        ]
        values = drawn.atlas.add_values(_ranks(self.outcomes[scenario][drawn.rows]))
        told = {"values": values, "words": [each.label.capitalize() for each in classes]}
        layers = [drawn.layer("Effect on assets", classes, told)]
        for side in _SIDES if scenario else ():
            assert scenario
            layer = drawn.by_depth(f"{scenario.column}_{side}", wet_depth)
            layers.append(layer._replace(title="Assets, before and after"))
        return layers

    def table(self, outcome: str, names: dict[Scenario, str]) -> list[Table]:
        """Return the table of the assets that are saved, or harmed, in any scenario."""
        drawn, scenarios = self.drawn, list(self.outcomes)
        found = np.array([each == outcome for each in self.outcomes.values()], np.bool_)
        if not (total := int(found.any(axis=0).sum())):
            return []
        found, unit = found[:, drawn.rows], drawn.atlas.unit
        owners = np.flatnonzero(found.any(axis=0))
        last = len(scenarios) - 1 - found[::-1, owners].argmax(axis=0)
        old, new = (
            np.array(
                [_values(drawn.columns, each, side)[drawn.rows[owners]] for each in scenarios]
            )[last, np.arange(owners.size)]
            for side in _SIDES
        )
        changes = _changes(drawn.columns, self.outcomes, outcome)[drawn.rows[owners]]
        order = np.argsort(-changes, kind="stable")[:MOST_ROWS]
        owners, rows = owners[order], drawn.rows[owners[order]]
        columns, what = drawn.naming_columns(rows), "Depth" if names else "Reached from"
        note = rows_note(rows.size, total, "largest changes", "exposure_change")
        if len(scenarios) > 1:
            labels = np.array([names[each] for each in scenarios if each], object)
            when = [", ".join(labels[own]) for own in found[:, owners].T]
            columns.append(Column(f"{outcome.capitalize()} at", "", when))
            if (found[:, owners].sum(axis=0) > 1).any():
                note = f"Where a row names several, its depths are those of the last. {note}"
        for side, values in zip(_SIDES, (old, new), strict=True):
            columns.append(Column.of_numbers(f"{what} {side}", unit, values[order], 2))
        for side in _SIDES if "rain_to_wet_mm_after" in drawn.columns else ():
            rains = drawn.columns[f"rain_to_wet_mm_{side}"][rows]
            columns.append(
                Column.of_numbers(
                    f"Wet from, {side}", f"mm of {self.rain.lower()}", rains, 1, "never"
                )
            )
        return [Table(f"Who is {outcome}", note, columns, drawn.shapes, owners.tolist())]

    def charts(self, comparison: Comparison) -> list[Charts]:
        """Return the wet assets against the rain and against the sea level, before and after."""
        columns, found = self.drawn.columns, []
        if "rain_to_wet_mm_after" in columns:
            rains = (comparison.after.options["rain"] or {}).values()
            amounts = [float(rain) for rain in rains if not isinstance(rain, str)]
            axis = self.rain, "mm", rain_stops(amounts)[:-1]
            marks = amounts if self.rain == "Rain" else []
            found.append(self._chart("Wet assets", "rain_to_wet_mm", *axis, marks))
        if "sea_to_wet_after" in columns:
            levels = list(map(float, (comparison.after.options["surge"] or {}).values()))
            both = np.fmin(*(columns[f"sea_to_wet_{side}"] for side in _SIDES))
            low = math.floor(min([np.fmin.reduce(both, initial=_NEVER), *levels]))
            high = max([low + _SEA_METRES / comparison.after.metres, *levels])
            stops = sorted({*np.linspace(low, high, _SEA_STOPS).round(6).tolist(), *levels})
            axis = "Sea level", comparison.after.unit, stops
            found.append(self._chart("Assets reached", "sea_to_wet", *axis, levels))
        return found

    def _chart(
        self, title: str, column: str, name: str, unit: str, stops: list[float], marks: list[float]
    ) -> Charts:
        old, new = (self.drawn.below(f"{column}_{side}", stops) for side in _SIDES)
        return Charts(name, unit, stops, [count_chart(title, new) | {"before": old}], marks)

    def name_the_harmed(self, scenario: Scenario | None) -> list[str]:
        """Return a sentence that names the harmed assets, if they are few."""
        rows = np.flatnonzero(self.outcomes[scenario] == "harmed")
        if not 0 < rows.size <= _MOST_NAMED:
            return []
        return [f"The harm falls on {listed(self.drawn.names(rows))}."]

    def verdict(self, scenario: Scenario | None) -> str:
        """Return what the change does, such as "saves 26 assets and harms 1"."""
        saved, harmed = (self.count(scenario, each) for each in ("saved", "harmed"))
        if not saved:
            harms = wording.counted(harmed, "asset")
            return f"harms {harms} and saves none" if harmed else "saves no asset and harms none"
        harms = f"{harmed:,}" if harmed else "none"
        return f"saves {wording.counted(saved, 'asset')} and harms {harms}"


def _values(columns: Columns, scenario: Scenario | None, side: str) -> Array:
    return columns[f"{scenario.column if scenario else 'sea_to_wet'}_{side}"]


def _changes(columns: Columns, outcomes: dict[Scenario | None, Array], outcome: str) -> Array:
    """Return each asset's largest change in the scenarios that have this outcome, or NaN."""
    largest = np.full(columns["id"].size, np.nan)
    for scenario, found in outcomes.items():
        old, new = (np.nan_to_num(_values(columns, scenario, side), nan=_NEVER) for side in _SIDES)
        np.fmax(largest, np.abs(new - old), out=largest, where=found == outcome)
    return largest


def _ranks(outcomes: Array) -> Array:
    ranks = np.full(outcomes.size, np.nan)
    for rank, name in enumerate(_RISING):
        ranks[outcomes == name] = rank
    return ranks
