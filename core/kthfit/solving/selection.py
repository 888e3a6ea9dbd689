"""Choose the restatement, the solver and the formulation, and lower the problem for them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import Any

from kthfit._utils import limits
from kthfit.backend import Backend, Feature
from kthfit.errors import NotApplicableError, UnsupportedError
from kthfit.lowering import Assembly, Builder, Formulation, Lowering, Rewrite, lower, rewritten
from kthfit.lowering.cuts import add_cuts
from kthfit.lowering.rewrite import lacks
from kthfit.model import Atom, Point, Problem
from kthfit.model.residuals import Residuals
from kthfit.presolve import Restatement
from kthfit.registry import formulation_for, registry
from kthfit.runtime.deadline import Deadline
from kthfit.solving.context import Context
from kthfit.solving.options import Options
from kthfit.solving.trust import is_trusted

#: The name under which the time to lower a problem is accounted.
_FORMULATION = "formulation"


@dataclass(frozen=True)
class Selection:
    """A lowered problem, with a back end and the rewrites that let the back end take it."""

    restatement: Restatement
    lowered: Lowering
    backend: Backend
    rewrites: Sequence[Rewrite[Any]]

    def rewritten(self, points: Sequence[Point] = ()) -> tuple[Builder, list[Rewrite[Any]]]:
        return rewritten(self.lowered, self.backend.features, self.rewrites, points)

    def is_trusted(self, options: Options) -> bool:
        return is_trusted(Assembly(self.rewritten()[0], options.scaling), self.backend)


def check_size(problem: Problem) -> None:
    """Refuse a regression that is too large to be written out for a general solver."""
    for term in problem.all_terms():
        if isinstance(term, Atom) and isinstance(term.values, Residuals):
            limits.FORMULATED_CELLS.check(term.values.design.size, "The model for a general solver")


def select(
    context: Context,
    restatements: Iterable[Restatement],
    backends: Sequence[Backend],
    options: Options,
    start: Point | None,
    deadline: Deadline,
) -> Selection:
    """The problem lowered for the best of the back ends, with any cuts of its formulation."""
    chosen = _best(context, restatements, backends, options)
    if chosen.lowered.separators:
        feasible = [chosen.restatement.express(start)] if start else []
        with context.timing(_FORMULATION):
            add_cuts(chosen.lowered, lambda: chosen.rewritten()[0], feasible, deadline.share(0.25))
    return chosen


def _best(
    context: Context,
    restatements: Iterable[Restatement],
    backends: Sequence[Backend],
    options: Options,
) -> Selection:
    """The first combination that works, unless a later one has numbers that can be trusted."""
    refusals: list[UnsupportedError] = []
    for restatement in restatements:
        with context.timing(_FORMULATION):
            candidates = _candidates(restatement, backends, options, refusals)
            if first := next(candidates, None):
                is_open = options.big_m is None and (len(backends) > 1 or not options.formulation)
                trusted = (each for each in chain([first], candidates) if each.is_trusted(options))
                return next(trusted, first) if is_open else first
    raise refusals[-1] if refusals else UnsupportedError("No MIP solver is installed.")


def _candidates(
    restatement: Restatement,
    backends: Sequence[Backend],
    options: Options,
    refusals: list[UnsupportedError],
) -> Iterator[Selection]:
    """Each back end and formulation that can take the problem, those with no rewrite first.

    If the most preferred pair cannot take the problem, its error is added to `refusals`.
    """
    rewrites = list(registry().rewrites.parts.values()) if options.rewrites else []
    lowered = _once_each(restatement.problem)
    for allowed, backend in product([[], rewrites] if len(backends) > 1 else [rewrites], backends):
        names = [options.formulation] if options.formulation else _suited(restatement, backend)
        for name in names:
            try:
                yield _checked(restatement, lowered(name), backend, allowed, options)
            except NotApplicableError:
                raise
            except UnsupportedError as error:
                refusals += [error] * (backend is backends[0] and name == names[0])


def _suited(restatement: Restatement, backend: Backend) -> list[str]:
    known = registry().formulations
    return [name for name in backend.formulations if known[name].suits(restatement.problem)]


def _once_each(problem: Problem) -> Callable[[str | Formulation], Lowering | UnsupportedError]:
    """A function that lowers the problem once for each formulation, or returns the refusal.

    The results are kept by identity, since a formulation with parameters may not be hashable.
    """
    done: dict[int, Lowering | UnsupportedError] = {}

    def lowered(choice: str | Formulation) -> Lowering | UnsupportedError:
        formulation = formulation_for(choice)
        if id(formulation) not in done:
            try:
                done[id(formulation)] = lower(problem, formulation)
            except UnsupportedError as error:
                done[id(formulation)] = error
        return done[id(formulation)]

    return lowered


def _checked(
    restatement: Restatement,
    lowered: Lowering | UnsupportedError,
    backend: Backend,
    rewrites: Sequence[Rewrite[Any]],
    options: Options,
) -> Selection:
    """The selection of these parts. Raises `UnsupportedError` if they do not work together."""
    if isinstance(lowered, UnsupportedError):
        raise lowered
    if options.formulation and not lowered.consulted:
        raise NotApplicableError(
            f"The formulation {lowered.formulation.name!r} does not apply: this problem has no "
            "order statistic for it to express. Leave the formulation out."
        )
    candidate = Selection(restatement, lowered, backend, rewrites)
    model, _ = candidate.rewritten()
    has_free = any(block.lower.min() == -float("inf") for block in model.variables)
    if has_free and Feature.FREE not in backend.features and not rewrites:
        raise lacks(Feature.FREE, rewrites_allowed=False)
    if options.big_m is not None and not model.uses_big_m:
        raise UnsupportedError(
            f"big_m does not apply: {backend.name!r} runs this problem with no M. "
            "Leave it out, or use the formulation 'bigm' on a problem with an order statistic."
        )
    return candidate
