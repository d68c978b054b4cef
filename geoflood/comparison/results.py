"""The comparison of two stored jobs. Each result is computed when it is first asked for."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import dask.array as da
import numpy as np

from geoflood.chunks.layout import DEFAULT_SIDE, Layout
from geoflood.chunks.lazy import cellwise, constant
from geoflood.comparison.depth_change import ground_moves, measure_areas
from geoflood.comparison.differences import require_one_grid, warn_of_side_effects
from geoflood.comparison.scenarios import (
    Pair,
    Scenario,
    is_about_rain,
    pair_scenarios,
    scenarios_of,
)
from geoflood.comparison.stored_job import StoredJob
from geoflood.errors import GeofloodError, warn
from geoflood.georef.grid import Grid
from geoflood.io.read.mosaic import Mosaic
from geoflood.spec.legends import NO_CHANGE_METRES

if TYPE_CHECKING:
    from geoflood.comparison.exposure_change import ExposureChange


@dataclass
class Comparison:
    """Two jobs on one grid, and what changed. Heights and depths are in the unit of `after`."""

    before: StoredJob
    after: StoredJob
    pairs: list[Pair]  # the scenarios that both have
    side: int = DEFAULT_SIDE  # of the chunks

    @classmethod
    def of(cls, before: StoredJob, after: StoredJob) -> "Comparison":
        """Check by the summaries and the headers that two jobs can be compared, and pair them."""
        require_one_grid(before, after)
        whole = cls(before, after, pair_scenarios(before, after))
        usable = [p for p in whole.pairs if p in whole.raster_pairs or p in whole.table_pairs]
        by_the_sea = whole.has_exposure and before.options["sea"] and after.options["sea"]
        if not (usable or by_the_sea):
            raise GeofloodError(
                f"The jobs have nothing in common: {before.path} has {_content(before)}, "
                f"and {after.path} has {_content(after)}; run both with the same --rain, --surge "
                "or --assets, or with depth among their --outputs."
            )
        warn_of_side_effects(before, after)
        _warn_of_single_outputs(whole)
        return replace(whole, pairs=usable)

    @property
    def grid(self) -> Grid:
        """The grid of both jobs. It has one cell, and only their CRS, if they have no raster."""
        return self.after.grid or self.before.grid or self.after.exposure.grid

    @property
    def has_exposure(self) -> bool:
        """Whether both jobs have the table `exposure`."""
        return "exposure" in self.before.outputs and "exposure" in self.after.outputs

    @property
    def raster_pairs(self) -> list[Pair]:
        """The pairs whose depth raster both jobs have."""
        old, new = self.before.outputs, self.after.outputs
        return [p for p in self.pairs if p.before.raster in old and p.after.raster in new]

    @property
    def table_pairs(self) -> list[Pair]:
        """The pairs whose depth both tables of exposure have."""
        has_brims = is_about_rain(self.before) and is_about_rain(self.after)
        return [p for p in self.pairs if self.has_exposure and (p.after.label or has_brims)]

    @cached_property
    def depth_files(self) -> dict[Scenario, tuple[Mosaic, Mosaic]]:
        """Each scenario's depth rasters before and after. Only their headers have been read."""
        return {
            new: (self.before.raster(old.raster), self.after.raster(new.raster))
            for old, new in self.raster_pairs
        }

    @cached_property
    def depths(self) -> dict[Scenario, tuple[da.Array, da.Array]]:
        """Each scenario's depths before and after."""
        return {
            scenario: (self.cells(self.before, old), self.cells(self.after, new))
            for scenario, (old, new) in self.depth_files.items()
        }

    @cached_property
    def changes(self) -> dict[Scenario, da.Array]:
        """Each scenario's depth after, less its depth before."""
        return {k: cellwise(np.subtract, new, old) for k, (old, new) in self.depths.items()}

    @cached_property
    def exposure(self) -> "ExposureChange | None":
        """The table `exposure_change`, if both jobs have assets."""
        if not self.has_exposure:
            return None
        from geoflood.comparison.exposure_change import compare_exposure

        return compare_exposure(self.before, self.after, self.table_pairs)

    @cached_property
    def stats(self) -> dict[str, float]:
        """The statistics for the summary. Warns of altered files, and of nodata that differs."""
        of_assets = self.exposure.stats if self.exposure else {}  # first, as it may be refused
        table = ["exposure"] * self.has_exposure
        self.before.warn_if_altered([old.raster for old, _ in self.raster_pairs] + table)
        self.after.warn_if_altered([new.raster for _, new in self.raster_pairs] + table)
        stats = {}
        for old, new in self.pairs:
            first, last = self.before.stat(old.volume), self.after.stat(new.volume)
            # The same water in other puddles sums to other last digits.
            change = 0.0 if math.isclose(first, last, rel_tol=1e-12) else float(last - first)
            stats[new.named("stored_change", "m3")] = change
            stats |= self._areas(new) if new in self.depths else {}
        return stats | of_assets

    def cells(self, job: StoredJob, heights: Mosaic) -> da.Array:
        """Return a raster of a job's heights or depths in chunks, and in the unit of `after`."""
        cells = heights.as_input(Layout.square(self.grid.shape, self.side)).cells
        factor = job.metres / self.after.metres
        return cells if factor == 1 else cellwise(np.multiply, cells, factor)

    @cached_property
    def _moves(self) -> da.Array | None:
        """Where the ground was raised or lowered. None if a job's ground is no longer there."""
        before, after = self.before, self.after
        if not (before.ground and after.ground):
            return None
        grounds = self.cells(before, before.ground), self.cells(after, after.ground)
        return ground_moves(*grounds, NO_CHANGE_METRES / after.metres)

    def _areas(self, scenario: Scenario) -> dict[str, float]:
        (old, new), moves = self.depths[scenario], self._moves
        known = constant(Layout.of(new), np.int8(0)) if moves is None else moves
        areas = measure_areas(old, new, known, self.grid, self.after.wet_depth)
        valid = self.before.stat("valid_cells") + self.after.stat("valid_cells")
        if (single := round(valid - 2 * areas.shared_cells)) > 0:
            warn(
                f"Of the cells, {single:,} {'has' if single == 1 else 'have'} data in only one "
                "job. Such a cell is nodata in the change, and neither saved nor harmed."
            )
        found = {"saved_area": areas.saved, "harmed_area": areas.harmed}
        if moves is not None:
            found["raised_saved_area"] = areas.saved_on_raised
            found["lowered_harmed_area"] = areas.harmed_on_lowered
        return {scenario.named(quantity, "m2"): area for quantity, area in found.items()}


def _content(job: StoredJob) -> str:
    """Return what a job has that could be compared, for a message."""
    depths = [each.raster for each in scenarios_of(job)]
    return ", ".join(key for key in (*depths, "exposure") if key in job.outputs) or "no depth"


def _warn_of_single_outputs(whole: Comparison) -> None:
    """Warn of a rain's or a surge's raster, or of assets, that only one job has."""
    for at, (side, job) in enumerate((("before", whole.before), ("after", whole.after))):
        single = [
            p[at].raster for p in whole.pairs if p.after.label and p not in whole.raster_pairs
        ]
        single += ["exposure"] * (not whole.has_exposure)
        if found := [key for key in single if key in job.outputs]:
            warn(f"Only the job {side} has {' and '.join(found)}, so that was not compared.")
