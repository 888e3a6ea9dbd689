"""A problem that was written a row at a time, with its like rows gathered into blocks.

Every step of a solve makes a pass of Python over each constraint, whatever its size.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from kthfit.arrays import Sparse
from kthfit.model.atoms import Separable
from kthfit.model.constraints import Constraint, Implication, Linear
from kthfit.model.expression import stacked
from kthfit.model.merging import with_ordered_sums
from kthfit.model.problem import Problem
from kthfit.model.stacking import MOST_APART
from kthfit.model.terms import Atom, Term, Variable

#: The most constraints in a block. Each of a block's terms stores a number for each of its rows.
_MOST_JOINED = 1024


def gathered(problem: Problem) -> Problem:
    """The same problem, in the same variables. One with nothing to gather is left as it is."""
    problem = with_ordered_sums(problem)
    if len(problem.objective.terms) > MOST_APART:
        objective = stacked([problem.objective])
        if len(objective.terms) < len(problem.objective.terms):
            problem = replace(problem, objective=objective)
    indicators = [each for each in problem.constraints if isinstance(each, Implication)]
    switches = {term for each in indicators for term in each.switch.terms}
    groups: defaultdict[Hashable, list[int]] = defaultdict(list)
    for place, each in enumerate(problem.constraints):
        groups[_kind(each, switches) or place].append(place)
    found: dict[int, Constraint] = {}
    for places in groups.values():
        members = [problem.constraints[place] for place in places]
        if len(places) > MOST_APART:
            for first in range(0, len(places), _MOST_JOINED):
                found[places[first]] = _joined(members[first : first + _MOST_JOINED])
        else:
            found |= zip(places, map(_with_joined_atoms, members), strict=True)
    constraints = tuple(found[place] for place in sorted(found))
    is_same = constraints == problem.constraints
    return problem if is_same else replace(problem, constraints=constraints)


def _kind(constraint: Constraint, switches: set[Term]) -> Hashable | None:
    """What the constraints of one block have in common, or None for one that stays apart."""
    body = constraint.body
    if isinstance(constraint, Implication):
        return "indicator", body.is_affine
    if not isinstance(constraint, Linear) or not all(map(_may_join, body.terms.items())):
        return None
    # The row that counts the switches states a chance constraint, and is recognised by itself.
    has_switch = not switches.isdisjoint(body.terms)
    # A row of integers alone is held to a tolerance that other rows must not set.
    is_whole = all(isinstance(term, Variable) and term.integer for term in body.terms)
    return constraint.equality, body.is_affine, has_switch, is_whole


def _may_join(product: tuple[Term, Sparse]) -> bool:
    """Whether a row may join a block despite this term, given with its coefficients.

    Heuristics and strengthening look for a statistic in a row of its own. A cap on a largest value,
    or a floor under a smallest, needs neither.
    """
    term, matrix = product
    if not isinstance(term, Atom) or isinstance(term, Separable):
        return True
    return bool((term.extreme * matrix.data).min() > 0)


def _with_joined_atoms(constraint: Constraint) -> Constraint:
    if len(constraint.body.terms) <= MOST_APART:
        return constraint
    return replace(constraint, body=stacked([constraint.body]))


def _joined(members: Sequence[Constraint]) -> Constraint:
    body = stacked([each.body for each in members])
    if isinstance(first := members[0], Linear):
        return Linear(body, first.equality)
    return Implication(body, stacked([c.switch for c in members if isinstance(c, Implication)]))
