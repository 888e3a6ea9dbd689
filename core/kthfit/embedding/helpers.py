"""Add an order statistic to a host model."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import count
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from kthfit._utils.deadline import Deadline
from kthfit.backend import Feature, Rows
from kthfit.embedding.entries import Entries
from kthfit.embedding.handle import Handle, Sense
from kthfit.embedding.host import Host
from kthfit.errors import InputError, MissingBoundError, UnsupportedError
from kthfit.lowering import Assembly, Builder, lower, rewritten
from kthfit.model import Expression, Problem, Variable, as_expression, functions
from kthfit.presolve import Tuning
from kthfit.presolve.strengthening import strengthened
from kthfit.registry import registry


class Choices(TypedDict, total=False):
    #: By default "bigm", which every solver takes.
    formulation: str
    #: By default "==". With ">=" or "<=" the variable only bounds the statistic, at half the cost.
    sense: Sense
    name: str
    #: By default True: each M is cut down by comparing the expressions within their bounds.
    strengthening: bool


class Helpers:
    """The three helpers of one host library."""

    def __init__(self, host_for: Callable[[Any, str], Host]) -> None:
        self._host_for = host_for

    def kth_smallest(
        self,
        model: Any,
        expressions: Iterable[Any],
        k: float,
        weights: ArrayLike | None = None,
        **choices: Unpack[Choices],
    ) -> Handle:
        """Add the k-th smallest of some expressions to your Pyomo, PuLP or python-mip model.

        Args:
            model: The model, which you go on to solve as usual.
            expressions: Linear expressions in its variables, whose bounds give each big-M.
            k: The rank, from 1.
            weights: How many times each expression counts.
            **choices: A `name`; a `formulation`, by default "bigm"; and a `sense`, by default "==".
                With ">=" or "<=" the new variable only bounds the statistic, at half the cost.
                With `strengthening=False` each M comes from one expression's range alone.

        Returns:
            A handle, whose `variable` stands for the statistic in your objective and constraints.

        Examples:
            >>> import kthfit_pyomo, pyomo.environ as pyo
            >>> model = pyo.ConcreteModel()
            >>> model.x = pyo.Var(range(3), bounds=(0, 9))
            >>> second = kthfit_pyomo.kth_smallest(model, model.x, 2).variable
        """
        statistic = partial(functions.kth_smallest, k=k, weights=weights)
        return self._add(model, expressions, statistic, "kth_smallest", **choices)

    def median(self, model: Any, expressions: Iterable[Any], **choices: Unpack[Choices]) -> Handle:
        """Add the median to the model. The arguments and the handle are those of `kth_smallest`.

        Examples:
            >>> import kthfit_pyomo, pyomo.environ as pyo
            >>> model = pyo.ConcreteModel()
            >>> model.x = pyo.Var(range(4), bounds=(0, 9))
            >>> model.cap = pyo.Constraint(expr=kthfit_pyomo.median(model, model.x).variable <= 5)
        """
        return self._add(model, expressions, functions.median, "median", **choices)

    def quantile(
        self,
        model: Any,
        expressions: Iterable[Any],
        q: float,
        weights: ArrayLike | None = None,
        **choices: Unpack[Choices],
    ) -> Handle:
        """Add the `q`-quantile, NumPy's `inverted_cdf`. The rest is as in `kth_smallest`.

        Examples:
            >>> import kthfit_pyomo, pyomo.environ as pyo
            >>> model = pyo.ConcreteModel()
            >>> model.x = pyo.Var(range(10), bounds=(0, 9))
            >>> risk = kthfit_pyomo.quantile(model, model.x, 0.9, sense=">=")
        """
        statistic = partial(functions.quantile, q=q, weights=weights)
        return self._add(model, expressions, statistic, "quantile", **choices)

    def _add(
        self,
        model: Any,
        expressions: Iterable[Any],
        statistic: Callable[[Expression], Expression],
        kind: str,
        formulation: str = "bigm",
        sense: Sense = "==",
        name: str | None = None,
        strengthening: bool = True,
    ) -> Handle:
        if sense not in ("==", ">=", "<="):
            raise InputError(f"sense must be '==', '>=' or '<=', not {sense!r}.")
        host = self._named_host(model, name, kind)
        # Iterating over a dictionary, or over one of Pyomo's indexed components, gives its keys.
        is_indexed = isinstance(expressions, Mapping) or hasattr(expressions, "index_set")
        listed = list(expressions.values() if is_indexed else expressions)  # type: ignore[attr-defined]
        entries = Entries.read(host, listed)
        value, tuning = statistic(entries.values), Tuning(strengthening=strengthening)
        result, lowered, rewrites = _lowered(host, entries, value, formulation, sense, tuning)
        variable = _copy_into(host, Assembly(lowered), entries, result)
        return Handle(variable, sense, formulation, rewrites, host, listed, statistic, entries)

    def _named_host(self, model: Any, name: str | None, kind: str) -> Host:
        if name is None:
            hosts = (self._host_for(model, f"{kind}_{number}") for number in count(1))
            return next(host for host in hosts if not host.is_taken())
        host = self._host_for(model, name)
        if host.is_taken():
            raise InputError(f"The model already has something named {name!r}.")
        return host


def _lowered(
    host: Host,
    entries: Entries,
    statistic: Expression,
    formulation: str,
    sense: Sense,
    tuning: Tuning,
) -> tuple[Variable, Builder, list[str]]:
    """A variable for the statistic, the lowered model that defines it, and the rewrites used."""
    result = Variable(host.name, *statistic.interval(), scale=statistic.unit())
    excess = Expression.of(result) - statistic
    tie = {"==": excess == 0, ">=": excess >= 0, "<=": excess <= 0}[sense]
    problem = Problem((entries.block, result), as_expression(0.0), (tie,))
    # This problem holds only the variables' bounds, which `verify` checks again.
    problem = strengthened(problem, tuning, Deadline()).problem
    lowering = lower(problem, registry().formulations[formulation])
    if Feature.FREE not in host.features:
        lowering.upper_bound(abs(entries.values))
    exact = [rewrite for rewrite in registry().rewrites.parts.values() if rewrite.exact]
    try:
        # The host's solver is not known yet, so an indicator becomes what all of them take.
        model, used = rewritten(lowering, host.features, [r for r in exact if not r.needs], ())
    except MissingBoundError:
        model, used = rewritten(lowering, host.features, exact, ())
    return result, model, [rewrite.name for rewrite in used]


def _copy_into(host: Host, assembly: Assembly, entries: Entries, result: Variable) -> Any:
    """Add the new columns and every row to the host, and return its variable for the statistic."""
    if assembly.lossy:
        raise UnsupportedError(
            "The coefficients differ too much in size for a solver. Rescale them."
        )
    program = assembly.program
    variable = host.add_variable(host.name, float(result.lower[0]), float(result.upper[0]), False)
    columns = [*entries.variables, variable]
    scales = np.concatenate([assembly.columns_of(block)[1] for block in (entries.block, result)])
    rates = np.append(1 / scales, np.ones(program.size - len(scales))).tolist()
    for column in range(len(columns), program.size):
        bounds = float(program.lower[column]), float(program.upper[column])
        columns.append(
            host.add_variable(f"{host.name}_{column}", *bounds, bool(program.integer[column]))
        )

    def add(rows: Rows, equality: bool) -> None:
        for terms, limit in rows:
            host.add_row([(columns[j], a * rates[j]) for j, a in terms], limit, equality)

    add(program.inequalities, equality=False)
    add(program.equalities, equality=True)
    for first, second in program.sos1:
        host.add_sos1(columns[first], columns[second])
    return variable
