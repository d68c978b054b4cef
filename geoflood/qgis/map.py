"""Arrange a job's layers as a map: their order, and which are visible."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

from geoflood.georef.compass import directions
from geoflood.georef.grid import Grid
from geoflood.georef.heights import METRES_PER_UNIT
from geoflood.io.read.band_reader import BandReader
from geoflood.io.read.source import Source
from geoflood.io.read.zip_names import is_in_a_copy
from geoflood.qgis.layer_file import Group, MapLayer
from geoflood.qgis.raster_styles import hillshade_style
from geoflood.spec.addresses import Remote
from geoflood.spec.outputs import Layer


class Styled(NamedTuple):
    """A layer that was written."""

    layer: Layer
    key: str
    label: str  # tells the rasters of one output apart
    file: str
    styles: list[list[Element]]  # one for each band
    tints: bool = False
    by_geometry: Mapping[str, list[Element]] = {}  # a vector layer's style for each that it has
    is_mixed: bool = False  # whether a vector layer has several types


def compose(
    stem: str,
    written: list[Styled],
    shading: list[MapLayer],
    filters_puddles: bool,
    extras: Collection[str],
) -> Group:
    """Return the layer tree. With `filters_puddles`, the table is shown instead of the depth.

    The `extras`, which only "all" asked for, stay off.
    """
    names = {each.layer.name for each in written} - {*extras}
    if filters_puddles and "puddles" in names:
        names.discard("depth")
    written.sort(key=lambda each: -each.layer.z_order)
    # Of an output's several rasters, the last is switched on.
    shown = {
        row.name: key
        for row, key, *_ in written
        if row.shown and row.name in names and names.isdisjoint(row.hidden_by)
    }
    members: list[MapLayer | Group] = []
    for layer, key, label, file, styles, tints, by_geometry, is_mixed in written:
        name, source = f"{layer.title} {label}".strip() + f": {stem}", f"./{file}"
        on = key in (shown.values() or [written[0].key])
        if is_mixed:
            for geometry, style in by_geometry.items():
                only = of_one_geometry(f"{source}|layername={key}", geometry)
                title = f"{layer.title} of {geometry.lower()}s: {stem}"
                members.append(MapLayer(title, only, style, on, geometry))
        elif by_geometry:
            (geometry,) = by_geometry
            members.append(MapLayer(name, f"{source}|layername={key}", styles[0], on, geometry))
        elif len(styles) > 1:
            bands = [
                MapLayer(f"Weight {to}: {stem}", source, style, on and to == "N")
                for to, style in zip(directions(len(styles)), styles, strict=True)
            ]
            members.append(Group(name, [*bands], one_at_a_time=True))
        else:
            members.append(MapLayer(name, source, styles[0], on, tints=tints))
    return Group(stem, [*members, *shading])


def of_one_geometry(source: str, geometry: str) -> str:
    """Return the source of only the points, the lines or the polygons of a mixed layer."""
    return f"{source}|geometrytype={geometry.replace('Line', 'LineString')}"


def reader_for_qgis(source: Source) -> BandReader | None:
    """Return the reader of an input that QGIS can open as it is, or else None."""
    reader, is_secret = source.reader, isinstance(source.path, Remote) and source.path.has_secret
    if is_secret or not isinstance(reader, BandReader) or source.view.transposed:
        return None
    return None if is_in_a_copy(reader.band.dataset) else reader


def hillshades(
    stem: str, surface: str | None, sources: Sequence[Source], grid: Grid, unit: str, out_dir: Path
) -> list[MapLayer]:
    """Return hillshade layers of a written surface if there is one, else of the input files.

    A written surface is better, since it has overviews and moves with the folder.
    """
    metres = METRES_PER_UNIT[unit]
    if surface:
        style = hillshade_style(grid, metres, 1)
        return [MapLayer(f"Hillshade: {stem}", f"./{surface}", style, shown=True)]
    layers: list[MapLayer] = []
    for source in sources:
        if not (reader := reader_for_qgis(source)):
            continue
        location, path = reader.band.dataset, Path(reader.band.dataset)
        if path.is_file() and path.resolve().is_relative_to(out_dir.resolve()):
            location = f"./{path.resolve().relative_to(out_dir.resolve()).as_posix()}"
        name = stem if len(sources) == 1 else f"{len(layers) + 1}, {source.path.name}"
        style = hillshade_style(grid, metres, reader.band.number)
        layers.append(MapLayer(f"Hillshade: {name}", location, style, shown=True))
    return layers
