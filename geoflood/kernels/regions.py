"""Label the connected regions of a mask, a run of cells at a time."""

import numpy as np

from geoflood.grid import Array
from geoflood.kernels.jit import kernel
from geoflood.kernels.union_find import number_sets, unite


@kernel
def label_regions(mask: Array, connectivity: int) -> tuple[Array, int]:
    """int32 labels from 1, with 0 off the (rows, columns) bool mask, and how many there are."""
    rows, columns = mask.shape
    reach = 1 if connectivity == 8 else 0
    labels = np.empty((rows, columns), np.int32)
    parents = np.empty(rows * ((columns + 1) // 2) + 1, np.int64)
    parents[0], runs = 0, 1
    for row in range(rows):
        column = 0
        while column < columns:
            start = column
            while column < columns and mask[row, column]:
                labels[row, column] = runs
                column += 1
            if column == start:
                labels[row, column] = 0
                column += 1
                continue
            parents[runs], joined = runs, 0
            for above in range(max(start - reach, 0), min(column + reach, columns) if row else 0):
                if labels[row - 1, above] not in (0, joined):
                    joined = labels[row - 1, above]
                    unite(parents, np.int64(joined), runs)
            runs += 1
    regions = number_sets(parents, runs) - 1
    for row in range(rows):
        for column in range(columns):
            labels[row, column] = parents[labels[row, column]]
    return labels, regions
