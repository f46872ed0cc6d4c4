"""Decisions in words."""

from .. import decisions as d


def in_words(decision: d.Decision | d.Undo) -> str:
    match decision:
        case d.Accept():
            return "Accepted"
        case d.Reject(reason):
            return f"Rejected: {reason}"
        case d.ExcludeSegment(segment, reason):
            return f"Segment {segment} excluded" + f": {reason}" * bool(reason)
        case d.ExcludeFrame(frame, reason):
            return f"Frame {frame} excluded" + f": {reason}" * bool(reason)
        case d.Contours(heart):
            return "Contours corrected" if heart else "Contours removed"
        case d.SetLevel(level):
            return f"Level set to {level}"
        case d.Pair(post):
            return "Pairing changed" if post else "Pairing removed"
        case d.FreeRegion(name):
            return f"Free region: {name}"
        case d.Comment(text):
            return "Comment" if text else "Comment cleared"
        case d.Withdraw(withdrawn):
            return f"{in_words(withdrawn)} (withdrawn)"
    return "Undone"


def sentence(text: str) -> str:
    return text and f"{text[0].upper()}{text[1:].removesuffix('.')}."
