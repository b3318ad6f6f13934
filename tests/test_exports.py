"""Clicks and logs as analysts' tools save them."""

import zipfile
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest

import streamgen
from replay_logs.clicks import as_ga4, events
from replay_logs.formats import BROWSERS, SITE
from replay_logs.generate import CRAWLER, START, traffic
from streamgen import StreamgenError
from tests.support import STEADY, asked, replayed, write

ORDER = "POST /checkout 303"
REQUESTS = list(traffic(3, 2, 300, STEADY))
# By landing page and referrer.
CHANNELS = {
    ("/a", ""): "direct",
    ("/a?gclid=x", "https://www.google.com/"): "paid",
    ("/a?utm_medium=email", ""): "email",
    ("/a", "https://blog.example/post"): "referral",
}


def figures(summary):
    return [summary[key] for key in ("views", "sessions", "segments", "goals")]


@pytest.fixture(scope="module")
def parsed_log():
    names = {"client": "ip", "url": "request_uri", "agent": "user_agent"}
    frame = pd.DataFrame(REQUESTS)[["client", "time", "method", "url", "status", "referrer", "agent"]]
    return frame.assign(time=pd.to_datetime(frame["time"], unit="s", utc=True)).rename(columns=names)


@pytest.fixture(scope="module")
def clicks():
    """Each visitor sees two pages, and one in five buys."""
    rows = []
    for visitor in range(1, 41):
        page, referrer = list(CHANNELS)[visitor % len(CHANNELS)]
        steps = [("page_view", page, referrer), ("page_view", "/b", f"{SITE}/a")]
        for step, (event, path, before) in enumerate(steps + [("purchase", "/b", "")] * (visitor % 5 == 0)):
            rows.append(
                (visitor, pd.Timestamp(START + 600 * visitor + 60 * step, unit="s"), event, SITE + path, before)
            )
    return pd.DataFrame(rows, columns=["user_id", "time", "event", "url", "referrer"])


def assert_read_right(given, **settings):
    summary = replayed(given, goal="purchase", **settings)
    assert (summary["views"], summary["span"]["sessions"], summary["goals"][0]["conversions"]) == (80, 40, 8)
    assert summary["segments"]["channel"] == dict.fromkeys(CHANNELS.values(), 0.25)
    return summary


def test_a_parsed_log_gives_what_the_log_does(parsed_log, tmp_path):
    wanted = replayed(write(tmp_path / "a.log", REQUESTS), goal=ORDER)
    assert wanted["sessions"]["automated"] and wanted["goals"][0]["conversions"]
    parsed_log.to_parquet(tmp_path / "a.parquet")
    parsed_log.astype({"status": float}).to_csv(tmp_path / "a.csv", sep=";", decimal=",")
    assert figures(asked("replay", tmp_path / "a.parquet", "--goal", ORDER)) == figures(wanted)
    for given in (parsed_log, tmp_path / "a.csv"):
        assert figures(replayed(given, goal=ORDER)) == figures(wanted)


def test_a_parsed_log_counts_once_and_can_be_read_again(parsed_log, tmp_path):
    first, again = (streamgen.replay(parsed_log, tmp_path / "state") for _ in range(2))
    assert first.summary()["views"] == again.summary()["views"] and len(first.sessions())


def test_a_form_in_a_table_of_clicks_is_an_action(clicks):
    is_order = clicks["event"] == "purchase"
    table = clicks.drop(columns="event").assign(
        method=np.where(is_order, "POST", "GET"),
        status=np.where(is_order, 303, 200),
        url=clicks["url"].mask(is_order, f"{SITE}/checkout"),
    )
    summary = replayed(table, goal=ORDER)
    assert (summary["views"], summary["goals"][0]["conversions"]) == (80, 8)


def test_referrers_without_a_scheme(clicks):
    assert_read_right(clicks.assign(referrer=clicks["referrer"].str.removeprefix("https://")))


def test_a_query_in_a_column_of_its_own(clicks):
    parts = clicks["url"].map(urlsplit)
    columns = {"hostname": "netloc", "url_path": "path", "url_query": "query"}
    table = clicks.drop(columns="url").assign(
        **{name: [getattr(url, key) for url in parts] for name, key in columns.items()}
    )
    assert assert_read_right(table.assign(device="laptop"))["segments"]["device"] == {"desktop": 1}


def test_a_dataset_has_columns_in_its_folders_names(clicks, tmp_path):
    folder = tmp_path / "client_id=acme" / "source=ga4"
    clicks.assign(country="DE").to_parquet(folder, partition_cols=["event", "country"])
    assert assert_read_right(folder)["segments"]["country"] == {"DE": 1}


def test_clicks_stay_clicks_beside_an_address_and_a_status(clicks, tmp_path):
    table = clicks.assign(ip="192.0.2.1", status=200)
    table.to_parquet(tmp_path / "a.parquet")
    for given in (table, tmp_path / "a.parquet"):
        assert_read_right(given)


def test_empty_parts_do_not_decide_what_the_others_are(parsed_log, clicks, tmp_path):
    for name, table in {"log": parsed_log, "clicks": clicks}.items():
        (folder := tmp_path / name).mkdir()
        parts = [table[:0]] * 4 + [table]
        for number, part in enumerate(parts):
            part.to_parquet(folder / f"{number}.parquet")
        assert figures(replayed(folder)) == figures(replayed(parts)) == figures(replayed(table))


def test_a_log_with_lists_of_headers_and_odd_columns(parsed_log, tmp_path):
    listed = parsed_log.assign(user_agent=[[agent] for agent in parsed_log["user_agent"]])
    listed.to_parquet(tmp_path / "a.parquet")
    odd = listed.assign(size=pd.cut(listed["status"], 3), tls=[{}] * len(listed))
    assert figures(replayed(tmp_path / "a.parquet")) == figures(replayed(odd)) == figures(replayed(parsed_log))


def test_matomos_actions_once_flattened(clicks):
    is_view = clicks["event"] == "page_view"
    kinds = {
        "type": np.where(is_view, "action", "event"),
        "eventAction": clicks["event"].mask(is_view),
        "eventName": "",
    }
    assert_read_right(clicks.drop(columns="event").assign(**kinds))


def test_a_warehouses_flattened_context(clicks):
    table = clicks.assign(
        context_user_agent=np.where(clicks["user_id"] == 1, CRAWLER, BROWSERS[0]),
        context_ip="192.0.2." + clicks["user_id"].astype(str),
    )
    assert replayed(table, ignore_client="192.0.2.2")["span"]["sessions"] == 38


@pytest.mark.parametrize("setting", [{"ignore_client": "192.0.2.2"}, {"ignore_agent": "probe"}])
def test_a_setting_without_its_column_is_pointed_out(setting, clicks):
    assert "does nothing for the table" in replayed(clicks, **setting)["warnings"][0]


def test_pandas_own_types(clicks):
    table = clicks.assign(user_id=clicks["user_id"].astype("category"), time=clicks["time"].dt.to_period("min"))
    assert_read_right(table, seed=np.int64(3), mu=np.float64(0.1))
    assert streamgen.replay(table).sessions()["visitor"].to_pylist() == list(range(1, 41))


def test_ga4_is_read_from_a_zip_and_refused_as_csv(tmp_path):
    frame = as_ga4(events(REQUESTS)).to_pandas()
    frame.to_parquet(tmp_path / "a.parquet")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(tmp_path / "a.parquet", "a.parquet")
    assert figures(replayed(tmp_path / "a.zip")) == figures(replayed(frame))
    frame.to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(StreamgenError, match="inside event_params"):
        replayed(tmp_path / "a.csv")


@pytest.mark.parametrize(("kind", "advice"), [("json", "orient='records'"), ("feather", "as Parquet or CSV")])
def test_a_form_that_is_not_read_is_named(kind, advice, clicks, tmp_path):
    getattr(clicks.astype({"time": str}), f"to_{kind}")(tmp_path / f"a.{kind}")
    with pytest.raises(StreamgenError, match=advice):
        replayed(tmp_path / f"a.{kind}")
