"""One series in, one result folder out."""

from .job import Options, earlier_result
from .reusing import made_from
from .running import Outcome, complete, process

__all__ = ["Options", "Outcome", "complete", "earlier_result", "made_from", "process"]
