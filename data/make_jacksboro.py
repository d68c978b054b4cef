"""Write jacksboro.tif from matplotlib's sample data."""

from pathlib import Path

import rasterio
from affine import Affine
from matplotlib import cbook

CELL = 1 / 1200

elevation = cbook.get_sample_data("jacksboro_fault_dem.npz")["elevation"]
with rasterio.open(
    Path(__file__).with_name("jacksboro.tif"),
    "w",
    driver="GTiff",
    height=elevation.shape[0],
    width=elevation.shape[1],
    count=1,
    dtype=elevation.dtype,
    crs="EPSG:4326",
    transform=Affine(CELL, 0, -84.41375, 0, -CELL, 36.44625),
    compress="deflate",
    predictor=2,
) as dataset:
    dataset.write(elevation, 1)
    dataset.units = ("m",)
