"""`geoflood explain`."""

import random
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from geoflood.cli.messages import exit_on_error, printable, say
from geoflood.errors import GeofloodError, collecting_warnings
from geoflood.spec.addresses import address_of
from geoflood.spec.options import OPTIONS, Model, Reading

if TYPE_CHECKING:
    from geoflood.array_types import Array
    from geoflood.cli.board import Board
    from geoflood.georef.grid import Grid

LARGEST_SIDE = 30
_DEFAULT_SIDE = 8
_WORLDS = {
    "cylinder": "A hill on a cylinder, with the sea at level 0 to its north and south",
    "torus": "A hill on a torus",
}


@click.command(short_help="Watch the algorithm flood a small hill.")
@click.argument("dem", required=False, type=click.Path(path_type=Path, readable=False))
@click.option(
    "--size",
    metavar="N",
    type=click.IntRange(1, LARGEST_SIDE),
    help=f"The side of the random hill.  [default: {_DEFAULT_SIDE}]",
)
@click.option("--seed", metavar="N", type=click.IntRange(0), help="Draw the same hill again.")
@click.option(
    "--boundary",
    type=click.Choice(OPTIONS["boundary"].kind.choices),
    default="edge",
    help="Join east and west (cylinder), or north and south too (torus).  [default: edge]",
)
@click.option("--steps", is_flag=True, help="Show every step. On a terminal, each waits for a key.")
def explain(
    dem: Path | None, size: int | None, seed: int | None, boundary: str, steps: bool
) -> None:
    """Flood a random hill on a plain, or a small DEM, in the terminal.

    \b
    Examples:
      geoflood explain
      geoflood explain --size 5 --seed 1 --steps
      geoflood explain --boundary torus
      geoflood explain pond.asc
    """
    if dem and (size, seed) != (None, None):
        raise click.UsageError("--size and --seed shape the random hill; give them or a DEM.")
    warnings_given: list[str] = []
    with exit_on_error(), collecting_warnings(warnings_given):
        import numpy as np

        from geoflood.cli.board import Board
        from geoflood.georef.grid import Grid

        if dem:
            board = Board(*_read(dem, boundary), Model(boundary=boundary))
            say(f"{printable(str(address_of(dem)))}, flooded with four neighbours.")
        else:
            size, seed = size or _DEFAULT_SIDE, random.randrange(10**6) if seed is None else seed
            heights = np.random.default_rng(seed).integers(1, 10, (size, size)).astype(np.float32)
            board = Board(heights, Grid((size, size)), None, Model(boundary=boundary, sea_level=0))
            world = _WORLDS.get(boundary, "A hill on a plain at sea level 0")
            say(f"{world} (--size {size} --seed {seed}).")

        say(board.legend())
        if steps:
            _show_steps(board)
        say(board.ending())
    for message in warnings_given:
        say(printable(f"Warning: {message}"), err=True)


def _read(path: Path, boundary: str) -> "tuple[Array, Grid, str]":
    from geoflood.chunks.layout import Layout
    from geoflood.georef.globe import check_boundary
    from geoflood.georef.heights import height_unit
    from geoflood.io.read.tiles import open_surface

    surface = open_surface([address_of(path)], Reading())
    grid = surface.grid
    if max(grid.shape) > LARGEST_SIDE:
        raise GeofloodError(
            f"{path} has {grid.shape[0]} × {grid.shape[1]} cells, and the limit for drawing is "
            f"{LARGEST_SIDE} × {LARGEST_SIDE}; clip it, or use `geoflood run`."
        )
    check_boundary(grid, boundary)
    heights = surface.as_input(Layout.square(grid.shape, LARGEST_SIDE)).cells.compute()
    return heights, grid, height_unit(None, surface.unit, grid)


def _show_steps(board: "Board") -> None:
    waits = sys.stdin.isatty() and sys.stdout.isatty()
    for number, frame in enumerate(board.frames()):
        if waits and number:
            click.clear()
            say(board.legend())
        say(frame)
        if waits:
            say("Press any key for the next step, or q for the end.")
            try:
                if click.getchar().lower() == "q":
                    return
            except EOFError:
                return
