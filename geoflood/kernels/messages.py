"""Messages that one chunk sends to the cells of its neighbours.

A cell is a flat index into a chunk with a halo of one. A chunk writes to the cells of its halo, and
`readdress` converts those indices to the receiving chunk's.
"""

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.jit import kernel

MESSAGE = np.dtype([("cell", np.int32), ("donors", np.int32), ("value", np.float64)])
OFF_THE_MAP = -1


def make_messages(cells: Array, *, donors: int = 0, value: float | Array = 0.0) -> Array:
    """Return a MESSAGE record for each cell."""
    messages = np.empty(cells.size, MESSAGE)
    messages["cell"], messages["donors"], messages["value"] = cells, donors, value
    return messages


def readdress(
    messages: Array,
    row: int,
    column: int,
    row_edges: Array,
    column_edges: Array,
    joins: tuple[bool, bool],
) -> Array:
    """Convert the cells of messages from chunk (row, column) in place, and return their chunks.

    `messages` is (n,) MESSAGE. The edges, (chunks + 1,) int64, and the joins are a Layout's.
    """
    chunks = np.empty(messages.size, np.int64)
    _readdress(messages, row, column, row_edges, column_edges, joins, chunks)
    return chunks


@kernel
def _readdress(
    messages: Array,
    row: int,
    column: int,
    row_edges: Array,
    column_edges: Array,
    joins: tuple[bool, bool],
    chunks: Array,
) -> None:
    chunk_rows, chunk_columns = row_edges.size - 1, column_edges.size - 1
    height = row_edges[row + 1] - row_edges[row]
    width = column_edges[column + 1] - column_edges[column]
    for number in range(messages.size):
        y, x = divmod(messages[number]["cell"], width + 2)
        to_row, to_column = row + (y > height) - (y == 0), column + (x > width) - (x == 0)
        to_row = to_row % chunk_rows if joins[0] else to_row
        to_column = to_column % chunk_columns if joins[1] else to_column
        if not (0 <= to_row < chunk_rows and 0 <= to_column < chunk_columns):
            chunks[number] = OFF_THE_MAP
            continue
        to_height = row_edges[to_row + 1] - row_edges[to_row]
        to_width = column_edges[to_column + 1] - column_edges[to_column]
        y = to_height if y == 0 else 1 if y > height else y
        x = to_width if x == 0 else 1 if x > width else x
        messages[number]["cell"] = y * (to_width + 2) + x
        chunks[number] = to_row * chunk_columns + to_column
