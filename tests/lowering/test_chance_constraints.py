"""A joint chance constraint is one block, and a formulation sees plain rows."""

from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import linprog

import kthfit
from kthfit.formulations.bigm import BigM
from kthfit.lowering import lower
from kthfit.model import Expression
from kthfit.model.completions import among_smallest
from kthfit.registry import registry
from problems import losses, transport, transport_model, value_at_risk_model
from routes import assert_proven


class RowByRow(BigM):
    name = "row-by-row"

    def chance_constraint(self, lowering, scenarios):
        kept = Expression.of(lowering.binary("kept", among_smallest(scenarios.values, scenarios.k)))
        lowering.add(kept.sum() >= scenarios.k)
        lowering.add(
            scenarios.rows <= lowering.big_m(scenarios.rows) * (1 - kept[scenarios.owners])
        )


@pytest.mark.parametrize("formulation", ["bigm", "indicator", "sos1", "row-by-row"])
@pytest.mark.parametrize("seed", range(3))
def test_scenarios_of_uneven_size_agree_with_enumeration(seed, formulation):
    random = np.random.default_rng(seed)
    blocks = [(random.uniform(size=(m, 3)), random.uniform(1, 2, m)) for m in (1, 3, 2, 4, 1, 2)]
    model = kthfit.Model()
    x = model.variable(3, 0, 50)
    model.add(kthfit.at_least(4, [rows @ x >= needs for rows, needs in blocks]))
    model.minimize(x @ [1, 2, 1.5])
    optima = (
        linprog([1, 2, 1.5], *(-np.concatenate(part) for part in zip(*kept, strict=True))).fun
        for kept in combinations(blocks, 4)
    )
    with registry().formulations.trying(RowByRow()):
        assert_proven(model.solve(solver="highs", formulation=formulation), min(optima))


def test_the_blocks_do_not_grow_with_the_scenarios():
    small, large = (transport_model(*transport(n, 3, 4))[0].problem for n in (20, 200))
    assert len(small.all_terms()) == len(large.all_terms()) == 3
    assert len(lower(small, BigM()).constraints) == len(lower(large, BigM()).constraints)


def test_a_formulation_gets_affine_values_with_their_tightened_bounds():
    table, seen = losses(30, 4), []

    class Spy(BigM):
        name = "spy"

        def keep(self, lowering, values, level, kept):
            seen.append((values.is_affine, lowering.big_m(values), lowering.big_m(-values[::2])))
            super().keep(lowering, values, level, kept)

    with registry().formulations.trying(Spy()):
        value_at_risk_model(table)[0].formulate(formulation="spy", strengthening=False)
    [(is_affine, above, below)] = seen
    assert is_affine
    # On a simplex, a row's extremes are its largest and its smallest entry.
    assert above == pytest.approx(table.max(axis=1).clip(0), abs=1e-4)
    assert below == pytest.approx((-table[::2]).max(axis=1).clip(0), abs=1e-4)
