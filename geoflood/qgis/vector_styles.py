"""QGIS styles of vector layers."""

from xml.etree.ElementTree import Element

from geoflood.qgis.markup import node
from geoflood.spec.outputs import Vector

_MILLIMETRES_WIDE = 'sqrt("area_m2") * 1000 / @map_scale'
_AROUND_POINT, _HORIZONTAL = 0, 4


def vector_style(layer: Vector, unit: str) -> list[Element]:
    """Return a layer's symbol and labels. `unit` is the height unit."""
    look = layer.style
    paint = {"color": look.colour, "outline_color": look.outline, "outline_width": 0.2}
    symbol, placement = _symbol("fill", "SimpleFill", **paint), _HORIZONTAL
    if layer.geometry == "LineString":
        symbol = _symbol(
            "line", "SimpleLine", line_color=look.colour, capstyle="round", joinstyle="round"
        )
    if layer.geometry != "Point":
        symbol[0].append(_driven_by("outlineWidth", look.width))
    else:
        symbol = _symbol("marker", "SimpleMarker", name="circle", **paint, size=2)
        size = f"clamp(1.4, {_MILLIMETRES_WIDE} / 2, 2.4)"
        size = f"if({_MILLIMETRES_WIDE} < {look.drawn_from}, 0, {size})"
        symbol[0].append(_driven_by("size", size))
        placement = _AROUND_POINT
    renderer = node("renderer-v2", node("symbols", symbol), type="singleSymbol")
    if not look.label:
        return [renderer]
    halo = {"bufferSize": 0.7, "bufferColor": "255,255,255,255", "bufferOpacity": 0.85}
    label = look.label.format(height=unit)
    label = f"if({_MILLIMETRES_WIDE} > {look.labelled_from}, {label}, NULL)"
    font = {"fontFamily": "Sans Serif", "fontWeight": 50, "fontSize": 9}
    text = {"fieldName": label, "isExpression": 1, **font, "textColor": look.label_colour}
    settings = node(
        "settings",
        node("text-style", node("text-buffer", bufferDraw=1, **halo), **text, textOpacity=1),
        node("text-format", multilineAlign=1),
        node("placement", placement=placement, dist=1.5, distUnits="MM"),
        node("rendering", drawLabels=1, obstacle=0),
    )
    return [renderer, node("labeling", settings, type="simple")]


def _symbol(kind: str, layer_class: str, /, **properties: object) -> Element:
    options = (node("Option", name=k, value=v, type="QString") for k, v in properties.items())
    layer = node("layer", node("Option", *options, type="Map"), enabled=1, **{"class": layer_class})
    return node("symbol", layer, type=kind, name="0", alpha=1)


def _driven_by(name: str, expression: str) -> Element:
    rule = node(
        "Option",
        node("Option", name="active", value="true", type="bool"),
        node("Option", name="expression", value=expression, type="QString"),
        node("Option", name="type", value=3, type="int"),
        name=name,
        type="Map",
    )
    properties = node("Option", rule, name="properties", type="Map")
    kind = node("Option", name="type", value="collection", type="QString")
    return node("data_defined_properties", node("Option", properties, kind, type="Map"))
