"""The numbers, dates and levels in a file reach the fit as they were meant."""

import pandas as pd
import pytest

import kthfit


def test_fortran_exponents(read, ols):
    table = read("x y\n" + "".join(f"{i % 4 + 1}.0D+00 {2 * (i % 4 + 1)}.5\n" for i in range(20)))
    assert ols("y ~ x", table).coef == pytest.approx([2])


def test_thousands_with_points_between_tabs(read, ols):
    text = "x\ty\n400\t800 €\n950\t1.900 €\n1.200\t2.400 €\n2.500\t5.000 €\n300\t600 €\n"
    with pytest.raises(kthfit.InputError, match="decimal=','"):
        read(text)
    assert ols("y ~ x", read(text, decimal=",")).coef == pytest.approx([2])
    assert read("x\ty\n1.200\t1\n2.500\t2\n")["x"].tolist() == [1.2, 2.5]


def test_amounts_are_not_row_labels(read):
    table = read("x,z,y\n" + "".join(f"R$ {100 * i},{i % 2},{200 * i}\n" for i in range(1, 9)))
    assert kthfit.fit(data=table, method="ols").coefficients.get("x") == pytest.approx(2)


def test_long_whole_numbers_keep_every_digit(read):
    assert read(f"id,y\n{2**60 + 1},1\n,2\n{2**63 + 1},3\n")["id"][[0, 2]].tolist() == [
        2**60 + 1,
        2**63 + 1,
    ]


def test_two_digit_years_do_not_split_a_series(read, ols):
    fit = ols("y ~ day", read("day,y\n" + "".join(f"15/03/{y},{y}\n" for y in range(60, 96, 2))))
    assert fit.coef * 365.25 == pytest.approx([1], rel=1e-3)
    assert fit.predict({"day": ["15/03/60"]}) == pytest.approx([60], abs=0.01)


@pytest.mark.parametrize(("zone", "hour"), [("UTC", 10), ("GMT+0100", 9)])
def test_time_zones(read, zone, hour):
    table = read(
        "at,y\n" + "".join(f"2024-01-{day} 10:00:00 {zone},{day}\n" for day in range(13, 20))
    )
    assert pd.to_datetime(table["at"], utc=True).iloc[0].hour == hour


def test_levels_that_differ_only_in_case_are_pointed_out(read, ols):
    """Not merged, since genotypes such as AA, Aa and aa are distinct."""
    fit = ols(
        "y ~ g", read("g,y\n" + "North,1\nSouth,2\nNorth,1.1\nSouth,2.2\n" * 3 + "north,0.9\n")
    )
    assert fit.p == 3
    assert "north" in str(fit.record()["notes"])
