"""Delete all puddles of each file, as a user does who edits the layer."""

import sys

from qgis.core import QgsVectorLayer
from session import finish

findings = []
for path in sys.argv[1:]:
    layer = QgsVectorLayer(f"{path}|layername=puddles")
    layer.startEditing()
    layer.deleteFeatures(layer.allFeatureIds())
    if not layer.commitChanges():
        layer.rollBack()
    findings.append({"left": len(list(layer.getFeatures())), "labelled": layer.labelsEnabled()})
finish(findings)
