"""Run the jobs of a command, with their progress and their printed summaries."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

from geoflood.cli.messages import FAILED, printable, say
from geoflood.cli.process import allow_many_open_files, stopping_on_signal
from geoflood.cli.progress import Display, choose_display, is_followed
from geoflood.cli.summary import describe
from geoflood.job.startup import fast_imports
from geoflood.spec.options import Settings


def run_dems(
    command: str, dems: tuple[str, ...], settings: Settings, as_json: bool, quiet: bool
) -> None:
    """Run a job for each DEM, print its summary, and exit with FAILED if any failed."""
    ended: Counter[str] = Counter()
    with choose_display(quiet) as display, stopping_on_signal(display.close) as checkpoint:
        for summary in _run_all(command, dems, settings, display):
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
    command: str, dems: tuple[str, ...], settings: Settings, display: Display
) -> Iterator[dict[str, Any]]:
    with fast_imports():
        from geoflood.chunks.machine import keep_free_memory
        from geoflood.job.batch import run_batch
        from geoflood.job.discovery import find_jobs
        from geoflood.job.precompile import start_precompiling
        from geoflood.kernels.jit import announce_compiling

    def compiling() -> None:
        start_precompiling(command, settings)
        display.compiling()

    allow_many_open_files()
    if settings.memory is None:  # the budget under a cap has no room for it
        keep_free_memory()
    jobs = find_jobs(dems, settings)
    display.expect(len(jobs))
    with announce_compiling(compiling):
        yield from run_batch(jobs, settings, lambda job: display.reporter(job.name))


def _print(summary: dict[str, Any], settings: Settings, as_json: bool, quiet: bool) -> None:
    for message in summary["warnings"]:
        say(printable(f"Warning: {summary['input']}: {message}"), err=True)
    if summary["error"]:
        say(printable(f"Error: {summary['error']}"), err=True)
    if as_json:
        say(json.dumps(summary, allow_nan=False))
    if not (quiet or summary["error"]) and (not as_json or is_followed()):
        say("\n".join(map(printable, describe(summary, settings))), err=as_json)
