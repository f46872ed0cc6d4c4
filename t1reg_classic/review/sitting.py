"""One examination, held in memory while it is reviewed, so that an edit is measured quickly."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .. import batch, decisions, pipeline
from ..batch.rows import record_stamp
from ..decisions import Decision, Reviewed, reviewed
from ..decisions.deciding import Overtaken
from ..errors import InputError
from ..io.results import RECORD, open_result
from .guards import result_folder
from .pictures import Pictures
from .queueing import Folders
from .remembering import Measurer
from .showing import shown
from .wording import in_words


class Sitting:
    """It holds no decision: each answer is measured from those in the database."""

    def __init__(self, out: Path, key: str, folders: Folders) -> None:
        self._out, self._key, self._folders = out, key, folders
        self._scans: dict[str, tuple[str, Reviewed]] = {}
        self._measurer = Measurer()
        self._pictures = Pictures(f"api/examinations/{key}/images/")
        self._lock = threading.RLock()

    def show(self) -> dict[str, Any]:
        with self._lock:
            # Read first: an entry that comes in meanwhile must not count as seen.
            seen = decisions.last_id(self._out)
            self._measurer.turn_page()
            self._pictures.turn_page()
            t1_of, ecv_of = self._measurer.t1_of, self._measurer.ecv_of
            found = batch.measure(self._out, self._key, load=self._load, t1_of=t1_of, ecv_of=ecv_of)
            names = found.examination.results
            self._scans = {name: own for name, own in self._scans.items() if name in names}
            return shown(self._out, found, self._pictures, self._folders) | {"seen": seen}

    def image(self, name: str) -> bytes:
        if (data := self._pictures.named(name)) is None:  # other examinations pushed this one out
            self.show()
            data = self._pictures.named(name)
        if data is None:
            raise Overtaken("this image has meanwhile changed")
        return data

    def decide(
        self, made: Sequence[tuple[str, str, Decision]], reader: str, seen: int | None
    ) -> None:
        """Each is a result's name, the digest of the map that the reader saw, and the decision."""
        with self._lock:
            pairs = []
            for name, digest, decision in made:
                if name not in self._members():
                    raise InputError(f"this examination has no result {name!r}")
                result = self._load(name).automatic
                if result.meta.map_digest != digest:
                    raise Overtaken("the map has just been made again; look at the new one first")
                pairs.append((result, decision))
            decisions.decide_together(pairs, reader=reader, seen=seen)

    def undo(self, reader: str) -> list[str]:
        with self._lock:
            results = [self._load(name).automatic for name in self._members()]
            undone = decisions.undo(*results, reader=reader) if results else []
            return [in_words(entry.decision) for entry in undone]

    def _members(self) -> list[str]:
        if not self._scans:
            self.show()
        return list(self._scans)

    def _load(self, name: str) -> Reviewed:
        folder = self._out / name
        stamp, earlier = self._scans.get(name, ("", None))
        if earlier and stamp == record_stamp(folder / RECORD):
            scan = reviewed(earlier.automatic, earlier)
        else:
            stamp = record_stamp(result_folder(self._out, name) / RECORD)
            result = pipeline.complete(open_result(folder))
            # Read now what an edit will need, which a batch might also replace by then.
            _ = result.corrected, result.motion, result.scanner_t1_ms
            scan = reviewed(result)
        self._scans[name] = stamp, scan
        return scan
