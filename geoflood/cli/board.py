"""Draw the board of `geoflood explain` as text, with north up and a tile for each cell."""

import math
import os
import sys
from collections.abc import Iterator

import click
import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.raster import InputRaster
from geoflood.georef.compass import NO_SINK, OUTLET
from geoflood.georef.grid import Grid, sink_codes
from geoflood.georef.heights import sea_height
from geoflood.hydrology.analysis import Analysis
from geoflood.hydrology.fill.textbook import DONE, NODATA, TODO, UNKNOWN, Cell, Step, flood_steps
from geoflood.spec.options import Model
from geoflood.spec.summary_text import amount

# The brackets tell the states apart where there is no colour.
_LOOKS = {
    "unknown": (" {} ", "red"),
    "to-do": ("[{}]", "yellow"),
    "done, dry": (" {} ", "green"),
    "done, under water": ("~{}~", "blue"),
}


class Board:
    """The steps of a textbook flood on a small DEM, as text."""

    def __init__(self, heights: Array, grid: Grid, unit: str | None, model: Model) -> None:
        self._heights, self._grid, self._unit, self._model = heights, grid, unit, model
        sea = sea_height(model.sea_level, heights.dtype)
        self._steps = list(flood_steps(heights, grid, sea, model.joins))
        self._digits = max(len(_number(height)) for height in heights.flat)
        arrows = "↑→↓←" if "utf" in (sys.stdout.encoding or "").lower() else "^>v<"
        self._arrows = dict(zip(sink_codes(4).tolist(), arrows, strict=True)) | {OUTLET: "o"}

    def legend(self) -> str:
        """Return the lines that explain the tiles."""
        east = self._arrows[int(sink_codes(4)[1])]
        samples = ("3 ? ", f"3 5{east}", f"5 5{east}", f"3 5{east}")
        looks = "  ".join(
            f"{_paint(text, look)} {look}" for text, look in zip(samples, _LOOKS, strict=True)
        )
        return f"Each tile shows its height, its water level and its sink (o: outlet).\n{looks}"

    def frames(self) -> Iterator[str]:
        """Yield the grid at each step, with a line that says what happened."""
        heights, first = self._heights, self._steps[0]
        unknown = np.where(first.state == NODATA, NODATA, UNKNOWN)
        before = Step(heights * np.nan, np.full(heights.shape, NO_SINK), unknown, None)
        yield f"{self._draw(before)}\nAt first, every tile's level is unknown."
        for number, step in enumerate(self._steps, 1):
            yield f"{self._draw(step)}\nStep {number}: {self._narrate(before, step)}"
            before = step

    def ending(self) -> str:
        """Return the final grid, and the list of its puddles."""
        dem = InputRaster(da.from_array(self._heights, chunks=-1), self._grid, self._unit or "m")
        table = Analysis(self._model, dem, {}, {}, ["puddles"]).puddles.table.rows.whole()
        count = table["id"].size
        lines = [self._draw(self._steps[-1])]
        lines.append(
            {0: "No puddles remain.", 1: "1 puddle remains:"}.get(count, f"{count} puddles remain:")
        )
        for row in range(count):
            level, depth = (_number(table[key][row]) for key in ("level", "max_depth"))
            size = f"{table['cells'][row]} tile{'s' * int(table['cells'][row] > 1)}"
            volume = amount(table["volume_m3"][row], "m³" if self._unit else "").strip()
            spill = self._grid.row_column(table["spill_x"][row], table["spill_y"][row])
            lines.append(
                f"  {row + 1}: level {level}, depth {depth}, {size}, volume {volume}, "
                f"spills at {self._name((int(spill[0]), int(spill[1])))}"
            )
        return "\n".join(lines)

    def _draw(self, step: Step) -> str:
        rows, columns = self._heights.shape
        width = 2 * self._digits + 4
        lines = ["", "   " + " ".join(f"{n:^{width}}" for n in range(1, columns + 1)).rstrip()]
        for number, row in enumerate(range(rows)[:: self._grid.south], 1):
            cells = (
                self._cell(step, (row, column)) for column in range(columns)[:: self._grid.east]
            )
            lines.append(f"{number:>2} {' '.join(cells)}")
        return "\n".join(lines)

    def _cell(self, step: Step, cell: Cell) -> str:
        state, digits = step.state[cell], self._digits
        if state == NODATA:
            return f"{'.':^{2 * digits + 4}}"
        height = f"{_number(self._heights[cell]):>{digits}}"
        if state == UNKNOWN:
            return _paint(f"{height} {'?':>{digits}} ", "unknown")
        text = f"{height} {_number(step.level[cell]):>{digits}}{self._arrows[int(step.sink[cell])]}"
        wet = step.level[cell] > self._heights[cell]
        look = "to-do" if state != DONE else "done, under water" if wet else "done, dry"
        return _paint(text, look, taken=cell == step.current)

    def _narrate(self, before: Step, step: Step) -> str:
        reached = [(y, x) for y, x in np.argwhere((step.state == TODO) & (before.state == UNKNOWN))]
        if step.current is None:
            borders = {"cylinder": ["on the north and south borders"], "torus": []}
            places = borders.get(self._model.boundary, ["on the border"])
            places += ["beside nodata"] * bool((step.state == NODATA).any())
            if where := " or ".join(places):
                return f"the {len(reached)} tiles {where} become to-do, each at its own height."
            return f"there is no border, so the lowest tile, {self._name(*reached)}, is the outlet."
        level = _number(step.level[step.current])
        gifts = [
            f"{self._name(cell)} gets max({level}, {_number(self._heights[cell])}) = "
            f"{_number(step.level[cell])}"
            for cell in reached
        ]
        return (
            f"take {self._name(step.current)}, the lowest to-do tile, at level {level}; "
            f"{'; '.join(gifts) or 'it has no unknown neighbour'}."
        )

    def _name(self, cell: Cell) -> str:
        rows, columns = self._heights.shape
        row = range(1, rows + 1)[:: self._grid.south][cell[0]]
        return f"row {row}, column {range(1, columns + 1)[:: self._grid.east][cell[1]]}"


def _number(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.6g}"


def _paint(text: str, look: str, *, taken: bool = False) -> str:
    """Return a tile with its frame and colours. In a pipe, click drops the colours."""
    frame, colour = _LOOKS[look]
    text = frame.format(text)
    if os.environ.get("NO_COLOR"):
        return text
    ink = "bright_white" if colour in ("red", "blue") else "black"
    return click.style(text, fg=ink, bg=colour, bold=taken or None, underline=taken or None)
