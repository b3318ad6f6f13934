"""The events that have been told. Each keeps its number, so that a program can follow them."""

from typing import Any, Literal

import msgspec

from streamgen.records.hits import NO_TIME
from streamgen.records.times import Correction
from streamgen.text import iso

MAX_EVENTS = 1000
ABSENT = 0.02  # a share that sessions straying from other interests can make up
PRESENT = 0.03  # and one that they cannot

Kind = Literal["new", "returned", "growing", "fading", "gone", "split", "merged"]
_RELATIONS = {"split": "from", "merged": "into"}


class Event(msgspec.Struct, frozen=True):
    kind: Kind
    profile: str
    since: int  # when the change began
    noticed: int  # when there was enough evidence of it
    before: float  # shares
    after: float
    sampled: int  # sessions that show it
    related: str = ""  # the profile that it split from, or merged into
    label: str = ""  # the profile's at the time
    number: int = 0
    is_final: bool = False  # it is not checked against the store again

    def described(self, label: str | None) -> dict[str, Any]:
        before, after = round(self.before, 4), round(self.after, 4)
        has_survivors = self.kind == "gone" and after > PRESENT and not self.is_final  # as after a merge
        return {
            "number": self.number,
            "since": iso(self.since),
            "time": iso(self.noticed),
            "kind": "fading" if has_survivors else self.kind,
            "profile": self.profile,
            "label": label or self.label,
            **({_RELATIONS[self.kind]: self.related} if self.related else {}),
            "evidence": {"since": iso(self.since), "before": before, "after": after, "sampled": self.sampled},
        }


class EventLog(msgspec.Struct, frozen=True):
    events: list[Event] = msgspec.field(default_factory=list)
    raised: int = 0
    reviewed_to: int = NO_TIME  # the store has been searched for events up to here
    closed_before: int = NO_TIME  # an earlier release told the events up to here

    def extended(self, new: list[Event]) -> "EventLog":
        in_order = sorted(new, key=lambda event: event.noticed)
        numbered = [msgspec.structs.replace(event, number=self.raised + n) for n, event in enumerate(in_order, 1)]
        return msgspec.structs.replace(
            self, events=[*self.events, *numbered][-MAX_EVENTS:], raised=self.raised + len(new)
        )

    def reopened(self, time: int) -> "EventLog":
        """For sessions of an earlier time that have come only now."""
        return self if time >= self.reviewed_to else msgspec.structs.replace(self, reviewed_to=time)

    def redated(self, correction: Correction) -> "EventLog":
        events = [
            msgspec.structs.replace(e, since=correction.applied(e.since), noticed=correction.applied(e.noticed))
            for e in self.events
        ]
        return msgspec.structs.replace(self, events=events, reviewed_to=correction.applied(self.reviewed_to))
