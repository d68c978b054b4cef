"""A job with rain works out nothing twice: each slow kernel runs once for each result."""

from collections import Counter

import geopandas
import numpy as np
import pytest
import shapely
from terrain import UTM, hills, save

import geoflood as gf
from geoflood.hydrology.puddles import sums
from geoflood.hydrology.rain import pass_search, rain_to_fill, rain_to_wet, stage_volume
from geoflood.job.budget import Demand
from geoflood.kernels import forest, labelling
from geoflood.spec.options import Settings

SHAPE = 40, 50  # one chunk
KERNELS = {
    "labellings": (labelling, "_join"),
    "water tables": (sums, "_sum_cells"),
    "passes": (pass_search, "_find"),
    "hollows": (stage_volume, "_number"),
    "depths": (stage_volume, "_subtract"),
    "fillings": (rain_to_fill, "_fill_in_turn"),
    "wettings": (rain_to_wet, "_find_rains"),
}
# These run on small forests too, which do not count.
ON_ALL_CELLS = {
    "path labels": (forest, "carry_up"),
    "sums by label": (forest, "add_by_label"),
    "accumulations": (forest, "_carry_down"),
}

TWO_RAINS = {
    "labellings": 7,  # the pits, and the cells and the outlines of the puddles and two rains' ponds
    "water tables": 3,
    "passes": 1,
    "hollows": 1,
    "depths": 4,  # for each rain, in the cells and in the pits
    "fillings": 1,
    "wettings": 1,
    "path labels": 1,
    "sums by label": 3,  # the area, and what each rain carries over the seams
    "accumulations": 2,
}


@pytest.fixture
def calls(monkeypatch):
    counts = Counter()

    def counting(name, kernel):
        def call(*arguments):
            counts[name] += name in KERNELS or arguments[0].size == np.prod(SHAPE)
            return kernel(*arguments)

        return call

    for name, (module, kernel) in (KERNELS | ON_ALL_CELLS).items():
        monkeypatch.setattr(module, kernel, counting(name, getattr(module, kernel)))
    return counts


@pytest.fixture
def dem(tmp_path):
    return save(tmp_path / "dem.tif", hills(SHAPE))


@pytest.mark.parametrize("more", ["", "--assets={}", "--runoff=0.5"])
def test_two_rains(cli, calls, dem, out, more):
    house = shapely.Point(UTM["transform"] @ (20, 20)).buffer(15)
    geopandas.GeoSeries([house], crs=UTM["crs"]).to_file(assets := dem.with_suffix(".gpkg"))
    assert not cli("rain", dem, "-o", out, "--rain=30,80", *more.format(assets).split()).exit_code
    assert +calls == TWO_RAINS


def test_flood_shares_the_hollows_and_drainage_does_only_what_is_asked(calls, dem):
    gf.flood(dem, rain=30, outputs="rain_depth,rain_to_wet")
    assert (calls["hollows"], calls["wettings"]) == (1, 1)
    _ = gf.Drainage(dem, rain=30).rain_depth
    assert (calls["hollows"], calls["wettings"]) == (2, 1)


@pytest.mark.parametrize(("more", "per_rain"), [((), 0), (("preview",), 4)])
def test_flows_count_as_scratch_if_they_are_stored_for_another_output(more, per_rain):
    def demand(*rains):
        return Demand((1, 1), 4, Settings(outputs=("rain_flow", *more), rain=rains), 0)

    assert demand(30, 80).least_scratch() - demand(30).least_scratch() == per_rain
