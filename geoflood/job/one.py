"""One job, from its inputs' headers to its published files."""

import os
import uuid
from contextlib import ExitStack
from pathlib import Path

from geoflood.chunks.layout import Layout
from geoflood.chunks.sweep import stored
from geoflood.chunks.workspace import Report, is_local, working_in
from geoflood.errors import GeofloodError, collecting_warnings, warn
from geoflood.heights import height_unit
from geoflood.hydrology.flood import Flood
from geoflood.io.mosaic import Mosaic
from geoflood.io.staging import claimed_folder, publish
from geoflood.job.findings import warn_of_odd_runoff, water_stats
from geoflood.job.inputs import Job
from geoflood.job.products import Products
from geoflood.job.resources import Resources, demand_of, require_disk_space
from geoflood.job.settings import Settings
from geoflood.job.summary import (
    Summary,
    finished_before,
    located,
    stamp_inputs,
    without_nan,
    write_summary,
)
from geoflood.names import all_files, output_files, summary_file
from geoflood.options import OUTPUTS


def run_job(
    job: Job,
    settings: Settings,
    resources: Resources,
    summary: Summary,
    report: Report,
    surface: Mosaic | None = None,
) -> Summary:
    """Returns the finished summary. If this raises, `summary` holds what was known by then."""
    try:
        with collecting_warnings(summary["warnings"]):
            surface = surface or Mosaic.inspect(job.paths, settings.band, settings.nodata)
            finished = _run(job, surface, settings, resources, summary, report)
            return located(finished, settings.out_dir)
    except GeofloodError as error:
        if any(str(name) in str(error) for name in (job.name, *job.paths)):
            raise
        raise GeofloodError(f"{job.name}: {error}") from error


def _run(
    job: Job,
    surface: Mosaic,
    settings: Settings,
    resources: Resources,
    summary: Summary,
    report: Report,
) -> Summary:
    runoff = inspect_runoff(settings)
    if runoff:
        runoff.grid.require_same(surface.grid, f"The runoff raster {settings.runoff}", job.name)
    sources = surface.sources + (runoff.sources if runoff else [])
    inputs = [file for source in sources for file in source.files]
    summary["inputs"] = stamp_inputs(inputs)

    with ExitStack() as stack:
        folder = scratch = stack.enter_context(claimed_folder(settings.out_dir, job.stem))
        if settings.skip_existing and (earlier := finished_before(summary, job.stem, settings)):
            return earlier | {"input": job.name, "status": "skipped"}
        _check_existing(job.stem, settings, inputs)
        if settings.scratch:
            scratch = stack.enter_context(claimed_folder(settings.scratch, uuid.uuid4().hex))
        demand = demand_of(surface, settings, runoff)
        # First at its most hopeful, so that a hopeless size is not blamed on the memory.
        require_disk_space(demand, resources.memory, settings)
        budget = resources.require_budget(demand, settings.chunks)
        require_disk_space(demand, budget.stored * is_local(resources.get), settings)

        with working_in(resources.workspace(budget, scratch, report)):
            layout = Layout.square(surface.grid.shape, budget.side)
            unit = height_unit(settings.model.z_unit, surface.unit, surface.grid)
            runoff_cells = None
            if runoff:
                runoff_cells = stored("Reading the runoff", runoff.to_dask(layout))
                warn_of_odd_runoff(runoff_cells, runoff)
            flood = Flood(surface.to_dask(layout), surface.grid, settings.model, runoff_cells)
            stats = water_stats(flood, surface, unit)
            Products(flood, surface, unit, job.stem, folder, settings, stats).write()

        outputs = output_files(job.stem, settings.outputs)
        finished = summary | {"status": "ok", "outputs": outputs, "stats": without_nan(stats)}
        write_summary(finished, folder, job.stem, settings.out_dir)
        publish(folder, last=summary_file(job.stem))
        return finished


def inspect_runoff(settings: Settings) -> Mosaic | None:
    if settings.runoff is None:
        return None
    try:
        return Mosaic.inspect([settings.runoff])
    except GeofloodError as error:
        if "--band" not in str(error):
            raise
        raise GeofloodError(
            f"The runoff raster {settings.runoff} must be one band of numbers; save the right band "
            "alone, for example with `rio stack --bidx`."
        ) from error


def _check_existing(stem: str, settings: Settings, inputs: list[Path]) -> None:
    planned = all_files(stem, settings.outputs)
    existing = [
        name for name in all_files(stem, OUTPUTS) if os.path.lexists(settings.out_dir / name)
    ]
    for path in (settings.out_dir / name for name in existing if name in planned):
        if path.exists() and any(map(path.samefile, inputs)):
            raise GeofloodError(f"The input {path} would be overwritten; choose another folder.")
        if not (settings.overwrite or settings.skip_existing):
            raise GeofloodError(
                f"{path} exists already; give --overwrite to replace it, or --skip-existing to "
                "resume a batch."
            )
    if older := [name for name in existing if name not in planned]:
        warn(
            f"Older outputs were not replaced, and may not match the new ones: {', '.join(older)}."
        )
