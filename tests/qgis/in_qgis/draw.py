"""Load each output alone, as when it is dropped on QGIS, then the .qlr; draw all of them."""

import glob
import sys
from pathlib import Path

from qgis.core import QgsRasterBandStats, QgsRasterLayer, QgsVectorLayer
from session import finish, load_layer_file, render

LAYERS = {
    "puddles": ("puddles", "spill_points"),
    "streams": ("streams",),
    "catchments": ("catchments", "outlets"),
    "catchment_parameters": ("catchment_parameters",),
    "ponds": ("ponds",),
    "exposure": ("exposure",),
    "earthworks": ("earthworks",),
}


def legend_of(layer):
    if isinstance(layer, QgsRasterLayer):
        return [label for label, _ in layer.legendSymbologyItems()]
    items = layer.renderer().legendSymbolItems() if layer.isSpatial() else []
    return [item.label() for item in items]


folder, stem, pictures, zoom = Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]), int(sys.argv[4])
tree = load_layer_file(folder / f"{stem}.qlr")
frame = tree.findLayers()[-1].layer()
size = (frame.width() * zoom, frame.height() * zoom)

alone = {}
for path in folder.glob(f"{glob.escape(stem)}_*.tif"):
    layer = QgsRasterLayer(str(path))
    render([layer], frame, size, pictures / f"{path.stem[len(stem) + 1 :]}.png")
    alone[path.stem[len(stem) + 1 :]] = {
        "renderer": layer.renderer().type(),
        "legend": legend_of(layer),
        "statistics": layer.dataProvider().hasStatistics(
            1, QgsRasterBandStats.Min | QgsRasterBandStats.Max
        ),
    }
for path in folder.glob(f"{glob.escape(stem)}_*.gpkg"):
    for name in LAYERS[path.stem[len(stem) + 1 :]]:
        layer = QgsVectorLayer(f"{path}|layername={name}")
        labels = render([layer], frame, size, pictures / f"{name}.png")
        alone[name] = {"labels": labels, "features": layer.featureCount()}
        alone[name]["qml"] = layer.loadNamedStyle(str(folder / f"{stem}_{name}.qml"), True)[1]
        alone[name]["legend"] = legend_of(layer)
for geometry in ("Point", "LineString", "Polygon") * ("exposure" in alone):
    layer = QgsVectorLayer(f"{folder}/{stem}_exposure.gpkg|geometrytype={geometry}")
    render([layer], frame, size, pictures / f"{geometry}.png")

entries = tree.findLayers()
render([entry.layer() for entry in entries if entry.isVisible()], frame, size, pictures / "map.png")
render([frame], frame, size, pictures / "hillshade.png")
vectors = [entry.layer() for entry in entries if isinstance(entry.layer(), QgsVectorLayer)]
labels = render([*vectors, frame], frame, size, pictures / "vectors.png")
finish(
    {
        "alone": alone,
        "groups": [group.name() for group in tree.children()],
        "labels": labels,
        "layers": [
            {
                "name": entry.name(),
                "valid": entry.layer().isValid(),
                "legend": legend_of(entry.layer()),
                "shown": entry.isVisible(),
                "crs": entry.layer().crs().authid(),
            }
            for entry in entries
        ],
    }
)
