"""Let chunks write to each other until none has anything left to say."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from geoflood.grid import Array
from geoflood.kernels.letters import OFF_THE_MAP, readdress
from geoflood.tiles.layout import Index, Layout
from geoflood.tiles.store import TileStore
from geoflood.tiles.tasks import Progress, run_tasks

Mail = dict[Index, list[Array]]


@dataclass(frozen=True)
class Exchange:
    """A problem that chunks solve together."""

    layout: Layout
    visit: Callable[..., Array]
    """Takes a chunk's fixed arrays, a copy of its state to change, and its letters.
    Returns letters to cells of its halo."""
    state: TileStore
    fixed: TileStore | None = None
    wrap: bool = False

    def post(self, sender: Index, letters: Array, mail: Mail) -> None:
        """Sort a chunk's letters into the mail of the chunks that they are for."""
        layout = self.layout
        chunks = readdress(letters, *sender, layout.row_edges, layout.column_edges, self.wrap)
        for chunk in sorted(set(chunks.tolist()) - {OFF_THE_MAP}):
            mail.setdefault(divmod(chunk, layout.counts[1]), []).append(letters[chunks == chunk])


def settle(stage: str, exchange: Exchange, outboxes: Iterable[Mail]) -> int:
    """Deliver the mail, and all that follows from it, however long it takes. Returns the rounds.

    A river along a seam crosses it at every bend. So a task takes a block of two by two chunks and
    settles them among themselves, and the blocks shift by one chunk from round to round.
    """
    progress = Progress(stage, None)
    mail = _merge(outboxes)
    rounds = 0
    while mail:
        shift = rounds % 2
        blocks: dict[Index, Mail] = defaultdict(dict)
        for index in list(mail):
            blocks[_block(exchange, index, shift)][index] = mail.pop(index)
        tasks = {
            block: partial(_settle_block, exchange, block, rounds, inboxes)
            for block, inboxes in blocks.items()
        }
        results = run_tasks(tasks, progress).values()
        # Until the round is over, a repeated task must find the state that it started from.
        for visited, _ in results:
            for index in visited:
                exchange.state.replace(index, by=(*index, rounds))
        mail = _merge(outbox for _, outbox in results)
        rounds += 1
    return rounds


def _block(exchange: Exchange, index: Index, shift: int) -> Index:
    """The block of a chunk. On a wrapped map, the shifted blocks reach across the border."""
    row, column = (
        ((place + shift) % count if exchange.wrap else place + shift) // 2
        for place, count in zip(index, exchange.layout.counts, strict=True)
    )
    return row, column


def _settle_block(
    exchange: Exchange, block: Index, round_number: int, inboxes: Mail
) -> tuple[list[Index], Mail]:
    mail = _merge([inboxes])
    leaving: Mail = {}
    loaded: dict[Index, tuple[tuple[Array, ...], list[Array]]] = {}
    while mail:
        index = next(iter(mail))
        letters = mail.pop(index)
        if index not in loaded:
            if _block(exchange, index, round_number % 2) != block:
                leaving.setdefault(index, []).extend(letters)
                continue
            fixed = exchange.fixed.get(index) if exchange.fixed else ()
            loaded[index] = fixed, [array.copy() for array in exchange.state.get(index)]
        fixed, state = loaded[index]
        exchange.post(index, exchange.visit(*fixed, *state, _bundle(letters)), mail)
    for index, (_, state) in loaded.items():
        exchange.state.put((*index, round_number), *state)
    return list(loaded), {index: [_bundle(letters)] for index, letters in leaving.items()}


def _bundle(letters: list[Array]) -> Array:
    return letters[0] if len(letters) == 1 else np.concatenate(letters)


def _merge(outboxes: Iterable[Mail]) -> Mail:
    mail: Mail = {}
    for outbox in outboxes:
        for index, letters in outbox.items():
            mail.setdefault(index, []).extend(letters)
    return mail
