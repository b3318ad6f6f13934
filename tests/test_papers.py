"""The papers' worked examples, and the fast forms of their equations against the plain ones."""

import itertools
import math
import random

import numpy as np
import pytest
from scipy.sparse import csr_array

import streamgen
from replay_logs.generate import DAY, traffic
from streamgen.evaluation.measures import Validity, nontrivial
from streamgen.model import classic, rfsc
from streamgen.model.compression import compress
from streamgen.model.estimation import estimate, training_sessions
from streamgen.model.generalization import Generalization
from streamgen.model.visits import Visits
from streamgen.pages.hierarchy import Hierarchy
from streamgen.settings import Settings
from tests.scenes import of_hosts, people
from tests.support import asked, command, replayed, write

TABLE_3_1 = {
    "/": (1.0, 0.8),
    "/people": (0.3, 0.6),
    "/research": (0.4, 0.2),
    "/people/faculty": (0.2, 0.05),
    "/people/staff": (0, 0.2),
    "/research/groups": (0.2, 0),
    "/research/facilities": (0, 0),
    "/people/faculty/prof1": (0.4, 0.1),
    "/people/faculty/prof2": (0, 0),
    "/research/groups/grp1": (0.1, 0),
    "/research/groups/grp2": (0.1, 0.05),
}


def whole(urls):
    return Generalization.keeping(list(urls), Hierarchy())


def compressed(mu):
    return compress(whole(TABLE_3_1), list(TABLE_3_1), csr_array(np.array(list(TABLE_3_1.values())).T), mu)


def by_node(generalization, matrix):
    return {generalization.nodes[n]: value for n, value in enumerate(matrix.toarray()[0].tolist()) if value}


def test_table_3_1_compresses_as_the_thesis_says():
    result = compressed(0.3)
    targets = dict(zip(TABLE_3_1, (result.nodes[n] for n in result.targets(list(TABLE_3_1))), strict=True))
    assert {url: into for url, into in targets.items() if url != into} == {
        "/people/faculty/prof2": "/people/faculty",
        "/people/staff": "/people",
        "/research/groups/grp1": "/research/groups",
        "/research/groups/grp2": "/research/groups",
        "/research/facilities": "/research",
    }
    assert result.compression(list(TABLE_3_1)) == pytest.approx(5 / 11)


def test_nothing_folds_into_the_root():
    assert compressed(1).nodes == ["/", "/people", "/research"]


def test_the_session_of_section_3_2_3():
    result = compressed(0.3)
    pages = ["/people", "/people/faculty", "/people/faculty/prof2", "/research", "/research/groups/grp2"]
    counts = by_node(result, result.counts(Visits.of_pages([pages])))
    assert counts == {"/people": 1, "/people/faculty": 2, "/research": 1, "/research/groups": 1}


def test_an_unseen_page_counts_as_its_nearest_known_ancestor():
    result = compressed(0.3)
    assert by_node(result, result.counts(Visits.of_pages([["/people/faculty/new/cv", "/nowhere"]]))) == {
        "/people/faculty": 1
    }


def test_equation_3_5_follows_from_3_3_and_3_4():
    visits = Visits.of_pages(
        [
            [f"/{folder}/p{n}" for folder, count in pairs for n in range(count)]
            for pairs in ((("a", 2), ("b", 4)), (("a", 4), ("b", 8)))
        ]
    )
    assert 1 - dissimilarities(visits, whole(visits.urls).to_level(2))[0, 1] == pytest.approx(0.932, abs=5e-4)


def test_fu_sums_times_by_folder_and_gives_the_last_page_the_mean():
    pages = ["/r/a/one", "/r/a/two", "/r/b/one", "/r/b/two", "/r/c/last"]
    visits = Visits(np.array([0, 5]), np.arange(5), np.cumsum([0, 25, 48, 32, 19]), pages)
    cut = whole(pages).to_level(3)
    assert by_node(cut, cut.seconds(visits)) == {"/r/a": 73, "/r/b": 51, "/r/c": 31}


def test_preprocessing_settings():
    visits = Visits(
        np.array([0, 4, 7]),
        np.array([0, 1, 2, 3, 0, 1, 2]),
        np.array([0, 9, 9, 20, 0, 5, 10]),
        ["/", "/x/a", "/x/b", "/y"],
    )

    def taught(**changes):
        kept = training_sessions(visits, np.ones(2), Settings().changed(changes))[0]
        return [[kept.urls[n] for n in part] for part in np.split(kept.pages, kept.offsets[1:-1])]

    assert taught(drop_root=True, min_pages=3) == [["/x/a", "/x/b", "/y"]]
    assert taught(subtree="/x") == [["/x/a", "/x/b"]] * 2
    assert taught(method="birch") == [["/", "/x/b", "/y"], ["/", "/x/a", "/x/b"]]


def random_visits(seed, count=60):
    rng = random.Random(seed)
    urls = ["/", *("/" + "/".join(rng.choices("abc", k=rng.randint(1, 5))) for _ in range(40))]
    return [rng.sample(urls, rng.randint(2, 7)) for _ in range(count)]


def dissimilarities(visits, generalization):
    similarity = classic.Similarity(generalization)
    return similarity.relation(similarity.points(similarity.counts(visits)))(slice(0, len(visits)))


def plain_dissimilarity(one, other, level):
    def counted(pages):
        paths = [tuple(filter(None, page.split("/")))[: level and level - 1] for page in set(pages)]
        return {path: paths.count(path) for path in paths}

    def alike(k, l):  # noqa: E741
        shared = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], zip(k, l, strict=False)))
        return min(1, shared / max(1, max(len(k), len(l)) - 1))

    a, b = counted(one), counted(other)
    if level:
        interests = [[1 - math.exp(-side.get(path, 0)) for side in (a, b)] for path in a | b]
        first = sum(map(min, interests)) / sum(map(max, interests))
    else:
        first = len(a.keys() & b.keys()) / math.sqrt(len(a) * len(b))
    return 1 - max(first, sum(alike(k, m) for k in a for m in b) / (len(a) * len(b)))


@pytest.mark.parametrize("level", [None, 2, 4])
def test_similarity_equals_equations_4_1_to_4_4(level):
    sessions = random_visits(1)
    visits = Visits.of_pages(sessions)
    generalization = whole(visits.urls).to_level(level) if level else whole(visits.urls)
    plain = [[plain_dissimilarity(one, other, level) for other in sessions] for one in sessions]
    assert dissimilarities(visits, generalization) == pytest.approx(np.array(plain), abs=1e-5)


def plain_rfsc(r):
    gamma = np.median([np.median(np.delete(row, n)) for n, row in enumerate(r)])
    near = np.exp(-4 / gamma**2 * r**2)
    potential, found = near.sum(axis=1), []
    first = potential.max()
    while potential[best := int(potential.argmax())] >= 0.15 * first:
        if potential[best] > 0.5 * first or r[best, found].min() / gamma + potential[best] / first >= 1:
            found.append(best)
            potential = potential - potential[best] * near[best]
        else:
            potential[best] = 0
    return gamma, found


@pytest.mark.parametrize("seed", range(4))
def test_blocked_weighted_rfsc_equals_the_plain_one_on_repeated_points(seed):
    rng = np.random.default_rng(seed)
    points = rng.random((6, 3))[rng.integers(6, size=150)] + rng.normal(0, 0.07, (150, 3))
    r = (np.linalg.norm(points[:, None] - points, axis=2) / 2).astype(np.float32)
    weights = rng.integers(1, 4, 150)
    copies = np.arange(150).repeat(weights)
    gamma, found = plain_rfsc(r[np.ix_(copies, copies)].astype(float))

    def relation(rows, start=0):
        return r[start:, rows].copy()

    assert rfsc.neighbourhood(relation, weights, len(copies)) == pytest.approx(gamma)
    assert rfsc.centres(relation, weights, rfsc.Rule(gamma), 50) == copies[found].tolist()
    assert len(found) > 2


def test_xie_index_equals_equations_4_6_to_4_8():
    visits = Visits.of_pages(random_visits(2))
    labels = np.array([3, -1, *np.arange(58) % 3])  # a singleton and a noise session, which do not count
    r = dissimilarities(visits, whole(visits.urls)).astype(float)
    alpha, medoids, spread = 4 / plain_rfsc(r)[0] ** 2, [], 0
    for members in (np.flatnonzero(labels == n) for n in range(3)):
        medoids.append(min(members, key=lambda m, members=members: r[m, members].sum()))
        squares = r[medoids[-1], members[members != medoids[-1]]] ** 2
        spread += np.average(squares, weights=np.exp(-alpha * squares) ** 2)
    separation = np.mean([min(r[m, p] for p in medoids if p != m) for m in medoids]) ** 2
    validity = Validity(visits, Hierarchy())
    assert validity.xie(labels) == pytest.approx(separation * 3 / spread, rel=1e-3)
    assert validity.xie(np.zeros(60, int)) is None


def test_a_cluster_is_nontrivial_when_its_sessions_share_a_page():
    visits = Visits.of_pages([["/a", "/b"], ["/a", "/c"], ["/x", "/y"], ["/z", "/w"]] * 10)
    model = estimate(visits, np.ones(40), Settings().changed({"method": "birch", "generalize": "none"}))
    assert nontrivial(visits, np.array([0, 0, 1, 1] * 10), model) == 0.5


@pytest.mark.parametrize("method", ["covisit", "classic", "birch"])
@pytest.mark.parametrize("way", ["usage", "level:3", "none"])
def test_every_method_runs_with_every_generalization_and_its_state_answers(garden_log, tmp_path, method, way):
    result = replayed(garden_log, tmp_path, method=method, generalize=way, max_profiles=12, sample_size=600)
    assert 2 <= len(result["profiles"]) <= 12 and not result["warnings"]
    assert (result["compression"] > 0.5) == (way == "level:3")
    client = streamgen.Client(tmp_path)
    roses, beans = (
        client.classify(pages)
        for pages in (
            ["/shop/roses", "/shop/roses/red-climber"] * 3,
            ["/guides/vegetables", "/guides/vegetables/tomatoes"] * 3,
        )
    )
    assert None is not roses["profile"] != beans["profile"] is not None
    assert method != "birch" or (roses["membership"] == 1 and all(p["lineage"] for p in result["profiles"]))


def test_mu_can_be_given_three_ways(garden_log):
    direct, weighted, wanted = (
        replayed(garden_log, method="classic", **how) for how in ({"mu": 0.3}, {"min_weight": 20}, {"compression": 0.5})
    )
    assert direct["model"]["mu"] == 0.3
    clusters = weighted["model"]["mu"] * weighted["model"]["sample"] / 20
    assert clusters == pytest.approx(round(clusters)) and clusters >= 2
    assert wanted["compression"] == pytest.approx(0.5, abs=0.03)


def test_a_sampling_fraction(garden_log):
    result = replayed(garden_log, sample_fraction=0.2)
    assert result["model"]["sample"] == round(0.2 * result["teaching"])


@pytest.mark.parametrize("text", ["{}", "\ufeffpattern,category\r\n\r\n{}", "My site\npattern;category\n{}"])
def test_a_concept_hierarchy_replaces_the_folders(garden_log, tmp_path, text):
    rules = "/guides/*,Growing/Advice\n/blog,Growing/Stories\n/shop/roses/*,Buying\n"
    (tmp_path / "site.csv").write_text(text.format(rules.replace(",", ";") if ";" in text else rules))
    streamgen.replay(garden_log, tmp_path / "state", hierarchy=tmp_path / "site.csv", generalize="level:2")
    (tmp_path / "site.csv").unlink()
    client = streamgen.Client(tmp_path / "state")
    client.refit()
    folded = {node["url"]: node["folded"] for node in client.urls()}
    assert {"/guides/vegetables/beans", "/blog/worm-bins"} <= set(folded["[Growing]"])
    assert "/shop/roses" in folded["[Buying]"] and "/shop/tools" in folded["/shop"]


def test_evaluate_scores_every_combination(garden_log):
    runs = asked("evaluate", garden_log, "--sample-size", 400)["runs"]
    assert len({(run["method"], run["generalize"]) for run in runs}) == len(runs) == 12
    best = next(run for run in runs if (run["method"], run["generalize"]) == ("covisit", "usage"))
    assert best["hit_rate"] > best["popularity"] + 0.2 and best["stability"] > 0.7 and best["xie"] > 0


def test_evaluate_sweeps_and_draws(garden_log, tmp_path):
    result = asked(
        "evaluate", garden_log, "--method", "classic", "--generalize", "none", "-o", tmp_path / "figures.svg"
    )
    ratios = [row["compression"] for row in result["sweep"] if row.get("fraction") == 0.15]
    assert len(ratios) == 7 and ratios == sorted(ratios) and ratios[0] < ratios[-1]
    assert "4.4" in (tmp_path / "figures.svg").read_text()
    (tmp_path / "empty.log").touch()
    assert "Too little data" in command("evaluate", tmp_path / "empty.log", code=1).stderr


def test_evaluate_draws_a_small_log(tmp_path):
    log = write(tmp_path / "a.log", traffic(1, 1, 120))
    result = asked("evaluate", log, "--method", "classic", "--generalize", "none", "-o", tmp_path / "figures.svg")
    assert len({row["sample"] for row in result["sweep"] if "mu" in row}) == 1
    assert "4.4" in (tmp_path / "figures.svg").read_text()


def test_evaluate_takes_the_busiest_site_or_the_one_that_is_named(tmp_path):
    small, big = people(1, 1, 150, site="https://small.example"), people(2, 2, 200, site="https://big.example")
    later = [request._replace(time=request.time + DAY) for request in big]
    (log := tmp_path / "a.log").write_bytes(of_hosts({"small.example": small, "big.example": later}))
    flags = "--method", "covisit", "--generalize", "usage"
    usual, named = asked("evaluate", log, *flags), asked("evaluate", log, *flags, "--site", "www.small.example")
    assert (usual["site"], named["site"]) == ("big.example", "small.example")
    assert usual["sessions"] > 150 > named["sessions"]
    assert "The sites are" in command("evaluate", log, *flags, "--site", "other.example", code=1).stderr


def test_birch_keeps_no_centre_that_is_nobodys_nearest():
    visits = Visits.of_pages([[f"/{topic}/a", f"/{topic}/b"] for topic in "xyz" for _ in range(300)])
    model = estimate(visits, np.ones(len(visits)), Settings().changed({"method": "birch"}))
    assert len(model.centres) == len(set(model.assign(visits).labels)) == 3
