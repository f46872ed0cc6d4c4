"""Telling the scheme from the names, the sequence and the timing."""

import re

import numpy as np

from ... import timing
from ...errors import InputError
from ...scheme import SCHEMES, Scheme
from ...timing import Times
from ..formats.frames import TRIGGER_TIME, Protocol, plain
from ..formats.vendors import VENDORS, Vendor

_PRODUCT_MOLLI = "|".join(vendor.molli_name for vendor in VENDORS if vendor.molli_name)


def is_named_t1(protocol: Protocol) -> bool:
    """Whether the names alone say that this is T1 mapping."""
    is_stated = bool(protocol.scheme or protocol.irt1 or _named(protocol))
    return is_stated or protocol.has_word(r"t1 ?map")


def is_named_molli(protocol: Protocol) -> bool:
    return protocol.has_word(f"molli|{_PRODUCT_MOLLI}")


def is_named_saturation(protocol: Protocol) -> bool:
    return any(not scheme.facts.inverted for scheme in _named(protocol))


def is_spin_echo(protocol: Protocol) -> bool:
    """GE and Philips write only IR for spin-echo inversion recovery."""
    is_stated = "SE" in protocol.sequence or protocol.sequence == ("IR",)
    return is_stated or protocol.has_word(r"\b(ir ?t?se|t?se ?ir)\b")


def detect(protocol: Protocol, times_ms: Times, label: str, separate: bool) -> tuple[Scheme, str]:
    """The scheme and the reason for it. `separate` says that each time had its own scan."""
    if protocol.scheme is not None:
        if protocol.scheme not in {*SCHEMES, "stone"}:
            raise InputError(f"the sidecar's Scheme must be one of {', '.join(SCHEMES)}")
        return Scheme(protocol.scheme.replace("stone", "ir")), "the sidecar's Scheme"
    named = _named(protocol)
    # An irregular rhythm may hide the pattern in some slices.
    timed = dict(filter(None, (_from_timing(row, label) for row in times_ms)))
    if len(timed) == 1 and (agreed := timed.keys() & named.keys()):
        return (scheme := agreed.pop()), named[scheme]
    if len(named) > 1 or len(timed) > 1:
        raise _unclear(", but ".join([*named.values(), *timed.values()]))
    for scheme, reason in named.items():
        # Plain IR can have any times, so a name that is nothing else outweighs them.
        if timed and not protocol.has_word(r"^(ir|stone|inversion recovery)$"):
            raise _unclear(f"{reason}, but it has {next(iter(timed.values()))}")
        return scheme, reason
    if is_spin_echo(protocol) and (protocol.sequence != ("IR",) or separate or not timed):
        return Scheme.IR, "a spin-echo sequence"
    for scheme, reason in timed.items():
        # BIDS has no suffix for MOLLI, so IRT1 says only that there was an inversion.
        if scheme.facts.inverted or not protocol.irt1:
            return scheme, reason
    if all(_is_product_molli(protocol, row) for row in times_ms):
        return Scheme.MOLLI, "the vendor's MOLLI, at an irregular rhythm"
    may_be_molli = any(_has_increment(vendor, row) for vendor in VENDORS for row in times_ms)
    if protocol.irt1 and not (is_named_molli(protocol) or may_be_molli):
        return Scheme.IR, "the BIDS suffix names plain IR"
    if separate:
        return Scheme.IR, "a scan of its own for each inversion time"
    raise _unclear("it cannot be told from the names or the timing")


def _is_product_molli(protocol: Protocol, times: Times) -> bool:
    is_named = protocol.has_word(_PRODUCT_MOLLI) and timing.could_be_molli(times)
    return is_named or _has_increment(protocol.vendor, times)


def _has_increment(vendor: Vendor, times: Times) -> bool:
    if vendor.molli_increment_ms is None or not timing.could_be_molli(times):
        return False
    first, second = np.sort(times)[:2]
    return bool(abs(second - first - vendor.molli_increment_ms) <= 3)


def _from_timing(times: Times, label: str) -> tuple[Scheme, str] | None:
    if label == TRIGGER_TIME and timing.is_continuous(times):
        return Scheme.MOLLI, "a continuous readout after one pulse, as in Look-Locker"
    for name, facts in SCHEMES.items():
        # A trigger time of 0 is no sign of an unprepared frame.
        is_usable = facts.recognise and not (label == TRIGGER_TIME and facts.unprepared)
        if is_usable and facts.recognise and (pattern := facts.recognise(times)):
            return Scheme(name), f"{pattern}, as in {facts.title}"
    return None


def _named(protocol: Protocol) -> dict[Scheme, str]:
    named: dict[Scheme, str] = {}
    for field, text in protocol.names:
        for name, facts in SCHEMES.items():
            if any(re.search(pattern, plain(text)) for pattern in facts.names):
                named.setdefault(Scheme(name), f"{field} names {facts.title}")
    return named


def _unclear(cause: str) -> InputError:
    choices = ", ".join(name for name in SCHEMES if name != Scheme.NONE)
    return InputError(
        f"the scheme is unclear: {cause}; it changes T1 by 10% or more, so choose one of "
        f"{choices} with `scheme=`"
    )
