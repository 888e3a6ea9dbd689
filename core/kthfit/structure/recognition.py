"""Find the scenario problem in a stated one, however it is spelt."""

from dataclasses import replace

import numpy as np

from kthfit.model import (
    Expression,
    Implication,
    KthSmallest,
    Largest,
    Linear,
    OrderStatistic,
    Problem,
    SumSmallest,
    Term,
    Variable,
    as_expression,
)
from kthfit.structure.regression import Regression, Sizes
from kthfit.structure.scenarios import Aggregate, ScenarioProblem, Scenarios


def recognise(problem: Problem) -> ScenarioProblem | None:
    """The problem's form, or None if it has none. It is worked out once, and kept."""
    return problem.derived(_recognised)


def trimming_form(problem: Problem) -> ScenarioProblem | None:
    """Its form, except that a chance constraint goes before a regression that drops no row."""
    form = recognise(problem)
    if isinstance(form, Regression) and form.is_simple and not form.trims and problem.constraints:
        return problem.derived(_in_constraint) or form
    return form


def regression_in(problem: Problem) -> Regression | None:
    form = recognise(problem)
    return form if isinstance(form, Regression) else None


def chance_constraint(body: Expression) -> Scenarios | None:
    """The scenarios, if body <= 0 caps one k-th smallest or puts a floor under it."""
    atoms = [term for term in body.terms if not isinstance(term, Variable)]
    if body.size != 1 or len(atoms) != 1 or not isinstance(atom := atoms[0], KthSmallest):
        return None
    factor = float(body.terms[atom].data[0])
    rest = body.without([atom]).without_constant() / abs(factor)
    rising = atom if factor > 0 else atom.mirrored()
    values = rising.values + rest if rest.terms else rising.values
    return Scenarios(values, rising.k, rising.weights, -float(body.constant[0]) / abs(factor))


def _recognised(problem: Problem) -> ScenarioProblem | None:
    """A statistic that drops no scenario is convex, so one that does goes first."""
    form = _in_objective(problem)
    if form and (regression := Regression.of(form)):
        return regression
    if form and form.scenarios.trims:
        return form
    return _in_constraint(problem) or _in_indicators(problem) or form


def _in_objective(problem: Problem) -> ScenarioProblem | None:
    objective = problem.objective
    statistics = [term for term in objective.terms if isinstance(term, OrderStatistic)]
    lead = next(iter([*statistics, *objective.terms]), None)
    loss = {t: m for t, m in objective.terms.items() if _ranked_by(t) is _ranked_by(lead)}
    factors = [float(matrix.data.min()) for matrix in loss.values()]
    is_simple = len(loss) == 1
    if isinstance(lead, Sizes) and loss[lead].nnz == lead.size and factors[0] > 0:
        weights = loss[lead].toarray()[0] / factors[0]
        scenarios = Scenarios(Expression.of(lead), lead.size)
        if weights.max() > 1:
            scenarios = replace(scenarios, k=float(weights.sum()), weights=weights)
        statistic, factor = Aggregate.SUM_SMALLEST, factors[0]
    elif isinstance(lead, SumSmallest) and len(loss) == 1 and factors[0] > 0:
        scenarios = Scenarios(lead.values, lead.k, lead.weights)
        statistic, factor = Aggregate.SUM_SMALLEST, factors[0]
    elif ranks := _ranks_of(list(loss), factors):
        top, factor = max(zip(ranks, map(abs, factors), strict=True), key=lambda pair: pair[0].k)
        scenarios, statistic = Scenarios(top.values, top.k, top.weights), Aggregate.KTH_SMALLEST
    elif isinstance(lead, OrderStatistic) and len(loss) == 1 and factors[0] > 0:
        # Any other loss on the k smallest sizes is at least a multiple of the k-th. As for a
        # median of two ranks, that multiple confines the coefficients and guides the heuristics.
        factor = factors[0] * lead.least_multiple_of_kth
        if not (isinstance(lead.values.only_term, Sizes) and factor > 0):
            return None
        scenarios, statistic = Scenarios(lead.values, lead.k, lead.weights), Aggregate.KTH_SMALLEST
        is_simple = False
    else:
        return None
    if not scenarios.has_rows:
        return None
    penalty = objective.without(loss)
    # A constant stays in a penalty that would be negative without it.
    is_needed = penalty.without_constant().interval().lower[0] < 0 <= penalty.interval().lower[0]
    constant = 0.0 if is_needed else float(objective.constant[0])
    shifted = replace(problem, objective=objective - constant)
    penalty -= constant
    return ScenarioProblem(shifted, scenarios, statistic, penalty, factor, constant, is_simple)


def _ranked_by(term: Term | None) -> object:
    if isinstance(term, OrderStatistic):
        return term.values.only_term or term.values
    return term


def _ranks_of(terms: list[Term], factors: list[float]) -> list[KthSmallest]:
    """The terms as k-th smallests with positive factors, if all have one sign and like weights."""
    ranks = [term for term in terms if isinstance(term, KthSmallest)]
    if not ranks or len(ranks) < len(terms) or min(factors) < 0 < max(factors):
        return []
    if not all(np.array_equal(each.weights, ranks[0].weights) for each in ranks):  # type: ignore[arg-type]
        return []
    return ranks if factors[0] > 0 else [each.mirrored() for each in ranks]


def _in_constraint(problem: Problem) -> ScenarioProblem | None:
    found = {
        place: scenarios
        for place, each in enumerate(problem.constraints)
        if isinstance(each, Linear) and not each.equality
        if (scenarios := chance_constraint(each.body)) and scenarios.trims
    }
    if len(found) != 1 or not (scenarios := next(iter(found.values()))).has_rows:
        return None
    statistic = Aggregate.CHANCE_CONSTRAINT
    return ScenarioProblem(
        replace(problem), scenarios, statistic, problem.objective, stated_by=(*found,)
    )


def _in_indicators(problem: Problem) -> ScenarioProblem | None:
    """Binaries that each switch on some rows, and are otherwise only counted, in one place."""
    indicators = {i: c for i, c in enumerate(problem.constraints) if isinstance(c, Implication)}
    if not indicators or (switched := _switched_rows(list(indicators.values()))) is None:
        return None
    block, sign, values = switched
    bodies = dict(enumerate(each.body for each in problem.constraints)) | {-1: problem.objective}
    uses = {place: body for place, body in bodies.items() if block in body.variables()}
    if len(uses) != 1:
        return None
    [(place, total)] = uses.items()
    rest = total.without([block])
    if total.size != 1 or block in rest.variables():
        return None
    weights = -sign * total.terms[block].toarray()[0]
    rest += float(weights.sum()) * (sign < 0)
    scenarios = Scenarios(values, 0, None if np.all(weights == 1) else weights)
    if weights.min() <= 0 or not scenarios.has_rows or scenarios.power == 2:
        return None
    form = ScenarioProblem(
        replace(problem), scenarios, Aggregate.COUNT, rest, -1.0, stated_by=(*indicators,)
    )
    if place < 0:
        return form
    if rest.terms or not isinstance(count := problem.constraints[place], Linear) or count.equality:
        return None
    return replace(
        form,
        scenarios=replace(scenarios, k=float(rest.constant[0])),
        statistic=Aggregate.CHANCE_CONSTRAINT,
        penalty=problem.objective,
        stated_by=(*indicators, place),
    )


def _switched_rows(indicators: list[Implication]) -> tuple[Variable, int, Expression] | None:
    """The binaries, 1 if a 1 switches rows on or -1 if a 0 does, and the worst row of each."""
    switches = as_expression([each.switch for each in indicators])
    if len(switches.terms) != 1:
        return None
    [(block, matrix)] = switches.terms.items()
    sign = int(matrix.data[0])
    is_plain = np.all(np.diff(matrix.indptr) == 1) and np.all(matrix.data == sign)
    if not (isinstance(block, Variable) and is_plain and np.all(switches.constant == (sign < 0))):
        return None
    if len(np.unique(matrix.indices)) < block.size or np.any(block.upper - block.lower != 1):
        return None
    ranking = np.argsort(matrix.indices, kind="stable")
    rows = as_expression([each.body for each in indicators])[ranking]
    return block, sign, Expression.of(Largest(rows, matrix.indices[ranking].astype(np.intp)))
