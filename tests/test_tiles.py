"""The mechanism under every step, and the memory that it may use."""

import gc
import re
from collections import Counter

import dask
import dask.array as da
import numpy as np
import pytest
from terrain import JACKSBORO, assert_identical, assert_same_rasters, hills, listing

import geoflood as gf
from geoflood.job import resources
from geoflood.kernels.letters import LETTER
from geoflood.tiles import budget
from geoflood.tiles.layout import Layout
from geoflood.tiles.machine import control_group_limits
from geoflood.tiles.store import TileStore
from geoflood.tiles.workspace import Allowance, Workspace, working_in


def with_allowance(size, folder):
    return working_in(Workspace(dask.get, 1, Allowance(size), folder))


@pytest.mark.parametrize("mapped", [False, True])
def test_records_come_back_from_files(tmp_path, mapped):
    record = (hills((3, 5))[:, ::2], np.zeros(0), np.ones(3, LETTER), np.array([True]))
    with with_allowance(0, tmp_path):
        store = TileStore()
    store.put((0, 0), *record)
    for found, expected in zip(store.get((0, 0), mapped=mapped), record, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


def test_a_store_spills_and_lives_while_an_array_refers_to_it(tmp_path):
    with with_allowance(100, tmp_path):
        store, later = TileStore(), TileStore()
    store.put((0, 0), np.ones((3, 3)))
    assert not listing(tmp_path)
    store.put((0, 1), np.zeros((3, 3)))
    array = store.to_dask(Layout.square((3, 6), 3), float)
    del store
    gc.collect()
    assert listing(tmp_path)
    assert array.sum().compute() == 9
    del array
    gc.collect()
    later.put((0, 0), np.ones((3, 3)))
    assert not listing(tmp_path)


def test_a_callers_graph_is_computed_once():
    heights, calls = hills((12, 12)), Counter()

    def counted(chunk, block_id=None):
        calls[block_id] += 1
        return chunk

    source = da.from_array(heights, 4).map_blocks(counted, meta=heights)
    assert_identical(gf.fill(source - source.min()), gf.fill(heights - 1))
    assert list(calls.values()) == [1] * 9


def test_tiles_on_disk_give_the_same_result(tmp_path, monkeypatch):
    options = {"outputs": "all", "chunks": 128}
    in_memory = gf.run(JACKSBORO, tmp_path / "memory", **options)
    monkeypatch.setattr(budget, "_MOST_STORED", 10**6)
    files, put = set(), TileStore.put

    def watched(self, key, *arrays):
        put(self, key, *arrays)
        files.update(self._folder.glob("0_0"))

    monkeypatch.setattr(TileStore, "put", watched)
    on_disk = gf.run(JACKSBORO, tmp_path / "disk", scratch=tmp_path / "scratch", **options)
    assert_same_rasters(on_disk, in_memory)
    assert files
    assert all(file.is_relative_to(tmp_path / "scratch") for file in files)
    assert not listing(tmp_path / "scratch")


@pytest.mark.parametrize(
    ("outputs", "stages"),
    [("depth", {"fill": 1}), ("all", {"fill": 1, "find_sinks": 1, "accumulate": 1})],
)
def test_a_stage_runs_once_or_not_at_all(hill, out, monkeypatch, outputs, stages):
    from geoflood.hydrology import flood

    calls = []
    for name in ("fill", "find_sinks", "accumulate"):

        def counted(*arguments, name=name, stage=getattr(flood, name), **options):  # noqa: B008
            calls.append(name)
            return stage(*arguments, **options)

        monkeypatch.setattr(flood, name, counted)
    gf.run(hill, out, outputs=outputs)
    assert Counter(calls) == stages


def test_a_small_cap_is_refused_with_the_least_that_would_do(out, monkeypatch):
    monkeypatch.setattr(resources, "resident_memory", lambda: 0)  # as in a fresh process
    with pytest.raises(gf.GeofloodError, match="100 MB of memory is too little") as refusal:
        gf.run(JACKSBORO, out, memory="100MB")
    least = int(re.search(r"--memory (\d+)MB", str(refusal.value))[1])
    with pytest.raises(gf.GeofloodError, match="too little"):
        gf.run(JACKSBORO, out, memory=f"{least - 10}MB")
    assert gf.run(JACKSBORO, out, memory=f"{least}MB")["stats"]["wet_cells"] == 10_370


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/jobs/7", {"jobs/7/memory.max": "max", "jobs/memory.max": "5000"}),
        ("3:cpu:/a\n4:memory:/docker/7", {"memory/memory.limit_in_bytes": "5000"}),
    ],
)
def test_container_limits(tmp_path, membership, files):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(control_group_limits(tmp_path)) == [5000]
