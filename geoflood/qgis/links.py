"""Link a plain name to each file that a .qlr cannot name."""

import hashlib
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from geoflood.qgis.layer_file import Group, MapLayer

_NOT_IN_XML = "[\x00-\x1f\ufffe\uffff]"
# In a vector layer's path, QGIS reads options after a bar, and SQLite decodes %20.
_NOT_IN_A_VECTOR_PATH = rf"{_NOT_IN_XML}|\||%[0-9a-fA-F]{{2}}"


def with_plain_names(group: Group, staging: Path, out_dir: Path) -> Group:
    """Return the layer tree with hidden links, made in `staging`, for such files."""
    members = [
        with_plain_names(each, staging, out_dir)
        if isinstance(each, Group)
        else _linked(each, staging, out_dir)
        for each in group.members
    ]
    return replace(group, members=members)


def _linked(layer: MapLayer, staging: Path, out_dir: Path) -> MapLayer:
    path = layer.source.rpartition("|layername=")[0] if layer.geometry else layer.source
    if not re.search(_NOT_IN_A_VECTOR_PATH if layer.geometry else _NOT_IN_XML, path):
        return layer
    link = (
        staging / f".qgis-{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}{Path(path).suffix}"
    )
    is_output = path.startswith("./") and (staging / path).is_file()
    # It may exist for another layer of the file, and not every drive has links.
    with suppress(OSError):
        link.symlink_to(path if is_output else (out_dir / path).absolute())
    source = f"./{link.name}{layer.source.removeprefix(path)}"
    return replace(layer, source=source) if link.is_file() else layer
