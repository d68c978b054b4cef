"""Pair the scenarios of two jobs: each rain, each surge, and the brim-full puddles."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from geoflood.comparison.stored_job import StoredJob
from geoflood.errors import warn

# For each kind: its raster, its column in the exposure, its volume in the summary, and the key of
# its statistics.
_NAMES = {
    "rain": ("rain_depth", "depth_{}", "stored_{}_m3", "{}"),
    "surge": ("surge_depth", "surge_depth_{}", "surge_{}_m3", "surge_{}"),
    "brim-full": ("depth", "max_depth", "volume_m3", ""),
}


class Scenario(NamedTuple):
    """One cause of standing water in one job, and the names that it has in the files."""

    kind: str  # "rain", "surge" or "brim-full"
    label: str = ""

    @property
    def title(self) -> str:
        """Its name for people, such as "rain 30mm"."""
        return f"{self.kind} {self.label}".strip()

    @property
    def raster(self) -> str:
        """The key of its depth among a job's outputs."""
        return _joined(_NAMES[self.kind][0], self.label)

    @property
    def change(self) -> str:
        """The key of its change of depth among a comparison's outputs."""
        return _joined(_NAMES[self.kind][0], "change", self.label)

    @property
    def column(self) -> str:
        """Its depth in the table `exposure`."""
        return _NAMES[self.kind][1].format(self.label)

    @property
    def volume(self) -> str:
        """Its stored volume in a job's statistics."""
        return _NAMES[self.kind][2].format(self.label)

    def named(self, quantity: str, unit: str = "") -> str:
        """Return the name of a comparison's statistic or column, such as saved_area_30mm_m2."""
        return _joined(quantity, _NAMES[self.kind][3].format(self.label), unit)


class Pair(NamedTuple):
    """A scenario that both jobs have. The results take the names of `after`."""

    before: Scenario
    after: Scenario


def scenarios_of(job: StoredJob) -> list[Scenario]:
    """Return the scenarios for which a job has a depth raster or a column of its exposure."""
    each = [
        Scenario(kind, label) for kind in ("rain", "surge") for label in job.options[kind] or ()
    ]
    has_table = "exposure" in job.outputs
    found = [scenario for scenario in each if has_table or scenario.raster in job.outputs]
    is_filled = "depth" in job.outputs or (has_table and is_about_rain(job))
    return found + [Scenario("brim-full")] * is_filled


def is_about_rain(job: StoredJob) -> bool:
    """Return whether a job's assets are assessed for rain, and not only for the sea."""
    return bool(job.options["rain"] or not job.options["sea"])


def pair_scenarios(before: StoredJob, after: StoredJob) -> list[Pair]:
    """Pair equal amounts, and then equal labels. Warns of unequal pairs and of single ones."""

    def same_amount(old: Scenario, new: Scenario) -> bool:
        one, other = _amount(before, old), _amount(after, new)
        are_numbers = isinstance(one, float) and isinstance(other, float)
        return old.kind == new.kind and (math.isclose(one, other) if are_numbers else one == other)

    olds, news = scenarios_of(before), scenarios_of(after)
    order = list(news)
    pairs = list(_take(olds, news, lambda old, new: old == new and same_amount(old, new)))
    pairs += _take(olds, news, same_amount)
    for old, new in _take(olds, news, lambda old, new: old == new):
        pairs.append(Pair(old, new))
        warn(
            f"The {new.title} is not known to be the same in both jobs ({_shown(before, old)} "
            f"before, {_shown(after, new)} after), so some of the change may come from that."
        )
    for side, singles in ("before", olds), ("after", news):
        if pairs and (titles := [each.title for each in singles if each.label]):
            warn(f"Only the job {side} has {' and '.join(titles)}, so that was not compared.")
    return sorted(pairs, key=lambda pair: order.index(pair.after))


def _take(
    olds: list[Scenario], news: list[Scenario], match: Callable[[Scenario, Scenario], bool]
) -> Iterator[Pair]:
    """Yield the pairs that match, and remove them from both lists."""
    for new in list(news):
        if old := next((each for each in olds if match(each, new)), None):
            olds.remove(old)
            news.remove(new)
            yield Pair(old, new)


def _amount(job: StoredJob, scenario: Scenario) -> Any:
    """Return a rain's mm or its raster's fingerprint, or a surge's level in metres."""
    given = job.options[scenario.kind][scenario.label] if scenario.label else 0
    if isinstance(given, str):
        return job.fingerprint(given)
    return given * (job.metres if scenario.kind == "surge" else 1.0)


def _shown(job: StoredJob, scenario: Scenario) -> str:
    given, unit = job.options[scenario.kind][scenario.label], job.unit
    return (
        given if isinstance(given, str) else f"{given} {'mm' if scenario.kind == 'rain' else unit}"
    )


def _joined(*words: str) -> str:
    return "_".join(filter(None, words))
