"""One peer's job as a process: `peers.py JOB DEM OUT`. Each imports only what it uses."""

import sys
from pathlib import Path


def read(path):
    import rasterio

    with rasterio.open(path) as dataset:
        return dataset.read(1), dataset.profile


def write(path, cells, profile):
    import rasterio

    with rasterio.open(path, "w", **profile) as dataset:
        dataset.write(cells.astype("float32", copy=False), 1)


def topotoolbox_fill(dem, out):
    import topotoolbox

    topotoolbox.write_tif(topotoolbox.read_tif(str(dem)).fillsinks(), str(out / "filled.tif"))


def richdem_fill(dem, out, accumulate=False):
    import richdem

    heights, profile = read(dem)
    surface = richdem.rdarray(heights, no_data=-9999, geotransform=profile["transform"].to_gdal())
    # Its accumulation crosses flats only on a surface with a least slope.
    richdem.FillDepressions(surface, epsilon=accumulate, in_place=True, topology="D8")
    write(out / "filled.tif", surface, profile)
    if accumulate:
        rivers = richdem.FlowAccumulation(surface, method="Holmgren", exponent=2)
        write(out / "accumulation.tif", rivers, profile)


def richdem_accumulate(dem, out):
    richdem_fill(dem, out, accumulate=True)


def richdem_rain(dem, out):
    """Fill-spill-merge of 100 mm. It recurses, and so gets a thread with a large stack."""
    import threading
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np
    import richdem

    def rain():
        heights, profile = read(dem)
        place = {"no_data": -9999, "geotransform": profile["transform"].to_gdal()}
        surface = richdem.rdarray(heights.astype(np.float64), **place)
        water = richdem.rdarray(np.full(heights.shape, 0.1), **place)
        labels = richdem.get_new_depression_hierarchy_labels(heights.shape)
        hierarchy, directions = richdem.get_depression_hierarchy(surface, labels)
        richdem.fill_spill_merge(surface, labels, directions, hierarchy, water)
        write(out / "rain_depth.tif", water, profile)

    threading.stack_size(2**30)
    ThreadPoolExecutor().submit(rain).result()


def richdem_breach(dem, out):
    import richdem

    heights, profile = read(dem)
    surface = richdem.rdarray(heights, no_data=-9999, geotransform=profile["transform"].to_gdal())
    richdem.BreachDepressions(surface, in_place=True, topology="D8")
    write(out / "ground.tif", surface, profile)


def whitebox_fill(dem, out, accumulate=False):
    import whitebox_workflows

    tools, plain = whitebox_workflows.WbEnvironment(), {"compress": False}
    tools.verbose = False
    fill = tools.hydrology.depressions_storage.fill_depressions
    filled = fill(dem=tools.read_raster(str(dem)), fix_flats=accumulate)
    tools.write_raster(filled, str(out / "filled.tif"), options=plain)
    if accumulate:
        rivers = tools.hydrology.flow_routing.fd8_flow_accum(
            dem=filled, out_type="cells", exponent=2
        )
        tools.write_raster(rivers, str(out / "accumulation.tif"), options=plain)


def whitebox_accumulate(dem, out):
    whitebox_fill(dem, out, accumulate=True)


def topotoolbox_streams(dem, out):
    """Its basins are those of all outlets, and its lines have no attributes."""
    import topotoolbox

    heights = topotoolbox.read_tif(str(dem))
    flow = topotoolbox.FlowObject(heights)
    streams = topotoolbox.StreamObject(flow, threshold=1000)
    streams.to_geodataframe().to_file(out / "streams.gpkg")
    basins = flow.drainagebasins().astype("int32")
    topotoolbox.write_tif(basins, str(out / "catchment_ids.tif"))
    topotoolbox.write_tif(flow.vertdistance2stream(streams, heights), str(out / "hand.tif"))


def whitebox_streams(dem, out):
    import whitebox_workflows

    tools, plain = whitebox_workflows.WbEnvironment(), {"compress": False}
    tools.verbose = False
    hydrology, extraction = tools.hydrology, tools.streams.network_extraction
    heights = tools.read_raster(str(dem))
    filled = hydrology.depressions_storage.fill_depressions(dem=heights, fix_flats=True)
    sinks = hydrology.flow_routing.d8_pointer(dem=filled)
    cells = hydrology.flow_routing.d8_flow_accum(
        input=sinks, out_type="cells", input_is_pointer=True
    )
    streams = extraction.extract_streams(flow_accumulation=cells, threshold=1000)
    lines = extraction.raster_streams_to_vector(streams_raster=streams, d8_pntr=sinks)
    tools.write_vector(lines, str(out / "streams.gpkg"))
    basins = hydrology.watersheds_basins.basins(d8_pointer=sinks)
    tools.write_raster(basins, str(out / "catchment_ids.tif"), options=plain)
    hand = hydrology.hydrologic_indices.elevation_above_stream(dem=filled, streams=streams)
    tools.write_raster(hand, str(out / "hand.tif"), options=plain)


def xarray_spatial_fill(dem, out):
    import rioxarray
    import xrspatial

    heights = rioxarray.open_rasterio(dem, chunks={"x": 2048, "y": 2048})[0]
    write(out / "filled.tif", xrspatial.fill(heights).values, read(dem)[1])


def bare_rasterio(dem, out):
    """The default job's reading and writing alone, on bands that lie ready beside the DEM."""
    import numpy as np
    import rasterio
    from rasterio.enums import Resampling

    _, profile = read(dem)
    for answer in sorted(dem.parent.glob("answer_*.npy")):
        bands = np.load(answer, mmap_mode="r")
        form = {"count": len(bands), "dtype": bands.dtype, "interleave": "band"}
        form |= {
            "compress": "deflate",
            "zlevel": 1,
            "num_threads": "all_cpus",
            "bigtiff": "if_safer",
        }
        form["predictor"] = 3 if "filled" in answer.name else 1
        with (
            rasterio.Env(GDAL_NUM_THREADS="ALL_CPUS", GDAL_TIFF_OVR_BLOCKSIZE="256"),
            rasterio.open(out / f"{answer.stem}.tif", "w", **profile | form) as dataset,
        ):
            dataset.write(bands)
            factors = [2**n for n in range(1, 20) if 256 * 2 ** (n - 1) < max(dataset.shape)]
            how = Resampling.nearest if "sinks" in answer.name else Resampling.average
            dataset.build_overviews(factors, how)


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(Path, sys.argv[2:]))
