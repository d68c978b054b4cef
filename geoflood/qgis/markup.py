"""Build QGIS's XML with ElementTree, which escapes the user's text."""

import re
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

QGIS_VERSION = "3.22.0"

_FORBIDDEN_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def node(tag: str, /, *children: Element, text: Any = None, **attributes: Any) -> Element:
    """Return an XML element with its children, text and attributes."""
    element = Element(tag, {name: str(value) for name, value in attributes.items()})
    element.extend(children)
    element.text = text
    return element


def document(root: Element, doctype: str) -> str:
    """Return an XML document. Characters that XML forbids become question marks."""
    ElementTree.indent(root)
    body = _FORBIDDEN_IN_XML.sub("?", ElementTree.tostring(root, "unicode"))
    return f"<!DOCTYPE {doctype}>\n{body}\n"


def qml(style: list[Element]) -> str:
    """Return a style as the text of a .qml file."""
    labelled = any(element.tag == "labeling" for element in style)
    root = node("qgis", *style, version=QGIS_VERSION, labelsEnabled=int(labelled))
    return document(root, "qgis")
