"""Whether a map can be trusted, and why not."""

from ...verdict import Quality, SegmentQuality, SliceQuality, Verdict
from .assessing import assess
from .judging import judge

__all__ = ["Quality", "SegmentQuality", "SliceQuality", "Verdict", "assess", "judge"]
