"""Each quick way gives what the plain way does."""

import json
from contextlib import nullcontext

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import Birch

from streamgen.arrays import numbered, sorted_distinct
from streamgen.model.birch import _splitting_quickly
from streamgen.model.visits import Visits
from streamgen.profiles.identities import _best_matching
from streamgen.report.files import json_lines


@given(st.lists(st.integers(0, 12) | st.integers(0, 2**40)))
def test_codes_are_numbered_as_numpy_numbers_them(codes):
    codes = np.array(codes, np.int64)
    distinct, positions = np.unique(codes, return_inverse=True)
    assert [part.tolist() for part in numbered(codes)] == [distinct.tolist(), positions.tolist()]
    assert sorted_distinct(codes).tolist() == distinct.tolist()


@given(st.lists(st.lists(st.sampled_from("abcdefghi"))))
def test_a_session_has_seen_each_of_its_pages_once(sessions):
    visits = Visits.of_pages(sessions)
    assert visits.seen.toarray().tolist() == [[url in session for url in visits.urls] for session in sessions]
    assert visits.sessions_of_pages.tolist() == [sum(url in session for session in sessions) for url in visits.urls]


def test_many_sessions_of_many_pages_do_not_overflow():
    pages = np.arange(70_000, dtype=np.int32)[::-1]
    visits = Visits(np.arange(len(pages) + 1), pages, np.zeros(len(pages)), list(map(str, range(len(pages)))))
    assert visits.seen.indices.tolist() == pages.tolist()


def test_profiles_are_matched_as_well_as_they_can_be():
    rng = np.random.default_rng(0)
    for _ in range(200):
        shape = rng.integers(1, 5), rng.integers(0, 5)
        scores = rng.uniform(0.5, 1, shape) * (rng.random(shape) < 0.4)
        pairs = [(row, column) for row, column in enumerate(_best_matching(scores)) if column < shape[1]]
        assert len({column for _, column in pairs}) == len(pairs) and all(scores[pair] for pair in pairs)
        assert np.isclose(sum(scores[pair] for pair in pairs), scores[linear_sum_assignment(scores, True)].sum())


@given(st.lists(st.text(st.characters(exclude_categories=("Cs",))), min_size=1))
def test_json_lines_are_those_of_the_standard_library(texts):
    rows = [{"text": text} for text in texts]
    assert json_lines(rows).decode("ascii") == "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)


def test_json_lines_have_no_lone_surrogate():
    assert json_lines([{"text": "caf\udce9 \ud800 é"}]) == b'{"text":"caf%E9 ? \\u00e9"}\n'


def test_birch_grows_the_same_tree_without_its_checks():
    vectors, leaves = np.random.default_rng(0).exponential(60, (200, 8)), []
    for way in (_splitting_quickly, nullcontext):
        with way():
            tree = Birch(threshold=20, branching_factor=3, n_clusters=None).fit(vectors)
            leaves.append(tree.transform(vectors))
    assert np.array_equal(*leaves)
