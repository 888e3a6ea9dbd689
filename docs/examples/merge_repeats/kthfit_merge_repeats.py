"""Repeated rows or scenarios become one with a weight, and so need only one binary."""

import numpy as np

from kthfit.hooks import hookimpl
from kthfit.model import Abs, Expression, KthSmallest, Point, Problem, Square, SumSmallest, Term
from kthfit.presolve import Restatement, Step, Tuning

#: A statistic with more coefficients than this is not worth sorting.
MOST_CELLS = 10**6


class MergeRepeats(Step):
    """Merges the equal entries of each order statistic, and adds up their weights."""

    name = "merge-repeats"

    def applies(self, problem: Problem, tuning: Tuning) -> bool:
        return bool(candidates(problem))

    def restate(self, problem: Problem, best: Point | None, tuning: Tuning) -> Restatement:
        merged: dict[Term, Expression] = {}
        for statistic, rows in candidates(problem).items():
            if tuning.deadline.passed:
                break
            table = np.column_stack([rows.dense(problem.variables), rows.constant])
            _, firsts, owners = np.unique(table, axis=0, return_index=True, return_inverse=True)
            if len(firsts) < len(table):
                weights = np.bincount(owners.ravel(), statistic.weights)
                merged[statistic] = statistic.of(statistic.values[firsts], statistic.k, weights)
        if not merged:
            return Restatement(problem)
        # The variables stay as they are, so a point needs no `restore` or `express`.
        smaller = problem.substitute(problem.variables, merged)
        return Restatement(smaller, steps=("Repeated entries are merged into weights.",))


def candidates(problem: Problem) -> dict[KthSmallest | SumSmallest, Expression]:
    """Each statistic of affine rows, or of their absolute values or squares, with those rows."""
    found, width = {}, sum(block.size for block in problem.variables)
    for term in problem.all_terms():
        if isinstance(term, KthSmallest | SumSmallest) and term.values.size * width <= MOST_CELLS:
            sizes = term.values.only_term
            rows = sizes.values if isinstance(sizes, Abs | Square) else term.values
            if rows.is_affine:
                found[term] = rows
    return found


@hookimpl
def kthfit_presolve_steps() -> list[Step]:
    return [MergeRepeats()]
