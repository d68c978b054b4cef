"""Load a job's .qlr as one group, which replaces that of an earlier run."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsLayerDefinition,
    QgsLayerTree,
    QgsLayerTreeGroup,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProject,
)
from qgis.PyQt.QtCore import QTimer

_FILE, _JOB = "geoflood/file", "geoflood/job"


def remove_groups(project: QgsProject, layer_file: str, job: str = "") -> None:
    """Remove the groups of this file, or of the same algorithm on the same DEM."""

    def remove_below(parent: Any) -> None:
        for group in filter(QgsLayerTree.isGroup, parent.children()):
            if group.customProperty(_FILE) == layer_file or (
                job and group.customProperty(_JOB) == job
            ):
                project.removeMapLayers(group.findLayerIds())
                parent.removeChildNode(group)
            else:
                remove_below(group)

    remove_below(project.layerTreeRoot())


def groups_files(project: QgsProject) -> list[str]:
    """Return the .qlr file of each group that we have loaded."""
    return [
        g.customProperty(_FILE)
        for g in project.layerTreeRoot().findGroups()
        if g.customProperty(_FILE)
    ]


def load_when_done(
    layer_file: str, any_layer: str, job: str, context: QgsProcessingContext
) -> None:
    """Load the group after the algorithm, if the user wants results on the map.

    Processing tells that only to a layer's post-processor. So one layer is sent to a project of its
    own, and its post-processor loads the group.
    """
    if context.project() is None:
        return
    loader = _Loader.create(context.project(), layer_file, job)
    details = QgsProcessingContext.LayerDetails("geoflood", loader.aside, "LAYER_FILE")
    details.setPostProcessor(loader)
    context.addLayerToLoadOnCompletion(any_layer, details)


class _Loader(QgsProcessingLayerPostProcessorInterface):
    _alive: list[_Loader] = []  # noqa: RUF012 (or Python would collect them before QGIS calls)

    @classmethod
    def create(cls, project: QgsProject, layer_file: str, job: str) -> _Loader:
        loader = cls()
        loader.aside, loader.task = QgsProject(), (project, layer_file, job)
        cls._alive.append(loader)
        return loader

    def postProcessLayer(
        self, layer: Any, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        project, layer_file, job = self.task
        QTimer.singleShot(0, self.aside.removeAllMapLayers)  # which lets go of the file
        remove_groups(project, layer_file, job)
        holder = QgsLayerTreeGroup()
        loaded, error = QgsLayerDefinition.loadLayerDefinition(layer_file, project, holder)
        if not loaded:
            feedback.reportError(f"Cannot load {layer_file}: {error}")
            return
        group = holder.children()[0].clone()
        group.setCustomProperty(_FILE, layer_file)
        group.setCustomProperty(_JOB, job)
        project.layerTreeRoot().insertChildNode(0, group)
        for expanded in (False, True):  # the panel reacts only to a change
            group.setExpanded(expanded)
