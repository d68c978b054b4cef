"""A job's summary in words."""

from pathlib import Path
from typing import Any

from geoflood.figures import amount
from geoflood.outputs import OUTPUTS


def describe(summary: dict[str, Any], out_dir: Path) -> list[str]:
    if summary["status"] == "skipped":
        return [f"{summary['input']}: skipped, as its results are whole and current."]
    stats, options = summary["stats"], summary["options"]
    neighbours = f"{options['connectivity']} neighbours"
    if options["connectivity"] == 4:
        neighbours += " (--connectivity 8 is what most GIS tools use)"
    wet = f"{stats['wet_cells']:,} of {stats['valid_cells']:,}"
    rows = {
        "connectivity": neighbours,
        "wet cells": f"{wet} ({amount(stats['wet_area_m2'], 'm²')})",
        "deepest water": amount(stats["max_depth_m"], "m"),
        "stored volume": amount(stats["volume_m3"], "m³"),
    }
    for name in reversed(options["outputs"]):
        rows |= OUTPUTS[name].printed(stats, options)
    lines = [summary["input"], *(f"  {label:<15}{text}" for label, text in rows.items())]
    lines.append(f"  {'files written':<15}{len(summary['files']) + 1} in {out_dir}, with")
    return lines + [f"{'':17}{path}" for path in summary["outputs"].values()]
