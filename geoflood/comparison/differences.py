"""How two jobs differ, and which differences could be mistaken for the effect of a measure."""

import math
from typing import Any

from geoflood.comparison.stored_job import StoredJob, without_temporary_folders
from geoflood.errors import GeofloodError, warn
from geoflood.spec.options import flag_of

_MOVES_WATER = "which moves the water by itself; run both alike to see a measure alone"
_MAY_BE_THE_MEASURE = "so less or more rain runs off; run both alike unless that is the measure"
_SIDE_EFFECTS = {
    **dict.fromkeys(("connectivity", "boundary", "distance", "closed", "z_scale"), _MOVES_WATER),
    **dict.fromkeys(("sea_level", "fill_voids", "dry_voids"), _MOVES_WATER),
    **dict.fromkeys(("loss", "runoff", "curve_number"), _MAY_BE_THE_MEASURE),
    "sea": "so the sea starts in other cells; run both alike to see a measure alone",
    "buffer": "so the assets have other cells; run both alike to see a measure alone",
}
_ONE_GRID = "run both on DEMs of the same cells, with the same --clip"


def different_options(before: StoredJob, after: StoredJob) -> dict[str, dict[str, Any]]:
    """Return each option that differs, with both its values."""
    both = {
        name: {"before": before.options.get(name), "after": after.options.get(name)}
        for name in after.options | before.options
    }
    return {
        name: each
        for name, each in both.items()
        if without_temporary_folders(each["before"]) != without_temporary_folders(each["after"])
    }


def require_one_grid(before: StoredJob, after: StoredJob) -> None:
    """Raise an error unless both jobs have the same cells."""
    names = f"The job {before.path}", str(after.path)
    if not (before.grid and after.grid):
        one, other = (_cells(job) for job in (before, after))
        difference = f"it has {one:,} cells, not {other:,}" if one != other else None
    else:
        before.grid.require_same(after.grid, *names, _ONE_GRID)
        is_alike = before.grid.georeferenced == after.grid.georeferenced
        difference = None if is_alike else "only one of them is georeferenced"
    if difference:
        raise GeofloodError(
            "{} is not on the grid of {}: {}; {}.".format(*names, difference, _ONE_GRID)
        )


def warn_of_side_effects(before: StoredJob, after: StoredJob) -> None:
    """Warn of each difference, other than in the ground, that changes the results."""
    for name, effect in _SIDE_EFFECTS.items():
        old, new = before.options[name], after.options[name]
        if before.fingerprint(old) != after.fingerprint(new):
            values = f"{_shown(old)} before, {_shown(new)} after"
            detail = f"{new}, which may have changed" if old == new else values
            warn(f"The jobs differ in {flag_of(name)} ({detail}), {effect}.")
    if before.unit != after.unit:
        warn(
            f"The heights are in {before.unit} before and in {after.unit} after, so all were "
            f"converted to {after.unit}; give the jobs --z-unit if either is wrong."
        )
    if not math.isclose(before.wet_depth * before.metres, after.wet_depth * after.metres):
        warn(
            f"The jobs differ in --wet-depth ({before.wet_depth:g} {before.unit} before, "
            f"{after.wet_depth:g} {after.unit} after). The latter decides what is saved or harmed, "
            "but each job's rain_to_wet_mm keeps its own."
        )
    old, new = (job.summary["stats"].get("sea_volume_m3") or 0 for job in (before, after))
    if (
        before.options["rain"]
        and after.options["rain"]
        and not math.isclose(old, new, rel_tol=1e-6)
    ):
        warn(
            "The sea of --sea-level is not the same in both jobs. No rain stands in it, so a "
            "puddle that it takes counts as saved, and one on land that it leaves as harmed."
        )


def _cells(job: StoredJob) -> int:
    return int(job.stat("valid_cells") + job.stat("nodata_cells"))


def _shown(value: Any) -> str:
    return (
        "none" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    )
