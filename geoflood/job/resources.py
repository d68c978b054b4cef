"""The threads, memory and disk space of a run, and each job's share of them."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import dask.local

from geoflood.chunks.machine import MB, resident_memory, usable_cores, usable_memory
from geoflood.chunks.workspace import Allowance, Report, Workspace, configured_scheduler, is_local
from geoflood.errors import LimitError
from geoflood.georef.grid import Grid
from geoflood.io.write.staging import remove_abandoned
from geoflood.job.budget import (
    GROWTH,
    LIBRARIES,
    Budget,
    Demand,
    cap_of,
    plan,
    require_memory_to_breach,
    too_small,
)
from geoflood.spec.options import Settings

_DEFAULT_SHARE_OF_MEMORY = 0.75
_BEST_COMPRESSION = 200


@dataclass(frozen=True)
class Resources:
    """The scheduler, threads and memory that jobs may use."""

    get: Callable[..., Any]
    threads: int
    memory: int
    taken: int  # the part of the memory that is not a job's to use
    is_shared: bool = False  # whether other jobs run in the same process

    def one_thread_of(self, processes: int) -> "Resources":
        """Return the share of one of several jobs that run side by side."""
        memory = self.taken + (self.memory - processes * self.taken) // self.threads
        return replace(self, get=dask.local.get_sync, threads=1, memory=memory, is_shared=True)

    def budget(self, demand: Demand, side: int | None) -> Budget | None:
        """Return the fastest budget that fits, or None."""
        return plan(demand, self.memory - self.taken, side, self.threads)

    def require_budget(self, demand: Demand, grid: Grid, side: int | None) -> Budget:
        """Return the fastest budget that fits, or raise an error that says what would."""
        require_memory_to_breach(demand, grid, self.memory - self.taken, side)
        budget = self.budget(demand, side)
        if budget is None:
            raise too_small(demand, self.memory, self.taken, side)
        return budget

    def workspace(self, demand: Demand, budget: Budget, scratch: Path, report: Report) -> Workspace:
        """Return the workspace of a job with this budget."""
        allowance = Allowance(budget.stored) if is_local(self.get) else None
        cap = None if self.is_shared else cap_of(demand, budget, self.memory)
        limits = budget.stored // 2, cap, self.is_shared
        return Workspace(self.get, budget.threads, allowance, scratch, report, *limits)


@contextmanager
def acquire(settings: Settings) -> Iterator[Resources]:
    """Yield a run's resources, connected to its cluster if it has one."""
    taken = max(LIBRARIES, resident_memory() + GROWTH)
    memory = settings.memory or taken + int((usable_memory() - taken) * _DEFAULT_SHARE_OF_MEMORY)
    for folder in filter(None, (settings.out_dir, settings.scratch)):
        remove_abandoned(folder)
    with ExitStack() as stack:
        get = configured_scheduler()
        if settings.scheduler:
            from geoflood.job.cluster import connect

            get = stack.enter_context(connect(settings.scheduler)).get
        yield Resources(get, settings.threads or usable_cores(), memory, taken)


def require_disk_space(demand: Demand, stored: int, settings: Settings) -> None:
    """Raise an error if the files cannot fit on the disk, even on the easiest terrain."""
    outputs = demand.uncompressed_rasters() * (4 if settings.overviews else 3) // 3
    if settings.compress != "none":
        outputs //= _BEST_COMPRESSION
    needs = [(settings.out_dir, outputs)]
    needs.append((settings.scratch or settings.out_dir, max(demand.least_scratch() - stored, 0)))
    for folder, _ in needs:
        needed = sum(size for other, size in needs if other.stat().st_dev == folder.stat().st_dev)
        free = shutil.disk_usage(folder).free
        if needed > free:
            raise LimitError(
                f"{demand.shape[0]:,} × {demand.shape[1]:,} cells need at least "
                f"{needed / MB:,.0f} MB of disk space in {folder}, which has {free / MB:,.0f} MB "
                "free; make room, or give --out-dir or --scratch a folder on a larger disk."
            )
