"""Where tasks run: in processes on this machine, or on a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from .. import __version__
from ..errors import InputError, T1MocoError
from ..threads import set_threads, thread_count

# glibc would return each large array to the system, and fault it in again for the next series.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}


class Pool(NamedTuple):
    """`capacity` gives the number of tasks to keep under way."""

    submit: Callable[..., Future[Any]]
    capacity: Callable[[], int]


@contextmanager
def open_pool(scheduler: str | Executor | None, workers: int | None, mark: Path) -> Iterator[Pool]:
    """`mark` is a file by which the workers of a cluster show that they share our file system."""
    if isinstance(scheduler, Executor):
        yield Pool(scheduler.submit, lambda: 2 * (workers or thread_count()))
    else:
        with _cluster(scheduler, mark) if scheduler else _processes(workers) as pool:
            yield pool


@contextmanager
def _processes(workers: int | None) -> Iterator[Pool]:
    """An executor for each worker, since a death fails every task of its executor.

    Unlike the standard library's, loky's workers do not run the caller's script again.
    """
    import loky

    cores = min(thread_count(), loky.cpu_count())  # loky knows a container's quota
    count = workers or cores
    threads = max(cores // count, 1)
    start = partial(
        loky.ProcessPoolExecutor,
        max_workers=1,
        initializer=_start_worker,
        initargs=(os.getpid(), threads),
        env={"OMP_NUM_THREADS": str(threads), **_KEEP_MEMORY},
    )
    started: list[Any] = []
    idle: list[Any] = []

    def submit(*call: Any) -> Future[Any]:
        while True:
            if not idle:
                started.append(start())
                idle.append(started[-1])
            executor = idle.pop()
            try:
                with _deaf_children():
                    future = executor.submit(*call)
            except BrokenExecutor:
                started.remove(executor)
                executor.shutdown(kill_workers=True)
                continue
            future.add_done_callback(lambda _, executor=executor: idle.append(executor))
            return future

    try:
        yield Pool(submit, lambda: count)
    finally:
        for executor in started:
            executor.shutdown(kill_workers=True)


@contextmanager
def _deaf_children() -> Iterator[None]:
    """Processes started here leave Ctrl-C to us, even while Python is still loading in them."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker(parent: int, threads: int) -> None:
    def end_with_parent() -> None:  # which a kill -9 leaves no time to say so
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    set_threads(threads)
    threading.Thread(target=end_with_parent, daemon=True).start()


@contextmanager
def _cluster(address: str, mark: Path) -> Iterator[Pool]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask; install it with `pip install 't1reg-classic[cluster]'`"
        ) from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{address}: no Dask scheduler answers there; give the address that it printed, "
            "such as tcp://HOST:8786"
        ) from error

    @lru_cache(maxsize=1)
    def threads_at(second: int) -> int:
        with suppress(OSError):  # a lost scheduler shows in the tasks
            return sum(client.nthreads().values())
        return 0

    with client:
        submit = partial(client.get_executor(pure=False).submit, _on_cluster, __version__, mark)
        # More tasks than threads, so that a cluster that adapts to its queue can grow.
        yield Pool(submit, lambda: 32 + 4 * threads_at(int(time.monotonic()) // 5))


def _on_cluster(version: str, mark: Path, function: Callable[..., Any], *arguments: Any) -> Any:
    if version != __version__:
        raise T1MocoError(f"a worker has t1moco {__version__}; install {version} on every machine")
    if not mark.exists():
        raise T1MocoError(
            f"{mark.parent}: a worker cannot see it; put INPUT and OUT on a file system that every "
            "worker has at the same path"
        )
    if thread_count() > 1:  # Dask gives a task one core
        set_threads(1)
    return function(*arguments)
