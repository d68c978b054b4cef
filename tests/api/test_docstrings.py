"""Every public name has a complete numpydoc docstring, whose example runs."""

import doctest
import inspect
import pydoc
import runpy
import shutil

import matplotlib
import pytest
from numpydoc.docscrape import NumpyDocString
from terrain import JACKSBORO, ROOT

import geoflood as gf

REFERENCE = runpy.run_path(ROOT / "docs/api_reference.py")
PUBLIC = REFERENCE["public_objects"]()


def run_examples(name, names):
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), names, name, None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test, clear_globs=False)
    assert (failed, bool(tried)) == (0, True)
    return test.globs


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    shutil.copytree(JACKSBORO.parent, "data")
    names = {"geoflood": gf}
    run_examples(name, run_examples("Drainage", names) if "." in name else names)


@pytest.mark.parametrize("name", [name for name in PUBLIC if not name.startswith("Geoflood")])
def test_parameters_and_results_are_described(name):
    described, public = NumpyDocString(inspect.getdoc(PUBLIC[name])), PUBLIC[name]
    signature = inspect.signature(getattr(public, "fget", public))
    parameters = [each for each in signature.parameters if each != "self"]
    assert [each.name for each in described["Parameters"]] == parameters
    assert all(each.type and each.desc for each in described["Parameters"] + described["Returns"])
    assert bool(described["Returns"]) == (signature.return_annotation is not None)


def test_help_on_drainage_shows_its_keywords_and_results():
    text = pydoc.plain(pydoc.render_doc(gf.Drainage))
    for words in ("rain : float", "loss : float", "Cubic metres", "land.puddles", "write(self"):
        assert words in text


def test_the_reference_is_that_of_the_docstrings():
    assert (ROOT / "docs/api.md").read_text("utf-8") == REFERENCE["page"]()
