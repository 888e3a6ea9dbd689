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
