"""Drive the real desktop, from Install from ZIP to the loaded map, and take screenshots.

Run by `qgis --code`, in a folder with geoflood.zip, newer.zip, the sample DEM, storm.tif and
the seaside town.
"""

import json
import os
import traceback
from pathlib import Path

import processing
import pyplugin_installer
from qgis.core import QgsFeature, QgsGeometry, QgsProcessingContext, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QPoint, Qt, QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import (
    QApplication,
    QComboBox,
    QDockWidget,
    QGroupBox,
    QLineEdit,
    QListView,
    QMessageBox,
    QPushButton,
    QTabWidget,
    QTextEdit,
    QToolButton,
)
from qgis.utils import iface

FOLDER, findings = Path(os.environ["GEOFLOOD_DESKTOP"]), {}


def shoot(widget, name):
    yield 700
    widget.grab().save(str(FOLDER / f"{name}.png"))


def press(parent, text):
    next(b for b in parent.findChildren(QPushButton) if b.text().replace("&", "") == text).click()


def opened(algorithm, **values):
    dialog = processing.createAlgorithmDialog(f"geoflood:{algorithm}", values)
    dialog.show()
    dialog.resize(860, 680)
    return dialog


def field(dialog, name):
    return dialog.mainWidget().wrappers[name].wrappedWidget()


def run(dialog):
    ended = []
    dialog.algorithmFinished.connect(lambda successful, _: ended.append(successful))
    dialog.runButton().click()
    assert "message boxes" not in findings, findings["message boxes"]  # or no run has started
    while not ended:
        yield 100
    yield 500
    assert ended == [True], dialog.findChild(QTextEdit, "txtLog").toPlainText()


def groups():
    root = QgsProject.instance().layerTreeRoot()
    return [
        [entry.name() for entry in group.findLayers() if entry.layer().isValid()]
        for group in root.findGroups()
    ]


def show_the_map(dialog, name):
    dialog.close()
    iface.messageBar().clearWidgets()
    viewer = iface.mainWindow().findChild(QDockWidget, "ResultsViewer")
    findings.setdefault("shows the results viewer", []).append(viewer.isVisible())
    viewer.hide()  # it names the temporary folder
    yield 300
    iface.mapCanvas().zoomToFullExtent()
    yield 1500
    yield from shoot(iface.mainWindow(), name)


def choose(dialog, name, text):
    widget = field(dialog, name)
    box = widget if isinstance(widget, QComboBox) else widget.findChild(QComboBox)
    box.setCurrentIndex(index := box.findText(text, Qt.MatchFlag.MatchStartsWith))
    assert index >= 0, f"{name} does not offer {text}"
    box.activated.emit(index)  # as a click does


def click(dialog, name, x, y):
    field(dialog, name).findChild(QToolButton).click()
    canvas = iface.mapCanvas()
    pixel = canvas.getCoordinateTransform().transform(x, y)
    QTest.mouseClick(
        canvas.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(round(pixel.x()), round(pixel.y()))
    )


def show_the_town(dialog, name):
    """Switch on the terrain, which the plugin left off over the layers of the assets."""
    for entry in QgsProject.instance().layerTreeRoot().findLayers():
        if entry.name().startswith(("Corrected ground", "Hillshade")):
            entry.setItemVisibilityChecked(True)
    yield from show_the_map(dialog, name)


def town():
    """Assess a town's houses and road, for rain and for the sea."""
    QgsProject.instance().clear()
    dem = iface.addRasterLayer(str(FOLDER / "seaside.tif"), "seaside")
    QgsProject.instance().setCrs(dem.crs())
    for name in ("houses", "road"):
        QgsProject.instance().addMapLayer(QgsVectorLayer(str(FOLDER / f"{name}.gpkg"), name))
    values = {"INPUT": dem.id(), "OUTPUT": str(FOLDER / "town")}
    dialog = opened("rain", **values)
    choose(dialog, "ASSETS", "houses")
    yield from run(dialog)
    yield from show_the_town(dialog, "assets_map")

    dialog = opened("coast", SURGE="1.5,2.5", **values)
    dialog.runButton().click()
    yield 700
    (findings["without a sea"],) = findings.pop("message boxes")
    dialog.findChild(QTabWidget).setCurrentIndex(0)
    click(dialog, "SEA_POINT", dem.extent().center().x(), dem.extent().yMinimum() + 30)
    choose(dialog, "ASSETS", "houses")
    choose(dialog, "ASSETS_2", "road")
    yield from shoot(dialog, "coast_dialog")
    yield from run(dialog)
    findings["log of the coast"] = dialog.findChild(QTextEdit, "txtLog").toPlainText()
    yield from shoot(dialog, "coast_log")
    yield from show_the_town(dialog, "coast_map")
    findings["town"] = groups()


def pick(dem):
    """Choose a rain's raster and band, and the walls and their field."""
    iface.addRasterLayer(str(FOLDER / "storm.tif"), "storm")
    houses = QgsVectorLayer("Polygon?crs=EPSG:4326&field=HOEHE:double", "houses", "memory")
    house = QgsFeature(houses.fields())
    house.setGeometry(QgsGeometry.fromWkt("Polygon ((-84.3 36.3, -84.29 36.3, -84.3 36.31))"))
    house["HOEHE"] = 7
    houses.dataProvider().addFeatures([house])
    QgsProject.instance().addMapLayer(houses)
    dialog = opened("rain", INPUT=dem, OUTPUT=str(FOLDER / "picked"))
    dialog.resize(860, 980)
    advanced = next(b for b in dialog.findChildren(QGroupBox) if b.title().startswith("Advanced"))
    advanced.setProperty("collapsed", False)
    choose(dialog, "RAIN_RASTER", "storm")
    choose(dialog, "WALLS", "houses")
    values = dialog.createProcessingParameters()
    pickers = "BAND", "RAIN_BAND", "WALLS_HEIGHT_FIELD"
    findings["picked unasked"] = [name for name in pickers if values[name]]
    choose(dialog, "RAIN_BAND", "Band 2")
    choose(dialog, "WALLS_HEIGHT_FIELD", "HOEHE")
    yield from shoot(dialog, "pickers")
    yield from shoot(advanced, "advanced")
    yield from run(dialog)
    yield from shoot(dialog, "log")
    yield from show_the_map(dialog, "picked_map")


def session():
    iface.mainWindow().resize(1300, 850)
    iface.mainWindow().findChild(QDockWidget, "Browser").hide()
    pyplugin_installer.instance().installFromZipFile(str(FOLDER / "geoflood.zip"))
    while not iface.messageBar().currentItem().findChildren(QPushButton):
        iface.messageBar().popWidget()
    yield from shoot(iface.messageBar(), "offer")
    press(iface.messageBar().currentItem(), "Install…")
    yield 300
    dialog = next(
        w for w in QApplication.topLevelWidgets() if w.windowTitle().lower() == "install the engine"
    )
    yield from shoot(dialog, "install")
    yield from run(dialog)
    dialog.close()

    iface.addRasterLayer(str(FOLDER / "jacksboro.tif"), "jacksboro")
    for rain in ("30", "80"):
        dialog = opened("rain", OUTPUT=str(FOLDER / "rain"))
        field(dialog, "RAIN").setText(rain)
        yield from shoot(dialog, "rain_dialog")
        yield from run(dialog)
        yield from show_the_map(dialog, "rain_map")
    findings["after two rains"] = groups()

    QgsProject.instance().layerTreeRoot().findGroups()[0].setItemVisibilityChecked(False)
    roads = QgsVectorLayer("LineString?crs=EPSG:4326", "culverts", "memory")
    culvert = QgsFeature()
    culvert.setGeometry(QgsGeometry.fromWkt("LineString (-84.3 36.3, -84.299 36.301)"))
    roads.dataProvider().addFeatures([culvert])
    QgsProject.instance().addMapLayer(roads)
    dem = str(FOLDER / "jacksboro.tif")
    dialog = opened("catchments", INPUT=dem, CULVERTS=roads.id(), OUTPUT=str(FOLDER / "catchment"))
    click(dialog, "OUTLET", -84.352, 36.26)
    yield from shoot(dialog, "catchment_dialog")
    findings["clicked"] = field(dialog, "OUTLET").findChild(QLineEdit).text()
    yield from run(dialog)
    entries = QgsProject.instance().layerTreeRoot().findGroups()[0].findLayers()
    terrain = [e for e in entries if e.name().startswith(("Corrected ground", "Hillshade"))]
    findings["terrain over the culverts"] = [entry.isVisible() for entry in terrain]
    for entry in terrain:
        entry.setItemVisibilityChecked(True)
    yield from show_the_map(dialog, "catchment_map")

    yield from pick(dem)

    dialog = opened("run", INPUT=dem, OUTPUT=str(FOLDER / "all"))
    field(dialog, "OUTPUTS").findChild(QToolButton).click()
    yield from shoot(dialog, "picker")
    listed = dialog.findChild(QListView, "mSelectionList")
    picker, rows = listed.parentWidget(), listed.model()
    findings["picker"] = [rows.item(row).text() for row in range(rows.rowCount())]
    press(picker, "Select All")
    press(picker, "OK")
    field(dialog, "RAIN").setText("30")
    yield from run(dialog)
    values = dialog.createProcessingParameters()
    findings["history"] = dialog.algorithm().asPythonCommand(values, QgsProcessingContext())
    findings["ran"] = len(list((FOLDER / "all").glob("*.tif")))
    dialog.close()
    eval(findings["history"].replace(str(FOLDER / "all"), str(FOLDER / "replayed")))
    findings["replayed"] = len(list((FOLDER / "replayed").glob("*.tif")))

    pyplugin_installer.instance().installFromZipFile(str(FOLDER / "newer.zip"))
    dialog = opened("rain", INPUT=dem, RAIN="5", OUTPUT=str(FOLDER / "rain"))
    yield from run(dialog)
    findings["after a newer zip"] = dialog.findChild(QTextEdit, "txtLog").toPlainText()
    dialog.close()

    yield from town()


def advance(steps):
    try:
        QTimer.singleShot(next(steps), lambda: advance(steps))
        return
    except StopIteration:
        pass
    except Exception:
        findings["error"] = traceback.format_exc()
    (FOLDER / "findings.json").write_text(json.dumps(findings))
    os._exit(0)


def close_message_boxes():
    for box in QApplication.topLevelWidgets():
        if isinstance(box, QMessageBox) and box.isVisible():
            findings.setdefault("message boxes", []).append(box.text())
            box.accept()


closer = QTimer(interval=500, timeout=close_message_boxes)
closer.start()
QTimer.singleShot(1500, lambda: advance(session()))
