"""The preview's map on matplotlib axes, in map coordinates, so that more can be drawn on it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.transforms import Affine2D

from geoflood.maps.drawing import caption, draw
from geoflood.maps.frame import frame, ground_size
from geoflood.maps.lettering import cut_to_fit, font_for
from geoflood.maps.thumbnail import Preview

_LONGEST_UNCUT = 20  # on small axes, a rain's short label must stay whole


def plot(preview: Preview, label: str, axes: Axes | None) -> Axes:
    """Draw one scene on the axes, or on a new figure, and return the axes."""
    if axes is None:
        import matplotlib.pyplot as plt

        _, axes = plt.subplots(figsize=(10, 7), layout="compressed")
    drawing, grid, step = draw(preview, label), preview.grid, preview.scenes[label].small.step
    rows, columns = drawing.shade.shape
    cells_to_map = Affine2D(np.reshape(grid.transform[:9], (3, 3))) + axes.transData
    for layer in (np.dstack([drawing.shade] * 3), *drawing.water):
        axes.imshow(
            layer,
            origin="upper",
            extent=(0, columns * step, rows * step, 0),
            transform=cells_to_map,
        )
    frame(axes, grid, drawing.marks)
    (width, height), (x, y) = ground_size(grid), grid.corners()
    axes.set_aspect(height / np.ptp(y) * np.ptp(x) / width if grid.in_degrees else 1)
    heading = axes.set_title(
        caption(preview, label), loc="left", size="medium", parse_math=False, **font_for(label)
    )
    if len(label) > _LONGEST_UNCUT:
        cut_to_fit(heading, label, axes.bbox.width)

    entries = []
    for title, (_, *classes) in drawing.legends.items():
        entries.append(Patch(visible=False, label=title))
        entries += [Patch(facecolor=each.colour, label=each.label) for each in classes]
    legend = axes.legend(handles=entries, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text in legend.get_texts():
        text.set_fontweight("bold" if text.get_text() in drawing.legends else "normal")
    return axes
