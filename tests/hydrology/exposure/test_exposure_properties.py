"""Exposure against a plain lookup in whole arrays."""

import dask
import geopandas
import numpy as np
import pytest
import reference
import shapely
from terrain import in_chunks, odd_side, rimmed_terrain

import geoflood as gf
from geoflood.hydrology.exposure import assets

pytestmark = pytest.mark.filterwarnings("ignore::geoflood.GeofloodWarning")


def random_assets(shape, rng):
    def places(count):
        return rng.uniform(-1, np.add(shape[::-1], 1)) + rng.uniform(-2.5, 2.5, (count, 2))

    return [
        *(shapely.Polygon(places(3)) for _ in range(4)),
        *(shapely.LineString(places(3)) for _ in range(3)),
        shapely.LineString([(-1, 2), (shape[1] + 1, 2)]),  # along the edges of cells
        shapely.LineString([(shape[1], 0), shape[::-1]]),  # and along the border
        *shapely.points(places(3)),
        None,
        shapely.MultiPoint(places(3)),
        shapely.MultiLineString([places(2), places(2)]),
        shapely.GeometryCollection([shapely.Polygon(places(3)), shapely.Point(places(1)[0])]),
    ]


def cells_of(asset, boxes, buffer):
    cells = np.zeros(boxes.shape, bool)
    for part in shapely.get_parts(asset):
        touched = shapely.intersects(boxes, part.buffer(buffer) if buffer else part)
        padded = np.pad(touched, 1)
        reach = np.ndindex(3, 3) if part.geom_type == "Polygon" else [(1, 1)]
        for y, x in reach:
            cells |= padded[y : y + boxes.shape[0], x : x + boxes.shape[1]]
    return cells


@pytest.mark.parametrize("seed", range(36))
def test_exposure_equals_a_plain_lookup(seed, monkeypatch):
    monkeypatch.setattr(assets, "_ASSETS_AT_A_TIME", [5, 1000][seed % 2])
    heights, rng = rimmed_terrain(seed), np.random.default_rng(seed)
    shapes, buffer = random_assets(heights.shape, rng), [0, 0, 0.7][seed % 3]
    y, x = np.indices(heights.shape)
    boxes, frame = shapely.box(x, y, x + 1, y + 1), shapely.box(0, 0, *heights.shape[::-1])
    options = {"connectivity": [4, 8][seed // 2 % 2], "buffer": buffer, "rain": 300, "surge": 4}
    options |= {"walls": [shapes[0], shapes[4]], "sea": frame.exterior, "wet_depth": 0.25}
    land = gf.Drainage(
        in_chunks(heights, odd_side(seed) + 1), assets=geopandas.GeoSeries(shapes), **options
    )
    with dask.config.set(scheduler="synchronous"):
        table = land.exposure.set_index("id")
    names = "ground", "depth", "rain_to_wet", "rain_depth", "rain_flow", "sea_to_wet", "surge_depth"
    ground, depth, to_wet, rain, flow, sea, surge = (
        getattr(land, name).to_numpy().reshape(heights.shape) for name in names
    )
    _, puddles = reference.puddles(land.filled.to_numpy(), ground, options["connectivity"])
    counts = ~np.isnan(heights) & ~shapely.intersects(boxes, shapes[0])
    wet = shapely.union_all(boxes[counts & (rain > 0.25)])

    assert table.index.tolist() == [n for n, s in enumerate(shapes, 1) if frame.intersects(s)]
    for number, row in table.iterrows():
        shape = shapes[number - 1]
        assert row.geometry.equals(shape)
        if not (cells := cells_of(shape, boxes, buffer) & counts).any():
            assert row.drop("geometry").isna().all()
            continue
        first = min(zip(np.fmin(to_wet[cells], np.inf), puddles[cells], strict=True))
        lines = shapely.get_parts(shape) if "Line" in shape.geom_type else None
        expected = {
            "ground_level": ground[cells].min(),
            "max_depth": depth[cells].max(),
            "rain_to_wet_mm": first[0] if first[0] < np.inf else np.nan,
            "puddle_id": first[1] if first[0] < np.inf else np.nan,
            "depth_300mm": rain[cells].max(),
            "flow_300mm_m3": flow[cells].max(),
            "wet_300mm_m": np.nan
            if lines is None
            else shapely.length(shapely.intersection(lines, wet)).sum(),
            "sea_to_wet": np.fmin.reduce(sea[cells]),
            "surge_depth_4": surge[cells].max(),
        }
        found = row.drop("geometry").astype("Float64").to_numpy(float, na_value=np.nan)
        assert table.columns.tolist() == [*expected, "geometry"]
        assert found == pytest.approx(list(expected.values()), rel=1e-9, nan_ok=True)
    assert land.stats["assets"] == len(table)
    assert land.stats["wet_assets_300mm"] == (table.depth_300mm > 0.25).sum()
    assert land.stats["wet_assets_surge_4"] == (table.surge_depth_4 > 0.25).sum()
