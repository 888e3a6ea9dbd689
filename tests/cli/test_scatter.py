import json
from pathlib import Path

import pandas as pd
import pytest

import kthfit


def test_the_far_rows_of_hbk_are_printed_written_and_drawn(command):
    flags = "--json", "--out", "rows.csv", "--plot", "cloud.svg"
    result = command("scatter", "hbk", "X1", "X2", "X3", *flags)
    record, rows = json.loads(result.stdout, parse_constant=pytest.fail), pd.read_csv("rows.csv")
    assert record["outliers"] == list(rows.index[rows.outlier] + 1) == list(range(1, 15))
    assert rows.distance.tolist() == pytest.approx(record["distances"])
    assert "Not proven" in result.stderr
    assert Path("cloud.svg").stat().st_size


def test_text_and_gaps_are_left_out_and_keep_their_rows(command):
    table = kthfit.read("heart").assign(name="=A1")
    table.loc[2, "height"] = None
    table.to_csv("in.csv", index=False)
    result = command("scatter", "in.csv", "--method", "mve", "--out", "rows.csv")
    assert "n = 11, p = 3" in result.stdout
    rows = pd.read_csv("rows.csv")
    assert rows.distance.isna().tolist() == [row == 2 for row in range(12)]
    assert set(rows.name) == {"'=A1"}


def test_without_the_required_proof_nothing_is_written(command):
    assert command("scatter", "hbk", "--require-optimal", "--out", "rows.csv").exit_code == 1
    assert not Path("rows.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["X9"], "X9"), (["--method", "ogk"], "mcd"), (["--h", "5"], "too few")],
)
def test_a_mistake_is_explained(command, arguments, message):
    result = command("scatter", "hbk", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr
