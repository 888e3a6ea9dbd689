"""`kthfit scatter`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kthfit import cloud
from kthfit.cli import flags, groups, inputs
from kthfit.cli.flags import option
from kthfit.cli.outputs import check_output
from kthfit.cli.pictures import SUFFIXES, save_picture
from kthfit.cli.terminal import Exit, exit_for, print_json, say, show
from kthfit.cli.wording import with_flags
from kthfit.runtime.atomic_files import replacing

if TYPE_CHECKING:
    from kthfit.tables.table import Table

_Columns = Annotated[
    list[str] | None,
    typer.Argument(metavar="[COLUMNS]...", help="By default, every column of numbers."),
]
_Method = Annotated[str, option("--method", "M", "mcd (default) or mve.")]
_H = Annotated[str | None, option("--h", "H", "The rows to cover: a count or a fraction.")]
_TimeLimit = Annotated[
    float | None, option("--time-limit", "SECONDS", "Try this long for a proof.")
]
_Out = Annotated[Path | None, option("--out", "FILE", "Write the rows with their distances.")]
_Plot = Annotated[Path | None, option("--plot", "FILE", "Draw the first two columns' ellipse.")]


@groups.taking(*groups.FILE)
def scatter(
    context: typer.Context,
    source: flags.Source,
    columns: _Columns = None,
    method: _Method = "mcd",
    h: _H = None,
    time_limit: _TimeLimit = None,
    as_json: flags.Json = False,
    out: _Out = None,
    plot: _Plot = None,
    require_optimal: flags.RequireOptimal = False,
) -> None:
    """Estimate a robust centre and covariance, and flag the far rows."""
    from kthfit.cloud.summary import summarise, verdict
    from kthfit.files import writing

    if out:
        check_output(out, "--out", writing.WRITERS, [source])
    if plot:
        check_output(plot, "--plot", SUFFIXES, [source])
    table = inputs.read(source, context.params)
    if out:
        writing.check_fits(table, out)
    kept = None if h is None else inputs.number_or_text(h)
    found = cloud.scatter(table, method, columns=columns or None, h=kept, time_limit=time_limit)
    if as_json:
        print_json(found.record())
        if found.reason:
            say(verdict(found, with_flags))
    else:
        show(summarise(found, with_flags))
    status = exit_for(found, require_optimal)
    if status is Exit.ANSWER:
        _save(found, table, out, plot)
    elif out or plot:
        say("No file was written, since the run did not succeed.")
    raise typer.Exit(status)


def _save(found: cloud.Scatter, table: "Table", out: Path | None, plot: Path | None) -> None:
    """No file is replaced until both are ready."""
    from kthfit.files import writing

    with ExitStack() as drafts:
        if out:
            is_far = found.distances[found.data.rows] > found.limit
            added = {"distance": found.distances, "outlier": writing.flags_of(found.data, is_far)}
            writing.write_with(table, added, drafts.enter_context(replacing(out)))
        if plot:
            from kthfit.plots import tolerance_ellipse

            save_picture(tolerance_ellipse(found), drafts.enter_context(replacing(plot)))
