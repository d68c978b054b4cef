"""`geoflood run`, its presets and `geoflood compare`, built from the declared options."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import click

from geoflood.cli.compare import run_comparison
from geoflood.cli.messages import exit_on_error
from geoflood.cli.run import run_dems
from geoflood.errors import UsageError
from geoflood.spec.options import GROUPS, OPTIONS, READING, RESULTS, Model, Settings, flag_of
from geoflood.spec.outputs import default_outputs
from geoflood.spec.presets import DEFAULTS, SHARED_OPTIONS, Preset

_TYPES = {"number": float, "number or inf": float, "count": int}
_QUIET_HELP = "Print no progress and no summary in words."

_RUN_HELP = """Fill the depressions of each DEM, route the flow, and write any outputs.

A DEM is a raster file, a URL, a folder of files, or a quoted pattern. The exit status is 0 when all
is done, 1 if an input failed, 2 for wrong usage and 130 if interrupted.

A file of features, rain, loss or runoff may be followed by |key=value, to name its layername, its
field for height or lower_by, its band, nodata, crs or encoding.

\b
Examples:
  geoflood run dem.tif -o out --outputs all --connectivity 8
  geoflood run "tiles/*.tif" -o out --skip-existing --json
  geoflood run tiles -o out --mosaic valley --memory 2GB
  geoflood run dem.tif -o out --walls "houses.shp|height=HOEHE" --rain "radar.nc|band=sum"
"""

_COMPARE_HELP = """Does my measure help? Compare two jobs on one grid.

BEFORE and AFTER are each a job's summary, or a folder that holds just one. You get the change of
each depth that both have, and each asset's outcome. Saved is wet before and not after, and harmed
is the reverse.

\b
Example:
  geoflood rain dem.tif -o before --rain 30 --assets houses.gpkg
  geoflood rain dem.tif -o after --rain 30 --assets houses.gpkg --culverts new.gpkg
  geoflood compare before after -o change
"""


class _GroupedCommand(click.Command):
    """A command whose help lists the options by subject."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write a section for each group."""
        records = defaultdict(list)
        for parameter in self.get_params(ctx):
            declared = OPTIONS.get(str(parameter.name))
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                records[declared.group if declared else RESULTS].append(record)
        for group in GROUPS:
            with formatter.section(group):
                formatter.write_dl(records[group])


def run_command() -> click.Command:
    """Return `geoflood run`."""
    return _GroupedCommand(
        "run",
        callback=partial(_run, None),
        params=_parameters(list(OPTIONS), {}, hide_printing=False),
        help=_RUN_HELP,
        short_help="Compute any outputs, with every option.",
    )


def preset_command(preset: Preset) -> click.Command:
    """Return a preset's command. It takes all options of `run`, but shows only its own."""
    shared = (name for name in SHARED_OPTIONS if name not in preset.without)
    shown = [*preset.options, *preset.advanced, "walls", *shared, "overwrite"]
    shown = [name for name in shown if OPTIONS[name].group != READING or name == "clip"]
    examples = (f"\n  geoflood {preset.name} dem.tif -o out {each}" for each in preset.examples)
    return click.Command(
        preset.name,
        callback=partial(_run, preset),
        params=_parameters(shown, DEFAULTS, hide_printing=True),
        help=f"{preset.question}\n\n{preset.about}\n\n\b\nExamples:{''.join(examples)}",
        epilog="Water flows to 8 neighbours. All options in `geoflood run --help` work here too.",
    )


def compare_command() -> click.Command:
    """Return `geoflood compare`."""
    job = click.Path(path_type=Path, readable=False)
    return click.Command(
        "compare",
        callback=run_comparison,
        params=[
            *(click.Argument([name], type=job) for name in ("before", "after")),
            _out_dir(),
            *(_option(name, {}, hidden=False) for name in ("overwrite", "memory", "threads")),
            click.Option(["--json", "as_json"], is_flag=True, help="Print the summary as JSON."),
            click.Option(["--quiet"], is_flag=True, help=_QUIET_HELP),
        ],
        help=_COMPARE_HELP,
        short_help="Does my measure help? Compare two jobs.",
    )


def _out_dir() -> click.Option:
    return click.Option(
        ["-o", "--out-dir"], metavar="DIR", required=True, help="The results' folder."
    )


def _parameters(
    shown: list[str], defaults: dict[str, Any], hide_printing: bool
) -> list[click.Parameter]:
    printing = partial(click.Option, is_flag=True, hidden=hide_printing)
    return [
        click.Argument(["dems"], metavar="DEM...", nargs=-1, required=True),
        _out_dir(),
        *(_option(name, defaults, name not in shown) for name in dict.fromkeys([*shown, *OPTIONS])),
        printing(["--json", "as_json"], help="Print each DEM's summary as a line of JSON."),
        printing(["--quiet"], help=_QUIET_HELP),
    ]


def _option(name: str, defaults: dict[str, Any], hidden: bool) -> click.Option:
    option, flag = OPTIONS[name], flag_of(name)
    kind, default = option.kind, defaults.get(name, option.default)
    details: dict[str, Any] = {"metavar": option.metavar, "type": _TYPES.get(kind.form, str)}
    if kind.form == "switch":
        flag, details = f"{flag}/--no-{flag[2:]}" if default else flag, {"is_flag": True}
    elif kind.form == "choice":
        details["type"] = click.Choice(kind.choices)
    elif kind.form == "features":
        details |= {"multiple": True, "callback": lambda _, __, values: values or None}
    details |= {"default": default, "show_default": bool(default), "help": option.help}
    return click.Option([flag], hidden=hidden, **details)


def _run(
    preset: Preset | None, dems: tuple[str, ...], as_json: bool, quiet: bool, **given: Any
) -> None:
    with exit_on_error():
        if preset and preset.requires and given[preset.requires] is None:
            raise UsageError(f"geoflood {preset.name} needs {flag_of(preset.requires)}; give it.")
        if preset and given["outputs"] is None:
            given["outputs"] = default_outputs(preset.outputs, Model.among(given))
        run_dems(preset.name if preset else "run", dems, Settings(**given), as_json, quiet)
