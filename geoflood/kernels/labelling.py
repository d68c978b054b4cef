"""Connected-component labelling of equal cells, by runs along the rows."""

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.jit import ZERO, kernel
from geoflood.kernels.union_find import number_sets, unite


def label_regions(values: Array, connectivity: int) -> tuple[Array, int]:
    """Return int32 labels from 1, and their count. Cells of `values` that are 0 stay 0."""
    labels, parents = np.empty(values.shape, np.int32), np.empty(values.size + 1, np.int64)
    return labels, _label(values, int(connectivity == 8), labels, parents)


@kernel
def _label(values: Array, reach: int, labels: Array, parents: Array) -> int:
    rows, columns = values.shape
    parents[0], runs = 0, ZERO + 1
    for row in range(rows):
        column = 0
        while column < columns:
            start, value = column, values[row, column]
            while value and column < columns and values[row, column] == value:
                labels[row, column] = runs
                column += 1
            if column == start:
                labels[row, column] = 0
                column += 1
                continue
            parents[runs], joined = runs, 0
            for above in range(max(start - reach, 0), min(column + reach, columns) if row else 0):
                if values[row - 1, above] == value and labels[row - 1, above] != joined:
                    joined = labels[row - 1, above]
                    unite(parents, np.int64(joined), runs)
            runs += 1
    regions = number_sets(parents, runs) - 1
    for row in range(rows):
        for column in range(columns):
            labels[row, column] = parents[labels[row, column]]
    return regions
