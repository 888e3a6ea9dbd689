"""`kthfit fit`."""

import kthfit
from kthfit.cli import flags
from kthfit.cli.terminal import print_json
from kthfit.regression import datasets


def fit(
    source: flags.Source,
    method: flags.Method = "lms",
    solver: flags.Solver = None,
    formulation: flags.Formulation = None,
    time_limit: flags.TimeLimit = None,
    as_json: flags.Json = False,
) -> None:
    """Fit a regression, and prove it optimal."""
    import pandas as pd

    path = datasets.path_of(source) if source in datasets.CREDITS else source
    table = pd.read_csv(path, float_precision="round_trip")
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    found = kthfit.fit(X, y, method, solver=solver, formulation=formulation, time_limit=time_limit)
    keys = ("method", "n", "p", "h", "status", "reason", "objective", "bound", "coefficients")
    record = {key: getattr(found, key) for key in keys}
    if as_json:
        print_json(record)
    else:
        for key, value in record.items():
            print(key, f"{value:.7g}" if isinstance(value, float) else value)
