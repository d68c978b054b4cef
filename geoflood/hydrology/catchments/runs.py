"""Cut a chunk of ids into runs, so that sums by id need no look-up for each cell."""

from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array


class Runs(NamedTuple):
    """Cells that follow each other in a row and have one id, as int64 columns."""

    rows: Array
    starts: Array  # the first column
    stops: Array  # and the one after the last
    parts: Array  # the id's index among those of the chunk


def runs_of(ids: Array) -> tuple[Array, Runs]:
    """Return a chunk's ids above 0 in rising order, and their runs."""
    is_start = np.ones(ids.shape, np.bool_)
    np.not_equal(ids[:, 1:], ids[:, :-1], out=is_start[:, 1:])
    firsts = np.flatnonzero(is_start)
    counts, own = np.diff(firsts, append=ids.size), ids.take(firsts)
    has_id = own > 0
    found, parts = np.unique(own[has_id], return_inverse=True)
    rows, starts = np.divmod(firsts[has_id], ids.shape[1])
    return found, Runs(rows, starts, starts + counts[has_id], parts)
