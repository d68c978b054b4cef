"""What a report rests on: the inputs, the options and the warnings, without folders or secrets."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from geoflood.errors import without_secrets
from geoflood.maps.orientation import crs_caption
from geoflood.report import wording
from geoflood.report.atlas import Atlas
from geoflood.spec.addresses import REMOTE
from geoflood.spec.options import OPTIONS, Settings, flag_of
from geoflood.spec.outputs import OUTPUTS
from geoflood.spec.summary_text import area_text, length_text
from geoflood.spec.units import AREA, LENGTH

_MOST_FILES, _MOST_WARNINGS, _LONGEST_TEXT = 20, 200, 1500
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]")
_FOLDERS = re.compile(r"""[^\s'"(]*[/\\](?=[^\s/\\]+\.[A-Za-z]\w{1,6}\b)""")  # before a file's name
_SIDECARS = (".aux.xml", ".cpg", ".dbf", ".prj", ".shx", ".ovr", ".hdr", ".tfw")


class Basis(NamedTuple):
    """The last section of a report."""

    inputs: list[tuple[str, str]]
    options: list[tuple[str, ...]]  # a label, a flag, and a value for each job
    warnings: list[str]
    headings: Sequence[str] = ()  # of the jobs, if there are two


def basis_of_job(summary: Mapping[str, Any], atlas: Atlas) -> Basis:
    """Return the basis of one job's report."""
    inputs = [("Input files", input_files(summary)), *terrain_facts(atlas)]
    if made := [OUTPUTS[k].title for k in summary["options"]["outputs"] if k != "report"]:
        inputs.append(("Results for a GIS", ", ".join(made)))
    options = [option_row(name, value) for name, value in chosen_options(summary).items()]
    return Basis(
        inputs, options, told(summary["warnings"], (each["path"] for each in summary["inputs"]))
    )


def input_files(summary: Mapping[str, Any]) -> str:
    """Return the names of a job's input files."""
    names = (file_name(each["path"]) for each in summary["inputs"])
    return _some(name for name in names if not name.lower().endswith(_SIDECARS)) or "data in memory"


def terrain_facts(atlas: Atlas) -> list[tuple[str, str]]:
    """Return the terrain's size, its units and its CRS."""
    grid = atlas.canvas.grid
    size = "{:,} × {:,} cells".format(*grid.shape)
    if grid.crs:
        sides = dict.fromkeys(wording.length(abs(side)) for side in atlas.canvas.cell)
        size += f" of {'about ' * grid.in_degrees}{' × '.join(sides)}"
    crs = wording.clipped(crs_caption(grid), 200)
    return [("Terrain", f"{size}, with heights in {atlas.unit}"), ("Coordinates", crs)]


def chosen_options(summary: Mapping[str, Any]) -> dict[str, Any]:
    """Return a job's options that are not the default."""
    usual = Settings().recorded()
    given = summary["options"].items()
    return {k: v for k, v in given if k in usual and k != "outputs" and v != usual[k]}


def option_row(name: str, *values: Any) -> tuple[str, ...]:
    """Return an option's label and flag, and its values as text."""
    label = re.sub(r",? such as [^)]*| \(if [^)]*\)", "", OPTIONS[name].label)  # hints for a dialog
    kind = OPTIONS[name].kind
    with_unit = area_text if kind is AREA else length_text if kind is LENGTH else _plain
    texts = (with_unit(v) if isinstance(v, int | float) else _plain(v) for v in values)
    return label, flag_of(name), *(wording.clipped(text, 300) for text in texts)


def told(warnings: Sequence[str], paths: Iterable[str]) -> list[str]:
    """Return warnings in which files have only their names. `paths` are those that are known."""
    folders = {path.removesuffix(file_name(path)) for path in paths}  # which may have spaces
    longest_first = sorted((each for each in folders if len(each) > 1), key=len, reverse=True)
    texts = []
    for text in map(without_secrets, warnings[:_MOST_WARNINGS]):
        for folder in longest_first:
            text = text.replace(folder, "")
        texts.append(_FOLDERS.sub("", wording.clipped(text, _LONGEST_TEXT)))
    if more := len(warnings) - len(texts):
        texts.append(f"The results' summary has {wording.counted(more, 'further warning')}.")
    return texts


def file_name(path: str) -> str:
    """Return the last part of a path or a URL, from any system."""
    path = without_secrets(path, whole=True) if REMOTE.match(path) else path
    return re.split(r"[/\\]", path)[-1]


def _some(names: Iterable[str]) -> str:
    unique = [wording.clipped(name, 100) for name in dict.fromkeys(names)]
    more = len(unique) - _MOST_FILES
    return ", ".join(unique[:_MOST_FILES]) + (f" and {more:,} more" if more > 0 else "")


def _plain(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "not set", True: "yes", False: "no"}[value]
    if isinstance(value, dict | list):
        return ", ".join(map(_plain, value.values() if isinstance(value, dict) else value))
    if isinstance(value, str) and (_ABSOLUTE.match(value) or REMOTE.match(value)):
        path, keys = re.split(r"(?=(?:\|\w+=[^|]*)*$)", value, maxsplit=1)
        return file_name(path) + keys
    return f"{value:,}" if isinstance(value, int) else str(value)
