"""Choose the restatement, the solver and the formulation, and lower the problem for them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from kthfit import limits
from kthfit.backend import Backend, Feature
from kthfit.deadline import Deadline
from kthfit.errors import InputError, NotApplicableError, UnsupportedError
from kthfit.lowering import Builder, Lowering, Rewrite, lower, rewritten
from kthfit.lowering.rewrite import lacks
from kthfit.model import Atom, Point, Problem
from kthfit.model.residuals import Residuals
from kthfit.prepare import GeneralModel, Restatement, Shape
from kthfit.registry import registry
from kthfit.solving.options import Options


@dataclass(frozen=True)
class Stage:
    """A problem that is lowered, and that the back end can take once it is rewritten."""

    restatement: Restatement
    lowered: Lowering
    backend: Backend
    rewrites: Sequence[Rewrite[Any]]

    def rewritten(self, points: Sequence[Point] = ()) -> tuple[Builder, list[Rewrite[Any]]]:
        return rewritten(self.lowered, self.backend.features, self.rewrites, points)


def shape_of(problem: Problem, deadline: Deadline) -> Shape:
    for term in problem.all_terms():
        if isinstance(term, Atom) and isinstance(term.values, Residuals):
            limits.FORMULATED_CELLS.check(term.values.design.size, "The model for a general solver")
    shapes = (recognise(problem) for recognise in registry().preparers)
    return next(filter(None, shapes), None) or GeneralModel(problem, deadline.share(0.5))


def stage(
    restatements: Iterable[Restatement], backends: Sequence[Backend], options: Options
) -> Stage:
    """The first combination that works. Among several solvers, one that needs no rewrite wins."""
    rewrites = list(registry().rewrites.parts.values()) if options.rewrites else []
    passes = [[], rewrites] if len(backends) > 1 else [rewrites]
    refusal: InputError = UnsupportedError("No MIP solver is installed. Run: pip install highspy")
    for restatement in restatements:
        lowerings: dict[str, Lowering | UnsupportedError] = {}
        for allowed, backend in product(passes, backends):
            refusals = []
            for name in [options.formulation] if options.formulation else backend.formulations:
                if name not in lowerings:
                    lowerings[name] = _lowered(restatement.problem, name)
                try:
                    return _checked(restatement, lowerings[name], backend, allowed, options)
                except NotApplicableError:
                    raise
                except UnsupportedError as error:
                    refusals.append(error)
            if backend is backends[0]:
                refusal = refusals[0]
    raise refusal


def _lowered(problem: Problem, formulation: str) -> Lowering | UnsupportedError:
    try:
        return lower(problem, registry().formulations[formulation])
    except UnsupportedError as error:
        return error


def _checked(
    restatement: Restatement,
    lowered: Lowering | UnsupportedError,
    backend: Backend,
    rewrites: Sequence[Rewrite[Any]],
    options: Options,
) -> Stage:
    if isinstance(lowered, UnsupportedError):
        raise lowered
    if options.formulation and not lowered.consulted:
        raise NotApplicableError(
            f"The formulation {options.formulation!r} does not apply: this problem has no order "
            "statistic for it to express. Leave the formulation out."
        )
    candidate = Stage(restatement, lowered, backend, rewrites)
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
