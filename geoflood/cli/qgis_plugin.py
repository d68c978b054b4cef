"""`geoflood qgis-plugin`."""

from pathlib import Path

import click

from geoflood.cli.messages import exit_on_error, printable, say


@click.command("qgis-plugin", short_help="Write the QGIS Processing plugin as a zip.")
@click.option(
    "-o",
    "--output",
    metavar="FILE.zip",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The zip to write. An existing one is replaced.",
)
def qgis_plugin(output: Path) -> None:
    """Write a plugin that adds geoflood to QGIS's Processing Toolbox.

    The zip works on any computer: it carries geoflood, and offers to install the libraries.
    """
    from geoflood.qgis.package import write_plugin

    if output.suffix.lower() != ".zip":
        raise click.BadParameter("the name must end in .zip.", param_hint="-o")
    with exit_on_error():
        write_plugin(output)
    say(printable(f"Wrote {output}."))
    say("In QGIS, choose Plugins > Manage and Install Plugins > Install from ZIP.")
