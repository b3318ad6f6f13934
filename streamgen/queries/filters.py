"""A question's period and its `where` conditions."""

import re
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import unquote_plus

import numpy as np

from streamgen.arrays import Array
from streamgen.errors import UsageError
from streamgen.model.estimation import NOISE
from streamgen.pages.channels import CHANNELS, origin_of, usual_name
from streamgen.pages.naming import host_name, split_target
from streamgen.pages.steps import Step
from streamgen.profiles.hiding import OTHER
from streamgen.queries.requests import NO_PROFILE, SEGMENTS, NotFoundError, UnanswerableError
from streamgen.queries.selected import Selected
from streamgen.records.times import Period
from streamgen.records.traits import DEVICES
from streamgen.settings import Settings
from streamgen.text import printable

KEYS = (*SEGMENTS, "profile", "entry", "saw")
_VALUES = {"channel": CHANNELS, "device": DEVICES[1:]}
_CONDITION = re.compile(r"\s*(\w+)\s*(!?=)\s*(\S.*?)\s*", re.DOTALL)


class Condition(NamedTuple):
    key: str
    is_negated: bool
    value: str

    @classmethod
    def of(cls, text: str) -> "Condition":
        if not (parts := _CONDITION.fullmatch(text)) or parts[1].lower() not in KEYS:
            raise UnanswerableError(
                f"--where cannot be {printable(text)!r}. "
                f"Write KEY=VALUE or KEY!=VALUE, with a key of: {', '.join(KEYS)}."
            )
        return cls(parts[1].lower(), parts[2] == "!=", parts[3])


def period_of(since: str, until: str, settings: Settings) -> Period:
    try:
        return Period.of(settings.changed({"since": since, "until": until}))
    except UsageError as error:
        raise UnanswerableError(printable(str(error))) from None


def label_of(key: str, selected: Selected) -> int:
    """A profile that was merged stands for the one that it is in."""
    if key == NO_PROFILE:
        return NOISE
    if key not in selected.ids:
        raise NotFoundError(f"There is no profile {printable(key)}. `streamgen profiles` lists the ids.")
    return int(selected.classifier.heirs[selected.ids.index(key)])


def filtered(selected: Selected, conditions: Iterable[str]) -> Selected:
    """A session must have one of the values given for each key, and must have seen every `saw`."""
    wanted: defaultdict[str, list[Array]] = defaultdict(list)
    for text in conditions:
        key, is_negated, value = Condition.of(text)
        if key == "profile" and not is_negated and value in selected.snapshot.choices.ignored:
            raise UnanswerableError(
                f"{value} is ignored, so it is in no figure. `ignore --undo {value}` brings it back."
            )
        matches = _matching(key, value, selected)
        group = text if is_negated or key == "saw" else key  # a session must meet one condition of every group
        wanted[group].append(matches != is_negated)
    if not wanted:
        return selected
    part = selected.take(np.flatnonzero(np.all([np.any(options, axis=0) for options in wanted.values()], axis=0)))
    part.is_filtered = True
    return part


def _matching(key: str, value: str, selected: Selected) -> Array:
    if key == "profile":
        is_member: Array = selected.labels == label_of(value, selected)
        return is_member
    if key == "saw":
        return selected.reaching(Step.given(value, selected.settings))
    if key == "entry":
        entered: Array = selected.views_matching(selected.matcher(value))[selected.written.offsets[:-1]]
        return entered
    if key == "campaign" and value in selected.segments[key].names:  # `Sale` and `sale` are listed apart
        return selected.segments[key].matching(value.__eq__)
    value = value.lower()
    if key in _VALUES and value not in _VALUES[key]:
        raise UnanswerableError(f"There is no {key} {printable(value)!r}. It is one of: {', '.join(_VALUES[key])}.")
    if key == "country" and (value == "uk" or not re.fullmatch(r"[a-z]{2}|.*\*.*", value)):
        raise UnanswerableError(f"There is no country {printable(value)!r}. Give an ISO code, such as US or GB.")
    if value == OTHER:
        return selected.shown_segments[key].matching(OTHER.__eq__)
    forms = {value, unquote_plus(value)}  # it may be copied from a URL
    if key == "source":
        forms.add(usual_name(value))
        if host := host_name(split_target(value)[0] or value):
            forms.add(origin_of(host.removeprefix("www."), "").source)  # www.google.de is google
    return selected.segments[key].matching(
        lambda name: name.lower() in forms or (name and "*" in value and fnmatchcase(name.lower(), value))
    )
