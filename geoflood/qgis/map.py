"""The map that a job's layers make together: their order, and which are shown."""

from pathlib import Path
from xml.etree.ElementTree import Element

from geoflood.grid import directions
from geoflood.heights import METRES_PER_UNIT
from geoflood.io.mosaic import Mosaic
from geoflood.legends import lakes_on_top
from geoflood.qgis.layer_file import Group, MapLayer
from geoflood.qgis.raster_styles import hillshade_style, weights_style

# From the top of the map down. Names start with the quantity, as the panel cuts them off.
_TITLES = {
    "spill_points": "Spill points",
    "puddles": "Puddles",
    "accumulation": "Flow accumulation",
    "depth": "Water depth",
    "sinks": "Flow direction (sink neighbour, D8 codes)",
    "weights": "Flow weights",
    "drop_total": "Drop total",
    "filled": "Filled surface",
}
_GEOMETRIES = {"spill_points": "Point", "puddles": "Polygon"}


def compose(
    stem: str,
    files: dict[str, str],
    styles: dict[str, list[Element]],
    connectivity: int,
    shading: list[MapLayer],
    wet_share: float,
) -> Group:
    """`files` has each output's file, and `styles` each layer's style."""
    shown = {"accumulation", "depth" if "depth" in styles else "puddles", "filled"} & set(styles)
    shown = shown or {next(layer for layer in _TITLES if layer in styles)}
    swap = {"depth": "accumulation", "accumulation": "depth"} if lakes_on_top(wet_share) else {}
    order = [swap.get(layer, layer) for layer in _TITLES]
    members: list[MapLayer | Group] = []
    for layer in (layer for layer in order if layer in styles):
        name, geometry = f"{_TITLES[layer]}: {stem}", _GEOMETRIES.get(layer)
        source = f"./{files['puddles']}|layername={layer}" if geometry else f"./{files[layer]}"
        if layer == "weights":
            bands: list[MapLayer | Group] = [
                MapLayer(
                    f"Weight {to}: {stem}",
                    source,
                    weights_style(band),
                    layer in shown and band == 1,
                )
                for band, to in enumerate(directions(connectivity), 1)
            ]
            members.append(Group(name, bands, one_at_a_time=True))
        else:
            tints = layer == "filled"
            members.append(MapLayer(name, source, styles[layer], layer in shown, geometry, tints))
    return Group(stem, [*members, *shading])


def hillshades(
    stem: str, files: dict[str, str], surface: Mosaic, unit: str, out_dir: Path
) -> list[MapLayer]:
    """Shade the filled surface, which has overviews and moves with the folder; else the input."""
    metres = METRES_PER_UNIT[unit]
    if "filled" in files:
        style = hillshade_style(surface.grid, metres, 1)
        return [MapLayer(f"Hillshade: {stem}", f"./{files['filled']}", style, shown=True)]
    layers: list[MapLayer] = []
    for source in surface.sources:
        location, path = source.dataset, Path(source.dataset)
        if path.is_file() and path.resolve().is_relative_to(out_dir.resolve()):
            location = f"./{path.resolve().relative_to(out_dir.resolve()).as_posix()}"
        name = stem if len(surface.sources) == 1 else f"{len(layers) + 1}, {source.path.name}"
        style = hillshade_style(surface.grid, metres, source.band)
        layers.append(MapLayer(f"Hillshade: {name}", location, style, shown=True))
    return layers
