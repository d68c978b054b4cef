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
    np.multiply(sinks == FLAT, np.int32(UNREACHED), out=steps[1:-1, 1:-1])
    first = np.zeros(steps.shape, np.bool_)
    _mark_beside_drains(surface, steps, offsets, first)
    return steps, make_messages(np.flatnonzero(first & (steps != 0)), value=1)


@kernel
def _mark_beside_drains(surface: Array, steps: Array, offsets: Array, beside: Array) -> None:
    """Mark the cells that have a neighbour of the same level which is not flat."""
    rows, columns = steps.shape
    for row in range(1, rows - 1):
        level, count = surface[row][1:], steps[row][1:]
        for direction in range(len(offsets)):
            y, x = row + offsets[direction, 0], 1 + offsets[direction, 1]
            marks, their_level = beside[y][x:], surface[y][x:]
            for column in range(columns - 2):
                marks[column] |= (count[column] == 0) & (their_level[column] == level[column])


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
            found, lowest = np.uint8(OUTLET), np.float32(np.inf)
            for direction in range(len(jumps)):
                there = np.uint64(cell + jumps[direction])
                height, code = ground[there], codes[direction]
                height = np.float32(np.inf) if np.isnan(height) else height
                leads_out = (steps[there] == nearer) & (levels[there] == level)
                is_best = leads_out & ((found == OUTLET) | (height < lowest))
                found, lowest = code if is_best else found, height if is_best else lowest
            sink = steepest[row, column]
            sinks[row, column] = found if sink == FLAT else sink
