"""Run PuLP's CBC executable on the file that PuLP writes for it.

`COIN_CMD.solve` would do the same, but on Ctrl-C it leaves the process running and its files
behind, and it reads values that some builds of CBC print to eight digits only.
"""

import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pulp

from kthfit.arrays import Floats
from kthfit.backend import Outcome, Program, Relay, Settings, Stop
from kthfit.backend.interrupts import TICK
from kthfit.errors import InputError, UnavailableError
from kthfit.runtime.deadline import Deadline
from kthfit.runtime.processes import Tether
from kthfit_mip import options
from kthfit_pulp import brings_cbc
from kthfit_pulp.translation import translate

#: How the first line of the solution file begins. Anything else is a failure.
STOPS = {
    "Optimal": Stop.OPTIMAL,
    "Infeasible": Stop.INFEASIBLE,
    "Integer infeasible": Stop.INFEASIBLE,
    "Unbounded": Stop.INFEASIBLE_OR_UNBOUNDED,
    "Stopped on time": Stop.TIME_LIMIT,
    "Stopped on ctrl-c": Stop.INTERRUPTED,
    "Stopped on difficulties": Stop.FAILED,
    "Stopped": Stop.WORK_LIMIT,
}

#: The shortest forms of allowableGap and ratioGap.
GAP_OPTIONS = ("allow", "ratio")

#: The seconds that CBC has to write its incumbent, after Ctrl-C and past its time limit. They are
#: fewer than a worker has, so that the worker lives to end the process and remove its files.
GRACE, OVERTIME = 2.5, 0.7

MODEL, START, REPORT, VALUES = "model.mps", "start.txt", "report.txt", "values.bin"


def solve(program: Program, settings: Settings, deadline: Deadline) -> Outcome:
    executable = _executable()
    _refuse_gap_options(settings)
    options.check(settings, executable)
    if not _can_hold(program):
        return Outcome(Stop.FAILED)
    with TemporaryDirectory(prefix="kthfit-") as name:
        folder = Path(name)
        inputs = _write_input(folder, program)
        arguments = _arguments(replace(settings, time_limit=deadline.remaining))
        interrupted = _run([executable, *inputs, *arguments], folder, settings, deadline)
        stop, values = _read_output(folder, program)
    if interrupted:
        return Outcome(Stop.INTERRUPTED, values)
    if deadline.remaining == 0:
        # CBC can take a relaxation that the clock cut short for an infeasible one.
        return Outcome(Stop.TIME_LIMIT, values)
    return Outcome(stop, values)


def _executable() -> str:
    path = pulp.apis.coin_api.PULP_CBC_CMD.pulp_cbc_path if brings_cbc() else pulp.COIN_CMD().path
    if not pulp.COIN_CMD(path=path).available():
        raise UnavailableError(f"PuLP cannot run CBC at {path}: try the solver pulp:highs")
    return str(path)


def _refuse_gap_options(settings: Settings) -> None:
    for name in settings.options:
        if name.lower().startswith(GAP_OPTIONS):
            raise InputError(
                f"pulp:cbc reports no bound, so CBC's option {name!r} could pass off any point"
                " as optimal: set the gap instead"
            )


def _can_hold(program: Program) -> bool:
    """Whether every coefficient is below 1e20, from which CBC calls a program infeasible."""
    blocks = (program.inequalities, program.equalities)
    return all((np.abs(rows.matrix.data) < 1e20).all() for rows in blocks)


def _write_input(folder: Path, program: Program) -> list[str]:
    """Write the problem and its start, and return the arguments that make CBC read them."""
    problem, x = translate(program)
    problem.writeMPS(str(folder / MODEL))
    if program.start is None or not program.integer.any():
        return [MODEL]
    lines = [f"{column} {v.name} {v.varValue!r} 0" for column, v in enumerate(x)]
    (folder / START).write_text("\n".join(["Stopped on time - objective value 0", *lines, ""]))
    return [MODEL, "-mipstart", f"{os.curdir}{os.sep}{START}"]


def _arguments(settings: Settings) -> list[str]:
    pairs = options.parameters(settings).items()
    chosen = [word for name, value in pairs for word in (f"-{name}", value)]
    return [*chosen, "-solve", "-solution", REPORT, "-saveSolution", VALUES]


def _run(command: list[str], folder: Path, settings: Settings, deadline: Deadline) -> bool:
    """Run CBC, and tell whether Ctrl-C or the callback stopped it."""
    log, relay = None if settings.verbose else subprocess.DEVNULL, Relay(settings)
    end = Deadline(None if deadline.remaining is None else deadline.remaining + OVERTIME)
    with subprocess.Popen(
        command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
    ) as process:
        tether = Tether(process.pid)
        try:
            with suppress(KeyboardInterrupt):
                if not _wait(process, end, relay.says_stop):
                    return False
            # Past its limit, CBC is stopping anyway. On Windows only the console can send a signal.
            is_late = deadline.remaining == 0
            if os.name == "posix" and not is_late:
                process.send_signal(signal.SIGINT)
            _wait(process, end if is_late else Deadline(GRACE))
            return True
        finally:
            process.kill()
            tether.release()
            process.wait()


def _wait(
    process: subprocess.Popen[bytes], end: Deadline, says_stop: Callable[[], bool] = bool
) -> bool:
    """Wait until the process or the time ends. True if `says_stop` came first."""
    while process.poll() is None and end.remaining != 0:
        if says_stop():
            return True
        with suppress(subprocess.TimeoutExpired):
            process.wait(TICK)
    return False


def _read_output(folder: Path, program: Program) -> tuple[Stop, Floats | None]:
    if not (folder / REPORT).exists():
        return Stop.FAILED, None
    headline = (folder / REPORT).read_text().partition("\n")[0]
    stop = next((stop for words, stop in STOPS.items() if headline.startswith(words)), Stop.FAILED)
    if stop.leaves_no_result:
        return stop, None
    values = _read_values(folder / VALUES, program.size)
    if values is None:
        return Stop.FAILED, None
    if stop is not Stop.OPTIMAL and not _is_feasible(program, values):
        return stop, None  # what is left of a relaxation, which the headline does not always say
    return stop, values


def _is_feasible(program: Program, x: Floats) -> bool:
    misses = [program.lower - x, x - program.upper, np.abs(x - np.round(x))[program.integer]]
    if len(rows := program.inequalities):
        misses.append((rows.matrix @ x - rows.limit) / (1 + np.abs(rows.limit)))
    if len(rows := program.equalities):
        misses.append(np.abs(rows.matrix @ x - rows.limit) / (1 + np.abs(rows.limit)))
    return bool(np.concatenate(misses).max() <= 1e-6)


def _read_values(path: Path, size: int) -> Floats | None:
    """The columns' values in CBC's binary solution file, or None if it is incomplete.

    It holds the counts of rows and columns as ints, and then as doubles the cost, the rows'
    activities and duals, and the columns' values and reduced costs.
    """
    content = path.read_bytes() if path.exists() else b""
    if len(content) < 8:
        return None
    rows, columns = np.frombuffer(content, np.intc, count=2).tolist()
    if columns != size or len(content) != 16 * (1 + rows + columns):
        return None
    return np.frombuffer(content, np.float64, count=size, offset=16 * (1 + rows)).copy()
