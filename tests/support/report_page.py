"""Read a report without a browser."""

import base64
import html
import json
import re
import zlib
from pathlib import Path

import numpy as np

HOSTILE = "</script><b>"


class Page:
    def __init__(self, summary):
        self.path = Path(summary["outputs"]["report"])
        self.html = self.path.read_text("utf-8")
        self.data = json.loads(re.search('<script id="data".*?>(.*?)</script>', self.html)[1])
        self.body = self.html[self.html.index("<body") : self.html.index('<script id="data"')]
        self.text = plain(self.body)
        self.heading = plain(re.search("<h1>.*</h1>", self.body)[0])
        self.views = {view["label"]: view for view in self.data["views"]}

    def layer(self, view, title, panel=0):
        return next(each for each in self.views[view]["panels"][panel] if each["title"] == title)

    def values(self, layer):
        """A layer's values: each is an edge, or lies between the two that the true one does."""
        arrays = self.data["arrays"][layer["values"]]
        edges = np.array(arrays["edges"])
        between = [-np.inf, *(edges[1:] + edges[:-1]) / 2, np.inf]
        by_code = np.append(np.nan, np.insert(between, np.arange(1, len(between)), edges))
        values = by_code[unpacked(arrays["codes"])]
        return values if "shapes" in layer else values.reshape(self.data["canvas"]["pixels"])

    def chart(self, name, title):
        """A chart's values by their stops."""
        (charts,) = (each for each in self.data["charts"] if each["name"] == name)
        (plot,) = (each for each in charts["plots"] if each["title"] == title)
        size = {"ha": 1e4, "km²": 1e6}.get(plot["unit"], 1)
        return dict(zip(charts["stops"], np.multiply(plot["values"], size).tolist(), strict=True))

    def table(self, title):
        section = re.search(f"(?s)<h2>{title}</h2>.*?</section>", self.body)[0]
        rows = re.findall("(?s)<tr data-owner.*?</tr>", section)
        return [list(map(plain, re.findall("(?s)<td.*?</td>", row))) for row in rows]


def plain(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def unpacked(packed):
    differences = zlib.decompress(base64.b64decode(packed["deflated"]))
    return np.frombuffer(differences, packed["type"]).cumsum(dtype=packed["type"])
