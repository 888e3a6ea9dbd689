"""Every public name documents its parameters, and has an example that runs."""

import doctest
import inspect
import re
from dataclasses import fields

import numpy as np
import pytest

import kthfit
import kthfit.testing
import kthfit_pyomo
from kthfit.backend import Backend, Specialist
from kthfit.comparison import Comparison
from kthfit.embedding import Handle
from kthfit.export import LoweredModel
from kthfit.heuristic import Heuristic
from kthfit.lowering import Builder, Formulation, Rewrite
from kthfit.methods import Method
from kthfit.model import Statistic
from kthfit.presolve import Step
from kthfit.registry import registry
from kthfit.solving import Options

CALLED_BY_USERS = [kthfit.Model, kthfit.Fit, kthfit.Result, Comparison, LoweredModel, Handle]
EXTENDED_BY_PLUGINS = [Backend, Builder, Formulation, Method, Rewrite, Specialist, Statistic]
EXTENDED_BY_PLUGINS += [Heuristic, Step]
PUBLIC = {
    **{each.__name__: each for each in CALLED_BY_USERS + EXTENDED_BY_PLUGINS},
    **{
        f"{module.__name__}.{name}".removeprefix("kthfit."): getattr(module, name)
        for module, names in [
            (kthfit, set(kthfit.__all__) - {"plots"}),
            (kthfit.plots, kthfit.plots.__all__),
            (kthfit.testing, kthfit.testing.__all__),
            (kthfit_pyomo, ["kth_smallest", "median", "quantile"]),  # every host shares these
        ]
        for name in sorted(names)
    },
}
METHODS = {
    f"{owner.__name__}.{name}": method
    for owner in CALLED_BY_USERS + EXTENDED_BY_PLUGINS
    for name, method in vars(owner).items()
    if inspect.isfunction(method) and not name.startswith("_")
}
DOCSTRINGS = {name: inspect.cleandoc(v.__doc__ or "") for name, v in (PUBLIC | METHODS).items()}


def examples(name):
    return "".join(each.source for each in doctest.DocTestParser().get_examples(DOCSTRINGS[name]))


def explained(name):
    """The names that a docstring explains: itself, in a base class, or by citing another."""
    documented = (PUBLIC | METHODS)[name]
    bases = [b for b in getattr(documented, "__mro__", [])[1:] if b.__module__.startswith("kthfit")]
    docstrings = [DOCSTRINGS[name], *(base.__doc__ or "" for base in bases)]
    prose = "\n".join(text.partition("Examples:")[0] for text in docstrings)
    names = {*re.findall(r"`(\w+)`", prose)}
    names |= {*re.findall(r"^ +\**(\w+)(?: \(.*\))?: ", prose, re.M)}
    for cited in re.findall(r"(?:those\s+of|as\s+in)\s+`(?:kthfit\.)?(\w+)`", prose):
        sibling = f"{name.rpartition('.')[0]}.{cited}"
        names |= explained(sibling if sibling in DOCSTRINGS else cited)
    return names


def parameters(documented):
    if inspect.isclass(documented):
        documented = documented.__init__
    if not (inspect.isfunction(documented) or inspect.ismethod(documented)):
        return set()
    names = inspect.signature(documented).parameters
    return {name for name in names if name != "self" and not name.startswith("_")}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_explains_its_parameters_and_has_an_example(name):
    assert parameters(PUBLIC[name]) - explained(name) == set()
    assert examples(name)


@pytest.mark.parametrize("name", METHODS)
def test_a_method_explains_its_parameters_and_is_shown_in_use(name):
    owner, method = name.split(".")
    assert DOCSTRINGS[name]
    if PUBLIC[owner] in EXTENDED_BY_PLUGINS:
        assert parameters(METHODS[name]) - explained(name) - explained(owner) == set()
    else:
        assert parameters(METHODS[name]) - explained(name) == set()
        assert f".{method}(" in examples(name) + examples(owner)


def test_fit_explains_every_option_of_a_solve():
    assert {each.name for each in fields(Options)} - explained("fit") == set()


@pytest.mark.parametrize("name", [name for name in DOCSTRINGS if examples(name)])
def test_the_example_runs(name, tmp_path, monkeypatch):
    if "pyomo" in examples(name):
        pytest.importorskip("pyomo.environ")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for catalogue in registry().catalogues:  # what an example registers must not outlive it
        monkeypatch.setattr(catalogue, "parts", dict(catalogue.parts))
        monkeypatch.setattr(catalogue, "sources", dict(catalogue.sources))
    names = {"kthfit": kthfit, "np": np}
    test = doctest.DocTestParser().get_doctest(DOCSTRINGS[name], names, name, None, 0)
    report = []
    doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(test, out=report.append)
    assert not report, "".join(report)
