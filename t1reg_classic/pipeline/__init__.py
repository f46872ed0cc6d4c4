"""From series to result folders, and back to the source frames."""

from .inputs import process_all
from .job import Options
from .moving import apply, move_image
from .reusing import made_from
from .running import Outcome, complete, process

__all__ = [
    "Options",
    "Outcome",
    "apply",
    "complete",
    "made_from",
    "move_image",
    "process",
    "process_all",
]
