"""The `geoflood` command. Nothing heavy is imported until a command runs."""

import click

from geoflood.cli.explain import explain
from geoflood.cli.qgis_plugin import qgis_plugin
from geoflood.cli.run import run
from geoflood.version import __version__


@click.group("geoflood", context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="geoflood")
def main() -> None:
    """Find where rain stands and runs on a DEM."""


main.add_command(run)
main.add_command(explain)
main.add_command(qgis_plugin)
