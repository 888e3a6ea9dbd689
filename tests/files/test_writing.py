import csv
import uuid
import zipfile
from datetime import date, timedelta
from decimal import Decimal
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from typer.testing import CliRunner

import kthfit
from kthfit.cli import app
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
    assert header == "fitted;y;fitted.1;residual;outlier;kind;refit_fitted;refit_residual"
    assert first.startswith("1,5;2,5;2,5;0,0;")


def test_markup_in_text_never_becomes_a_formula(written):
    text = "<r><t>a</t></r></is><f>1+1</f><is><r><t>b</t></r>"
    path = written(
        f"{text},x,y\n" + "".join(f"{text},{x},{x % 3}\n" for x in range(6)), "out.xlsx", "y ~ x"
    )
    with zipfile.ZipFile(path) as archive:
        assert b"<f>" not in archive.read("xl/worksheets/sheet1.xml")
    assert {row[0].value for row in openpyxl.load_workbook(path).active.rows} == {text}


IDS = {
    "nullable": pa.array([None, *range(2**60, 2**60 + 5)]),
    "unsigned": pa.array(range(2**64 - 6, 2**64), pa.uint64()),
    "decimal": pa.array([Decimal(10**30 + i) for i in range(6)], pa.decimal128(38, 0)),
    "digits": pa.array([f"{i}E5" for i in range(6)]),
    "binary": pa.array([bytes([255, i]) for i in range(6)], pa.binary(2)),
    "real": pa.array([Decimal(f"0.{i}2345678901234567890") for i in range(6)]),
    "lists": pa.array([[2**60 + 1]] * 6),
    "took": pa.array([timedelta(hours=7 * i) for i in range(6)]),
    "day": pa.array([date(2024, 1, 1 + i) for i in range(6)]),
}


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_parquet_ids_pass_through(tmp_path, suffix):
    given = pa.table({**IDS, "y": np.arange(6.0)})
    parquet.write_table(given, tmp_path / "in")
    table, out = read_table(tmp_path / "in"), tmp_path / f"out{suffix}"
    fit = kthfit.fit("y ~ took", table, "ols")
    assert fit.coef == pytest.approx([24 / 7])
    write_rows(table, fit, out)
    if suffix == ".parquet":
        assert parquet.read_table(out).select(given.column_names).to_pydict() == given.to_pydict()
        assert parquet.read_schema(out).types[:6] == given.schema.types[:6]
        assert pd.read_parquet(out)["nullable"][2] == 2**60 + 1
        return
    load = pd.read_csv if suffix == ".csv" else partial(pd.read_excel, engine="openpyxl")
    row = load(out, dtype=str).iloc[2]
    assert row.iloc[:6].tolist() == [
        *map(str, (2**60 + 1, 2**64 - 4, 10**30 + 2, "2E5", "0xff02", "0.22345678901234567890"))
    ]


@pytest.mark.skipif(not hasattr(pa, "uuid"), reason="this Arrow has no such type")
def test_uuids_pass_through(tmp_path):
    ids = [uuid.UUID(int=2**127 + i) for i in range(4)]
    given = {"id": pa.array([each.bytes for each in ids], pa.uuid()), "y": [1, 2, 4, 8]}
    parquet.write_table(pa.table(given), tmp_path / "in")
    table = read_table(tmp_path / "in")
    for name in "out.csv", "out.parquet":
        write_rows(table, kthfit.fit("y ~ 1", table, "ols"), tmp_path / name)
    assert pd.read_csv(tmp_path / "out.csv")["id"].tolist() == list(map(str, ids))
    assert parquet.read_table(tmp_path / "out.parquet")["id"].to_pylist() == ids


def test_parquet_ids_come_out_as_they_went_in(tmp_path):
    ids, x = pd.array([None, *range(2**60, 2**60 + 9)], "Int64"), np.arange(1.0, 11)
    table = pd.DataFrame({"id": ids, "raw": [b"\xff\xfe"] * 10, "x": x, "y": np.sin(x)})
    table.to_parquet(tmp_path / "in.parquet", store_schema=False)
    for out in "out.csv", "out.parquet":
        words = [
            "fit",
            tmp_path / "in.parquet",
            "y ~ x",
            "--method",
            "ols",
            "--out",
            tmp_path / out,
        ]
        assert CliRunner().invoke(app, list(map(str, words))).exit_code == 0
    assert pd.read_parquet(tmp_path / "out.parquet", dtype_backend="pyarrow")["id"][2] == 2**60 + 1
    assert kthfit.read(tmp_path / "in.parquet")["id"][2] == 2**60 + 1
