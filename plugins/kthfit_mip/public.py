"""Any solver that python-mip knows, through `Model.optimize`."""

from dataclasses import replace

import mip

from kthfit.backend import Job, Outcome, Stop, unavailable
from kthfit.errors import InputError
from kthfit_mip.translation import STOPS, configure, load_library, translate, values_of


def run(job: Job) -> Outcome:
    try:
        load_library(job.solver)
    except (FileNotFoundError, ImportError):
        raise unavailable("python-mip", job.solver) from None
    if job.family == "highs":
        # python-mip loads a HiGHS of its own, which also keeps the thread count of its first run.
        mip.Model(solver_name=job.solver).solver._lib.Highs_resetGlobalScheduler(True)
    model = translate(job.program, job.solver)
    settings = job.start_clock()
    configure(model, settings)
    model.seed, model.threads = (settings.seed or 0) % 2**31, settings.threads or 0
    for name, value in settings.options.items():
        if not isinstance(getattr(mip.Model, name, None), property):
            raise InputError(f"python-mip's models have no option {name!r}.")
        setattr(model, name, value)
    limits = {"max_seconds": settings.time_limit, "max_nodes": settings.node_limit}
    status = model.optimize(**{name: value for name, value in limits.items() if value is not None})
    outcome = Outcome(STOPS.get(status.name, Stop.FAILED))
    if not model.num_solutions or outcome.stop.leaves_no_result:
        return outcome
    bound = model.objective_bound if job.program.integer.any() else None
    return replace(outcome, values=values_of(model, job.program), bound=bound)
