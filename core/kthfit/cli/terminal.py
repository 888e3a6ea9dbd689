"""How every command prints and ends."""

import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum
from functools import wraps
from typing import ParamSpec, TextIO

import typer

from kthfit._utils.text import printable
from kthfit.cli.wording import with_flags
from kthfit.errors import InputError, KthfitError
from kthfit.solving.result import Reason, Report, Status

_Arguments = ParamSpec("_Arguments")


class Exit(IntEnum):
    ANSWER = 0
    NO_ANSWER = 1
    BAD_INPUT = 2
    INTERRUPTED = 130


def exit_for(report: Report, require_optimal: bool = False) -> Exit:
    if report.reason is Reason.INTERRUPTED:
        return Exit.INTERRUPTED
    is_enough = report.status is Status.OPTIMAL if require_optimal else report.has_answer
    return Exit.ANSWER if is_enough else Exit.NO_ANSWER


def say(message: str) -> None:
    """Print a line to standard error."""
    try:
        if sys.stderr is not None:
            print(printable(message), file=sys.stderr, flush=True)
    except OSError:  # there is nowhere left to complain
        discard_buffer(sys.stderr)


def show(results: object) -> None:
    """Print to standard output."""
    if sys.stdout is None:
        raise InputError("Standard output is closed. Send it to a file or a terminal.")
    try:
        print(results, flush=True)
    except OSError as error:
        discard_buffer(sys.stdout)
        raise InputError(f"Standard output cannot be written: {error.strerror}.") from None


def discard_buffer(stream: TextIO) -> None:
    """Discard what a stream still holds, which Python would try to write again as it exits."""
    with suppress(OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def print_json(record: object) -> None:
    show(json.dumps(record, indent=2, allow_nan=False))


def reporting_errors(command: Callable[_Arguments, None]) -> Callable[_Arguments, None]:
    """Turn kthfit's errors into a message and an exit status."""

    @wraps(command)
    def guarded(*arguments: _Arguments.args, **flags: _Arguments.kwargs) -> None:
        try:
            command(*arguments, **flags)
        except KthfitError as error:
            say(f"Error: {with_flags(str(error))}")
            raise typer.Exit(Exit.BAD_INPUT) from None
        except MemoryError:
            say("Error: The memory ran out. Use fewer columns, or a sample of the rows.")
            raise typer.Exit(Exit.NO_ANSWER) from None
        except KeyboardInterrupt:
            say("Interrupted.")
            raise typer.Exit(Exit.INTERRUPTED) from None

    return guarded
