"""Keeping the tables on disk in step with the decisions.

A process of its own writes them. So a large cohort's tables slow no edit, and what has been begun
is finished even if the server is killed.
"""

import os
import subprocess
import sys
import threading
from pathlib import Path

from .. import batch
from ..decisions import last_id
from ..errors import T1MocoError
from ..failures import describe
from ..threads import set_threads

_PAUSE_S = 1.0  # that a reader must make before the tables are written
_PROGRAM = f"import sys, {__name__} as upkeep; upkeep.in_background(sys.argv[1])"


class Upkeep(threading.Thread):
    """It watches the table of decisions, so it also follows those that a script makes."""

    def __init__(self, out: Path) -> None:
        super().__init__(daemon=True)
        self._out, self._stopping = out, threading.Event()
        self._written: int | None = None

    def run(self) -> None:
        seen = tried = None
        while not self._stopping.wait(_PAUSE_S):
            before, seen = seen, last_id(self._out)
            if before == seen != tried:
                tried = seen
                # -P keeps the working folder, which may hold anything, off the import path.
                command = [sys.executable, "-P", "-c", _PROGRAM, str(self._out)]
                # In a group of its own, so that Ctrl-C lets it finish. In a session of its own,
                # Linux would give it half the processor however nice it was.
                if subprocess.call(command, stdout=subprocess.DEVNULL, process_group=0) == 0:
                    self._written = seen

    def finish(self) -> None:
        self._stopping.set()
        if self.is_alive():
            self.join()
        if self._written != last_id(self._out):
            batch.refresh(self._out)


def in_background(out: str) -> None:
    set_threads(1)
    if sys.platform != "win32":
        os.nice(19)
    try:
        batch.refresh(Path(out))
    except KeyboardInterrupt:  # on Windows; the server has had it too, and does the rest
        sys.exit(1)
    except (T1MocoError, OSError) as error:
        sys.exit(f"Warning: the tables are not up to date: {describe(error)}")
