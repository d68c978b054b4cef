"""How QGIS draws each raster. A style is the list of elements that a .qml or a layer holds."""

from xml.etree.ElementTree import Element

from geoflood import legends
from geoflood.grid import COMPASS, OUTLET, Grid, directions
from geoflood.io.statistics import Statistics
from geoflood.legends import ColourClass
from geoflood.qgis.markup import node

_TERRAIN = ("#c5dab6", "#e0e8c6", "#f5efd3", "#ecd9b8", "#dcc2a8", "#f7f2ee")
# Round the colour wheel, so that opposite directions have opposite colours.
_COMPASS_COLOURS = {
    "N": "#4a7fd4",
    "NE": "#46b5c4",
    "E": "#5bb368",
    "SE": "#b5c44a",
    "S": "#f2c14e",
    "SW": "#ee8f4a",
    "W": "#d9596b",
    "NW": "#9c6bc4",
}
_METRES_PER_DEGREE = 111_120


def raster_style(output: str, found: Statistics, unit: str, connectivity: int) -> list[Element]:
    least, most = (found.minimum, found.maximum) if found.cells else (0, 0)
    if output == "filled":
        return _terrain(least, most, unit)
    if output == "sinks":
        return _compass(connectivity)
    if output == "weights":
        return weights_style(1)
    if output == "accumulation":
        return _shaded(legends.river_classes(least, most, unit), "DISCRETE")
    if output == "drop_total":
        return _shaded(legends.total_classes(found.mean, unit), "DISCRETE")
    return _shaded(legends.depth_classes(most, unit), "DISCRETE")


def weights_style(band: int) -> list[Element]:
    return _shaded(legends.weight_classes(), "DISCRETE", band)


def hillshade_style(grid: Grid, metres_per_value: float, band: int) -> list[Element]:
    in_degrees = grid.projection and grid.projection.is_geographic
    metres_per_map_unit = _METRES_PER_DEGREE if in_degrees else grid.unit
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


def _terrain(least: float, most: float, unit: str) -> list[Element]:
    """Tints that multiply onto a hillshade below them."""
    span = most - least or 1
    levels = [least + span * step / (len(_TERRAIN) - 1) for step in range(len(_TERRAIN))]
    stops = [
        ColourClass(level, colour, f"{legends.number(level)} {unit}")
        for level, colour in zip(levels, _TERRAIN, strict=True)
    ]
    return _shaded(stops, "INTERPOLATED", suffix=f" {unit}")


def _compass(connectivity: int) -> list[Element]:
    entries = [(COMPASS[n][2], _COMPASS_COLOURS[n], n) for n in directions(connectivity)]
    palette = (
        node("paletteEntry", value=code, color=colour, alpha=255, label=label)
        for code, colour, label in [*entries, (OUTLET, "#111111", "outlet")]
    )
    renderer = node(
        "rasterrenderer", node("colorPalette", *palette), type="paletted", band=1, opacity=1
    )
    return [node("pipe", renderer)]


def _shaded(
    classes: list[ColourClass], ramp: str, band: int = 1, suffix: str = ""
) -> list[Element]:
    items = (
        node("item", value=upper, color=colour[:7], alpha=int(colour[7:] or "ff", 16), label=label)
        for upper, colour, label in classes
    )
    least, most = classes[0].upper, max(each.upper for each in classes if each.upper < float("inf"))
    shader = node(
        "colorrampshader",
        *items,
        node("rampLegendSettings", suffix=suffix, useContinuousLegend=0),
        colorRampType=ramp,
        minimumValue=least,
        maximumValue=most,
        clip=0,
    )
    renderer = node(
        "rasterrenderer",
        node("rastershader", shader),
        type="singlebandpseudocolor",
        band=band,
        classificationMin=least,
        classificationMax=most,
        opacity=1,
    )
    return [node("pipe", renderer, *[_smooth()] * (ramp == "INTERPOLATED"))]


def _smooth() -> Element:
    return node(
        "rasterresampler",
        zoomedInResampler="bilinear",
        zoomedOutResampler="bilinear",
        maxOversampling=2,
    )
