"""What the plugin passes on of a layer: its pickers, its settings and its credentials."""

import json
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import geopandas as gpd
import numpy as np
import pytest
import rasterio.shutil
import rioxarray  # noqa: F401
import shapely
import xarray as xr
from affine import Affine
from qgis_runner import script
from terrain import BOWL, UTM, save

from geoflood.spec.outputs import OUTPUTS

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:'crs' was not provided")]

_PROXY_LOGIN = f"Basic {b64encode(b'me:SECRET@:').decode()}"


class Bucket(BaseHTTPRequestHandler):
    """An S3 bucket that needs a key, and a proxy for it. Each bucket holds the same file."""

    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        path, content = urlsplit(self.path).path, self.server.content
        if self.headers.get("Proxy-Authorization") == _PROXY_LOGIN:
            self.server.proxied.add(path.split("/")[1])
        if "Credential=KEY/" not in self.headers.get("Authorization", ""):
            return self.send_error(403)
        if not path.endswith("/bowl.tif"):
            return self.send_error(404)
        self.send_response(206 if "Range" in self.headers else 200)
        self.send_header("Content-Range", f"bytes 0-{len(content) - 1}/{len(content)}")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return self.wfile.write(content * (self.command == "GET"))


def save_storm(path):
    """Two variables with three time steps. Those of the second are 1, 2 and 4 mm."""
    steps = np.ones((3, 3, 3), np.float32) * np.float32([1, 2, 4])[:, None, None]
    variables = {
        name: (("time", "y", "x"), values) for name, values in (("heat", -steps), ("rain", steps))
    }
    centres = 10.0 * np.arange(3) + 5
    storm = xr.Dataset(variables, {"time": [0.0, 1, 2], "y": 6e6 - centres, "x": 5e5 + centres})
    storm.rio.write_crs(UTM["crs"]).rio.write_coordinate_system().to_netcdf(path, engine="scipy")


@pytest.fixture(scope="module")
def found(qgis, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    bowl = save(folder / "bowl.tif", BOWL)
    rasterio.shutil.copy(bowl, folder / "bowl.gpkg", "GPKG")
    save_storm(folder / "storm.nc")
    save(folder / "loss.tif", np.stack([BOWL, np.where(BOWL == 1, 77, 1)]).astype("f4"), crs=None)
    save(
        folder / "coarse.tif",
        np.full((2, 2), 10, "f4"),
        transform=UTM["transform"] * Affine.scale(2),
    )
    houses = [shapely.box(west, 5_999_991, west + 8, 5_999_999) for west in (500_001, 500_021)]
    table = gpd.GeoDataFrame(
        {"этаж": [7, 9], "kept": [1, 0], "geom": "a", "hgt": 1}, geometry=houses
    )
    table.to_file(folder / "houses.shp", encoding="CP1251")
    (folder / "houses.cpg").unlink()

    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        server.content, server.proxied = bowl.read_bytes(), set()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        arguments = qgis.plugins, folder, server.server_port, len(OUTPUTS)
        findings = script(qgis, "sources.py", *arguments)
        server.shutdown()
    return findings | {"through the proxy": server.proxied}


def stats(case):
    assert case["error"] is None
    return case["stats"]


def test_a_picked_field_is_read_as_the_layer_shows_it(found):
    assert stats(found["picked"])["raised_m3"] == 700


def test_a_picked_area_is_compared_with_the_catchment(found):
    assert "0.5 km² stated and 0.0002 km² found" in found["gauged"]["log"]


def test_picked_bands_are_read_with_the_layers_crs_and_nodata(found):
    # 1 mm is lost on eight cells of 100 m², and nothing on the one of nodata.
    assert stats(found["picked"])["rain_30mm_m3"] == pytest.approx(27 - 0.8)
    assert stats(found["picked"])["rain_storm_m3"] == pytest.approx(1.8 - 0.8)
    assert stats(found["summed"])["rain_storm_m3"] == pytest.approx(6.3)


def test_the_terrain_may_be_a_table_or_a_step_of_a_variable(found):
    assert stats(found["table"])["volume_m3"] == 400
    assert (found["step"]["error"], found["step"]["options"]["band"]) == (None, "rain:3")
    assert found["of the file"]["options"]["band"] == 5


def test_messages_name_the_layer_and_its_picker(found):
    assert '"storm" must be one band' in found["no band"]["error"]
    assert 'set "Band of the rain raster"' in found["no band"]["error"]
    assert 'tick "Add up all bands of the rain raster"' in found["no band"]["error"]
    assert "if a layer's CRS is missing or wrong, set it in" in found["summed"]["log"]
    assert '"Häuser" has no field height' in found["summed"]["log"]
    assert 'set "Field with their height" to hgt.' in found["summed"]["log"]
    assert '"Loss from a raster", not both' in found["both"]["error"]


def test_the_rain_dialog_resamples_and_logs_the_balance(found):
    assert stats(found["resampled"])["rain_coarse_m3"] == pytest.approx(9)
    balance = "rain coarse: of 9 m³, 9 m³ stand on 100 m², up to 0.09 m deep; 0 m³ leave"
    assert balance in found["resampled"]["log"]
    assert "without its open options (NUM_THREADS)" in found["resampled"]["log"]


def test_land_cover_comes_from_the_picked_fields_of_polygons(found):
    assert stats(found["land cover"])["rain_100mm_m3"] == pytest.approx((100 - 80) * 0.5 * 0.9)
    assert stats(found["curve"])["rain_100mm_m3"] == pytest.approx(87.3**2 / 150.8 * 0.9)
    assert '"soils" has no field curve_number' in found["no field"]["error"]
    assert 'set "Field with their curve number" to' in found["no field"]["error"]
    assert '"Loss from a raster" or "Loss from polygons", not both' in found["two losses"]["error"]


def test_the_log_tells_which_assets_of_several_layers_are_wet(found):
    answer = "assets: 2\nwet: 0 after 5mm, 1 after 30mm\nfirst wet: id 2, from 11.11 mm of rain"
    assert answer in found["assets"]["log"]
    results = found["assets"]["results"]
    assert results["EXPOSURE"].endswith("bowl_exposure.gpkg|layername=exposure")
    assert results.keys() >= {"EXPOSURE_CSV", "PONDS", "PONDS_CSV", "RAIN_TO_WET"}


def test_outputs_that_lack_their_option_are_left_out(found):
    assert stats(found["no rain"])["assets"] == 1
    assert {"PONDS", "RAIN_TO_WET"} & found["no rain"]["results"].keys() == {"RAIN_TO_WET"}
    left_out = OUTPUTS.keys() - found["select all"]["options"]["outputs"]
    assert left_out == {"earthworks", "sea_to_wet", "surge_depth", "exposure"}


def test_the_coast_needs_a_clicked_point_or_a_layer(found):
    clicked = found["clicked"]
    assert "wet: 0 at a sea level of 4, 1 at a sea level of 6" in clicked["log"]
    assert [path[-6:] for path in clicked["results"]["SURGE_DEPTH"]] == ["_4.tif", "_6.tif"]
    assert found["sea layer"]["options"]["outputs"] == ["ground", "sea_to_wet", "report"]
    assert '"The sea, clicked on the map" or "The sea, from a layer"' in found["no sea"]["error"]


def test_credentials_and_the_proxy_reach_the_run_unseen(found):
    assert stats(found["proxied"])["volume_m3"] == stats(found["direct"])["volume_m3"] == 400
    assert found["through the proxy"] == {"proxied"}
    assert "The layer bowl has several" in found["refused"]["error"]
    assert found["history"]["log"].count("'/vsis3/proxied/bowl.tif'") == 3
    shown = [found[name] for name in ("proxied", "direct", "refused", "history")]
    assert "SECRET" not in json.dumps(shown)
