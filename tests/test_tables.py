"""Tables of clicks: their forms, their columns, their events, and replaying them again."""

import gzip
import json
import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streamgen
from replay_logs.clicks import as_csv, as_ga4, events
from replay_logs.formats import BROWSERS
from replay_logs.generate import CRAWLER, START, traffic
from streamgen import StreamgenError
from streamgen.records.hits import NO_TIME
from streamgen.report.wording import lines_sentence
from streamgen.settings import Settings
from streamgen.state.saved import SavedState
from streamgen.tables import repeats, sorting
from streamgen.tables.layout import layout_of
from streamgen.tables.moments import Moments
from tests.support import ROOT, STEADY, command, replayed, totals

ROWS = events(traffic(3, 2, 150, STEADY))


@pytest.fixture(scope="module")
def clicks():
    frame = pd.DataFrame(ROWS).query("event == 'page_view'")
    return frame.assign(time=pd.to_datetime(frame["time"], unit="s"))[["user_id", "time", "url"]]


def found(given, **settings):
    sessions = streamgen.replay(given, **settings).sessions().to_pylist()
    return sorted((str(own["visitor"]), own["start"].timestamp(), own["pages"], own["profile"]) for own in sessions)


@pytest.fixture(scope="module")
def wanted(clicks):
    return found(clicks)


def test_sessions_are_cut_by_visitor_and_time(clicks, wanted):
    is_first = ~(clicks.groupby("user_id")["time"].diff() <= pd.Timedelta(minutes=30))
    firsts = clicks[is_first]
    assert [own[:2] for own in wanted] == sorted(
        zip(map(str, firsts.user_id), map(pd.Timestamp.timestamp, firsts.time), strict=True)
    )
    assert sum(len(own[2]) for own in wanted) == len(clicks) and len({own[3] for own in wanted}) > 3


def sheet(frame, **options):
    return frame.set_axis(["Visitor ID", "Date Time", "Page URL"], axis=1).to_csv(index=False, **options)


FORMS = {
    "shuffled.parquet": lambda frame: frame.sample(frac=1, random_state=1).to_parquet(),
    "by-user.tsv.gz": lambda frame: gzip.compress(frame.sort_values("user_id").to_csv(sep="\t").encode()),
    "lines.jsonl": lambda frame: frame.to_json(orient="records", lines=True, date_format="iso").encode(),
    "array.json": lambda frame: frame.to_json(orient="records", date_format="iso", indent=2).encode(),
    "german.csv": lambda frame: ("Seiten;;\r\n;;\r\n" + sheet(frame[::-1], sep=";", date_format="%d.%m.%Y %H:%M:%S") + ";;\r\n").encode("utf-8-sig"),
    "american.txt": lambda frame: sheet(frame, sep="\t", date_format="%m/%d/%y %I:%M:%S %p").encode("utf-16"),
    "oracle.csv": lambda frame: sheet(frame, date_format="%d-%b-%y %I.%M.%S.000000 %p").encode(),
    "joined.csv": lambda frame: (sheet(frame[:99]) + sheet(frame[99:])).encode(),
    "ragged.csv": lambda frame: sheet(frame).replace("Page URL", "Page URL,Note").encode(),
    "unknown-names.csv": lambda frame: frame.set_axis(["Besucher", "Zeit", "Seite"], axis=1).to_csv(index=False).encode(),
    "two-columns.csv": lambda frame: frame.assign(date=frame.time.dt.date, time=frame.time.dt.time).to_csv().encode(),
}  # fmt: skip


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_sessions(name, clicks, wanted, tmp_path):
    (tmp_path / name).write_bytes(FORMS[name](clicks))
    assert found(tmp_path / name) == wanted


def test_a_table_larger_than_a_run_is_sorted_through_a_file(clicks, wanted, monkeypatch):
    monkeypatch.setattr(sorting, "RUN", 100)
    monkeypatch.setattr(sorting, "_MERGED_AT_ONCE", 1)
    monkeypatch.setattr(sorting, "_SMALLEST_READ", 7)
    shuffled = clicks.sample(frac=1, random_state=2)
    assert found([shuffled[start : start + 130] for start in range(0, len(clicks), 130)]) == wanted


@pytest.mark.parametrize(
    "written",
    [
        *("2025-03-31T13:05:00+02:00", "2025-03-31 11:05:00.000000 UTC", "31/Mar/2025:11:05:00 +0000", "1743419100"),
        *("3/31/2025 1:05 PM", "31.03.2025, 13:05", "2025/03/31 13:05:00", "Mar 31, 2025 1:05:00 pm", "202503311305"),
        *("Mon, 31 Mar 2025 11:05:00 GMT", "45747,5451388889", "1743419100000", "1743419100.0", "20250331130500"),
        *("31-MAR-25 01.05.00.000000 PM", "31-MAR-25 11.05.00.000000000 AM +00:00", "2025-03-31-13.05.00.000000"),
        *("Mon Mar 31 13:05:00 2025", "Mon Mar 31 11:05:00 UTC 2025", "Mon Mar 31 12:05:00 +0100 2025"),
        *(1743419100, 1743419100 * 10**6, 1743419100 * 10**9, pd.Timestamp("2025-03-31 13:05")),
    ],
)
def test_times_are_read_however_they_are_written(written):
    moments = Moments(Settings().changed({"timezone": "Europe/Berlin"}), lambda: "dmy" if "." in written else "mdy")
    assert moments.of([pa.array([written])]).tolist() == [1743419100 * 10**6]
    assert moments.of([pa.array([written, None])]).tolist() == [1743419100 * 10**6, NO_TIME]


@pytest.mark.parametrize("written", ["2025-03-10 99:99:00", "2025-03-10 09:60:00", "Mar 10 9:00 in the morning 2025"])
def test_a_clock_that_cannot_be_read_gives_no_time(written):
    assert Moments(Settings(), lambda: "dmy").of([pa.array([written])]).tolist() == [NO_TIME]


def test_a_column_of_mixed_types_gets_a_message():
    with pytest.raises(StreamgenError, match="Cannot read the table"):
        streamgen.replay({"user_id": [1, "a"], "url": ["/a", "/b"]})


def test_a_doubt_is_named_with_the_flag_that_settles_it(clicks, tmp_path):
    april = clicks[clicks.time >= "2025-04-01"]
    (path := tmp_path / "a.csv").write_text(sheet(april, date_format="%d/%m/%Y %H:%M:%S"))
    with pytest.raises(StreamgenError, match=r"Date Time, 01/04/2025 .* --date-order dmy"):
        replayed(path)
    assert found(path, date_order="dmy") == found(april)
    two = clicks.rename(columns={"url": "from"}).assign(to=clicks.url)
    with pytest.raises(StreamgenError, match="column='page=from' or column='page=to'"):
        replayed(two)
    two.to_csv(path, index=False)
    with pytest.raises(StreamgenError, match="--column page=from or --column page=to"):
        replayed(path)
    assert totals(replayed(two, column={"page": "to"}))[1] == len(clicks)
    with pytest.raises(StreamgenError, match=r"no such column. Its columns are: user_id, time, url"):
        replayed(clicks, column="page=nope")
    with pytest.raises(StreamgenError, match="column='visitor=NAME'"):
        replayed(clicks[["time", "url"]])
    with pytest.raises(StreamgenError, match="column='time='"):
        replayed(clicks.assign(time="soon"))
    with pytest.raises(StreamgenError, match="rounded the column time"):
        replayed(clicks.assign(time="1.74342E+15"))


def test_rows_that_cannot_be_used_are_counted_and_told(clicks):
    frame = clicks.astype(object).reset_index(drop=True)
    frame.loc[1, "time"], frame.loc[2, "user_id"], frame.loc[3, "url"] = None, None, None
    frame.loc[4, "time"] = pd.Timestamp("2150-01-01")
    summary = replayed(frame)
    assert summary["lines"] == {"read": len(frame), "pages": len(frame) - 4, "skipped": {"clock": 1, "malformed": 3}}
    assert summary["clock"] < "2025-04-03" and len(summary["warnings"]) == 2


def test_a_placeholder_is_no_visitor(clicks, wanted):
    has_logged_in = clicks.user_id % 3 > 0
    frame = clicks.assign(session_id=clicks.user_id, user_id=clicks.user_id.astype(str).where(has_logged_in, "NA"))
    assert found(frame) == wanted


@pytest.mark.parametrize("guest", [0, -1, "anonymous", "Gast", None])
def test_guests_go_by_their_sessions(guest, clicks, wanted):
    users = clicks.user_id.astype(object).where(clicks.user_id % 3 == 0, guest)
    assert found(clicks.assign(session_id=clicks.user_id, user_id=users)) == wanted


def test_rows_from_before_a_login_stay_with_their_visitor(clicks, wanted):
    is_first = ~clicks.user_id.duplicated() & clicks.user_id.duplicated(keep=False)
    frame = clicks.assign(session_id="s" + clicks.user_id.astype(str), user_id=clicks.user_id.astype("Int64"))
    frame["user_id"] = frame.user_id.mask(is_first)
    shuffled = frame.sample(frac=1, random_state=1)
    assert found([shuffled[:300], shuffled[300:]]) == wanted


def test_a_visitor_numbered_0_is_a_visitor(clicks):
    frame = clicks.assign(user_id=clicks.user_id.factorize()[0], session_id="s" + clicks.user_id.astype(str))
    assert "0" in {own[0] for own in found(frame)}


def amplitude(row, is_view):
    page = {"[Amplitude] Page URL": row["url"]} if is_view else {"revenue": 3}
    kind = "[Amplitude] Page Viewed" if is_view else row["event"]
    return {"event_type": kind, "data": {"path": "/2/httpapi"}, "event_properties": page}


def segment(row, is_view):
    kind = {"type": "page"} if is_view else {"type": "track", "event": row["event"]}
    return kind | {"context": {"page": {"url": row["url"]}}}


def calling_views(name, column="event"):
    return lambda row, is_view: {column: name if is_view else row["event"], "url": row["url"]}


TOOLS = {
    "amplitude.json": amplitude,
    "segment.json": segment,
    "mixpanel.json": calling_views("$mp_web_page_view"),
    "umami.csv": calling_views(""),
    "ahoy.csv": calling_views("$view", "name"),
    "worded.csv": calling_views("Loaded a Page"),
    "unknown.csv": calling_views("Aufruf"),
    "one-endpoint.csv": lambda row, _: {"event": row["event"], "url": "/collect", "seen": row["url"]},
    "json-cells.csv": lambda row, _: {"event": row["event"], "properties": json.dumps({"$current_url": row["url"]}, indent=1)},
}  # fmt: skip


@pytest.mark.parametrize("name", TOOLS)
def test_each_tools_views_and_goals_are_found(name, wanted, tmp_path):
    rows = [{"user_id": row["user_id"], "time": row["time"]} | TOOLS[name](row, row["event"] == "page_view") for row in ROWS]  # fmt: skip
    text = "\n".join(map(json.dumps, rows)) if name.endswith(".json") else pd.DataFrame(rows).to_csv(index=False)
    (tmp_path / name).write_text(text)
    result = streamgen.replay(tmp_path / name, goal="purchase")
    sessions = result.sessions().to_pylist()
    assert sorted(own["pages"] for own in sessions) == sorted(own[2] for own in wanted)
    assert sum(bool(own["goals"]) for own in sessions) == sum(row["event"] == "purchase" for row in ROWS) > 3
    assert ["Aufruf" in warning for warning in result.summary()["warnings"]] == [True] * (name == "unknown.csv")


def test_where_no_event_stands_out_every_row_is_a_view_with_a_warning(clicks):
    summary = replayed(clicks.assign(event=np.resize(["play", "like", "share"], len(clicks))))
    assert summary["views"] == len(clicks) and "every row counts" in summary["warnings"][0]


def test_a_column_of_kinds_of_content_holds_no_events(clicks):
    assert replayed(clicks.assign(type=np.resize(["page", "page", "post"], len(clicks))))["views"] == len(clicks)


def test_a_key_in_a_cell_of_json_can_be_chosen(clicks, wanted, tmp_path):
    cells = [json.dumps({"at": url, "n": [1, "a"][place % 2]}) for place, url in enumerate(clicks.url)]
    clicks.drop(columns="url").assign(more=cells).to_csv(tmp_path / "a.csv", index=False)
    assert found(tmp_path / "a.csv", column="page=more.at") == wanted


def test_views_in_a_list_are_refused_and_a_referrer_is_no_page(tmp_path):
    row = {"visitorId": "f00d", "serverTimestamp": START, "referrerUrl": "https://search.example/"}
    row["actionDetails"] = [{"url": "https://a.example/a", "timestamp": START}]
    (tmp_path / "a.json").write_text(json.dumps([row]))
    with pytest.raises(StreamgenError, match="in a list, actionDetails"):
        replayed(tmp_path / "a.json", column="time=serverTimestamp")
    with pytest.raises(StreamgenError, match="known to be the page"):
        replayed(pa.Table.from_pylist([row]))


def test_items_with_a_session_id_and_no_time_go_by_their_order():
    rng, shelves = random.Random(1), [[f"{kind} {n}" for n in range(40)] for kind in ("Tea", "Bike")]
    lists = {number: rng.sample(shelves[number % 2], 4 + 30 * (number == 0)) for number in range(200)}
    rows = [(number, place, item) for number, items in lists.items() for place, item in enumerate(items)]
    frame = pd.DataFrame(rows, columns=["session_id", "order", "item"])
    for given in (frame.sample(frac=1, random_state=1), frame.drop(columns="order")):
        sessions = streamgen.replay(given).sessions().to_pylist()
        assert {own["visitor"]: [page[1:] for page in own["pages"]] for own in sessions} == lists
        assert not any(own["automated"] for own in sessions)


@pytest.mark.parametrize("form", ["parquet", "json", "pandas"])
def test_a_ga4_export_gives_events_devices_countries_and_sources(form, tmp_path):
    table, path = as_ga4(ROWS), tmp_path / "events"
    if form == "json":
        path.write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist()))
    else:
        pq.write_table(table, path)
    result = streamgen.replay(pd.read_parquet(path) if form == "pandas" else path, goal="purchase")
    buyers = {row["user_id"] for row in ROWS if row["event"] == "purchase"}
    assert result.funnel("/*", "purchase")["steps"][1]["sessions"] == len(buyers) > 3
    sessions = result.sessions().to_pandas()
    assert {int(own.split(".")[0]) for own in sessions.visitor[sessions.goals.map(len) > 0]} == buyers
    assert set(sessions.country) == {"GB", "IE", "DE"} and set(sessions.device) == {"desktop", "mobile"}
    assert "search.example" in set(sessions.source) and "garden.example" not in set(sessions.source)


def test_snowplow_pings_do_not_crowd_out_a_purchase():
    def row(second, event, action=None, agent=BROWSERS[2], user="a"):
        known = {"domain_userid": user, "derived_tstamp": START + second, "page_url": "https://a.example/report.pdf"}
        known |= {"user_ipaddress": "192.0.2.1", "useragent": agent, "mkt_medium": "cpc", "mkt_campaign": "spring"}
        return known | {"event": event, "se_action": action, "geo_country": "SE"}

    rows = [row(0, "page_view"), *(row(n, "page_ping") for n in range(1, 400)), row(400, "struct", "buy")]
    result = streamgen.replay(pa.Table.from_pylist([*rows, row(5, "page_view", agent=CRAWLER, user="b")]))
    assert result.funnel("page_ping", "buy")["steps"][1]["sessions"] == 1
    [session] = result.sessions().to_pylist()
    assert [session[key] for key in ("channel", "campaign", "device", "country")] == ["paid", "spring", "mobile", "SE"]


def test_titles_name_profiles_unless_one_visitor_alone_had_them(tmp_path):
    rows = [
        (f"visitor-{n}", START + 60 * n + 20 * step, f"/{n % 2}/{step}", title)
        for n in range(200)
        for step, title in enumerate([("Teapots", "Saddles")[n % 2]] * 2)
    ]
    rows.append(("visitor-7", START + 470, "/account", "Hello Zebedee"))
    result = streamgen.replay(pd.DataFrame(rows, columns=["user", "time", "page", "title"]), tmp_path / "state")
    assert {profile["label"] for profile in result.profiles()} == {"teapots", "saddles"}
    assert set(SavedState.at(tmp_path / "state").engine().home.titles.values()) == {"Teapots", "Saddles"}
    assert not any(b"visitor-" in file.read_bytes() for file in (tmp_path / "state").rglob("*") if file.is_file())


@pytest.mark.parametrize("exact", [10**6, 0])
def test_overlapping_exports_count_nothing_twice(exact, clicks, tmp_path, monkeypatch):
    monkeypatch.setattr(repeats, "EXACT_ROWS", exact)
    frame = pd.concat([clicks, clicks[:5]]).sort_values("time")  # some pages were opened twice in a second
    half, state = len(frame) // 2, tmp_path / "state"
    (tmp_path / "first.csv").write_text(sheet(frame[:half]))
    replayed(tmp_path / "first.csv", state)
    assert totals(replayed(frame[half // 2 :].sample(frac=1, random_state=1), state)) == totals(replayed(frame))
    again = replayed(frame, state)
    assert totals(again) == totals(replayed(frame)) and "Nothing here is new" in again["warnings"][-1]
    others = frame.assign(user_id=frame.user_id + 1)
    assert totals(replayed(others, state))[0] == 2 * len(frame)


def test_late_rows_are_added_where_they_can_be_told_and_else_refused(clicks, tmp_path, monkeypatch):
    early = clicks[np.arange(len(clicks)) % 9 > 0]
    replayed(early, tmp_path / "exact")
    assert totals(replayed(clicks, tmp_path / "exact"))[0] == len(clicks)
    monkeypatch.setattr(repeats, "EXACT_ROWS", 0)
    replayed(early, tmp_path / "thin")
    with pytest.raises(StreamgenError, match="Nothing was saved") as refusal:
        replayed(clicks, tmp_path / "thin")
    since = str(refusal.value).split("since='")[1].split("'")[0]
    assert totals(replayed(clicks, tmp_path / "thin", since=since))[1] >= len(early)


@pytest.mark.parametrize(
    "text",
    [
        "time,ip,url,agent\n2025-03-31 10:00:00,192.0.2.1,/a,Mozilla/5.0\n",
        "time,user_id,ip,url,status\n2025-03-31 10:00:00,7,192.0.2.1,/a,200\n",
        "time,user,ip,url\n2025-03-31 10:00:00,anna,192.0.2.1,/a\n",
        '{"ts":1743419100,"user_id":"7","request":{"remote_ip":"192.0.2.1","uri":"/a"},"status":200}\n',
        "time,who,url,agent\n2025-03-31 10:00:00,f00d,/a,Mozilla/5.0\n",
        '{"ts":1743419100,"level":"info","msg":"started"}\n',
    ],
)
def test_an_export_of_a_log_stays_a_log(text, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    assert layout_of(str(tmp_path / "a.csv"), []) is None


def test_a_log_loads_no_pyarrow(garden_log):
    code = f"import sys, streamgen; streamgen.replay({str(garden_log)!r}); assert 'pyarrow' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_commands_take_a_table_or_say_which_does(garden_log, tmp_path):
    (path := tmp_path / "clicks.csv").write_bytes(as_csv(ROWS))
    state = tmp_path / "state"
    assert "--column" in command("replay", "-", input=path.read_text(), code=1).stderr
    command("replay", "-", "--column", "page=url", "--state", state, input=path.read_text())
    labelled = map(json.loads, command("assign", path, "--state", state, "--with-client").stdout.splitlines())
    assert {own["visitor"] for own in labelled} == {str(row["user_id"]) for row in ROWS}
    assert json.loads(command("evaluate", path, "--method", "covisit", "--generalize", "usage", "--json").stdout)[
        "runs"
    ]
    assert "is a table of clicks" in command("tail", path, "--state", state, code=2).stderr
    with pytest.raises(StreamgenError, match="Give logs and tables apart"):
        replayed([path, garden_log])


def test_the_sample_table_is_what_the_generator_makes():
    sample = gzip.decompress((ROOT / "replay_logs/synthetic-garden-clicks.csv.gz").read_bytes())
    assert sample == as_csv(events(traffic(1, 9, 600)))


def test_exports_that_overlap_count_once_in_one_command_too(clicks, wanted, tmp_path):
    twice = pd.concat([clicks, clicks.iloc[:1]])  # a row that one file has twice is two views
    twice.iloc[[*range(2 * len(clicks) // 3), -1]].to_csv(first := tmp_path / "a.csv", index=False)
    replayed(tmp_path, state := tmp_path / "state" / "one")
    clicks.iloc[len(clicks) // 3 :].to_csv(second := tmp_path / "b.csv", index=False)
    assert totals(replayed([first, second], state)) == totals(replayed([first, second])) == totals(replayed(twice))


def test_rows_that_come_too_late_for_their_sessions_are_told_of(clicks, tmp_path):
    replayed(clicks.drop(clicks.index[:40:4]), tmp_path / "state")
    assert any("sessions of 10 new rows" in text for text in replayed(clicks, tmp_path / "state")["warnings"])


def test_a_table_of_nothing_but_the_goal_is_not_taken_for_views():
    with pytest.raises(StreamgenError, match="only the goal purchase"):
        replayed(pd.DataFrame(ROWS).assign(event="purchase"), goal="purchase")


def test_ids_that_pandas_wrote_as_floats_are_the_same_ids(clicks, tmp_path):
    numbers = clicks["user_id"].astype("category").cat.codes + 1000
    frame = clicks.assign(user_id=numbers.where(numbers % 2 == 0, -1), session_id=numbers)
    frame.astype({"user_id": float}).to_csv(tmp_path / "a.csv", index=False)
    assert found(tmp_path / "a.csv") == found(frame) == found(frame.to_dict())


def test_outputs_among_tables_neither_replace_one_nor_stop_the_next_replay(clicks, tmp_path):
    (folder := tmp_path / "exports").mkdir()
    clicks.to_csv(table := folder / "a.csv", index=False)
    assert "among the files to read" in command("replay", folder, "-o", table, code=2).stderr
    before = replayed(folder, tmp_path / "state", sessions=folder / "s.jsonl")
    assert totals(replayed(list(folder.iterdir()), tmp_path / "state")) == totals(before)


@pytest.mark.parametrize("null", [r"\N", r"\\N", "NULL"])
def test_a_databases_null_is_a_blank_cell(null, tmp_path):
    rows = [f"u{n},2025-03-05 08:{n:02}:00,/a,{'https://www.google.com/' if n % 2 else null},{null}" for n in range(20)]
    (path := tmp_path / "t.csv").write_text("\n".join(["user_id,time,url,referrer,utm_campaign", *rows]))
    sessions = streamgen.replay(path).sessions().to_pylist()
    assert {(own["channel"], own["campaign"]) for own in sessions} == {("direct", None), ("search", None)}


@pytest.mark.parametrize("row", ['"{n}"\t{cells}', "{cells}\t", "{cells}\t{n}"])
def test_a_row_may_have_a_number_before_it_or_a_cell_after_it(row, tmp_path):
    rows = [row.format(n=n + 1, cells=f"{100 + n}\t2025-03-05 08:{n:02}:00\t/a") for n in range(20)]
    (path := tmp_path / "t.tsv").write_text("\n".join(["user_id\ttime\turl", *rows]))
    sessions = streamgen.replay(path).sessions().to_pylist()
    assert sorted((str(own["visitor"]), own["pages"]) for own in sessions) == [
        (f"{100 + n}", ["/a"]) for n in range(20)
    ]


@pytest.mark.parametrize("any_view", ["pageview", "Page View", "$pageview", "Page Viewed"])
def test_a_column_of_events_is_found_where_under_half_of_them_are_page_views(any_view):
    names = ["pageview", "engagement", "Signup"]
    rows = [{"user_id": n, "time": START + 60 * n, "name": name, "url": "/a"} for n in range(20) for name in names]
    summary = replayed(pd.DataFrame(rows), goal="Signup")
    assert (summary["views"], summary["goals"][0]["conversions"]) == (20, 20)
    assert lines_sentence(summary).endswith("skipped 40 other events.")
    steps = streamgen.replay(pd.DataFrame(rows)).funnel(any_view, "Signup", "engagement", "Signup")["steps"]
    assert [step["sessions"] for step in steps] == [20, 20, 20, 0]  # all in one second, and so in no order


def test_one_cell_that_says_pageview_makes_no_column_of_events():
    rows = [
        {"user_id": n, "time": START + 60 * n, "term": "roses" if n else "pageview", "url": "/a"} for n in range(50)
    ]
    assert replayed(pd.DataFrame(rows))["views"] == 50
