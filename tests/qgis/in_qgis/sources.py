"""Pass layers on with their pickers, settings and credentials, and keep each run's outcome."""

import json
import os
import sys
from pathlib import Path

from session import finish, load_plugin  # isort: skip (puts `processing` on the path)

import processing
from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsGeometry,
    QgsNetworkAccessManager,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsRasterLayer,
    QgsRasterRange,
    QgsVectorLayer,
)
from qgis.PyQt.QtNetwork import QNetworkProxy

plugins, folder, port = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
plugin, findings = load_plugin(plugins), {}
UTM = QgsCoordinateReferenceSystem("EPSG:32633")


class Log(QgsProcessingFeedback):
    def __init__(self):
        super().__init__()
        self.lines = []

    def keep(self, text, *_):
        self.lines.append(text)

    pushInfo = pushConsoleInfo = pushWarning = reportError = keep


def case(name, algorithm="rain", **values):
    values = {"INPUT": str(folder / "bowl.tif"), "OUTPUT": str(folder / name)} | values
    log, found = Log(), {}
    try:
        made = processing.run(f"geoflood:{algorithm}", values, feedback=log)
        found = json.loads(Path(made["SUMMARY"]).read_text()) | {"results": made}
    except QgsProcessingException as error:
        found["error"] = str(error)
    findings[name] = found | {"log": "\n".join(log.lines)}


def memory(name, field, shape, value):
    """A layer of one feature."""
    layer = QgsVectorLayer(f"{shape.split()[0]}?crs=EPSG:32633&field={field}", name, "memory")
    feature = QgsFeature(layer.fields())
    feature.setGeometry(QgsGeometry.fromWkt(shape))
    feature.setAttributes([value])
    layer.dataProvider().addFeatures([feature])
    return layer


def gauge(x, y):
    return memory("gauges", "EZG:double", f"Point ({x} {y})", 0.5)


# Only the layers know their CRS, encoding, filter and nodata value.
houses = QgsVectorLayer(f"{folder}/houses.shp|layerid=0|geometrytype=Polygon", "Häuser")
houses.setProviderEncoding("CP1251")
houses.setCrs(UTM)
houses.setSubsetString("kept = 1")
loss = QgsRasterLayer(str(folder / "loss.tif"), "soil")
loss.setCrs(UTM)
loss.dataProvider().setUserNoDataValue(2, [QgsRasterRange(77, 77)])
storm = QgsRasterLayer(f'NETCDF:"{folder}/storm.nc":rain', "storm")
picked = {"WALLS_HEIGHT_FIELD": "этаж", "RAIN_BAND": 2, "LOSS_BAND": 2}
case("picked", WALLS=houses, RAIN="30", RAIN_RASTER=storm, LOSS_RASTER=loss, **picked)
case("summed", WALLS=houses, DRAINS=gauge(0, 0), RAIN_RASTER=storm, RAIN_SUM=True)
case("no band", RAIN_RASTER=storm)
case("both", RAIN="30", LOSS="5", LOSS_RASTER=loss)
case("resampled", RAIN_RASTER=str(folder / "coarse.tif") + "|option:NUM_THREADS=1", RESAMPLE=True)
case("table", INPUT=QgsRasterLayer(f"GPKG:{folder}/bowl.gpkg:bowl", "table"))
case("step", INPUT=storm, BAND=3)
case("of the file", INPUT=storm, BAND=5)
values = {"OUTLETS": gauge(500_015, 5_999_985), "OUTLETS_AREA_KM2_FIELD": "EZG"}
case("gauged", "catchments", STREAM_AREA="100", **values)

everywhere = "Polygon ((4e5 5e6, 6e5 5e6, 6e5 7e6, 4e5 7e6, 4e5 5e6))"
cover = memory("cover", "sealed:double", everywhere, 0.5)
soil = memory("soils", "CN:integer", everywhere, 80)
picked = {"RUNOFF_POLYGONS": cover, "RUNOFF_FIELD": "sealed"}
case("land cover", RAIN="100", LOSS_POLYGONS=soil, LOSS_FIELD="CN", **picked)
case("curve", "run", RAIN="100", CURVE_NUMBER_POLYGONS=soil, CURVE_NUMBER_FIELD="CN")
case("no field", RAIN="30", CURVE_NUMBER_POLYGONS=soil)
case("two losses", RAIN="30", LOSS_RASTER=loss, LOSS_POLYGONS=soil)

road = memory("roads", "name:string", "LineString (500001 5999995, 500029 5999995)", "A")
well = gauge(500_015, 5_999_985)
case("assets", RAIN="5,30", ASSETS=road, ASSETS_2=well)
case("no rain", ASSETS=well)
case("clicked", "coast", SEA_POINT="500005,5999995", SURGE="4,6", ASSETS=well)
case("sea layer", "coast", SEA=road)
case("no sea", "coast", SURGE="4")
case("select all", "run", OUTPUTS=list(range(int(sys.argv[4]))), RAIN="5")

# Whatever fails, GDAL asks only the test's server.
os.environ |= {"AWS_S3_ENDPOINT": f"127.0.0.1:{port}", "AWS_HTTPS": "NO", "no_proxy": ""}
os.environ |= {"AWS_VIRTUAL_HOSTING": "FALSE", "NO_PROXY": ""}
os.environ["CPL_AWS_EC2_API_ROOT_URL"] = f"http://127.0.0.1:{port}"
keys = {"AWS_ACCESS_KEY_ID": "KEY", "AWS_SECRET_ACCESS_KEY": "SECRET/SECRET", "PYTHONHOME": "/none"}


def in_a_bucket(bucket):
    address = f"/vsis3/{bucket}/bowl.tif"
    source = address + "".join(f"|credential:{key}={value}" for key, value in keys.items())
    if Qgis.versionInt() >= 34000:
        return QgsRasterLayer(source, "SECRET"), source
    for key, value in keys.items():  # an older QGIS has no such sources
        gdal.SetConfigOption(key, value)
    layer = QgsRasterLayer(address, "SECRET")
    layer.source = lambda: source
    return layer, source


(proxied, source), (direct, _) = in_a_bucket("proxied"), in_a_bucket("direct")
proxy = QNetworkProxy(QNetworkProxy.ProxyType.HttpProxy, "127.0.0.1", port, "me", "SECRET@:")
QgsNetworkAccessManager.instance().setFallbackProxyAndExcludes(proxy, [], [])
case("proxied", INPUT=proxied)
QgsNetworkAccessManager.instance().setFallbackProxyAndExcludes(proxy, [], ["http://127.0.0.1/"])
direct.dataProvider().setUserNoDataValue(1, [QgsRasterRange(-1, -1)])
case("direct", INPUT=direct)
direct.dataProvider().setUserNoDataValue(1, [QgsRasterRange(-2, -1)])
case("refused", INPUT=direct)
rain = QgsApplication.processingRegistry().createAlgorithmById("geoflood:rain")
values = {
    "INPUT": source,
    "WALLS": source,
    "DRAINS": QgsProcessingFeatureSourceDefinition(source, True),
}
findings["history"] = {"log": rain.asPythonCommand(values, QgsProcessingContext())}
finish(findings)
