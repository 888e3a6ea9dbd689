"""Each flag, defined once for every command that takes it."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from kthfit.cli.pictures import PlotKind


def option(name: str, value: str, text: str) -> Any:
    return Option(name, metavar=value, help=text, show_default=False)


def _switch(name: str, text: str) -> Any:
    return Option(name, help=text)


# The data
Source = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A CSV, TSV, xlsx or Parquet file, - for standard input, or a bundled data set "
        "such as stars.",
    ),
]
Formula = Annotated[
    str | None,
    Argument(
        metavar="[FORMULA]",
        help="Such as 'y ~ log(x) + group'. By default, the last column on all the others.",
    ),
]
Weights = Annotated[str | None, option("--weights", "COLUMN", "How many times each row counts.")]
Separator = Annotated[str | None, option("--separator", "CHAR", "What separates cells, or 'tab'.")]
Decimal = Annotated[str | None, option("--decimal", ".|,", "The decimal mark.")]
Encoding = Annotated[str | None, option("--encoding", "NAME", "Such as utf-8 or cp1252.")]
Sheet = Annotated[str | None, option("--sheet", "NAME", "The sheet of a workbook.")]
Header = Annotated[int | None, option("--header", "LINE", "The line of column names; 0 for none.")]
Dates = Annotated[
    str | None, option("--dates", "dmy|mdy|ymd", "The order in dates like 01/02/2024.")
]
FirstYear = Annotated[
    int | None, option("--first-year", "YEAR", "The earliest that a two-digit year may mean.")
]
Durations = Annotated[
    str | None, option("--durations", "h:mm|m:ss", "The units in times like 12:30.")
]
Missing = Annotated[
    list[str] | None, option("--missing", "TEXT", "A cell that means 'missing'. Repeatable.")
]
DropRows = Annotated[
    list[int] | None, option("--drop-row", "ROW", "Leave out a data row, from 1. Repeatable.")
]

# The model
Method = Annotated[
    str,
    option(
        "--method", "M", "lms (default), lts, median-squares, lad, chebyshev, ols, ridge or lasso."
    ),
]
H = Annotated[
    str | None,
    option(
        "--h",
        "H",
        "The rows to keep: a count, a fraction such as 0.75, or a rule: max-breakdown (default), "
        "rousseeuw-leroy or half.",
    ),
]
NoIntercept = Annotated[bool, _switch("--no-intercept", "Fit through the origin.")]
Penalty = Annotated[str | None, option("--penalty", "l1|l2", "Penalise the slopes.")]
Alpha = Annotated[float | None, option("--alpha", "A", "The penalty's weight (default 1).")]
Budget = Annotated[float | None, option("--budget", "T", "Limit the penalty's sum instead.")]
MaxNonzero = Annotated[int | None, option("--max-nonzero", "K", "Use at most K slopes.")]

# The solve
Solver = Annotated[str | None, option("--solver", "S", "See `kthfit plugins`. By default, auto.")]
Formulation = Annotated[str | None, option("--formulation", "F", "See `kthfit plugins`.")]
TimeLimit = Annotated[
    float | None, option("--time-limit", "SECONDS", "Work this long, then report the best fit.")
]
Gap = Annotated[float | None, option("--gap", "G", "The relative gap to prove (default 1e-6).")]
Seed = Annotated[int | None, option("--seed", "N", "The random seed (default 0).")]
Threads = Annotated[int | None, option("--threads", "N", "The most threads to use.")]
BigM = Annotated[float | None, option("--big-m", "M", "Your own big-M, in place of proven ones.")]
NoWarmStart = Annotated[bool, _switch("--no-warm-start", "Give the solver no starting fit.")]
NoScaling = Annotated[bool, _switch("--no-scaling", "Give the solver the data unscaled.")]
NoProvenBounds = Annotated[bool, _switch("--no-proven-bounds", "Derive no coefficient bounds.")]
NoRewrites = Annotated[bool, _switch("--no-rewrites", "Refuse what the solver lacks.")]
SolverOptions = Annotated[
    list[str] | None,
    option("--solver-option", "NAME=VALUE", "One of the solver's own options. Repeatable."),
]
Verbose = Annotated[bool, _switch("--verbose", "Show the solver's log on standard error.")]

# The output
Cutoff = Annotated[float, option("--cutoff", "C", "Flag residuals beyond C scales (default 2.5).")]
RequireOptimal = Annotated[bool, _switch("--require-optimal", "Exit with 1 if there is no proof.")]
Json = Annotated[bool, _switch("--json", "Print JSON.")]
Plot = Annotated[Path | None, option("--plot", "FILE", "Draw the fit: .png, .svg or .pdf.")]
Picture = Annotated[
    PlotKind | None,
    option("--plot-kind", "KIND", "overview (default), line, residuals, map, qq, path or h."),
]
Out = Annotated[
    Path | None,
    option("--out", "FILE", "Write the rows with their fits: .csv, .tsv, .xlsx or .parquet."),
]
