import os
import re
import select
import subprocess
import sys
import time

import numpy as np
import pytest
import reference
from terrain import BOWL, COMMAND, JACKSBORO, assert_identical, grid, random_terrain, save

import geoflood as gf


@pytest.mark.parametrize("seed", range(14))
def test_the_steps_end_at_the_fill_and_their_sinks_lead_out(seed):
    heights, sea_level = random_terrain(seed), [None, 3][seed % 2]
    steps = list(gf.flood_steps(heights, sea_level=sea_level))
    cells = reference.valid_cells(heights)
    assert sorted(step.current for step in steps[1:]) == cells
    taken = [step.level.values[step.current] for step in steps[1:]]
    assert taken == sorted(taken)
    assert_identical(steps[-1].level, gf.fill(heights, sea_level=sea_level))
    sinks = steps[-1].sink.values
    for cell in cells:
        path = [cell]
        while path[-1] and sinks[path[-1]] and len(path) <= len(cells):
            path.append(reference.neighbour(heights, path[-1], reference.NAMES[sinks[path[-1]]]))
        assert path[-1] is None or (
            not sinks[path[-1]] and reference.is_drain(heights, path[-1], 4)
        )


def test_the_first_step_makes_the_border_to_do():
    first, *_, last = gf.flood_steps(BOWL)
    assert first.current is None
    assert first.state.values[1].tolist() == ["todo", "unknown", "todo"]
    assert np.isnan(first.level[1, 1])
    assert (last.state == "done").all()


def test_the_drawn_levels_are_the_fill(cli):
    text = cli("explain", "--size", 9, "--seed", 4).stdout
    rows = [line for line in text.splitlines() if re.match(r" \d [ ~]\d \d", line)]
    tiles = np.array([re.findall(r"([ ~])(\d) (\d)[↑→↓←]", row) for row in rows])
    heights, levels = tiles[..., 1].astype(int), tiles[..., 2].astype(int)
    assert heights.shape == (9, 9)
    assert (levels == gf.fill(heights, sea_level=0)).all()
    assert ((tiles[..., 0] == "~") == (levels > heights)).all()
    assert re.search(r"\d+ puddles remain", text)


def test_a_new_hill_says_how_to_draw_it_again(cli):
    first = cli("explain").stdout
    assert cli("explain", *re.search(r"\((--size.*)\)", first)[1].split()).stdout == first
    assert len({cli("explain").stdout for _ in range(3)}) > 1


def test_steps_in_a_pipe(cli, tmp_path):
    dem = save(tmp_path / "pond.tif", grid("9 9 9 / 2 1 9 / 9 3 9"))
    text = cli("explain", dem, "--steps").stdout
    assert "\x1b" not in text
    assert "Step 1: the 8 tiles on the border become to-do" in text
    assert "[2 2o]  1 ?   [9 9o]" in text
    assert (
        "Step 2: take row 2, column 1, the lowest to-do tile, at level 2; "
        "row 2, column 2 gets max(2, 1) = 2."
    ) in text
    assert "Step 10:" in text
    assert text.endswith("level 2, depth 1, 1 tile, volume 100 m³, spills at row 2, column 1\n")


def test_a_south_up_dem_is_drawn_north_up(cli, tmp_path):
    heights = grid("9 8 9 / 7 1 . / 9 6 9 / 9 5 4")
    north = save(tmp_path / "a.tif", heights)
    south = save(tmp_path / "b.tif", heights[::-1], transform=(10, 0, 0, 0, 10, 0))
    drawn = [cli("explain", path).stdout.splitlines()[1:] for path in (north, south)]
    assert drawn[0] == drawn[1]


def test_colours(cli):
    arguments = ("explain", "--size", 5, "--seed", 1, "--steps")
    coloured = cli(*arguments, color=True, env={"NO_COLOR": None}).stdout
    for background, tile in ((41, r" \d \?"), (43, r"\["), (42, r" \d \d"), (44, "~")):
        assert re.search(rf"\x1b\[{background}m{tile}", coloured)
    assert "\x1b" not in cli(*arguments, color=True, env={"NO_COLOR": "1"}).stdout


def test_a_large_dem_is_refused_with_the_limit(cli):
    result = cli("explain", JACKSBORO)
    assert result.exit_code == 1
    assert "the limit for drawing is 30 × 30" in result.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_waits_for_a_key():
    ours, theirs = os.openpty()

    def read_until(text):
        seen, deadline = b"", time.monotonic() + 120
        while text not in seen and select.select([ours], [], [], deadline - time.monotonic())[0]:
            seen += os.read(ours, 65536)
        assert text in seen
        time.sleep(0.3)  # keys that are pressed before it listens are dropped
        return seen

    line = [*COMMAND, "explain", "--size", "3", "--steps"]
    with subprocess.Popen(line, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        try:
            assert b"Step 1" not in read_until(b"Press any key")
            os.write(ours, b" ")
            assert b"Step 1" in read_until(b"Press any key")
            os.write(ours, b"q")
            assert b"Step 2" not in read_until(b"remain")
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
