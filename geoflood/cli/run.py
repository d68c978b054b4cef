"""`geoflood run`."""

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import click

from geoflood import options
from geoflood.cli.display import Display, choose_display
from geoflood.cli.process import allow_many_open_files, importing_quickly, stopping_at_once
from geoflood.cli.report import describe
from geoflood.cli.sentences import FAILED, errors_as_sentences, printable, say
from geoflood.job.settings import Settings

Command = TypeVar("Command", bound=Callable[..., Any])


def _choice(flag: str, choices: tuple[Any, ...], help: str) -> Callable[[Command], Command]:
    """An option whose first choice is the default."""
    kind = click.Choice(choices)
    return click.option(flag, type=kind, default=choices[0], show_default=True, help=help)


@click.command(short_help="Flood DEMs and write the results.")
@click.argument("dems", metavar="DEM...", nargs=-1, required=True)
@click.option("-o", "--out-dir", metavar="DIR", required=True, help="The folder for the results.")
@click.option(
    "--outputs",
    metavar="LIST",
    default=",".join(options.DEFAULT_OUTPUTS),
    show_default=True,
    help=f"Comma-separated, from {', '.join(options.OUTPUTS)}; or all.",
)
@_choice("--connectivity", options.CONNECTIVITIES, "Neighbours of a cell. Most GIS tools use 8.")
@_choice("--boundary", options.BOUNDARIES, "What lies beyond the border: nothing, or the far side.")
@click.option(
    "--exponent",
    metavar="P",
    type=float,
    default=2,
    show_default=True,
    help="Water is shared by drop to this power; inf gives all to the steepest.",
)
@_choice("--distance", options.DISTANCES, "Measure to a neighbour on the ground, or in cells.")
@click.option("--sea-level", metavar="H", type=float, help="Set the terrain in a sea this high.")
@click.option(
    "--route-flats/--no-route-flats",
    default=True,
    help="Lead the weights across flats and lakes (default), or leave them 0 there.",
)
@click.option("--runoff", metavar="FILE", help="A raster of runoff to accumulate, not 1 a cell.")
@_choice("--accumulation-units", options.ACCUMULATION_UNITS, "Count cells, or their area.")
@click.option(
    "--z-unit",
    type=click.Choice(options.Z_UNITS),
    help="The heights' unit.  [default: the file's, else m]",
)
@click.option("--min-depth", metavar="D", type=float, default=0, help="Keep puddles this deep.")
@click.option("--min-area", metavar="M2", type=float, default=0, help="Keep puddles this large.")
@click.option("--band", metavar="N", type=int, help="The band or subdataset with the heights.")
@click.option("--nodata", metavar="V", type=float, help="Treat this value as nodata too.")
@click.option("--mosaic", metavar="NAME", help="The DEMs are tiles of one surface, called NAME.")
@click.option("--overwrite", is_flag=True, help="Replace existing results.")
@click.option(
    "--skip-existing", is_flag=True, help="Skip DEMs whose results are whole and current."
)
@_choice("--compress", options.COMPRESSIONS, "How the rasters are compressed.")
@click.option("--overviews/--no-overviews", default=True, help="Add overviews (default), or not.")
@click.option("--chunks", metavar="N", type=int, help="The side of a chunk in cells.")
@click.option("--threads", metavar="N", type=int, help="The most threads to work on.")
@click.option("--memory", metavar="SIZE", help="A cap on this process's memory, such as 2GB.")
@click.option("--scratch", metavar="DIR", help="Where temporary files go.  [default: inside -o]")
@click.option("--scheduler", metavar="ADDRESS", help="Work on this dask.distributed cluster.")
@click.option("--json", "as_json", is_flag=True, help="Print each DEM's summary as a line of JSON.")
@click.option("--quiet", is_flag=True, help="Print no progress and no summary in words.")
def run(dems: tuple[str, ...], as_json: bool, quiet: bool, **given: Any) -> None:
    """Fill each DEM's hollows with rain, and find where the water runs.

    A DEM is a raster file, a folder of them, or a quoted pattern. The exit status is 0 when all is
    done, 1 if an input failed, 2 for wrong usage and 130 if interrupted.

    \b
    Examples:
      geoflood run dem.tif -o out
      geoflood run dem.tif -o out --outputs all --connectivity 8
      geoflood run "tiles/*.tif" -o out --skip-existing --json
      geoflood run tiles -o out --mosaic valley --memory 2GB
    """
    ended: Counter[str] = Counter()
    with errors_as_sentences():
        settings = Settings.parse(**given)
        with choose_display(quiet) as display, stopping_at_once(display.close) as checkpoint:
            for summary in _run_all(dems, settings, display):
                checkpoint()
                ended[summary["status"]] += 1
                with display.ended(summary["input"]):
                    _print(summary, settings, as_json, quiet)
    if ended.total() > 1 and not quiet:
        counts = ", ".join(f"{ended[status]} {status}" for status in ("ok", "skipped", "failed"))
        say(f"{ended.total()} DEMs: {counts}.", err=as_json)
    if ended["failed"]:
        sys.exit(FAILED)


def _run_all(
    dems: tuple[str, ...], settings: Settings, display: Display
) -> Iterator[dict[str, Any]]:
    with importing_quickly():
        from geoflood.job.batch import run_batch
        from geoflood.job.inputs import find_jobs
        from geoflood.kernels.jit import announce_compiling

    allow_many_open_files()
    jobs = find_jobs(dems, settings)
    display.expect(len(jobs))
    with announce_compiling(display.compiling):
        yield from run_batch(jobs, settings, lambda job: display.reporter(job.name))


def _print(summary: dict[str, Any], settings: Settings, as_json: bool, quiet: bool) -> None:
    for sentence in summary["warnings"]:
        say(printable(f"Warning: {summary['input']}: {sentence}"), err=True)
    if summary["error"]:
        say(printable(f"Error: {summary['error']}"), err=True)
    if as_json:
        say(json.dumps(summary, allow_nan=False))
    elif not (quiet or summary["error"]):
        say("\n".join(map(printable, describe(summary, settings.out_dir))))
