import json

import pytest
from typer.testing import CliRunner

from kthfit.cli import app


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, **keywords):
        return CliRunner().invoke(
            app, list(map(str, arguments)), catch_exceptions=False, **keywords
        )

    return run


@pytest.fixture
def record(command):
    """The strict JSON of `kthfit fit`."""

    def run(*arguments, status=0, **keywords):
        result = command("fit", *arguments, "--json", **keywords)
        assert result.exit_code == status, result.stderr
        return json.loads(result.stdout, parse_constant=pytest.fail)

    return run
