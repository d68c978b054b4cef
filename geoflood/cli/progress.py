"""Progress on stderr: bars on a terminal, lines for the QGIS plugin, and else nothing."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from geoflood.cli.messages import printable, say

if TYPE_CHECKING:
    from geoflood.chunks.workspace import Report

_COMPILING = "Compiling for this machine; later runs start at once."


class Display:
    """A progress display. This base class shows nothing."""

    def expect(self, jobs: int) -> None:
        """Set the number of jobs."""
        pass

    def reporter(self, name: str) -> "Report":
        """Return the progress callback of one job."""
        return lambda stage, done, total: None

    def compiling(self) -> None:
        """Say that kernels are being compiled."""
        pass

    @contextmanager
    def ended(self, name: str) -> Iterator[None]:
        """Mark a job as ended. Within this, its result may be printed."""
        yield

    def close(self) -> None:
        """Remove the display from the terminal."""
        pass


class _Notes(Display):
    def compiling(self) -> None:
        say(_COMPILING, err=True)


class _Lines(_Notes):
    """`progress DONE/TOTAL STAGE`, with a total of 0 where it is unknown."""

    def reporter(self, name: str) -> "Report":
        return lambda stage, done, total: say(
            f"progress {done}/{total or 0} {printable(stage)}", err=True
        )


class _Bars(Display):
    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self._bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
        )
        self._of_job: dict[str, progress.TaskID] = {}
        self._printing = threading.RLock()
        self._overall = self._bars.add_task("Starting", total=None)
        self._show()

    def expect(self, jobs: int) -> None:
        self._bars.update(self._overall, description=f"{jobs} DEMs", total=jobs, visible=jobs > 1)

    def reporter(self, name: str) -> "Report":
        label = printable(Path(name).name)
        self._of_job[name] = self._bars.add_task(label, total=None)

        def report(stage: str, done: int, total: int | None) -> None:
            if not done:  # a bar cannot go back to an unknown total
                self._bars.remove_task(self._of_job[name])
                text = f"{label}: {printable(stage)}"
                self._of_job[name] = self._bars.add_task(text, total=total)
                with self._printing:
                    self._live.refresh()
            self._bars.update(self._of_job[name], completed=done)

        return report

    def compiling(self) -> None:
        with self._paused():
            say(_COMPILING, err=True)

    @contextmanager
    def ended(self, name: str) -> Iterator[None]:
        if name in self._of_job:
            self._bars.remove_task(self._of_job.pop(name))
        self._bars.advance(self._overall)
        with self._paused():
            yield

    def close(self) -> None:
        with self._printing:
            self._live.stop()

    @contextmanager
    def _paused(self) -> Iterator[None]:
        with self._printing:
            shown = self._live.is_started
            self._live.stop()
            yield
            if shown:
                self._show()

    def _show(self) -> None:
        from rich.live import Live

        # A new one each time: one that is restarted erases as many lines as it last drew.
        self._live = Live(
            self._bars,
            console=self._bars.console,
            refresh_per_second=10,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._live.start()


def is_followed() -> bool:
    """Return whether another program, such as the QGIS plugin, reads the output for its log."""
    return os.environ.get("GEOFLOOD_PROGRESS") == "lines"


def choose_display(quiet: bool) -> closing[Display]:
    """Return the display that suits the terminal and the options."""
    if quiet:
        return closing(Display())
    if is_followed():
        return closing(_Lines())
    return closing(_Bars() if sys.stderr.isatty() else _Notes())
