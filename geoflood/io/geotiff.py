"""Stream a dask array into a tiled GeoTIFF. One writer, in this process, has the file."""

import errno
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import rasterio
from rasterio.enums import Resampling
from rasterio.windows import Window

from geoflood.errors import writing
from geoflood.grid import Array, Grid
from geoflood.io.gdal import GDAL_ERRORS, open_dataset, small_block_cache
from geoflood.io.statistics import Statistics
from geoflood.tiles.layout import BLOCK_SIDE, Index, Layout
from geoflood.tiles.sweep import stream
from geoflood.tiles.workspace import current_workspace
from geoflood.version import __version__

VERSION_TAG = "geoflood_version"


@dataclass(frozen=True)
class Format:
    """How a raster is described and stored."""

    labels: Sequence[str]
    unit: str | None
    nodata: float | None
    tags: Mapping[str, object]
    compress: str
    resampling: str | None
    """How overviews are made; None for no overviews."""
    smooth: bool


def write_geotiff(
    array: da.Array, grid: Grid, path: Path, form: Format, *, name: str
) -> list[Statistics]:
    """Write a 2-D array, or one with bands in front. `name` is what messages call the file."""
    array = _in_whole_blocks(array)
    layout, workspace = Layout.of(array), current_workspace()
    bands = math.prod(array.shape[:-2])
    statistics = [Statistics()] * bands
    profile = _profile(grid, bands, array.dtype, form, workspace.threads)
    measure = partial(_measure, form.nodata)
    with writing(name, *GDAL_ERRORS), small_block_cache(), _writer(path, profile) as submit:
        for batch in stream(f"Writing {Path(name).name}", measure, array, workspace.threads):
            submit(partial(_write_chunks, layout, {i: chunk for i, (chunk, _) in batch.items()}))
            for _, found in batch.values():
                statistics = list(map(Statistics.merged, statistics, found))
        submit(partial(_describe, grid, form, statistics))
        submit(partial(_add_overviews, form, workspace.threads))
    with writing(name, *GDAL_ERRORS):
        _require_whole(path, len(_overview_factors(grid.shape, form)))
    return statistics


@contextmanager
def _writer(path: Path, profile: dict[str, Any]) -> Iterator[Callable[[Callable[..., None]], None]]:
    """Yields a way to work on the dataset on its own thread, one call behind the caller.

    So chunks are computed while others are compressed, and no long GDAL call holds off Ctrl-C.
    """
    thread = ThreadPoolExecutor(1, "geoflood-writer")
    opened = thread.submit(open_dataset, path, "w", **profile)
    last: Future[Any] = opened

    def submit(work: Callable[..., None]) -> None:
        nonlocal last
        last.result()
        last = thread.submit(_with_gdal_quiet, work, opened.result())

    try:
        yield submit
        submit(_close)
        last.result()
    except BaseException as error:
        thread.submit(lambda: _with_gdal_quiet(_close, opened.result()))
        thread.shutdown(wait=isinstance(error, Exception))
        if isinstance(error, GDAL_ERRORS):
            _ask_the_system(path)
        raise
    thread.shutdown()


def _with_gdal_quiet(work: Callable[..., None], dataset: Any) -> None:
    with rasterio.Env():  # or GDAL prints its errors itself
        work(dataset)


def _close(dataset: Any) -> None:
    dataset.close()


def _in_whole_blocks(array: da.Array) -> da.Array:
    """A compressed block that is written in parts is stored again for each part."""
    chunks: list[Any] = [-1] * (array.ndim - 2)
    for sizes in array.chunks[-2:]:
        aligned = not any(size % BLOCK_SIDE for size in sizes[:-1]) and all(sizes)
        chunks.append(sizes if aligned else BLOCK_SIDE * max(round(max(sizes) / BLOCK_SIDE), 1))
    aligned_array: da.Array = array.rechunk(tuple(chunks))
    return aligned_array


def _profile(
    grid: Grid, bands: int, dtype: np.dtype[Any], form: Format, threads: int
) -> dict[str, Any]:
    profile = {
        "driver": "GTiff",
        "height": grid.shape[0],
        "width": grid.shape[1],
        "count": bands,
        "dtype": dtype,
        "nodata": form.nodata,
        "tiled": True,
        "blockxsize": BLOCK_SIDE,
        "blockysize": BLOCK_SIDE,
        "interleave": "band",
        "photometric": "minisblack",
        "bigtiff": "if_safer",
    }
    if grid.georeferenced:
        profile |= {"crs": grid.crs, "transform": grid.transform}
    if form.compress != "none":
        # Level 1 takes half the time of the default, for nearly the same size.
        level = "zlevel" if form.compress == "deflate" else "zstd_level"
        profile |= {"compress": form.compress, level: 1, "num_threads": threads}
        if form.smooth:
            profile["predictor"] = 3 if dtype.kind == "f" else 2
    return profile


def _measure(nodata: float | None, index: Index, chunk: Array) -> tuple[Array, list[Statistics]]:
    bands = chunk.reshape(-1, *chunk.shape[-2:])
    return bands, [Statistics.of(band, nodata) for band in bands]


def _write_chunks(layout: Layout, chunks: dict[Index, Array], dataset: Any) -> None:
    while chunks:
        index = next(iter(chunks))
        dataset.write(chunks.pop(index), window=Window.from_slices(*layout.window(index)))


def _describe(grid: Grid, form: Format, statistics: list[Statistics], dataset: Any) -> None:
    tags = {name: value for name, value in form.tags.items() if value is not None}
    if grid.georeferenced:
        tags["AREA_OR_POINT"] = "Point" if grid.pixel_is_point else "Area"
    dataset.update_tags(**tags, **{VERSION_TAG: __version__})
    for band, (label, found) in enumerate(zip(form.labels, statistics, strict=True), 1):
        dataset.set_band_description(band, label)
        dataset.set_band_unit(band, form.unit or "")
        dataset.update_tags(band, **found.tags(math.prod(grid.shape)))


def _overview_factors(shape: tuple[int, int], form: Format) -> list[int]:
    """Halve until the raster fits one block."""
    halvings = math.ceil(math.log2(max(shape) / BLOCK_SIDE)) if form.resampling else 0
    return [2**level for level in range(1, halvings + 1)]


def _add_overviews(form: Format, threads: int, dataset: Any) -> None:
    if form.resampling and (factors := _overview_factors(dataset.shape, form)):
        with rasterio.Env(GDAL_NUM_THREADS=str(threads), GDAL_TIFF_OVR_BLOCKSIZE=str(BLOCK_SIDE)):
            dataset.build_overviews(factors, Resampling[form.resampling])


def _require_whole(path: Path, overviews: int) -> None:
    """GDAL swallows most write errors, so look that every block lies within the file."""
    size, whole = path.stat().st_size, False
    with suppress(*GDAL_ERRORS), open_dataset(path) as dataset:
        whole = VERSION_TAG in dataset.tags() and len(dataset.overviews(1)) == overviews
        for band, level in product(dataset.indexes, range(overviews + 1) if whole else ()):
            blocks = (range(math.ceil(side / 2**level / BLOCK_SIDE)) for side in dataset.shape)
            for y, x in product(*blocks):
                start, length = (
                    dataset.get_tag_item(
                        f"{item}_{x}_{y}", "TIFF", band, level - 1 if level else None
                    )
                    for item in ("BLOCK_OFFSET", "BLOCK_SIZE")
                )
                whole &= bool(start and length) and int(start) + int(length) <= size
    if not whole:
        _ask_the_system(path)
        raise OSError(errno.EIO, "the file came out incomplete")


def _ask_the_system(path: Path) -> None:
    """Raise the system's own reason, such as a full disk, if the file still cannot grow."""
    with path.open("ab") as file:
        file.write(bytes(2**20))
