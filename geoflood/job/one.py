"""One job, from its inputs' headers to its published files."""

import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from geoflood.chunks.layout import Layout
from geoflood.chunks.workspace import Report, is_local, working_in
from geoflood.errors import FileError, GeofloodError, collecting_warnings, warn
from geoflood.grid import Grid
from geoflood.hydrology.features import Batches
from geoflood.hydrology.flood import Flood
from geoflood.io.mosaic import Mosaic
from geoflood.io.source import Source
from geoflood.io.staging import claimed_folder, publish
from geoflood.io.tiling import open_beside, open_surface
from geoflood.job.inputs import Job
from geoflood.job.products import Products
from geoflood.job.resources import Resources, demand_of, require_disk_space
from geoflood.job.summary import (
    Summary,
    files_before,
    finished_before,
    located,
    stamp_inputs,
    write_summary,
)
from geoflood.names import all_files, output_files, summary_file
from geoflood.options import FEATURES, Model, Settings, warn_of_idle_options
from geoflood.outputs import OUTPUTS

_LONGEST_NAME = 255


class Inputs(NamedTuple):
    """A job's rasters, or why they cannot be opened. Only their headers have been read."""

    rasters: tuple[Mosaic, dict[str, Mosaic]] | Exception  # the DEM and the others
    warnings: list[str]

    @classmethod
    def of(cls, job: Job, settings: Settings) -> "Inputs":
        doubts: list[str] = []
        try:
            with collecting_warnings(doubts):
                surface = open_surface(job.paths, settings, tiles=settings.mosaic is not None)
                given = settings.rasters.items()
                others = {k: open_beside(k, path, surface.grid, settings) for k, path in given}
        except Exception as error:
            return cls(error, doubts)
        return cls((surface, others), doubts)

    def take(self) -> tuple[Mosaic, dict[str, Mosaic]]:
        for sentence in self.warnings:
            warn(sentence)
        if isinstance(self.rasters, Exception):
            raise self.rasters
        return self.rasters


def run_job(
    job: Job,
    settings: Settings,
    resources: Resources,
    summary: Summary,
    report: Report,
    opened: Inputs | None = None,
) -> Summary:
    """Returns the finished summary. If this raises, `summary` holds what was known by then."""
    try:
        with collecting_warnings(summary["warnings"]):
            warn_of_idle_options(settings, settings.outputs)
            surface, others = (opened or Inputs.of(job, settings)).take()
            summary["inputs"] = stamp_inputs((surface, *others.values()), settings)
            flooding = partial(_flooding, surface, others, settings, resources, report)
            return deliver(job.stem, settings, summary, surface.sources, flooding)
    except FileError:
        raise
    except GeofloodError as error:
        raise GeofloodError(f"{job.name}: {error}") from error


def deliver(
    stem: str,
    settings: Settings,
    summary: Summary,
    sources: Sequence[Source],
    flooding: Callable[[Path], AbstractContextManager[Flood]],
) -> Summary:
    """Write and publish the files, unless they may be skipped. `flooding` gets a hidden folder."""
    _require_short_names(stem, settings)
    with claimed_folder(settings.out_dir, stem) as folder:
        are_dated = all(each["mtime"] is not None or each.get("etag") for each in summary["inputs"])
        may_skip = settings.skip_existing and are_dated and not settings.has_inputs_in_memory
        if may_skip and (earlier := finished_before(summary, stem, settings)):
            skipped = earlier | {"input": summary["input"], "status": "skipped"}
            return located(skipped, settings.out_dir)
        _check_existing(stem, settings, [Path(file["path"]) for file in summary["inputs"]])
        with flooding(folder) as flood:
            stats = flood.stats(settings.outputs)
            products = Products(flood, stem, folder, settings)
            products.write(sources)
            outputs = output_files(stem, settings.outputs, settings)
            finished = summary | {"status": "ok", "outputs": outputs, "stats": stats}
            write_summary(finished, folder, stem, settings.out_dir, products.fingerprints)
        publish(folder, last=summary_file(stem))
        return located(finished, settings.out_dir)


def read_shapes(model: Model, grid: Grid) -> dict[str, Batches]:
    """A reader for the features of each option that names some."""
    wanted = {name: places for name, places in model.places.items() if name != "clip"}
    if not wanted:
        return {}
    if model.clip and not grid.georeferenced:
        raise GeofloodError("A clipped picture has no place for features; give --cell-size.")
    from geoflood.io.feature_files import require_present
    from geoflood.io.placing import place_features

    for places in wanted.values():
        require_present(places)

    return {
        name: partial(place_features, name, places, FEATURES[name], grid)
        for name, places in wanted.items()
    }


@contextmanager
def _flooding(
    surface: Mosaic,
    others: dict[str, Mosaic],
    settings: Settings,
    resources: Resources,
    report: Report,
    scratch: Path,
) -> Iterator[Flood]:
    shapes = read_shapes(settings, surface.grid)
    with ExitStack() as stack:
        if settings.scratch:
            scratch = stack.enter_context(claimed_folder(settings.scratch, uuid.uuid4().hex))
        demand = demand_of(surface, settings, others.values())
        # First at its most hopeful, so that a hopeless size is not blamed on the memory.
        require_disk_space(demand, resources.memory, settings)
        budget = resources.require_budget(demand, surface.grid, settings.chunks)
        require_disk_space(demand, budget.stored * is_local(resources.get), settings)
        stack.enter_context(working_in(resources.workspace(demand, budget, scratch, report)))
        layout = Layout.square(surface.grid.shape, budget.side)
        inputs = {name: raster.as_input(layout) for name, raster in others.items()}
        yield Flood(surface.as_input(layout), settings, inputs, shapes)


def _require_short_names(stem: str, settings: Settings) -> None:
    longest = max(all_files(stem, settings.outputs, settings), key=len)
    if (excess := len(os.fsencode(longest)) - _LONGEST_NAME) > 0:
        raise GeofloodError(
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
