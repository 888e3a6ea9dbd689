"""R's `MASS::lqs` and `robustbase::ltsReg`, where R is installed."""

import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from kthfit.structure.trimmed_loss import TrimmedLoss
from reference import with_intercept


def in_r(X, y, method, h, seeds=5):
    """The median time inside R and the median objective over seeds, or None if R gives none."""
    if not shutil.which("Rscript"):
        return None
    with TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        np.savetxt(path, np.column_stack([X, y]), "%.17g", ",")
        command = ["Rscript", Path(__file__).with_suffix(".R"), path, method, str(h), str(seeds)]
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode or "NA" in finished.stdout:
        return None
    runs = np.loadtxt(finished.stdout.splitlines(), ndmin=2)
    loss = TrimmedLoss(with_intercept(X), y, h, squares=method == "lts")
    return np.median(runs[:, 0]), np.median([loss.value(fit) for fit in runs[:, 1:]])
