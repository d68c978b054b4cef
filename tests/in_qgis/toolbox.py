"""Use the plugin as the Processing Toolbox does: load results, follow progress, cancel."""

import sys
from pathlib import Path

from session import application, finish  # isort: skip (puts `processing` on the path)

import processing
from processing.core.Processing import Processing
from processing.core.ProcessingConfig import ProcessingConfig
from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
)

plugins, dem, large, out = sys.argv[1:]
Processing.initialize()
sys.path.insert(0, plugins)
plugin = __import__("geoflood").classFactory(None)
plugin.initProcessing()
findings = {}


def complaint(**values):
    try:
        processing.run("geoflood:run", {"INPUT": dem, "OUTPUT": f"{out}/failed"} | values)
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
