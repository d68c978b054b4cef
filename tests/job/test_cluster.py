"""A real scheduler and real worker processes, on loopback."""

import gc
import json
import pickle
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import dask
import distributed
import pytest
import shapely
from terrain import (
    COMMAND,
    JACKSBORO,
    assert_identical,
    assert_same_rasters,
    hills,
    in_chunks,
    listing,
    load,
)

import geoflood as gf
from geoflood.job import cluster as connecting

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*reaches the DEM's border")]

TOWN = JACKSBORO.with_name("town.tif")
OPTIONS = {"outputs": "all", "connectivity": 8, "chunks": 128, "rain": [10, 80]}
OPTIONS |= {"outlets": JACKSBORO.with_name("gauges.csv")}


@contextmanager
def dask_process(*arguments):
    line = [
        sys.executable,
        "-m",
        "dask",
        *map(str, arguments),
        "--host",
        "127.0.0.1",
        "--no-dashboard",
    ]
    line += ["--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def worker(address):
    return dask_process("worker", address, "--nthreads", 1, "--no-nanny")


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """Of a scheduler with two workers."""
    file = tmp_path_factory.mktemp("cluster") / "scheduler.json"
    with ExitStack() as stack:
        stack.enter_context(dask_process("scheduler", "--port", 0, "--scheduler-file", file))
        client = stack.enter_context(
            distributed.Client(scheduler_file=str(file), timeout=120, set_as_default=False)
        )
        for _ in range(2):
            stack.enter_context(worker(client.scheduler.address))
        client.wait_for_workers(2, timeout=120)
        yield client.scheduler.address


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    return gf.run(JACKSBORO, tmp_path_factory.mktemp("local"), **OPTIONS)


def test_two_workers_with_chunks_on_disk_give_the_local_result(address, local, out, monkeypatch):
    from geoflood.chunks import sweep

    evaluated_here = []
    monkeypatch.setattr(sweep, "evaluate", lambda *a: evaluated_here.append(a))
    summary = gf.run(JACKSBORO, out, scheduler=address, **OPTIONS)
    assert not evaluated_here
    assert_same_rasters(summary, local)
    assert set(listing(out)) == {*summary["files"], "jacksboro_summary.json"}


def test_corrections_on_a_cluster(address, tmp_path):
    dike = shapely.LineString([(-84.35, 36.2), (-84.2, 36.3)])
    options = {"walls": dike, "culverts": shapely.reverse(dike), "drains": dike.centroid}
    options |= {"fill_voids": True, "breach": "2km", "closed": True, "outputs": "ground,sinks"}
    with pytest.warns(gf.GeofloodWarning, match="A culvert (cuts over|lowers the cells)"):
        here, there = (
            gf.run(JACKSBORO, tmp_path / name, **options, **more)
            for name, more in (("here", {}), ("there", {"scheduler": address, "chunks": 128}))
        )
    assert here["stats"]["lowered_cells"] > 0
    assert there["warnings"] == here["warnings"]
    assert_same_rasters(there, here)


def test_earthworks_on_a_cluster(address, tmp_path):
    roads = f"{TOWN.with_name('town_roads.gpkg')}|raise_to=60|slope=2"
    options = {"earthworks": roads, "dry_voids": True, "outputs": "ground,earthworks"}
    with pytest.warns(gf.GeofloodWarning, match="1 moves all the ground"):
        here, there = (
            gf.run(TOWN, tmp_path / name, **options, **more)
            for name, more in (("here", {}), ("there", {"scheduler": address, "chunks": 128}))
        )
    assert here["stats"]["earthworks_fill_m3"] > 0
    assert_same_rasters(there, here)


def test_exposure_on_a_cluster(address, tmp_path):
    options = {"assets": TOWN.with_name("town_houses.gpkg"), "rain": 30, "chunks": 128}
    options |= {"sea": (500_540, 6_100_200), "surge": 22, "outputs": "rain_to_wet,ponds,exposure"}
    here = gf.run(TOWN, tmp_path / "here", **options)
    there = gf.run(TOWN, tmp_path / "there", scheduler=address, **options)
    assert here["stats"]["wet_assets_30mm"] > 0
    assert_same_rasters(there, here)


@pytest.mark.filterwarnings("ignore:.*The DEM spans only")
def test_a_torus_on_a_cluster(address, tmp_path):
    options = {"outputs": "accumulation,rain_depth,streams", "rain": 30, "boundary": "torus"}
    here = gf.run(JACKSBORO, tmp_path / "here", **options)
    there = gf.run(JACKSBORO, tmp_path / "there", scheduler=address, chunks=128, **options)
    assert there["stats"]["ended_drains_cells"] == pytest.approx(there["stats"]["valid_cells"])
    assert_same_rasters(there, here)


def test_an_active_client(address, local, tmp_path):
    with distributed.Client(address), dask.config.set(temporary_directory=tmp_path / "shared"):
        filled = gf.fill(gf.open_dem(JACKSBORO, chunks=128), connectivity=8)
        assert listing(tmp_path / "shared")
        gf.write_raster(gf.drop_total(filled, connectivity=8), tmp_path / "total.tif")
        assert_identical(filled, load(local["outputs"]["filled"]))
        assert_identical(gf.fill(load(JACKSBORO), connectivity=8), filled)
    assert_identical(load(tmp_path / "total.tif"), load(local["outputs"]["drop_total"]))


def test_results_can_be_persisted_and_worked_on(address, local, tmp_path):
    expected = {name: load(local["outputs"][name]) for name in ("filled", "sinks")}
    with distributed.Client(address) as client, dask.config.set(temporary_directory=tmp_path):
        dem = gf.open_dem(JACKSBORO, chunks=128).persist()
        filled = gf.fill(dem, connectivity=8)
        busy = client.map(time.sleep, [1] * 4, pure=False, priority=10)
        filled = filled.persist()
        gc.collect()
        assert_identical(gf.find_sinks(filled, dem=dem, connectivity=8), expected["sinks"])
        assert_identical(filled, expected["filled"])
        del dem, filled, busy
        while client.futures:
            gc.collect()
        gf.fill([[1.0]])
        gc.collect()
        assert not listing(tmp_path)


def test_a_cluster_gets_addresses_and_a_pickle_gets_cells(address, local, tmp_path):
    with distributed.Client(address), dask.config.set(temporary_directory=tmp_path):
        filled = gf.fill(gf.open_dem(JACKSBORO, chunks=128), connectivity=8).data
        assert len(distributed.protocol.pickle.dumps(filled)) < filled.nbytes / 10
        pickled = pickle.dumps(filled)
    shutil.rmtree(tmp_path)
    assert_identical(pickle.loads(pickled), load(local["outputs"]["filled"]))


def test_four_workers_of_which_one_is_killed_at_work(address, local, out):
    line = [
        *COMMAND,
        "run",
        JACKSBORO,
        "-o",
        out,
        "--outputs=all",
        "--connectivity=8",
        "--chunks=64",
        "--rain=10,80",
        f"--outlets={OPTIONS['outlets']}",
    ]
    with worker(address) as doomed, worker(address), distributed.Client(address) as client:
        client.wait_for_workers(4, timeout=120)
        pids = client.run(lambda: __import__("os").getpid())
        (victim,) = (name for name, pid in pids.items() if pid == doomed.pid)
        with subprocess.Popen(
            [*line, "--scheduler", address, "--json"], stdout=subprocess.PIPE
        ) as run:
            while run.poll() is None and not client.processing(victim)[victim]:
                time.sleep(0.005)
            doomed.kill()
            assert run.poll() is None
            summary = json.loads(run.communicate(timeout=200)[0])
    assert_same_rasters(summary, local)


def test_paths_that_the_workers_cannot_see(address, hill, tmp_path):
    """Removing a path once the client has used it leaves the workers where another machine is."""
    with distributed.Client(address), dask.config.set(temporary_directory=tmp_path / "shared"):
        dem = gf.open_dem(hill)
        filled = gf.fill(dem)
        (tmp_path / "shared").rename(tmp_path / "private")
        with pytest.raises(gf.GeofloodError, match="worker cannot see the scratch folder"):
            gf.find_sinks(filled)
        hill.unlink()
        with pytest.raises(gf.GeofloodError, match="worker cannot see it"):
            gf.fill(dem)


def test_a_scheduler_that_does_not_answer(cli, hill, out, monkeypatch):
    monkeypatch.setattr(connecting, "_TIMEOUT_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        result = cli("run", hill, "-o", out, "--scheduler", f"127.0.0.1:{silent.getsockname()[1]}")
    assert result.exit_code == 1
    assert "did not answer" in result.stderr


def test_a_scheduler_without_workers(hill, out, monkeypatch):
    monkeypatch.setattr(connecting, "_TIMEOUT_SECONDS", 1)
    with (
        distributed.LocalCluster(
            n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as empty,
        pytest.raises(gf.GeofloodError, match="has no workers"),
    ):
        gf.run(hill, out, scheduler=empty.scheduler_address)


def test_moving_water_on_a_cluster(address):
    heights, options = in_chunks(hills((9, 8)), 5), {"steps": 3, "boundary": "torus"}
    with distributed.Client(address):
        there = gf.move_water(heights, 1, **options).values
    assert_identical(there, gf.move_water(heights, 1, **options))
