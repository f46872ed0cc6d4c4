"""Which series belong to one examination, in terms that do not tell whose it is."""

import hashlib
from collections.abc import Hashable, Sequence
from functools import lru_cache
from pathlib import Path

from ..formats.frames import VISIT_FIELDS, Frame, Identity, clock_seconds
from .found import digest
from .group import Group, by, shared


def identify_examinations(groups: Sequence[Group]) -> None:
    """Set each group's `identity`, and a `study` that parts the examinations of this scan."""
    for group in groups:
        group.identity = _steady(group.frames)
    for visit in by(groups, lambda group: (group.identity[:2], group.first.dicom)):
        if visit[0].first.dicom:
            _relink(visit)
    for group in groups:
        ordinary = group.identity.study_uid or not group.first.dicom
        group.study = digest(group.first.study if ordinary else _digest(group.identity))
    for study in by(groups, lambda group: group.study):
        identities = _by_identity(study)
        for members in identities:
            for folder, part in _by_folder(members):
                if len(identities) > 1 or folder:
                    key = digest(f"{part[0].study} {_digest(part[0].identity)} {folder}")
                    for group in part:
                        group.study, group.folder = key, folder


def examination_of(group: Group) -> str:
    """The digest that results keep; empty where the headers cannot tell the examination."""
    uids = {frame.identity.study_uid for frame in group.frames}
    if 2 * len(uids) <= len(group.files) and len(uids) > 1:  # the rest may have any of them
        return ""
    identity = group.identity
    if group.keeps_uid:
        identity = identity._replace(study_uid=group.first.identity.study_uid)
    if group.folder and _has_any(identity):
        identity = identity._replace(visit=(*identity.visit, group.folder))
    return _digest(identity)


def search_keys(frames: Sequence[Frame]) -> set[str]:
    """Keys that a folder's DICOM frames share with all that may belong to their examination."""
    keys = set()
    for visit in by((f for f in frames if f.dicom), lambda frame: frame.identity[:2]):
        studies = {frame.study for frame in visit}
        keys |= studies
        # UIDs that change within a folder, or single images, say nothing of where the rest is.
        if len(studies) > 1 or len(visit) == 1 or _is_telling(visit[0].identity):
            keys.add(_digest(visit[0].identity._replace(study_uid="")))
    return set(map(digest, keys))


def _by_identity(groups: Sequence[Group]) -> list[list[Group]]:
    """Derived images often lack some fields, and then go with the one identity that they fit."""
    fields = {g.identity: (*g.identity.patient, *g.identity.visit) for g in groups}
    derived = [g for g in groups if g.is_derived]
    originals = {group.identity for group in groups if not group.is_derived}
    for group in derived:
        own = fields[group.identity]
        fits = [
            identity
            for identity in originals
            if all(a in {"", b} for a, b in zip(own, fields[identity], strict=True))
        ]
        if len(fits) == 1:
            group.identity = fits[0]
    return by(groups, lambda group: group.identity)


def _steady(frames: Sequence[Frame]) -> Identity:
    """The identity, less the fields that differ between the frames of one series."""
    identities = {frame.identity for frame in frames}
    patients, visits, uids = zip(*identities, strict=True)
    patient, visit = (
        tuple(shared(values) or "" for values in zip(*fields, strict=True))
        for fields in (patients, visits)
    )
    return Identity(patient, visit, shared(uids) or "")


def _relink(visit: Sequence[Group]) -> None:
    """Drop the study's UID where it changes within what all other fields call one visit."""
    unsteady = [group for group in visit if not group.identity.study_uid]
    changing = {frame.identity.study_uid for group in unsteady for frame in group.frames} - {""}
    numbers = [shared(g.numbers for g in same) for same in by(visit, lambda g: g.identity)]
    is_new_for_each_series = (
        len(numbers) > 1
        and all(numbers)
        and len(set(numbers)) == len(numbers)
        and _is_telling(visit[0].identity)
    )
    for group in visit:
        is_lone = bool(changing) and len(group.files) == 1  # so it cannot show the change itself
        if is_new_for_each_series or is_lone or group.identity.study_uid in changing:
            group.keeps_uid = bool(group.identity.study_uid) and not is_new_for_each_series
            group.identity = group.identity._replace(study_uid="")


def _is_telling(identity: Identity) -> bool:
    """Whether the patient and the study's start are real, and no anonymiser's round defaults."""
    visit = dict(zip(VISIT_FIELDS, identity.visit, strict=False))
    start_s = clock_seconds(visit["StudyTime"])
    return bool(any(identity.patient[:2]) and visit["StudyDate"] and start_s and start_s % 60)


def _by_folder(groups: Sequence[Group]) -> list[tuple[str, list[Group]]]:
    """Groups with one identity, parted by the fewest folders that leave no series there twice."""
    folders = {group: group.first.path.parent.absolute().parts for group in groups}
    deepest = max(map(len, folders.values()))
    is_silent = groups[0].first.dicom and not _has_any(groups[0].identity)
    for depth in [deepest] if is_silent else range(deepest + 1):
        parts = by(groups, lambda group: folders[group][:depth])  # noqa: B023
        repeats = (same for part in parts for same in by(part, _claim))
        if depth == deepest or all(shared(folders[g] for g in same) for same in repeats):
            break
    if len(parts) == 1 and not is_silent:
        return [("", parts[0])]
    return [(str(Path(*folders[part[0]][:depth])), part) for part in parts]


def _claim(group: Group) -> Hashable:
    """Within an examination only one such scan has this number, unless all were made 0 or 1."""
    if max(group.numbers, default=0) <= 1 or len(group.slices[0]) == 1:
        return group
    protocol = group.protocol
    return group.numbers, group.first.part, protocol.moco, protocol.names, group.first.instance


def _has_any(identity: Identity) -> bool:
    return any((*identity.patient, *identity.visit, identity.study_uid))


@lru_cache(maxsize=1024)
def _digest(identity: Identity) -> str:
    """A guess can be tested only with every field right at once, the study's random UID included.

    Where that UID is gone, scrypt still makes each guess slow.
    """
    if not _has_any(identity):
        return ""
    secret, salt = (ascii(part).encode() for part in (identity.patient, tuple(identity[1:])))
    return hashlib.scrypt(secret, salt=salt, n=2**12, r=8, p=1, dklen=8).hex()
