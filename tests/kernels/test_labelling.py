"""Labels by runs, against a flood from each cell."""

import numpy as np
import pytest

from geoflood.kernels.labelling import label_regions, label_runs


def plain_labels(values, connectivity):
    labels = np.zeros(values.shape, int)
    for first in map(tuple, np.argwhere(values)):
        label, waiting = labels.max() + 1, [first]
        while waiting:
            y, x = cell = waiting.pop()
            inside = 0 <= y < values.shape[0] and 0 <= x < values.shape[1]
            if inside and not labels[cell] and values[cell] == values[first]:
                labels[cell] = label
                steps = (step for step in np.ndindex(3, 3) if connectivity == 8 or 1 in step)
                waiting += [(y + down - 1, x + across - 1) for down, across in steps]
    return labels


@pytest.mark.parametrize("connectivity", [4, 8])
def test_labels_are_those_of_a_flood_in_reading_order(connectivity):
    for seed in range(200):
        rng = np.random.default_rng(seed)
        values = rng.integers(0, 1 + seed % 4, rng.integers(1, 9, 2), np.int32)
        values = values > 0 if seed % 3 else values
        expected, runs = plain_labels(values, connectivity), label_runs(values, connectivity)
        labels, count = label_regions(values, connectivity)
        assert (labels.tolist(), count) == (expected.tolist(), expected.max())
        assert runs.covered(values.shape).tolist() == (expected > 0).tolist()
        assert runs.at(np.arange(values.size)).tolist() == expected.ravel().tolist()
        assert expected.take(runs.one_cell_each()).tolist() == list(range(1, count + 1))
