"""The class `Drainage`: one DEM, its options and its results."""

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
import xarray as xr

from geoflood.api.analysis import AmountOrRaster, ArrayAnalysis, RainLike
from geoflood.api.files import FeaturesLike, PathLike
from geoflood.api.outputs import Outputs
from geoflood.api.public import public, with_option_docs
from geoflood.errors import collecting_warnings, warn
from geoflood.io.arrays.raster import RasterLike
from geoflood.job.discovery import Job
from geoflood.job.single import write_job
from geoflood.job.summary import new_summary, stamp_inputs
from geoflood.maps.choice import drawn_outputs, topic_to_plot, topics_of
from geoflood.maps.orientation import crs_caption
from geoflood.maps.scenes import collect_preview
from geoflood.spec import values
from geoflood.spec.addresses import Address
from geoflood.spec.filenames import stem_of
from geoflood.spec.options import Model, Settings
from geoflood.spec.outputs import (
    choose_outputs,
    extras_among,
    parse_outputs,
    unused_options,
    with_companions,
)
from geoflood.spec.units import Measure

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from matplotlib.axes import Axes

    from geoflood.report.rendering import MapFrame

R = TypeVar("R")


@with_option_docs
class Drainage(Outputs):
    """Where rain stands and runs on one DEM: depressions, flow, streams and catchments.

    Each result is a property, which is computed on first use and kept. Rasters, such as
    `depth`, are DataArrays. Tables, such as `puddles` and `exposure`, are
    GeoDataFrames. `plot` draws a map, `explore` shows one in a notebook, and `write` saves the
    results for a GIS.

    Below, a *raster* is a path, a URL or an array on the DEM's grid. *Features* are a vector
    file, a GeoDataFrame, a GeoSeries, shapely geometries, or a list of these. Their paths may
    end in keys, as in ``"houses.shp|height=HOEHE"`` or ``"radar.nc|band=sum"``: layername,
    height, area_km2, band, nodata, crs and encoding. The *height unit* is the DEM's own: see
    `z_unit`.

    Parameters
    ----------
    dem : path, list of paths, xarray.DataArray or array_like
        A file or a URL, the tiles of one surface, or heights with NaN for nodata.
    {options}

    Examples
    --------
    A valley of 10 m cells with a pit in the middle, after 50 mm of rain:

    >>> dem = [
    ...     [9, 9, 9, 9, 9],
    ...     [9, 6, 9, 6, 9],
    ...     [9, 5, 1, 5, 9],
    ...     [9, 9, 3, 9, 9],
    ...     [9, 9, 2, 9, 9],
    ... ]
    >>> land = geoflood.Drainage(dem, crs=25832, cell_size=10, rain=50, stream_area="4cells")
    >>> land.puddles[["volume_m3", "water_50mm_m3"]]
       volume_m3  water_50mm_m3
    0      200.0           75.0
    """

    @public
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
        loss: AmountOrRaster | FeaturesLike = 0,
        runoff: AmountOrRaster | FeaturesLike | None = None,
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
        curve_number: AmountOrRaster | FeaturesLike | None = None,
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
    @public
    def stats(self) -> dict[str, float | None]:
        """The summary's statistics, for the results that have been asked for so far.

        Returns
        -------
        dict
            Numbers whose names end in their unit, such as ``volume_m3``.

        Examples
        --------
        >>> land.depth.shape, land.stats["volume_m3"]
        ((5, 5), 200.0)
        """
        return self._working(partial(self._analysis.stats, self._done)) if self._done else {}

    @public
    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        rain: str | float | None = None,
        surge: str | float | None = None,
        output: str | None = None,
    ) -> "Axes":
        """Draw a map of the water over a hillshade, in the DEM's coordinates.

        It has the assets too, if there are any, and the streams, catchments and ponds, if they
        were asked for. With a sea and no rain, the map is by default that of the sea.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default new ones.
        rain : str or float, optional
            The rain to draw: its label, or its amount in mm. By default the last.
        surge : str or float, optional
            The sea level to draw in the place of a rain: its label, or its height.
        output : str, optional
            The result to draw: 'rain_to_wet' or 'sea_to_wet'; or 'rain_depth' or 'surge_depth',
            for the last rain or level; or 'depth', for endless rain.

        Returns
        -------
        matplotlib.axes.Axes
            The axes, on which more can be drawn.

        Examples
        --------
        >>> land.plot(rain=50).get_title("left")
        'Rain 50mm: 75 m³ stored, 4 neighbours'
        >>> land.plot(output="rain_to_wet").get_title("left")
        'The rain that leaves over 0.1 m of water'
        >>> shore = geoflood.Drainage([[0, 1, 3, 1]], crs=25832, cell_size=10, sea="5,5", surge=2)
        >>> shore.plot(surge=2).get_title("left")
        'Sea level 2 m: 100 m² of land flooded'
        """
        from geoflood.maps.plot import plot

        topic = topic_to_plot(self._model, output, rain, surge)
        if (drawn := drawn_outputs(self._done, self._model, topic.output)) not in self._results:
            topics = topics_of(topic.output, self._model)
            collect = partial(collect_preview, self._analysis, drawn, topics)
            self._results[drawn] = self._working(collect)
            self._done.update(drawn)
        return plot(self._results[drawn], topic, ax)

    @public
    def explore(self) -> "MapFrame":
        """Show the report's map in a notebook: to pan and zoom, with a slider for the rain or sea.

        It has what the options ask for, and the streams, catchments and puddles, if they were
        asked for. It needs no network, and stays in the notebook when that is saved.

        Returns
        -------
        object
            The map, which shows as a cell's last value, or through IPython's `display`.

        Examples
        --------
        >>> land.explore()
        <geoflood map, which a notebook shows>
        """
        from geoflood.report.job_report import OF_DRAINAGE, collect_report
        from geoflood.report.rendering import MapFrame, fitted

        outputs = {*self._done, "report"}
        if self._model.has("inland") and not OF_DRAINAGE & {*with_companions(outputs, self._model)}:
            outputs.add("rain_to_wet")
        stats = self._working(partial(self._analysis.stats, outputs))
        collect = partial(collect_report, self._analysis, "Map", outputs, stats)
        return MapFrame(*self._working(partial(fitted, collect)))

    @public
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
        """Write the results as GeoTIFFs and GeoPackages, with styles for QGIS, as `run` does.

        With an array or geometries among the inputs, `skip_existing` always writes, as
        nothing tells whether they have changed.

        Parameters
        ----------
        out_dir : path
            The folder for the results. It is made if it does not exist.
        name : str, optional
            The start of the files' names. By default the stem of the DEM's file, else 'dem'.
        {options}

        Returns
        -------
        dict
            The summary, as from `run`.

        Examples
        --------
        >>> list(land.write("valley", outputs="rain_depth,streams")["outputs"])
        ['rain_depth_50mm', 'streams']
        """
        paths = tuple(source.path for source in self._sources)
        stem = stem_of(paths[0].absolute().name) if len(paths) == 1 else "dem"
        stem = stem if name is None else values.FILE_NAME.checked("name", name)
        outputs = outputs if outputs is None else parse_outputs(outputs)
        extras, outputs = extras_among(outputs, self._model), choose_outputs(outputs, self._model)
        idle = unused_options(outputs, self._model)
        settings = Settings(
            **{option: value for option, value in vars(self._model).items() if option not in idle},
            out_dir=values.FOLDER.checked("output folder", out_dir),
            outputs=outputs,
            extras=extras,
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
        work = partial(write_job, stem, settings, summary, self._sources, lambda *_: analysed)
        summary = copy.deepcopy(self._working(work))
        if summary["status"] == "ok":
            outputs = summary["options"]["outputs"]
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

    def _repr_html_(self) -> str:
        from geoflood.report.rendering import summary_table

        grid, model = self._analysis.grid, self._model
        rows = [("cells", "{:,} × {:,}".format(*grid.shape)), ("CRS", crs_caption(grid))]
        chosen = {name: _in_brief(value) for name, value in vars(model).items() if model.has(name)}
        rows += [
            (name, "given" if value == "..." else str(value)) for name, value in chosen.items()
        ]
        rows.append(("results so far", ", ".join(sorted(self._done)) or "none"))
        return summary_table(rows + [("warning", message) for message in self._warnings])

    def _raster(self, name: str) -> xr.DataArray:
        return self._result(name, self._compute_raster)

    def _table(self, name: str) -> "GeoDataFrame":
        return self._result(name, self._compute_table)

    @public
    def _result(self, name: str, compute: Callable[[str], R]) -> R:
        if name not in self._results:
            choose_outputs([name], self._model)  # refuses one that lacks its option
            self._results[name] = self._working(partial(compute, name))
            self._done.add(name)
            if name == "catchment_ids" and self._model.has("points"):
                self._done.add("catchments")  # which were measured for their warnings
        return cast(R, self._results[name])

    def _compute_raster(self, name: str) -> xr.DataArray:
        raster = self._arrays.raster(name)
        _ = self._analysis.fill.totals  # warns of undeclared nodata
        return raster

    def _compute_table(self, name: str) -> "GeoDataFrame":
        from geoflood.io.arrays.tables import data_frame

        self._analysis.stats([name])  # warns of all that makes its numbers uncertain
        table, shapes = self._analysis.layer(name).whole()
        return data_frame(table, shapes, self._analysis.grid)

    def _working(self, work: Callable[[], R]) -> R:
        """Call `work`, give each new warning once, and keep it for the summaries."""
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
    """Copy the arrays in an argument, so that later changes by the caller do not affect results."""
    if isinstance(value, dict):
        return {key: _snapshot(each) for key, each in value.items()}
    if isinstance(value, Iterator | list | tuple):
        return list(map(_snapshot, value))
    return value.copy() if isinstance(value, np.ndarray | xr.DataArray) else value
