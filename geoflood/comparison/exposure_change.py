"""The table of each asset's water before and after, and its outcome."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.reservation import reserve_memory
from geoflood.comparison.depth_change import is_wet
from geoflood.comparison.same_assets import matching_rows
from geoflood.comparison.scenarios import Pair, is_about_rain
from geoflood.comparison.stored_job import StoredJob
from geoflood.errors import FileError, GeofloodError, warn
from geoflood.features.layers import Columns, Features, Rows, with_own_fields

# By whether the asset is wet before, plus twice whether it is wet after.
_OUTCOMES = np.array(["dry", "saved", "harmed", "wet"], object)
_SAME_PLACE_METRES, _EARTH_RADIUS = 0.01, 6_371_000
_BYTES_A_PAIR = 40


class ExposureChange(NamedTuple):
    """The table `exposure_change`."""

    columns: Columns  # without the assets' own fields
    layer: Features  # with them, and with the shapes
    stats: dict[str, int]


def compare_exposure(before: StoredJob, after: StoredJob, pairs: Sequence[Pair]) -> ExposureChange:
    """Join two jobs' exposure. The ids, the order, the fields and the unit are those of `after`."""
    rows, scale = _rows_before(before, after), before.metres / after.metres
    reserve_memory(
        f"the change of {rows.size:,} assets", rows.size * (len(pairs) + 3) * _BYTES_A_PAIR
    )
    table, stats = {"id": _column(after, "id")}, {}

    def add(old_name: str, name: str, factor: float) -> tuple[Array, Array]:
        old, new = _column(before, old_name)[rows] * factor, _column(after, name)
        table.update({f"{name}_before": old, f"{name}_after": new})
        return old, new

    old, new = add("ground_level", "ground_level", scale)
    if one_sided := np.count_nonzero(np.isnan(old) != np.isnan(new)):
        warn(
            f"Of the assets, {one_sided:,} {'has' if one_sided == 1 else 'have'} values in only "
            "one job, and so no outcome; the other job has nodata there, or a roof of --walls."
        )
    for name, factor in ("rain_to_wet_mm", 1.0), ("sea_to_wet", scale):
        if all(name in _measured_columns(job) for job in (before, after)):
            add(name, name, factor)
    for earlier, scenario in pairs:
        old, new = add(earlier.column, scenario.column, scale)
        outcomes = _OUTCOMES[is_wet(old, after.wet_depth) + 2 * is_wet(new, after.wet_depth)]
        outcomes[np.isnan(old) | np.isnan(new)] = None
        table[scenario.named("outcome")] = outcomes
        for outcome in ("saved", "harmed"):
            stats[scenario.named(f"{outcome}_assets")] = int((outcomes == outcome).sum())

    assets, measured = after.exposure, _measured_columns(after)
    own = {name: column for name, column in assets.fields.items() if name not in measured}
    whole = with_own_fields(table, own, "asset_", spared=own)
    return ExposureChange(table, assets.with_shapes(Rows.of(whole)), stats)


def _rows_before(before: StoredJob, after: StoredJob) -> Array:
    """Return the row in `before` of each asset of `after`, or raise if the assets differ."""
    old, new, grid = before.exposure.shapes, after.exposure.shapes, after.exposure.grid
    advice = "run both jobs with the same --assets"
    if old.size != new.size:
        raise GeofloodError(
            f"The jobs have other assets: {old.size:,} in {before.file('exposure')} and "
            f"{new.size:,} in {after.file('exposure')}; {advice}."
        )
    tolerance = _SAME_PLACE_METRES / grid.unit / (_EARTH_RADIUS if grid.in_degrees else 1)
    rows = matching_rows(old, new, tolerance)
    # Both ways, since one of the jobs may have a shape twice.
    for job, other, found in (
        (after, before, rows),
        (before, after, matching_rows(new, old, tolerance)),
    ):
        if (found < 0).any():
            raise GeofloodError(
                f"The jobs have other assets: the shape of id {_column(job, 'id')[found.argmin()]} "
                f"in {job.file('exposure')} is not in {other.file('exposure')}; {advice}."
            )
    return rows


def _column(job: StoredJob, name: str) -> Array:
    column = job.exposure.fields.get(name)
    if column is None or column.dtype.kind not in "if":
        raise FileError(
            f"{job.file('exposure')} has lost the numbers of its column {name}; run its job again."
        )
    return column


def _measured_columns(job: StoredJob) -> set[str]:
    """Return the columns of a job's exposure that are not the assets' own fields."""
    rains, surges = (job.options[kind] or () for kind in ("rain", "surge"))
    return {
        "id",
        "ground_level",
        *("max_depth", "rain_to_wet_mm", "puddle_id") * is_about_rain(job),
        *(name for k in rains for name in (f"depth_{k}", f"flow_{k}_m3", f"wet_{k}_m")),
        *["sea_to_wet"] * bool(job.options["sea"]),
        *(f"surge_depth_{label}" for label in surges),
    }
