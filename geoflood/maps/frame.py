"""The map's frame: coordinates, labels, the north arrow and the CRS."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import ScaledTranslation

from geoflood.georef.grid import Grid
from geoflood.maps.drawing import MARK, Mark
from geoflood.maps.orientation import facing, true_north

INK = "#222222"
_PUDDLE_INK = "#08306b"
_ARROW = 26  # points


def ground_size(grid: Grid) -> tuple[float, float]:
    """Return the width and the height of the map's bounds, in metres."""
    width, height = (float(np.ptp(axis)) for axis in grid.corners())
    dx, dy = (float(sizes[len(sizes) // 2]) for sizes in grid.cell_sizes)
    a, b, _, d, e, _ = grid.transform[:6]
    return width * dx / math.hypot(a, d), height * dy / math.hypot(b, e)


def frame(axes: Axes, grid: Grid, marks: list[Mark]) -> None:
    """Set the axes' limits and ticks, and add the marks."""
    (x, y), (across, up), halo = (
        grid.corners(),
        facing(grid),
        [withStroke(linewidth=2.5, foreground="w")],
    )
    axes.set_xlim(*(x.min(), x.max())[::across])
    axes.set_ylim(*(y.min(), y.max())[::up])
    width, height = ground_size(grid)
    for axis, share in ((axes.xaxis, width / height), (axes.yaxis, height / width)):
        axis.set_major_locator(
            MaxNLocator(max(round(5 * min(share, 1)), 1), steps=[1, 2, 5, 10], min_n_ticks=1)
        )
        axis.set_major_formatter(FuncFormatter(lambda at, _: f"{at:.10g}{'°' * grid.in_degrees}"))
    axes.tick_params(labelsize=8, color="#999999", labelcolor=INK)
    axes.tick_params("y", labelrotation=90)
    for label in axes.get_yticklabels():
        label.set_verticalalignment("center")

    for mark in marks:
        ink = MARK if mark.is_outlet else _PUDDLE_INK
        if mark.is_outlet:
            axes.plot(mark.x, mark.y, "o", color=ink, markeredgecolor="white", clip_on=False)
        right, above = np.less((axes.transLimits.transform(mark[:2])), 0.85)
        axes.annotate(
            mark.text,
            mark[:2],
            (5 if right else -5, 5 if above else -5),
            textcoords="offset points",
            ha="left" if right else "right",
            va="bottom" if above else "top",
            color=ink,
            size=9,
            weight="bold",
            path_effects=halo,
        )


def add_north_arrow(axes: Axes, grid: Grid, x: float = 1) -> None:
    """Add a north arrow below the map, where it covers nothing. `x` is in the map's widths."""
    if (north := true_north(grid)) is None:
        return
    # Its middle stays in place, whichever way it points.
    right, up = (-0.1, -0.58) + north * _ARROW / 2 / 72
    axes.annotate(
        "N",
        (x, 0),
        tuple(-_ARROW * north),
        xycoords=axes.transAxes + ScaledTranslation(right, up, axes.figure.dpi_scale_trans),
        textcoords="offset points",
        ha="center",
        va="center",
        arrowprops={"arrowstyle": "-|>", "color": INK, "linewidth": 1.5},
        color=INK,
        weight="bold",
    )
