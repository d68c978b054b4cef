"""The QGIS Processing plugin. It imports only QGIS and the standard library, from Python 3.9."""

from typing import Any


def classFactory(iface: Any) -> Any:
    """Return the plugin. QGIS calls this."""
    from .provider import Plugin

    return Plugin(iface)
