"""How every command prints and ends."""

import json
import sys
from collections.abc import Callable
from enum import IntEnum
from functools import wraps
from typing import ParamSpec

import typer

from kthfit.errors import KthfitError

_Arguments = ParamSpec("_Arguments")


class Exit(IntEnum):
    ANSWER = 0
    NO_ANSWER = 1
    BAD_INPUT = 2
    INTERRUPTED = 130


def say(message: str) -> None:
    print(message, file=sys.stderr)


def print_json(record: object) -> None:
    print(json.dumps(record, indent=2, allow_nan=False))


def reporting_errors(command: Callable[_Arguments, None]) -> Callable[_Arguments, None]:
    """Turn kthfit's errors into a message and an exit status."""

    @wraps(command)
    def guarded(*arguments: _Arguments.args, **flags: _Arguments.kwargs) -> None:
        try:
            command(*arguments, **flags)
        except KthfitError as error:
            say(f"Error: {error}")
            raise typer.Exit(Exit.BAD_INPUT) from None

    return guarded
