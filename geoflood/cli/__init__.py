"""The `geoflood` command. Nothing heavy is imported until a command runs."""

import click

from geoflood.cli.commands import compare_command, preset_command, run_command
from geoflood.cli.explain import explain
from geoflood.cli.qgis_plugin import qgis_plugin
from geoflood.spec.presets import PRESETS
from geoflood.version import __version__


class _OrderedGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the commands as they were given, with the questions first."""
        return list(self.commands)


@click.group(
    "geoflood",
    cls=_OrderedGroup,
    commands=[
        *map(preset_command, PRESETS),
        compare_command(),
        run_command(),
        explain,
        qgis_plugin,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="geoflood")
def main() -> None:
    """Find where rain stands and runs on a DEM."""
