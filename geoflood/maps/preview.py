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
from matplotlib.transforms import ScaledTranslation
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar
from PIL import Image

from geoflood.errors import writing
from geoflood.georef.grid import Grid
from geoflood.io.gdal import ignoring
from geoflood.maps.captions import caption
from geoflood.maps.choice import left_out
from geoflood.maps.drawing import Drawing, draw
from geoflood.maps.frame import INK, crs_caption, frame, ground_size
from geoflood.maps.keys import Key, joined_keys
from geoflood.maps.lettering import cut_to_fit, font_for
from geoflood.maps.thumbnail import Preview
from geoflood.spec.legends import number

_DPI = 125
_MAP_SIDE, _LEGEND_WIDTH, _LEGEND_HEIGHT = 9.6, 2.8, 5.4  # inches
_MARGIN, _HEADING, _CAPTION = 0.4, 0.9, 0.75
_LINE = 0.22  # a further line of a caption
_LEAST_COLUMN = _MAP_SIDE / 2

_one_at_a_time = threading.Lock()  # matplotlib shares its fonts between threads


def write_preview(preview: Preview, title: str, path: Path, name: str) -> None:
    """Write a PNG with a map for each scene, side by side."""
    grid, (width, height) = preview.grid, ground_size(preview.grid)
    with _one_at_a_time:
        keys, maps = joined_keys(preview), len(preview.scenes)
        is_mixed = len({topic.output for topic in preview.scenes}) > 1
        more = _LINE if preview.model.assets else 0
        figure, panels, corners = _lay_out(width, height, maps, more, keys, is_mixed)
        canvas = FigureCanvasAgg(figure)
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
        for key, corner in zip(keys, corners, strict=True):
            _add_legend(figure, corner, key)
        _add_scale(panels[-1], width, grid)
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
    width: float, height: float, maps: int, more: float, keys: list[Key], is_mixed: bool
) -> tuple[Figure, list[Axes], list[tuple[float, float]]]:
    """Return the figure, the maps' axes and the legends' corners. The page is about square.

    `more` is the further height of a caption. Maps of mixed outputs have many legends, which go
    into the last row if it has room.
    """
    inches = (_MAP_SIDE if maps == 1 else _MAP_SIDE * 2 / 3) / max(width, height)
    width, height = width * inches, height * inches
    heading, between = _HEADING + more, _CAPTION + more
    pitch_x, pitch_y = max(width, _LEAST_COLUMN) + _MARGIN, height + between
    columns = min(math.ceil(math.sqrt(maps * pitch_y / pitch_x)), maps)
    rows, free = math.ceil(maps / columns), -maps % columns
    down = max(rows * pitch_y - between, _LEGEND_HEIGHT) + heading + 2.5 * _MARGIN
    left, top = (columns - free) * pitch_x + _MARGIN, heading + (rows - 1) * pitch_y
    places, across = _stacked(keys, down - top - _MARGIN), columns * pitch_x + _MARGIN
    if not (is_mixed and free and height > 3 and left + places[-1][0] + _LEGEND_WIDTH <= across):
        places, top = _stacked(keys, down - heading), heading
        across = columns * pitch_x + _LEGEND_WIDTH + _MARGIN + places[-1][0]
        left = columns * pitch_x + _MARGIN / 2
    figure, panels = Figure((across, down), _DPI, facecolor="none"), []
    for row, column in (divmod(at, columns) for at in range(maps)):
        x, y = _MARGIN + column * pitch_x, down - heading - row * pitch_y - height
        axes = figure.add_axes((x / across, y / down, width / across, height / down))
        axes.set_facecolor("none")
        axes.spines[:].set(color="#999999", linewidth=0.8)
        panels.append(axes)
    return figure, panels, [((left + x) / across, 1 - (top + y) / down) for x, y in places]


def _stacked(keys: list[Key], room: float) -> list[tuple[float, float]]:
    """Return the inches across and down to each legend, in columns that are `room` high."""
    places, x, y = [], 0.0, 0.0
    for key in keys:
        lines = 0.21 * (len(key.classes) - 1)
        if y and y + 0.3 + lines > room:
            x, y = x + _LEGEND_WIDTH, 0
        places.append((x, y))
        y += 0.6 + lines
    return places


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


def _add_legend(figure: Figure, corner: tuple[float, float], key: Key) -> None:
    figure.legend(
        handles=key.patches(),
        title=key.title,
        title_fontproperties={"weight": "bold", "size": 10},
        loc="upper left",
        bbox_to_anchor=corner,
        alignment="left",
        frameon=False,
        borderaxespad=0,
    )


def _add_scale(axes: Axes, width: float, grid: Grid) -> None:
    power = 10.0 ** math.floor(math.log10(width / 4))
    length = max(n * power for n in (1, 2, 5) if n == 1 or n * power <= width / 4)
    label = f"{number(length / 1000)} km" if length >= 1000 else f"{number(length)} m"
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
