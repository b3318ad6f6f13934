import numpy as np
import pytest
from scipy.stats import chisquare

from streamgen.records.hits import END_OF_TIME, Hits
from streamgen.sessions.cutting import cut
from streamgen.site.reservoir import Reservoir
from streamgen.site.sample import Sample
from tests.support import sessions_in


def frame(count, start=0, seed=0, visitors=0):
    """Sessions of one view, a second apart, hashed as the sessionizer hashes them."""
    hits = Hits.zeros(count)
    hits.time = hits.due = start + np.arange(count)
    hits.visitor, hits.name = (visitors + hits.time) << 9 | 1, 7
    return sessions_in(cut([hits], END_OF_TIME, 10, 0).closed, seed)


def reservoir(sessions, size):
    return Reservoir.of(sessions, np.arange(len(sessions)), size)


def test_every_session_of_a_frame_is_as_likely_to_be_kept():
    kept = np.concatenate([reservoir(frame(100, seed=seed), 10).sessions.ends for seed in range(1000)])
    assert chisquare(np.bincount(kept, minlength=100)).pvalue > 0.001


def test_the_choice_does_not_depend_on_the_visitors_keys():
    one, other = (reservoir(frame(100, visitors=offset), 10).sessions.facts.rows for offset in (0, 555))
    assert np.array_equal(one, other)


def test_merged_reservoirs_equal_the_whole_frames():
    sessions = frame(500)
    parts = [reservoir(sessions.take(np.arange(n, 500, 3)), 40) for n in range(3)]
    merged, whole = Reservoir.merged(parts, 40), reservoir(sessions, 40)
    assert merged.seen == 500 and np.array_equal(merged.sessions.views.times, whole.sessions.views.times)


def filled(sizes, budget, step):
    sample = Sample()
    for number, size in enumerate(sizes):
        sample.add(reservoir(frame(size, 10_000 * number), budget + 1), number * step, budget)
    return sample


def test_frames_share_the_budget_by_size_and_recency_and_weights_give_them_back():
    sizes, recency = np.array([8000, 2000, 4000, 1000]), 0.5 ** np.array([3, 2, 1, 0])
    drawn = filled(sizes, 450, 1).draw(450, 450, 3)
    frames = drawn.sessions.ends // 10_000
    assert np.bincount(frames) == pytest.approx(450 * sizes * recency / (sizes @ recency), abs=1.5)
    assert np.bincount(frames, drawn.stands_for) == pytest.approx(sizes, rel=0.03)
    assert np.bincount(frames, drawn.weights) == pytest.approx(sizes * recency, rel=0.03)


def test_a_shrunk_sample_equals_one_that_was_always_small():
    large, small = (filled([300] * 9, budget, 0.3).draw(100, budget, 2.4) for budget in (1000, 100))
    assert np.array_equal(large.sessions.views.times, small.sessions.views.times) and np.array_equal(
        large.weights, small.weights
    )


def test_frames_too_small_for_a_whole_share_still_weigh_what_they_should():
    drawn = filled([2] * 3000, 600, 0).draw(600, 600, 0)
    early = drawn.sessions.ends < 1500 * 10_000
    assert drawn.stands_for @ early == pytest.approx(3000, rel=0.15)
