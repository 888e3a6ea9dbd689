import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

import kthfit
from kthfit.files import read_table
from kthfit.files.writing import write_rows

TEXTS = ["=1+1", "+A1", "-A1", "@SUM(A1)", "{=A1}", "http://example.org", "Zoë", "a\rb"]


@pytest.fixture
def written(tmp_path):
    def write(text, name, formula=None):
        (tmp_path / "in.csv").write_bytes(text.encode())
        table = read_table(tmp_path / "in.csv")
        fit = kthfit.fit(formula, data=table)
        write_rows(table, fit, tmp_path / name)
        return tmp_path / name

    return write


def with_texts():
    return "=name,code,x,y\n" + "".join(
        f'"{text}",00{row},{-row},{row % 3}.5\n' for row, text in enumerate(TEXTS)
    )


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("out.csv", pd.read_csv),
        ("out.tsv", lambda path: pd.read_csv(path, sep="\t")),
        ("out.xlsx", lambda path: pd.read_excel(path, engine="openpyxl")),
        ("out.parquet", pd.read_parquet),
    ],
)
def test_every_row_comes_back_with_its_fit(written, name, load):
    out = load(written("x,y\n1,3\n2,5\n3,\n4,9\n5,50\n6,13\n7,15\n", name))
    assert out["x"].tolist() == [1, 2, 3, 4, 5, 6, 7]
    np.testing.assert_allclose(out["fitted"], [3, 5, np.nan, 9, 11, 13, 15])
    np.testing.assert_allclose(out["residual"], [0, 0, np.nan, 0, 39, 0, 0], atol=1e-12)
    assert out["outlier"].dropna().tolist() == [False, False, False, True, False, False]
    assert out["kind"][[2, 4]].tolist() == ["left out", "vertical outlier"]


def test_csv_holds_no_live_formula_and_keeps_numbers_and_codes(written):
    with written(with_texts(), "out.csv", "y ~ x").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header[0] == "'=name"
    assert [row[0] for row in rows] == [f"'{text}" for text in TEXTS[:4]] + TEXTS[4:]
    assert rows[1][1:3] == ["001", "-1"]


def test_xlsx_holds_text_as_text(written):
    header, *rows = openpyxl.load_workbook(written(with_texts(), "out.xlsx", "y ~ x")).active.rows
    assert [row[0].value for row in rows[:-1]] == TEXTS[:-1]
    assert {(row[0].data_type, row[0].hyperlink) for row in (header, *rows)} == {("s", None)}
    assert [cell.value for cell in rows[1][1:3]] == ["001", -1]


def test_the_dialect_is_kept_and_no_column_is_overwritten(written):
    path = written("fitted;y\n1,5;2,5\n2,5;3,5\n3,5;4,5\n4,5;5,5\n", "out.csv")
    header, first = path.read_text().splitlines()[:2]
    assert header == "fitted;y;fitted.1;residual;outlier;kind"
    assert first.startswith("1,5;2,5;2,5;0,0;")
