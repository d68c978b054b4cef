"""A finished map as a PNG, for people without a GIS."""

import math
import threading
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Patch
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar
from PIL import Image, ImageDraw

from geoflood.errors import writing
from geoflood.grid import Grid
from geoflood.hydrology.thumbnail import Preview
from geoflood.io.drawing import MARK, Drawing, caption, draw
from geoflood.io.gdal import ignoring
from geoflood.legends import ColourClass, number

_DPI = 125
_MAP_SIDE, _LEGEND_WIDTH, _LEGEND_HEIGHT = 9.6, 2.8, 5.4  # inches
_MARGIN, _HEADING, _CAPTION = 0.3, 0.9, 0.6
_INK = "#222222"

_one_at_a_time = threading.Lock()  # matplotlib shares its fonts between threads


def write_preview(preview: Preview, title: str, path: Path, name: str) -> None:
    """A map for each scene, side by side."""
    first = draw(preview, next(iter(preview.scenes)))
    width, height = np.multiply(first.shade.shape[::-1], first.pixel_size)
    with _one_at_a_time, ignoring(UserWarning, "Glyph"):
        figure, panels, legend_corner = _lay_out(width, height, len(preview.scenes))
        _add_text(figure, _MARGIN, figure.get_figheight() - 0.42, title, size=16, weight="bold")
        for axes, label in zip(panels, preview.scenes, strict=True):
            left, top = axes.bbox.x0 / _DPI, axes.bbox.y1 / _DPI
            _add_text(figure, left, top + 0.18, caption(preview, label), size=10)
        _add_legend(figure, legend_corner, first.legends)
        _add_scale(panels[-1], width, preview.grid)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        boxes = [[round(edge) for edge in axes.bbox.bounds] for axes in panels]
        figure.clear()

    for box, label in zip(boxes, preview.scenes, strict=True):
        _paste(picture, draw(preview, label), *box)
    with writing(name):
        picture.save(path, "png", compress_level=3)


def _paste(
    picture: Image.Image, drawing: Drawing, left: int, bottom: int, width: int, height: int
) -> None:
    """As bytes, where matplotlib's own images would take 200 MB of floats."""
    size, corner = (max(width, 1), max(height, 1)), (left, picture.height - bottom - height)
    picture.paste(Image.fromarray(drawing.shade).resize(size, Image.Resampling.BILINEAR), corner)
    for layer in drawing.water:
        blue = Image.fromarray(layer).resize(size, Image.Resampling.NEAREST)
        picture.paste(blue, corner, mask=blue)
    pen = ImageDraw.Draw(picture)
    for across, down, text in drawing.marks:
        x, y = corner[0] + across * width, corner[1] + down * height
        pen.circle((x, y), 5, MARK, "white")
        towards_middle = x + (9 if across < 0.5 else -9), y + (9 if down < 0.5 else -9)
        anchor = "lm" if across < 0.5 else "rm"
        pen.text(
            towards_middle,
            text,
            MARK,
            font_size=17,
            anchor=anchor,
            stroke_width=2,
            stroke_fill="white",
        )


def _lay_out(
    width: float, height: float, maps: int
) -> tuple[Figure, list[Axes], tuple[float, float]]:
    """Several maps are smaller, and stand in rows that make the page about square."""
    inches = (_MAP_SIDE if maps == 1 else _MAP_SIDE * 2 / 3) / max(width, height)
    width, height = width * inches, height * inches
    pitch_x, pitch_y = max(width, _MAP_SIDE / 2) + _MARGIN, height + _CAPTION
    columns = min(math.ceil(math.sqrt(maps * pitch_y / pitch_x)), maps)
    across = columns * pitch_x + _LEGEND_WIDTH + _MARGIN
    down = (
        max(math.ceil(maps / columns) * pitch_y - _CAPTION, _LEGEND_HEIGHT) + _HEADING + 2 * _MARGIN
    )
    figure, panels = Figure((across, down), _DPI), []
    for row, column in (divmod(at, columns) for at in range(maps)):
        left, bottom = _MARGIN + column * pitch_x, down - _HEADING - row * pitch_y - height
        axes = figure.add_axes((left / across, bottom / down, width / across, height / down))
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set(color="#999999", linewidth=1.6)
        panels.append(axes)
    return figure, panels, (1 - (_LEGEND_WIDTH + _MARGIN / 2) / across, 1 - _HEADING / down)


def _add_text(figure: Figure, x: float, y: float, text: str, **font: Any) -> None:
    """At a place in inches."""
    shown = "".join(c if c.isprintable() else "?" for c in text)
    figure.text(x, y, shown, transform=figure.dpi_scale_trans, color=_INK, parse_math=False, **font)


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
