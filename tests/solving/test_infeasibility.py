"""A solver's word that there is no point counts only once it is borne out."""

import numpy as np
import pytest

import kthfit
from kthfit.backend import Outcome, Stop
from kthfit.registry import registry
from kthfit_highs import Highs


def solved_by_one_that_first_says(stop, model):
    calls = []

    class Hasty(Highs):
        name = "hasty"

        def solve(self, program, settings):
            calls.append(program)
            return Outcome(stop) if len(calls) == 1 else super().solve(program, settings)

    with registry().solvers.trying(Hasty()):
        return model.solve(solver="hasty", warm_start=False), len(calls)


@pytest.mark.parametrize("steepness", [1e3, 1e4, 1e5])
def test_a_quantile_that_is_held_at_a_value(steepness):
    model = kthfit.Model()
    x = model.variable(lower=-6, upper=5)
    q = np.quantile(np.array([1, 1, -steepness]) * x + [-3, -2, -steepness], 0.75)
    model.add(2 * x <= 4, q == 5)
    model.maximize(q)
    assert model.solve().objective == pytest.approx(5)


@pytest.mark.parametrize("stop", [Stop.INFEASIBLE, Stop.INFEASIBLE_OR_UNBOUNDED])
def test_a_first_false_word_gives_neither_infeasible_nor_unbounded(stop):
    model = kthfit.Model()
    x = model.variable(3, lower=0)
    model.add(x.sum() == 6)
    model.maximize(kthfit.median(x))
    result, _ = solved_by_one_that_first_says(stop, model)
    assert (result.status, result.objective) == ("optimal", pytest.approx(3))


def test_duals_prove_a_narrow_contradiction_with_no_second_solve():
    model = kthfit.Model()
    x = model.variable(2)
    model.add(x.sum() >= 1 + 5e-8, x.sum() <= 1)
    result, calls = solved_by_one_that_first_says(Stop.INFEASIBLE, model)
    assert (result.status, calls) == ("infeasible", 1)


def test_a_contradiction_among_choices_is_confirmed():
    model = kthfit.Model()
    x = model.variable(lower=0, upper=10)
    model.add(kthfit.at_least(2, abs(x - [1, 5, 9]) <= 1.999))
    assert model.solve(solver="highs").status == "infeasible"
