from dataclasses import dataclass

import pytest

import kthfit
from kthfit import families
from kthfit.formulations import BigM
from kthfit.model import Expression
from routes import MAIN_ROUTES


@dataclass
class Floor(BigM):
    """Cuts with a floor under the level, which is valid if it is not above the optimum."""

    floor: float
    name = "floor"

    def keep(self, lowering, values, level, kept):
        super().keep(lowering, values, level, kept)
        lowering.separate_with(lambda point: [level[0] >= self.floor, Expression.of(kept) <= 1])


MODEL = families.portfolio(40, 3)


@pytest.fixture(scope="module")
def plain():
    return MODEL.solve(solver="highs", formulation="bigm", strengthening=False)


@pytest.mark.parametrize("solver", MAIN_ROUTES)
def test_a_cut_raises_the_root_bound_on_every_route(solver, plain):
    floor = (plain.root_bound + plain.objective) / 2
    result = MODEL.solve(solver=solver, formulation=Floor(floor), strengthening=False)
    assert (result.status, result.objective) == ("optimal", pytest.approx(plain.objective))
    assert result.root_bound == pytest.approx(floor)
    assert result.options["formulation"] == f"floor(floor={floor})"


def test_an_export_has_the_cuts(plain):
    assert "It added 1 cut" in str(
        MODEL.formulate(formulation=Floor(plain.bound), strengthening=False)
    )


def test_a_cut_that_removes_a_known_point_is_refused():
    with pytest.raises(kthfit.InputError, match="removes a feasible point"):
        MODEL.solve(formulation=Floor(99.0), strengthening=False)


@pytest.mark.parametrize("solver", MAIN_ROUTES)
def test_a_node_limit_stops_the_solver(solver):
    result = families.portfolio(150, 8).solve(
        solver=solver, node_limit=1, strengthening=False, warm_start=False
    )
    assert result.reason == "work_limit"
    assert (result.nodes or 0) <= 2


def test_the_root_bound_of_a_maximum_is_above_it():
    result = families.dose(24, 5).solve(solver="highs")
    assert result.objective <= result.root_bound + 1e-6 < 81
