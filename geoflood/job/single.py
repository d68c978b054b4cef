"""Run one job, from opening its inputs to publishing its files."""

import gc
import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from geoflood.chunks.machine import return_free_memory
from geoflood.chunks.workspace import Report, current_workspace, is_local, working_in
from geoflood.errors import (
    FileError,
    GeofloodError,
    LimitError,
    UsageError,
    collecting_warnings,
    warn,
)
from geoflood.hydrology.analysis import Analysis
from geoflood.io.read.source import Source
from geoflood.io.write.staging import claimed_folder, publish
from geoflood.job.budget import cap_while_opening
from geoflood.job.discovery import Job
from geoflood.job.inputs import Inputs, open_inputs
from geoflood.job.resources import Resources, require_disk_space
from geoflood.job.summary import (
    Summary,
    files_before,
    finished_before,
    located,
    stamp_inputs,
    write_summary,
)
from geoflood.job.writers import OutputWriter
from geoflood.spec.filenames import all_files, output_files, summary_file
from geoflood.spec.options import Settings, warn_of_extras, warn_of_unused_options
from geoflood.spec.outputs import OUTPUTS

_LONGEST_NAME = 255
_Analyse = Callable[[Settings, Path], AbstractContextManager[Analysis]]


class Opened(NamedTuple):
    """A job's inputs, or the error from opening them. A batch opens them before the job's turn."""

    inputs: Inputs | Exception
    warnings: list[str]

    @classmethod
    def of(cls, job: Job, settings: Settings) -> "Opened":
        """Open the job's inputs, and keep the warnings and any error for later."""
        warnings: list[str] = []
        capped = replace(current_workspace(), allowance=None, cap=cap_while_opening(settings))
        try:
            with collecting_warnings(warnings), working_in(capped):
                inputs = open_inputs(job.paths, settings, tiles=settings.mosaic is not None)
        except Exception as error:
            return cls(error, warnings)
        return cls(inputs, warnings)

    def take(self) -> Inputs:
        """Give the warnings, and return the inputs or raise the error."""
        for message in self.warnings:
            warn(message)
        if isinstance(self.inputs, Exception):
            raise self.inputs
        return self.inputs


def run_job(
    job: Job,
    settings: Settings,
    resources: Resources,
    summary: Summary,
    report: Report,
    opened: Opened | None = None,
) -> Summary:
    """Run a job, and return its summary. After an error, `summary` holds what was known."""
    try:
        with collecting_warnings(summary["warnings"]):
            warn_of_unused_options(settings, settings.outputs)
            inputs = (opened or Opened.of(job, settings)).take()
            summary["inputs"] = stamp_inputs(inputs)
            analyse = partial(_analyse_within_budget, inputs, resources, report)
            return write_job(job.stem, settings, summary, inputs.dem_sources, analyse)
    except FileError:
        raise
    except GeofloodError as error:
        kind = UsageError if isinstance(error, UsageError) else GeofloodError
        raise kind(f"{job.name}: {error}") from error


def write_job(
    stem: str,
    settings: Settings,
    summary: Summary,
    sources: Sequence[Source],
    analyse: _Analyse,
) -> Summary:
    """Write and publish a job's files, or skip it. `analyse` gets a hidden scratch folder.

    If the extras of the outputs "all" cannot be made, the job is done again without them.
    """
    try:
        return _write_or_skip(stem, settings, summary, sources, analyse)
    except LimitError as error:
        if not settings.extras:
            raise
        cause = str(error)
    gc.collect()  # the failed attempt's results refer to each other
    return_free_memory()
    warn_of_extras(settings.extras, cause)
    settings = settings.without_extras()
    summary["options"] = settings.recorded()
    return _write_or_skip(stem, settings, summary, sources, analyse)


def _write_or_skip(
    stem: str, settings: Settings, summary: Summary, sources: Sequence[Source], analyse: _Analyse
) -> Summary:
    _require_short_names(stem, settings)
    with claimed_folder(settings.out_dir, stem) as folder:
        are_dated = all(each["mtime"] is not None or each.get("etag") for each in summary["inputs"])
        may_skip = settings.skip_existing and are_dated and not settings.has_inputs_in_memory
        if may_skip and (earlier := finished_before(summary, stem, settings)):
            skipped = earlier | {"input": summary["input"], "status": "skipped"}
            return located(skipped, settings.out_dir)
        _check_existing(stem, settings, [Path(file["path"]) for file in summary["inputs"]])
        with analyse(settings, folder) as analysis:
            stats = analysis.stats(settings.outputs)
            writer = OutputWriter(analysis, stem, folder, settings)
            writer.write(sources)
            outputs = output_files(stem, settings.outputs, settings)
            finished = summary | {"status": "ok", "outputs": outputs, "stats": stats}
            if "report" in settings.outputs:
                writer.write_report(finished)
            write_summary(finished, folder, stem, settings.out_dir, writer.checksums)
        publish(folder, last=summary_file(stem))
        return located(finished, settings.out_dir)


@contextmanager
def _analyse_within_budget(
    inputs: Inputs, resources: Resources, report: Report, settings: Settings, scratch: Path
) -> Iterator[Analysis]:
    with ExitStack() as stack:
        if settings.scratch:
            scratch = stack.enter_context(claimed_folder(settings.scratch, uuid.uuid4().hex))
        demand = inputs.demand(settings)
        # The disk first, so that a size that no disk could hold is not blamed on the memory.
        require_disk_space(demand, resources.memory, settings)
        budget = resources.require_budget(demand, inputs.dem.grid, settings.chunks)
        require_disk_space(demand, budget.stored * is_local(resources.get), settings)
        stack.enter_context(working_in(resources.workspace(demand, budget, scratch, report)))
        yield inputs.analyse(settings.outputs, budget.side)


def _require_short_names(stem: str, settings: Settings) -> None:
    longest = max(all_files(stem, settings.outputs, settings), key=len)
    if (excess := len(os.fsencode(longest)) - _LONGEST_NAME) > 0:
        raise LimitError(
            f"The outputs' names would be {excess} characters too long for the system; rename the "
            "DEM, or give --mosaic a shorter name."
        )


def _check_existing(stem: str, settings: Settings, inputs: list[Path]) -> None:
    planned = all_files(stem, settings.outputs, settings)
    possible = dict.fromkeys(all_files(stem, OUTPUTS, settings) + files_before(stem, settings))
    existing = [name for name in possible if os.path.lexists(settings.out_dir / name)]
    for path in (settings.out_dir / name for name in existing if name in planned):
        if path.exists() and any(map(path.samefile, filter(os.path.exists, inputs))):
            raise GeofloodError(f"The input {path} would be overwritten; choose another folder.")
        if not (settings.overwrite or settings.skip_existing):
            raise GeofloodError(
                f"{path} exists already; give --overwrite to replace it, or --skip-existing to "
                "resume a batch."
            )
    if older := [name for name in existing if name.removesuffix(".aux.xml") not in planned]:
        warn(
            f"Older outputs were not replaced, and may not match the new ones: {', '.join(older)}."
        )
