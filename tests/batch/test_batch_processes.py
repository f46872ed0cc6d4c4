"""The faults that take real processes, and a real Dask cluster on loopback."""

import operator
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import pytest
from cohorts import contents, numbers, run_here, whole_results, write_tree
from distributed import LocalCluster

import t1reg_classic as t1
from t1reg_classic.batch.pools import open_pool

COUNT = 12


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
    assert not list(out.glob(".*"))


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
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path,
        **loopback,
    ) as cluster:
        process = start("--scheduler", cluster.scheduler_address)
        until_midway(tmp_path / "out")
        os.kill(cluster.workers[0].pid, signal.SIGKILL)
        errors = process.communicate(timeout=120)[1]
    assert process.returncode == 0, errors
    assert numbers(tmp_path / "out") == cohort[1]
