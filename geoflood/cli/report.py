"""A job's summary in words."""

from pathlib import Path
from typing import Any

_ENDINGS = {
    "border": "over the border",
    "nodata": "beside nodata",
    "sea": "in the sea",
    "flats": "on flats",
}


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
    if "puddles" in options["outputs"]:
        rows["puddles"] = f"{stats['puddles_found']:,}"
        if stats["puddles_kept"] != stats["puddles_found"]:
            rows["puddles"] += f", of which {stats['puddles_kept']:,} are deep and large enough"
    if "accumulation" in options["outputs"]:
        units = options["accumulation_units"]
        rows["runoff"] = amount(stats[f"runoff_{units}"], units.replace("2", "²"))
        rows["  ended"] = ", ".join(
            amount(stats[f"ended_{place}_{units}"], where) for place, where in _ENDINGS.items()
        )
    lines = [summary["input"], *(f"  {label:<15}{text}" for label, text in rows.items())]
    lines.append(f"  {'files written':<15}{len(summary['files']) + 1} in {out_dir}, with")
    return lines + [f"{'':17}{path}" for path in summary["outputs"].values()]


def amount(value: float | None, unit: str) -> str:
    if value is None:
        return "none"
    return f"{value:,.0f} {unit}" if 1000 <= abs(value) < 1e15 else f"{value:.4g} {unit}"
