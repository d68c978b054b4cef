"""The sample town is what its script makes, and tells the story that its page gives."""

import runpy

import geopandas as gpd
import numpy as np
import rasterio
from geopandas.testing import assert_geodataframe_equal
from terrain import ROOT

import geoflood as gf

DATA = ROOT / "data"


def test_the_script_makes_the_files(tmp_path):
    runpy.run_path(str(DATA / "make_town.py"))["write_town"](tmp_path)
    names = sorted(file.name for file in tmp_path.iterdir())
    assert names == ["town.tif", "town_houses.gpkg", "town_measure.gpkg", "town_roads.gpkg"]
    with rasterio.open(tmp_path / "town.tif") as made, rasterio.open(DATA / "town.tif") as kept:
        assert (made.meta, made.units) == (kept.meta, kept.units)
        # Another machine's sine may round a height the other way.
        np.testing.assert_allclose(made.read(), kept.read(), rtol=0, atol=1 / 1024)
    for name in names[1:]:
        made, kept = (gpd.read_file(folder / name).set_index("name") for folder in (tmp_path, DATA))
        made.geometry, kept.geometry = made.normalize(), kept.normalize()
        assert_geodataframe_equal(made, kept, check_less_precise=True)


def test_the_measure_saves_many_houses_and_harms_one():
    options = {"connectivity": 8, "rain": [30, 80], "assets": DATA / "town_houses.gpkg"}
    before, after = (
        gf.Drainage(DATA / "town.tif", earthworks=measure, **options).exposure.set_index("name")
        for measure in (None, DATA / "town_measure.gpkg")
    )
    before, after = (table[["depth_30mm", "depth_80mm"]] > 0.1 for table in (before, after))
    assert (len(before), before.sum().tolist(), after.sum().tolist()) == (95, [5, 34], [0, 9])
    assert [*before.index[(after & ~before).any(axis=1)]] == ["Fable Farm, house"]
