"""Format a summary's statistics as the lines that the command prints."""

from collections.abc import Iterable
from typing import Any

from geoflood.spec.legends import number, pretty_unit

_ENDINGS = {
    "border": "over the border",
    "nodata": "beside nodata",
    "sea": "in the sea",
    "flats": "on flats",
    "drains": "in drains",
}


def describe_ground(stats: dict[str, Any], _: Any) -> dict[str, str]:
    """Return the line on what the corrections changed."""
    if "lowered_cells" not in stats:
        return {}
    changes = [
        f"{amount(stats[f'{how}_cells'], 'cells')} {how} by {amount(stats[f'{how}_m3'], 'm³')}"
        for how in ("raised", "lowered")
        if stats[f"{how}_cells"]
    ]
    if voids := stats["filled_void_cells"]:
        changes.insert(0, f"{amount(voids, 'cells')} of voids filled")
    return {"ground": ", ".join(changes) or "unchanged"}


def describe_earthworks(stats: dict[str, Any], _: Any) -> dict[str, str]:
    """Return the line on the earth that the earthworks move."""
    cut, fill = (amount(stats[f"earthworks_{part}_m3"], "m³") for part in ("cut", "fill"))
    return {"earthworks": f"{stats['earthworks']:,}, with {cut} of cut and {fill} of fill"}


def describe_puddles(stats: dict[str, Any], _: Any) -> dict[str, str]:
    """Return the line on the number of puddles."""
    found, kept = stats["puddles_found"], stats["puddles_kept"]
    some = f", of which {kept:,} are deep and large enough"
    return {"puddles": f"{found:,}{some * (kept != found)}"}


def accumulation_unit(model: Any) -> str:
    """Return the accumulation's unit. With a runoff, it depends on the runoff's own unit."""
    units: str = model.accumulation_units
    return "runoff × m²" if units == "m2" and model.runoff is not None else units


def describe_runoff(stats: dict[str, Any], model: Any) -> dict[str, str]:
    """Return the lines on the total runoff and where it ends."""
    units = model.accumulation_units
    keys = {f"ended_{place}_{units}": where for place, where in _ENDINGS.items()}
    ended = (amount(stats[key], where) for key, where in keys.items() if key in stats)
    runoff = amount(stats[f"runoff_{units}"], pretty_unit(accumulation_unit(model)))
    return {"runoff": runoff, "  ended": ", ".join(ended)}


def describe_rain(stats: dict[str, Any], model: Any) -> dict[str, str]:
    """Return a line on the water balance of each rain."""
    lines = {}
    for label in model.rain:
        given, stored, left = (stats[f"{part}_{label}_m3"] for part in ("rain", "stored", "left"))
        water = _water(stored, stats[f"wet_area_{label}_m2"], stats[f"max_depth_{label}_m"])
        lines[f"rain {label}"] = f"of {amount(given, 'm³')}, {water}; {amount(left, 'm³')} leave"
    return lines


def describe_ponds(stats: dict[str, Any], model: Any) -> dict[str, str]:
    """Return the line on the number of ponds."""
    return {"ponds": ", ".join(f"{stats[f'ponds_{k}']:,} after {k}" for k in model.rain)}


def describe_surge(stats: dict[str, Any], model: Any) -> dict[str, str]:
    """Return a line on the water at each level of the sea."""
    lines = {}
    for label in model.surge:
        volume, area = stats[f"surge_{label}_m3"], stats[f"surge_{label}_area_m2"]
        lines[f"surge {label}"] = (
            f"{amount(volume, 'm³')} cover {area_text(area)}, with the open sea"
        )
    return lines


def describe_exposure(stats: dict[str, Any], model: Any) -> dict[str, str]:
    """Return the lines on how many assets are wet, and which is the first."""
    causes = {label: f"after {label}" for label in model.rain or ()}
    causes |= {f"surge_{label}": f"at a sea level of {label}" for label in model.surge or ()}
    wet = ", ".join(f"{stats[f'wet_assets_{key}']:,} {when}" for key, when in causes.items())
    lines = {"assets": f"{stats['assets']:,}"} | ({"  wet": wet} if wet else {})
    firsts = []
    if (rain := stats.get("first_rain_to_wet_mm")) is not None:
        unit = "mm of net rain" if has_loss(model) else "mm of rain"
        firsts.append(f"id {stats['first_asset_by_rain']}, from {amount(rain, unit)}")
    if (level := stats.get("first_sea_to_wet")) is not None:
        firsts.append(f"id {stats['first_asset_by_sea']}, from a sea level of {level:.4g}")
    return lines | {"  first wet": "; ".join(firsts) or "none ever is"}


def has_loss(model: Any) -> bool:
    """Return whether less rain runs off than falls, apart from the runoff coefficient."""
    return bool(model.has("loss") or model.has("curve_number"))


def describe_streams(stats: dict[str, Any], _: Any) -> dict[str, str]:
    """Return the line on the stream network."""
    if not stats["reaches"]:
        return {"streams": "none; a smaller --stream-area may find some"}
    length, order = length_text(stats["stream_length_m"]), stats["highest_order"]
    return {"streams": f"{length} in {stats['reaches']:,} reaches, up to order {order}"}


def describe_catchments(stats: dict[str, Any], _: Any) -> dict[str, str]:
    """Return the line on the catchments."""
    area = area_text(stats["catchment_area_m2"])
    return {"catchments": f"{stats['catchments']:,}, of {area} in all"}


def inland_volume(stats: dict[str, Any]) -> float:
    """Return the stored m³ without the sea."""
    inland = stats["volume_m3"] - stats.get("sea_volume_m3", 0)
    return float(inland) if inland > 1e-9 * stats["volume_m3"] else 0.0


def stored_volume(stats: dict[str, Any]) -> str:
    """Return the stored volume as text, with the sea's apart."""
    if not stats.get("sea_volume_m3"):
        return amount(stats["volume_m3"], "m³")
    inland, sea = amount(inland_volume(stats), "m³"), amount(stats["sea_volume_m3"], "m³")
    return f"{inland} on land, and {sea} in the sea"


def brim_full(stats: dict[str, Any]) -> str:
    """Return the volume, area and depth of the full puddles as text."""
    if stats.get("sea_volume_m3"):
        return stored_volume(stats)
    return _water(stats["volume_m3"], stats["wet_area_m2"], stats["max_depth_m"])


def _water(volume: float, area: float, depth: float) -> str:
    return f"{amount(volume, 'm³')} stand on {area_text(area)}, up to {amount(depth, 'm')} deep"


def listed(words: Iterable[str]) -> str:
    """Join words with commas and a last "and"."""
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def amount(value: float | None, unit: str) -> str:
    """Format a number with its unit."""
    if value is None:
        return "none"
    unit = "cell" if (value, unit) == (1, "cells") else unit
    return f"{number(value)} {unit}"


def area_text(square_metres: float | None) -> str:
    """Format an area in m², ha or km², whichever reads best."""
    if square_metres is None or square_metres < 1e4:
        return amount(square_metres, "m²")
    unit, size = ("ha", 1e4) if square_metres < 1e6 else ("km²", 1e6)
    return amount(square_metres / size, unit)


def length_text(metres: float) -> str:
    """Format a length in m or km, whichever reads best."""
    return amount(metres, "m") if metres < 1000 else amount(metres / 1000, "km")
