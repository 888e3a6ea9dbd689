"""A method's scale, score and plots come from its class, whatever its name."""

import pickle

import numpy as np
import pytest

import kthfit
from kthfit import methods, plots
from kthfit.registry import registry
from reference import load

X, Y = (each[:14] for each in load("stars"))


def looks(name):
    fit = kthfit.fit(X, Y, name)
    figures = plots.line(fit), plots.ordered_residuals(fit)
    curves = [each.get_xydata().tolist() for figure in figures for each in figure.axes[0].lines]
    return fit.scale, fit.kinds.tolist(), "not robust" in str(fit.summary()), curves


def held_out_error(name):
    options = {"penalty": "l2", "alphas": [1e9], "folds": 2, "solver": "heuristic"}
    return kthfit.cross_validate(X, Y, name, **options).errors[0]


@pytest.mark.parametrize("name", ["lms", "lts", "lad", "chebyshev", "ols"])
def test_a_subclass_under_another_name_is_judged_alike(name):
    class Renamed(type(registry().methods[name])):
        name = "renamed"

    with registry().methods.trying(Renamed()):
        assert looks("renamed") == looks(name)
        assert held_out_error("renamed") == held_out_error(name)


@pytest.mark.parametrize(("name", "drawn"), [("ols", 1), ("ridge", 2), ("lad", 2)])
def test_least_squares_is_drawn_beside_any_other_fit(name, drawn):
    assert len(plots.ordered_residuals(kthfit.fit(X, Y, name)).axes[0].lines) == drawn


def test_a_method_that_overrides_nothing_has_the_scale_of_lms_or_of_ols():
    class Plain(methods.Method):
        name, takes_h = "plain", True

        def loss(self, residuals, h, weights):
            return kthfit.kth_smallest(abs(residuals), h, weights)

    with registry().methods.trying(Plain()):
        trimmed, whole = (kthfit.fit(X, Y, "plain", h=h) for h in (9, 14))
    assert trimmed.scale == kthfit.fit(X, Y, "lms", h=9).scale
    assert whole.scale == pytest.approx(np.sqrt(np.sum(whole.residuals**2) / 12))


@pytest.mark.parametrize("is_read", [False, True])
def test_a_methods_own_scale_and_score_are_used_and_the_scale_outlives_it(is_read):
    class Local(methods.OrdinaryLeastSquares):  # no pickle can name this class
        name = "local"

        def estimate_scale(self, residuals, h):
            return residuals.sizes.mean() / 2

        def validation_error(self, residuals, share, weights):
            return 2 * np.sqrt(np.mean(residuals**2))

    with registry().methods.trying(Local()):
        original = kthfit.fit(X, Y, "local")
        assert held_out_error("local") == pytest.approx(2 * held_out_error("ols"))
    if is_read:
        assert len(original.kinds) == len(Y)
    fit = pickle.loads(pickle.dumps(original))
    sizes = np.abs(fit.residuals)
    assert fit.scale == pytest.approx(sizes.mean() / 2)
    assert fit.outliers.tolist() == np.flatnonzero(sizes > 1.25 * sizes.mean()).tolist() != []
    assert "local" in str(fit.summary())


def declared(method):
    return {flag for flag in ("is_ols", "sorts_rows", "has_own_scale") if getattr(method, flag)}


def test_what_the_built_in_methods_declare():
    found = {each.name: declared(each) for each in methods.kthfit_methods()}
    assert [found.pop(name) for name in ("ols", "ridge", "lasso")] == [{"is_ols"}, set(), set()]
    assert all(flags == {"sorts_rows"} for flags in found.values())


def test_a_declaration_lapses_when_a_subclass_or_a_mixin_replaces_what_it_describes():
    class Recent:
        def loss(self, residuals, h, weights):
            return np.arange(residuals.size) @ abs(residuals)

        def estimate_scale(self, residuals, h):
            return 1.0

    class Mixed(Recent, methods.LeastMedianOfSquares):
        pass

    class Penalised(methods.OrdinaryLeastSquares):
        penalty = "l1"

    assert (declared(Mixed()), declared(Penalised())) == ({"has_own_scale"}, set())


def test_any_method_can_have_its_rows_sorted_and_its_flags_from_the_refit():
    class Outside(methods.Method):
        name, takes_h, sorts_rows, has_own_scale = "outside", True, True, False

        def loss(self, residuals, h, weights):
            seen.append(residuals.constant.tolist())
            return kthfit.kth_smallest(abs(residuals), h, weights)

        def estimate_scale(self, residuals, h):
            return residuals.lms_scale(h)

    seen = []
    with registry().methods.trying(Outside()):
        assert looks("outside") == looks("lms")
        kthfit.fit(X[::-1], Y[::-1], "outside")
    assert seen[0] == seen[-1]
