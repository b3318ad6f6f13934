"""What a report's files hold: counts that agree with the other answers, and nothing of a single session."""

import csv
import json
from collections import Counter

import pyarrow.parquet
import pytest

import streamgen
from replay_logs.generate import DAY, START, traffic
from streamgen.queries import exploring
from streamgen.report.page_data import page_data
from tests.support import ROOT, STEADY, asked, command, view, write
from tests.test_migration import state_of

ORDER = "POST /order 303"


@pytest.fixture(scope="module")
def demo():
    return streamgen.replay(ROOT / "replay_logs/synthetic-garden.log.gz", goal=ORDER, timezone="Asia/Kolkata")


def cells_of(counts):
    for numbers in zip(*counts["cells"].values(), strict=True):
        cell = dict(zip(counts["cells"], numbers, strict=True))
        yield cell | {key: values[cell[key]] for key, values in counts["values"].items()}


def test_the_cells_add_up_to_the_answers_for_a_selection(demo):
    counts = page_data(demo.ask("report", explore=True))[0]["counts"]
    sessions, orders = Counter(), Counter()
    for cell in cells_of(counts):
        if "2025-04-03" <= counts["times"][cell["stretch"]] < "2025-04-07" and cell["device"] == "mobile":
            sessions[cell["profile"]] += cell["sessions"]
            orders[cell["profile"]] += cell["reached0"]
    profiles = demo.profiles(since="2025-04-03", until="2025-04-07", where="device=mobile")
    assert len(profiles) > 5 and orders.total() > 10
    assert [(sessions[p["id"]], orders[p["id"]]) for p in profiles] == [
        (p["sessions"], p["goals"][0]["conversions"]) for p in profiles
    ]


def test_the_page_list_and_the_funnel_agree_with_their_commands(demo):
    explored = demo.ask("report", explore=True)["explored"]
    for listed in explored["pages"][:12]:
        answer = demo.page(listed["url"])
        assert all(listed[key] == answer[key] for key in ("sessions", "profiles", "entries", "exits"))
        assert listed["after"][0]["share"] == answer["after"][0]["share"]
    assert explored["funnels"][0]["steps"] == demo.funnel("/cart", "/checkout", ORDER)["steps"]
    for profile in demo.profiles():
        assert sum(node["sessions"] for node in explored["flows"][profile["id"]]["steps"][0]) == profile["sessions"]


def test_with_little_room_days_become_months_and_the_sums_stay(monkeypatch, garden_log):
    monkeypatch.setattr(exploring, "_TABLE_BYTES", 2500)
    report = streamgen.replay(garden_log).ask("report", explore=True)
    cells = report["explored"]["counts"]["cells"]
    assert (
        len(json.dumps(cells, separators=(",", ":"))) <= 2500 and sum(cells["sessions"]) == report["span"]["sessions"]
    )


def test_nothing_of_one_visitor_is_in_the_page(tmp_path):
    own = [
        view(9000, "/letters/to-zebedee?utm_source=zebedee&utm_campaign=zebedee", referrer="https://zebedee.example/"),
        view(9020, "/help/contact", referrer="https://garden.example/letters/to-zebedee"),
        view(9040, "/visit/dogs", referrer="https://garden.example/help/contact"),
        view(9050, "/reply/zebedee", method="POST", status=303),
    ]
    requests = [
        *traffic(1, 2, 300, STEADY[:3]),
        *own,
        *(r._replace(time=r.time + n * 9000) for r in own for n in (1, 2, 3)),
    ]
    result = streamgen.replay(write(tmp_path / "a.log", sorted(requests)))
    result.write(tmp_path / "r.html")
    assert "zebedee" not in (tmp_path / "r.html").read_text()
    few = page_data(result.ask("report", explore=True, where="saw=/letters/*"))[0]
    assert few["span"]["sessions"] == 4 and not few["pages"] and not few["flows"]
    assert not any("pages" in profile for profile in few["profiles"])
    counts = page_data(result.ask("report", explore=True))[0]["counts"]
    first_hours = Counter(
        counts["times"][cell["stretch"]] for cell in cells_of(counts) for _ in range(cell["sessions"])
    )
    assert first_hours[counts["times"][0]] >= 20


def test_a_profile_of_a_few_sessions_is_counted_but_has_no_pages(demo):
    data = page_data(demo.ask("report", explore=True, where="channel=email"))[0]
    few = {profile["id"] for profile in data["profiles"] if 0 < profile["sessions"] < 5}
    assert few and few <= {cell["profile"] for cell in cells_of(data["counts"])}
    told = [
        data["flows"],
        data["sections"]["supports"],
        *(row["profiles"] for key in ("pages", "actions", "funnels") for row in data[key]),
    ]
    assert not few & {key for by_profile in told for key in by_profile}


def test_the_usual_period_is_a_part_of_a_longer_table(tmp_path):
    requests = [*traffic(1, 1, 300, STEADY), *traffic(2, 4, 1000, STEADY, START + 200 * DAY)]
    streamgen.replay(write(tmp_path / "a.log", requests), tmp_path / "state")
    report = streamgen.Client(tmp_path / "state").ask("report", explore=True)
    counts = report["explored"]["counts"]
    recent = sum(cell["sessions"] for cell in cells_of(counts) if cell["stretch"] >= counts["usual"])
    assert recent == report["span"]["sessions"] < sum(counts["cells"]["sessions"]) == sum(report["history"]["sessions"])


def test_the_history_of_an_earlier_release_is_charted(tmp_path):
    report = streamgen.Client(state_of("state-1-busy", tmp_path)).ask("report", explore=True)
    charted = report["explored"]["counts"]["cells"]["charted"]
    assert sum(charted) == pytest.approx(sum(report["history"]["sessions"]), rel=0.001)


def test_json_has_no_tables(garden_state, tmp_path):
    printed = asked("report", "--state", garden_state, "-o", tmp_path / "r.html", "-o", tmp_path / "r.json")
    assert printed.keys() == json.loads((tmp_path / "r.json").read_text()).keys() | {"urls"}
    assert "explored" not in printed and printed == asked("report", "--state", garden_state)


def test_csv_json_and_parquet(garden_log, tmp_path):
    state = tmp_path / "state"
    first = streamgen.replay(garden_log, state).profiles()[0]
    streamgen.Client(state).name(first["id"], "=1+1")
    printed = command(
        "replay", garden_log, "--state", state, "--json", "-o", tmp_path / "r.csv", "-o", tmp_path / "r.json"
    )
    assert json.loads(printed.stdout) == json.loads((tmp_path / "r.json").read_text())
    row = next(csv.DictReader((tmp_path / "r.csv").read_text().splitlines()))
    assert (row["label"], row["url"], float(row["share"])) == (
        "'=1+1",
        first["pages"][0]["url"],
        first["share"],
    )
    rows = list(streamgen.assign(garden_log, state))
    for kind in ("csv", "parquet"):
        command("assign", garden_log, "--state", state, "-o", tmp_path / f"s.{kind}")
    assert [row["pages"].split() for row in csv.DictReader((tmp_path / "s.csv").read_text().splitlines())] == [
        row["pages"] for row in rows
    ]
    table = pyarrow.parquet.read_table(tmp_path / "s.parquet").to_pylist()
    assert list(table[0])[:7] == ["start", "end", "pages", "profile", "membership", "automated", "memberships"]
    assert [(r["start"].strftime("%FT%TZ"), r["profile"], dict(r["memberships"])) for r in table] == [
        (r["start"], r["profile"], r["memberships"]) for r in rows
    ]
