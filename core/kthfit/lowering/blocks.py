"""Small pieces that formulations and rewrites are composed from."""

import numpy as np

from kthfit.arrays import Indices
from kthfit.errors import NotApplicableError
from kthfit.lowering.builder import Builder
from kthfit.lowering.primitives import SOS1, Quadratic
from kthfit.model import Abs, Expression, Variable
from kthfit.model.completions import positive_part, where
from kthfit.structure import Scenarios


def sides(values: Expression) -> tuple[Expression, ...]:
    """Expressions whose largest is `values`: e and -e for abs(e), else just itself."""
    inner = values.argument_of(Abs)
    return (values,) if inner is None else (inner, -inner)


def rows_of(values: Expression) -> tuple[Expression, Indices] | None:
    """Affine rows and the entry that each belongs to, if every entry is the largest of its rows."""
    if values.is_affine:
        return values, np.arange(values.size)
    entries = Scenarios(values, values.size)
    return (entries.rows, entries.owners) if entries.power == 1 and entries.has_rows else None


def inside_absolute(values: Expression, formulation: str) -> Expression:
    """The e of abs(e), for a formulation that handles nothing else."""
    inner = values.argument_of(Abs)
    if inner is None or not inner.is_affine:
        names = ", ".join(repr(block.name) for block in values.variables())
        raise NotApplicableError(
            f"The formulation {formulation!r} only bounds absolute values from above, which this "
            f"statistic of {names} does not. Use 'bigm', 'indicator' or 'sos1'."
        )
    return inner


def bounded_absolute(builder: Builder, values: Expression) -> Expression:
    """A new z, with -z <= values <= z."""
    size = Expression.of(builder.auxiliary("size", abs(values)))
    builder.add(values <= size)
    builder.add(-values <= size)
    return size


def split(builder: Builder, values: Expression) -> tuple[Variable, Variable]:
    """Two non-negative blocks whose difference is `values`. Their sum is at least its size."""
    plus = builder.auxiliary("plus", positive_part(values))
    minus = builder.auxiliary("minus", positive_part(-values))
    builder.add(values == Expression.of(plus) - Expression.of(minus))
    return plus, minus


def square(builder: Builder, base: Variable) -> Variable:
    """A new q, with base**2 <= q."""
    squared = builder.auxiliary("square", Expression.of(base) ** 2)
    builder.add(Quadratic(base, base, Expression.of(squared)))
    return squared


def imply_by_big_m(builder: Builder, switch: Variable, *bodies: Expression) -> None:
    """body <= M (1 - switch)."""
    for body in bodies:
        builder.add(body <= builder.big_m(body) * (1 - Expression.of(switch)))


def imply_by_sos1(builder: Builder, switch: Variable, *bodies: Expression) -> None:
    """body <= slack, and at most one of the switch and the slack is non-zero."""
    # A body that is switched on may exceed zero by its rounding, and still has no slack.
    slack = builder.auxiliary("slack", where(1 - Expression.of(switch), positive_part(*bodies)))
    for body in bodies:
        builder.add(body <= Expression.of(slack))
    builder.add(SOS1(switch, slack))
