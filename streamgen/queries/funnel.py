"""How many sessions took some steps in their order."""

import numpy as np

from streamgen.arrays import Array, owners_of
from streamgen.pages.steps import Step
from streamgen.queries.goals import unreached, watched
from streamgen.queries.requests import Json
from streamgen.queries.selected import Selected
from streamgen.records.hits import END_OF_TIME, NO_TIME
from streamgen.text import SHARE_DIGITS, percent, printable


def _progress(selected: Selected, steps: list[Step]) -> list[Array]:
    """For each step, which sessions have come so far. Within one second, only views have an order."""
    kinds = selected.sessions.views, selected.sessions.actions
    owners = [owners_of(kind.offsets) for kind in kinds]
    reached_at, last_view = np.full(len(selected), NO_TIME), np.full(len(selected), -1)
    is_action_used = np.zeros(len(owners[1]), np.bool_)
    progress = []
    taking = [selected.steps_taking(step) for step in steps]
    wanted_next = [*(done for _, done in taking[1:]), np.empty(0, np.int64)]
    for (viewed, done), next_actions in zip(taking, wanted_next, strict=True):
        unused = viewed[viewed > last_view[owners[0][viewed]]], done[~is_action_used[done]]
        times, positions = np.full((2, len(selected)), END_OF_TIME), np.full((2, len(selected)), -1)
        for kind, taken in enumerate(unused):
            taken = taken[kinds[kind].times[taken] >= reached_at[owners[kind][taken]]]
            sessions, first = np.unique(owners[kind][taken], return_index=True)
            times[kind, sessions], positions[kind, sessions] = kinds[kind].times[taken[first]], taken[first]
        # A form and the page that it leads to may both fit. Then the one is left that the next step could need.
        can_be_spared = (positions[1] >= 0) & ~np.isin(positions[1], next_actions)
        reached_at, by_action = times.min(axis=0), (times[1] < times[0]) | ((times[1] == times[0]) & can_be_spared)
        last_view = np.where(by_action, last_view, positions[0])
        is_action_used[positions[1, by_action]] = True
        progress.append(reached_at != END_OF_TIME)
    return progress


def unrecorded(selected: Selected, texts: tuple[str, ...]) -> list[str]:
    """Warnings of the steps that some of the sessions cannot show."""
    parts = {text: selected.share(~watched(text, selected)) for text in texts} if len(selected) else {}
    warnings = {
        text: f"The step {printable(text)} was not recorded for {percent(part)} of these sessions. "
        "Choose a period in which it was, with --since and --until."
        for text, part in parts.items()
        if part
    }
    return list((warnings | unreached(selected, texts)).values())


def funnel(selected: Selected, texts: tuple[str, ...]) -> Json:
    progress = _progress(selected, [Step.given(text, selected.settings) for text in texts])
    steps, before = [], float(selected.weights.sum())
    for text, reached in zip(texts, progress, strict=True):
        sessions = float(selected.weights @ reached)
        steps.append(
            {
                "step": text,
                **selected.counted(reached),
                "rate": round(sessions / before, SHARE_DIGITS) if before else 0.0,
            }
        )
        before = sessions
    counts = np.array(list(map(selected.by_profile, progress))).T.round().astype(int).tolist()
    rows = sorted(zip(selected.keys, counts, strict=True), key=lambda row: -row[1][0])
    profiles = {key: own for key, own in rows if own[0]}
    return {"steps": steps, "profiles": profiles, "labels": selected.snapshot.labels(profiles)}
