"""Handing tasks to a pool no faster than it works, so that a failure stays with its task."""

import errno
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from ..errors import T1MocoError
from ..failures import describe, without_paths
from .pools import Pool

_DIED = "its worker died, perhaps for lack of memory; run again with fewer workers"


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
        return cls(message, describe(error).replace(f" ({error})", ""))


class Task(NamedTuple):
    """`then` runs in this process with the result or a `Failure`, and may give further tasks."""

    call: Callable[[], Any]
    then: Callable[[Any], Iterable["Task"] | None]
    is_retry: bool = False


def feed(pool: Pool, tasks: Iterable[Task], out: Path) -> None:
    """Run every task. Those that a task gives go first, so that few are held at a time."""
    waiting: list[Iterator[Task]] = [iter(tasks)]
    running: dict[Future[Any], Task] = {}
    finished: SimpleQueue[Future[Any]] = SimpleQueue()
    while waiting or running:
        if waiting and len(running) < pool.capacity():
            if task := next(waiting[-1], None):
                future = pool.submit(_attempt, task.call, out)
                running[future] = task
                future.add_done_callback(finished.put)
            else:
                waiting.pop()
            continue
        future = finished.get()
        task = running.pop(future)
        if future.cancelled():
            raise T1MocoError("the scheduler went away or cancelled the work; run again to resume")
        error = future.exception()
        if isinstance(error, BrokenExecutor) and not task.is_retry:
            waiting.append(iter([task._replace(is_retry=True)]))
            continue
        died = isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"
        waiting.append(iter(task.then(Failure(_DIED, _DIED) if died else future.result()) or ()))


def _attempt(call: Callable[[], Any], out: Path) -> Any:
    try:
        return call()
    except Exception as error:  # whatever spoils one task must not stop the others
        return Failure.of(error, out)
