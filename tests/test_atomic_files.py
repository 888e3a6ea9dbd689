"""What the writers of files leave alone."""

import os

import pytest

import kthfit
from reference import load


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("name", ["pipe.lp", "link.lp"])
def test_a_special_file_is_not_replaced(name, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.lp")
    (tmp_path / "link.lp").symlink_to(pipe)
    X, y = load("heart")
    for write in kthfit.fit(X, y, "ols").save, kthfit.formulate(X, y, "lad").write:
        with pytest.raises(kthfit.InputError, match="Name an ordinary file"):
            write(tmp_path / name)
    assert pipe.is_fifo()
