"""The warnings about water that is lost at an edge or in a void."""

import warnings

import numpy as np
import pytest
import shapely
from terrain import hills, on_grid, save

import geoflood as gf


def warnings_after(names, **options):
    heights = hills((20, 30)) + np.arange(20, dtype=np.float32)[:, None]
    heights[5, 9] = np.nan
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        land = gf.Drainage(on_grid(heights), connectivity=8, **options)
        for name in names.split():
            getattr(land, name)
    return [str(each.message) for each in caught]


@pytest.mark.parametrize("options", [{}, {"boundary": "wrap"}, {"sea_level": 2}], ids=str)
def test_the_order_of_the_results_changes_no_warning(options):
    orders = "depth stats", "puddles streams", "accumulation puddles", "hand wetness stats"
    first, *others = (warnings_after(names, **options) for names in orders)
    assert "1 inner void swallows the runoff of" in first[0]
    assert others == [first] * 3


Y, X = np.mgrid[:20, :20].astype(np.float32) - 9.5
RADIUS = np.hypot(Y, X)
SQUARE = shapely.box(500_050, 5_999_850, 500_150, 5_999_950)


@pytest.mark.parametrize(
    ("heights", "clip", "options", "share"),
    [
        (Y, SQUARE, {}, "25%"),
        (RADIUS, SQUARE, {}, "100%"),
        (Y, SQUARE.centroid.buffer(60), {}, "25%"),
        (Y, shapely.box(4e5, 5_999_900, 6e5, 7e6), {}, "100%"),  # only the high side is cut
        (-Y, shapely.box(4e5, 5_999_900, 6e5, 7e6), {}, None),
        (-RADIUS, SQUARE, {}, None),
        (RADIUS, SQUARE.buffer(1000), {}, None),
        (np.where(RADIUS < 4, RADIUS, np.nan), SQUARE, {}, None),
        (RADIUS, SQUARE, {"sea_level": 20}, None),
        (RADIUS, SQUARE, {"closed": True}, None),
        (RADIUS, SQUARE, {"rain": None}, None),
    ],
)
def test_rain_on_a_clip_area_that_slopes_inward(tmp_path, out, heights, clip, options, share):
    dem, options = save(tmp_path / "d.tif", heights), {"rain": 30, "clip": clip} | options
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        gf.run(dem, out, outputs="puddles", chunks=7, **options)
        _ = gf.Drainage(gf.open_dem(dem).compute(), **options).puddles
    found = [str(each.message) for each in caught if "inward" in str(each.message)]
    assert [message.split("along ")[1].split()[0] for message in found] == (
        [share] * 2 if share else []
    )
