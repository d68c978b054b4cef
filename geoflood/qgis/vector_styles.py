"""QGIS styles of vector layers."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from geoflood.qgis.markup import node
from geoflood.spec.legends import FeatureClass, Symbol, Values

_MILLIMETRES_WIDE = 'sqrt("area_m2") * 1000 / @map_scale'
_AROUND_POINT, _HORIZONTAL = 0, 4
_GEOMETRIES = ("Point", "Line", "Polygon")  # in QGIS's words, from the top of the map down
_ROUND = {"capstyle": "round", "joinstyle": "round"}


def geometries_among(types: Sequence[str]) -> list[str]:
    """Return QGIS's geometries for GDAL's types. One map layer can draw only one of them."""
    return [each for each in _GEOMETRIES if any(each in name for name in types)] or ["Polygon"]


def vector_style(look: Symbol, geometries: Sequence[str], values: Values) -> list[Element]:
    """Return the symbols and labels of a layer that has these geometries."""
    if look.classes:
        renderer = _by_class(look.classes(values), geometries, look)
    else:
        renderer = node(
            "renderer-v2", node("symbols", _plain(look, *geometries)), type="singleSymbol"
        )
    if not look.label:
        return [renderer]
    placement = _AROUND_POINT if "Point" in geometries else _HORIZONTAL
    halo = {"bufferSize": 0.7, "bufferColor": "255,255,255,255", "bufferOpacity": 0.85}
    label = look.label.format(height=values.unit)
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


def _plain(look: Symbol, geometry: str) -> Element:
    paint = {"color": look.colour, "outline_color": look.outline, "outline_width": 0.2}
    if geometry == "Point":
        layer = _layer("SimpleMarker", name="circle", **paint, size=2)
        size = f"clamp(1.4, {_MILLIMETRES_WIDE} / 2, 2.4)"
        layer.append(_driven_by("size", f"if({_MILLIMETRES_WIDE} < {look.drawn_from}, 0, {size})"))
    else:
        is_line = geometry == "Line"
        layer = (
            _layer("SimpleLine", line_color=look.colour, **_ROUND)
            if is_line
            else _layer("SimpleFill", **paint)
        )
        layer.append(_driven_by("outlineWidth", look.width))
    return _symbol(geometry, layer)


def _by_class(classes: list[FeatureClass], geometries: Sequence[str], look: Symbol) -> Element:
    """Return a renderer with a rule for each class. Several geometries get a branch each."""
    symbols, branches = node("symbols"), []
    for geometry in geometries:
        is_it = f"geometry_type($geometry) = '{geometry}'"
        branches.append(node("rule", key=geometry, filter=is_it, label=f"{geometry}s"))
        for at, (condition, colour, label) in enumerate(classes):
            name = f"{geometry}{at}"
            symbols.append(_outlined(geometry, colour, look, len(classes) - at))
            symbols[-1].set("name", name)
            branches[-1].append(node("rule", key=name, symbol=name, filter=condition, label=label))
    rules = node("rules", *(branches if len(branches) > 1 else branches[0]), key="all")
    return node("renderer-v2", rules, symbols, type="RuleRenderer", symbollevels=1)


def _outlined(geometry: str, colour: str, look: Symbol, level: int) -> Element:
    """Return a symbol with a dark edge. Its halo sets it off from a raster of its own colour."""
    parts = bytes.fromhex(colour[1:])
    fill, edge = (
        ",".join(str(round(part * light)) for part in parts) + ",255" for light in (1, 0.45)
    )
    paint = {"color": fill, "outline_color": edge, "outline_width": 0.25}
    if geometry == "Point":
        layers = [_layer("SimpleMarker", name="circle", **paint, size=2.6)]
    elif geometry == "Line":
        strokes = (edge, 1.2), (fill, 0.8)
        layers = [_layer("SimpleLine", line_color=c, line_width=w, **_ROUND) for c, w in strokes]
    else:
        hatching = {"style": "b_diagonal"} if look.is_hatched else {}
        layers = [_layer("SimpleFill", **paint, **hatching, joinstyle="round")]
    for above, layer in enumerate(layers):
        layer.set("pass", str(2 * level + above))
    return _symbol(geometry, *([_halo(geometry, look.outline)] if look.outline else []), *layers)


def _halo(geometry: str, colour: str) -> Element:
    if geometry == "Point":
        return _layer("SimpleMarker", name="circle", color=colour, outline_style="no", size=3.4)
    return _layer(
        "SimpleLine", line_color=colour, line_width=1.8 if geometry == "Line" else 0.8, **_ROUND
    )


def _symbol(geometry: str, *layers: Element) -> Element:
    kind = {"Point": "marker", "Line": "line", "Polygon": "fill"}[geometry]
    return node("symbol", *layers, type=kind, name="0", alpha=1)


def _layer(layer_class: str, /, **properties: object) -> Element:
    options = (node("Option", name=k, value=v, type="QString") for k, v in properties.items())
    return node("layer", node("Option", *options, type="Map"), enabled=1, **{"class": layer_class})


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
