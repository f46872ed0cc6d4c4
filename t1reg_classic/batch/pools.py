"""Where tasks run, here or on a Dask cluster, so that a failure stays with its task."""

import errno
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, NamedTuple

from .. import __version__
from ..errors import InputError, T1MocoError
from ..failures import describe, without_paths
from ..io.results.database import DATABASE
from ..threads import set_threads, thread_count

TIMEOUT_S = 300.0
_GRACE_S = 10.0
_DIED = "its worker died, perhaps for lack of memory; run again with fewer workers"
# glibc would return each large array to the system, and fault it in again for the next series.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
# loky would take the libraries that a worker loads after its first task for a leak.
_KEEP_MEMORY["LOKY_MAX_MEMORY_LEAK_SIZE"] = str(2**33)


class Failure(NamedTuple):
    """`message` is for the terminal. `reason` has no path, and may go into the tables."""

    message: str
    reason: str

    @classmethod
    def of(cls, error: Exception, out: Path) -> Failure:
        """Raises `error` if the disk is full, since all later tasks would fail too."""
        if isinstance(error, OSError) and error.errno in {errno.ENOSPC, errno.EDQUOT}:
            raise error
        message = describe(error)
        if isinstance(error, T1MocoError | OSError | MemoryError):
            return cls(message, without_paths(message, out))
        # The text of an error that we did not word may quote a header.
        return cls(message, message.replace(f" ({error})", ""))

    @classmethod
    def saying(cls, message: str, out: Path) -> Failure:
        return cls.of(InputError(message), out)


@dataclass(frozen=True)
class Pool:
    """Workers for the cohort in `out`.

    Attributes:
        capacity: Gives the number of tasks to keep under way.
        kill: Ends a task's worker. Where we may not, each worker keeps the time itself.
        name: For a message about workers that are not ours.
    """

    submit: Callable[[Callable[[], Any]], Future[Any]]
    capacity: Callable[[], int]
    out: Path
    timeout_s: float = TIMEOUT_S
    kill: Callable[[Future[Any]], None] | None = None
    name: str = "the executor"

    def map[Item, Made](
        self,
        function: Callable[[Item], Made],
        items: Iterable[Item],
        size: Callable[[Item], int] = lambda _: 1,
    ) -> Iterator[tuple[Item, Made | Failure]]:
        """Each item with what came of it, as they finish. One whose worker dies gets another.

        An item may take `timeout_s` for each unit of its `size`.
        """
        waiting = deque(_Task(item, self.timeout_s * max(size(item), 1)) for item in items)
        running: dict[Future[Any], _Task] = {}
        heard = time.monotonic()
        while waiting or running:
            for _ in range(min(self.capacity() - len(running), len(waiting))):
                task = waiting.popleft()
                call = partial(_attempt, function, task.item, self.out)
                future = self.submit(call if self.kill else partial(_within, task.limit_s, call))
                running[future] = task._replace(deadline=time.monotonic() + task.limit_s)
            done = wait(running, timeout=1, return_when=FIRST_COMPLETED).done
            now = time.monotonic()
            for future, task in list(running.items()):
                if future in done:
                    del running[future]
                    if _is_broken(future) and not task.is_retry:
                        waiting.appendleft(task._replace(is_retry=True))
                    else:
                        yield task.item, _outcome(future)
                    heard = time.monotonic()
                elif self.kill and now > task.deadline and not future.done():
                    del running[future]
                    self.kill(future)
                    yield task.item, _stuck(task.limit_s)
            if running and not self.kill:
                self._check_alive(now - heard, running)

    def _check_alive(self, silent_s: float, running: dict[Future[Any], _Task]) -> None:
        """A worker gives up its task in time, so a longer silence means that there is none."""
        if silent_s > (limit_s := max(task.limit_s for task in running.values()) + _GRACE_S):
            for future in running:
                future.cancel()
            raise T1MocoError(
                f"{self.name} has no workers, or none that answered in {limit_s:.0f} s; "
                "start some, or give a longer `timeout_s=`, and run again to resume"
            )


class _Task(NamedTuple):
    item: Any
    limit_s: float
    deadline: float = 0.0
    is_retry: bool = False


@contextmanager
def open_pool(
    scheduler: str | Executor | None, workers: int | None, out: Path, timeout_s: float = TIMEOUT_S
) -> Iterator[Pool]:
    if isinstance(scheduler, Executor):
        yield Pool(scheduler.submit, lambda: 2 * (workers or thread_count()), out, timeout_s)
    else:
        with _cluster(scheduler, out) if scheduler else _processes(workers, out) as pool:
            yield replace(pool, timeout_s=timeout_s)


def this_process(out: Path) -> Pool:
    """Each task is done before `submit` returns."""

    def submit(call: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(call())
        return future

    return Pool(submit, lambda: 1, out, kill=lambda _: None)


def _attempt[Item, Made](function: Callable[[Item], Made], item: Item, out: Path) -> Made | Failure:
    try:
        return function(item)
    except Exception as error:  # whatever spoils one task must not stop the others
        return Failure.of(error, out)


def _within(limit_s: float, call: Callable[[], Any]) -> Any:
    """A call that is stuck is left to its thread, which frees the worker for the next."""
    future: Future[Any] = Future()

    def work() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    is_done = wait([future], min(limit_s, threading.TIMEOUT_MAX)).done
    return future.result() if is_done else _stuck(limit_s)


def _stuck(limit_s: float) -> Failure:
    cause = describe(
        T1MocoError(f"it was stuck, and given up after {limit_s:g} s; see `timeout_s=`")
    )
    return Failure(cause, cause)


def _is_broken(future: Future[Any]) -> bool:
    return not future.cancelled() and isinstance(future.exception(), BrokenExecutor)


def _outcome(future: Future[Any]) -> Any:
    if future.cancelled():
        raise T1MocoError("the scheduler went away or cancelled the work; run again to resume")
    died = _is_broken(future) or type(future.exception()).__name__ == "KilledWorker"
    return Failure(_DIED, _DIED) if died else future.result()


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

    def kill(future: Future[Any]) -> None:
        executor = next(one for one, own in latest.items() if own is future)
        del latest[executor]
        executor.shutdown(kill_workers=True)

    with lifeline, held:
        try:
            yield Pool(submit, lambda: count, out, kill=kill)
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

    @lru_cache(maxsize=1)
    def threads_at(second: int) -> int:
        with suppress(OSError):  # a lost scheduler shows in the tasks
            return sum(client.nthreads().values())
        return 0

    def capacity() -> int:
        """More tasks than threads, so that a cluster that adapts to its queue can grow."""
        return 32 + 4 * threads_at(int(time.monotonic()) // 5)

    with client:
        submit = partial(client.get_executor(pure=False).submit, _on_cluster, __version__, out)
        yield Pool(submit, capacity, out, name=f"the cluster at {address}")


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
