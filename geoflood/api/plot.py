"""The preview's map on matplotlib axes, in map coordinates, so that more can be drawn on it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.transforms import Affine2D

from geoflood.hydrology.thumbnail import Preview
from geoflood.io.drawing import MARK, caption, draw


def plot(preview: Preview, label: str, axes: Axes | None) -> Axes:
    if axes is None:
        import matplotlib.pyplot as plt

        _, axes = plt.subplots(figsize=(10, 7), layout="compressed")
    drawing, grid, step = draw(preview, label), preview.grid, preview.scenes[label].small.step
    rows, columns = drawing.shade.shape
    cells_to_map = Affine2D(np.reshape(grid.transform[:9], (3, 3))) + axes.transData
    for layer in (np.dstack([drawing.shade] * 3), *drawing.water):
        axes.imshow(
            layer[:: grid.south, :: grid.east],
            origin="upper",
            extent=(0, columns * step, rows * step, 0),
            transform=cells_to_map,
        )
    for across, down, name in drawing.marks:
        row, column = np.array([down, across]) * (rows, columns) * step
        place = grid.position(
            row if grid.south > 0 else rows * step - row,
            column if grid.east > 0 else columns * step - column,
        )
        axes.plot(*place, "o", color=MARK, markeredgecolor="white")
        axes.annotate(name, place, (4, 4), textcoords="offset points", color=MARK, weight="bold")
    x, y = grid.position(*np.meshgrid((0, grid.shape[0]), (0, grid.shape[1])))
    axes.set_xlim(x.min(), x.max())
    axes.set_ylim(*(y.min(), y.max())[:: 1 if grid.georeferenced else -1])
    if grid.projection and grid.projection.is_geographic and not grid.rotated:
        dx, dy = drawing.pixel_size
        axes.set_aspect(abs(dy / grid.transform.e * grid.transform.a / dx))
    axes.ticklabel_format(style="plain", useOffset=False)
    axes.locator_params(nbins=5)
    axes.set_title(caption(preview, label), loc="left", size="medium", parse_math=False)

    entries = []
    for title, (_, *classes) in drawing.legends.items():
        entries.append(Patch(visible=False, label=title))
        entries += [Patch(facecolor=each.colour, label=each.label) for each in classes]
    legend = axes.legend(handles=entries, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text in legend.get_texts():
        text.set_fontweight("bold" if text.get_text() in drawing.legends else "normal")
    return axes
