"""The first run, later runs, and installs that cannot be written to."""

import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numba
import pytest

import kthfit_search
from kthfit.compiled import cache_folders, sources
from kthfit.compiled.kernel_cache import KernelCache
from kthfit_search.compiling import KERNELS

KERNEL_FOLDERS = sorted(KERNELS.source.parents[1].glob("kthfit_*/**/kernels"))
SCRIPT = """
import kthfit

for _ in range(2):
    print(kthfit.fit(data=kthfit.read("stars"), solver="search", time_limit=None).reason)
"""


def notices(**environment):
    """How often a fresh process that searches twice says that it is compiling."""
    command = [sys.executable, "-c", SCRIPT]
    run = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert run.stdout.split() == ["None"] * 2, run.stderr
    return run.stderr.count("compiling")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """A fresh copy of the plugin, which new processes find first."""
    source, copy = Path(kthfit_search.__file__).parent, tmp_path / "kthfit_search"
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    return copy


def test_a_warm_run_says_nothing():
    assert notices() == 0


@pytest.mark.parametrize("source", KERNEL_FOLDERS, ids=lambda source: source.parent.name)
def test_the_cache_is_keyed_on_the_kernels_and_on_all_that_they_import(source):
    kernels = {*source.glob("*.py")}
    code = "".join(file.read_text() for file in kernels)
    imported = set()
    for package, name in re.findall(r"^from (kthfit\S*) import (\w+)", code, re.MULTILINE):
        module = sys.modules.get(f"{package}.{name}") or importlib.import_module(package)
        imported.add(Path(module.__file__))
    assert kernels | imported <= {*sources.source_files(source)}


@pytest.mark.slow
def test_it_compiles_once_and_again_only_after_a_change_to_a_kernel(install):
    def after_editing(name):
        with (install / name).open("a") as file:
            file.write("# changed\n")
        return notices()

    assert [notices(), notices()] == [1, 0]
    assert [after_editing("rounds.py"), after_editing("kernels/rows.py")] == [0, 1]


@pytest.mark.slow
@pytest.mark.parametrize("has_home", [False, True])
def test_a_read_only_install_works(install, has_home):
    # A file in a directory's place keeps even the superuser from writing there.
    blocked = install / "kernels" / "__pycache__"
    blocked.touch()
    home = str(install.parent / "home" if has_home else blocked)
    assert notices(HOME=home, XDG_CACHE_HOME=home) == 1
    if has_home:
        assert notices(HOME=home, XDG_CACHE_HOME=home) == 0


@pytest.mark.slow
def test_a_small_fit_is_proven_in_silence_while_the_kernels_compile(tmp_path):
    command = [sys.executable, "-m", "kthfit", "fit", "stars", "--json"]
    cache = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    run = subprocess.run(command, env=cache, capture_output=True, text=True, check=True)
    first = json.loads(run.stdout)
    assert (first["status"], run.stderr) == ("optimal", "")
    assert first["solver"] != "search"
    wait_for_every_kernel(tmp_path)
    later = json.loads(subprocess.check_output(command, env=cache))
    assert (later["solver"], later["objective"]) == ("search", pytest.approx(first["objective"]))


def python(code, **environment):
    run = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_other_numba_code_still_compiles():
    python(
        "import kthfit, numba; kthfit.fit(data=kthfit.read('stars'));"
        "s = {}; exec('f = lambda x: x', s); numba.njit(s['f'])(1)"
    )


FIT_WITHOUT_JIT = """
import kthfit, numba
assert kthfit.fit(data=kthfit.read("stars"), solver="search").status == "optimal"
assert numba.njit(own := lambda x: x) is own
"""


@pytest.mark.parametrize("is_cached", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_switching_numba_off_spares_the_kernels_and_no_other_code(is_cached, tmp_path):
    cache = {} if is_cached else {"NUMBA_CACHE_DIR": str(tmp_path)}
    python(FIT_WITHOUT_JIT, NUMBA_DISABLE_JIT="1", **cache)


@pytest.mark.parametrize(("ending", "is_same"), [("\n", True), ("\r\n", True), ("#\n", False)])
def test_the_digest_ignores_line_endings(ending, is_same, tmp_path):
    for file in KERNELS.source.glob("*.py"):
        text = file.read_text(encoding="utf-8")
        (tmp_path / file.name).write_bytes(text.replace("\n", ending).encode())
    assert (sources.source_digest(tmp_path) == sources.source_digest(KERNELS.source)) == is_same


OUTSIDE_PLUGIN = {
    "__init__.py": "",
    "calls.py": "from outside.kernels import f\ncall_kernels = lambda kind: f(1)",
    "kernels/__init__.py": "from kthfit.compiled import jit\n@jit.kernel\ndef f(x): return x",
}


@pytest.mark.slow
def test_any_plugin_has_its_kernels_compiled_beside_their_own_source(tmp_path, monkeypatch):
    (source := tmp_path / "outside" / "kernels").mkdir(parents=True)
    for name, text in OUTSIDE_PLUGIN.items():
        (source.parent / name).write_text(text)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    fill = "import kthfit.compiled as c; print(c.Kernels('outside.calls', ['a'], '').fill_cache())"
    assert python(fill, PYTHONPATH=str(tmp_path)).strip() == str(source / "__pycache__")
    [file] = source.rglob("*.kernel")
    assert sources.source_digest(source) in file.name


def flip_a_byte(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 0xFF]) + content[middle + 1 :]


DAMAGES = {
    "empty": lambda content: b"",
    "truncated": lambda content: content[:100],
    "garbage": lambda content: content[::-1],
    "one byte": flip_a_byte,
}


def triple(x):
    return 3 * x


def compilations(argument=2):
    """Whether a new dispatcher of one function has to compile it."""
    function = numba.njit(triple)
    function._cache = KernelCache("triple", KERNELS.source)
    assert function(argument) == 3 * argument
    return function.stats.cache_misses.total()


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_file_is_compiled_again_once(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert [compilations(), compilations()] == [1, 0]
    [file] = tmp_path.rglob("*.kernel")
    file.write_bytes(DAMAGES[damage](file.read_bytes()))
    assert [compilations(), compilations()] == [1, 0]


def test_other_types_and_another_numba_get_files_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert [compilations(each) for each in (2, 0.5, 2, 0.5)] == [1, 1, 0, 0]
    monkeypatch.setattr(numba, "__version__", "0.0")
    assert compilations() == 1


def test_a_cache_that_is_moved_and_not_writable_is_still_read(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "built"))
    assert compilations() == 1
    monkeypatch.setenv("NUMBA_CACHE_DIR", str((tmp_path / "built").rename(tmp_path / "image")))
    monkeypatch.setattr(cache_folders, "_is_writable", lambda folder: False)
    assert [compilations(), compilations(0.5), compilations(0.5)] == [0, 1, 1]


@pytest.mark.slow
def test_a_damaged_cache_is_rebuilt(tmp_path):
    assert notices(NUMBA_CACHE_DIR=str(tmp_path)) == 1
    for file in tmp_path.rglob("*.kernel"):
        os.truncate(file, 100)
    assert [notices(NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)] == [1, 0]


def wait_for_every_kernel(cache):
    give_up = time.monotonic() + 600
    while not any(cache.rglob("*-lms.compiled")):
        assert time.monotonic() < give_up
        time.sleep(0.2)


@pytest.mark.slow
def test_compiling_outlives_a_process_whose_time_is_up(tmp_path):
    hurried = SCRIPT.replace("time_limit=None", "time_limit=0.3")
    assert python(hurried, NUMBA_CACHE_DIR=str(tmp_path)).split() == ["time_limit"] * 2
    assert not any(tmp_path.rglob("explore*.kernel"))
    wait_for_every_kernel(tmp_path)
    assert notices(NUMBA_CACHE_DIR=str(tmp_path)) == 0
