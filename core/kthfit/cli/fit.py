"""`kthfit fit`."""

from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from kthfit.cli import flags, groups, inputs
from kthfit.cli.outputs import check_output
from kthfit.cli.pictures import SUFFIXES, PlotKind, check_picture, draw, save_picture
from kthfit.cli.solver_log import log_on_standard_error
from kthfit.cli.terminal import Exit, exit_for, print_json, say, show
from kthfit.cli.wording import with_flags
from kthfit.errors import InputError
from kthfit.regression import fitting
from kthfit.regression.result import Fit
from kthfit.regression.summary import summarise
from kthfit.regression.summary.verdict import verdict
from kthfit.runtime.atomic_files import replacing
from kthfit.solving.result import Status

if TYPE_CHECKING:
    from kthfit.tables.table import Table


@groups.taking(
    *groups.MODEL,
    *groups.ORTHOGONAL,
    *groups.SOLVING,
    *groups.LONG_PROOF,
    *groups.TUNING,
    *groups.FILE,
)
def fit(
    context: typer.Context,
    source: flags.Source,
    formula: flags.Formula = None,
    cutoff: flags.Cutoff = fitting.CUTOFF,
    as_json: flags.Json = False,
    out: flags.Out = None,
    save: flags.Save = None,
    plot: flags.Plot = None,
    plot_kind: flags.Picture = None,
    require_optimal: flags.RequireOptimal = False,
    solver: flags.Solver = None,
    formulation: flags.Formulation = None,
    seed: flags.Seed = None,
    verbose: flags.Verbose = False,
) -> None:
    """Fit a regression, and prove it optimal."""
    from kthfit.files import writing

    if out:
        check_output(out, "--out", writing.WRITERS, [source])
    if save:
        check_output(save, "--save", [".json"], [source])
    if plot:
        check_output(plot, "--plot", SUFFIXES, [source])
    elif plot_kind:
        raise InputError("--plot-kind needs a file to draw in. Add --plot FILE.")
    table, data = inputs.load(source, context.params)
    if out:
        writing.check_fits(table, out)
    keywords = inputs.model_keywords(context.params) | inputs.solve_keywords(context.params)
    check_picture(plot_kind, data, keywords)

    with log_on_standard_error() if verbose else nullcontext():
        found = fitting.fit(data, cutoff=cutoff, **keywords)
    _report(found, as_json)
    status = exit_for(found, require_optimal)
    if status is Exit.ANSWER:
        _save(found, table, out, save, plot, plot_kind, keywords)
    elif out or save or plot:
        say("No file was written, since the run did not succeed.")
    raise typer.Exit(status)


def _report(found: Fit, as_json: bool) -> None:
    if not as_json:
        show(summarise(found, with_flags))
        return
    print_json(found.record())
    if found.status is not Status.OPTIMAL:
        say(verdict(found, with_flags))


def _save(
    found: Fit,
    table: "Table",
    out: Path | None,
    save: Path | None,
    plot: Path | None,
    kind: PlotKind | None,
    keywords: dict[str, Any],
) -> None:
    """Write the rows, the fit and the picture. No file is replaced until all are ready."""
    from kthfit.files.writing import write_rows

    with ExitStack() as drafts:
        if out:
            write_rows(table, found, drafts.enter_context(replacing(out)))
        if save:
            found.save(drafts.enter_context(replacing(save)))
        if plot:
            with log_on_standard_error() if keywords["verbose"] else nullcontext():
                figure = draw(kind, found, keywords)
            save_picture(figure, drafts.enter_context(replacing(plot)))
