"""The plugin, its provider, and its offer to install the engine."""

from typing import Any

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsApplication, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from . import engine
from .algorithms import Install, Question, Run
from .comparison import Compare
from .declared import DECLARED, FOLDER


class Provider(QgsProcessingProvider):
    """The group of algorithms in the Processing Toolbox, with its one setting."""

    def id(self) -> str:
        return "geoflood"

    def name(self) -> str:
        return "geoflood"

    def icon(self) -> QIcon:
        return QIcon(str(FOLDER / "icon.png"))

    def load(self) -> bool:
        label = "Python that has geoflood (empty for the plugin's own engine)"
        ProcessingConfig.settingIcons[self.name()] = self.icon()
        ProcessingConfig.addSetting(
            Setting(self.name(), engine.SETTING, label, "", valuetype=Setting.FILE)
        )
        ProcessingConfig.readSettings()
        self.refreshAlgorithms()
        return True

    def unload(self) -> None:
        ProcessingConfig.removeSetting(engine.SETTING)

    def loadAlgorithms(self) -> None:
        for algorithm in (*map(Question, DECLARED["presets"]), Compare(), Run(), Install()):
            self.addAlgorithm(algorithm)


class Plugin:
    """The object that QGIS loads and unloads."""

    def __init__(self, interface: Any) -> None:
        self._interface, self._provider = interface, Provider()

    def initProcessing(self) -> None:
        QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        self.initProcessing()
        if not engine.candidates():
            self._offer_the_engine()

    def unload(self) -> None:
        QgsApplication.processingRegistry().removeProvider(self._provider)

    def _offer_the_engine(self) -> None:
        import processing
        from qgis.PyQt.QtWidgets import QPushButton

        bar, button = self._interface.messageBar(), QPushButton("Install…")
        offer = bar.createMessage("geoflood", "Before its first run, it must download its engine.")
        offer.layout().addWidget(button)

        def accept() -> None:
            bar.popWidget(offer)
            self._dialog = processing.createAlgorithmDialog("geoflood:install")
            self._dialog.show()

        button.clicked.connect(accept)
        bar.pushWidget(offer)
