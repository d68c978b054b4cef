"""Run many jobs: small ones side by side, and large ones alone. A failure stops no other."""

import gc
import queue
from collections.abc import Callable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import closing
from typing import NamedTuple

from geoflood.chunks.layout import DEFAULT_SIDE
from geoflood.chunks.reservation import ShareExceededError
from geoflood.chunks.workspace import Report, is_local
from geoflood.errors import GeofloodError, UsageError, root_cause
from geoflood.io.write.staging import remove_abandoned
from geoflood.job.discovery import Job
from geoflood.job.processes import end_processes, start_worker
from geoflood.job.resources import Resources, acquire
from geoflood.job.single import Opened, run_job
from geoflood.job.summary import Summary, new_summary
from geoflood.spec.options import Settings

# With fewer chunks than this for each thread, a job alone would leave threads idle.
_FEW_CHUNKS = 2
# With fewer jobs than this for each thread, further processes would not make up for their start.
_LONG_BATCH = 16


def run_batch(
    jobs: list[Job], settings: Settings, reporter: Callable[[Job], Report]
) -> Iterator[Summary]:
    """Yield each job's summary as it ends. No job runs on the caller's thread."""
    try:
        with (
            acquire(settings) as resources,
            closing(_Batch(settings, resources, len(jobs))) as batch,
        ):
            for job in jobs:
                yield from batch.start(job, reporter)
            yield from batch.finish()
    except UsageError:
        raise
    except GeofloodError as error:  # no cluster
        for job in jobs:
            yield new_summary(job, settings) | {"error": f"{job.name}: {error}"}


def _unreported(*_: object) -> None:
    pass


class _Attempt(NamedTuple):
    job: Job
    opened: Opened
    settings: Settings
    report: Report = _unreported

    def run(self, resources: Resources) -> Summary:
        """Run the job. An error goes into the summary."""
        job, summary = self.job, new_summary(self.job, self.settings)
        try:
            return run_job(job, self.settings, resources, summary, self.report, self.opened)
        except ShareExceededError:
            raise
        except GeofloodError as error:
            return summary | {"error": str(error)}
        except Exception as error:
            cause = f"{type(error).__name__}: {root_cause(error)}"
            message = f"{job.name} failed unexpectedly ({cause}); geoflood.run gives the traceback."
            return summary | {"error": message}


class _Batch:
    def __init__(self, settings: Settings, resources: Resources, jobs: int) -> None:
        self._settings, self._resources, self._several = settings, resources, jobs > 1
        self._most_cells = _FEW_CHUNKS * min(jobs, resources.threads) * DEFAULT_SIDE**2
        threads = resources.threads
        # Under the user's own cap, everything stays in the one process that it is a cap on.
        self._in_processes = jobs >= _LONG_BATCH * threads and settings.memory is None
        self._in_processes &= resources.memory > 2 * threads * resources.taken
        self._share = resources.one_thread_of(processes=threads if self._in_processes else 1)
        self._pool = ThreadPoolExecutor(threads, "geoflood-job")
        self._opener = ThreadPoolExecutor(1, "geoflood-open")  # a server must not hold up Ctrl-C
        self._running: dict[Future[Summary], _Attempt] = {}
        self._too_large: list[_Attempt] = []  # small DEMs with large tables, to run again alone
        # The idle workers for small jobs: further processes, and None for this one.
        self._free: queue.SimpleQueue[Executor | None] = queue.SimpleQueue()
        self._free.put(None)

    def start(self, job: Job, reporter: Callable[[Job], Report]) -> Iterator[Summary]:
        """Start a job, and yield the summaries of those that had to end first."""
        opened = self._opener.submit(Opened.of, job, self._settings).result()
        if self._several and isinstance(opened.inputs, Exception):
            yield _Attempt(job, opened, self._settings).run(self._share)
            return
        if isinstance(opened.inputs, UsageError):  # the options do not suit the only DEM
            raise UsageError(f"{job.name}: {opened.inputs}")
        is_small = self._several and self._is_small(opened)
        yield from self._wait_until(self._resources.threads - 1 if is_small else 0)
        attempt = _Attempt(job, opened, self._settings, reporter(job))
        if is_small:
            self._running[self._pool.submit(self._run_small, attempt)] = attempt
        else:
            yield self._run_alone(attempt)

    def finish(self) -> Iterator[Summary]:
        """Yield the summaries of the remaining jobs."""
        yield from self._wait_until(0)
        yield from map(self._run_alone, self._too_large)

    def close(self) -> None:
        """Stop the threads and processes, and remove what a dead one has left."""
        self._pool.shutdown()
        self._opener.shutdown()
        end_processes()
        remove_abandoned(self._settings.out_dir)  # by a process that died

    def _is_small(self, opened: Opened) -> bool:
        assert not isinstance(opened.inputs, Exception)
        try:
            demand = opened.inputs.demand(self._settings)
        except GeofloodError:  # which the job itself will report
            return True
        return (
            is_local(self._resources.get)
            and demand.cells <= self._most_cells
            and self._share.budget(demand, self._settings.chunks) is not None
        )

    def _wait_until(self, at_most: int) -> Iterator[Summary]:
        while len(self._running) > at_most:
            for ended in wait(self._running, return_when=FIRST_COMPLETED).done:
                attempt = self._running.pop(ended)
                if isinstance(ended.exception(), ShareExceededError):
                    self._too_large.append(attempt)
                else:
                    yield ended.result()

    def _run_alone(self, attempt: _Attempt) -> Summary:
        summary = self._pool.submit(attempt.run, self._resources).result()
        if self._several:
            gc.collect()  # the next job counts on all the memory
        return summary

    def _run_small(self, attempt: _Attempt) -> Summary:
        if not self._in_processes:
            return attempt.run(self._share)
        try:
            process = self._free.get_nowait()
        except queue.Empty:
            process = start_worker(__name__)
        is_broken = False
        try:
            if process is None:
                return attempt.run(self._share)
            return process.submit(attempt._replace(report=_unreported).run, self._share).result()
        except BrokenExecutor:
            is_broken = True
            message = f"{attempt.job.name}: its process ended suddenly; run it again alone."
            return new_summary(attempt.job, self._settings) | {"error": message}
        finally:
            if not is_broken:
                self._free.put(process)
