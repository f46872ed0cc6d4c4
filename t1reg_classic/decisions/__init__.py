"""A reader's decisions: making them, keeping them, and applying them to a result."""

from .applying import Reviewed, reviewed
from .deciding import decide, decide_together, declare, standing, undo
from .journal import Entry, history, last_id
from .kinds import (
    Accept,
    Comment,
    Contours,
    Decision,
    ExcludeFrame,
    ExcludeSegment,
    FreeRegion,
    Pair,
    Reject,
    SetLevel,
    Undo,
    Withdraw,
    slice_of,
)
from .state import Standing, State

__all__ = [
    "Accept",
    "Comment",
    "Contours",
    "Decision",
    "Entry",
    "ExcludeFrame",
    "ExcludeSegment",
    "FreeRegion",
    "Pair",
    "Reject",
    "Reviewed",
    "SetLevel",
    "Standing",
    "State",
    "Undo",
    "Withdraw",
    "decide",
    "decide_together",
    "declare",
    "history",
    "last_id",
    "reviewed",
    "slice_of",
    "standing",
    "undo",
]
