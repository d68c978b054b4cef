"""Terrain for the tests, as arrays and as files."""

import json
import re
import subprocess
import sys
from pathlib import Path

import dask.array as da
import numpy as np
import rasterio
import xarray as xr
from affine import Affine

ROOT = Path(__file__).parents[2]
JACKSBORO = ROOT / "data" / "jacksboro.tif"
UTM = {"crs": "EPSG:32633", "transform": Affine(10, 0, 500_000, 0, -10, 6_000_000)}
COMMAND = [sys.executable, "-m", "geoflood"]


def file_name(text):
    """On Windows, without the characters that it allows in none."""
    return re.sub(r'[<>:"\\|?*\x00-\x1f]', "", text) if sys.platform == "win32" else text


def grid(text, dtype=np.float32):
    """Rows from north to south, separated by slashes; a dot is nodata."""
    rows = [row.split() for row in text.split("/")]
    return np.array([[np.nan if v == "." else float(v) for v in row] for row in rows]).astype(dtype)


BOWL = grid("5 5 5 / 5 1 5 / 5 5 5")
FORK = grid("9 9 9 9 9 / 9 6 9 6 9 / 9 5 4 5 9 / 9 9 3 9 9 / 9 9 2 9 9")


def walled(row):
    """A row between two rows of 9."""
    return np.pad(grid(row), ((1, 1), (0, 0)), constant_values=9)


def hills(shape, seed=0):
    return np.random.default_rng(seed).integers(1, 10, shape).astype(np.float32)


def spiral(side, fall):
    """A channel between walls, from the centre out to the west border."""
    heights = np.full((side, side), 10_000, np.float32)
    row, column, step, length = 1, 0, (0, 1), 0

    def open_ahead():
        y, x = row + 2 * step[0], column + 2 * step[1]
        return 0 <= y < side and 0 <= x < side and heights[y, x] == 10_000

    while True:
        heights[row, column] = 1 + length * fall
        if not open_ahead():
            step = (step[1], -step[0])
            if not open_ahead():
                return heights
        row, column, length = row + step[0], column + step[1], length + 1


def random_terrain(seed):
    """One of several kinds of small, awkward terrain."""
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(5, 13, 2))
    match seed % 7:
        case 0:
            heights = hills(shape, seed)
        case 1:  # plateaus
            heights = np.kron(hills((4, 4), seed), np.ones((3, 3)))[: shape[0], : shape[1]]
        case 2:
            heights = spiral(shape[0] | 1, fall=rng.integers(-1, 2))
        case 3:
            heights = hills((1, shape[1]) if rng.random() < 0.5 else (shape[0], 1), seed)
        case 4:
            heights = rng.normal(3, 3, shape)
        case 5:  # wide flats
            heights = rng.choice([2, 2, 2, 3, 5], shape)
        case 6:  # a lake with an uneven bed
            heights = np.pad(hills(shape, seed)[2:, 2:], 1, constant_values=8)
    heights = heights.astype(rng.choice([np.float32, np.float64]))
    if rng.random() < 0.4:
        heights[rng.random(heights.shape) < 0.08] = np.nan
    return heights


def rimmed_terrain(seed):
    """Every other one lies inside a rim, so that many hollows share a puddle."""
    heights = random_terrain(seed // 2)
    if seed % 2:
        heights = np.pad(heights[:9, :9], 1, constant_values=[7, 11][seed % 4 // 2])
    return heights


def odd_side(seed):
    return [1, 2, 3, 3, 4, 5, 5, 7, 20][seed % 9]


def random_routing(seed):
    rng = np.random.default_rng([seed, 1])
    return {
        "connectivity": int(rng.choice([4, 8])),
        "boundary": str(rng.choice(["edge", "wrap"])),
        "sea_level": [None, None, 0, 3.1][rng.integers(4)],
    }


def in_chunks(array, chunks):
    return xr.DataArray(da.from_array(array, chunks), dims=("y", "x"))


def on_grid(array, dx=10, dy=-10, crs="EPSG:32633", corner=(500_000, 6_000_000)):
    import rioxarray  # noqa: F401

    rows, columns = (np.arange(length) + 0.5 for length in array.shape)
    coords = {"y": corner[1] + dy * rows, "x": corner[0] + dx * columns}
    return xr.DataArray(array, coords, ("y", "x")).rio.write_crs(crs)


def save(path, array, tags=None, scale=None, unit=None, mask=None, **profile):
    bands = array.reshape(-1, *array.shape[-2:])
    count, height, width = bands.shape
    size = {"count": count, "height": height, "width": width, "dtype": array.dtype}
    with rasterio.open(path, "w", **({"driver": "GTiff"} | UTM | size | profile)) as dataset:
        dataset.write(bands)
        dataset.update_tags(**tags or {})
        if scale:
            dataset.scales, dataset.offsets = [scale[0]], [scale[1]]
        if unit:
            dataset.units = [unit]
        if mask is not None:
            dataset.write_mask(mask)
    return path


def load(path):
    with rasterio.open(path) as dataset:
        return dataset.read(1) if dataset.count == 1 else dataset.read()


def jacksboro(shape=None):
    """The sample DEM, mirrored to any size."""
    heights = load(JACKSBORO).astype(np.float32)
    shape = shape or heights.shape
    padding = [(0, max(want - have, 0)) for want, have in zip(shape, heights.shape, strict=True)]
    return np.pad(heights, padding, "symmetric")[: shape[0], : shape[1]]


def listing(folder):
    """Every file below a folder, hidden ones too, with its content."""
    return {
        str(path.relative_to(folder)): path.is_file() and path.read_bytes()
        for path in Path(folder).rglob("*")
    }


def command(*arguments, **options):
    """Run geoflood as a process of its own."""
    line = [*COMMAND, *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, timeout=200, **options)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def assert_identical(one, other):
    """Bit for bit, but any NaN equals any other."""
    one, other = np.asarray(one), np.asarray(other)
    np.testing.assert_array_equal(one, other, strict=True)
    np.testing.assert_array_equal(np.signbit(one) & (one == 0), np.signbit(other) & (other == 0))


def assert_same_rasters(summary, other):
    assert summary["stats"].keys() == other["stats"].keys()
    figures = (np.array([*each["stats"].values()], float) for each in (summary, other))
    np.testing.assert_allclose(*figures, rtol=1e-9)
    for name, path in summary["outputs"].items():
        if name.startswith(("accumulation", "rain_", "wetness")):
            np.testing.assert_allclose(load(path), load(other["outputs"][name]), rtol=1e-6)
        elif path.endswith(".tif"):
            assert_identical(load(path), load(other["outputs"][name]))


PIT = np.full((5, 6), 55.5, np.float32)
PIT[2, 2] = 51.5
