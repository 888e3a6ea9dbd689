"""Tables among comments and prose, and between blanks."""

import numpy as np
import pytest

import kthfit
from kthfit.files import read_table

ROWS = "".join(f"  {2000 + i}   {300 + 1.5 * i:.2f}   0.1{i}\n" for i in range(10))
PROSE = "# Yearly readings, made on the roof\n# Use them freely, but say where they are from\n#\n"
CERTIFIED = """\
Dataset Name:  Roof              (Roof.dat)
File Format:   ASCII
               Certified Values  (lines 11 to 16)
Description:   Readings, made on the roof, in 2000
Data:          1 Response Variable  (y = volume)
               10 Observations
Model:         y = b1*(1-exp[-b2*x])  +  e

        Start 1     Start 2           Parameter     Standard Deviation
  b1 =   500         250           2.3894212918E+02  2.7070075241E+00
  b2 =     0.0001      0.0005      5.5015643181E-04  7.2668688436E-06
     B0   -0.262   0.232

Residual Sum of Squares:                    1.2455138894E-01
Number of Observations:                            10

"""
TOPS = [
    "# year mean unc\n",
    PROSE + "year mean unc\n",
    PROSE + "# year mean unc\n",
    PROSE * 200 + "#year mean unc\n#\n",
    PROSE + "# Three more words\n# year mean unc\n# ---- ---- ---\n",
    PROSE + '# an "unclosed quotation\n# Columns: year mean unc\n',
    "#year mean unc\n#yr ppm ppm\n",
    "# year, mean, unc\n",
    "year mean unc\n# yr ppm ppm\n",
    "Readings made on the roof in 2000\n\nyear mean unc\n----------------\n",
    CERTIFIED + "Data:  year  mean  unc\n",
    *((PROSE + "# year mean unc\n").replace("#", mark) for mark in ("%", "//", "!", ";", "*")),
]


@pytest.mark.parametrize("top", TOPS, ids=range(len(TOPS)))
def test_comments_and_commented_names(read, ols, top):
    table = read(top + ROWS)
    assert table.shape == (10, 3)
    assert ols("mean ~ year", table).coef == pytest.approx([1.5])


@pytest.mark.parametrize("separator", [" ", ",", "\t", ";"])
def test_what_numpy_saves(tmp_path, separator):
    values = np.random.default_rng(0).normal(size=(5, 2))
    header = f"Some readings, of 2024\nx{separator}y"
    np.savetxt(tmp_path / "a", values, delimiter=separator, header=header, footer="the end")
    assert kthfit.read(tmp_path / "a").to_dict("list") == {"x": [*values.T[0]], "y": [*values.T[1]]}


def test_spaces_then_a_tab_and_a_quoted_name(read):
    text = "".join(f'{40 - i}.5   {2000 + i}.   {70 + i}\t"cart no {i}"\n' for i in range(9))
    assert read(text, header=0).shape == (9, 4)


@pytest.mark.parametrize(
    "text",
    [
        "a\tb\tc\n1\t\t2\t3\n4\t5\t6\n7\t8\t\t9\n",
        "a\tb\tc\n1\t\t2\t\t3\n4\t\t5\t\t6\n7\t\t8\t\t9\n",
        "a b c\n1\t2\t3\n4\t5\t6\n7\t8\t9\n",
        "a\tb\tc\n1 2 3\n4 5 6\n7 8 9\n",
        "a b\tc\n1 2\t3\n4 5\t6\n7 8\t9\n",
        "a\tb\tc\n1\t2\t3\n4 5\t6\n7\t8\t9\n",
        "a b c\n1,0 2,0 3,0\n4,0 5,0 6,0\n7,0 8,0 9,0\n",
        "a b c  \n1 2 3 \n# run 2\n4 5 6 # again\n\n7 8 9\n\nSource: a survey of 2024\n",
        "a,b,c\n1,2,3\n# 0,0,0\n4,5,6\n#remark\n7,8,9\n",
        "| a | b | c |\n|---|---|---|\n| 1 | 2 | 3 |\n| 4 | 5 | 6 |\n| 7 | 8 | 9 |\n",
    ],
)
def test_blanks_of_every_kind(read, text):
    assert read(text).to_dict("list") == {"a": [1, 4, 7], "b": [2, 5, 8], "c": [3, 6, 9]}


@pytest.mark.parametrize(
    "text",
    [
        "a  b  c\n1  2  3\n4     6\n7  8  9\n",
        "a b c\n1 2 3\n4  6\n7 8 9\n",
        "a\tb\tc\n1\t2\t3\n4\t\t6\n7\t8\t9\n",
        "a\tb\tc\n1\t\t3\n4\t\t6\n7\t\t9\n",
    ],
)
def test_an_empty_cell_keeps_its_place(read, text):
    assert read(text).fillna(0).iloc[1].tolist() == [4, 0, 6]


@pytest.mark.parametrize("row", ["4 6", "4 5 6 7", "4.0E+00-5.0E+00 6"])
def test_a_row_that_blanks_leave_in_doubt_is_refused(read, row):
    with pytest.raises(kthfit.InputError, match="Line 3 has"):
        read(f"a b c\n1 2 3\n{row}\n7 8 9\n1 1 2\n")


@pytest.mark.parametrize(
    "text",
    [
        "city x y\nNew York 1 2\nParis 3 4\nRome 5 7\n",
        "city       x  y\nNew York   1  2\nLe Mans    3  4\nSan Remo   5  7\n",
        "city\tx\ty\nNew York\t1\t2\nLe Mans\t3\t4\nSan Remo\t5\t7\n",
    ],
)
def test_a_name_may_hold_a_space(read, text):
    assert read(text).iloc[0].to_dict() == {"city": "New York", "x": 1, "y": 2}


@pytest.mark.parametrize("name", ["#", "# of cars", "% fat"])
def test_a_name_may_start_with_a_comment_mark(read, name):
    assert list(read(f"A title\n{name},y\n1,2\n3,5\n")) == [name, "y"]


@pytest.mark.parametrize(
    "firsts", [["#1", "#2", "#3"], ["a", "% of sales", "# of cars"], ["@al", "*bo", "a\n# b"]]
)
def test_a_row_may_start_with_a_comment_mark(read, firsts):
    quoted = [f'"{first}"' if "\n" in first else first for first in firsts]
    text = "name,y\n" + "".join(f"{first},{row}\n" for row, first in enumerate(quoted))
    assert read(text)["name"].tolist() == firsts


def test_no_row_is_taken_for_a_title(read):
    with pytest.raises(kthfit.InputError, match="header=0"):
        read(PROSE + ROWS)
    assert (
        len(read(PROSE + ROWS, header=0)) == len(read(PROSE + "# a b c\n" + ROWS, header=4)) == 10
    )
    with pytest.raises(kthfit.InputError, match="'oops'"):
        read("year mean unc\n1999 oops 0.1\n" + ROWS)
    assert len(read("year mean unc\nNA NA NA\n" + ROWS)) == 11


def test_a_last_column_may_be_mostly_empty(read):
    table = read("x  y  flag\n1  2\n3  4\n5  6  a\n7  8\n")
    assert table.count().to_dict() == {"x": 4, "y": 4, "flag": 1}


def test_one_column_under_a_commented_name(read):
    assert read("# y\n1\n2\n3\n").to_dict("list") == {"y": [1, 2, 3]}


def test_a_mark_for_a_missing_value_is_no_comment(read):
    assert read("x y\n* 2\n3 4\n* 5\n5 6\n", missing="*")["y"].tolist() == [2, 4, 5, 6]


def test_comments_are_counted_in_the_notes(saved):
    notes = read_table(saved(PROSE + "year mean unc\n" + ROWS)).notes
    assert notes == ("Skipped 3 lines of comments.",)
