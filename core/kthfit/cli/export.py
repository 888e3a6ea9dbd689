"""`kthfit export`."""

from pathlib import Path
from typing import Annotated

import typer

from kthfit.cli import flags, groups, inputs
from kthfit.cli.outputs import check_output
from kthfit.cli.terminal import say, show
from kthfit.regression.formulating import formulate

Out = Annotated[
    Path | None, flags.option("--out", "FILE", "An .lp or .mps file. With none, print the model.")
]
Solver = Annotated[str | None, flags.option("--solver", "S", "Rewrite whatever this solver lacks.")]


@groups.taking(*groups.MODEL, *groups.TUNING, *groups.FILE)
def export(
    context: typer.Context,
    source: flags.Source,
    formula: flags.Formula = None,
    formulation: flags.Formulation = None,
    out: Out = None,
    solver: Solver = None,
    seed: flags.Seed = None,
) -> None:
    """Write a regression's model as an LP or MPS file."""
    if out:
        check_output(out, "--out", (".lp", ".mps"), [source])
    _, data = inputs.load(source, context.params)
    keywords = inputs.model_keywords(context.params) | inputs.solve_keywords(context.params)
    lowered = formulate(data, **keywords)
    if not out:
        show(lowered)
        return
    lowered.write(out)
    for step in lowered.steps:
        say(step)
