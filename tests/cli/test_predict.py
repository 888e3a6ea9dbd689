import io
import json
from pathlib import Path

import pandas as pd
import pytest

import kthfit
from reference import load


def test_a_saved_fit_predicts_a_file(command):
    assert command("fit", "stars", "--save", "fit.json").exit_code == 0
    Path("new.csv").write_text("name;log.Te\n=A1;4,5\nb;\n")
    expected = kthfit.fit(data=kthfit.read("stars")).predict(
        [4.5], interval="prediction", level=0.9
    )
    result = command("predict", "fit.json", "new.csv", "--interval", "prediction", "--level", 0.9)
    found = pd.read_csv(io.StringIO(result.stdout), sep=";", decimal=",")
    assert found.iloc[0].tolist()[2:] == pytest.approx(expected.iloc[0].tolist())
    assert found.name[0] == "'=A1"
    refitted = json.loads(command("predict", "fit.json", "new.csv", "--refit", "--json").stdout)
    assert refitted == {"fit": [pytest.approx(expected.fit[0]), None]}


def test_a_fit_on_arrays_predicts_a_file_by_position(command):
    fit = kthfit.fit(*load("stars"))
    fit.save("fit.json")
    Path("new.csv").write_text("t\n4.5\n4.1\n")
    assert command("predict", "fit.json", "new.csv", "--out", "out.parquet").exit_code == 0
    assert pd.read_parquet("out.parquet").fit.tolist() == pytest.approx(fit.predict([4.5, 4.1]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["none.json", "stars"], "cannot be read"),
        (["fit.json", "heart"], "no column 'log.Te'"),
        (["fit.json", "stars", "--interval", "wide"], "--interval must be"),
        (["fit.json", "stars", "--interval", "confidence", "--level", 95], "--level must"),
    ],
)
def test_a_mistake_is_explained(command, arguments, message):
    command("fit", "stars", "--method", "ols", "--save", "fit.json")
    result = command("predict", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_workbook_holds_both_fits_and_the_table(command):
    flags = "--sigma", "Water.Temp", "--groups", "Acid.Conc.", "--out", "out.xlsx"
    assert command("fit", "stackloss", *flags).exit_code == 0
    table = kthfit.read("stackloss")
    fit = kthfit.fit(data=table, sigma="Water.Temp", groups="Acid.Conc.")
    rows, coefficients = pd.read_excel("out.xlsx", sheet_name=None, engine="openpyxl").values()
    assert rows.refit_fitted.tolist() == pytest.approx(fit.predict(table, refit=True))
    assert coefficients.std_error.tolist() == pytest.approx(fit.refit.standard_errors)
    assert coefficients.optimum.tolist() == pytest.approx(fit.solution)


def predicted(command, fitted_rows, new_text, *flags):
    """From a file of `x;y` in which y is 0, 1, 2 and so on."""
    Path("old.csv").write_text("\n".join(["x;y", *fitted_rows]))
    Path("new.csv").write_text(new_text)
    assert not command("fit", "old.csv", "y ~ x", "--method", "ols", "--save", "f.json").exit_code
    result = command("predict", "f.json", "new.csv", "--json", *flags)
    return result.stderr if result.exit_code else json.loads(result.stdout)["fit"]


COMMAS = ["1.000;0,0", "2.000;1,0", "3.000;2,0"]
POINTS = ["1,000;0.0", "2,000;1.0", "3,000;2.0"]
WHOLE = ["1;0", "2;1", "3;2"]
DAY_FIRST = ["29/01/2024;0", "30/01/2024;1", "31/01/2024;2"]
MONTH_FIRST = ["01.29.2024;0", "01.30.2024;1", "01.31.2024;2"]


@pytest.mark.parametrize(
    ("fitted", "new", "expected"),
    [
        (COMMAS, "x\n1.200\n2.500\n", [0.2, 1.5]),
        (COMMAS, "name\tx\na\t1.200\n", [0.2]),
        (COMMAS, "name;x\na;1.200\n", [0.2]),
        (COMMAS, "name,x\na,1200.5\n", [0.2005]),
        (POINTS, "name\tx\na\t1,200\n", [0.2]),
        (POINTS, 'x\n"1,200"\n', [0.2]),
        (WHOLE, "name;x\na;1,200\n", [0.2]),
        (DAY_FIRST, "x\n01/02/2024\n", [3]),
        (DAY_FIRST, "x\n02/13/2024\n02/01/2024\n", [15, 3]),
        (MONTH_FIRST, "x\n02.01.2024\n", [3]),
    ],
)
def test_what_a_new_file_does_not_show_is_read_as_in_the_fit(command, fitted, new, expected):
    assert predicted(command, fitted, new) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        (COMMAS, "name,x\na,1.200\n"),
        (COMMAS, "version\tx\n1.5\t1.200\n"),
        (POINTS, "name;x\na;1,200\n"),
        (WHOLE, "name\tx\na\t1,200\n"),
    ],
)
def test_a_decimal_mark_in_doubt_is_asked_for(command, fitted, new):
    assert "--decimal" in predicted(command, fitted, new)


def test_a_flag_goes_before_the_fitted_notation(command):
    assert predicted(command, COMMAS, "x\n1.200\n", "--decimal", ".") == pytest.approx([-0.9988])
    assert predicted(command, DAY_FIRST, "x\n01/02/2024\n", "--dates", "mdy") == pytest.approx(
        [-27]
    )


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_stored_numbers_keep_their_values_and_stored_text_follows_the_fit(command, suffix):
    predicted(command, COMMAS, "x\n1\n")
    for x, expected in (1.234, -0.998766), ("1.234", 0.234):
        frame = pd.DataFrame({"x": [x]})
        (frame.to_excel if suffix == "xlsx" else frame.to_parquet)(f"new.{suffix}", index=False)
        found = json.loads(command("predict", "f.json", f"new.{suffix}", "--json").stdout)
        assert found["fit"] == pytest.approx([expected])


@pytest.mark.parametrize(
    ("fitted", "new", "y"), [(COMMAS, "4.000", 3), (DAY_FIRST, "01/02/2024", 3)]
)
def test_a_fit_of_a_frame_that_was_read_keeps_the_files_notation(command, fitted, new, y):
    Path("old.csv").write_text("\n".join(["x;y", *fitted]))
    Path("new.csv").write_text(f"x\n{new}\n")
    kthfit.fit("y ~ x", data=kthfit.read("old.csv"), method="ols").save("f.json")
    found = json.loads(command("predict", "f.json", "new.csv", "--json").stdout)
    assert found["fit"] == pytest.approx([y])


def test_further_codes_for_missing_add_to_those_of_the_fit(command):
    Path("old.csv").write_text("x,y\n1,1\n2,2\n-999,7\n3,3\n")
    Path("new.csv").write_text("x\n-999\n?\n5\n")
    command("fit", "old.csv", "--method", "ols", "--missing", "-999", "--save", "f.json")
    found = json.loads(command("predict", "f.json", "new.csv", "--missing", "?", "--json").stdout)
    assert found["fit"] == [None, None, pytest.approx(5)]


def test_empty_intervals_are_explained(command):
    kthfit.fit(*load("stars"), "ridge").save("fit.json")
    Path("new.csv").write_text("t\n4.5\n")
    result = command("predict", "fit.json", "new.csv", "--interval", "confidence")
    assert "no standard errors" in result.stderr
