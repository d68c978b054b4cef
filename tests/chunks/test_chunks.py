"""The mechanism under every step, and the memory that it may use."""

import gc
import os
import pickle
import re
import subprocess
import sys
import weakref
from collections import Counter
from unittest.mock import Mock

import dask
import dask.array as da
import numpy as np
import pytest
from dask.utils import key_split
from terrain import JACKSBORO, assert_identical, assert_same_rasters, hills, in_chunks, listing

import geoflood as gf
from geoflood.chunks import overlap, reservation
from geoflood.chunks.layout import Layout
from geoflood.chunks.machine import control_group_limits
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import sweep
from geoflood.chunks.workspace import Allowance, Cap, Workspace, current_workspace, working_in
from geoflood.features import layers as features
from geoflood.hydrology.puddles import table as puddles
from geoflood.hydrology.rain import pits
from geoflood.hydrology.streams import network as streams
from geoflood.job import budget, resources
from geoflood.kernels.messages import MESSAGE


def with_allowance(size, folder):
    return working_in(Workspace(dask.get, 1, Allowance(size), folder))


@pytest.mark.parametrize("mapped", [False, True])
def test_records_come_back_from_files(tmp_path, mapped):
    record = (hills((3, 5))[:, ::2], np.zeros(0), np.ones(3, MESSAGE), np.array([True]))
    with with_allowance(0, tmp_path):
        store = ChunkStore()
    store.put((0, 0), *record)
    for found, expected in zip(store.get((0, 0), mapped=mapped), record, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


def test_a_store_spills_and_lives_while_an_array_refers_to_it(tmp_path):
    with with_allowance(100, tmp_path):
        store, later = ChunkStore(), ChunkStore()
    store.put((0, 0), np.ones((3, 3)))
    assert not listing(tmp_path)
    store.put((0, 1), np.zeros((3, 3)))
    array = store.to_dask("stored", Layout.square((3, 6), 3), float)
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


def test_chunks_on_disk_give_the_same_result(tmp_path, monkeypatch):
    options = {"outputs": "all", "chunks": 128}
    in_memory = gf.run(JACKSBORO, tmp_path / "memory", **options)
    monkeypatch.setattr(budget, "_MOST_STORED", 10**6)
    files, put = set(), ChunkStore.put

    def watched(self, key, *arrays):
        put(self, key, *arrays)
        files.update(self._folder.glob("0_0"))

    monkeypatch.setattr(ChunkStore, "put", watched)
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
    from geoflood.hydrology.fill import results as filling
    from geoflood.hydrology.flow import results as flow

    calls = []
    for name, module in {"fill": filling, "find_sinks": flow, "accumulate": flow}.items():

        def counted(*arguments, name=name, stage=getattr(module, name), **options):  # noqa: B008
            calls.append(name)
            return stage(*arguments, **options)

        monkeypatch.setattr(module, name, counted)
    gf.run(hill, out, outputs=outputs)
    assert Counter(calls) == stages


def test_a_small_cap_is_refused_with_the_least_that_would_do(out, monkeypatch):
    monkeypatch.setattr(resources, "resident_memory", lambda: 0)  # as in a fresh process
    with pytest.raises(gf.GeofloodError, match="100 MB of memory is too little") as refusal:
        gf.run(JACKSBORO, out, memory="100MB")
    least = int(re.search(r'memory="(\d+)MB"', str(refusal.value))[1])
    with pytest.raises(gf.GeofloodError, match="too little"):
        gf.run(JACKSBORO, out, memory=f"{least - 10}MB")
    assert gf.run(JACKSBORO, out, memory=f"{least}MB")["stats"]["wet_cells"] == 10_370


def with_large_tables(monkeypatch, kind):
    """As if the sample had millions of them, in a process that holds its stored chunks alone."""
    module, name = {
        "puddles": (puddles, "_BYTES_A_PUDDLE"),
        "pits": (pits, "_BYTES_A_PIT"),
        "stream": (streams, "_BYTES_A_STRETCH"),
        "corners": (features, "_BYTES_A_CORNER"),
    }[kind]
    monkeypatch.setattr(module, name, 10**8)
    monkeypatch.setattr(resources, "resident_memory", lambda: 0)
    monkeypatch.setattr(reservation, "resident_memory", lambda: current_workspace().allowance.taken)


@pytest.mark.parametrize("kind", ["puddles", "pits", "stream", "corners"])
def test_a_table_that_cannot_fit_is_refused_with_the_cap_that_would_do(out, monkeypatch, kind):
    with_large_tables(monkeypatch, kind)
    options = {"outputs": "puddles,streams", "rain": 30}
    with pytest.raises(gf.GeofloodError, match=f"700 MB .* too little for .*{kind}") as refusal:
        gf.run(JACKSBORO, out, memory="700MB", **options)
    assert not listing(out)
    least = re.search(r'memory="(\d+MB)"', str(refusal.value))[1]
    assert gf.run(JACKSBORO, out, memory=least, **options)["status"] == "ok"


def test_chunks_and_then_threads_make_way_for_a_table(tmp_path, monkeypatch):
    cap = Cap(memory=100 * 10**6, is_user_set=True, per_thread=10**7, libraries=0, rerun=0)
    workspace = Workspace(dask.get, 3, Allowance(40 * 10**6), tmp_path, cap=cap)
    monkeypatch.setattr(reservation, "resident_memory", lambda: workspace.allowance.taken)
    with working_in(workspace):
        store = ChunkStore()
        for row in range(4):
            store.put((row, 0), np.full((1000, 1000), float(row)))
        array, states = store.to_dask("stored", Layout.square((4000, 1000), 1000), float), []
        for megabytes in (20, 40, 80):
            reservation.reserve_memory("a table", megabytes * 10**6)
            states.append((len(listing(store._folder)), workspace.threads))
    assert states == [(0, 3), (2, 3), (4, 2)]
    assert workspace.allowance.taken == 0
    assert array.sum().compute() == 6e6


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


def test_a_sweep_refuses_chunks_that_differ():
    with pytest.raises(ValueError, match="chunks differ"):
        sweep("Adding", print, da.ones((6, 6), chunks=4), da.ones((6, 6), chunks=3))


def test_an_array_that_is_wrong_about_its_chunks_is_refused():
    shrunk = da.ones((6, 6), chunks=3).map_blocks(lambda chunk: chunk[1:], dtype=float)
    with pytest.raises(gf.GeofloodError, match=r"gave chunks of \[\(2, 3\)\]"):
        gf.fill(shrunk)


def test_tasks_are_named_after_their_stage():
    names = set()

    def noting(graph, keys, **_):
        names.update(map(key_split, graph))
        return dask.get(graph, keys)

    with dask.config.set(scheduler=noting):
        flooded = gf.flood(in_chunks(hills((9, 9)), 5), outputs="all")
    assert names >= {"finding-hollows", "filling", "finding-sinks", "following-rivers"}
    assert [key_split(flooded[name].data.name) for name in ("filled", "weights")] == [
        "filled",
        "weights",
    ]


@pytest.mark.parametrize("allowance", [0, 10_000, 10**9])
def test_a_pickle_outlives_the_result_and_its_scratch_files(tmp_path, allowance):
    heights = hills((40, 50))
    with with_allowance(allowance, tmp_path):
        flooded = gf.flood(in_chunks(heights, 16), outputs="all")
    expected, pickled = flooded.compute(), pickle.dumps(flooded)
    del flooded
    gc.collect()
    assert not listing(tmp_path)
    restored = pickle.loads(pickled)
    assert restored.identical(expected)
    assert_identical(gf.find_sinks(restored.filled, dem=heights), expected.sinks)


FORKING = """
import multiprocessing, sys, dask, geoflood as gf
def total(path):
    with dask.config.set(num_workers=2):
        return float(gf.fill(gf.open_dem(path, chunks=100)).sum())
def lazy(path):
    return gf.fill(gf.open_dem(path, chunks=100))
first = total(sys.argv[1])
assert float(lazy(sys.argv[1]).sum()) == first
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map_async(total, sys.argv[1:] * 2).get(60) == [first] * 2
    assert float(pool.apply_async(lazy, sys.argv[1:]).get(60).sum()) == first
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_after_an_earlier_call():
    subprocess.run([sys.executable, "-c", FORKING, JACKSBORO], check=True, timeout=200)


def test_map_overlap_plans_the_routing_once_for_a_number_of_chunks(monkeypatch):
    planned = Mock(wraps=da.map_overlap)
    monkeypatch.setattr(da, "map_overlap", planned)
    overlap._plan.cache_clear()
    maps = hills((6, 8)), hills((9, 5), 1).astype(float)
    lazy = [gf.drop_total(in_chunks(each, (5, 4))).data for each in maps]
    assert planned.call_count == 1
    for found, heights in zip(dask.compute(*lazy), maps, strict=True):
        assert_identical(found, gf.drop_total(heights))
    heights = hills((4, 4))
    gf.flow_weights(heights)
    kept = weakref.ref(heights)
    del heights
    gc.collect()
    assert kept() is None
