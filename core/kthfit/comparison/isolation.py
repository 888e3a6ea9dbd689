"""Run a cell in a process of its own, so that a crash or a hang costs only that cell."""

import faulthandler
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from kthfit.comparison.cell import Cell, Record

_CHILD = "from kthfit.comparison.isolation import child; child()"


def run_isolated(cell: Cell, timeout: float) -> Record:
    """The cell's record. After `timeout` seconds, its process is killed."""
    import cloudpickle

    with TemporaryDirectory() as folder:
        answer = Path(folder, "record.json")
        # Whatever a killed solver leaves behind goes with the folder.
        paths = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), "TMPDIR": folder}
        # The cell names all that it runs, so no default may come from the environment.
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith("KTHFIT_")
        }
        with Path(folder, "log").open("w+", errors="replace") as log:
            try:
                status = subprocess.run(
                    [sys.executable, "-P", "-c", _CHILD, str(answer), str(2 * timeout)],
                    input=cloudpickle.dumps(cell),
                    stdout=log,
                    stderr=log,
                    env=inherited | paths,
                    timeout=timeout,
                    check=False,
                ).returncode
            except subprocess.TimeoutExpired:
                return cell.failure("hung", f"Killed after {timeout:g} seconds.")
            if answer.exists():
                return dict(json.loads(answer.read_text()))
            log.seek(0)
            last_line = log.read().strip().rpartition("\n")[2]
            return cell.failure("crashed", f"Exit status {status}. {last_line}".strip())


def child() -> None:
    """The entry point of that process: a pickled cell in, and a file with its record out."""
    answer, lifetime = Path(sys.argv[1]), float(sys.argv[2])
    faulthandler.dump_traceback_later(lifetime, exit=True)  # in case the parent is gone by then
    cell: Cell = pickle.load(sys.stdin.buffer)
    draft = answer.with_suffix(".draft")
    draft.write_text(json.dumps(cell.run()))
    draft.replace(answer)
