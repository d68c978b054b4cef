"""Fill, route and accumulate rain on elevation rasters of any size, exactly.

Only what `__all__` lists is public, with `geoflood.accessor`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from geoflood.errors import GeofloodError, GeofloodWarning
from geoflood.version import __version__ as __version__

__all__ = [
    "Drainage",
    "GeofloodError",
    "GeofloodWarning",
    "accumulate",
    "compare",
    "drop_total",
    "fill",
    "find_puddles",
    "find_sinks",
    "flood",
    "flood_steps",
    "flow_weights",
    "move_water",
    "open_dem",
    "run",
    "write_raster",
]

if TYPE_CHECKING:
    from geoflood.api.arrays import (
        accumulate,
        drop_total,
        fill,
        find_puddles,
        find_sinks,
        flood,
        flood_steps,
        flow_weights,
        move_water,
    )
    from geoflood.api.compare import compare
    from geoflood.api.drainage import Drainage
    from geoflood.api.files import open_dem, write_raster
    from geoflood.api.run import run
else:
    # Imported on first use, so that `geoflood --help` and every `rio` command start quickly.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'geoflood' has no attribute {name!r}")
        homes = {"open_dem": "files", "write_raster": "files", "Drainage": "drainage"}
        homes |= {"run": "run", "compare": "compare"}
        return getattr(import_module(f"geoflood.api.{homes.get(name, 'arrays')}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
