import numpy as np
import pytest

import kthfit
import kthfit_cvxpy
from reference import DATA

cp = pytest.importorskip("cvxpy")
LOSSES = np.loadtxt(DATA / "losses.csv", delimiter=",", skiprows=1)


def least(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), list(constraints)).solve("HIGHS")


def test_a_portfolio_with_one_call():
    w = cp.Variable(4, bounds=[0, 1])
    risk = kthfit_cvxpy.quantile(LOSSES @ w, 0.9)
    assert least(risk.variable, cp.sum(w) == 1, *risk.constraints) == pytest.approx(
        0.0133505980, abs=1e-10
    )
    assert risk.verify() == pytest.approx(np.quantile(LOSSES @ w.value, 0.9, method="inverted_cdf"))


def test_constraints_may_stand_in_for_bounds():
    w = cp.Variable(4, nonneg=True)
    with pytest.raises(kthfit.UnsupportedError, match="subject_to"):
        kthfit_cvxpy.quantile(LOSSES @ w, 0.9)
    risk = kthfit_cvxpy.quantile(LOSSES @ w, 0.9, subject_to=[cp.sum(w) == 1], sense=">=")
    assert least(risk.variable, *risk.constraints) == pytest.approx(0.0133505980, abs=1e-10)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("kth_smallest", lambda e: e[2]),
        ("sum_smallest", lambda e: e[:3].sum()),
        ("sum_largest", lambda e: e[3:].sum()),
    ],
)
def test_a_statistic_of_a_matrix_equals_that_of_its_values(name, expected):
    point, weights = np.arange(6.0).reshape(2, 3) ** 2 % 7, np.arange(6.0).reshape(3, 2) - 2
    x, shift = cp.Variable((2, 3), bounds=[point - 1, point + 4]), cp.Variable(boolean=True)
    handle = getattr(kthfit_cvxpy, name)(cp.multiply(weights, x.T) + shift, 3)
    assert x.value is None
    for sign in (1, -1):
        least(sign * handle.variable, x == point, shift == 1, *handle.constraints)
        assert handle.variable.value == pytest.approx(
            expected(np.sort((weights * point.T).ravel() + 1))
        )
        handle.verify()


def test_each_row_of_a_matrix_constraint_counts_once():
    x, demands = cp.Variable((1, 2), bounds=[0, 9]), np.array([[1, 5], [2, 2], [6, 1]])
    served = kthfit_cvxpy.at_least(2, np.ones((3, 1)) @ x >= demands)
    assert least(cp.sum(x), *served.constraints) == pytest.approx(7)
    assert served.verify() == 2
    x.value = np.ones((1, 2))
    with pytest.raises(kthfit.VerificationError, match="Only 0 "):
        served.verify()


def test_a_changed_parameter_is_noticed():
    x, price = cp.Variable(3, bounds=[1, 2]), cp.Parameter(value=2.0)
    middle = kthfit_cvxpy.median(price * x)
    assert least(middle.variable, *middle.constraints) == pytest.approx(2)
    price.value = 3.0
    with pytest.raises(kthfit.VerificationError, match="changed"):
        middle.verify()


def test_a_curved_expression_is_refused():
    with pytest.raises(kthfit.InputError, match="not a linear CVXPY"):
        kthfit_cvxpy.median(cp.abs(cp.Variable(3, bounds=[0, 1])))
