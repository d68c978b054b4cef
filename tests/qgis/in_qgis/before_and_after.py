"""Run two jobs and compare them in the dialogs, and draw the comparison."""

import sys
from pathlib import Path
from unittest import mock

from session import application, finish, load_plugin, render  # isort: skip (finds `processing`)

import processing
from processing.core.ProcessingResults import resultsList
from qgis.core import QgsProcessingException, QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.gui import QgsGui, QgsMapCanvas
from qgis.PyQt.QtWidgets import QMainWindow, QTextEdit

plugins, dem, assets, dike, folder = sys.argv[1:]
plugin, root, findings = load_plugin(plugins), QgsProject.instance().layerTreeRoot(), {}

# The dialogs ask the desktop for its window and its canvas.
window, canvas = QMainWindow(), QgsMapCanvas()
desktop = mock.Mock(**{"mainWindow.return_value": window, "mapCanvas.return_value": canvas})
desktop.browserModel.return_value = desktop.activeLayer.return_value = None
for module in [each for name, each in sys.modules.items() if name.startswith("processing.")]:
    if hasattr(module, "iface"):
        module.iface = desktop
QgsGui.instance()


def run_dialog(algorithm, **values):
    """Press Run, and return the log."""
    dialog, ended = processing.createAlgorithmDialog(f"geoflood:{algorithm}", values), []
    dialog.resize(860, 480)
    dialog.grab().save(f"{folder}/{algorithm}_dialog.png")
    dialog.algorithmFinished.connect(lambda successful, results: ended.append(successful))
    dialog.runButton().click()
    while not ended:
        application.thread().msleep(20)
        application.processEvents()
    log = dialog.findChild(QTextEdit, "txtLog").toPlainText()
    assert ended == [True], log
    return log


def groups():
    return [
        [group.name(), [entry.name() for entry in group.findLayers() if entry.isVisible()]]
        for group in root.findGroups()
    ]


job = {"INPUT": dem, "ASSETS": assets, "RAIN": "30,80"}
run_dialog("rain", **job)
run_dialog("rain", **job, WALLS=dike)
findings["log"] = run_dialog("compare", OUTPUT=f"{folder}/change")
findings["groups"] = groups()
findings["viewer"] = [Path(result.filename).name for result in resultsList.getResults()]

entries = root.findGroups()[0].findLayers()
frame = entries[-1].layer()
size = frame.width() * 3, frame.height() * 3
findings["valid"] = [entry.layer().isValid() for entry in entries]
render([entry.layer() for entry in entries if entry.isVisible()], frame, size, f"{folder}/map.png")
for file in Path(folder, "change").glob("*_80mm.tif"):
    render([QgsRasterLayer(str(file))], frame, size, f"{folder}/depth.png")
for file in Path(folder, "change").glob("*.gpkg"):
    render([QgsVectorLayer(str(file))], frame, size, f"{folder}/assets.png")

offered = application.processingRegistry().createAlgorithmById("geoflood:compare")
sides = {n: offered.parameterDefinition(n).defaultValueForGui() for n in ("BEFORE", "AFTER")}
again = sides | {"OUTPUT": f"{folder}/change"}
try:
    processing.run("geoflood:compare", again | {"OVERWRITE": False})
except QgsProcessingException as error:
    findings["refused"] = str(error)
findings["results"] = processing.run("geoflood:compare", again)

with mock.patch("sys.platform", "win32"):
    context, feedback = processing.tools.dataobjects.createContext(), None
    rerun = application.processingRegistry().createAlgorithmById("geoflood:rain")
    rerun.prepareAlgorithm(job | {"OUTPUT": str(Path(sides["AFTER"]).parent)}, context, feedback)
    findings["before a job is replaced on Windows"] = groups()
    offered.prepareAlgorithm(again, context, feedback)
    findings["before a comparison is"] = groups()
finish(findings)
