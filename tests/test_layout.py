"""The source tree stays easy to read. import-linter checks its layers, in `.ci/run`."""

import re
from collections import Counter

from terrain import ROOT


def test_few_modules_lie_loose_and_no_folder_is_crowded():
    files = Counter(file.parent for file in (ROOT / "geoflood").rglob("*.py"))
    assert files[ROOT / "geoflood"] <= 7
    assert max(files.values()) <= 20


def test_the_development_page_shows_every_folder():
    page = (ROOT / "docs/development.md").read_text("utf-8")
    folders = {file.parent.name for file in (ROOT / "geoflood").rglob("__init__.py")}
    assert [name for name in folders if f" {name}/" not in page] == []


def test_the_files_that_the_development_page_names_exist():
    named = re.findall(r"`(\w+/[\w/]+\.py)`", (ROOT / "docs/development.md").read_text("utf-8"))
    missing = {name for name in named if not (ROOT / "geoflood" / name).exists()}
    assert {name for name in missing if not (ROOT / name).exists()} == set()
