"""Run `geoflood compare`, and print what is saved and what is harmed."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geoflood.cli.messages import exit_on_error, printable, say
from geoflood.cli.process import allow_many_open_files, stopping_on_signal
from geoflood.cli.progress import choose_display, is_followed
from geoflood.job.startup import fast_imports
from geoflood.spec.options import Settings, flag_of
from geoflood.spec.summary_text import amount

if TYPE_CHECKING:
    from geoflood.comparison.scenarios import Scenario

_NAME = "comparison"


def run_comparison(before: Path, after: Path, as_json: bool, quiet: bool, **given: Any) -> None:
    """Compare two jobs, and print the summary."""
    with exit_on_error():
        settings = Settings(**given)
        with choose_display(quiet) as display, stopping_on_signal(display.close):
            with fast_imports():
                from geoflood.comparison.run import compare_jobs
                from geoflood.kernels.jit import announce_compiling

            allow_many_open_files()
            display.expect(1)
            with announce_compiling(display.compiling):
                summary = compare_jobs(before, after, settings, display.reporter(_NAME))
        for message in summary["warnings"]:
            say(printable(f"Warning: {message}"), err=True)
        if as_json:
            say(json.dumps(summary, allow_nan=False))
        if not quiet and (not as_json or is_followed()):
            say("\n".join(map(printable, _describe(summary, settings.out_dir))), err=as_json)


def _describe(summary: dict[str, Any], out_dir: Path) -> list[str]:
    from geoflood.comparison.scenarios import Scenario

    flags = [flag_of(name) for name in summary["differences"] if name != "outputs"]
    rows = [
        ("before", summary["before"]),
        ("after", summary["after"]),
        ("other options", ", ".join(flags) or "none"),
        ("wet means", f"deeper than {amount(summary['wet_depth'], summary['height_unit'])}"),
    ]
    scenarios = [Scenario(**each) for each in summary["scenarios"]]
    # The figures for endless rain could be taken for those of a given one.
    for scenario in [each for each in scenarios if each.label] or scenarios:
        rows += _answer(scenario, summary["stats"])
    rows.append(("files written", f"in {out_dir}, with"))
    rows += [("", path) for path in summary["outputs"].values()]
    return [f"  {label:<13}  {text}" for label, text in rows]


def _answer(scenario: "Scenario", stats: dict[str, Any]) -> Iterator[tuple[str, str]]:
    change = stats[scenario.named("stored_change", "m3")]
    more = (
        f"{amount(abs(change), 'm³')} {'more' if change > 0 else 'less'}" if change else "as much"
    )
    yield scenario.title, f"{more} water stands"
    for outcome, moved in ("saved", "raised"), ("harmed", "lowered"):
        parts = []
        if (assets := stats.get(scenario.named(f"{outcome}_assets"))) is not None:
            parts.append(f"{assets:,} asset{'s' * (assets != 1)}")
        if (area := stats.get(scenario.named(f"{outcome}_area", "m2"))) is not None:
            part = stats.get(scenario.named(f"{moved}_{outcome}_area", "m2"))
            of_it = f", of which {amount(part, 'm²')} on {moved} ground" if part else ""
            parts.append(amount(area, "m²") + of_it)
        yield f"  {outcome}", " and ".join(parts)
