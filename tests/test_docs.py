"""The examples in the docs run, and the references are complete."""

import json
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


def run_the_commands(name):
    """Run a page's commands, check the lines that it quotes after each, and return the page."""
    page = (ROOT / name).read_text("utf-8")
    _, *parts = re.split(r"```sh\n(.*?)```", page, flags=re.DOTALL)
    for commands, text in zip(parts[::2], parts[1::2], strict=True):
        lines = commands.splitlines()
        printed = "".join(subprocess.check_output(x, shell=True, encoding="utf-8") for x in lines)
        for quoted in re.findall(r"(?m)^    ( *\w[\w ]*  .*)", text):
            assert f"  {quoted}\n" in printed
    return page


def test_the_rain_page():
    page = run_the_commands("docs/rain.md")
    for row in (
        pd.read_csv("out/town_exposure.csv", index_col="id").loc[[19, 96, 37, 2]].itertuples()
    ):
        water = f"{row.depth_80mm:.2f} | {row.flow_80mm_m3:.0f} | {row.wet_80mm_m:.0f}"
        line = f"| {row.Index} | {row.name} | {row.rain_to_wet_mm:.1f} | {water} |"
        assert line.replace(" nan", "") in page
    puddle = pd.read_csv("out/town_puddles.csv", index_col="id").loc[48]
    shown = re.findall(r"\| `(\w+)` \| ([\d,]+) \|", page)
    assert len(shown) == 6
    assert [(name, f"{puddle[name]:,.0f}") for name, _ in shown] == shown


def test_the_measure_page():
    page = run_the_commands("docs/measure.md")
    changes = pd.read_csv("change/town_exposure_change.csv")
    for row in changes.iloc[[8, 18, 0]].itertuples():
        rains = f"{row.rain_to_wet_mm_before:.0f} | {row.rain_to_wet_mm_after:.0f}"
        depths = f"{row.depth_80mm_before:.2f} | {row.depth_80mm_after:.2f}"
        assert f"| {row.name} | {rains} | {depths} | {row.outcome_80mm} |" in page
    assert all(Path(name).exists() for name in re.findall(r"`(\w+/town_.*?)`", page))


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
    assert "    ground   " in run_the_commands("docs/corrections.md")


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
    page = run_the_commands("README.md")
    stats = json.loads(Path("change/town_comparison.json").read_text())["stats"]
    assert (
        "saves {saved_assets_80mm} houses and harms {harmed_assets_80mm}.".format(**stats) in page
    )
    (script,) = examples("README.md", "python")
    exec(script, {})
    assert load("depth.tif").sum() == 34_124
    (line,) = re.findall(r"python3 .*pytest", (ROOT / "README.md").read_text("utf-8"))
    assert line in (ROOT / ".ci/run").read_text()
