import json
import os
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest
import rasterio.shutil
from terrain import COMMAND, assert_identical, hills, json_lines, listing, load, save

import geoflood as gf
from geoflood.hydrology.puddles import table as puddles
from geoflood.io.write.staging import claimed_folder


@pytest.fixture
def tiles(tmp_path):
    folder = tmp_path / "tiles"
    folder.mkdir()
    for seed, name in enumerate("abc"):
        save(folder / f"{name}.tif", hills((20, 20), seed))
    for other in ("notes.txt", "a.tif.xml", "._a.tif"):
        (folder / other).write_text("no DEM")
    return folder


def statuses(result):
    return {line["input"][-5:]: line["status"] for line in json_lines(result.stdout)}


@pytest.mark.parametrize("given", [[""], ["*.tif"], ["*"], ["../**/?.tif"], ["a.tif", "[bc].tif"]])
def test_folders_patterns_and_lists(cli, tiles, out, given):
    result = cli("run", *(tiles / each for each in given), "-o", out)
    assert result.exit_code == 0
    assert result.stdout.endswith("3 DEMs: 3 ok, 0 skipped, 0 failed.\n")
    for seed, name in enumerate("abc"):
        assert_identical(load(out / f"{name}_filled.tif"), gf.fill(hills((20, 20), seed)))


def test_one_bad_input_does_not_stop_the_rest(cli, tiles, out):
    (tiles / "b.tif").write_text("broken")
    result = cli("run", tiles, "-o", out, "--json")
    assert result.exit_code == 1
    assert statuses(result) == {"a.tif": "ok", "b.tif": "failed", "c.tif": "ok"}
    failed = next(line for line in json_lines(result.stdout) if line["error"])
    assert f"Error: {failed['error']}" in result.stderr
    assert not list(out.glob("b*"))


def test_a_fault_in_one_job_does_not_stop_the_rest(cli, tiles, out, monkeypatch):
    from geoflood.job import single

    def publish(folder, last, real=single.publish):
        return 1 / 0 if last.startswith("a") else real(folder, last)

    monkeypatch.setattr(single, "publish", publish)
    result = cli("run", tiles, "-o", out, "--json")
    assert statuses(result) == {"a.tif": "failed", "b.tif": "ok", "c.tif": "ok"}
    assert "ZeroDivisionError" in result.stderr


def test_a_small_dem_with_large_tables_runs_again_alone(cli, tiles, out, monkeypatch):
    save(tiles / "a.tif", np.ones((20, 20)))
    monkeypatch.setattr(puddles, "_BYTES_A_PUDDLE", 10**12)
    result = cli("run", tiles, "-o", out, "--json", "--outputs=puddles", "--memory=20GB")
    assert statuses(result) == {"a.tif": "ok", "b.tif": "failed", "c.tif": "failed"}
    assert result.stderr.count("20,000 MB of memory is too little for about") == 2

    result = cli("run", tiles, "-o", out, "--json", "--outputs=puddles", "--overwrite")
    assert statuses(result) == {"a.tif": "ok", "b.tif": "ok", "c.tif": "ok"}
    assert not list(out.glob(".*"))


@pytest.mark.parametrize(
    ("given", "cause"), [("*.asc", "does not exist"), ("empty", "holds no DEM")]
)
def test_finding_nothing_fails(cli, tiles, out, given, cause):
    (tiles / "empty").mkdir()
    result = cli("run", tiles / given, "-o", out)
    assert result.exit_code == 1
    assert cause in result.stderr


def test_an_unreachable_path_fails_alone(cli, tiles, out):
    result = cli("run", tiles / "a.tif", tiles / f"{'x' * 300}.tif", "-o", out, "--json")
    assert statuses(result) == {"a.tif": "ok", "x.tif": "failed"}
    assert ("does not exist" if sys.platform == "win32" else "cannot be reached") in result.stderr


@pytest.mark.parametrize("arguments", [("", "-o", "out"), ("a.tif", "-o", "")])
def test_an_empty_path_is_not_the_current_folder(cli, tiles, monkeypatch, arguments):
    monkeypatch.chdir(tiles)
    before = listing(tiles)
    assert (cli("run", *arguments).exit_code, listing(tiles)) == (2, before)


def test_the_same_stem_twice_is_refused_before_any_work(cli, tiles, out):
    save(tiles / "c.tiff", hills((5, 5)))
    result = cli("run", tiles, "-o", out)
    assert (result.exit_code, out.exists()) == (2, False)
    assert "same stem" in result.stderr


@pytest.mark.parametrize("given", ["folder", "pattern", "expanded"])
def test_a_run_never_takes_its_own_outputs(cli, tiles, given):
    cli("run", tiles, "-o", tiles, "--outputs", "all")
    cli("run", tiles, "-o", tiles, "--mosaic", "all")
    arguments = {"folder": [tiles], "pattern": [tiles / "*"], "expanded": tiles.glob("[abc]*.tif")}
    result = cli("run", *arguments[given], "-o", tiles, "--overwrite", "--json", "--outputs=depth")
    assert statuses(result) == {"a.tif": "ok", "b.tif": "ok", "c.tif": "ok"}


def test_a_run_never_overwrites_an_input(cli, tiles):
    save(tiles / "a_filled.tif", hills((5, 5)))
    before = listing(tiles)
    result = cli("run", tiles, "-o", tiles, "--overwrite")
    assert (result.exit_code, listing(tiles)) == (2, before)
    assert "a_filled.tif would be overwritten" in result.stderr


def test_nor_the_file_behind_a_vrt(tiles):
    rasterio.shutil.copy(save(tiles / "v_filled.tif", hills((5, 5))), tiles / "v.vrt", "VRT")
    with pytest.raises(gf.GeofloodError, match=r"v_filled\.tif would be overwritten"):
        gf.run(tiles / "v.vrt", tiles, overwrite=True)


def test_json_lines_appear_as_each_dem_ends(tiles, out):
    line = [*COMMAND, "run", tiles, "-o", out, "--json", "--threads", "1"]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    with claimed_folder(out, "b"):  # holds up the second DEM
        process = subprocess.Popen(line, stdout=subprocess.PIPE, env=environment)
        assert json.loads(process.stdout.readline())["input"].endswith("a.tif")
        assert process.poll() is None
    assert len(process.communicate(timeout=120)[0].splitlines()) == 2


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[-1] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    "harm",
    [
        lambda tiles, out: save(tiles / "b.tif", hills((20, 20), 9)),
        lambda tiles, out: (out / "b_depth.tif").unlink(),
        lambda tiles, out: os.truncate(out / "b_weights.tif", 100),
        lambda tiles, out: flip_a_byte(out / "b_sinks.tif"),
        lambda tiles, out: (out / "b_summary.json").unlink(),
        lambda tiles, out: (out / "b_summary.json").write_text("[]"),
        lambda tiles, out: gf.run(tiles / "b.tif", out, overwrite=True, exponent=1),
    ],
    ids=["input", "missing", "cut", "changed", "no summary", "bad summary", "options"],
)
def test_resuming_redoes_only_what_is_not_whole_and_current(cli, tiles, out, harm):
    cli("run", tiles, "-o", out)
    harm(tiles, out)
    result = cli("run", tiles, "-o", out, "--skip-existing", "--json", "--chunks", 9)
    assert statuses(result) == {"a.tif": "skipped", "b.tif": "ok", "c.tif": "skipped"}
    assert_identical(load(out / "b_weights.tif"), gf.flood(load(tiles / "b.tif")).weights)


def test_a_skipped_job_reports_its_stored_figures(hill, out):
    first = gf.run(hill, out, outputs="all")
    assert gf.run(hill, out, outputs="all", skip_existing=True) == first | {"status": "skipped"}


@pytest.mark.parametrize(("exponent", "status"), [(2, "skipped"), (1, "ok")])
def test_an_option_that_a_summary_lacks_counts_as_its_default(hill, out, exponent, status):
    gf.run(hill, out)
    stored = json.loads((out / "hill_summary.json").read_text())
    del stored["options"]["exponent"]
    (out / "hill_summary.json").write_text(json.dumps(stored))
    summary = gf.run(hill, out, exponent=exponent, skip_existing=True)
    assert (summary["status"], summary["options"]["exponent"]) == (status, exponent)


def test_a_changed_runoff_is_not_skipped(tiles, out):
    options = {"outputs": "accumulation", "runoff": tiles / "b.tif", "skip_existing": True}
    gf.run(tiles / "a.tif", out, **options)
    save(tiles / "b.tif", hills((20, 20), 9))
    assert gf.run(tiles / "a.tif", out, **options)["status"] == "ok"


def test_python_runs_one_dem_at_a_time(tiles, out):
    with pytest.raises(gf.GeofloodError, match="names 3 DEMs"):
        gf.run(tiles, out)


@pytest.fixture
def many_tiles(tmp_path):
    (tmp_path / "many").mkdir()
    return [save(tmp_path / f"many/{seed}.tif", hills((300, 300), seed)) for seed in range(60)]


def start_in_two_processes(many_tiles, out):
    """A long batch, and its second process, once that is at work on a DEM."""
    line = [*COMMAND, "run", many_tiles[0].parent, "-o", out, "--json", "--threads=2"]
    with out.with_name("log.jsonl").open("w") as log:  # Windows' pipes hold only one line of it
        process = psutil.Popen(line, stdout=log, stderr=subprocess.PIPE, text=True)
    while process.poll() is None:
        for child in process.children():
            with suppress(psutil.Error):
                # A child that was only just forked still holds its parent's files.
                is_spawned = sys.platform == "win32" or "--multiprocessing-fork" in child.cmdline()
                if is_spawned and any(file.path.endswith(".lock") for file in child.open_files()):
                    return process, child
        time.sleep(0.002)
    raise AssertionError("no second process took a DEM")


def test_a_long_batch_survives_the_death_of_a_process(many_tiles, out):
    process, child = start_in_two_processes(many_tiles, out)
    child.kill()
    process.communicate(timeout=200)
    lines = json_lines(out.with_name("log.jsonl").read_text())
    failed = [line["error"] for line in lines if line["error"]]
    assert (len(lines), len(failed), process.returncode) == (60, 1, 1)
    assert "its process ended" in failed[0]
    for line in (line for line in lines if not line["error"]):
        assert_identical(load(line["outputs"]["filled"]), gf.fill(load(line["input"])))
    assert not list(out.glob(".*"))


def test_an_interrupted_batch_waits_for_its_processes_to_clean_up(many_tiles, out, monkeypatch):
    monkeypatch.setenv("GEOFLOOD_STOP_FILE", str(stop := out.with_name("stop")))
    process, child = start_in_two_processes(many_tiles, out)
    (stop.touch if sys.platform == "win32" else process.terminate)()
    assert process.wait(60) == 130
    assert not child.is_running()
    assert not list(out.glob(".*"))
    assert process.communicate()[1].splitlines()[-1:] == ["Interrupted."]
    for path in out.glob("*_summary.json"):
        assert all((out / name).is_file() for name in json.loads(path.read_text())["files"])


def test_a_process_ends_when_its_batch_is_killed(many_tiles, out):
    process, _ = start_in_two_processes(many_tiles, out)
    process.kill()
    assert "Traceback" not in process.communicate(timeout=60)[1]  # the child holds stderr too
