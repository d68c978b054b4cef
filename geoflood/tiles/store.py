"""Chunks kept between passes: in memory while the allowance lasts, and then in files."""

import math
import mmap
import os
import shutil
import uuid
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import dask.array as da
import numpy as np
from dask.task_spec import DataNode, Task
from numpy.lib import format as npy
from numpy.typing import DTypeLike

from geoflood.errors import GeofloodError, writing
from geoflood.grid import Array
from geoflood.kernels.jit import plain_array
from geoflood.tiles.layout import Layout, chunk_key
from geoflood.tiles.workspace import current_workspace

Key = tuple[int, ...]
_ALIGNMENT = 64


class TileStore:
    """Write-once records, each a few arrays, by chunk index. Lives while an array refers to it.

    Writing a record again is harmless, so a cluster may repeat a task.
    """

    def __init__(self) -> None:
        workspace = current_workspace()
        self._allowance = workspace.allowance
        self._held: dict[Key, tuple[Array, ...]] = {}
        self._folder = workspace.scratch.absolute() / f"geoflood-tiles-{uuid.uuid4().hex}"
        weakref.finalize(self, _remove_folder, self._folder, os.getpid())
        if self._allowance is None:
            with writing(workspace.scratch):
                self._folder.mkdir(parents=True)

    def __getstate__(self) -> dict[str, Any]:
        return {"_allowance": None, "_held": {}, "_folder": self._folder}

    def __dask_tokenize__(self) -> str:
        return self._folder.name

    def put(self, key: Key, *arrays: Array) -> None:
        if self._allowance and self._allowance.take(sum(array.nbytes for array in arrays)):
            self._held[key] = tuple(map(plain_array, arrays))
            for array in self._held[key]:
                weakref.finalize(array, self._allowance.give_back, array.nbytes).atexit = False
            return
        with writing(f"scratch files in {self._folder.parent}"):
            if self._allowance:
                self._folder.mkdir(mode=0o700, exist_ok=True)
            self._require_folder()
            draft = self._folder / uuid.uuid4().hex
            with draft.open("wb") as file:
                for array in arrays:
                    _write_array(file, np.asarray(array, order="C"))
            draft.replace(self._path(key))

    def get(self, key: Key, *, mapped: bool = False) -> tuple[Array, ...]:
        """The record. A mapped one reads only what is touched, but holds its file open."""
        if key in self._held:
            return self._held[key]
        self._require_folder()
        with self._path(key).open("rb") as file:
            if mapped:
                return _read_arrays(file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            return _read_arrays(file, np.fromfile(file, np.uint8))

    def replace(self, key: Key, by: Key) -> None:
        """Make the record stored under `by` the one under `key`."""
        if by in self._held:
            if key not in self._held:
                self._path(key).unlink()
            self._held[key] = self._held.pop(by)
        else:
            self._held.pop(key, None)
            self._path(by).replace(self._path(key))

    def node(self, name: Any, key: Key, halo: int = 0) -> DataNode | Task:
        """A node of a dask graph for a record's first array, less its halo."""
        tile = StoredTile(self, key, halo)
        return DataNode(name, tile()) if key in self._held else Task(name, tile)

    def to_dask(self, layout: Layout, dtype: DTypeLike, halo: int = 0, bands: int = 0) -> da.Array:
        """The records' first arrays as chunks, which are 2-D unless they have `bands`."""
        name = f"stored-{uuid.uuid4().hex}"
        chunks = ((bands,), *layout.chunks) if bands else layout.chunks
        keys = {chunk_key(name, len(chunks), index): index for index in layout}
        graph = {key: self.node(key, index, halo) for key, index in keys.items()}
        return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))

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
class StoredTile:
    """Reads a chunk back. Its type tells a sweep that this costs next to nothing."""

    store: TileStore
    key: Key
    halo: int = 0

    def __call__(self, mapped: bool = False) -> Array:
        array = self.store.get(self.key, mapped=mapped)[0]
        return array[self.halo : -self.halo, self.halo : -self.halo] if self.halo else array


def release_pages(array: Array) -> None:
    """If an array is mapped, stop counting the pages that were touched as this process's memory."""
    owner: Any = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.obj if isinstance(owner, memoryview) else owner.base
    if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)


def _write_array(file: BinaryIO, array: Array) -> None:
    """Append one .npy block. Unlike `np.save`, a failure keeps the system's reason."""
    npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(array))
    file.write(array.reshape(-1).view(np.uint8).data)
    file.write(bytes(-array.nbytes % _ALIGNMENT))


def _read_arrays(file: BinaryIO, content: Any) -> tuple[Array, ...]:
    arrays, position = [], 0
    while position < len(content):
        file.seek(position)
        npy.read_magic(file)
        shape, _, dtype = npy.read_array_header_1_0(file)
        array = np.frombuffer(content, dtype, math.prod(shape), file.tell()).reshape(shape)
        arrays.append(array)
        position = file.tell() + array.nbytes + -array.nbytes % _ALIGNMENT
    return tuple(arrays)


def _remove_folder(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # not in a forked child
        shutil.rmtree(folder, ignore_errors=True)
