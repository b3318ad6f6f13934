"""DataFrames in, tables out, and the scikit-learn estimator."""

import doctest
import html
import pickle
import random
import re
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import streamgen
from replay_logs.clicks import events
from replay_logs.generate import traffic
from streamgen import SessionProfiler, estimator
from streamgen.model.visits import Visits
from streamgen.profiles.checkout import learned_checkout
from streamgen.run.lists import pages_in
from streamgen.tables.answers import TABLES
from tests.support import ROOT, STEADY

ROWS = events(traffic(4, 2, 200, STEADY))


@pytest.fixture(scope="module")
def result():
    return streamgen.replay(pd.DataFrame(ROWS), goal="purchase")


@pytest.mark.parametrize(
    "make",
    [
        pl.DataFrame,
        lambda rows: pl.LazyFrame(rows).cast({"url": pl.Categorical}),
        lambda rows: pl.DataFrame(rows).to_arrow().to_reader(),
        lambda rows: pd.DataFrame(rows).astype({"event": "category"}).set_index("time"),
        lambda rows: pd.DataFrame(rows).assign(junk=([1, "a", {}] * len(rows))[: len(rows)]),
    ],
)
def test_any_dataframe_gives_the_same_sessions(make, result):
    assert streamgen.replay(make(ROWS), goal="purchase").sessions().equals(result.sessions())


def test_sessions_join_to_the_clicks_and_agree_with_the_profiles(result):
    sessions = result.sessions().to_pandas()
    assert set(sessions["visitor"]) == {row["user_id"] for row in ROWS}
    assert sessions["profile"].value_counts().to_dict() == {own["id"]: own["sessions"] for own in result.profiles()}


def test_the_sessions_of_a_log_are_those_that_assign_gives(garden_log, tmp_path):
    sessions = streamgen.replay(garden_log, tmp_path / "state").sessions().to_pylist()
    assigned = streamgen.assign(garden_log, tmp_path / "state", with_client=True)
    one, other = (
        [(own["visitor"], own["pages"], own["profile"] or "") for own in rows] for rows in (sessions, assigned)
    )
    assert one and sorted(one) == sorted(other)


def test_every_answer_comes_as_a_table(result):
    arguments = {
        "funnel": ["/*", "purchase"],
        "page": ["/shop/roses"],
        "compare": ["..2025-04-01", "2025-04-01.."],
    }
    tables = {name: pl.DataFrame(result.table(name, *arguments.get(name, ()))) for name in TABLES}
    assert [name for name, table in tables.items() if table.is_empty()] == ["events"]
    sales, people = sum(row["event"] == "purchase" for row in ROWS), result.summary()["span"]["sessions"]
    assert tables["goals"]["conversions"].sum() == tables["funnel"].filter(step="purchase")["sessions"].sum() == sales
    assert tables["history"]["sessions"].sum() == len(tables["visits"]) == people
    with pytest.raises(streamgen.StreamgenError, match="The tables are: profiles"):
        result.table("people")


def test_a_table_has_the_same_columns_when_it_is_empty():
    result = streamgen.replay(ROOT / "replay_logs/synthetic-garden.log.gz", goal="POST /order 303")
    for name in ("profiles", "pages", "goals", "segments", "history", "events", "robots", "visits"):
        full, empty = result.table(name), result.table(name, until="2001-01-01")
        assert len(full) and full.column_names == empty.column_names
        assert name in ("profiles", "goals") or not len(empty)  # living profiles are listed in any case


def test_a_notebook_shows_the_report_in_a_sandbox(result):
    frame = re.fullmatch(
        r'<iframe [^<>]*sandbox="allow-scripts"[^<>]* srcdoc="([^"<>]*)"></iframe>', result._repr_html_()
    )
    assert all(f'"{own["id"]}"' in html.unescape(frame[1]) for own in result.profiles())


def shopping(count=600):
    rng, shelves = random.Random(1), [[f"{kind}/{n}" for n in range(8)] for kind in ("tea", "bikes", "maps")]
    kinds = sorted(rng.choices(range(3), [5, 3, 2], k=count))
    return [rng.sample(shelves[kind], 3) for kind in kinds], np.array(kinds)


def test_the_estimator_finds_planted_profiles_and_survives_pickling():
    sessions, kinds = shopping(9000)
    with pytest.raises(NotFittedError):
        SessionProfiler().predict(sessions)
    fitted = SessionProfiler().fit(iter(sessions))
    assert (fitted.labels_ == kinds).all() and [own["label"] for own in fitted.profiles_] == ["tea", "bikes", "maps"]
    memberships = fitted.transform([*sessions, [], ["unknown"]])
    assert (memberships[:-2].argmax(axis=1) == kinds).all() and not memberships[-2:].any()
    assert fitted.predict([[], ["unknown"]]).tolist() == [-1, -1] and fitted.transform([]).shape == (0, 3)
    assert (pickle.loads(pickle.dumps(fitted)).transform(sessions) == memberships[:-2]).all()
    assert (clone(fitted).fit_predict(pd.Series(sessions)) == kinds).all()
    with pytest.raises(ValueError, match="15 sessions"):
        SessionProfiler().fit(sessions[:5])


@pytest.mark.parametrize("basket", [set, sorted, lambda items: dict.fromkeys(sorted(items), 1)])
def test_in_baskets_nothing_is_checkout_for_coming_after_the_cart(basket):
    sessions, kinds = shopping()
    baskets = [basket([*items, "cart"] if kind == 0 else items) for items, kind in zip(sessions, kinds, strict=True)]
    assert (SessionProfiler().fit_predict(baskets) == kinds).all()


@pytest.mark.parametrize("cart", ["/carrello", "/nl/winkelmandje", "/personal/cart", "/корзина"])
def test_a_cart_is_known_in_other_languages(cart):
    assert learned_checkout(Visits.of_pages([["/a", cart], ["/b", cart]]), []) == [cart]


def test_a_checkout_is_learned_only_from_a_real_order():
    rng, shelf = random.Random(1), ["/a", "/b", "/tea", "/vase"]
    bought = [[*rng.sample(shelf, 3), "/cart", "/pay"] for _ in range(50)]
    assert set(learned_checkout(Visits.of_pages(bought), [])) == {"/cart", "/pay"}
    assert learned_checkout(Visits.of_pages(list(map(sorted, bought))), []) == ["/cart"]
    assert learned_checkout(Visits.of_pages([["/cart", *rng.sample(shelf, 3)] for _ in range(50)]), []) == ["/cart"]


def test_the_estimator_takes_gaps_and_a_generator_of_random_numbers():
    sessions, kinds = shopping()
    with_gaps = [*([*items, np.nan] for items in sessions), None, np.nan, pd.NA]
    for random_state in (np.random.RandomState(1), np.random.default_rng(1)):
        fitted = SessionProfiler(random_state=random_state).fit(with_gaps)
        assert fitted.labels_.tolist() == [*kinds, -1, -1, -1]
    assert "/nan" not in str(fitted.profiles_) and pages_in({"b", "c", "a"}) == ["/a", "/b", "/c"]
    with pytest.raises(ValueError, match="cannot be 7"):
        fitted.predict([7])


def test_the_estimator_works_in_a_pipeline_and_a_search():
    sessions, kinds = shopping()
    pipeline = make_pipeline(SessionProfiler(), LogisticRegression())
    search = GridSearchCV(pipeline, {"sessionprofiler__max_profiles": np.array([1, 5])}, cv=2).fit(sessions, kinds)
    assert search.best_params_ == {"sessionprofiler__max_profiles": 5} and search.best_score_ == 1
    frame = SessionProfiler().set_output(transform="pandas").fit_transform(sessions)
    assert sorted(frame.columns) == ["p1", "p2", "p3"] and doctest.testmod(estimator) == (0, 2)


def test_fit_transform_keeps_a_frames_index():
    shuffled = pd.DataFrame({"items": shopping()[0]}).sample(frac=1, random_state=1)
    profiler = SessionProfiler().set_output(transform="pandas")
    assert profiler.fit_transform(shuffled).equals(profiler.transform(shuffled))


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("synthetic-garden.log.gz", "clicks"),
        ("synthetic-garden.log.gz", "cl*"),
        ("synthetic-garden-ga4.parquet", "clicks"),
    ],
)
def test_sessions_are_read_from_the_same_files_after_a_change_of_folder(file, name, tmp_path, monkeypatch):
    (folder := tmp_path / "a [b]").mkdir()
    shutil.copy(ROOT / "replay_logs" / file, folder / "clicks")
    monkeypatch.chdir(folder)
    result = streamgen.replay(name)
    before = result.sessions()
    monkeypatch.chdir(tmp_path)
    assert result.sessions().equals(before)


@pytest.mark.parametrize("as_lengths", [False, True])
def test_a_date_at_midnight_goes_with_a_column_of_clock_times(as_lengths, result):
    frame = pd.DataFrame(ROWS)
    moments = pd.to_datetime(frame["time"], unit="s")
    frame["date"], frame["duration"] = moments.dt.normalize(), pd.Timedelta(seconds=5)
    frame["time"] = moments - frame["date"] if as_lengths else moments.dt.time
    assert streamgen.replay(frame, goal="purchase").sessions().equals(result.sessions())
