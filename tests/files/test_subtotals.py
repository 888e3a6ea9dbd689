import numpy as np
import pandas as pd
import pytest

from kthfit.files.subtotals import subtotals_of
from kthfit.tables.cells import TEXT

A, B = "A,1,2.1\nA,2,3.9\nA,3,6.2\nA,4,8\n", "B,5,9.8\nB,6,12.1\nB,7,14\nB,8,16.3\n"


def test_subtotals_are_not_data(read, ols):
    text = f"g,x,y\n{A}A Total,10,20.2\n{B}B Total,26,52.2\nGrand Total,36,72.4\n"
    assert ols("y ~ x", read(text)).n == 8


@pytest.mark.parametrize(
    "label", ["Total", "Subtotal", "Total for {}", "{} Ergebnis", "Sum of {}", "", "{}", "小计"]
)
@pytest.mark.parametrize("grand", ["", "Total,36,72.4\n", ",36,72.4\n"])
def test_spellings(read, label, grand):
    text = f"g,x,y\n{A}{label.format('A')},10,20.2\n{B}{label.format('B')},26,52.2\n{grand}"
    assert read(text)["x"].tolist() == [1, 2, 3, 4, 5, 6, 7, 8]


@pytest.mark.parametrize(
    "rows",
    [
        f"Total,36,72.4\n{A}{B}",
        f"Total A,10,20.2\n{A}Total B,26,52.2\n{B}",
        f"All,10,20.2\n{A}All,26,52.2\n{B}",
        f"{A}Average,2.5,5.05\n{B}Average,6.5,13.05\n",
        f"{A}Total,10,20.3\n{B}Total,26,52.1\n",
        f"{A}Total,10,5\n{B}Total,26,13\n",
        f"{A}Total,10,\n{B}Total,26,\n",
        f"{A}Total,10,20.2\n{B}",
    ],
    ids=["top", "above", "all", "means", "rounded", "rates", "one column", "one group"],
)
def test_placings(read, rows):
    assert read("g,x,y\n" + rows)["x"].tolist() == [1, 2, 3, 4, 5, 6, 7, 8]


@pytest.mark.parametrize(
    "rows",
    [
        f"{A}Total,9,18.5\n{B}",
        f"{A}Total Energies,10,3000\n{B}",
        f"{A}{B}Total Energies,9,18\n",
        f"{A}A Total,3,5\n{B}",
        f"{A},9,18\n{B},3,1\n",
        "BP,1,2\nEni,2,4\nTotal,3,6\nBP,4,8\nEni,5,10\nTotal,6,12\n",
        "BP,1,3\nEni,2,5\nTotal,3,7\n" * 3,
        "low,1,2\naverage,2,4.5\nhigh,3,6\n" * 3,
        "Fat,1,2\nFat total,3,9\nSalt,2,2\nSalt total,5,1\n" * 2,
    ],
)
def test_real_rows_are_kept(read, rows):
    assert len(read("g,x,y\n" + rows)) == rows.count("\n")


def test_a_firm_called_total_in_the_last_row(read):
    assert len(read("firm,land,y\nBP,UK,3\nEngie,FR,4\nShell,UK,9\nTotal,FR,5\n")) == 4


def test_small_counts_with_gaps_do_not_add_up_by_chance():
    random = np.random.default_rng(0)
    for _ in range(30):
        cells = pd.DataFrame(random.poisson(1, (random.integers(6, 30), 3)), dtype=TEXT)
        cells.insert(
            0, "g", random.choice(["a", "b", "", "Total"], len(cells), p=[0.4, 0.4, 0.1, 0.1])
        )
        assert not subtotals_of(cells.astype(TEXT), ".")
