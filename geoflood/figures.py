"""A summary's figures in words: the lines that each output adds to the printed report."""

from typing import Any

_ENDINGS = {
    "border": "over the border",
    "nodata": "beside nodata",
    "sea": "in the sea",
    "flats": "on flats",
}


def puddle_lines(stats: dict[str, Any], _: dict[str, Any]) -> dict[str, str]:
    found, kept = stats["puddles_found"], stats["puddles_kept"]
    some = f", of which {kept:,} are deep and large enough"
    return {"puddles": f"{found:,}{some * (kept != found)}"}


def runoff_lines(stats: dict[str, Any], options: dict[str, Any]) -> dict[str, str]:
    units = options["accumulation_units"]
    ended = (amount(stats[f"ended_{place}_{units}"], where) for place, where in _ENDINGS.items())
    runoff = amount(stats[f"runoff_{units}"], units.replace("2", "²"))
    return {"runoff": runoff, "  ended": ", ".join(ended)}


def amount(value: float | None, unit: str) -> str:
    if value is None:
        return "none"
    return f"{value:,.0f} {unit}" if 1000 <= abs(value) < 1e15 else f"{value:.4g} {unit}"
