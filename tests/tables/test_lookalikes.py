"""Text that only looks like numbers or times."""

import pytest

import kthfit


def ols(formula, data):
    return kthfit.fit(formula, data=data, method="ols")


@pytest.mark.parametrize(
    "form",
    [
        *("{} kg", "{}kg", "{}.5M", "${}k", "{}.5 ± 0.1", "{}.2 (0.3)", "{}.5*", "<0.{}", "~{}"),
        *("XYZ {}.50", "R {}00", "{}/8", "{}:30", "{}h 30m", "2020Q{}", "Q{} 2020", "Jan-2{}"),
        *("0{}/2024", "2020-W0{}", "{} stycznia 2024", "{}°30'N"),
    ],
)
@pytest.mark.parametrize("repeats", [1, 3], ids=["labels", "factor"])
def test_what_looks_like_numbers_or_times_is_no_factor_unless_declared(form, repeats):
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
def test_levels_stay_levels(levels):
    assert ols(None, {"x": levels.split() * 3, "y": range(9)}).p == 3
