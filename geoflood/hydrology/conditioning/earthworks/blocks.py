"""A binary tree of a chunk's blocks, with the range of the ground in each.

Block 1 is the chunk, and the halves of block n are 2n and 2n + 1.
"""

from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.jit import inlined, kernel

_CELLS_A_LEAF = 32


class Blocks(NamedTuple):
    """The blocks of one chunk. The second half of them are the leaves."""

    boxes: Array  # (blocks, 4) int32: top, bottom, left and right
    lows: Array  # no ground in the block is lower, or ever was
    highs: Array
    stretches: Array  # the greatest ratio between two sizes of its cells, which latitude changes
    leaves: Array  # (rows, columns) int32: each cell's leaf

    @classmethod
    def of(cls, ground: Array, sizes: Array) -> "Blocks":
        """Build the tree. `sizes` is (rows, 2): the metres of a cell along and across the row."""
        count = 2 << (ground.size // _CELLS_A_LEAF).bit_length()
        ranges = np.full(count, np.inf), np.full(count, -np.inf), np.ones(count)
        blocks = cls(np.empty((count, 4), np.int32), *ranges, np.empty(ground.shape, np.int32))
        blocks.boxes[1] = 0, ground.shape[0], 0, ground.shape[1]
        _build(ground, sizes, bool(np.ptp(sizes, axis=0).any()), blocks)
        return blocks


@kernel
def _build(ground: Array, sizes: Array, sizes_vary: bool, blocks: Blocks) -> None:
    boxes, lows, highs, stretches, leaves = blocks
    for block in range(1, len(boxes)):
        top, bottom, left, right = box_of(blocks, block)
        for axis in range(2 if sizes_vary else 0):
            least, most = np.inf, 0.0
            for row in range(top, bottom):
                least, most = min(least, sizes[row, axis]), max(most, sizes[row, axis])
            stretches[block] = max(stretches[block], most / least)
        if 2 * block < len(boxes):
            for side in range(4):
                boxes[2 * block, side] = boxes[2 * block + 1, side] = boxes[block, side]
            if bottom - top > right - left:
                boxes[2 * block, 1] = boxes[2 * block + 1, 0] = (top + bottom) // 2
            else:
                boxes[2 * block, 3] = boxes[2 * block + 1, 2] = (left + right) // 2
            continue
        low, high = np.inf, -np.inf
        for row in range(top, bottom):
            for column in range(left, right):
                height, leaves[row, column] = ground[row, column], block
                low, high = height if height < low else low, height if height > high else high
        lows[block], highs[block] = low, high
    for block in range(len(boxes) // 2 - 1, 0, -1):
        lows[block] = min(lows[2 * block], lows[2 * block + 1])
        highs[block] = max(highs[2 * block], highs[2 * block + 1])


@inlined
def box_of(blocks: Blocks, block: int) -> tuple[int, int, int, int]:
    """Return a block's first row, the row after its last, and the same for its columns."""
    boxes = blocks.boxes
    return boxes[block, 0], boxes[block, 1], boxes[block, 2], boxes[block, 3]


@inlined
def widen(blocks: Blocks, row: int, column: int, height: float) -> None:
    """Widen the ranges of a cell's blocks to hold its new height."""
    block = np.int64(blocks.leaves[row, column])
    while block and not blocks.lows[block] <= height <= blocks.highs[block]:
        blocks.lows[block] = min(blocks.lows[block], height)
        blocks.highs[block] = max(blocks.highs[block], height)
        block >>= 1
