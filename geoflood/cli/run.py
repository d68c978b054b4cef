"""`geoflood run`."""

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import click

from geoflood.cli.messages import FAILED, exit_on_error, printable, say
from geoflood.cli.process import allow_many_open_files, fast_imports, stopping_on_signal
from geoflood.cli.progress import Display, choose_display
from geoflood.cli.summary import describe
from geoflood.spec.options import OPTIONS, Settings

_TYPES = {"number": float, "number or inf": float, "count": int}


def _declared_options(command: Callable[..., None]) -> Callable[..., None]:
    for name, option in reversed(OPTIONS.items()):
        flag, kind, default = f"--{name.replace('_', '-')}", option.kind, option.default
        details: dict[str, Any] = {"metavar": option.metavar, "type": _TYPES.get(kind.form, str)}
        if kind.form == "switch":
            flag, details = f"{flag}/--no-{flag[2:]}" if default else flag, {"is_flag": True}
        elif kind.form == "choice":
            details["type"] = click.Choice(kind.choices)
        elif kind.form == "features":
            details |= {"multiple": True, "callback": lambda _, __, values: values or None}
        details |= {"default": default, "show_default": bool(default), "help": option.help}
        command = click.option(flag, **details)(command)
    return command


@click.command(short_help="Flood DEMs and write the results.")
@click.argument("dems", metavar="DEM...", nargs=-1, required=True)
@click.option("-o", "--out-dir", metavar="DIR", required=True, help="The folder for the results.")
@_declared_options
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
      geoflood run dtm.tif -o out --connectivity 8 --rain 30,80 --loss 5
      geoflood run dem.tif -o out --outlets gauges.csv --stream-area 10km2
      geoflood run "tiles/*.tif" -o out --skip-existing --json
      geoflood run tiles -o out --mosaic valley --memory 2GB
    """
    ended: Counter[str] = Counter()
    with exit_on_error():
        settings = Settings(**given)
        with choose_display(quiet) as display, stopping_on_signal(display.close) as checkpoint:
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
    with fast_imports():
        from geoflood.job.batch import run_batch
        from geoflood.job.discovery import find_jobs
        from geoflood.kernels.jit import announce_compiling

    allow_many_open_files()
    jobs = find_jobs(dems, settings)
    display.expect(len(jobs))
    with announce_compiling(display.compiling):
        yield from run_batch(jobs, settings, lambda job: display.reporter(job.name))


def _print(summary: dict[str, Any], settings: Settings, as_json: bool, quiet: bool) -> None:
    for message in summary["warnings"]:
        say(printable(f"Warning: {summary['input']}: {message}"), err=True)
    if summary["error"]:
        say(printable(f"Error: {summary['error']}"), err=True)
    if as_json:
        say(json.dumps(summary, allow_nan=False))
    elif not (quiet or summary["error"]):
        say("\n".join(map(printable, describe(summary, settings))))
