"""The exact search of a free fit, from a start to a proven optimum or whatever ends it sooner."""

import math
from dataclasses import dataclass, replace

import numpy as np

from kthfit.arrays import Floats
from kthfit.backend.base import Settings, Stop
from kthfit.concentration.kept_rows import is_exact, polish, refit
from kthfit.concentration.multistart import good_fit, on_ordinary_rows, quick_fit
from kthfit.runtime.deadline import Deadline
from kthfit.structure.trimmed_loss import TrimmedLoss
from kthfit_search import budget
from kthfit_search.checkpoint import Checkpoint
from kthfit_search.incumbent import FreeIncumbent
from kthfit_search.monitor import Monitor
from kthfit_search.panel import PanelIncumbent
from kthfit_search.proof import ProofRun


@dataclass(frozen=True)
class Found:
    """The best fit, and a lower bound on the loss of every fit, in the data's own units."""

    stop: Stop
    coefficients: Floats
    bound: float
    nodes: int
    forecast: float | None = None


@np.errstate(all="ignore")
def search(
    loss: TrimmedLoss, start: Floats, settings: Settings, checkpoint: Checkpoint | None = None
) -> Found:
    """Minimise an unweighted loss from any start. With no proof, try also without far rows."""
    deadline = Deadline(settings.time_limit)
    is_a_panel = budget.is_a_panel(loss)
    if checkpoint and checkpoint.state:
        is_a_panel = str(checkpoint.state.get("best/kind")).startswith("panel")
    is_hopeless = budget.is_panel_out_of_reach if is_a_panel else budget.is_out_of_reach
    allowed = math.inf
    if settings.budgeted:
        allowed = -1.0 if is_hopeless(loss) else budget.allowed(loss)
    found = _search_once(loss, start, settings, allowed, is_a_panel, checkpoint)
    if found.stop not in (Stop.FAILED, Stop.WORK_LIMIT):
        return found

    def again(rest: TrimmedLoss) -> Floats:
        quiet = replace(settings, time_limit=deadline.remaining, callback=None, checkpoint=None)
        return search(rest, good_fit(rest, settings.seed or 0, deadline), quiet).coefficients

    rivals = [found.coefficients, on_ordinary_rows(loss, again) if found.nodes else None]
    if found.stop is Stop.FAILED:  # a poor start may have led where floats cannot follow
        rivals.append(good_fit(loss, settings.seed or 0, deadline))
    best = min((fit for fit in rivals if fit is not None), key=loss.value)
    stop = Stop.OPTIMAL if is_exact(loss, best) else found.stop
    return replace(found, stop=stop, coefficients=best)


@np.errstate(all="ignore")
def search_early(loss: TrimmedLoss, settings: Settings) -> Found | None:
    """A search from a rough start, for about as much work as a good start would cost."""
    start = quick_fit(loss, settings.seed or 0)
    if start is None:
        return None
    found = _search_once(loss, start, settings, budget.WORK_OF_A_GOOD_START)
    return (
        replace(found, coefficients=polish(loss, start)) if found.coefficients is start else found
    )


def _search_once(
    loss: TrimmedLoss,
    start: Floats,
    settings: Settings,
    allowed: float,
    is_a_panel: bool = False,
    checkpoint: Checkpoint | None = None,
) -> Found:
    monitor = Monitor(settings, budget.work_on_free(loss, is_a_panel))
    if loss.h <= loss.p:
        start = refit(loss, np.zeros(loss.n))
    best = (PanelIncumbent if is_a_panel else FreeIncumbent)(loss, start, monitor)
    proof = ProofRun(best, settings, monitor, checkpoint)
    proof.run(allowed)
    fit, value = best.without_refit()
    if best.is_exact:
        return Found(Stop.OPTIMAL, fit, 0.0, monitor.nodes)
    bound = min(monitor.bound, value)
    return Found(proof.stop_at(value), fit, bound, monitor.nodes, monitor.forecast)
