from pathlib import Path

import numpy as np
import pytest

import kthfit
from kthfit.regression.datasets import CREDITS
from reference import BUNDLED, load, optimum, path_of, with_intercept

KEYS = {
    *("method", "n", "p", "h", "status", "reason", "objective", "bound", "gap", "coefficients"),
    *("scale", "outliers", "refit", "solver", "formulation", "rewrites", "options", "seconds"),
}


def words(text):
    return " ".join(text.split())


def test_stars_is_proven_and_credited(command):
    result = command("fit", "stars")
    assert result.exit_code == 0
    for expected in ("status optimal", "objective 0.2620588 ", "h = 25", "Rousseeuw and Leroy"):
        assert expected in words(result.stdout)


def test_every_bundled_file_has_a_credit():
    assert {path.stem for path in BUNDLED.glob("*.csv")} == set(CREDITS)


def test_json_holds_the_optimum_and_file_rows(record):
    found = record("stars")
    X, y = load("stars")
    residuals = np.abs(y - with_intercept(X) @ list(found["coefficients"].values()))
    assert set(found) >= KEYS
    assert list(found["coefficients"]) == ["Intercept", "log.Te"]
    assert np.sort(residuals)[24] == pytest.approx(optimum("stars"))
    residuals = np.abs(y - with_intercept(X) @ [row["estimate"] for row in found["refit"]["table"]])
    assert found["outliers"] == list(np.flatnonzero(residuals > 2.5 * found["scale"]) + 1)


def test_json_with_no_answer_is_strict(record):
    found = record("hbk", "--solver", "highs", "--no-warm-start", "--time-limit", 0, status=1)
    assert set(found) >= KEYS
    assert (found["status"], found["objective"], found["coefficients"]) == ("unknown", None, None)


def test_json_of_an_exact_fit_is_strict(record):
    found = record(path_of("exact_fit"))
    assert (found["scale"], len(found["outliers"])) == (0, 5)


def test_standard_input(record):
    found = record("-", input=path_of("heart").read_bytes())
    assert found["objective"] == pytest.approx(optimum("heart"))


def test_a_file_goes_before_a_bundled_name(record):
    Path("stars").write_bytes(path_of("heart").read_bytes())
    assert record("stars")["n"] == 12


@pytest.mark.parametrize(("text", "h"), [("30", 30), ("0.75", 36), ("half", 24), ("1.0", 47)])
def test_h_is_a_count_a_fraction_or_a_rule(record, text, h):
    assert record("stars", "--h", text)["h"] == h


def test_flags_reach_the_fit(record):
    found = record(
        *("heart", "--no-intercept", "--solver", "highs", "--seed", 3, "--cutoff", 4),
        *("--no-scaling", "--solver-option", "presolve=off", "--solver-option", "threads=1"),
    )
    assert list(found["coefficients"]) == ["height", "weight"]
    assert (found["cutoff"], found["options"]["seed"], found["options"]["scaling"]) == (4, 3, False)
    assert found["options"]["solver_options"] == {"presolve": "off", "threads": 1}


def test_a_weights_column_is_neither_response_nor_predictor(record):
    Path("w.csv").write_text("x,y,w\n0,1,1\n1,2,3\n2,5,1\n3,4,2\n")
    slope, intercept = np.polyfit([0, 1, 1, 1, 2, 3, 3], [1, 2, 2, 2, 5, 4, 4], 1)
    found = record("w.csv", "--weights", "w", "--method", "ols")
    assert found["coefficients"] == pytest.approx({"Intercept": intercept, "x": slope})


def test_an_unproven_fit_says_so_and_how_to_ask_for_more(command):
    result = command("fit", "stars", "--solver", "heuristic")
    assert result.exit_code == 0
    assert "Not proven optimal" in result.stdout
    assert "--solver auto and --time-limit 60." in words(result.stdout)
    strict = command("fit", "stars", "--solver", "heuristic", "--require-optimal", "--json")
    assert strict.exit_code == 1
    assert "Not proven optimal" in strict.stderr


def test_the_summary_names_the_environment_the_repair_and_the_rewrites(command, record):
    environment = {"KTHFIT_SOLVER": "highs", "KTHFIT_FORMULATION": "bertsimas-mazumder"}
    text = command("fit", "heart", env=environment).stdout
    assert "KTHFIT_SOLVER=highs replaced the default" in text
    assert "(repaired)" in text
    assert record("heart", env=environment)["rewrites"][0] in text


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["star"], "Did you mean 'stars'?"),
        (["."], "Name a readable file"),
        (["stars", "log.light ~ log.te"], "Did you mean 'log.Te'?"),
        (["stars", "log.light"], "has no ~"),
        (["stars", "--alpha", "0.75"], "--alpha needs a penalty"),
        (["stars", "--alpha", "0.75"], "which R calls alpha, use --h."),
        (["stars", "--time-limit", "-1"], "--time-limit must be"),
        (["stars", "--cutoff", "0"], "--cutoff must be"),
        (["stars", "--h", "99"], "Give a smaller h"),
        (["stars", "--method", "lad", "--h", "30"], "--h does not apply"),
        (["stars", "--solver", "hihgs"], "Did you mean 'highs'"),
        (["stars", "--solver-option", "a=1"], "name it with --solver."),
        (["stars", "--solver-option", "a"], "NAME=VALUE"),
        (["stars", "--solver", "search", "--no-scaling"], "it takes no --no-scaling"),
        (["stars", "--weights", "w"], "There is no column 'w'"),
        (["stars", "--drop-row", "48"], "no row 48"),
        (["stars", "--plot-kind", "qq"], "Add --plot FILE"),
        (["hbk", "--plot", "a.png", "--plot-kind", "line"], "Try --plot-kind map"),
    ],
)
def test_bad_input_is_explained_in_flags(command, arguments, expected):
    result = command("fit", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert expected in result.stderr


def test_errors_count_rows_from_one_and_leave_the_users_text_alone(command):
    Path("a.csv").write_text("big_m,y\n1,1\n2,2\nrow index 7,3\n4,5\n")
    assert "Column 'big_m', row 3, holds 'row index 7'" in command("fit", "a.csv").stderr


def test_row_numbers_match_the_file_when_rows_are_left_out(record):
    lines = path_of("stars").read_text().splitlines()
    lines[2], lines[5] = "4.56,", "NA,5.1"
    Path("gaps.csv").write_text("\n".join(lines))
    found = record("gaps.csv")
    assert (found["n"], found["left_out"]) == (45, [2, 5])
    assert {11, 20, 30, 34} <= set(found["outliers"])


def test_names_cannot_drive_the_terminal(command):
    Path("a.csv").write_text("\x1b[31m[bold]x,y\n1,1\n2,2.5\n3,3\n4,5\n5,5\n")
    text = command("fit", "a.csv", color=True).stdout
    assert "\x1b" not in text
    assert r"\x1b[31m[bold]x" in text


def test_an_orthogonal_fit_takes_each_columns_error(record, command):
    errors = "--error", "log.Te=0.05", "--error", "log.light=0.2"
    found = record("stars", "--orthogonal", *errors)
    expected = kthfit.fit(data=kthfit.read("stars"), orthogonal=[0.05, 0.2])
    assert (found["status"], found["objective"]) == ("optimal", expected.objective)
    assert "needs --orthogonal" in command("fit", "stars", *errors).stderr
    assert (
        "each of log.Te, log.light" in command("fit", "stars", "--orthogonal", *errors[:2]).stderr
    )


def test_a_quantile_fit_takes_tau(record, command):
    found = record("stackloss", "--method", "quantile", "--tau", 0.75)
    expected = kthfit.fit(data=kthfit.read("stackloss"), method="quantile", tau=0.75)
    assert (found["tau"], found["objective"]) == (0.75, expected.objective)
    assert "--tau" in command("fit", "stackloss", "--tau", 0.75).stderr
