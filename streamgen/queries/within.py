"""Opens one profile into finer ones, by a fit on its sessions alone."""

import msgspec
import numpy as np

from streamgen.model.estimation import NOISE, estimate
from streamgen.model.visits import cluster_sizes
from streamgen.profiles.fitting import with_substance
from streamgen.queries.selected import Selected


def divided(members: Selected, key: str) -> Selected:
    """The same sessions, under ids such as `p1.2`. Those are not kept, and may differ in another period."""
    settings = msgspec.structs.replace(members.settings, is_within_a_profile=True)
    visits = members.classifier.for_the_model(members.written)
    teaching = np.flatnonzero(~members.sessions.saw_one_page)
    teaching = teaching[np.argsort(members.sessions.facts.hash[teaching], kind="stable")[: settings.sample_size]]
    finer = members.take(np.arange(len(members)))
    finer.ids, finer.labels = [], np.full(len(members), NOISE)
    if len(teaching) and (model := estimate(visits.take(teaching), members.weights[teaching], settings)):
        model = with_substance(model, model.labels(visits))[0]
        labels, count = model.labels(visits), len(model.centres)
        sizes = cluster_sizes(labels, members.weights, count)
        ranks = np.argsort(np.argsort(-sizes, kind="stable"))  # the largest is numbered first
        if count > 1:
            finer.ids, finer.labels = [f"{key}.{n + 1}" for n in range(count)], np.append(ranks, NOISE)[labels]
    return finer
