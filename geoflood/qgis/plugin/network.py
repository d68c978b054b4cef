"""Pass QGIS's proxy on to a child process."""

from __future__ import annotations

import os
from urllib.parse import quote

from qgis.core import QgsNetworkAccessManager
from qgis.PyQt.QtCore import QUrl


def proxy_variables(*, with_socks: bool) -> dict[str, str]:
    """Return the variables in which pip and GDAL look for a proxy, if QGIS has one."""
    manager = QgsNetworkAccessManager.instance()
    proxy = manager.fallbackProxy()
    is_socks = proxy.type() == proxy.ProxyType.Socks5Proxy
    if not (host := proxy.hostName()) or (is_socks and not with_socks):
        return {}
    login = f"{quote(proxy.user(), '')}:{quote(proxy.password(), '')}@" if proxy.user() else ""
    port = f":{proxy.port()}" if proxy.port() else ""
    address = f"{'socks5h' if is_socks else 'http'}://{login}{host}{port}"
    direct = [QUrl.fromUserInput(url).host() for url in manager.noProxyList()]
    direct.append(os.environ.get("no_proxy") or os.environ.get("NO_PROXY", ""))
    hosts = ",".join(filter(None, direct))
    return {"http_proxy": address, "https_proxy": address, "no_proxy": hosts}
