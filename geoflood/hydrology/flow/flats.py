"""Route water across flats by the fewest steps to a draining cell: a breadth-first search.

`steps` is (rows + 2, columns + 2) int32, and 0 off the flats. `ground` is like `surface`, and the
other arrays are as in `drops`. Two flat cells that touch have the same level, or the higher would
have a drop, so the search itself needs no heights.
"""

import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.halo import empty_with_halo
from geoflood.georef.compass import OUTLET
from geoflood.hydrology.flow.drops import FLAT, Neighbourhood, jumps_of
from geoflood.kernels.jit import kernel
from geoflood.kernels.messages import MESSAGE, make_messages

UNREACHED = np.iinfo(np.int32).max


def start_steps(surface: Array, sinks: Array, offsets: Array) -> tuple[Array, Array]:
    """Return a chunk's initial `steps`, and messages to the cells one step from draining.

    Any cell of the halo may be flat. Its own chunk ignores the message if it is not.
    """
    steps = empty_with_halo(sinks.shape, np.int32, UNREACHED, 1)
    drains = empty_with_halo(sinks.shape, surface.dtype, np.nan, 2)
    first, jumps = np.empty(steps.shape, np.bool_), jumps_of(offsets, drains.shape[1])
    _mark_beside_drains(surface, sinks, jumps, steps, drains.ravel(), first)
    return steps, make_messages(np.flatnonzero(first), value=1)


@kernel
def _mark_beside_drains(
    surface: Array, sinks: Array, jumps: tuple[int, ...], steps: Array, drains: Array, first: Array
) -> None:
    """Set `steps`, and mark the flat cells beside one of the same level that is not flat.

    `drains` takes the levels of those others. It is flattened, with a halo of two that is NaN.
    """
    rows, columns = steps.shape
    for row in range(1, rows - 1):
        for column in range(columns - 2):
            is_flat, level = sinks[row - 1, column] == FLAT, surface[row, column + 1]
            steps[row, column + 1] = UNREACHED if is_flat else 0
            drains[np.uint64((row + 1) * (columns + 2) + column + 2)] = np.nan if is_flat else level
    for row in range(rows):
        for column in range(columns):
            cell, level = (row + 1) * (columns + 2) + column + 1, surface[row, column]
            is_beside = False
            for direction in range(len(jumps)):
                is_beside |= drains[np.uint64(cell + jumps[direction])] == level
            first[row, column] = is_beside & (steps[row, column] != 0)


def shorten_steps(offsets: Array, steps: Array, messages: Array) -> Array:
    """Lower `steps` in place to what the messages offer, and return the messages to the halo."""
    width = steps.shape[1]
    in_order = messages[np.argsort(messages["value"])]
    queue, sent = np.empty(steps.size + 1, np.uint32), np.empty(4 * sum(steps.shape), MESSAGE)
    return sent[: _search(steps.ravel(), width, offsets @ (width, 1), in_order, queue, sent)].copy()


@kernel
def _search(
    steps: Array, width: int, jumps: Array, offers: Array, queue: Array, sent: Array
) -> int:
    """Run the search. `steps` is flat, `jumps` (directions,) int64, and `offers` sorted."""
    index = np.uint32
    head = tail = taken = sent_count = 0
    while head < tail or taken < offers.size:
        # Merging the offers into the queue keeps the order of steps, so no cell is queued twice.
        if taken < offers.size and (head == tail or offers[taken]["value"] <= steps[queue[head]]):
            cell, offered = index(offers[taken]["cell"]), offers[taken]["value"]
            taken += 1
            if offered >= steps[cell]:
                continue
            steps[cell] = offered
        else:
            cell = queue[head]
            head += 1
        column = cell % index(width)
        if cell < width or cell >= steps.size - width or column == 0 or column == width - 1:
            message = sent[sent_count]
            message["cell"], message["donors"], message["value"] = cell, 0, steps[cell]
            sent_count += 1
            continue
        further = steps[cell] + 1
        for jump in jumps:
            neighbour = index(cell + jump)
            if steps[neighbour] > further:
                steps[neighbour] = further
                queue[tail] = neighbour
                tail += 1
    return sent_count


def sinks_across_flats(
    steepest: Array, surface: Array, steps: Array, ground: Array, around: Neighbourhood
) -> Array:
    """Point each FLAT cell one step nearer to draining, over the lowest ground; else OUTLET."""
    sinks, jumps = np.empty(steepest.shape, np.uint8), jumps_of(around.offsets, surface.shape[1])
    flattened = surface.ravel(), steps.ravel(), ground.ravel()
    _point_across(*flattened, jumps, tuple(around.codes), steepest, sinks)
    return sinks


@kernel
def _point_across(
    levels: Array,
    steps: Array,
    ground: Array,
    jumps: tuple[int, ...],
    codes: tuple[np.uint8, ...],
    steepest: Array,
    sinks: Array,
) -> None:
    """Try every cell, since without branches the loop vectorises."""
    rows, columns = sinks.shape
    for row in range(rows):
        for column in range(columns):
            cell = (row + 1) * (columns + 2) + column + 1
            level, nearer = levels[np.uint64(cell)], np.int32(steps[np.uint64(cell)] - 1)
            found, lowest = np.int32(OUTLET), np.float32(np.inf)  # as wide as the steps
            for direction in range(len(jumps)):
                there = np.uint64(cell + jumps[direction])
                height, code = ground[there], np.int32(codes[direction])
                height = np.float32(np.inf) if np.isnan(height) else height
                leads_out = (steps[there] == nearer) & (levels[there] == level)
                is_best = leads_out & ((found == OUTLET) | (height < lowest))
                found, lowest = code if is_best else found, height if is_best else lowest
            sink = steepest[row, column]
            sinks[row, column] = np.uint8(found) if sink == FLAT else sink
