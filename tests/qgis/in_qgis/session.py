"""Runs in QGIS's own Python: a headless QGIS, and what the scripts beside this share."""

import json
import os
import sys
from pathlib import Path

from qgis.core import (
    QgsApplication,
    QgsExpressionContextUtils,
    QgsLayerDefinition,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsProject,
)
from qgis.PyQt.QtCore import QSize

application = QgsApplication([], True)
application.initQgis()
sys.path.append(str(Path(QgsApplication.pkgDataPath()) / "python" / "plugins"))


def load_plugin(folder):
    """Add the plugin's algorithms to Processing, and return the plugin, which must be kept."""
    from processing.core.Processing import Processing

    Processing.initialize()
    sys.path.insert(0, folder)
    plugin = __import__("geoflood").classFactory(None)
    plugin.initProcessing()
    return plugin


def load_layer_file(path):
    project = QgsProject.instance()
    loaded, complaint = QgsLayerDefinition.loadLayerDefinition(
        str(path), project, project.layerTreeRoot()
    )
    assert loaded, complaint
    return project.layerTreeRoot()


def render(layers, frame, size, path):
    """Draw the layers, the first on top, over the extent of the layer `frame`."""
    settings = QgsMapSettings()
    settings.setLayers(layers)
    settings.setDestinationCrs(frame.crs())
    settings.setOutputSize(QSize(*size))
    settings.setExtent(frame.extent())
    context = settings.expressionContext()
    context.appendScope(QgsExpressionContextUtils.mapSettingsScope(settings))
    settings.setExpressionContext(context)
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    assert job.renderedImage().save(str(path))
    labels = job.takeLabelingResults()
    return [label.labelText for label in labels.labelsWithinRect(frame.extent())] if labels else []


def finish(findings):
    """Hand the findings to the test. QGIS tends to crash while it shuts down."""
    print(json.dumps(findings), flush=True)
    os._exit(0)
