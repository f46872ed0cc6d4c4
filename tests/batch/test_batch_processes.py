"""The faults that take real processes, and a real Dask cluster on loopback."""

import operator
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import pytest
from cohorts import contents, numbers, run_here, whole_results, write_tree
from distributed import LocalCluster

import t1reg_classic as t1
from t1reg_classic.batch import pools
from t1reg_classic.batch.pools import open_pool

COUNT = 8
pytestmark = pytest.mark.skipif(os.name != "posix", reason="it signals groups of processes")


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """A tree, and the numbers of an undisturbed run."""
    root = tmp_path_factory.mktemp("cohort")
    write_tree(root / "in", COUNT)
    run_here(root / "in", root / "clean")
    return root / "in", numbers(root / "clean")


@pytest.fixture
def start(cohort, tmp_path):
    started = []

    def command(*more, **choices):
        words = ["-m", "t1reg_classic", "batch", cohort[0], "-o", tmp_path / "out", *more]
        choices |= {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
        # A background job inherits a deaf ear for Ctrl-C.
        choices["preexec_fn"] = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        started.append(psutil.Popen([sys.executable, *words], **choices))
        return started[-1]

    yield command
    for process in started:
        with process, suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def local_cluster(n_workers, folder):
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=folder,
        host="127.0.0.1",
        dashboard_address=None,
    )


def until_midway(out):
    deadline = time.monotonic() + 120
    while not (list(out.glob("series-*")) and list(out.glob(".series-*.partial"))):
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.mark.parametrize("how", ["kill all", "kill the main process", "Ctrl-C"])
def test_a_stopped_run_resumes_with_the_same_numbers(cohort, start, tmp_path, how):
    process, out = start("--workers", "1"), tmp_path / "out"
    until_midway(out)
    send = os.kill if how == "kill the main process" else os.killpg
    send(process.pid, signal.SIGINT if how == "Ctrl-C" else signal.SIGKILL)
    errors = process.communicate(timeout=60)[1]  # which ends only when every worker has
    if how == "Ctrl-C":
        assert "resume" in errors and "Traceback" not in errors
    kept = len(whole_results(out))
    assert process.returncode and kept < COUNT
    again = run_here(cohort[0], out)
    assert (again.reused, again.made, numbers(out)) == (kept, COUNT - kept, cohort[1])
    assert [file.name for file in out.glob(".*")] == [".t1moco-written.json"]


def test_a_killed_worker_is_replaced(cohort, start, tmp_path):
    process = start("--workers", "2")
    until_midway(tmp_path / "out")
    next(c for c in process.children() if "popen_loky" in " ".join(c.cmdline())).kill()
    assert " 0 failed" in process.communicate(timeout=120)[1]
    assert numbers(tmp_path / "out") == cohort[1]


def test_a_task_that_always_kills_its_worker_fails_alone(tmp_path):
    calls = [partial(os._exit, 1), partial(abs, -7)]
    with open_pool(None, 1, tmp_path) as pool:
        got = [made for _, made in pool.map(operator.call, calls)]
    assert "worker died" in got[0].reason and got[1] == 7


@pytest.mark.parametrize("own_workers", [True, False])
def test_a_stuck_task_fails_in_time_and_the_rest_finish(tmp_path, own_workers):
    with (
        ThreadPoolExecutor(1) as executor,
        open_pool(None if own_workers else executor, 1, tmp_path, 0.2) as pool,
    ):
        calls = [partial(time.sleep, 100), partial(abs, -7)]
        got = dict(pool.map(operator.call, calls, lambda call: 1 if call is calls[0] else 500))
    assert "stuck, and given up after 0.2 s" in got[calls[0]].reason and got[calls[1]] == 7


def test_a_cluster_with_no_workers_is_named(cohort, tmp_path, monkeypatch):
    monkeypatch.setattr(pools, "_GRACE_S", 0)
    with local_cluster(0, tmp_path) as cluster:
        address = cluster.scheduler_address
        with pytest.raises(t1.T1MocoError, match=f"{address} has no workers"):
            t1.run_batch(cohort[0], tmp_path / "out", scheduler=address, timeout_s=0.5)


def test_two_runs_on_one_out_take_turns(cohort, start, tmp_path):
    process = start("--workers", "1")
    until_midway(tmp_path / "out")
    assert run_here(cohort[0], tmp_path / "out").reused == COUNT
    assert f"{COUNT} series made" in process.communicate(timeout=120)[1]
    assert numbers(tmp_path / "out") == cohort[1]


def test_runs_from_an_install_where_nothing_can_be_cached(cohort, start, tmp_path):
    package = tmp_path / "site" / "t1reg_classic"
    shutil.copytree(Path(t1.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(sys.modules["t1reg_classic._kernels"].__file__, package)
    for module in package.rglob("__init__.py"):  # files in the way stop even the superuser
        (module.parent / "__pycache__").touch()
    home = str(package / "__init__.py")
    env = os.environ | {"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": home}
    before = contents(package)
    process = start("--workers", "1", cwd=package.parent, env=env)
    assert f"{COUNT} series made" in process.communicate(timeout=180)[1]
    assert (numbers(tmp_path / "out"), contents(package)) == (cohort[1], before)


def test_a_dask_cluster_gives_the_same_numbers_though_a_worker_dies(cohort, start, tmp_path):
    with local_cluster(2, tmp_path) as cluster:
        process = start("--scheduler", cluster.scheduler_address)
        until_midway(tmp_path / "out")
        os.kill(cluster.workers[0].pid, signal.SIGKILL)
        errors = process.communicate(timeout=120)[1]
    assert process.returncode == 0, errors
    assert numbers(tmp_path / "out") == cohort[1]
