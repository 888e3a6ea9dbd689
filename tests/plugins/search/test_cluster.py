"""One search on Dask workers, which the tests start on this machine."""

import os
import pickle
import signal
import socket
import sys
import threading

import pytest
from distributed import Client, LocalCluster

import kthfit
from kthfit_search import cluster
from kthfit_search.checkpoint import Checkpoint
from kthfit_search.workers import WorkerThreads
from problems import proofs_of_each_kind
from reference import contaminated, optimum

PROOFS = proofs_of_each_kind()
LOCAL = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
pytestmark = pytest.mark.filterwarnings("ignore:Port 8787")


@pytest.fixture(scope="module")
def client():
    """Workers in this process, but behind sockets, so that all they get has been pickled."""
    with (
        LocalCluster(processes=False, protocol="tcp://", **LOCAL) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize("kind", PROOFS)
def test_every_kind_of_proof_ends_as_it_does_on_threads(kind, client):
    there, here = PROOFS[kind](cluster=client), PROOFS[kind](solver="search")
    assert (there.status, there.objective) == ("optimal", pytest.approx(here.objective))
    assert client.status == "running"
    assert "cluster" not in pickle.loads(pickle.dumps(there)).options


def test_the_rows_are_sent_once_and_both_workers_work(client, monkeypatch):
    sent, scatter = [], client.scatter
    monkeypatch.setattr(client, "scatter", lambda *a, **k: sent.append(a) or scatter(*a, **k))

    def tasks_done():
        return client.run(lambda dask_worker: dask_worker.state.executed_count)

    before = tasks_done()
    assert kthfit.fit(*contaminated(501, 7)[:2], h=301, cluster=client).status == "optimal"
    assert len(sent) == 2  # the rows, and the cuts
    assert all(count > before[worker] + 1 for worker, count in tasks_done().items())


@pytest.mark.usefixtures("_short_rounds")
def test_rows_that_the_cluster_has_lost_are_sent_again(client, after_each_round):
    def lose_them(scheduler):
        client.cancel([future for _, future in scheduler.workers._sent.values()])

    after_each_round(lose_them)
    fit = PROOFS["lms"](cluster=client)
    assert (fit.status, fit.objective) == ("optimal", pytest.approx(optimum("hbk")))


def test_a_stopped_proof_moves_between_a_cluster_and_threads(client, tmp_path):
    X, y, _ = contaminated(300, 7)
    options = {"h": 180, "checkpoint": tmp_path / "proof.ckpt"}
    address, stop = client.scheduler.address, lambda now: now.nodes > 0
    first = kthfit.fit(X, y, cluster=address, callback=stop, **options)
    last, whole = kthfit.fit(X, y, **options), kthfit.fit(X, y, h=180, solver="search")
    assert first.nodes > 0
    assert (last.status, last.objective) == ("optimal", pytest.approx(whole.objective))


def test_a_time_limit_ends_the_wait_for_a_first_worker():
    with LocalCluster(**LOCAL | {"n_workers": 0}) as empty:
        fit = PROOFS["lms"](cluster=empty, time_limit=0.5)
    assert (fit.status, fit.reason) == ("feasible", "time_limit")


@pytest.mark.usefixtures("_short_rounds")
def test_a_lost_cluster_is_named_and_the_checkpoint_kept(client, after_each_round, tmp_path):
    with Client(client.scheduler.address, set_as_default=False) as second:
        after_each_round(lambda scheduler: scheduler.nodes > 2000 and second.close())
        with pytest.raises(kthfit.UnavailableError, match="cluster was lost"):
            PROOFS["lms"](cluster=second, checkpoint=tmp_path / "proof.ckpt")
    after_each_round(lambda _: None)
    resumed, whole = PROOFS["lms"](checkpoint=tmp_path / "proof.ckpt"), PROOFS["lms"]()
    assert resumed.status == "optimal"
    assert resumed.nodes < whole.nodes


def test_a_worker_with_other_kernels_is_refused(client, monkeypatch):
    digests = iter(["the client's"])
    monkeypatch.setattr(cluster, "source_digest", lambda _: next(digests, "a worker's"))
    with pytest.raises(kthfit.UnavailableError, match="another version"):
        PROOFS["lms"](cluster=client)


@pytest.mark.parametrize("given", ["", " ", 4, True])
def test_no_cluster_is_ever_started(given):
    with pytest.raises(kthfit.InputError, match="a Dask Client or a scheduler's address"):
        PROOFS["lms"](cluster=given)


def test_an_address_with_no_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("kthfit_search.connection._SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(kthfit.InputError, match="No Dask scheduler answers"):
            PROOFS["lms"](cluster=f"tcp://127.0.0.1:{unused.getsockname()[1]}")


def test_a_tls_address_without_certificates_is_explained(client):
    with pytest.raises(kthfit.InputError, match="certificates"):
        PROOFS["lms"](cluster=client.scheduler.address.replace("tcp", "tls"))


@pytest.mark.parametrize("call", ["nthreads", "scatter", "gather"])
def test_a_stop_waits_for_no_silent_cluster(call, client, monkeypatch, tmp_path):
    is_waiting, is_over = threading.Event(), threading.Event()

    def never_answer(*_, **__):
        is_waiting.set()
        is_over.wait()
        raise OSError

    saves, save = [], Checkpoint.save
    monkeypatch.setattr(
        Checkpoint, "save", lambda *a: saves.append(is_waiting.is_set()) or save(*a)
    )
    monkeypatch.setattr(client, call, never_answer)
    try:
        stop = {"callback": lambda _: is_waiting.is_set(), "checkpoint": tmp_path / "proof.ckpt"}
        assert PROOFS["lms"](cluster=client, **stop).reason == "interrupted"
        assert saves[-1]  # the search got past the call, and saved itself
    finally:
        is_over.set()


def test_the_extra_is_named_where_dask_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(kthfit.UnavailableError, match=r"kthfit\[dask\]"):
        PROOFS["lms"](cluster="tcp://127.0.0.1:1")


def test_a_long_proof_has_stacks_for_many_workers():
    threads = WorkerThreads(None, 1)
    assert threads.round_after(10**12, 4_000_000)[0] >= 1024
    assert cluster.round_on(1024, 10**14, 4_000_000) == (8192, 2_048_000_000)


@pytest.mark.slow
@pytest.mark.parametrize("victims", [1, 2])
def test_killing_workers_changes_only_the_time(victims, after_each_round):
    X, y, _ = contaminated(501, 8)
    whole = kthfit.fit(X, y, h=301, solver="search")
    with LocalCluster(**LOCAL) as local, Client(local, set_as_default=False) as client:
        doomed = list(client.run(os.getpid).values())[:victims]

        def kill_midway(scheduler):
            while doomed and scheduler.nodes > whole.nodes / 4:
                os.kill(doomed.pop(), signal.SIGKILL)

        after_each_round(kill_midway)
        fit = kthfit.fit(X, y, h=301, cluster=client)
    assert not doomed
    assert (fit.status, fit.objective) == ("optimal", pytest.approx(whole.objective))
