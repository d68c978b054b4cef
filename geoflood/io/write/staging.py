"""Write in a hidden folder and rename at the end, so that no final name is ever half written.

A folder belongs to the process that holds the lock file beside it. The system lifts the lock
when a process dies, which is how a later run knows that the folder is abandoned.
"""

import hashlib
import os
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from geoflood.errors import GeofloodError, writing

_PREFIX = ".geoflood-"
# A GIS or SQLite would lay these over the new file.
_SIDECARS = (".aux.xml", ".ovr", ".msk", "-wal", "-shm")
_RETRY_SECONDS = 0.05
_DELETING_THREADS = 32  # they only wait for the disk

_changing = threading.Lock()
_claimed: dict[Path, int] = {}  # each folder's lock


@contextmanager
def claimed_folder(parent: Path, name: str) -> Iterator[Path]:
    """Yield an empty hidden folder in `parent`. Waits while another job holds the same name."""
    digest = hashlib.sha256(os.fsencode(name.casefold())).hexdigest()[:16]
    folder = parent.absolute() / f"{_PREFIX}{digest}"
    with writing(f"into {parent}"):
        parent.mkdir(parents=True, exist_ok=True)
        while (lock := _claim(folder)) is None:
            time.sleep(_RETRY_SECONDS)
    try:
        with writing(f"into {parent}"), _changing:
            _remove(folder)
            folder.mkdir()
        yield folder
    finally:
        _release(folder, lock)


def remove_abandoned(parent: Path) -> None:
    """Remove the hidden folders that dead processes have left."""
    with suppress(OSError):
        for lock_file in list(parent.absolute().glob(f"{_PREFIX}*.lock")):
            if (lock := _claim(lock_file.with_suffix(""), locks_needed=True)) is not None:
                _release(lock_file.with_suffix(""), lock)


def publish(folder: Path, last: str) -> None:
    """Move all the folder's files up into its parent, or none. The file `last` moves last."""
    files = sorted((f for f in folder.iterdir() if f.is_file()), key=lambda f: (f.name == last, f))
    targets = [folder.parent / file.name for file in files]
    if obstacle := next(filter(os.path.isdir, targets), None):
        raise GeofloodError(f"{obstacle} is a folder; move it away.")
    stale = [Path(f"{target}{ending}") for target in targets for ending in _SIDECARS]
    # A lone file is replaced in one step. Several first go aside, from where they can return.
    old = dict.fromkeys(filter(os.path.lexists, [*targets[::-1] * (len(files) > 1), *stale]))
    moves = [(path, folder / "old" / str(number)) for number, path in enumerate(old)]
    moves += zip(files, targets, strict=True)
    with writing(f"into {folder.parent}"), _changing, ExitStack() as undo:
        (folder / "old").mkdir()
        for source, target in moves:
            try:
                source.replace(target)
            except PermissionError as error:
                held = source if source.parent == folder.parent else target
                raise GeofloodError(
                    f"{held} is open in another program or protected, so nothing was replaced; "
                    "close it, for example by removing its layer in QGIS, and run again."
                ) from error
            undo.callback(target.replace, source)
        undo.pop_all()


def abandon_all() -> None:
    """Remove all hidden folders before an abrupt exit, after any running `publish` has ended."""
    _changing.acquire()
    for folder, lock in _claimed.copy().items():
        _delete_files(_set_aside(folder))
        _remove(folder)
        _unlock(folder, lock)


def _claim(folder: Path, *, locks_needed: bool = False) -> int | None:
    path = folder.with_suffix(".lock")
    with _changing:
        if folder in _claimed:
            return None
        lock = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            locked = _try_lock(lock)
        except OSError:  # some network drives have no locks, and must still be usable
            locked = not locks_needed
        # The last owner may have removed the file between our opening and our locking it.
        with suppress(FileNotFoundError):
            if locked and os.path.samestat(os.fstat(lock), path.stat()):
                _claimed[folder] = lock
                return lock
        os.close(lock)
        return None


def _release(folder: Path, lock: int) -> None:
    _remove(folder)
    with _changing:
        del _claimed[folder]
        _unlock(folder, lock)


def _unlock(folder: Path, lock: int) -> None:
    if sys.platform == "win32":  # cannot remove an open file
        os.close(lock)
    with suppress(OSError):
        folder.with_suffix(".lock").unlink()
    if sys.platform != "win32":
        os.close(lock)


def _remove(folder: Path) -> None:
    for leftover in (_set_aside(folder), folder):
        shutil.rmtree(leftover, ignore_errors=True)


def _set_aside(folder: Path) -> Path:
    """Rename a folder, so that the threads that still run can add nothing to it."""
    with suppress(OSError):
        folder.rename(folder.with_suffix(".gone"))
    return folder.with_suffix(".gone")


def _delete_files(folder: Path) -> None:
    """Delete the files in a folder side by side. One by one, a large job takes seconds.

    Unlike `rmtree` it follows a link, so it is not for folders that others have left.
    """
    # A process that is ending may start no thread.
    with suppress(RuntimeError), ThreadPoolExecutor(_DELETING_THREADS) as pool:
        for parent, _, names in os.walk(folder):
            for name in names:
                pool.submit(Path(parent, name).unlink)


def _try_lock(lock: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(lock, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
