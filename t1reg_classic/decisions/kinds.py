"""What a reader can decide about a result.

Each decision settles one `subject`, and replaces any earlier decision on it. The tags and the
fields' names are stored, so they never change.
"""

from typing import Annotated

from msgspec import Meta, Struct

from ..contours import Contour, Heart, Level

MOST_CHARACTERS = 2000

Text = Annotated[str, Meta(max_length=MOST_CHARACTERS)]
Name = Annotated[str, Meta(max_length=200, pattern=r"\S")]
Index = Annotated[int, Meta(ge=0)]
Subject = tuple[object, ...]


class _Kind(Struct, frozen=True, tag_field="kind"):
    pass


class Accept(_Kind, frozen=True, tag="accept"):
    """The slice has been looked at, and may be used."""

    slice_index: Index = 0

    @property
    def subject(self) -> Subject:
        return "use", self.slice_index


class Reject(_Kind, frozen=True, tag="reject"):
    """The slice goes into no figure of any table."""

    reason: Name
    slice_index: Index = 0

    @property
    def subject(self) -> Subject:
        return "use", self.slice_index


class ExcludeSegment(_Kind, frozen=True, tag="exclude segment"):
    """An AHA segment is left out, also of the septum, the wall and the global value."""

    segment: Annotated[int, Meta(ge=1, le=16)]
    reason: Text = ""
    slice_index: Index = 0

    @property
    def subject(self) -> Subject:
        return "segment", self.slice_index, self.segment


class ExcludeFrame(_Kind, frozen=True, tag="exclude frame"):
    """Every slice of the series is fitted again without this frame, counted from 0."""

    frame: Index
    reason: Text = ""

    @property
    def subject(self) -> Subject:
        return "frame", self.frame


class Contours(_Kind, frozen=True, tag="contours"):
    """The contours and insertion points in place of those found; None where there is no heart."""

    heart: Heart | None
    slice_index: Index = 0

    @property
    def subject(self) -> Subject:
        return "contours", self.slice_index


class SetLevel(_Kind, frozen=True, tag="level"):
    level: Level
    slice_index: Index = 0

    @property
    def subject(self) -> Subject:
        return "level", self.slice_index


class Pair(_Kind, frozen=True, tag="pair"):
    """The name of the post-contrast result that goes with this native slice, or None for none."""

    post: Name | None
    slice_index: Index = 0

    @property
    def subject(self) -> Subject:
        return "pair", self.slice_index


class FreeRegion(_Kind, frozen=True, tag="region"):
    """A closed polygon of voxel positions (i, j) whose T1 gets a row under `name`."""

    name: Name
    contour: Contour
    slice_index: Index = 0

    @property
    def subject(self) -> Subject:
        return "region", self.slice_index, self.name


class Comment(_Kind, frozen=True, tag="comment"):
    text: Text
    slice_index: Index = 0

    @property
    def subject(self) -> Subject:
        return "comment", self.slice_index


Choice = (
    Accept
    | Reject
    | ExcludeSegment
    | ExcludeFrame
    | Contours
    | SetLevel
    | Pair
    | FreeRegion
    | Comment
)


class Withdraw(_Kind, frozen=True, tag="withdraw"):
    """Return the subject of `decision` to what the program found, as by including a frame again."""

    decision: Choice

    @property
    def subject(self) -> Subject:
        return self.decision.subject


class Undo(_Kind, frozen=True, tag="undo"):
    """The entry with this id counts as never made."""

    entry: int


Decision = Choice | Withdraw


def slice_of(decision: Decision | Undo) -> int | None:
    """The slice that a decision is about, or None if it is about the whole series."""
    if isinstance(decision, Withdraw):
        return slice_of(decision.decision)
    return None if isinstance(decision, ExcludeFrame | Undo) else decision.slice_index
