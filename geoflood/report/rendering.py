"""Turn a report's content into HTML. The templates, the style and the scripts are in `page/`."""

import html
import json
import re
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from geoflood.errors import GeofloodError, writing
from geoflood.report.basis import Basis
from geoflood.report.content import Content
from geoflood.version import __version__

_FOLDER = Path(__file__).parent / "page"
_MOST_DATA = 11_000_000  # bytes; BokehJS, the tables and the texts add under 3 MB
_LEAST_DETAIL = 1e-3
_UNIT = re.compile(r"(?<=\d) (?=(?:[kcdm]?m[²³]?|ha|ft|in)\b)")  # the space before one


def fitted(collect: Callable[[float], Content]) -> tuple[Content, Markup]:
    """Return the content in as much detail as the page has room for, and its map as JSON."""
    detail = 1.0
    while True:
        content = collect(detail)
        data = json.dumps(content.atlas.described(), separators=(",", ":"), allow_nan=False)
        data = data.replace("<", "\\u003c")  # so that no text can end the script's element
        if len(data) <= _MOST_DATA or detail < _LEAST_DETAIL:
            return content, Markup(data)
        detail *= 0.7 * _MOST_DATA / len(data)


def write_page(content: Content, data: Markup, basis: Basis, path: Path, name: str) -> None:
    """Write a report. `name` is the file's in messages."""
    page = _templates().get_template("report.html").stream(content=content, data=data, basis=basis)
    # A name that is no valid Unicode gets a question mark.
    with writing(name), path.open("wb") as file:
        page.dump(file, "utf-8", "replace")


class MapFrame:
    """The report's map, which a notebook shows in a frame of its own."""

    def __init__(self, content: Content, data: Markup) -> None:
        self._page = _templates().get_template("explore.html").render(content=content, data=data)

    def __repr__(self) -> str:
        return "<geoflood map, which a notebook shows>"

    def _repr_html_(self) -> str:
        return (
            f'<iframe srcdoc="{html.escape(self._page)}" sandbox="allow-scripts" title="Map" '
            'style="width: 100%; height: 700px; border: 0"></iframe>'
        )


def summary_table(rows: list[tuple[str, str]]) -> str:
    """Return labels and values as HTML, for a notebook."""
    return _templates().get_template("drainage.html").render(rows=rows)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"version": __version__, "own": _own, "bokeh": _bokeh}
    templates.filters["unbroken"] = partial(_UNIT.sub, "\N{NO-BREAK SPACE}")
    return templates


def _own(name: str) -> Markup:
    return Markup((_FOLDER / name).read_text("utf-8"))


def _bokeh(name: str) -> Markup:
    """Return a bundle of BokehJS, with its licence. To import Bokeh would take a second."""
    if not ((package := find_spec("bokeh")) and package.origin):
        raise GeofloodError("The report needs the package bokeh; install it with pip.")
    return Markup((Path(package.origin).parent / "server/static/js" / name).read_text("utf-8"))
