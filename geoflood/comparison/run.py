"""Run one comparison, from finding the two jobs to publishing its files."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from geoflood.chunks.workspace import Report, working_in
from geoflood.comparison.differences import different_options
from geoflood.comparison.results import Comparison
from geoflood.comparison.stored_job import StoredJob
from geoflood.comparison.writers import ComparisonWriter, all_files, output_files
from geoflood.errors import GeofloodError, collecting_warnings, warn
from geoflood.io.write.staging import claimed_folder, publish
from geoflood.job.budget import Demand
from geoflood.job.resources import acquire
from geoflood.job.summary import FORMAT, Summary, located
from geoflood.spec.options import Settings
from geoflood.version import __version__


def compare_jobs(before: Path, after: Path, settings: Settings, report: Report) -> Summary:
    """Compare two stored jobs, and return the summary. `settings` has the folder and the limits."""
    warnings: list[str] = []
    with collecting_warnings(warnings):
        comparison = Comparison.of(StoredJob.at(before), StoredJob.at(after))
        last = output_files(comparison)["summary"]
        with claimed_folder(settings.out_dir, last) as folder:
            _check_existing(comparison, settings)
            with _within_budget(comparison, settings, folder, report) as comparison:
                summary = _summary_of(comparison, settings.out_dir, warnings)
                writer = ComparisonWriter(comparison, folder, settings.out_dir)
                writer.write()
                writer.write_report(summary)
                writer.write_text(last, json.dumps(summary, indent=2, allow_nan=False) + "\n")
            publish(folder, last=last)
    return summary


def _summary_of(comparison: Comparison, out_dir: Path, warnings: list[str]) -> Summary:
    before, after = comparison.before, comparison.after
    summary = {
        "format": FORMAT,
        "version": __version__,
        "before": str(before.path),
        "after": str(after.path),
        "differences": different_options(before, after),
        "warnings": warnings,
        "height_unit": after.unit,
        "wet_depth": after.wet_depth,
        "scenarios": [pair.after._asdict() for pair in comparison.pairs],
        "outputs": output_files(comparison),
        "stats": comparison.stats,
    }
    return located(summary, out_dir)


@contextmanager
def _within_budget(
    comparison: Comparison, settings: Settings, scratch: Path, report: Report
) -> Iterator[Comparison]:
    """Yield the comparison in chunks that fit the memory, within their workspace."""
    demand = _demand(comparison, settings)
    with acquire(settings) as resources:
        budget = resources.require_budget(demand, comparison.grid, settings.chunks)
        with working_in(resources.workspace(demand, budget, scratch, report)):
            yield replace(comparison, side=budget.side)


def _demand(comparison: Comparison, settings: Settings) -> Demand:
    """Return the demand of a job that makes a depth, an exposure and a report, which is ample."""
    before, after = comparison.before, comparison.after
    like_a_job = replace(settings, outputs=("depth", "report"))
    if comparison.has_exposure:
        like_a_job = replace(
            settings, outputs=("exposure", "report"), assets=after.file("exposure")
        )
    if not (depths := list(chain(*comparison.depth_files.values()))):
        return Demand((1, 1), 4, like_a_job, 0)
    rasters = [*depths, *filter(None, (before.ground, after.ground))]
    height_bytes = max(raster.dtype.itemsize for raster in rasters)
    blocks = 2 * max(raster.block_bytes for raster in rasters)  # one of each job
    footprint = depths[0].footprint + depths[1].footprint
    return Demand(comparison.grid.shape, height_bytes, like_a_job, blocks, footprint=footprint)


def _check_existing(comparison: Comparison, settings: Settings) -> None:
    out_dir, planned = settings.out_dir, all_files(comparison)
    protected = list(
        filter(os.path.exists, comparison.before.own_files + comparison.after.own_files)
    )
    for path in filter(os.path.lexists, (out_dir / name for name in planned)):
        if path.exists() and any(map(path.samefile, protected)):
            raise GeofloodError(f"{path} belongs to one of the jobs; choose another folder.")
        if not settings.overwrite:
            raise GeofloodError(f"{path} exists already; give --overwrite to replace it.")
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        earlier = json.loads((out_dir / output_files(comparison)["summary"]).read_bytes())
        names = (Path(file).name for file in earlier["outputs"].values())
        if older := [name for name in names if name not in planned and (out_dir / name).exists()]:
            warn(f"Files of an older comparison were not replaced: {', '.join(older)}.")
