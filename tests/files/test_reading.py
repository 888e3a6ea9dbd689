import datetime
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

import kthfit
from kthfit._utils import limits
from kthfit.files import read_table

CLEAN = """\
name,when,Größe,y
Zoë,2024-01-15,1234.5,3
Ann,2024-02-03,-2.25,4.5
Bo,2024-03-20,0.125,5
Cy,2024-04-01,7,-1.5
"""
EXPECTED = {
    "name": ["Zoë", "Ann", "Bo", "Cy"],
    "when": [datetime.datetime(2024, *day) for day in [(1, 15), (2, 3), (3, 20), (4, 1)]],
    "Größe": [1234.5, -2.25, 0.125, 7],
    "y": [3, 4.5, 5, -1.5],
}
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def with_dates(style):
    text = CLEAN
    for day in EXPECTED["when"]:
        text = text.replace(f"{day:%Y-%m-%d}", day.strftime(style))
    return text


VARIANTS = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "  "),
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1234,5", "1.234,5"),
    "thousands spaces": SEMICOLONS.replace("1234,5", "1\N{NO-BREAK SPACE}234,5"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "currency": CLEAN.replace("1234.5", "$1234.5").replace("-2.25", "($2.25)"),
    "per cent": CLEAN.replace("0.125", "12.5%"),
    "minus sign": CLEAN.replace("-2.25", "\N{MINUS SIGN}2.25"),
    "separator line": "sep=;\n" + SEMICOLONS,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "padding": CLEAN.replace(",", " , "),
    "title": "Survey of 2024, first part\n\n" + CLEAN,
    "details": "Exported,2024-05-01,,\nRows,4,,\n" + CLEAN,
    "group names": ",,Measured,\n" + CLEAN,
    "empty rows": CLEAN.replace("\nBo", "\n\n,,,\n  \nBo") + ",,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "offset": "\n" + "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "totals": CLEAN + "Total,,1239.375,11\n",
    "unlabelled totals": CLEAN + ",,1239.375,11\n",
    "statistics": CLEAN + "\nMean,,309.8,2.75\nSD,,616.4,2.96\nMax,,1234.5,5\n",
    "comments": "# one, two, three, four\n# by me\n" + CLEAN,
    "footnote": CLEAN + "\nSource: a survey\n",
    "day first": with_dates("%d/%m/%Y"),
    "month first": with_dates("%m/%d/%y"),
    "dotted dates": with_dates("%d.%m.%Y"),
    "month names": with_dates("%d %b %Y"),
    "times": with_dates("%Y-%m-%dT01:00:00+01:00"),
}


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


ROWS = [list(EXPECTED), *zip(*EXPECTED.values(), strict=True)]


@pytest.mark.parametrize("text", [CLEAN, *VARIANTS.values()], ids=["clean", *VARIANTS])
def test_variants_read_like_the_clean_file(saved, text):
    assert kthfit.read(saved(text)).to_dict("list") == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_encodings(saved, encoding):
    assert kthfit.read(saved(SEMICOLONS.encode(encoding))).to_dict("list") == EXPECTED


def test_short_utf8_is_not_mistaken_and_another_encoding_can_be_named(saved):
    text = "Рост,y\n1,2\n3,4\n"
    assert list(kthfit.read(saved(text))) == ["Рост", "y"]
    assert list(kthfit.read(saved(text.encode("cp1251")), encoding="cp1251")) == ["Рост", "y"]


def test_a_workbook_with_notes_and_a_title(saved):
    content = workbook(notes=[["About", "these data"]], data=[["A title"], [], *ROWS])
    assert kthfit.read(saved(content)).to_dict("list") == EXPECTED


def test_a_header_line_is_the_row_that_the_spreadsheet_shows(saved):
    content = workbook(data=[[], [], [2023, 2024], [1, 2.5], [3, 4]])
    assert kthfit.read(saved(content), header=3).to_dict("list") == {
        "2023": [1, 3],
        "2024": [2.5, 4],
    }


def test_true_numbers_beside_text_with_decimal_commas(saved):
    content = workbook(data=[["x", "y"], [1.234, "2,5"], [5.678, 1.125], [2, "3,75"]])
    assert kthfit.read(saved(content)).to_numpy().tolist() == [
        [1.234, 2.5],
        [5.678, 1.125],
        [2, 3.75],
    ]


def test_parquet(saved):
    assert kthfit.read(saved(pd.DataFrame(EXPECTED).to_parquet())).to_dict("list") == EXPECTED


@pytest.mark.parametrize("decimal", ".,")
def test_numbers_are_read_to_the_last_digit(saved, decimal):
    random = np.random.default_rng(0)
    values = (random.normal(size=2000) * 10.0 ** random.integers(-20, 20, 2000)).tolist()
    text = "x;y\n" + "".join(f"{value!r};1\n".replace(".", decimal) for value in values)
    assert kthfit.read(saved(text))["x"].tolist() == values


@pytest.mark.parametrize(
    ("content", "message", "option", "first_column"),
    [
        ("x;y\n1.234;1\n2.345;2\n", "decimal=','", {"decimal": ","}, [1234, 2345]),
        ('x,y\n"1,234",1\n"2,345",2\n', "decimal='.'", {"decimal": "."}, [1234, 2345]),
        ("1,2\n3,4\n", "header=0", {"header": 0}, [1, 3]),
        ("1,2\n3,4\nx,5\n6,7\n8,9\n", "header=0", None, None),
        ("x,y\nkg,m\n1,2\n3,4\n", r"drop_rows=\[0\]", {"drop_rows": [0]}, [1, 3]),
        ("y\n1,5\n2,5\n", "separator", {"separator": ";"}, [1.5, 2.5]),
        (
            "x,y\n01/02/2024,1\n03/04/2024,2\n",
            "dates='dmy'",
            {"dates": "dmy"},
            [datetime.datetime(2024, 2, 1), datetime.datetime(2024, 4, 3)],
        ),
        (
            workbook(a=ROWS, b=[["x"], [1], [2], [3], [4]]),
            "sheet='a'",
            {"sheet": "b"},
            [1, 2, 3, 4],
        ),
    ],
    ids=range(8),
)
def test_an_ambiguous_file_names_what_settles_it(saved, content, message, option, first_column):
    with pytest.raises(kthfit.InputError, match=message):
        kthfit.read(saved(content))
    if option:
        assert kthfit.read(saved(content), **option).iloc[:, 0].tolist() == first_column


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("0.125", "oops"), "Column 'Größe', row index 2, holds 'oops'"),
        (CLEAN.replace("0.125", '"0,125"'), "row index 2, holds '0,125', but the decimal mark"),
        (CLEAN.replace("2024-03-20", "2024-02-30"), "row index 2, .* not a date"),
        (with_dates("%d/%m/%Y").replace("20/03", "03/20"), "row index 2, .* not a date"),
        (CLEAN.replace("Bo", "Bo,Jr"), "Line 4 has 5 cells"),
        (CLEAN.replace("Ann", '"Ann'), "Line 3 cannot be read"),
        (",x,y\n0,oops,2\n1,3,4\n2,5,6\n", "row index 0, holds 'oops'"),
        ("", "is empty"),
        ("x,y\n", "no rows"),
        (b"PK\x03\x04broken", "cannot be read as a workbook"),
        (b"PAR1brokenPAR1", "cannot be read as Parquet"),
        (CLEAN.encode("utf-16-le"), "encoding='utf-16-le'"),
    ],
    ids=range(12),
)
def test_a_faulty_file_is_refused_with_the_place(saved, content, message):
    with pytest.raises(kthfit.InputError, match=message):
        kthfit.read(saved(content))


def test_a_word_can_be_declared_missing_and_na_can_be_a_level(saved):
    path = saved("region,x\nNA,1\nEU,?\nNA,3\nEU,4\n")
    assert kthfit.read(path, missing="?").isna().sum().tolist() == [0, 1]


@pytest.mark.parametrize(
    "content",
    ["x\n1\n-999.0\n", pd.DataFrame({"x": [1, -999]}).to_parquet()],
    ids=["csv", "parquet"],
)
def test_a_number_can_be_declared_missing(saved, content):
    assert kthfit.read(saved(content), missing="-999")["x"].isna().tolist() == [False, True]


def test_a_stray_word_in_an_unused_column_does_no_harm(saved):
    table = read_table(saved(CLEAN.replace("0.125", "oops")))
    assert (
        kthfit.fit("y ~ when", table, "ols").n == kthfit.fit("y ~ . - Größe", table, "ols").n == 4
    )


@pytest.mark.parametrize("first", ['""', "", "id"])
def test_row_numbers_are_labels(saved, first):
    table = read_table(saved(f"{first},x,y\n1,4,2\n2,1,3\n3,5,9\n4,2,2\n"))
    assert kthfit.fit(data=table, method="ols").names == ("Intercept", "x")


@pytest.mark.parametrize("separator", " \t;")
def test_row_names_as_r_writes_them(saved, separator):
    text = '"x" "y"\n"1" 4 2\n"2" 1 3\n"3" 5 9\n"4" 2 2\n'.replace(" ", separator)
    table = read_table(saved(text))
    assert table.column("x").tolist() == [4, 1, 5, 2]
    assert kthfit.fit(data=table, method="ols").names == ("Intercept", "x")


@pytest.mark.parametrize(
    ("firsts", "rows"),
    [("low low average average", 4), ("Al Bo Cy Max", 4), ("Al Bo Cy Max Total", 4)],
)
def test_a_level_or_a_name_is_no_row_of_totals(saved, firsts, rows):
    lines = (f"{first},{row},{row % 2}\n" for row, first in enumerate(firsts.split()))
    assert len(kthfit.read(saved("g,x,y\n" + "".join(lines)))) == rows


def test_a_mark_in_most_rows_does_not_make_numbers_a_factor(saved):
    path = saved("x,y\n" + "".join(f"{x},1\n<0.5,2\n<0.5,3\n" for x in (1.5, 2.5, 3.5, 4.5)))
    with pytest.raises(kthfit.InputError, match=r"row index 1, holds '<0\.5'"):
        kthfit.read(path)


def test_arguments_in_the_manner_of_pandas(saved):
    with pytest.raises(kthfit.InputError, match=r"no option 'sep'.*'separator'"):
        kthfit.read("stars", sep=";")
    with pytest.raises(kthfit.InputError, match="Give the path"):
        kthfit.read(io.StringIO(CLEAN))
    with pytest.raises(kthfit.InputError, match="Choose from 'data'"):
        kthfit.read(saved(workbook(data=ROWS)), sheet=0)
    assert kthfit.read(saved(CLEAN), drop_rows=1).index.tolist() == [0, 2, 3]


def test_repeated_names_are_told_apart(saved):
    assert list(kthfit.read(saved("x,x,x.1\n1,2,3\n"))) == ["x", "x.2", "x.1"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: "x\n" + "1\n" * (limits.ROWS.most + 1), "5,000,001 rows"),
        (lambda: "x," * limits.COLUMNS.most + "y\n" + "1," * 5000 + "1\n", "5,001 columns"),
        (lambda: ("x," * 999 + "y\n") + "1,2\n" * 60_000, "60,000,000 cells"),
    ],
    ids=["rows", "columns", "cells"],
)
def test_limits(saved, content, message):
    with pytest.raises(kthfit.InputError, match=message):
        kthfit.read(saved(content()))


def test_a_huge_file_is_refused_by_its_size(saved):
    path = saved("x,y\n")
    with path.open("r+b") as file:
        file.truncate(limits.BYTES.most + 1)
    with pytest.raises(kthfit.InputError, match="bytes, and the limit"):
        kthfit.read(path)
