"""Write api.md from the docstrings. It needs numpydoc, which the test extra has."""

import inspect
import textwrap
from pathlib import Path

from numpydoc.docscrape import NumpyDocString

import geoflood

HEADING = """# API reference

[Python](python.md) is the guide, and `python docs/api_reference.py` makes this page from the
docstrings. The examples follow `import geoflood`, and `land` is that of the first.
"""


def public_objects():
    """Return the public functions and classes, and the members of Drainage, by name."""
    members = inspect.getmembers(geoflood.Drainage)
    found = {"Drainage": geoflood.Drainage}
    found |= {f"Drainage.{name}": each for name, each in members if not name.startswith("_")}
    names = sorted(geoflood.__all__, key=lambda name: (name[0].isupper(), name))
    return found | {name: getattr(geoflood, name) for name in names}


def text(lines):
    return " ".join(line.strip() for line in lines).replace("``", "`")


def section(name, public, shared):
    """Parameters that are among the `shared` ones are only named."""
    doc = NumpyDocString(inspect.getdoc(public))
    parts = [f"{'###' if '.' in name else '##'} `{name}`", text(doc["Summary"])]
    parts.append("\n".join(doc["Extended Summary"]).replace("``", "`"))
    own = [each for each in doc["Parameters"] if each not in shared]
    if own:
        rows = (f"| `{each.name}` | {each.type} | {text(each.desc)} |" for each in own)
        parts.append("\n".join(["| parameter | type | meaning |", "|---|---|---|", *rows]))
    if same := [f"`{each.name}`" for each in doc["Parameters"] if each in shared]:
        parts.append(textwrap.fill(f"As for [`Drainage`](#drainage): {', '.join(same)}.", 100))
    for result in doc["Returns"]:
        parts.append(textwrap.fill(f"**Returns** {result.type}. {text(result.desc)}", 100))
    *words, example = "\n".join(doc["Examples"]).split("\n\n")
    return "\n\n".join(filter(None, [*parts, *words, f"```pycon\n{example}\n```"]))


def page():
    shared = NumpyDocString(inspect.getdoc(geoflood.Drainage))["Parameters"]
    sections = (
        section(name, public, [] if name == "Drainage" else shared)
        for name, public in public_objects().items()
    )
    return HEADING + "\n" + "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), "utf-8")
