"""Cut a chunk of ids into runs, so that sums by id need no look-up for each cell."""

from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.labelling import cut_into_runs


class Runs(NamedTuple):
    """Cells that follow each other in a row and have one id, as int64 columns."""

    rows: Array
    starts: Array  # the first column
    stops: Array  # and the one after the last
    parts: Array  # the id's index among those of the chunk


def runs_of(ids: Array) -> tuple[Array, Runs]:
    """Return a chunk's ids above 0 in rising order, and their runs."""
    firsts, stops, own = cut_into_runs(ids)
    found, parts = np.unique(own, return_inverse=True)
    rows, starts = np.divmod(firsts.astype(np.int64), ids.shape[1])
    return found, Runs(rows, starts, starts + (stops - firsts), parts)
