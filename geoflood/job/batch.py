"""Many jobs: small ones side by side, large ones alone, and no failure stops the rest."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress

from geoflood.errors import GeofloodError, UsageError, first_cause
from geoflood.io.mosaic import Mosaic
from geoflood.job.inputs import Job
from geoflood.job.one import run_job
from geoflood.job.resources import Resources, acquire, demand_of
from geoflood.job.settings import Settings
from geoflood.job.summary import Summary, new_summary
from geoflood.tiles.layout import DEFAULT_SIDE
from geoflood.tiles.workspace import Report, is_local

# With fewer chunks than this for each thread, a job alone would leave threads idle.
_FEW_CHUNKS = 2


def run_batch(
    jobs: list[Job], settings: Settings, reporter: Callable[[Job], Report]
) -> Iterator[Summary]:
    """Yields each summary as its job ends. No job runs on the caller's thread."""
    try:
        with acquire(settings) as resources:
            yield from _schedule(jobs, settings, resources, reporter)
    except UsageError:
        raise
    except GeofloodError as error:  # no cluster
        for job in jobs:
            yield new_summary(job, settings) | {"error": f"{job.name}: {error}"}


def _schedule(
    jobs: list[Job], settings: Settings, resources: Resources, reporter: Callable[[Job], Report]
) -> Iterator[Summary]:
    running: set[Future[Summary]] = set()

    def wait_until(at_most: int) -> Iterator[Summary]:
        while len(running) > at_most:
            for ended in wait(running, return_when=FIRST_COMPLETED).done:
                running.remove(ended)
                yield ended.result()

    with ThreadPoolExecutor(resources.threads, "geoflood-job") as pool:
        for job in jobs:
            small = len(jobs) > 1 and _is_small(job, settings, resources)
            yield from wait_until(resources.threads - 1 if small else 0)
            share = resources.one_thread_of() if small else resources
            running.add(pool.submit(_attempt, job, settings, share, reporter(job)))
            if not small:
                yield from wait_until(0)
        yield from wait_until(0)


def _is_small(job: Job, settings: Settings, resources: Resources) -> bool:
    with suppress(Exception):  # the job itself will report it
        demand = demand_of(Mosaic.inspect(job.paths, settings.band), settings)
        return (
            is_local(resources.get)
            and demand.cells <= _FEW_CHUNKS * resources.threads * DEFAULT_SIDE**2
            and resources.one_thread_of().budget(demand, settings.chunks) is not None
        )
    return False


def _attempt(job: Job, settings: Settings, resources: Resources, report: Report) -> Summary:
    summary = new_summary(job, settings)
    try:
        return run_job(job, settings, resources, summary, report)
    except GeofloodError as error:
        return summary | {"error": str(error)}
    except Exception as error:
        cause = f"{type(error).__name__}: {first_cause(error)}"
        sentence = f"{job.name} failed unexpectedly ({cause}); geoflood.run gives the traceback."
        return summary | {"error": sentence}
