"""Load a job's .qlr as one group, which replaces that of an earlier run into its folder."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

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

from .declared import DECLARED

_FILE, _LAYERS = "geoflood/file", "geoflood/layers"
_TERRAIN = tuple(f"{layer['title']}:" for layer in DECLARED["layers"] if layer.get("terrain"))


class Map(NamedTuple):
    """What a run puts on the map."""

    layer_file: str
    any_layer: str  # one of its files
    dem: str  # the one layer of the user's that the terrain may cover
    answer: list[str]  # lines to repeat at the end of the log
    hides: tuple[str, ...] = ()  # the .qlr files of groups that would be taken for a part of it


def remove_group(project: QgsProject, layer_file: str) -> None:
    """Remove the group of this file. Layers that the user has moved into it stay."""

    def remove_below(parent: Any) -> None:
        for group in filter(QgsLayerTree.isGroup, parent.children()):
            if not _is_of(group, layer_file):
                remove_below(group)
                continue
            ours = group.customProperty(_LAYERS, " ".join(group.findLayerIds())).split()
            others = [each.clone() for each in group.findLayers() if each.layerId() not in ours]
            parent.insertChildNodes(parent.children().index(group), others)
            project.removeMapLayers(ours)
            parent.removeChildNode(group)

    remove_below(project.layerTreeRoot())


def remove_hillshades(project: QgsProject, layer_file: Path) -> None:
    """Remove the hillshades that comparisons draw from the files of this job."""
    for group in (g for g in project.layerTreeRoot().findGroups() if g.customProperty(_FILE)):
        for entry in group.findLayers():
            if entry.layer() is not None and entry.name().startswith("Hillshade:"):
                file = Path(entry.layer().source()).resolve()
                is_beside = file.parent == layer_file.parent.resolve()
                if is_beside and file.name.startswith(f"{layer_file.stem}_"):
                    project.removeMapLayer(entry.layerId())


def _is_of(group: Any, layer_file: str) -> bool:
    file = group.customProperty(_FILE)
    return bool(file) and Path(file).resolve() == Path(layer_file).resolve()


def groups_files(project: QgsProject) -> list[str]:
    """Return the .qlr file of each group that we have loaded."""
    return [
        g.customProperty(_FILE)
        for g in project.layerTreeRoot().findGroups()
        if g.customProperty(_FILE)
    ]


def load_when_done(made: Map, context: QgsProcessingContext) -> None:
    """Load the group after the algorithm, if the user wants results on the map.

    Processing tells that only to a layer's post-processor. So one layer is sent to a project of its
    own, and its post-processor loads the group. That also repeats the `answer`, which Processing's
    list of results has pushed out of sight.
    """
    if context.project() is None:
        return
    loader = _Loader.create(context.project(), made)
    details = QgsProcessingContext.LayerDetails("geoflood", loader.aside, "LAYER_FILE")
    details.setPostProcessor(loader)
    context.addLayerToLoadOnCompletion(made.any_layer, details)


class _Loader(QgsProcessingLayerPostProcessorInterface):
    _alive: list[_Loader] = []  # noqa: RUF012 (or Python would collect them before QGIS calls)

    @classmethod
    def create(cls, project: QgsProject, made: Map) -> _Loader:
        loader = cls()
        loader.aside, loader.task = QgsProject(), (project, made)
        cls._alive.append(loader)
        return loader

    def postProcessLayer(
        self, layer: Any, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        project, (layer_file, _, dem, answer, hides) = self.task
        for line in answer:
            feedback.pushInfo(line[0].upper() + line[1:])
        QTimer.singleShot(0, self.aside.removeAllMapLayers)  # which lets go of the file
        remove_group(project, layer_file)
        root, layers = project.layerTreeRoot(), project.mapLayers()
        for other in root.findGroups():
            if any(_is_of(other, file) for file in hides):
                other.setItemVisibilityChecked(False)
                other.setExpanded(False)
                layers = {k: each for k, each in layers.items() if k not in other.findLayerIds()}
        has_others = any(each.isSpatial() and each.source() != dem for each in layers.values())
        holder = QgsLayerTreeGroup()
        loaded, error = QgsLayerDefinition.loadLayerDefinition(layer_file, project, holder)
        if not loaded:
            feedback.reportError(f"Cannot load {layer_file}: {error}")
            return
        group = holder.children()[0].clone()
        group.setCustomProperty(_FILE, layer_file)
        group.setCustomProperty(_LAYERS, " ".join(group.findLayerIds()))
        if root.findGroup(group.name()):
            group.setName(f"{group.name()} ({Path(layer_file).parent.name})")
        if has_others:
            _switch_off_terrain(group)
        root.insertChildNode(0, group)
        for expanded in (False, True):  # the panel reacts only to a change
            group.setExpanded(expanded)


def _switch_off_terrain(group: Any) -> None:
    """Switch off the layers that cover the whole DEM, unless nothing else would show."""
    shown = [entry for entry in group.findLayers() if entry.isVisible()]
    terrain = [entry for entry in shown if entry.name().startswith((*_TERRAIN, "Hillshade:"))]
    for entry in terrain[len(terrain) == len(shown) :]:
        entry.setItemVisibilityChecked(False)
        entry.setExpanded(False)
