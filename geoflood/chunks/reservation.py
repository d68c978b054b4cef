"""Reserve memory for tables, whose size is known only after the work has begun."""

import math

from geoflood.chunks.machine import MB, resident_memory, return_free_memory
from geoflood.chunks.workspace import current_workspace
from geoflood.errors import LimitError

FEATURE_BATCH = 100 * MB
"""What the budget allows for a batch of the user's features. Only a larger one is reserved."""
_SMALL_TABLE = 16 * MB  # the budget allows for that
_MARGIN = 1.05  # another run never holds exactly the same


class ShareExceededError(Exception):
    """A job that runs beside others needs more than its share of the memory."""


class OutOfRoomError(Exception):
    """A task needs more memory than `spare_memory` gave it. Its one argument is the bytes."""


def spare_memory() -> float:
    """Return the bytes that each thread may take, for a task whose size shows only as it runs."""
    workspace = current_workspace()
    cap, unstored = workspace.cap, workspace.allowance.left if workspace.allowance else 0
    if cap is None:
        return max(unstored, _SMALL_TABLE) if workspace.is_shared else math.inf
    spare = cap.memory - resident_memory() - unstored - cap.beside(workspace.threads)
    return max(spare / workspace.threads, _SMALL_TABLE)


def reserve_for_features(what: str, size: int) -> None:
    """Reserve memory for a batch of the user's features, if it is more than the budget allows."""
    if size > FEATURE_BATCH:
        reserve_memory(what, size)


def reserve_memory(what: str, size: int, per_further_thread: int = 0) -> None:
    """Make `size` more bytes fit under the memory limit, or raise an error.

    Stored chunks move to files first, and then fewer threads are used. `per_further_thread` is what
    each thread but the first adds to the size.
    """
    workspace = current_workspace()
    cap, allowance = workspace.cap, workspace.allowance
    if size <= _SMALL_TABLE:
        return
    if workspace.is_shared and not (allowance and allowance.take(size)):
        raise ShareExceededError
    if cap is None:
        return
    cap = cap._replace(
        per_thread=cap.per_thread + per_further_thread, libraries=cap.libraries - per_further_thread
    )
    stored, still_to_store = (allowance.taken, allowance.left) if allowance else (0, 0)
    if resident_memory() + still_to_store + size + cap.beside(workspace.threads) <= cap.memory:
        return

    return_free_memory()
    held = resident_memory() - stored + size
    if held + cap.beside(1) > cap.memory and cap.is_user_set:
        enough = 10 * math.ceil((held + cap.beside(1) + cap.rerun) * _MARGIN / (10 * MB))
        raise LimitError(
            f"{cap.memory / MB:,.0f} MB of memory is too little for {what}; "
            f"--memory {enough}MB would do."
        )
    while workspace.threads > 1 and held + cap.beside(workspace.threads) > cap.memory:
        workspace.threads -= 1
    if allowance:
        allowance.lower_to(max(cap.memory - held - cap.beside(workspace.threads), 0) * 2 // 3)
        return_free_memory()
