"""What was proven, in words, and how to ask for more."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from kthfit.solving.result import Reason, Status

if TYPE_CHECKING:
    from kthfit.regression.result import Fit

#: Respells the keywords in a sentence, as the command line does to speak of flags.
Spelling = Callable[[str], str]

_WHY = {
    Reason.TIME_LIMIT: "The time limit ran out. For more, allow longer, as with time_limit={more}.",
    Reason.WORK_LIMIT: "The solver stopped at its limit on work. To let it go on, give "
    "time_limit={more} or more seconds.",
    Reason.INTERRUPTED: "The run was interrupted. For more, run it again and let it finish.",
    Reason.HEURISTIC: "The heuristic does not try for a proof. To ask for one, give solver='auto' "
    "and time_limit={more}.",
    Reason.ASSUMED_BOUNDS: "The solver searched only within assumed bounds or a guessed big-M. "
    "For a proof, leave out big_m and proven_bounds=False, or try solver='scip' with "
    "formulation='indicator'.",
    Reason.NUMERICS: "The solver's claim did not pass the check, through rounding. Try another "
    "solver, or a wider gap such as gap=1e-4.",
    Reason.UNCONFIRMED: "The solver's claim was not confirmed, by its probes or by kthfit's own "
    "solvers. Try solver='auto', with time_limit={more} or more seconds.",
}


def verdict(fit: "Fit", spelling: Spelling) -> str:
    if fit.status is Status.INFEASIBLE:
        return "No coefficients meet the bounds and constraints. Relax or remove one of them."
    if fit.status is Status.UNBOUNDED:
        return "The objective has no least value. Add a bound or a constraint."
    if fit.status is Status.OPTIMAL:
        if fit.scale == 0 and fit.bound == 0:
            return "Proven optimal: the fit is exact on the rows that it keeps."
        return (
            "Proven optimal: no coefficients do better, to within a relative gap of "
            f"{max(fit.options['gap'], fit.gap or 0):.2g}."
        )
    assert fit.reason is not None
    if fit.reason is Reason.WORK_LIMIT and fit.options.get("node_limit"):
        advice = "The solver stopped at its node_limit."
    else:
        advice = _WHY[fit.reason]
    why = spelling(advice.format(more=max(60, round(10 * fit.seconds))))
    if not fit.has_answer:
        return f"No fit was found. {why}"
    known = (
        f"none can do better than {fit.bound:.7g}" if fit.bound > 0 else "a better one may exist"
    )
    return f"Not proven optimal: this is the best fit found, and {known}. {why}"
