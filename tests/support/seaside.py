"""A made-up town between hills and the sea, with a dike before its low land."""

import geopandas as gpd
import numpy as np
import shapely
from affine import Affine
from terrain import UTM, save

_WEST, _SOUTH, _CELL, _SHAPE = 500_000, 6_000_000, 2, (280, 360)


def save_seaside(folder):
    """Write seaside.tif, houses.gpkg and road.gpkg."""
    rng, (rows, columns) = np.random.default_rng(3), np.indices(_SHAPE)
    x, y = columns * _CELL, (_SHAPE[0] - rows) * _CELL
    inland = y - 110 - 25 * np.sin(x / 110)
    heights = np.interp(inland, (-140, 0, 120, 300, 480), (-4, 0.5, 1, 2.2, 5))
    heights += (inland > 15) * 1.5 * ((x - 360) / 360) ** 4
    for east, north, width, rise in rng.uniform((0, 230, 30, -1), (720, 560, 60, 1), (60, 4)):
        heights += rise * np.exp(-((x - east) ** 2 + (y - north) ** 2) / width**2)
    heights = np.maximum(
        heights, (2 + x / 400) * np.exp(-(((inland - 15) / 10) ** 2)) - (inland < 0) * 9
    )
    place = Affine(_CELL, 0, _WEST, 0, -_CELL, _SOUTH + _SHAPE[0] * _CELL)
    save(folder / "seaside.tif", heights.astype("f4"), transform=place)

    plots = np.mgrid[40:690:36, 190:520:42].reshape(2, -1).T
    plots = plots[rng.random(len(plots)) < 0.7] + (_WEST, _SOUTH)
    houses = shapely.box(*plots.T, *(plots + rng.uniform(10, 20, plots.shape)).T)
    road = shapely.linestrings(_WEST + np.array([5, 715]), _SOUTH + np.array([304, 304]))
    for name, shapes in (("houses", houses), ("road", [road])):
        gpd.GeoDataFrame(geometry=shapes, crs=UTM["crs"]).to_file(folder / f"{name}.gpkg")
