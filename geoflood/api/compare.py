"""The function `compare`: what changed between two jobs."""

import os
from pathlib import Path
from typing import Any

from geoflood.api.files import PathLike
from geoflood.api.public import public
from geoflood.comparison.run import compare_jobs
from geoflood.comparison.summaries import summary_path
from geoflood.errors import UsageError, warn
from geoflood.spec.options import Settings


@public
def compare(
    before: PathLike | dict[str, Any],
    after: PathLike | dict[str, Any],
    out_dir: PathLike,
    *,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Compare two jobs on one grid and write what changed, as ``geoflood compare`` does.

    A cell or an asset is saved if it is wet before and not after, and harmed if it is the
    reverse. The wet depth, the height unit and the files' stem are those of `after`.

    Parameters
    ----------
    before : path or dict
        A job's summary file, a folder that holds just one, or the summary that `run` returned.
    after : path or dict
        The same for the job with the measure.
    out_dir : path
        The folder for the results. It is made if it does not exist.
    {options}

    Returns
    -------
    dict
        The summary, with ``differences`` (the options that differ), ``warnings``, ``outputs``
        (paths by name) and ``stats``.

    Examples
    --------
    >>> before = geoflood.run("data/jacksboro.tif", "before", outputs="depth")
    >>> after = geoflood.run("data/jacksboro.tif", "after", outputs="depth", breach="500m")
    >>> change = geoflood.compare(before, after, "change")
    >>> change["differences"], change["stats"]["stored_change_m3"] < 0
    ({'breach': {'before': None, 'after': 500}}, True)
    """
    settings = Settings(out_dir=out_dir, overwrite=overwrite)  # type: ignore[arg-type]
    jobs = _path_of("before", before), _path_of("after", after)
    summary = compare_jobs(*jobs, settings, lambda *_: None)
    for message in summary["warnings"]:
        warn(message)
    return summary


def _path_of(name: str, job: Any) -> Path:
    if isinstance(job, dict) and job.get("outputs") and "status" in job:
        return summary_path(job)
    if isinstance(job, str | os.PathLike) and job != "":
        return Path(job)
    raise UsageError(f"`{name}` must be a path, or the summary of a job that has succeeded.")
