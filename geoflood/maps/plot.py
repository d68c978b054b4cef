"""The preview's map on matplotlib axes, in map coordinates, so that more can be drawn on it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.transforms import Affine2D

from geoflood.maps.captions import caption
from geoflood.maps.choice import Topic
from geoflood.maps.drawing import draw
from geoflood.maps.frame import add_north_arrow, frame, ground_size
from geoflood.maps.keys import keys_of
from geoflood.maps.lettering import cut_to_fit, font_for
from geoflood.maps.thumbnail import Preview

_LONGEST_UNCUT = 20  # on small axes, a rain's short label must stay whole


def plot(preview: Preview, topic: Topic, axes: Axes | None) -> Axes:
    """Draw one map on the axes, or on a new figure, and return the axes."""
    if axes is None:
        import matplotlib.pyplot as plt

        _, axes = plt.subplots(figsize=(10, 7), layout="compressed")
    drawing, grid, step = draw(preview, topic), preview.grid, preview.scenes[topic].small.step
    rows, columns = drawing.shade.shape
    cells_to_map = Affine2D(np.reshape(grid.transform[:9], (3, 3))) + axes.transData
    assets = [] if drawing.assets is None else [drawing.assets]
    for layer in (np.dstack([drawing.shade] * 3), *drawing.water, *assets):
        axes.imshow(
            layer,
            origin="upper",
            extent=(0, columns * step, rows * step, 0),
            transform=cells_to_map,
        )
    frame(axes, grid, drawing.marks)
    add_north_arrow(axes, grid)
    (width, height), (x, y) = ground_size(grid), grid.corners()
    axes.set_aspect(height / np.ptp(y) * np.ptp(x) / width if grid.in_degrees else 1)
    text, label = "\n".join(caption(preview, topic)), topic.label
    heading = axes.set_title(text, loc="left", size="medium", parse_math=False, **font_for(label))
    if len(label) > _LONGEST_UNCUT:
        cut_to_fit(heading, label, axes.bbox.width)

    entries = []
    for key in keys_of(preview, topic).values():
        entries += [Patch(visible=False, label=key.title), *key.patches()]
    legend = axes.legend(handles=entries, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for entry, name in zip(entries, legend.get_texts(), strict=True):
        name.set_fontweight("normal" if entry.get_visible() else "bold")
    return axes
