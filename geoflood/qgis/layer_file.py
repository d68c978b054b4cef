"""Write the .qlr file: all layers as one group, with their styles inline."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from geoflood.georef.grid import Grid
from geoflood.qgis.markup import document, node

_MULTIPLY = 6


@dataclass(frozen=True)
class MapLayer:
    """A layer in the .qlr file."""

    name: str
    source: str  # relative to the layer file if it starts with ./
    style: list[Element]
    shown: bool = False
    geometry: str | None = None  # for a vector layer
    tints: bool = False  # whether its colours multiply onto what lies below

    @property
    def id(self) -> str:
        """A stable id, made from its name."""
        return f"geoflood_{hashlib.sha256(os.fsencode(self.name)).hexdigest()[:16]}"


@dataclass(frozen=True)
class Group:
    """A group in the layer tree."""

    name: str
    members: list["MapLayer | Group"]  # from the top of the map down
    one_at_a_time: bool = False


def layer_file(group: Group, grid: Grid) -> str:
    """Return the XML of a layer definition file."""
    layers = (_definition(layer, grid) for layer in _layers(group))
    root = node(
        "qlr", node("layer-tree-group", _branch(group), name=""), node("maplayers", *layers)
    )
    return document(root, "qgis-layer-definition")


def _layers(group: Group) -> Iterator[MapLayer]:
    for member in group.members:
        yield from _layers(member) if isinstance(member, Group) else [member]


def _branch(item: MapLayer | Group) -> Element:
    if isinstance(item, MapLayer):
        return node(
            "layer-tree-layer",
            id=item.id,
            name=item.name,
            source=item.source,
            checked=_checked(item.shown),
            expanded=int(item.shown),
        )
    branch = node("layer-tree-group", *map(_branch, item.members), name=item.name)
    branch.set("checked", _checked(any(layer.shown for layer in _layers(item))))
    branch.set("expanded", str(int(not item.one_at_a_time)))
    if item.one_at_a_time:
        branch[0].set("checked", _checked(True))
        branch.attrib |= {"mutually-exclusive": "1", "mutually-exclusive-child": "0"}
    return branch


def _checked(shown: bool) -> str:
    return "Qt::Checked" if shown else "Qt::Unchecked"


def _definition(layer: MapLayer, grid: Grid) -> Element:
    wkt = grid.crs.to_wkt(version="WKT2_2019") if grid.crs else ""
    definition = node(
        "maplayer",
        node("id", text=layer.id),
        node("datasource", text=layer.source),
        node("layername", text=layer.name),
        node("srs", node("spatialrefsys", node("wkt", text=wkt))),
        node("provider", text="ogr" if layer.geometry else "gdal"),
        node("blendMode", text=str(_MULTIPLY * layer.tints)),
        *layer.style,
        type="vector" if layer.geometry else "raster",
    )
    if layer.geometry:
        definition.attrib |= {"geometry": layer.geometry, "labelsEnabled": "1"}
    return definition
