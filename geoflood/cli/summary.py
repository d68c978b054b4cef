"""Format a job's summary for the terminal."""

from typing import Any

from geoflood.spec.options import Settings
from geoflood.spec.outputs import OUTPUTS, with_companions
from geoflood.spec.summary_text import amount, area_text, brim_full, stored_volume


def describe(summary: dict[str, Any], settings: Settings) -> list[str]:
    """Return the lines that report one job."""
    if summary["status"] == "skipped":
        return [f"{summary['input']}: skipped, as its results are whole and current."]
    stats, out_dir = summary["stats"], settings.out_dir
    neighbours = f"{settings.connectivity} neighbours"
    if settings.connectivity == 4:
        neighbours += " (--connectivity 8 is what most GIS tools use)"
    wet = f"{stats['wet_cells']:,} of {stats['valid_cells']:,}"
    with_sea = ", with the sea" * bool(stats.get("sea_volume_m3"))
    rows = {
        "connectivity": neighbours,
        "wet cells": f"{wet} ({area_text(stats['wet_area_m2'])}){with_sea}",
        "deepest water": amount(stats["max_depth_m"], "m") + with_sea,
        "stored volume": stored_volume(stats),
    }
    shown = with_companions(summary["options"]["outputs"], settings)
    if "rain_depth" in shown:  # or the figures for endless rain would be taken for this rain's
        rows = {"connectivity": neighbours, "if brim-full": brim_full(stats)}
    elif "sea_to_wet" in shown and not {"depth", "puddles"} & {*shown}:
        rows = {"connectivity": neighbours}
    for name in reversed(shown):
        rows |= OUTPUTS[name].printed(stats, settings)
    lines = [summary["input"], *(f"  {label:<14} {text}" for label, text in rows.items())]
    lines.append(f"  {'files written':<15}{len(summary['files']) + 1} in {out_dir}, with")
    return lines + [f"{'':17}{path}" for path in summary["outputs"].values()]
