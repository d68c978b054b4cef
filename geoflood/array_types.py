"""Type aliases that all layers share."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Box = tuple[slice, slice]
"""A window of a raster: its rows and its columns."""
