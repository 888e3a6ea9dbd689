import numpy as np
import pandas as pd
import pytest

import kthfit


@pytest.fixture(scope="module")
def refit():
    random = np.random.default_rng(0)
    x, z, noise = random.normal(size=(3, 60))
    return kthfit.fit("y ~ x + z", data={"x": x, "z": z, "y": 2 * x + noise}, method="ols").refit


@pytest.mark.parametrize(
    ("contrasts", "values"),
    [
        ([[0, 1, 0], [0, 1, 0]], [0, 4]),
        ([[0, 1, 0], [0, 0, 1], [0, 1, 1]], [2, 0, 1]),
        ([[0, 1, 0], [0, 1e-9, 0]], 2),
    ],
)
def test_contradictory_restrictions_are_refused(refit, contrasts, values):
    with pytest.raises(kthfit.InputError, match="contradict"):
        refit.test(contrasts, values)


def test_a_restriction_that_others_imply_adds_nothing(refit):
    found = refit.test([[0, 1, 0], [0, 0, 1], [0, 1 / 3, 1 / 3]], [0.1, 0.2, 0.1])
    assert found == pytest.approx(refit.test(["x", "z"], [0.1, 0.2]))


def test_values_and_contrasts_are_matched_by_label(refit):
    frame = pd.DataFrame({"z": [0, 1], "x": [1, 0]}, ["first", "second"])
    values = pd.Series({"second": 0.1, "first": 2})
    for hypothesis, value in [
        (["x", "z"], pd.Series({"z": 0.1, "x": 2})),
        (["x", "z"], {"z": 0.1, "Intercept": 7, "x": 2}),
        (["x", "z"], pd.Series([2, 0.1])),
        (frame, values),
        ({"x": frame.x, "z": frame.z[::-1]}, values),
    ]:
        assert refit.test(hypothesis, value) == pytest.approx(refit.test(["x", "z"], [2, 0.1]))


@pytest.mark.parametrize("value", [{"x": 2}, {"x": 2, "w": 0}, [2, np.nan], [1, 2, 3], "two"])
def test_values_that_do_not_match_are_refused(refit, value):
    with pytest.raises(kthfit.InputError, match=r"labels|finite"):
        refit.test(["x", "z"], value)
