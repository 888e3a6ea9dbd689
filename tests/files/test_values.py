"""Numbers, dates and durations as they are written, and text that only looks like them."""

from datetime import datetime

import pandas as pd
import pytest

import kthfit
from kthfit.tables.columns import Notation, typed


def values(cells, **notation):
    return typed(pd.Series(cells, name="x"), Notation(**{"decimal": None, **notation})).tolist()


def test_fortran_exponents(read, ols):
    table = read("x y\n" + "".join(f"{i % 4 + 1}.0D+00 {2 * (i % 4 + 1)}.5\n" for i in range(20)))
    assert ols("y ~ x", table).coef == pytest.approx([2])


def test_numbers():
    written = {
        **{"1.5d-3": 1.5e-3, "-.25D2": -25, "1D+02": 100, "1.5Q0": 1.5, "1.5-103": 1.5e-103},
        **{"0.15+101": 0.15e101, "1.5\N{MULTIPLICATION SIGN}10⁻³": 1.5e-3, "2 x 10^3": 2000},
        **{"12,34,567.5": 1234567.5, "1'234.5": 1234.5, "1\N{NARROW NO-BREAK SPACE}234": 1234},
        **{"\N{EN DASH}5": -5, "(5%)": -0.05, "(5)%": -0.05, "5‰": 0.005, "12.-": 12, "5-": -5},
        **{"$(1,234.50)": -1234.5, "($ 5)": -5, "-$5": -5, "$-5": -5, "$ -": 0, "USD 0.5": 0.5},
        **{"5 USD": 5, "USD5": 5, "(5 USD)": -5, "US$ 5": 5, "USD -5": -5},
    }
    assert dict(zip(written, values(list(written)), strict=True)) == written


@pytest.mark.parametrize("form", ["R$ {}", "{} kr.", "{} zł", "CHF {}", "Rs. {}", "₩{}", "{}円"])
def test_currencies(form):
    assert values([form.format(each) for each in ("1.234,5", "20", "0,5")]) == [1234.5, 20, 0.5]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["$5", "€6", "$7"], "row index 1.* one currency"),
        (["5 EUR", "6 EUR", "7 SEK"], "row index 2.* one currency"),
        (["$5 CAD", "$6 USD"], "one currency"),
        (["5", "10²", "7"], "not a number"),
        (["1:00:00", "2:00:00", "DNF"], "not a time"),
        (["2024-01-13 10:00 IST"], "time zone 'IST'"),
        (["2024-01-13 10:00 CST"], "several meanings"),
        (["2024-01-13 10:00 +01:00", "2024-01-13 11:00"], "row index 1.* no time zone"),
        (["2024-10-27 02:30 Europe/Paris"], "skips or repeats"),
        (["2024-01-13 25:00", "2024-01-13 13:00"], "not a date"),
        (["24-01-15", "24-02-03", "24-03-20"], "dates='ymd'"),
        ([f"15.03.{year}" for year in range(40, 60)], "first_year=1940"),
    ],
)
def test_doubtful_values_are_refused_with_the_cause(cells, message):
    with pytest.raises(kthfit.InputError, match=message):
        values(cells)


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


def test_the_century_is_fixed_or_given():
    assert [day.year for day in values(["15 Mar 50", "15 Mar 99", "15 Mar 00"])] == [
        1950,
        1999,
        2000,
    ]
    assert [day.year for day in values(["15.03.40", "15.03.60"], first_year=1900)] == [1940, 1960]
    assert values(["24-01-15"], dates="ymd") == [datetime(2024, 1, 15)]


@pytest.mark.parametrize(("zone", "hour"), [("UTC", 10), ("GMT+0100", 9)])
def test_time_zones(read, zone, hour):
    table = read(
        "at,y\n" + "".join(f"2024-01-{day} 10:00:00 {zone},{day}\n" for day in range(13, 20))
    )
    assert pd.to_datetime(table["at"], utc=True).iloc[0].hour == hour


def test_one_moment_in_many_forms():
    forms = [
        *("2024-03-15T13:30:00Z", "2024-03-15 14:30+01", "2024-03-15 19:00:00.000 +05:30"),
        *("2024-03-15 8:30 am EST", "2024/3/15 9:30 AM EDT", "2024-03-15 10:30 UTC-3"),
        *("2024-03-15 14:30 Europe/Paris", "2024-03-15T14:30+01:00[Europe/Paris]"),
        *("2024-03-15 07:30 CST", "2024-03-15 08:30 CDT", "2024-03-15 14:30:00 +0100 CET"),
        *("Fri, 15 Mar 2024 13:30:00 GMT", "Fri Mar 15 14:30:00 CET 2024", "20240315T133000Z"),
        "Fri Mar 15 2024 14:30:00 GMT+0100 (Central European Standard Time)",
        *("15/Mar/2024:06:30:00 -0700", "March 15th, 2024 at 1:30 PM UTC", "15MAR2024:13:30:00Z"),
        *("15. März 2024 14:30 MEZ", "15 de marzo de 2024 13:30 UTC", "15.03.2024 16:30 MSK"),
    ]
    assert values(forms) == [datetime(2024, 3, 15, 13, 30)] * len(forms)


def test_durations():
    seconds = {
        **{"1:02:03": 3723, "100:00:00.5": 360000.5, "-0:30:00": -1800, "1:30 PM": 48600},
        **{"12:00 AM": 0, "1 day, 2:00:00": 93600, "-1 days +23:00:00": -3600, "3:45.2": 225.2},
        **{"PT1H30M": 5400, "P1DT0.5S": 86400.5, "2 days": 172800},
    }
    assert [each.total_seconds() for each in values(list(seconds))] == list(seconds.values())
    assert values(["12:30"], durations="h:mm")[0].total_seconds() == 45000
    assert values(["12:30"], durations="m:ss")[0].total_seconds() == 750


@pytest.mark.parametrize(
    "form",
    [
        *("{} kg", "{}kg", "{}.5M", "${}k", "{}.5 ± 0.1", "{}.2 (0.3)", "{}.5*", "<0.{}", "~{}"),
        *("XYZ {}.50", "R {}00", "{}/8", "{}:30", "{}h 30m", "2020Q{}", "Q{} 2020", "Jan-2{}"),
        *("0{}/2024", "2020-W0{}", "{} stycznia 2024", "{}°30'N"),
    ],
)
@pytest.mark.parametrize("repeats", [1, 3], ids=["labels", "factor"])
def test_what_looks_like_numbers_or_times_is_no_factor_unless_declared(ols, form, repeats):
    data = {"x": [form.format(i) for i in (1, 2, 3, 4)] * repeats, "y": range(4 * repeats)}
    with pytest.raises(kthfit.InputError, match=r"Column 'x'.*C\(x\)"):
        ols(None, data)
    if repeats > 1:
        assert ols("y ~ C(x)", data).p == 4


@pytest.mark.parametrize(
    "levels",
    [
        "1st 2nd 3rd",
        "1A 2B 3C",
        "18-24 25-34 65+",
        "R1 R2 R3",
        "CAD001 CAD002 CAD003",
        "v1.0 v1.1 v2.0",
        "USD EUR GBP",
        "$ $$ $$$",
    ],
)
def test_levels_stay_levels(ols, levels):
    assert ols(None, {"x": levels.split() * 3, "y": range(9)}).p == 3


def test_levels_that_differ_only_in_case_are_pointed_out(read, ols):
    """Not merged, since genotypes such as AA, Aa and aa are distinct."""
    fit = ols(
        "y ~ g", read("g,y\n" + "North,1\nSouth,2\nNorth,1.1\nSouth,2.2\n" * 3 + "north,0.9\n")
    )
    assert fit.p == 3
    assert "north" in str(fit.record()["notes"])
