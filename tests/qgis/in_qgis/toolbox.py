"""Use the plugin as the Processing Toolbox does: load results, follow progress, cancel."""

import json
import os
import shutil
import socket
import sys
import threading
from pathlib import Path

from session import application, finish, load_plugin  # isort: skip (puts `processing` on the path)

import processing
from processing.core.ProcessingConfig import ProcessingConfig
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsGeometry,
    QgsLayerTree,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
    QgsRasterRange,
    QgsRectangle,
    QgsVectorLayer,
)

plugins, dem, large, netcdf, out = sys.argv[1:]
plugin = load_plugin(plugins)
findings, unheard = {}, socket.socket()


def closed_port():
    """One of this process's own, on which nothing listens."""
    unheard.bind(("127.0.0.1", 0))
    return unheard.getsockname()[1]


def complaint(algorithm="run", **values):
    try:
        processing.run(f"geoflood:{algorithm}", {"INPUT": dem, "OUTPUT": f"{out}/failed"} | values)
    except QgsProcessingException as error:
        return str(error)
    return None


feedback, progress = QgsProcessingFeedback(), []
feedback.progressChanged.connect(progress.append)
context = QgsProcessingContext()
context.setProject(QgsProject.instance())
values = {"INPUT": dem, "OUTPUT": f"{out}/loaded", "CONNECTIVITY": "8", "SEA_LEVEL": 0}
processing.runAndLoadResults("geoflood:run", values, feedback=feedback, context=context)
application.processEvents()
findings["progress"] = progress
findings["loaded"] = {
    entry.name(): [entry.layer().renderer().type(), entry.isVisible()]
    for entry in QgsProject.instance().layerTreeRoot().findLayers()
}

processing.runAndLoadResults(
    "geoflood:run", values | {"OVERWRITE": True, "OUTPUTS": ["depth"]}, context=context
)
root = QgsProject.instance().layerTreeRoot()
findings["after a rerun"] = [
    [entry.name() for entry in group.findLayers()] for group in root.children()
]
findings["layers left"] = QgsProject.instance().count()


def tree():
    return [
        [node.name(), [e.name() for e in node.findLayers() if e.isVisible()]]
        if QgsLayerTree.isGroup(node)
        else node.name()
        for node in root.children()
    ]


def load(folder):
    more = {"OVERWRITE": True, "OUTPUTS": ["depth", "filled"], "OUTPUT": folder}
    processing.runAndLoadResults("geoflood:run", values | more)
    return tree()


QgsProject.instance().addMapLayer(QgsRasterLayer(dem, "DEM"))
findings["beside the DEM"] = load(f"{out}/loaded")
roads = QgsProject.instance().addMapLayer(QgsVectorLayer("LineString", "roads", "memory"), False)
root.findGroup("hill").addLayer(roads)
findings["into another folder"] = load(f"{out}/second")
findings["into the first again"] = load(f"{out}/second/../loaded")


def options(algorithm, folder, **values):
    made = processing.run(f"geoflood:{algorithm}", values | {"OUTPUT": f"{out}/{folder}"})
    summary = json.loads(Path(made["SUMMARY"]).read_text())
    return summary["options"] | summary["stats"]


# A subdataset, with a CRS and a nodata value that only its layer has.
layer = QgsRasterLayer(f'NETCDF:"{netcdf}":Band2', "second")
layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32632"))
layer.dataProvider().setUserNoDataValue(1, [QgsRasterRange(2, 2)])
findings["set on the layer"] = options("rain", "layer", INPUT=layer, RAIN="30")

houses = QgsVectorLayer(
    "Polygon?crs=EPSG:32633&field=fid:string&field=height:double", "houses", "memory"
)
for height, west in ((7, 500_051), (9, 500_101)):
    house = QgsFeature()
    house.setGeometry(QgsGeometry.fromRect(QgsRectangle(west, 5_999_901, west + 8, 5_999_909)))
    house.setAttributes(["same", height])
    houses.dataProvider().addFeatures([house])
QgsProject.instance().addMapLayer(houses)
houses.selectByExpression("height = 9")
selected = QgsProcessingFeatureSourceDefinition(houses.id(), True)
extent = "500000,500200,5999850,6000000 [EPSG:32633]"
findings["selection"] = options(
    "catchments", "selection", INPUT=dem, WALLS=selected, EXTENT=extent, STREAM_AREA="900"
)

findings["too old"] = complaint("install", PYTHON=shutil.which("false"))
findings["no packages"] = complaint("install", PACKAGES=out)
os.environ |= {
    "PIP_INDEX_URL": f"http://127.0.0.1:{closed_port()}/simple",
    "PIP_CONFIG_FILE": os.devnull,
    "PIP_FIND_LINKS": "",
    "PIP_EXTRA_INDEX_URL": "",
    "NO_PROXY": "127.0.0.1",
}
findings["no network"] = complaint("install")

unheard.listen()  # and now it never answers
feedback = QgsProcessingFeedback()
threading.Thread(target=lambda: (unheard.accept(), feedback.cancel()), daemon=True).start()
processing.run("geoflood:install", {}, feedback=feedback)
home = Path(application.qgisSettingsDirPath(), "geoflood")
findings["left by a cancelled install"] = [path.name for path in home.iterdir()]

feedback = QgsProcessingFeedback()
feedback.progressChanged.connect(lambda percent: percent and feedback.cancel())
values = {"INPUT": large, "OUTPUT": f"{out}/cancelled"}
findings["cancelled"] = processing.run("geoflood:run", values, feedback=feedback)

inline = '<VRTDataset rasterXSize="3" rasterYSize="3"><VRTRasterBand band="1"/></VRTDataset>'
findings["not a file"] = complaint(INPUT=QgsRasterLayer(inline, "in memory"))
for name, python in (("no geoflood", sys.executable), ("no Python", str(Path(out) / "python"))):
    ProcessingConfig.settings["GEOFLOOD_PYTHON"].value = python
    findings[name] = complaint()
finish(findings)
