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


def test_a_changed_parameter_in_the_source_of_the_bounds_is_noticed():
    cap = cp.Parameter(value=1.0)
    x, y = cp.Variable(3, nonneg=True), cp.Variable(3, bounds=[0, cap])
    handles = [kthfit_cvxpy.median(x, subject_to=[x <= cap]), kthfit_cvxpy.median(y)]
    cap.value = 0.5
    for handle in handles:
        least(-handle.variable, *handle.constraints)
        assert handle.verify() == pytest.approx(0.5)
    cap.value = 5.0
    for handle in handles:
        with pytest.raises(kthfit.VerificationError, match="widened"):
            handle.verify()
    cap.value = None
    with pytest.raises(kthfit.VerificationError, match="changed"):
        handles[0].verify()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("kind", "ends"), [("NonNeg", (4, 30)), ("NonPos", (0, 6)), ("Zero", (4, 4))]
)
def test_each_class_of_linear_constraint_keeps_its_sense(kind, ends):
    x, state, levels = cp.Variable(bounds=[0, 30]), getattr(cp, kind), np.array([4.0, 4, 6, 20])
    for constraints in state(x - levels), [state(x - level) for level in levels]:
        held = kthfit_cvxpy.at_least(2, constraints).constraints
        assert (least(x, *held), -least(-x, *held)) == pytest.approx(ends)


def test_a_cone_is_not_read_as_a_comparison():
    x = cp.Variable((2, 2), bounds=[0, 1])
    cones = [x >> 0, cp.SOC(x[0], x), cp.ExpCone(x[0], x[1], x[0]), cp.FiniteSet(x[0], [0, 1])]
    for cone in cones:
        with pytest.raises(kthfit.InputError, match="not a CVXPY comparison"):
            kthfit_cvxpy.at_least(1, cone)
        with pytest.raises(kthfit.InputError, match="only linear comparisons"):
            kthfit_cvxpy.median(x, subject_to=[cone])


def test_a_complex_variable_is_refused():
    with pytest.raises(kthfit.InputError, match="not a linear CVXPY"):
        kthfit_cvxpy.median(cp.imag(cp.Variable(3, complex=True)) + cp.Variable(bounds=[0, 1]))


def test_a_diagonal_variable_whose_value_is_sparse():
    entries = cp.diag(cp.Variable((3, 3), diag=True))
    middle = kthfit_cvxpy.median(entries, subject_to=[cp.NonNeg(entries), entries <= [1, 2, 3]])
    least(-middle.variable, *middle.constraints)
    assert middle.verify() == pytest.approx(2)
