"""The flags that commands take singly. Those that come together are in `groups`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from kthfit.cli.pictures import PlotKind


def option(name: str, value: str, text: str) -> Any:
    return Option(name, metavar=value, help=text, show_default=False)


def switch(name: str, text: str) -> Any:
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


# The solve
Solver = Annotated[str | None, option("--solver", "S", "See `kthfit plugins`. By default, auto.")]
Formulation = Annotated[str | None, option("--formulation", "F", "See `kthfit plugins`.")]
Seed = Annotated[int | None, option("--seed", "N", "The random seed (default 0).")]
Verbose = Annotated[bool, switch("--verbose", "Log the solve on standard error.")]

# The output
Cutoff = Annotated[float, option("--cutoff", "C", "Flag residuals beyond C scales (default 2.5).")]
RequireOptimal = Annotated[bool, switch("--require-optimal", "Exit with 1 if there is no proof.")]
Json = Annotated[bool, switch("--json", "Print JSON.")]
Plot = Annotated[Path | None, option("--plot", "FILE", "Draw the fit: .png, .svg or .pdf.")]
Picture = Annotated[
    PlotKind | None,
    option("--plot-kind", "KIND", "overview (default), line, residuals, map, qq, path, h, region."),
]
Out = Annotated[
    Path | None,
    option("--out", "FILE", "Write the rows with their fits: .csv, .tsv, .xlsx or .parquet."),
]
Save = Annotated[Path | None, option("--save", "FILE", "Save the fit for `kthfit predict`: .json.")]
