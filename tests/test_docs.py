"""The examples in the docs run, and the references are complete."""

import os
import re
import runpy
import shutil
import subprocess
import sysconfig
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from terrain import JACKSBORO, ROOT, hills, json_lines, load, save

import geoflood as gf
from geoflood.cli import main


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def _a_newcomers_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    monkeypatch.setenv("PYTHONIOENCODING", "utf-8")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    shutil.copytree(JACKSBORO.parent, "data")
    Path("tiles").mkdir()
    save("tiles/good.tif", hills((9, 9)))
    Path("tiles/bad.tif").write_text("cut off")


def test_the_batch_example_in_the_shell():
    (line,) = examples("docs/batch.md", "sh")
    for status in ("ok", "skipped"):
        assert subprocess.run(line.strip(), shell=True, capture_output=True).returncode == 1
        log = json_lines(Path("log.jsonl").read_text())
        assert sorted(entry["status"] for entry in log) == ["failed", status]


def test_the_batch_example_in_python(capsys):
    (script,) = examples("docs/batch.md", "python")
    exec(script, {})
    bad, good = capsys.readouterr().out.splitlines()
    assert "bad.tif is not a raster" in bad
    assert re.fullmatch(r"good.tif ok \d+ m³", good)


def test_the_python_page(capsys):
    for script in examples("docs/python.md", "python"):
        exec(script, {})
    assert "volume_m3" in capsys.readouterr().out
    assert load("depth.tif").sum() == 34_124
    assert load("rivers.tif").max() > 1e8


def test_the_rain_page():
    (line,) = examples("docs/rain.md", "sh")
    printed = subprocess.run(line, shell=True, capture_output=True, encoding="utf-8").stdout
    page = (ROOT / "docs/rain.md").read_text("utf-8")
    for label in ("rain 30mm ", "  wet   ", "  first wet "):
        assert re.search(f"{label}.*", page)[0] in printed
    for row in pd.read_csv("out/jacksboro_exposure.csv").itertuples():
        rain = f"{row.rain_to_wet_mm:.1f} ".replace("nan ", "")
        assert f"| {row.name} | {rain}| {row.depth_80mm:.2f} | {row.flow_80mm_m3:,.0f} |" in page
    puddle = pd.read_csv("out/jacksboro_puddles.csv", index_col="id").loc[748]
    assert f"| {puddle.rain_to_fill_mm:.1f} |" in page
    assert f"| {puddle.water_30mm_m3:,.0f} and {puddle.max_depth_30mm:.2f} |" in page


@pytest.mark.filterwarnings("ignore:.*reaches the DEM's border")
def test_the_catchment_page():
    (line,), scripts = (examples("docs/catchments.md", kind) for kind in ("sh", "python"))
    subprocess.run(line, shell=True, capture_output=True, check=True)
    page, found = (ROOT / "docs/catchments.md").read_text("utf-8"), {}
    for script in scripts:
        exec(script, found)
    assert f"{found['hours']['Lower west']:.1f} hours for Lower west" in page
    for row in found["table"].iloc[[2, 3, 5]].itertuples():
        ground = f"{row.area_m2 / 1e6:.0f} million | {row.mean_height:.0f} | {row.mean_slope:.3f}"
        path = f"{row.path_length_m:,.0f} | {row.path_slope:.4f} | {row.path_slope_10_85:.4f}"
        assert f"| {row.id} | {row.extent} | {ground} | {path} |" in page
    for row in pd.read_csv("out/jacksboro_catchments.csv").itertuples():
        assert f"| {row.name} | {row.moved_m:.0f} | {row.area_m2 / 1e6:.0f} million |" in page


@pytest.mark.filterwarnings("ignore:There is no CRS")
def test_the_coast_page():
    rows = re.findall(r"(?m)^    \w.{13} (.{20})$", (ROOT / "docs/coast.md").read_text("utf-8"))
    ground, *results = ([float(each) for each in row.split()] for row in rows)
    land = gf.Drainage([ground], sea=(0.5, 0.5), surge=[3, 4])
    assert [land.sea_to_wet[0].values.tolist(), *land.surge_depth[:, 0].values.tolist()] == results


def test_the_corrections_page():
    shown = re.findall(r"(?m)^    (\w+   .*)", (ROOT / "docs/corrections.md").read_text("utf-8"))
    for line, figures in zip(examples("docs/corrections.md", "sh"), shown, strict=True):
        printed = subprocess.run(line, shell=True, capture_output=True, encoding="utf-8").stdout
        assert figures in printed


def test_the_erosion_example_carves_valleys_across_its_borders():
    found = runpy.run_path(ROOT / "examples/erosion.py")
    carved, is_river = found["start"] - found["rock"], found["water"] > 100 * found["RAIN"]
    assert carved[is_river].mean() > 1.2 * carved[~is_river & (carved > 0)].mean() > 0
    for cuts in (carved, carved.T):
        jumps = [abs(cuts[row] - cuts[row - 1]).mean() for row in range(-5, 6)]
        assert 0 < jumps.pop(5) < 1.2 * max(jumps)
    assert Path("erosion.jpg").exists()


def test_every_option_and_function_is_in_its_reference():
    commands, functions = (
        (ROOT / f"docs/{page}.md").read_text("utf-8") for page in ("command", "python")
    )
    flags = [
        flag for c in main.commands.values() for p in c.params for flag in p.opts + p.secondary_opts
    ]
    assert [flag for flag in flags if flag.startswith("--") and f"`{flag}" not in commands] == []
    assert [name for name in gf.__all__ if f"`{name}" not in functions] == []


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_readme():
    (script,) = examples("README.md", "python")
    exec(script, {})
    assert load("depth.tif").sum() == 34_124
    (line,) = re.findall(r"python3 .*pytest", (ROOT / "README.md").read_text("utf-8"))
    assert line in (ROOT / ".ci/run").read_text()
