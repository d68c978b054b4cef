"""A finished map as a PNG, for people without a GIS."""

import math
import threading
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LightSource, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Patch
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar
from PIL import Image

from geoflood.errors import writing
from geoflood.grid import Array, Grid
from geoflood.heights import METRES_PER_UNIT
from geoflood.hydrology.thumbnail import Preview
from geoflood.io.gdal import ignoring
from geoflood.legends import ColourClass, Values, lakes_on_top, number, rivers, water

_DPI = 125
_MAP_WIDTH, _MAP_HEIGHT, _LEGEND_WIDTH, _LEGEND_HEIGHT = 9.6, 9.6, 2.6, 4.2  # inches
_MARGIN, _HEADING = 0.3, 0.9
_INK = "#222222"

_one_at_a_time = threading.Lock()  # matplotlib shares its fonts between threads


class Drawing(NamedTuple):
    """The map, with north up."""

    shade: Array
    water: list[Array]  # RGBA, from the bottom up
    legends: dict[str, list[ColourClass]]
    caption: str
    pixel_size: tuple[float, float]


def write_preview(preview: Preview, title: str, path: Path, name: str) -> None:
    drawing = draw(preview)
    dx, dy = drawing.pixel_size
    rows, columns = drawing.shade.shape
    inches = min(_MAP_WIDTH / (columns * dx), _MAP_HEIGHT / (rows * dy))
    texts, grid, legends = (title, drawing.caption), preview.grid, drawing.legends
    with _one_at_a_time, ignoring(UserWarning, "Glyph"):
        figure, axes, legend_corner = _lay_out(columns * dx * inches, rows * dy * inches, texts)
        _add_legend(figure, legend_corner, legends)
        _add_scale(axes, columns * dx, grid)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        left, bottom, width, height = (round(edge) for edge in axes.bbox.bounds)
        figure.clear()

    # Pasted in as bytes, where matplotlib's own images would take 200 MB of floats.
    size, corner = (max(width, 1), max(height, 1)), (left, picture.height - bottom - height)
    picture.paste(Image.fromarray(drawing.shade).resize(size, Image.Resampling.BILINEAR), corner)
    for layer in drawing.water:
        blue = Image.fromarray(layer).resize(size, Image.Resampling.NEAREST)
        picture.paste(blue, corner, mask=blue)
    with writing(name):
        picture.save(path, "png", compress_level=3)


def draw(preview: Preview) -> Drawing:
    small, grid, unit, model, volume = preview
    dx, dy = (float(sizes[len(sizes) // 2]) * small.step for sizes in grid.cell_sizes)
    heights, depth, flow = (cells[:: grid.south, :: grid.east] for cells in small.rasters)
    flows = Values(*small.accumulation_range, model.accumulation_units)
    legends = {
        "Puddles: water depth": water(Values(0, small.deepest, unit)).classes,
        "Rivers: flow accumulation": rivers(flows).classes,
    }
    layers = list(map(coloured, (depth, flow), legends.values()))
    if lakes_on_top(int((depth > 0).sum()) / (int((depth >= 0).sum()) or 1)):
        layers.reverse()
    caption = (
        f"Where rain stands and runs: {number(volume)} m³ stored, "
        f"{model.connectivity} neighbours, exponent {model.exponent:g}"
    )
    shade = hillshade(heights * METRES_PER_UNIT[unit], dx, dy)
    return Drawing(shade, layers, legends, caption, (dx, dy))


def hillshade(metres: Array, dx: float, dy: float) -> Array:
    """Light greys, lit from the north-west, as bytes. Nodata is white."""
    padded = np.pad(metres, 1, "edge")
    slopes = []
    for before, after, distance in (
        (padded[1:-1, :-2], padded[1:-1, 2:], dx),
        (padded[2:, 1:-1], padded[:-2, 1:-1], dy),
    ):
        before, after = (np.where(np.isnan(side), metres, side) for side in (before, after))
        slopes.append((after - before) / (2 * distance))
    east, north, up = LightSource(315, 45).direction
    lit = (up - east * slopes[0] - north * slopes[1]) / np.hypot(1, np.hypot(*slopes))
    shade = np.clip(0.88 + 0.85 * (lit - up), 0.25, 1)
    return (255 * np.where(np.isnan(metres + shade), 1, shade)).astype(np.uint8)


def coloured(cells: Array, classes: list[ColourClass]) -> Array:
    """RGBA bytes. Nodata goes with the first class, which is clear."""
    colours = (to_rgba_array([each.colour for each in classes]) * 255).astype(np.uint8)
    found = np.searchsorted([each.upper for each in classes], np.nan_to_num(cells, nan=-np.inf))
    image: Array = colours[found]
    return image


def _lay_out(
    width: float, height: float, texts: tuple[str, str]
) -> tuple[Figure, Axes, tuple[float, float]]:
    across = max(width, _MAP_WIDTH / 2) + _LEGEND_WIDTH + 2 * _MARGIN
    down = max(height, _LEGEND_HEIGHT) + _HEADING + 2 * _MARGIN
    figure, top = Figure((across, down), _DPI), 1 - _HEADING / down
    axes = figure.add_axes((_MARGIN / across, top - height / down, width / across, height / down))
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(color="#999999", linewidth=1.6)
    for text, drop, size, weight in zip(
        texts, (0.42, 0.72), (16, 10), ("bold", "normal"), strict=True
    ):
        shown = "".join(c if c.isprintable() else "?" for c in text)
        place = _MARGIN / across, 1 - drop / down
        figure.text(*place, shown, size=size, weight=weight, color=_INK, parse_math=False)
    return figure, axes, (1 - (_LEGEND_WIDTH + _MARGIN / 2) / across, top)


def _add_legend(
    figure: Figure, corner: tuple[float, float], legends: dict[str, list[ColourClass]]
) -> None:
    x, y = corner
    for title, (_, *classes) in legends.items():
        figure.legend(
            handles=[Patch(facecolor=each.colour, label=each.label) for each in classes],
            title=title,
            title_fontproperties={"weight": "bold", "size": 10},
            loc="upper left",
            bbox_to_anchor=(x, y),
            alignment="left",
            frameon=False,
            borderaxespad=0,
        )
        y -= (0.6 + 0.21 * len(classes)) / figure.get_figheight()


def _add_scale(axes: Axes, width: float, grid: Grid) -> None:
    axes.set_xlim(0, width)
    power = 10.0 ** math.floor(math.log10(width / 4))
    length = max(n * power for n in (1, 2, 5) if n == 1 or n * power <= width / 4)
    label = f"{number(length / 1000)} km" if length >= 1000 else f"{number(length)} m"
    if grid.crs is None:
        label = f"{number(length)} {'map units' if grid.georeferenced else 'cells'}"
    bar = AnchoredSizeBar(
        axes.transData,
        length,
        label,
        "upper left",
        pad=0,
        borderpad=0.8,
        sep=4,
        frameon=False,
        color=_INK,
        fontproperties=FontProperties(size=10),
        bbox_to_anchor=(0, 0),
        bbox_transform=axes.transAxes,
    )
    bar.size_bar.get_children()[0].set_linewidth(4)
    axes.add_artist(bar)
