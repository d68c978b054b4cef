"""Tasks on several threads: their order, their number, and what a failure leaves running."""

import signal
import threading
import time
import zlib
from functools import partial

import dask.threaded
import pytest
from terrain import JACKSBORO

import geoflood as gf
from geoflood.chunks.pipelines import run_pipelines
from geoflood.chunks.tasks import stream_locally
from geoflood.chunks.workspace import Allowance, Workspace, working_in
from geoflood.io.write import checksums


def on_threads(count, folder, report=lambda *_: None):
    return working_in(Workspace(dask.threaded.get, count, Allowance(0), folder, report))


def test_results_come_in_order_and_few_wait(tmp_path):
    started, consumed, ahead = [], [], []

    def task(number):
        started.append(number)
        ahead.append(len(started) - len(consumed))
        time.sleep(0.01 * (number % 7 == 0))
        return number

    with on_threads(3, tmp_path):
        stream_locally([partial(task, n) for n in range(40)], "Counting", consumed.append)
    assert consumed == list(range(40))
    assert max(ahead) <= 4


def test_lanes_run_together_on_no_more_threads(tmp_path):
    meeting, workers, reports = threading.Barrier(2, timeout=60), set(), []

    def lane(name):
        meeting.wait()
        stream_locally([threading.get_ident] * 30, name, workers.add)
        return name

    with on_threads(2, tmp_path, lambda *report: reports.append(report)):
        assert run_pipelines([partial(lane, "one"), partial(lane, "other")]) == ["one", "other"]
    assert len(workers) <= 2
    for before, (stage, done, _) in zip([("",), *reports], reports, strict=False):
        assert stage == before[0] or done == 0


def test_a_failure_ends_every_lane_before_it_is_raised(tmp_path):
    consumed = []

    def endless():
        while True:
            stream_locally([int] * 9, "Going on", consumed.append)

    def failing():
        stream_locally([int, partial(int, "x"), *[int] * 20], "Failing", consumed.append)

    with on_threads(3, tmp_path), pytest.raises(ValueError, match="invalid literal"):
        run_pipelines([endless, failing])
    assert not [each for each in threading.enumerate() if each.name.startswith("geoflood")]


def test_ctrl_c_on_any_thread_ends_the_lanes(tmp_path):
    finished = []

    def long():
        stream_locally([partial(time.sleep, 0.01)] * 3000, "Going on", lambda _: None)
        finished.append(True)

    def interrupted():
        time.sleep(0.2)
        signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    try:
        with on_threads(2, tmp_path), pytest.raises(KeyboardInterrupt):
            run_pipelines([long, interrupted])
    finally:
        signal.signal(signal.SIGINT, before)
    assert not finished


@pytest.mark.parametrize("compress", ["none", "deflate"])
def test_checksums_from_pieces_and_from_blocks(out, monkeypatch, compress):
    monkeypatch.setattr(checksums, "_PIECE_BYTES", 9999)
    options = {"outputs": "weights,puddles", "chunks": 256, "compress": compress}
    files = gf.run(JACKSBORO, out, **options)["files"]
    assert {"jacksboro_weights.tif", "jacksboro_puddles.gpkg"} < set(files)
    for name, found in files.items():
        content = (out / name).read_bytes()
        assert found == {"size": len(content), "crc32": zlib.crc32(content)}
