"""The function `run`: one job from files to files, as the command runs it."""

from collections.abc import Iterable
from typing import Any

from geoflood.api.files import FeaturesLike, PathLike, path_list
from geoflood.api.public import public
from geoflood.errors import UsageError, warn
from geoflood.job.discovery import find_jobs
from geoflood.job.resources import acquire
from geoflood.job.single import run_job
from geoflood.job.summary import new_summary
from geoflood.spec.options import Settings


@public
def run(
    source: PathLike | Iterable[PathLike],
    out_dir: PathLike,
    *,
    outputs: str | Iterable[str] | None = None,
    connectivity: int = 4,
    boundary: str = "edge",
    exponent: float = 2,
    distance: str = "ground",
    sea_level: float | None = None,
    route_flats: bool = True,
    rain: float | PathLike | Iterable[float | PathLike] | None = None,
    loss: float | FeaturesLike = 0,
    runoff: float | FeaturesLike | None = None,
    accumulation_units: str = "cells",
    z_unit: str | None = None,
    stream_area: str | float | None = None,
    outlets: FeaturesLike | None = None,
    snap: str | float | None = None,
    min_depth: float = 0,
    min_area: float = 0,
    fill_voids: bool = False,
    dry_voids: bool = False,
    walls: FeaturesLike | None = None,
    wall_height: float | None = None,
    culverts: FeaturesLike | None = None,
    earthworks: FeaturesLike | None = None,
    breach: str | float | None = None,
    breach_depth: float | None = None,
    drains: FeaturesLike | None = None,
    closed: bool = False,
    curve_number: float | FeaturesLike | None = None,
    sea: FeaturesLike | None = None,
    surge: float | Iterable[float] | None = None,
    assets: FeaturesLike | None = None,
    buffer: str | float | None = None,
    wet_depth: float | None = None,
    clip: FeaturesLike | None = None,
    resample: bool = False,
    crs: Any = None,
    cell_size: float | None = None,
    z_scale: float = 1,
    band: int | str | None = None,
    nodata: float | None = None,
    mosaic: str | None = None,
    overwrite: bool = False,
    skip_existing: bool = False,
    compress: str = "deflate",
    overviews: bool = True,
    chunks: int | None = None,
    threads: int | None = None,
    memory: str | int | None = None,
    scratch: PathLike | None = None,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Process one DEM and write its results, as the command ``geoflood run`` does.

    Features are given as for `Drainage`, and a raster as a path. After an error, `out_dir`
    is as it was.

    Parameters
    ----------
    source : path or list of paths
        A file or a URL. With `mosaic`, the tiles of one surface.
    out_dir : path
        The folder for the results. It is made if it does not exist.
    {options}

    Returns
    -------
    dict
        The summary, with ``status``, ``outputs`` (paths by name), ``stats`` and ``warnings``.

    Examples
    --------
    >>> summary = geoflood.run("data/jacksboro.tif", "results", connectivity=8, rain=80)
    >>> summary["status"], summary["stats"]["puddles_found"]
    ('ok', 988)
    """
    options = dict(locals())
    paths = path_list(options.pop("source"))
    settings = Settings(**options)
    job, *others = find_jobs(paths, settings)
    if others:
        raise UsageError(
            f"`source` names {len(others) + 1} DEMs; call run for each, or give mosaic=NAME if "
            "they are tiles of one surface."
        )
    with acquire(settings) as resources:
        summary = run_job(job, settings, resources, new_summary(job, settings), lambda *_: None)
    for message in summary["warnings"]:
        warn(f"{job.name}: {message}")
    return summary
