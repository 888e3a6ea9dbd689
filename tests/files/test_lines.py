"""A flagged row gives its line in the file, and never another row's line."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest

import kthfit
from kthfit.files import read_table

ROWS = [f"shop {x},{x},{2 * x + (x * x % 5) / 10 + 900 * (x == 9)}" for x in range(1, 15)]
TEXT = "\n".join(
    [
        *["Sales by shop", "", "# as audited", "name,x,y", *ROWS[:3], "", "# moved"],
        *['"shop\n4"' + ROWS[3].removeprefix("shop 4"), "closed,5,", *ROWS[5:], "Source: us", ""],
    ]
)
LINE = TEXT.split("\n").index(ROWS[8]) + 1


def flagged_lines(table, formula="y ~ x"):
    return kthfit.fit(formula, data=table, method="lad").record()["outlier_lines"]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("reader", [kthfit.read, read_table])
def test_prose_gaps_comments_and_quoted_breaks_are_counted(saved, reader, ending):
    fit = kthfit.fit("y ~ x", data=reader(saved(TEXT.replace("\n", ending))), method="lad")
    assert fit.record()["outlier_lines"] == [LINE]
    assert f"9 [shop 9] (line {LINE})" in re.sub(r"\s+", " ", str(fit.summary()))


@pytest.mark.parametrize("reader", [kthfit.read, read_table])
def test_subtotals_are_counted(saved, reader):
    lines = ["name,x,y"]
    for group in ROWS[:7], ROWS[7:]:
        sums = np.array([row.split(",")[1:] for row in group], float).sum(axis=0)
        lines += [*group, f"Subtotal,{sums[0]:g},{sums[1]:g}"]
    assert flagged_lines(reader(saved("\n".join(lines)))) == [lines.index(ROWS[8]) + 1]


def test_a_workbook_gives_its_own_row_number(read, tmp_path):
    read(TEXT).to_excel(tmp_path / "t.xlsx", index=False, startrow=4, startcol=2)
    assert flagged_lines(kthfit.read(tmp_path / "t.xlsx")) == [5 + 9]


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.sort_values("y", ascending=False),
        lambda t: t[t.x > 2][["x", "y"]],
        lambda t: t.assign(y=t.y / 1000, z=1).iloc[::-1],
    ],
)
def test_lines_follow_the_rows(read, change):
    assert flagged_lines(change(read(TEXT))) == [LINE]


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.sort_values("y", ignore_index=True),
        lambda t: t[t.x > 2].reset_index(drop=True),
        lambda t: t.sort_values("y", ignore_index=True).assign(x=np.arange(1.0, 15))[["x", "y"]],
        lambda t: t.set_axis(t.index + 1),
        lambda t: t.set_index("name"),
        lambda t: pd.concat([t.iloc[3:], t], ignore_index=True),
    ],
)
def test_an_index_that_no_longer_gives_positions_gives_no_lines(read, change):
    assert flagged_lines(change(read(TEXT))) is None


def test_rows_that_only_changed_columns_tell_apart_get_no_line(read):
    table = read("g,v\n" + "".join(f"{k // 5},{k % 5 + 90 * (k == 1)}\n" for k in range(10)))
    table = table.sort_values(["g", "v"], ignore_index=True).rename(columns={"v": "y"})
    assert flagged_lines(table, "y ~ g") == [None]


def test_the_rows_of_another_file_do_not_get_these_lines(read):
    first, second = read(TEXT), read("\n\n" + TEXT.replace("shop", "stall").replace(".", ".0"))
    assert flagged_lines(pd.concat([first[:5], second[5:]])) is None


def test_predictors_and_scatter_give_lines_too(read):
    table = read(TEXT).dropna()
    assert kthfit.fit(table[["x"]], table.y, "lad").record()["outlier_lines"] == [LINE]
    assert LINE in kthfit.scatter(table).record()["outlier_lines"]


def test_a_frame_that_was_read_is_stored_as_any_other(read, tmp_path):
    table = read(TEXT)
    table.to_parquet(tmp_path / "t.parquet")
    assert pd.read_parquet(tmp_path / "t.parquet").y.equals(table.y)
    assert b"kthfit.tables" not in pickle.dumps(table)
    assert flagged_lines(kthfit.read(tmp_path / "t.parquet")) is None
