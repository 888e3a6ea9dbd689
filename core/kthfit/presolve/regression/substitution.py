"""The change of variables to a frame, applied to the whole problem."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kthfit.arrays import Floats, Indices
from kthfit.model import Expression, Linear, Problem, Term, Variable
from kthfit.numerics import factoring
from kthfit.runtime import costs
from kthfit.runtime.deadline import keep_time
from kthfit.structure import Regression
from kthfit.structure.frames import Frame

#: Squares are compressed by QR only up to this entry of the frame's design. A larger entry would
#: swamp the other rows.
_WIDEST_COMPRESSED = 1e4
#: An entry of the frame's design below this size changes the objective far less than a bound's
#: margin.
_DUST = 1e-10


def substituted(
    form: Regression, frame: Frame, columns: Indices, u: Variable
) -> tuple[Problem, dict[Term, Expression]]:
    """The whole problem in the variables u, and the expression that replaces each old term."""
    keep_time(costs.substitution(frame.loss.design.size))
    step = frame.unit * Expression.of(u)
    placing = np.eye(form.design.shape[1])[:, columns]
    coefficients = placing @ frame.origin + (placing @ frame.transform) @ step
    design = frame.scaled.design if form.trims else _without_dust(frame.scaled.design)
    residuals = frame.unit * frame.scaled.response - design @ step

    replacements: dict[Term, Expression] = {
        form.sizes: Expression.of(replace(form.sizes, values=residuals))
    }
    for block, entries in form.point(np.arange(coefficients.size, dtype=np.float64)).items():
        replacements[block] = coefficients[entries.astype(np.intp)]
    problem = form.problem.substitute((u,), replacements)
    constraints = (*problem.constraints, *_bounds_on(coefficients, *form.bounds))
    problem = replace(problem, constraints=constraints)

    if form.sizes in form.problem.objective.terms and form.summed and form.power == 2:
        shares = np.ones(form.sizes.size) if form.weights is None else form.weights
        squares = _compressed(frame, step, shares)
        if squares is not None:
            objective = squares * form.factor + form.penalty.substitute(replacements)
            problem = replace(problem, objective=objective)
    return problem, replacements


def _without_dust(design: Floats) -> Floats:
    """The design, with exact zeros where centring left only a trace of rounding.

    On an unbounded u, such a trace would void every bound. Zeroing it is safe only if every row
    counts: a column's ordinary entries then keep its u too small for the trace to matter.
    """
    sizes = np.abs(design)
    is_ordinary = sizes.max(axis=0, initial=0) > 0.1
    return np.where((sizes < _DUST) & is_ordinary, 0.0, design)


def _bounds_on(coefficients: Expression, lower: Floats, upper: Floats) -> Iterator[Linear]:
    for sign, limits in (-1, lower), (1, upper):
        if (finite := np.isfinite(limits)).any():
            yield Linear((coefficients[finite] - limits[finite]) * sign)


def _compressed(frame: Frame, step: Expression, shares: Floats) -> Expression | None:
    """The sum of many squares as a sum of p + 1 squares, by QR, or None if that is no better."""
    rows, roots = shares > 0, np.sqrt(shares[shares > 0])
    design = frame.scaled.design[rows]
    if len(design) <= step.size + 1 or np.abs(design).max() > _WIDEST_COMPRESSED:
        return None
    table = np.column_stack([design, frame.unit * frame.scaled.response[rows]]) * roots[:, None]
    # Scaled to a mean square, so that each of the new residuals is again about one unit.
    triangle = factoring.triangle(table) / np.linalg.norm(roots)
    # Dependent columns leave rows of rounding noise, which would be scaled up as if they mattered.
    slopes = triangle[:, :-1]
    slopes[np.abs(slopes).max(axis=1) <= 1e-14 * np.abs(slopes).max()] = 0
    residuals: Expression = step @ _without_dust(triangle[:-1, :-1]).T - triangle[:-1, -1]
    return ((residuals**2).sum() + float(triangle[-1, -1] ** 2)) * float(roots @ roots)
