import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from terrain import hills, save

from geoflood.cli import main

# Or each of the many child processes would compile geoflood's modules again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

QUICK_SEEDS = 8


def pytest_itemcollected(item):
    """Leave a property test's further seeds to `pytest -m slow`."""
    if hasattr(item, "callspec") and item.callspec.params.get("seed", 0) >= QUICK_SEEDS:
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def real_dems():
    folder = os.environ.get("GEOFLOOD_TEST_DEMS")
    if not folder:
        pytest.skip("GEOFLOOD_TEST_DEMS does not name a folder of real DEMs")
    return Path(folder)


@pytest.fixture
def cli():
    """Runs the command in this process. A traceback fails the test."""

    def invoke(*arguments, **options):
        return CliRunner().invoke(
            main, list(map(str, arguments)), catch_exceptions=False, **options
        )

    return invoke


@pytest.fixture
def hill(tmp_path):
    return save(tmp_path / "hill.tif", hills((20, 30)))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
