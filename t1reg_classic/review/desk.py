"""The folder under review: its queue, and the examinations that are open."""

import os
import threading
from collections import OrderedDict
from pathlib import Path
from typing import Any

from .. import batch
from ..decisions.journal import reader_name
from ..errors import InputError
from ..io.results import THUMBNAIL, is_result
from .guards import result_folder
from .queueing import Folders, queue_rows
from .sitting import Sitting

_MOST_OPEN = 4  # the one shown, the next, the last and another window's


class Desk:
    def __init__(self, out: Path, reader: str | None = None) -> None:
        if is_result(out):
            out = Path(os.path.abspath(out)).parent  # noqa: PTH100, as for its decisions
        if not out.is_dir() or not any(map(is_result, out.iterdir())):
            raise InputError(
                f"{out} holds no result; give the OUT of `t1moco batch` or `t1moco register`"
            )
        if not os.access(out, os.W_OK):
            raise InputError(f"{out} is read-only, and decisions are stored there; review a copy")
        batch.adopt(out)
        self.out, self.reader, self._folders = out, reader_name(reader), Folders(out)
        self._open: OrderedDict[str, Sitting] = OrderedDict()
        self._lock = threading.Lock()

    def queue(self) -> dict[str, Any]:
        rows = queue_rows(self.out, self._folders)
        return {"name": self.out.resolve().name, "reader": self.reader, "examinations": rows}

    def thumbnail(self, name: str) -> Path:
        return result_folder(self.out, name) / THUMBNAIL

    def sitting(self, key: str) -> Sitting:
        with self._lock:
            sitting = self._open.pop(key, None) or Sitting(self.out, key, self._folders)
            self._open[key] = sitting
            if len(self._open) > _MOST_OPEN:
                self._open.popitem(last=False)
            return sitting
