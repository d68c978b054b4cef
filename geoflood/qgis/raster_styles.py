"""QGIS styles of rasters. A style is the list of XML elements in a .qml file or a layer."""

from xml.etree.ElementTree import Element

from geoflood.georef.grid import Grid
from geoflood.qgis.markup import node
from geoflood.spec.legends import ColourClass, Legend

_METRES_PER_DEGREE = 111_120


def raster_style(legend: Legend, unit: str, band: int = 1) -> list[Element]:
    """Return the style that draws one band with a legend."""
    if legend.kind == "tints":
        return [node("pipe", _shaded(legend.classes, "INTERPOLATED", band, f" {unit}"), _smooth())]
    if legend.kind == "classes":
        return [node("pipe", _shaded(legend.classes, "DISCRETE", band, ""))]
    palette = node("colorPalette", *_items("paletteEntry", legend.classes))
    return [node("pipe", node("rasterrenderer", palette, type="paletted", band=band, opacity=1))]


def hillshade_style(grid: Grid, metres_per_value: float, band: int) -> list[Element]:
    """Return the style that draws one band of heights as a light hillshade."""
    metres_per_map_unit = _METRES_PER_DEGREE if grid.in_degrees else grid.unit
    renderer = node(
        "rasterrenderer",
        type="hillshade",
        band=band,
        azimuth=315,
        angle=45,
        zfactor=metres_per_value / metres_per_map_unit,
        opacity=1,
    )
    lighter = node("brightnesscontrast", brightness=50, contrast=-4, gamma=1)
    return [node("pipe", renderer, lighter, _smooth())]


def _items(tag: str, classes: list[ColourClass]) -> list[Element]:
    return [
        node(tag, value=upper, color=colour[:7], alpha=int(colour[7:] or "ff", 16), label=label)
        for upper, colour, label in classes
    ]


def _shaded(classes: list[ColourClass], ramp: str, band: int, suffix: str) -> Element:
    least, most = classes[0].upper, max(each.upper for each in classes if each.upper < float("inf"))
    shader = node(
        "colorrampshader",
        *_items("item", classes),
        node("rampLegendSettings", suffix=suffix, useContinuousLegend=0),
        colorRampType=ramp,
        minimumValue=least,
        maximumValue=most,
        clip=0,
    )
    return node(
        "rasterrenderer",
        node("rastershader", shader),
        type="singlebandpseudocolor",
        band=band,
        classificationMin=least,
        classificationMax=most,
        opacity=1,
    )


def _smooth() -> Element:
    return node(
        "rasterresampler",
        zoomedInResampler="bilinear",
        zoomedOutResampler="bilinear",
        maxOversampling=2,
    )
