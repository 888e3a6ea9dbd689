from dataclasses import replace

import highspy
import numpy as np
import pytest
from scipy.sparse import csr_array

from kthfit.numerics.convex import optimal_vertex
from kthfit.numerics.program import Program, Rows
from kthfit.numerics.warm_lp import WarmProgram


def random_program(random):
    rows = Rows(csr_array(random.normal(size=(12, 4))), random.uniform(1, 2, 12))
    budget = Rows(csr_array(np.ones((1, 4))), np.full(1, 0.1))
    ends = np.full(4, 9.0)
    return Program(random.normal(size=4), -ends, ends, np.zeros(4, bool), rows, budget)


@pytest.mark.parametrize("seed", range(5))
def test_each_change_gives_what_a_cold_solve_does(seed):
    random = np.random.default_rng(seed)
    program = random_program(random)
    warm = WarmProgram(program)
    for _ in range(5):
        is_on, cost = random.random(12) < 0.7, random.normal(size=4)
        warm.set_limits(1 + np.arange(12), np.where(is_on, program.inequalities.limit, np.inf))
        warm.set_cost(cost)
        cold = optimal_vertex(replace(program, cost=cost, inequalities=program.inequalities[is_on]))
        vertex = warm.solve()
        assert vertex.values == pytest.approx(cold)
        assert np.all(vertex.duals[1:] >= 0)
        assert not vertex.duals[1:][~is_on].any()


def test_a_caller_of_highs_may_use_any_number_of_threads_before_and_after():
    def status_with(threads):
        highs = highspy.Highs()
        highs.silent()
        highs.setOptionValue("threads", threads)
        highs.addVar(0, 1)
        return highs.run()

    assert status_with(2) == highspy.HighsStatus.kOk
    assert WarmProgram(random_program(np.random.default_rng(0))).solve()
    assert status_with(3) == highspy.HighsStatus.kOk
    highspy.Highs.resetGlobalScheduler(True)
