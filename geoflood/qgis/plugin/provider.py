"""The plugin, its provider, and the setting for the interpreter."""

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsApplication, QgsProcessingProvider

from .algorithm import Run
from .child import SETTING, remembered_interpreter


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "geoflood"

    def name(self) -> str:
        return "geoflood"

    def load(self) -> bool:
        label = f"Python that has geoflood (empty for {remembered_interpreter()})"
        ProcessingConfig.settingIcons[self.name()] = self.icon()
        ProcessingConfig.addSetting(
            Setting(self.name(), SETTING, label, "", valuetype=Setting.FILE)
        )
        ProcessingConfig.readSettings()
        self.refreshAlgorithms()
        return True

    def unload(self) -> None:
        ProcessingConfig.removeSetting(SETTING)

    def loadAlgorithms(self) -> None:
        self.addAlgorithm(Run())


class Plugin:
    def __init__(self) -> None:
        self._provider = Provider()

    def initProcessing(self) -> None:
        QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        self.initProcessing()

    def unload(self) -> None:
        QgsApplication.processingRegistry().removeProvider(self._provider)
