"""Numbers, dates and durations as they are written in a column of text."""

from datetime import datetime

import pandas as pd
import pytest

import kthfit
from kthfit.tables.columns import Notation, typed


def values(cells, **notation):
    return typed(pd.Series(cells, name="x"), Notation(**{"decimal": None, **notation})).tolist()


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


def test_the_century_is_fixed_or_given():
    assert [day.year for day in values(["15 Mar 50", "15 Mar 99", "15 Mar 00"])] == [
        1950,
        1999,
        2000,
    ]
    assert [day.year for day in values(["15.03.40", "15.03.60"], first_year=1900)] == [1940, 1960]
    assert values(["24-01-15"], dates="ymd") == [datetime(2024, 1, 15)]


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
