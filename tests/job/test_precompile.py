"""A first run shares its compiling with a second process."""

import json
import os
import subprocess
import sys
import time
from unittest.mock import Mock

import psutil
import pytest
from terrain import COMMAND, ROOT

from geoflood.job import precompile
from geoflood.spec.options import Settings
from geoflood.spec.presets import PRESETS

LISTED = json.loads(precompile.USUAL_KERNELS.read_bytes())


def test_the_list_holds_the_kernels_that_each_command_calls(tmp_path):
    script = ROOT / "tests" / "support" / "usual_kernels.py"
    subprocess.run([sys.executable, script, tmp_path / "called.json"], check=True)
    called = json.loads((tmp_path / "called.json").read_bytes())
    assert called.keys() == {"run", *(preset.name for preset in PRESETS)}
    for command, kernels in called.items():
        assert sorted(map(str, LISTED[command])) == sorted(map(str, kernels)), f"run {script}"


@pytest.mark.parametrize(
    ("machine", "options", "starts"),
    [
        ({}, {}, True),
        ({"usable_cores": 1}, {}, False),
        ({"usable_memory": 10**9}, {}, False),
        ({"can_cache": False}, {}, False),
        ({}, {"threads": 1}, False),
        ({}, {"memory": "8GB"}, False),
    ],
    ids=str,
)
def test_the_second_process_needs_a_core_memory_and_a_cache(
    monkeypatch, out, machine, options, starts
):
    roomy = {"usable_cores": 2, "usable_memory": 10**10, "can_cache": True}
    for name, value in (roomy | machine).items():
        monkeypatch.setattr(precompile, name, Mock(return_value=value))
    monkeypatch.setattr(precompile, "start_call", start := Mock(side_effect=OSError))
    precompile.start_precompiling("rain", Settings(out_dir=out, **options))
    assert start.called == starts


@pytest.mark.skipif(precompile.usable_cores() < 2, reason="needs two cores")
def test_the_second_process_fills_the_cache_and_ends_with_the_job(hill, out, tmp_path):
    cache, stop = tmp_path / "cache", tmp_path / "stop"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "GEOFLOOD_STOP_FILE": str(stop)}
    line = [*COMMAND, "rain", hill, "-o", out, "--quiet"]
    module, name = LISTED["rain"][0][0].split(":")  # the last that the job itself would compile
    process = psutil.Popen(line, env=environment, stderr=subprocess.PIPE, text=True)
    while not list(cache.rglob(f"{module.split('.')[-1]}.{name}_*.nbc")):
        assert process.poll() is None
        time.sleep(0.05)
    children = process.children(recursive=True)
    stop.touch()
    assert process.wait(60) == 130
    assert children
    assert len(list(cache.rglob("*.nbc"))) < len(LISTED["rain"]) / 2
    assert not psutil.wait_procs(children, timeout=1)[1]
    assert process.communicate()[1] == "Interrupted.\n"


def test_the_second_process_stops_when_the_job_is_killed(monkeypatch):
    monkeypatch.setattr(psutil, "pid_exists", Mock(side_effect=[True, False]))
    monkeypatch.setattr(precompile, "compile_only", compile_only := Mock())
    precompile.precompile("rain", 1)
    assert compile_only.call_count == 1
