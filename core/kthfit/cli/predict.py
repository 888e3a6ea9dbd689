"""`kthfit predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kthfit.cli import flags, groups, inputs
from kthfit.cli.flags import option, switch
from kthfit.cli.outputs import check_output
from kthfit.cli.terminal import print_json, say, show
from kthfit.errors import InputError
from kthfit.regression.data import Origin
from kthfit.regression.record import plain
from kthfit.regression.saving import load
from kthfit.runtime.atomic_files import replacing

if TYPE_CHECKING:
    from kthfit.tables.table import Table

_Saved = Annotated[Path, typer.Argument(metavar="FIT", help="A file from `kthfit fit --save`.")]
_Refit = Annotated[bool, switch("--refit", "Use the refit in place of the optimum.")]
_Interval = Annotated[
    str | None, option("--interval", "confidence|prediction", "Add the refit's interval.")
]
_Level = Annotated[float, option("--level", "L", "The interval's coverage (default 0.95).")]
_Sigma = Annotated[str | None, option("--sigma", "COLUMN", "The new rows' known errors.")]


@groups.taking(*groups.FILE)
def predict(
    context: typer.Context,
    saved: _Saved,
    source: flags.Source,
    refit: _Refit = False,
    interval: _Interval = None,
    level: _Level = 0.95,
    sigma: _Sigma = None,
    as_json: flags.Json = False,
    out: flags.Out = None,
) -> None:
    """Predict new rows from a saved fit."""
    from kthfit.files import writing

    if out:
        check_output(out, "--out", writing.WRITERS, [source, str(saved)])
    if sigma and not interval:
        raise InputError("--sigma needs --interval prediction.")
    fit = load(saved)
    table = _read_as_fitted(source, context.params, fit.data.origin)
    if out:
        writing.check_fits(table, out)
    if interval:
        found = fit.predict(table, interval=interval, level=level, sigma=sigma)
        columns = {str(name): column.to_numpy() for name, column in found.items()}
        if fit.refit.errors == "none":
            say(f"The intervals are empty, as the fit has no standard errors. {fit.refit.reason}")
    else:
        columns = {"fit": fit.predict(table, refit=refit)}

    if out:
        with replacing(out) as draft:
            writing.write_with(table, columns, draft)
    if as_json:
        print_json(plain(columns))
    elif not out:
        show(writing.csv_with(table, columns).removesuffix("\r\n").replace("\r\n", "\n"))


def _read_as_fitted(source: str, given: inputs.Flags, origin: Origin | None) -> "Table":
    """The new file, with the fitted file's notation. The encoding adds the order of dates."""
    if origin is None:
        return inputs.read(source, given)
    fitted = origin.encoding.notation
    known = {name: given[name] or getattr(fitted, name) for name in ("first_year", "durations")}
    known["missing"] = [*fitted.missing, *(given["missing"] or ())]
    return inputs.read(source, {**given, **known}, fitted.decimal)
