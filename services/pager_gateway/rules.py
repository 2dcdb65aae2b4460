"""When a message reaches the device: an ordered table of rules. The first to speak wins."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import NamedTuple

from emailvalet.schemas.events import Action
from emailvalet.schemas.profile import Profile


@dataclass(frozen=True, slots=True)
class Situation:
    profile: Profile
    now: float
    snoozed_until: float
    is_capped: bool
    sender: str = ""
    advice: Action = "notify"
    thread_paged_until: float = 0.0


class Outcome(NamedTuple):
    action: Action
    until: float | None = None
    """When held mail comes up again."""


def _muted(case: Situation) -> Outcome | None:
    if _closeness(case.sender, case.profile.mute) > _closeness(case.sender, case.profile.vip):
        return Outcome("hold", next_time(case.profile, case.now, case.profile.digest_times))
    return None


def _unlikely(case: Situation) -> Outcome | None:
    if case.advice == "hold" and not _vip(case):
        return Outcome("hold", next_time(case.profile, case.now, case.profile.digest_times))
    return None


def _snoozed(case: Situation) -> Outcome | None:
    return Outcome("hold", case.snoozed_until) if case.now < case.snoozed_until else None


def _capped(case: Situation) -> Outcome | None:
    if case.is_capped:  # not at midnight, when the count starts again, but with the first digest
        midnight = next_time(case.profile, case.now, [time(0)])
        return Outcome("hold", next_time(case.profile, midnight - 1, case.profile.digest_times))
    return None


def _vip(case: Situation) -> Outcome | None:
    return Outcome("forward") if _closeness(case.sender, case.profile.vip) else None


def _quiet(case: Situation) -> Outcome | None:
    if not case.profile.quiet_hours:
        return None
    start, end = case.profile.quiet_hours
    clock = datetime.fromtimestamp(case.now, case.profile.timezone).time()
    is_quiet = start <= clock < end if start <= end else not end <= clock < start
    return Outcome("hold", next_time(case.profile, case.now, [end])) if is_quiet else None


def _burst(case: Situation) -> Outcome | None:
    return Outcome("hold", case.thread_paged_until) if case.now < case.thread_paged_until else None


class Rule(NamedTuple):
    name: str
    verdict: str
    apply: Callable[[Situation], Outcome | None]


RULES = (
    Rule("muted", "sender is muted", _muted),
    Rule("unlikely", "held for the digest", _unlikely),
    Rule("snoozed", "you had snoozed", _snoozed),
    Rule("capped", "daily cap reached", _capped),
    Rule("vip", "sender is a VIP", _vip),
    Rule("quiet", "quiet hours", _quiet),
    Rule("burst", "thread just paged", _burst),
    Rule("model", "paged", lambda case: Outcome(case.advice)),
)
VERDICTS = {rule.name: rule.verdict for rule in RULES}
# These put a page off. The other two that hold mail judge it unwanted.
DEFERRING = ("snoozed", "capped", "quiet", "burst")


def judge(case: Situation) -> tuple[str, Outcome]:
    return next((rule.name, outcome) for rule in RULES if (outcome := rule.apply(case)))


def _closeness(sender: str, entries: Iterable[str]) -> int:
    """The length of the longest entry that covers the sender, so an address beats its domain."""
    covering = (
        entry
        for entry in entries
        if sender == entry or ("@" not in entry and sender.endswith((f"@{entry}", f".{entry}")))
    )
    return max(map(len, covering), default=0)


def next_time(profile: Profile, now: float, clocks: Iterable[time]) -> float:
    """When the user's clock next shows one of these times."""
    today = datetime.fromtimestamp(now, profile.timezone).date()
    moments = (
        datetime.combine(today + timedelta(days), clock, profile.timezone).replace(fold=fold)
        for clock in clocks
        for days in (0, 1)
        for fold in (0, 1)  # an hour happens twice when summer time ends
    )
    return min(stamp for moment in moments if (stamp := moment.timestamp()) > now)
