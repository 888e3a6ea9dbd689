"""Column names in odd places and shapes get advice that works."""

import pandas as pd
import pytest

import kthfit
from kthfit.cli.wording import with_flags
from kthfit.files import read_table


def block(title, names, separator):
    rows = [
        [f"{200001 + i}", *(f"{i * i % 7 + j}.5" for j in range(len(names) - 1))] for i in range(12)
    ]
    return [title, *map(separator.join, [names, *rows]), ""]


@pytest.mark.parametrize("separator", [",", "   "])
@pytest.mark.parametrize("title", ["Number of firms", ""])
@pytest.mark.parametrize("names", ["month Food Cars", "month Oil Tin", "month Oil", "month A B C"])
def test_stacked_tables_are_named_as_the_cause(saved, ols, separator, title, names):
    first = block("Monthly returns", ["month", "Food", "Cars"], separator)
    path = saved("\n".join([*first, *block(title, names.split(), separator)]))
    for use in kthfit.read, lambda path: ols("Cars ~ Food", read_table(path)):
        with pytest.raises(kthfit.InputError, match="second table") as caught:
            use(path)
        assert "missing" not in str(caught.value)
        assert "17" in str(caught.value)
    assert list(kthfit.read(path, header=17)) == names.split()


def test_names_that_repeat_within_one_table_can_be_dropped(read):
    text = "x,y\n1,2\n2,5\n3,7\nPage two\nx,y\n4,8\n5,3\n"
    with pytest.raises(kthfit.InputError, match=r"drop_rows=\[3, 4\]") as caught:
        read(text)
    assert "--drop-row 4 --drop-row 5" in with_flags(str(caught.value))
    assert read(text, drop_rows=[3, 4]).y.tolist() == [2, 5, 7, 8, 3]


@pytest.mark.parametrize("row", ["?,?", "n.d.,n.d.", "?,4"])
def test_a_row_of_gaps_is_no_second_table(read, row):
    with pytest.raises(kthfit.InputError, match="missing="):
        read(f"x,y\n1,2\n2,5\n3,7\n{row}\n4,8\n5,3\n")


@pytest.mark.parametrize("between", [["              degC      mm"], ["  degC", " (mean)"]])
def test_names_above_a_short_row_of_units(read, between):
    top = ["Hill station", "Location: 120 metres above the sea", "   year  mm   tmax    rain"]
    rows = [f"   2001{m:4}{3 + 1.5 * m:7.1f}{40 + m * m % 11:8.1f}" for m in range(1, 13)]
    text, dropped = "\n".join(top + between + rows), [*range(len(between))]
    with pytest.raises(kthfit.InputError) as caught:
        read(text)
    assert f"header=3 and drop_rows={dropped}" in str(caught.value)
    assert read(text, header=3, drop_rows=dropped).tmax.tolist()[:2] == [4.5, 6]


def test_a_heading_that_wraps_in_its_cell_can_be_typed_on_one_line(tmp_path):
    columns = {"Lot size\n(sq ft)": [1, 2, 3, 5], "times \nsold": [1, 2, 1, 3], "y": [2, 4, 6, 10]}
    pd.DataFrame(columns).to_excel(tmp_path / "t.xlsx", index=False)
    table = kthfit.read(tmp_path / "t.xlsx")
    fit = kthfit.fit("y ~ `Lot size (sq ft)`", data=table, method="ols")
    assert fit.predict({"Lot size (sq ft)": [4]}) == pytest.approx([8])
    errors = {"Lot size (sq ft)": 1, "y": 2}
    weighted = kthfit.fit(data=table, method="ols", weights="times sold", orthogonal=errors)
    assert weighted.coef == pytest.approx([2])
    assert kthfit.scatter(table, columns=["Lot size (sq ft)"]).p == 1


@pytest.mark.parametrize("units", [",,degC,mm", "degC,mm"])
def test_a_short_row_of_units_between_commas_is_not_taken_for_missing_values(read, units):
    text = f"year,mm,tmax,rain\n{units}\n2001,1,4.5,41\n2001,2,6,44\n2001,3,7.5,49\n"
    with pytest.raises(kthfit.InputError, match=r"units, give drop_rows=\[0\]") as caught:
        read(text)
    assert "missing" not in str(caught.value)
    assert read(text, drop_rows=[0]).tmax.tolist() == [4.5, 6, 7.5]


def test_stacked_tables_on_a_sheet(tmp_path):
    table = pd.DataFrame({"x": [1, 2, 4, 9], "y": [3, 1, 7, 5]})
    with pd.ExcelWriter(tmp_path / "t.xlsx") as writer:
        table.to_excel(writer, index=False)
        (table * 30).add_prefix("big ").to_excel(writer, index=False, startrow=7)
    with pytest.raises(kthfit.InputError, match=r"Line 8 .* second table"):
        kthfit.read(tmp_path / "t.xlsx")
