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
from matplotlib.legend import Legend
from matplotlib.transforms import ScaledTranslation
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar
from PIL import Image

from geoflood.errors import writing
from geoflood.georef.grid import Grid
from geoflood.io.gdal import ignoring
from geoflood.maps.captions import caption
from geoflood.maps.choice import left_out
from geoflood.maps.drawing import Drawing, draw
from geoflood.maps.frame import INK, add_north_arrow, frame, ground_size
from geoflood.maps.keys import Key, joined_keys
from geoflood.maps.lettering import cut_to_fit, font_for
from geoflood.maps.orientation import crs_caption
from geoflood.maps.thumbnail import Preview
from geoflood.spec.legends import number
from geoflood.spec.summary_text import length_text

_DPI = 125
_MAP_SIDE = 9.6  # inches, like all that follow
_MARGIN, _HEADING, _CAPTION, _SCALE, _FOOTER = 0.4, 0.9, 0.75, 0.95, 0.4
_LINE = 0.22  # a further line of a caption
_LEAST_COLUMN, _LEAST_ROW = _MAP_SIDE / 2, _MAP_SIDE / 6
_LEGEND_GAP = 0.12

_one_at_a_time = threading.Lock()  # matplotlib shares its fonts between threads


def write_preview(preview: Preview, title: str, path: Path, name: str) -> None:
    """Write a PNG with a map for each scene, side by side."""
    grid, (width, height) = preview.grid, ground_size(preview.grid)
    with _one_at_a_time:
        maps, more = len(preview.scenes), _LINE if preview.model.assets else 0
        figure = Figure(dpi=_DPI, facecolor="none")
        canvas = FigureCanvasAgg(figure)
        panels = _lay_out(figure, width, height, maps, more, joined_keys(preview))
        picture = Image.new("RGB", canvas.get_width_height(), "white")
        page, column = (
            figure.get_figwidth() - 2 * _MARGIN,
            max(panels[0].bbox.width / _DPI, _LEAST_COLUMN),
        )
        note = left_out(preview.scenes, preview.model)
        heading = f"{title} ({note})" if note else title
        corner = _MARGIN, figure.get_figheight() - 0.42
        _add_text(figure, corner, heading, title, page, size=16, weight="bold")
        for axes, (topic, scene) in zip(panels, preview.scenes.items(), strict=True):
            drawing, left, top = draw(preview, topic), axes.bbox.x0 / _DPI, axes.bbox.y1 / _DPI
            room = column + _MARGIN / 2 if topic.label or maps > 1 else page
            for at, line in enumerate(caption(preview, topic)):
                name, weight = (line, "bold") if at else (topic.label or line, "normal")
                corner = left, top + 0.18 + more - at * _LINE
                _add_text(figure, corner, line, name, room, size=10, weight=weight)
            frame(axes, grid, drawing.marks)
            _paste(picture, drawing, axes, grid, scene.small.step)
        last_row = [axes for axes in panels if axes.bbox.y0 == panels[-1].bbox.y0]
        _add_scale(last_row[0], width, grid)
        add_north_arrow(last_row[0], grid, x=page / last_row[0].bbox.width * _DPI)
        crs = crs_caption(grid)
        _add_text(figure, (_MARGIN, 0.12), crs, crs, page, size=8)
        with ignoring(UserWarning, "Glyph"):
            canvas.draw()
        lettering = Image.fromarray(np.asarray(canvas.buffer_rgba()))
        picture.paste(lettering, mask=lettering)
        figure.clear()
    with writing(name):
        picture.save(path, "png", compress_level=3)


def _paste(picture: Image.Image, drawing: Drawing, axes: Axes, grid: Grid, step: int) -> None:
    """Paste the images with Pillow. matplotlib's own would take 200 MB of floats."""
    left, bottom, width, height = (round(edge) for edge in axes.bbox.bounds)
    size, corner = (max(width, 1), max(height, 1)), (left, picture.height - bottom - height)
    (west, east), (south, north) = axes.get_xlim(), axes.get_ylim()
    to_map = [[(east - west) / size[0], 0, west], [0, (south - north) / size[1], north], [0, 0, 1]]
    to_cells = (np.reshape((~grid.transform)[:9], (3, 3)) @ to_map)[:2]
    shade = np.dstack((drawing.shade, np.full_like(drawing.shade, 255)))
    assets = [] if drawing.assets is None else [drawing.assets]
    for layer in (shade, *drawing.water, *assets):
        own, cells = (np.reshape(each.shape[1::-1], (2, 1)) for each in (layer, shade))
        mapping = (to_cells / step * own / cells).ravel().tolist()
        is_smooth = layer is shade or layer is drawing.assets
        how = Image.Resampling.BILINEAR if is_smooth else Image.Resampling.NEAREST
        placed = Image.fromarray(layer).transform(size, Image.Transform.AFFINE, mapping, how)
        picture.paste(placed, corner, mask=placed)


def _lay_out(
    figure: Figure, width: float, height: float, maps: int, more: float, keys: list[Key]
) -> list[Axes]:
    """Size the figure, add the legends at its foot, and return the maps' axes above them.

    `more` is the further height of a caption.
    """
    inches = (_MAP_SIDE if maps == 1 else _MAP_SIDE * 2 / 3) / max(width, height)
    width, height = width * inches, height * inches
    heading, between = _HEADING + more, _CAPTION + more
    pitch_x, pitch_y = max(width, _LEAST_COLUMN) + _MARGIN, max(height, _LEAST_ROW) + between
    columns = _count_columns(maps, pitch_x / pitch_y)
    across = columns * pitch_x + _MARGIN
    below = _add_legends(figure, keys, across - 2 * _MARGIN) + _SCALE
    down = heading + math.ceil(maps / columns) * pitch_y - between + below
    figure.set_size_inches(across, down)
    panels = []
    for row, column in (divmod(at, columns) for at in range(maps)):
        x, y = _MARGIN + column * pitch_x, down - heading - row * pitch_y - height
        axes = figure.add_axes((x / across, y / down, width / across, height / down))
        axes.set_facecolor("none")
        axes.spines[:].set(color="#999999", linewidth=0.8)
        panels.append(axes)
    return panels


def _count_columns(maps: int, aspect: float) -> int:
    """Return the columns that make the page most like a screen, with hardly a place left empty."""
    full = [columns for columns in range(1, maps + 1) if -maps % columns <= min(maps // 5, 1)]
    return min(full, key=lambda n: abs(math.log(aspect * n / math.ceil(maps / n) / 1.5)))


def _add_legends(figure: Figure, keys: list[Key], room: float) -> float:
    """Add the legends in lines that are `room` wide, and return the height of their top."""
    placed, x, top, bottom = [], 0.0, 0.0, 0.0
    for key in keys:
        legend = _add_legend(figure, key, room)
        width, height = (side / _DPI for side in legend.get_window_extent().size)
        if x and x + width > room:
            x, top = 0, bottom + _LEGEND_GAP
        placed.append((legend, x, top))
        x, bottom = x + width + _MARGIN, max(bottom, top + height)
    for legend, x, top in placed:
        legend.set_bbox_to_anchor((_MARGIN + x, _FOOTER + bottom - top), figure.dpi_scale_trans)
    return _FOOTER + bottom


def _add_text(
    figure: Figure, corner: tuple[float, float], text: str, name: str, width: float, **font: Any
) -> None:
    """Add text at a corner, and cut the name in it to fit the width. Both are in inches."""
    text, name = ("".join(c if c.isprintable() else "?" for c in each) for each in (text, name))
    font |= font_for(text)
    label = figure.text(
        *corner, text, transform=figure.dpi_scale_trans, color=INK, parse_math=False, **font
    )
    with ignoring(UserWarning, "Glyph"):
        cut_to_fit(label, name, width * _DPI)


def _add_legend(figure: Figure, key: Key, room: float) -> Legend:
    """Add a legend with its classes side by side, in as few lines as fit."""
    patches = key.patches()
    for lines in range(1, len(patches) + 1):
        legend = figure.legend(
            handles=patches,
            ncols=math.ceil(len(patches) / lines),
            title=key.title,
            title_fontproperties={"weight": "bold", "size": 10},
            loc="upper left",
            alignment="left",
            frameon=False,
            borderaxespad=0,
            borderpad=0,
            columnspacing=1.2,
            handlelength=1.5,
            handletextpad=0.5,
        )
        if legend.get_window_extent().width <= room * _DPI or lines == len(patches):
            break
        legend.remove()
    return legend


def _add_scale(axes: Axes, width: float, grid: Grid) -> None:
    power = 10.0 ** math.floor(math.log10(width / 4))
    length = max(n * power for n in (1, 2, 5) if n == 1 or n * power <= width / 4)
    label = length_text(length)
    if grid.crs is None:
        label = f"{number(length)} {'map units' if grid.georeferenced else 'cells'}"
    bar = AnchoredSizeBar(
        axes.transAxes,
        length / width,
        label,
        "upper left",
        pad=0,
        borderpad=0,
        sep=4,
        frameon=False,
        color=INK,
        fontproperties=FontProperties(size=10),
        bbox_to_anchor=(0, 0),
        bbox_transform=axes.transAxes + ScaledTranslation(0, -0.35, axes.figure.dpi_scale_trans),
    )
    bar.size_bar.get_children()[0].set_linewidth(4)
    axes.add_artist(bar)
