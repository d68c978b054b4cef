"""`geoflood rain` and `geoflood catchments`, and the help of the commands."""

import json
import re

import pytest
from terrain import assert_same_rasters

import geoflood as gf
from geoflood.cli import main
from geoflood.spec.options import GROUPS, OPTIONS, flag_of
from geoflood.spec.presets import PRESETS


@pytest.mark.parametrize(
    ("line", "outputs"),
    [
        ("rain", "puddles rain_to_wet"),
        ("rain --rain=30,80", "rain_depth rain_flow puddles rain_to_wet ponds"),
        ("rain --rain=30 --breach=2cells", "rain_depth rain_flow puddles ground rain_to_wet ponds"),
        ("rain --assets=500055,5999955", "puddles rain_to_wet exposure"),
        ("coast --sea=500005,5999995", "sea_to_wet"),
        ("coast --sea=500005,5999995 --surge=3", "sea_to_wet surge_depth"),
        ("rain --rain=30 --outputs=depth,rain_depth", "depth rain_depth"),
        ("catchments", "streams catchments catchment_parameters"),
        (
            "catchments --outlets=reaches --stream-area=9cells",
            "streams catchments catchment_parameters",
        ),
        (
            "catchments --rain=5",
            "rain_depth rain_flow puddles streams catchments catchment_parameters",
        ),
    ],
)
def test_the_default_outputs(cli, hill, out, line, outputs):
    summary = json.loads(cli(*line.split(), hill, "-o", out, "--json").stdout)
    assert (summary["status"], summary["warnings"]) == ("ok", [])
    assert [name for name in summary["options"]["outputs"] if name != "report"] == outputs.split()
    assert ("report" in summary["outputs"]) == ("--outputs" not in line)
    assert summary["options"]["connectivity"] == 8


def test_a_preset_is_a_job_of_run(cli, hill, out, tmp_path):
    preset = json.loads(cli("rain", hill, "-o", out, "--rain=30", "--json").stdout)
    options = {
        "rain": 30,
        "connectivity": 8,
        "outputs": "rain_depth,rain_flow,puddles,rain_to_wet,ponds,report",
    }
    assert_same_rasters(preset, gf.run(hill, tmp_path / "run", **options))
    assert gf.run(hill, out, skip_existing=True, **options)["status"] == "skipped"


@pytest.mark.parametrize("name", [preset.name for preset in PRESETS])
def test_a_preset_takes_every_option_of_run(cli, hill, out, name):
    flags = [{flag for p in main.commands[c].params for flag in p.opts} for c in (name, "run")]
    assert flags[0] == flags[1]
    result = cli(
        name,
        hill,
        "-o",
        out,
        "--sea=500005,5999995",
        "--connectivity=4",
        "--compress=none",
        "--json",
    )
    assert json.loads(result.stdout)["options"].items() >= {"connectivity": 4}.items()


@pytest.mark.parametrize(
    ("name", "own", "other"),
    [
        ("rain", "--loss", "--snap"),
        ("catchments", "--snap", "--loss"),
        ("coast", "--surge", "--loss"),
    ],
)
def test_the_help_of_a_preset_fits_a_screen(cli, name, own, other):
    text = cli(name, "--help", terminal_width=80).stdout
    assert (own in text, other in text, "geoflood run --help" in text) == (True, False, True)
    assert len(text.splitlines()) <= 40


def test_the_help_of_run_groups_the_options(cli):
    _, *parts = re.split(rf"(?m)^({'|'.join(GROUPS)}):$", cli("run", "--help").stdout)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    assert tuple(sections) == GROUPS
    for name, option in OPTIONS.items():
        assert f"\n  {flag_of(name)}" in sections[option.group]


def test_wrong_usage_of_a_preset(cli, hill, out):
    result = cli("rain", hill, "-o", out, "--rain=much")
    assert (result.exit_code, out.exists()) == (2, False)
    assert "not 'much'. Check --rain." in result.stderr
