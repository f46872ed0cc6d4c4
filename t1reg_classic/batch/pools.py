"""Where tasks run, here or on a Dask cluster, so that a failure stays with its task."""

import errno
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from .. import __version__
from ..errors import InputError, T1MocoError
from ..failures import describe, without_paths
from ..io.results.database import DATABASE
from ..threads import set_threads, thread_count

Item = TypeVar("Item")
Made = TypeVar("Made")

_DIED = "its worker died, perhaps for lack of memory; run again with fewer workers"
# glibc would return each large array to the system, and fault it in again for the next series.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}


class Failure(NamedTuple):
    """`message` is for the terminal. `reason` has no path, and may go into the tables."""

    message: str
    reason: str

    @classmethod
    def of(cls, error: Exception, out: Path) -> "Failure":
        """Raises `error` if the disk is full, since all later tasks would fail too."""
        if isinstance(error, OSError) and error.errno in {errno.ENOSPC, errno.EDQUOT}:
            raise error
        message = describe(error)
        if isinstance(error, T1MocoError | OSError | MemoryError):
            return cls(message, without_paths(message, out))
        # The text of an error that we did not word may quote a header.
        return cls(message, message.replace(f" ({error})", ""))


@dataclass(frozen=True)
class Pool:
    """`capacity` gives the number of tasks to keep under way."""

    submit: Callable[[Callable[[], Any]], Future[Any]]
    capacity: Callable[[], int]
    out: Path

    def map(
        self, function: Callable[[Item], Made], items: Iterable[Item]
    ) -> Iterator[tuple[Item, Made | Failure]]:
        """Each item with what came of it, as they finish. One whose worker dies gets another."""
        waiting = deque((item, False) for item in items)
        running: dict[Future[Any], tuple[Item, bool]] = {}
        while waiting or running:
            for _ in range(min(self.capacity() - len(running), len(waiting))):
                task = waiting.popleft()
                running[self.submit(partial(_attempt, function, task[0], self.out))] = task
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                item, is_retry = running.pop(future)
                if future.cancelled():
                    raise T1MocoError("the scheduler went away or cancelled the work; run again")
                error = future.exception()
                if isinstance(error, BrokenExecutor) and not is_retry:
                    waiting.appendleft((item, True))
                elif isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker":
                    yield item, Failure(_DIED, _DIED)
                else:
                    yield item, future.result()


@contextmanager
def open_pool(scheduler: str | Executor | None, workers: int | None, out: Path) -> Iterator[Pool]:
    if isinstance(scheduler, Executor):
        yield Pool(scheduler.submit, lambda: 2 * (workers or thread_count()), out)
    else:
        with _cluster(scheduler, out) if scheduler else _processes(workers, out) as pool:
            yield pool


def _attempt(function: Callable[[Item], Made], item: Item, out: Path) -> Made | Failure:
    try:
        return function(item)
    except Exception as error:  # whatever spoils one task must not stop the others
        return Failure.of(error, out)


@contextmanager
def _processes(workers: int | None, out: Path) -> Iterator[Pool]:
    """An executor for each worker, since a death fails every task of its executor.

    Unlike the standard library's, loky's workers do not run the caller's script again.
    """
    import loky

    cores = min(thread_count(), loky.cpu_count())  # loky knows a container's quota
    count = workers or cores
    threads = max(cores // count, 1)
    lifeline, held = Pipe(duplex=False)
    start = partial(
        loky.ProcessPoolExecutor,
        max_workers=1,
        initializer=_start_worker,
        initargs=(lifeline, threads),
        env={"OMP_NUM_THREADS": str(threads), **_KEEP_MEMORY},
    )
    latest: dict[Any, Future[Any]] = {}

    def submit(call: Callable[[], Any]) -> Future[Any]:
        executor = next((one for one, future in latest.items() if future.done()), None) or start()
        try:
            latest[executor] = executor.submit(call)
        except BrokenExecutor:
            del latest[executor]
            executor.shutdown(kill_workers=True)
            return submit(call)
        return latest[executor]

    with lifeline, held:
        try:
            yield Pool(submit, lambda: count, out)
        finally:
            for executor in latest:
                executor.shutdown(kill_workers=True)


def _start_worker(lifeline: Any, threads: int) -> None:
    def end_with_parent() -> None:  # which a kill leaves no time to say so
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the main process to answer
    set_threads(threads)
    threading.Thread(target=end_with_parent, daemon=True).start()


@contextmanager
def _cluster(address: str, out: Path) -> Iterator[Pool]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "`scheduler=` needs Dask; install it with `pip install 't1reg-classic[cluster]'`"
        ) from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{address}: no Dask scheduler answers there; give the address that it printed, "
            "such as tcp://HOST:8786"
        ) from error

    def capacity() -> int:
        """More tasks than threads, so that a cluster that adapts to its queue can grow."""
        with suppress(OSError):  # a lost scheduler shows in the tasks
            return 32 + 4 * sum(client.nthreads().values())
        return 32

    with client:
        submit = partial(client.get_executor(pure=False).submit, _on_cluster, __version__, out)
        yield Pool(submit, capacity, out)


def _on_cluster(version: str, out: Path, call: Callable[[], Any]) -> Any:
    if version != __version__:
        raise T1MocoError(f"a worker has t1moco {__version__}; install {version} on every machine")
    if not (out / DATABASE).exists():
        raise T1MocoError(
            f"{out}: a worker cannot see it; put INPUT and OUT on a file system that every "
            "worker has at the same path"
        )
    if thread_count() > 1:  # Dask gives a task one core
        set_threads(1)
    return call()
