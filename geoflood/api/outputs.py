"""The outputs of a `Drainage`, as properties. In their examples, `land` is that of `Drainage`."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import xarray as xr

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


class Outputs(ABC):
    """A property for each raster and table of `spec.outputs`."""

    @abstractmethod
    def _raster(self, name: str) -> xr.DataArray: ...

    @abstractmethod
    def _table(self, name: str) -> "GeoDataFrame": ...

    @property
    def filled(self) -> xr.DataArray:
        """The filled surface (depressionless DEM).

        Returns
        -------
        xarray.DataArray
            Levels, in the height unit.

        Examples
        --------
        >>> float(land.filled[2, 2])
        3.0
        """
        return self._raster("filled")

    @property
    def depth(self) -> xr.DataArray:
        """The water depth when every depression is full.

        Returns
        -------
        xarray.DataArray
            Depths, in the height unit.

        Examples
        --------
        >>> float(land.depth[2, 2])
        2.0
        """
        return self._raster("depth")

    @property
    def sinks(self) -> xr.DataArray:
        """The flow direction: the one neighbour that each cell drains to.

        Returns
        -------
        xarray.DataArray
            D8 codes, as from `find_sinks`.

        Examples
        --------
        >>> land.sinks.values[2].tolist()
        [1, 1, 4, 16, 16]
        """
        return self._raster("sinks")

    @property
    def drop_total(self) -> xr.DataArray:
        """The sum of each cell's drops to its lower neighbours, each raised to the exponent.

        Returns
        -------
        xarray.DataArray
            Totals, in the height unit to the exponent.

        Examples
        --------
        >>> float(land.drop_total[2, 1])
        4.0
        """
        return self._raster("drop_total")

    @property
    def weights(self) -> xr.DataArray:
        """The multiple-direction flow weights: each neighbour's share of a cell's flow.

        Returns
        -------
        xarray.DataArray
            Fractions from 0 to 1, with a first dimension ``direction``.

        Examples
        --------
        >>> float(land.weights.sel(direction="E")[2, 1])
        1.0
        """
        return self._raster("weights")

    @property
    def accumulation(self) -> xr.DataArray:
        """The flow accumulation along the weights.

        Returns
        -------
        xarray.DataArray
            Totals, in `accumulation_units` times `runoff`.

        Examples
        --------
        >>> round(float(land.accumulation[4, 2]))
        18
        """
        return self._raster("accumulation")

    @property
    def rain_depth(self) -> xr.DataArray:
        """The depth of the water that stands after each rain. It needs `rain`.

        Returns
        -------
        xarray.DataArray
            Depths in the height unit, with a first dimension ``rain`` that has the labels.

        Examples
        --------
        >>> round(float(land.rain_depth.sel(rain="50mm")[2, 2]), 2)
        0.75
        """
        return self._raster("rain_depth")

    @property
    def rain_flow(self) -> xr.DataArray:
        """The volume of water that runs over each cell during each rain. It needs `rain`.

        Returns
        -------
        xarray.DataArray
            Cubic metres, with a first dimension ``rain`` that has the labels.

        Examples
        --------
        >>> float(land.rain_flow.sel(rain="50mm")[2, 1])
        25.0
        """
        return self._raster("rain_flow")

    @property
    def puddles(self) -> "GeoDataFrame":
        """The depressions (puddles), with their outlines.

        Returns
        -------
        geopandas.GeoDataFrame
            The columns of `find_puddles`. With `rain`, also ``rain_to_fill_mm``, ``spills_to``,
            ``upstream_m2``, and the volumes and depth for each rain.

        Examples
        --------
        >>> land.puddles.volume_m3.tolist()
        [200.0]
        """
        return self._table("puddles")

    @property
    def stream_order(self) -> xr.DataArray:
        """The Strahler order of the streams.

        Returns
        -------
        xarray.DataArray
            Orders from 1, with 0 off the streams and 255 for nodata.

        Examples
        --------
        >>> land.stream_order.values[2].tolist()
        [0, 1, 2, 1, 0]
        """
        return self._raster("stream_order")

    @property
    def streams(self) -> "GeoDataFrame":
        """The stream reaches, as lines that point downstream.

        Returns
        -------
        geopandas.GeoDataFrame
            ``id``, ``next_id``, ``strahler``, ``length_m``, ``upstream_m2``, and ``top_level``
            and ``bottom_level`` in the height unit.

        Examples
        --------
        >>> land.streams.length_m.tolist()
        [10.0, 20.0, 10.0]
        """
        return self._table("streams")

    @property
    def catchment_ids(self) -> xr.DataArray:
        """The catchment (watershed) of each cell.

        Returns
        -------
        xarray.DataArray
            The ids of `catchments`, with 0 outside them and -1 for nodata.

        Examples
        --------
        >>> int(land.catchment_ids[0, 1])
        1
        """
        return self._raster("catchment_ids")

    @property
    def catchments(self) -> "GeoDataFrame":
        """The catchments (watersheds) of the outlets, with their outlines.

        Returns
        -------
        geopandas.GeoDataFrame
            ``id``, ``next_id``, ``area_m2``, ``upstream_m2``, ``outlet_x`` and ``outlet_y``.
            Points add ``moved_m`` and their own fields.

        Examples
        --------
        >>> land.catchments.area_m2.tolist()
        [1800.0]
        """
        return self._table("catchments")

    @property
    def hand(self) -> xr.DataArray:
        """The height above the nearest drainage (HAND).

        Returns
        -------
        xarray.DataArray
            Heights over the stream that each cell drains to, in the height unit.

        Examples
        --------
        >>> float(land.hand[1, 1])
        1.0
        """
        return self._raster("hand")

    @property
    def wetness(self) -> xr.DataArray:
        """The topographic wetness index (TWI).

        Returns
        -------
        xarray.DataArray
            The logarithm of the specific catchment area in metres over the slope.

        Examples
        --------
        >>> round(float(land.wetness[0, 1]), 1)
        3.5
        """
        return self._raster("wetness")

    @property
    def ground(self) -> xr.DataArray:
        """The ground after the corrections (conditioned DEM).

        Returns
        -------
        xarray.DataArray
            Heights, in the height unit.

        Examples
        --------
        >>> float(land.ground[2, 2])
        1.0
        """
        return self._raster("ground")

    @property
    def rain_to_wet(self) -> xr.DataArray:
        """The even net rain above which each cell's water is deeper than `wet_depth`.

        Returns
        -------
        xarray.DataArray
            Millimetres, with NaN where no rain does that. It needs no `rain`.

        Examples
        --------
        >>> round(float(land.rain_to_wet[2, 2]), 2)
        6.67
        """
        return self._raster("rain_to_wet")

    @property
    def ponds(self) -> "GeoDataFrame":
        """The connected water that stands after each rain, with its outlines. It needs `rain`.

        Returns
        -------
        geopandas.GeoDataFrame
            ``rain`` (the label), ``id``, ``puddle_id``, ``level`` and ``max_depth`` in the height
            unit, ``area_m2`` and ``volume_m3``.

        Examples
        --------
        >>> land.ponds[["rain", "level", "volume_m3"]].values.tolist()
        [['50mm', 1.75, 75.0]]
        """
        return self._table("ponds")

    @property
    def sea_to_wet(self) -> xr.DataArray:
        """The lowest sea level that reaches each cell. It needs `sea`.

        Returns
        -------
        xarray.DataArray
            Levels in the height unit, with NaN where the sea never comes.

        Examples
        --------
        >>> coast = geoflood.Drainage(land.ground, sea=(25, 5), surge=3.5)
        >>> coast.sea_to_wet.values[2].tolist()
        [9.0, 5.0, 3.0, 5.0, 9.0]
        """
        return self._raster("sea_to_wet")

    @property
    def surge_depth(self) -> xr.DataArray:
        """The water depth at each level of the sea. It needs `sea` and `surge`.

        Returns
        -------
        xarray.DataArray
            Depths in the height unit, with a first dimension ``surge`` that has the labels.

        Examples
        --------
        >>> coast = geoflood.Drainage(land.ground, sea=(25, 5), surge=3.5)
        >>> float(coast.surge_depth.sel(surge="3.5")[2, 2])
        2.5
        """
        return self._raster("surge_depth")

    @property
    def exposure(self) -> "GeoDataFrame":
        """The water that reaches each asset, with its own fields and shape. It needs `assets`.

        Returns
        -------
        geopandas.GeoDataFrame
            ``id``, ``ground_level``, ``max_depth``, ``rain_to_wet_mm`` and ``puddle_id``, and the
            depth, flow and wet length for each rain. With `sea`, also ``sea_to_wet`` and the
            depth for each surge.

        Examples
        --------
        >>> town = geoflood.Drainage(land.ground, rain=50, assets=(25, 25))
        >>> town.exposure.depth_50mm.tolist()
        [0.75]
        """
        return self._table("exposure")

    @property
    def earthworks(self) -> "GeoDataFrame":
        """The cut and fill of each earthwork, with its own fields and shape. It needs `earthworks`.

        Returns
        -------
        geopandas.GeoDataFrame
            ``id``, ``cut_m3``, ``fill_m3``, ``area_m2`` of the cells that it changed, and the
            numbers that it was built by.

        Examples
        --------
        >>> import geopandas, shapely
        >>> pit = geopandas.GeoDataFrame({"lower_by": [2]}, geometry=[shapely.Point(25, 25)])
        >>> geoflood.Drainage(land.ground, earthworks=pit).earthworks.cut_m3.tolist()
        [200.0]
        """
        return self._table("earthworks")

    @property
    def slope(self) -> xr.DataArray:
        """The slope of the ground, by Horn's formula.

        Returns
        -------
        xarray.DataArray
            Metres per metre.

        Examples
        --------
        >>> float(land.slope[3, 2])
        0.125
        """
        return self._raster("slope")

    @property
    def upstream_area(self) -> xr.DataArray:
        """The area that drains through each cell along the sinks, as the streams use it.

        Returns
        -------
        xarray.DataArray
            Square metres, with 0 in the sea.

        Examples
        --------
        >>> land.upstream_area.values[2].tolist()
        [100.0, 500.0, 1200.0, 500.0, 100.0]
        """
        return self._raster("upstream_area")

    @property
    def flow_length(self) -> xr.DataArray:
        """The length of each cell's flow path, along the sinks to its outlet.

        Returns
        -------
        xarray.DataArray
            Metres, with 0 in the sea.

        Examples
        --------
        >>> land.flow_length.values[2].tolist()
        [40.0, 30.0, 20.0, 30.0, 40.0]
        """
        return self._raster("flow_length")

    @property
    def catchment_parameters(self) -> "GeoDataFrame":
        """The catchments' parameters for a runoff model, with their longest flow paths as lines.

        Returns
        -------
        geopandas.GeoDataFrame
            ``id``, ``extent``, ``area_m2``, ``min_height``, ``mean_height`` and ``max_height`` in
            the height unit, ``mean_slope``, ``centroid_x``, ``centroid_y``, ``path_length_m``,
            ``path_slope``, ``path_slope_10_85`` and ``stream_length_m``. The ``extent`` is 'own'.
            Points and polygons add their fields, and a row 'whole' that includes all upstream.

        Examples
        --------
        >>> land.catchment_parameters[["path_length_m", "path_slope"]].round(2).values.tolist()
        [[50.0, 0.14]]
        """
        return self._table("catchment_parameters")
