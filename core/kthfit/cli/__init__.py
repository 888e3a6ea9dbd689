"""The command line. Each command has its own module, and imports heavy libraries when it runs."""

import typer

from kthfit.cli.fit import fit
from kthfit.cli.plugins import plugins
from kthfit.cli.terminal import reporting_errors

app = typer.Typer(
    help="Robust regression with a proof of optimality. Try: kthfit fit stars",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (fit, plugins):
    app.command()(reporting_errors(command))


def main() -> None:
    app(prog_name="kthfit")
