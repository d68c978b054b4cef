"""Exchange messages across the seams until no chunk sends one."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.store import ChunkStore, Record
from geoflood.chunks.tasks import Progress, run_tasks
from geoflood.kernels.messages import OFF_THE_MAP, readdress

Mailboxes = dict[Index, list[Array]]
"""Messages, by the chunk that they are for."""


@dataclass(frozen=True)
class Exchange:
    """The state of a problem that the chunks solve by exchanging messages."""

    layout: Layout
    receive: Callable[[Array, Record, Record], Array]
    """Takes a chunk's messages, its state to change, and its fixed arrays.
    Returns messages to cells of its halo."""
    state: ChunkStore
    fixed: ChunkStore | None = None

    def post(self, sender: Index, messages: Array, mail: Mailboxes) -> None:
        """Sort one chunk's messages into the mailboxes of their receivers."""
        layout = self.layout
        chunks = readdress(messages, *sender, layout.row_edges, layout.column_edges, layout.joins)
        for chunk in sorted(set(chunks.tolist()) - {OFF_THE_MAP}):
            mail.setdefault(divmod(chunk, layout.counts[1]), []).append(messages[chunks == chunk])


def settle(stage: str, exchange: Exchange, outboxes: Iterable[Mailboxes]) -> int:
    """Deliver messages in rounds until none is left, and return the number of rounds.

    A river along a seam crosses it at every bend. So a task settles a quad of two by two chunks
    among themselves, and the quads shift by one chunk from round to round.
    """
    progress = Progress(stage, None)
    mail = _merge(outboxes)
    rounds = 0
    while mail:
        shift = rounds % 2
        quads: dict[Index, Mailboxes] = defaultdict(dict)
        for index in list(mail):
            quads[_quad_of(exchange, index, shift)][index] = mail.pop(index)
        tasks = {
            quad: partial(_settle_quad, exchange, quad, rounds, inboxes)
            for quad, inboxes in quads.items()
        }
        results = run_tasks(tasks, progress).values()
        # Until the round is over, a repeated task must find the state that it started from.
        for visited, _ in results:
            for index in visited:
                exchange.state.replace(index, by=(*index, rounds))
        mail = _merge(outbox for _, outbox in results)
        rounds += 1
    return rounds


def _quad_of(exchange: Exchange, index: Index, shift: int) -> Index:
    """Return a chunk's quad. Shifted quads reach across a joined border."""
    layout = exchange.layout
    row, column = (
        ((place + shift) % count if is_joined else place + shift) // 2
        for place, count, is_joined in zip(index, layout.counts, layout.joins, strict=True)
    )
    return row, column


def _settle_quad(
    exchange: Exchange, quad: Index, round_number: int, inboxes: Mailboxes
) -> tuple[list[Index], Mailboxes]:
    mail = _merge([inboxes])
    leaving: Mailboxes = {}
    loaded: dict[Index, tuple[Record, Record]] = {}
    while mail:
        index = next(iter(mail))
        messages = mail.pop(index)
        if index not in loaded:
            if _quad_of(exchange, index, round_number % 2) != quad:
                leaving.setdefault(index, []).extend(messages)
                continue
            fixed = exchange.fixed.get(index) if exchange.fixed else ()
            loaded[index] = fixed, exchange.state.get(index)
        fixed, state = loaded[index]
        exchange.post(index, exchange.receive(_bundle(messages), state, fixed), mail)
    # What is in memory has changed in place. Only a cluster repeats tasks, and it works on files.
    from_files = [index for index in loaded if not exchange.state.in_memory(index)]
    for index in from_files:
        exchange.state.put((*index, round_number), *loaded[index][1])
    return from_files, {index: [_bundle(messages)] for index, messages in leaving.items()}


def _bundle(messages: list[Array]) -> Array:
    return messages[0] if len(messages) == 1 else np.concatenate(messages)


def _merge(outboxes: Iterable[Mailboxes]) -> Mailboxes:
    mail: Mailboxes = {}
    for outbox in outboxes:
        for index, messages in outbox.items():
            mail.setdefault(index, []).extend(messages)
    return mail
