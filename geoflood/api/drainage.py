"""One object that holds a DEM, its options and whatever has been worked out from them."""

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import xarray as xr

from geoflood.api.analysis import AmountOrRaster, ArrayAnalysis, RainLike
from geoflood.api.files import FeaturesLike, PathLike
from geoflood.errors import UsageError, collecting_warnings, warn
from geoflood.io.arrays.raster import RasterLike
from geoflood.job.discovery import Job
from geoflood.job.single import write_job
from geoflood.job.summary import new_summary, stamp_inputs
from geoflood.maps.scenes import collect_preview, drawn_outputs
from geoflood.spec import values
from geoflood.spec.addresses import Address
from geoflood.spec.filenames import stem_of
from geoflood.spec.options import Model, Settings
from geoflood.spec.outputs import OUTPUTS, Picture, Raster, choose_outputs, unused_options
from geoflood.spec.rain_amounts import label_of
from geoflood.spec.units import Measure

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from matplotlib.axes import Axes

R = TypeVar("R")


class Drainage:
    """Where rain stands and runs on one DEM. Each result is worked out on first use, and once.

    `dem` is a file, a list of tiles of one surface, or an array. The keywords are the options of
    `run` that shape results, and a further raster may be a file or an array too. Each raster output
    is an attribute that holds a DataArray, and each table one that holds a GeoDataFrame.
    """

    def __init__(
        self,
        dem: RasterLike | PathLike | Iterable[PathLike],
        *,
        connectivity: int = 4,
        boundary: str = "edge",
        exponent: float = 2,
        distance: str = "ground",
        sea_level: float | None = None,
        route_flats: bool = True,
        rain: RainLike | None = None,
        loss: AmountOrRaster = 0,
        runoff: AmountOrRaster | None = None,
        accumulation_units: str = "cells",
        z_unit: str | None = None,
        stream_area: str | float | None = None,
        outlets: FeaturesLike | None = None,
        snap: str | float | None = None,
        min_depth: float = 0,
        min_area: float = 0,
        fill_voids: bool = False,
        walls: FeaturesLike | None = None,
        wall_height: float | None = None,
        culverts: FeaturesLike | None = None,
        breach: str | float | None = None,
        breach_depth: float | None = None,
        drains: FeaturesLike | None = None,
        closed: bool = False,
        clip: FeaturesLike | None = None,
        resample: bool = False,
        crs: Any = None,
        cell_size: float | None = None,
        z_scale: float = 1,
        band: int | str | None = None,
        nodata: float | None = None,
    ) -> None:
        arguments = {name: _snapshot(value) for name, value in locals().items()}
        self._model = Model.among(arguments)
        self._warnings: list[str] = []
        possible = choose_outputs("all", self._model)
        self._arrays = self._working(
            partial(ArrayAnalysis, arguments["dem"], self._model, possible)
        )
        self._analysis, self._sources = self._arrays.analysis, self._arrays.inputs.dem_sources
        # Now, as a file may change between its reading and `write`.
        self._inputs = stamp_inputs(self._arrays.inputs)
        self._results: dict[Any, Any] = {}
        self._done: set[str] = set()  # the outputs that `stats` covers

    @property
    def stats(self) -> dict[str, float | None]:
        """The summary's figures, for what has been worked out so far."""
        return self._working(partial(self._analysis.stats, self._done)) if self._done else {}

    def plot(self, ax: "Axes | None" = None, *, rain: str | float | None = None) -> "Axes":
        """Draw the preview's map, in the DEM's coordinates, on these axes or on new ones.

        `rain` picks one of the rains by its label or its amount. By default it is the last.
        """
        from geoflood.maps.plot import plot

        labels = list(self._model.rain or [""])
        label = labels[-1] if rain is None else rain if isinstance(rain, str) else label_of(rain)
        if label not in labels:
            known = ", ".join(labels) or "none; pass rain= to Drainage"
            raise UsageError(f"There is no rain {label}; the rains are {known}.")
        if (drawn := drawn_outputs(self._done, self._model)) not in self._results:
            self._results[drawn] = self._working(partial(collect_preview, self._analysis, drawn))
            self._done.update(drawn)
        return plot(self._results[drawn], label, ax)

    def write(
        self,
        out_dir: PathLike,
        *,
        name: str | None = None,
        outputs: str | Iterable[str] | None = None,
        overwrite: bool = False,
        skip_existing: bool = False,
        compress: str = "deflate",
        overviews: bool = True,
    ) -> dict[str, Any]:
        """Write the files of `run`, and return the summary.

        `name` starts their names. It is the stem of the DEM's file by default, or else "dem".
        Nothing tells whether an array has changed, so with one, `skip_existing` always writes.
        """
        paths = tuple(source.path for source in self._sources)
        stem = stem_of(paths[0].absolute().name) if len(paths) == 1 else "dem"
        stem = stem if name is None else values.FILE_NAME.checked("name", name)
        outputs = choose_outputs(outputs, self._model)
        idle = unused_options(outputs, self._model)
        settings = Settings(
            **{option: value for option, value in vars(self._model).items() if option not in idle},
            out_dir=values.FOLDER.checked("output folder", out_dir),
            outputs=outputs,
            mosaic=stem if len(paths) > 1 else None,
            overwrite=overwrite,
            skip_existing=skip_existing,
            compress=compress,
            overviews=overviews,
        )
        if skip_existing and not paths:
            settings = replace(settings, skip_existing=False, overwrite=True)
        summary = new_summary(
            Job(str(paths[0]) if len(paths) == 1 else stem, stem, paths), settings
        )
        summary |= {"inputs": self._inputs, "warnings": self._warnings}
        analysed = nullcontext(self._analysis)
        work = partial(write_job, stem, settings, summary, self._sources, lambda _: analysed)
        summary = copy.deepcopy(self._working(work))
        if summary["status"] == "ok":
            self._done.update(outputs, drawn_outputs(outputs, settings) * ("preview" in outputs))
        return summary

    def __repr__(self) -> str:
        chosen = [
            f", {name}={_in_brief(value)}"
            for name, value in vars(self._model).items()
            if self._model.has(name)
        ]
        return "<geoflood.Drainage of {:,} × {:,} cells{}>".format(
            *self._analysis.grid.shape, "".join(chosen)
        )

    if TYPE_CHECKING:

        def __getattr__(self, output: str) -> Any: ...

    def _result(self, name: str) -> Any:
        if name not in self._results:
            choose_outputs([name], self._model)  # refuses one that lacks its option
            make = self._raster if isinstance(OUTPUTS[name], Raster) else self._table
            self._results[name] = self._working(partial(make, name))
            self._done.add(name)
        return self._results[name]

    def _raster(self, name: str) -> xr.DataArray:
        raster = self._arrays.raster(name)
        _ = self._analysis.fill.totals  # warns of undeclared nodata
        return raster

    def _table(self, name: str) -> "GeoDataFrame":
        from geopandas import GeoDataFrame

        self._analysis.stats([name])  # warns of all that makes its figures doubtful
        table, shapes = self._analysis.layer(name).whole()
        return GeoDataFrame(table, geometry=shapes, crs=self._analysis.grid.projection)

    def _working(self, work: Callable[[], R]) -> R:
        """Pass each warning on once, and keep it for the summaries."""
        known = len(self._warnings)
        try:
            with collecting_warnings(self._warnings):
                return work()
        finally:
            for message in self._warnings[known:]:
                warn(message)


def _in_brief(value: Any) -> object:
    if isinstance(value, dict):
        return ",".join(value)
    return value if isinstance(value, str | float | int | Address | Measure) else "..."


def _snapshot(value: Any) -> Any:
    """Results come later, and must not see what the caller does to an array in the meantime."""
    if isinstance(value, dict):
        return {key: _snapshot(each) for key, each in value.items()}
    if isinstance(value, Iterator | list | tuple):
        return list(map(_snapshot, value))
    return value.copy() if isinstance(value, np.ndarray | xr.DataArray) else value


for _name, _row in OUTPUTS.items():
    if not isinstance(_row, Picture):
        setattr(Drainage, _name, property(partial(Drainage._result, name=_name), doc=_row.title))
