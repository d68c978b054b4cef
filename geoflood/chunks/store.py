"""Keep chunks between passes: in memory while the allowance lasts, and then in files."""

import io
import math
import mmap
import os
import shutil
import threading
import traceback
import uuid
import weakref
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, BinaryIO

import dask.array as da
import numpy as np
from dask.task_spec import Task
from numpy.lib import format as npy
from numpy.typing import DTypeLike

from geoflood.array_types import Array
from geoflood.chunks.graph_layer import chunk_array
from geoflood.chunks.layout import Index, Layout, task_name
from geoflood.chunks.workspace import current_workspace
from geoflood.errors import GeofloodError, writing
from geoflood.kernels.jit import plain_array

Key = tuple[int, ...]
Record = tuple[Array, ...]
_ALIGNMENT = 64
_parsing = threading.Lock()  # Python 3.11 can fail when two threads build a syntax tree

# Stores that a cluster may still read, as after `persist()`.
_on_cluster: set["ChunkStore"] = set()


class ChunkStore:
    """A store of records, each a tuple of arrays, by chunk index.

    It lives while an array refers to it. Writing a record again is harmless, so a cluster may
    repeat a task.
    """

    def __init__(self) -> None:
        workspace = current_workspace()
        self.allowance, self.client = workspace.allowance, workspace.client
        _on_cluster.difference_update(
            [store for store in list(_on_cluster) if not store.client.futures]
        )
        self._held: dict[Key, Record] = {}
        self._folder = workspace.scratch.absolute() / f"geoflood-chunks-{uuid.uuid4().hex}"
        weakref.finalize(self, _remove_folder, self._folder, os.getpid())
        if self.allowance:
            self.allowance.stores[id(self)] = self
        else:
            with writing(workspace.scratch):
                self._folder.mkdir(parents=True)

    def __getstate__(self) -> dict[str, Any]:
        return {"allowance": None, "client": None, "_held": {}, "_folder": self._folder}

    def __dask_tokenize__(self) -> str:
        return self._folder.name

    def put(self, key: Key, *arrays: Array) -> None:
        """Store a record, in memory if the allowance permits."""
        if self.allowance and self.allowance.take(sum(array.nbytes for array in arrays)):
            self._held[key] = tuple(map(plain_array, arrays))
            for array in self._held[key]:
                weakref.finalize(array, self.allowance.give_back, array.nbytes).atexit = False
        else:
            self._write(key, arrays)

    def move_one_to_a_file(self) -> bool:
        """Move one record from memory to a file, and return whether there was one."""
        for key, record in self._held.items():
            self._write(key, record)
            del self._held[key]
            return True
        return False

    def _write(self, key: Key, arrays: Record) -> None:
        with writing(f"scratch files in {self._folder.parent}"):
            if self.allowance:
                self._folder.mkdir(mode=0o700, exist_ok=True)
            self._require_folder()
            draft = self._folder / uuid.uuid4().hex
            with draft.open("wb") as file:
                for array in arrays:
                    _write_array(file, np.asarray(array, order="C"))
            draft.replace(self._path(key))

    def get(self, key: Key, *, mapped: bool = False) -> Record:
        """Return a record. A memory-mapped one reads only what is used, but keeps its file open."""
        if key in self._held:
            return self._held[key]
        self._require_folder()
        with self._path(key).open("rb") as file:
            if mapped:  # as writable, or a kernel would copy all of it
                return _read_arrays(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
            return _read_arrays(np.fromfile(file, np.uint8))

    def get_last_time(self, key: Key) -> Record:
        """Return a record for the last time, so that the caller may change it.

        Only a cluster repeats tasks, and it works on files, which stay.
        """
        return self._held.pop(key, None) or self.get(key)

    def in_memory(self, key: Key) -> bool:
        """Return whether a record is held in memory."""
        return key in self._held

    def replace(self, key: Key, by: Key) -> None:
        """Replace the file record under `key` by the record under `by`."""
        if by in self._held:
            self._path(key).unlink()
            self._held[key] = self._held.pop(by)
        else:
            self._path(by).replace(self._path(key))

    def to_dask(
        self,
        name: str,
        layout: Layout,
        dtype: DTypeLike,
        *,
        halo: int = 0,
        bands: tuple[int, ...] = (),
        blank: Any = None,
    ) -> da.Array:
        """Return a dask array of each record's first array, without its halo."""

        def node(key: Any, index: Index) -> Task:
            return Task(key, StoredChunk(self, index, halo))

        return chunk_array(task_name(name), layout, node, dtype, bands=bands, blank=blank)

    def _path(self, key: Key) -> Path:
        return self._folder / "_".join(map(str, key))

    def _require_folder(self) -> None:
        if not self._folder.is_dir():
            raise GeofloodError(
                f"A worker cannot see the scratch folder {self._folder.parent}; give --scratch "
                "(in Python, dask's temporary-directory) a folder that all machines share "
                "under the same path."
            )


@dataclass(frozen=True)
class StoredChunk:
    """A task that reads a chunk from a store. By its type, a sweep knows that it is cheap."""

    store: ChunkStore
    key: Key
    halo: int = 0
    in_sweep: bool = False
    """A sweep maps the file, as it often wants only an edge, and keeps the store alive itself."""

    def __call__(self) -> Array:
        array = self.store.get(self.key, mapped=self.in_sweep)[0]
        return array[self.halo : -self.halo, self.halo : -self.halo] if self.halo else array

    def __dask_tokenize__(self) -> object:
        return self.store.__dask_tokenize__(), self.key, self.halo

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the cells, since a pickle may outlive the store. A cluster gets only the path."""
        if self.store.allowance or not (self.in_sweep or _distributed_is_pickling()):
            return partial, (np.asarray, self())
        if self.store.client and not self.in_sweep:
            _on_cluster.add(self.store)
        return StoredChunk, (self.store, self.key, self.halo, self.in_sweep)


def stored_array(array: Array) -> StoredChunk:
    """Store a table's column until it is needed again. Unlike a variable, it can move to a file."""
    store = ChunkStore()
    store.put((0,), array)
    return StoredChunk(store, (0,))


def _distributed_is_pickling() -> bool:
    """Return whether dask.distributed is pickling. Only the call stack shows that."""
    callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
    return "distributed.protocol.pickle" in callers


def release_pages(array: Array) -> None:
    """Drop the pages of a memory-mapped array, so that they no longer count as our memory."""
    owner: Any = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.obj if isinstance(owner, memoryview) else owner.base
    if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)


def _write_array(file: BinaryIO, array: Array) -> None:
    """Append an array in the .npy format. `np.save` would lose the reason of a failure."""
    npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(array))
    file.write(array.reshape(-1).view(np.uint8).data)
    file.write(bytes(-array.nbytes % _ALIGNMENT))


def _read_arrays(content: Any) -> Record:
    arrays, position = [], 0
    while position < len(content):
        header = position + npy.MAGIC_LEN
        position = header + 2 + int.from_bytes(bytes(content[header : header + 2]), "little")
        shape, dtype = _parsed(bytes(content[header:position]))
        arrays.append(np.frombuffer(content, dtype, math.prod(shape), position).reshape(shape))
        position += arrays[-1].nbytes + -arrays[-1].nbytes % _ALIGNMENT
    return tuple(arrays)


@lru_cache(4096)
def _parsed(header: bytes) -> tuple[tuple[int, ...], np.dtype[Any]]:
    with _parsing:
        shape, _, dtype = npy.read_array_header_1_0(io.BytesIO(header))
    return shape, dtype


def _remove_folder(folder: Path, owner: int) -> None:
    if os.getpid() == owner and os.path.isdir(folder):  # not in a forked child
        shutil.rmtree(folder, ignore_errors=True)
