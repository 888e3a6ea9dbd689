"""Run the solver: once, or where a rewrite only relaxes, until the gap closes."""

import math
from dataclasses import replace

import numpy as np

from kthfit.arrays import Floats
from kthfit.backend import Feature, Outcome, Program, Settings, Stop
from kthfit.deadline import Deadline
from kthfit.lowering import Assembly, Builder, Quadratic
from kthfit.lowering.assembly import COST_OF_UNIT
from kthfit.model import Expression, Point, as_expression
from kthfit.prepare import Shape
from kthfit.solving import floors, free_columns
from kthfit.solving.budget import NodeBudget
from kthfit.solving.options import Options
from kthfit.solving.result import Size
from kthfit.solving.staging import Stage
from kthfit.solving.standing import Standing

_MOST_ROUNDS = 200
#: The loop gives up after this many rounds in a row that leave the gap as it was.
_MOST_IDLE_ROUNDS = 8
#: A point this far below the start makes it pay to prepare the problem again.
_OUTDATED = 0.1
#: A value past this may have been held back only by the solver's own infinity.
_FARTHEST = 1e17


class Rounds:
    """The solver's runs on one staged problem. Each gives a point to evaluate and a bound."""

    def __init__(
        self, standing: Standing, shape: Shape, stage: Stage, options: Options, deadline: Deadline
    ) -> None:
        self._standing, self._shape, self._stage = standing, shape, stage
        self._options, self._deadline, self._run = options, deadline, standing.run
        self._run.solver = stage.backend.name
        self._run.formulation = stage.lowered.formulation.name if stage.lowered.consulted else None
        #: Where a relaxation must be tight.
        self._points: list[Point] = []
        #: The best bound on the staged problem, whether or not that rests on a guess.
        self._bound = -math.inf
        self._budget = NodeBudget()
        #: Whether the last program left out a number that may be all that bounds it.
        self._is_lossy = False

    def run(self, start: Point | None) -> None:
        if start is not None and self._options.warm_start:
            self._points.append(self._lowered_point(start))
        idle, least_gap = 0, math.inf
        for count in range(_MOST_ROUNDS):
            model, rewrites = self._stage.rewritten(self._points)
            self._run.rewrites = [rewrite.name for rewrite in rewrites]
            self._run.assumed = self._stage.restatement.assumed or model.assumed
            is_exact = all(rewrite.exact for rewrite in rewrites)
            self._solve(model)
            if self._run.stop is Stop.INFEASIBLE_OR_UNBOUNDED:
                if self._settle_unbounded(is_exact) or count > 6:
                    return
                self._widen(32.0 ** (count + 1))
                continue
            gap = self._standing.objective - self._bound
            idle, least_gap = (
                (0, gap) if gap < least_gap or math.isinf(gap) else (idle + 1, least_gap)
            )
            is_closed = (
                gap <= self._options.attainable_gap * abs(self._standing.objective) < math.inf
            )
            is_over = is_closed or self._standing.is_proven or idle > _MOST_IDLE_ROUNDS
            is_outdated = (
                self._standing.objective
                < _OUTDATED * self._stage.restatement.problem.ceiling
                < math.inf
            )
            if is_exact or is_over or is_outdated or self._run.stop is not Stop.OPTIMAL:
                return

    def _solve(self, model: Builder) -> None:
        assembly = Assembly(model, self._options.scaling)
        program = assembly.program
        if self._options.warm_start and self._standing.point is not None:
            start = assembly.write(self._stage.restatement.express(self._standing.point))
            program = replace(program, start=start)
        outcome = self._call(program)
        run = self._run
        run.stop, run.size = outcome.stop, _size_of(program)
        run.nodes = outcome.nodes if run.nodes is None else run.nodes + (outcome.nodes or 0)
        cost = outcome.bound
        if outcome.values is not None:
            claimed = float(program.cost @ outcome.values)
            run.claimed = self._stage.lowered.map_back(assembly.objective_for(claimed))
            self._take_point(assembly.read(outcome.values))
            if cost is None and outcome.stop is Stop.OPTIMAL:
                cost = claimed - self._options.attainable_gap / 10 * abs(claimed)
        if outcome.stop is Stop.INFEASIBLE:
            cost = math.inf
        self._is_lossy = assembly.lossy or assembly.loosened
        if cost is not None and self._trusts(assembly) and not _is_far(program, outcome):
            self._take_bound(assembly, cost, outcome.values)

    def _trusts(self, assembly: Assembly) -> bool:
        is_moderate = assembly.largest_coefficient <= self._stage.backend.largest_trusted
        return is_moderate and not assembly.lossy

    def _call(self, program: Program) -> Outcome:
        if floors.needs_one(program, self._deadline.remaining):
            return floors.solve_above_one(self._call_once, program)
        return self._call_once(program)

    def _call_once(self, program: Program) -> Outcome:
        settings = self._options.settings(self._deadline)
        if self._deadline.passed:
            return Outcome(Stop.TIME_LIMIT)
        if settings.budgeted and self._shape.has_heuristic and program.integer.any():
            settings = replace(settings, node_limit=self._budget.nodes_for(program))
        if settings.node_limit == 0:
            return Outcome(Stop.WORK_LIMIT)
        outcome = self._call_with(program, settings)
        self._budget.spend(program, outcome.nodes or 0)
        return outcome

    def _call_with(self, program: Program, settings: Settings) -> Outcome:
        backend = self._stage.backend
        if Feature.FREE in backend.features or not free_columns.has_any(program):
            return backend.solve(program, settings)
        self._run.rewrites = [*dict.fromkeys([*self._run.rewrites, free_columns.NAME])]
        return free_columns.solve_without(backend, program, settings)

    def _take_point(self, solved: Point) -> None:
        restatement = self._stage.restatement
        point = restatement.restore(
            {block: solved[block] for block in restatement.problem.variables}
        )
        self._standing.offer(point)
        polished = self._shape.polish(point)
        self._standing.offer(polished, preferred=True)
        self._points += [solved, self._lowered_point(polished)]

    def _take_bound(self, assembly: Assembly, cost: float, values: Floats | None = None) -> None:
        """Lower the solver's bound by what its tolerances could have added."""
        standing, unit = self._standing, assembly.unit
        share = min(1e-8, self._options.attainable_gap / 10)
        cost = min(cost * (1 - share), cost * (1 + share)) - self._stage.backend.resolution
        bound = assembly.objective_for(cost) - (
            assembly.overlooked(values) if cost < math.inf else 0
        )
        negligible = self._shape.negligible
        slack = min(1e-8 * unit, 1e5 * negligible)
        is_zero = abs(standing.objective) <= negligible and bound >= -slack
        if abs(bound) < 1e-5 * unit:
            bound -= 1e-7 * unit
        self._bound = max(self._bound, self._stage.lowered.map_back(bound))
        if not self._run.assumed:
            standing.prove(self._bound)
            standing.exact = is_zero and not standing.is_refuted

    def _lowered_point(self, point: Point) -> Point:
        return self._stage.lowered.complete(self._stage.restatement.express(point))

    def _settle_unbounded(self, is_exact: bool) -> bool:
        """Tell infeasible from unbounded. An unbounded relaxation alone settles nothing."""
        standing = self._standing
        if standing.point is None and not self._find_any_point():
            return True
        assert standing.point is not None
        if standing.bound > -math.inf or self._is_lossy:
            return is_exact
        if not is_exact:
            # With each square's base held at a feasible point, the relaxation is exact.
            anchor = self._lowered_point(standing.point)
            model, _ = self._stage.rewritten([anchor])
            for constraint in self._stage.lowered.constraints:
                if isinstance(constraint, Quadratic):
                    model.constraints.append(
                        Expression.of(constraint.left) == anchor[constraint.left]
                    )
            if self._call(Assembly(model).program).stop is not Stop.INFEASIBLE_OR_UNBOUNDED:
                return False
        standing.unbounded = True
        return True

    def _find_any_point(self) -> bool:
        for _ in range(_MOST_ROUNDS):
            model, rewrites = self._stage.rewritten(self._points)
            model.objective = as_expression(0.0)
            assembly = Assembly(model, self._options.scaling)
            outcome = self._call(assembly.program)
            if outcome.values is None:
                self._run.stop = outcome.stop
                is_empty = outcome.stop in (Stop.INFEASIBLE, Stop.INFEASIBLE_OR_UNBOUNDED)
                if is_empty and self._trusts(assembly):
                    self._take_bound(assembly, math.inf)
                break
            self._take_point(assembly.read(outcome.values))
            if self._standing.point is not None or all(rewrite.exact for rewrite in rewrites):
                break
        return self._standing.point is not None

    def _widen(self, reach: float) -> None:
        """Make the relaxation tight far out on both sides, where it was open."""
        blocks = self._stage.lowered.variables
        for sign in (1, -1):
            self._points.append(
                {b: np.clip(sign * reach * b.unit(), b.lower, b.upper) for b in blocks}
            )


def _is_far(program: Program, outcome: Outcome) -> bool:
    """Whether a value, or a square that the bound implies, nears the solver's own infinity."""
    if outcome.values is not None and np.abs(outcome.values).max() > _FARTHEST:
        return True
    if not len(program.quadratics) or outcome.bound is None:
        return False
    return bool(program.cost[-1] - outcome.bound > COST_OF_UNIT * math.sqrt(_FARTHEST))


def _size_of(program: Program) -> Size:
    blocks = program.inequalities, program.equalities, program.indicators, program.quadratics
    rows = sum(map(len, blocks)) + len(program.sos1)
    return Size(program.size - 1, int(program.integer.sum()), rows)
