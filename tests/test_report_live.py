"""The live report, from a daemon and from a saved state."""

import http.client
import signal
import subprocess
from contextlib import closing, contextmanager

from playwright.sync_api import expect

import streamgen
from replay_logs.generate import DAY, START, traffic
from tests.support import ROOT, STEADY, STREAMGEN, append, command, daemon, eventually, free_port, listening, write


@contextmanager
def served(state):
    port = free_port()
    with subprocess.Popen([*STREAMGEN, "report", "--state", state, "--listen", f"127.0.0.1:{port}"]) as process:
        try:
            eventually(lambda: listening(port))
            yield port
        finally:
            process.terminate()
    assert process.returncode == 0


def test_the_page_updates_but_never_under_its_reader_and_tells_of_silence(opened, tmp_path):
    port, log = free_port(), write(tmp_path / "a.log", [])
    with daemon(log, tmp_path / "state", "--listen", f"127.0.0.1:{port}") as client:
        page = opened(f"http://127.0.0.1:{port}/")
        expect(page.locator("#explanation")).to_contain_text("No profiles")
        append(log, traffic(1, 1, 900, STEADY, START + DAY))
        expect(page.locator("#profiles")).to_contain_text("shop/roses", timeout=60_000)

        page.get_by_role("link", name="Pages", exact=True).click()
        page.locator("#search").get_by_role("button", name="Show more").click()
        page.locator(".found a").nth(150).focus()
        page.evaluate("getSelection().selectAllChildren(document.activeElement)")
        state = (
            "[scrollY, document.activeElement.href, String(getSelection()), document.querySelector('main').innerText]"
        )
        before = page.evaluate(state)
        append(log, traffic(2, 1, 900, STEADY, START + 2 * DAY))
        client.refit()
        newer = page.get_by_role("button", name="Show newer ones")
        expect(newer).to_be_in_viewport(timeout=60_000)
        assert page.evaluate(state) == before and before[0] > 1000 and before[2]
        newer.click()
        expect(page.locator(".found").nth(50)).to_be_attached()

        client.process.send_signal(signal.SIGSTOP)
        notice = page.get_by_text("The server has stopped answering. These figures go up to 2025-04-0")
        expect(notice).to_be_in_viewport(timeout=20_000)
        client.process.send_signal(signal.SIGCONT)
        expect(notice).to_be_hidden(timeout=20_000)
        page.close()


def test_a_saved_state_answers_conditions_funnels_and_comparisons(opened, tmp_path):
    result = streamgen.replay(ROOT / "replay_logs/synthetic-garden.log.gz", tmp_path / "state")
    with served(tmp_path / "state") as port:
        page = opened(f"http://127.0.0.1:{port}/")

        def add(name, text):
            page.fill(f"[name={name}]", text)
            page.keyboard.press("Enter")

        page.get_by_role("button", name="Compare").click()
        expect(page.locator("#profiles tr", has_text="late frost")).to_contain_text("beyond chance")
        page.go_back()
        add("where", "colour=red")
        expect(page.locator("main")).to_contain_text("--where cannot be 'colour=red'")
        page.get_by_role("link", name="Remove colour=red").click()
        expect(page.locator("#devices")).to_be_visible()
        add("where", "source=google")
        expect(page.get_by_role("link", name="Remove source=google")).to_be_visible()  # until then, links lack it
        page.locator("#devices").get_by_role("link", name="desktop").click()
        where = ["source=google", "device=desktop"]
        expect(page.locator("#busiest .row").nth(1)).to_contain_text(
            str(result.ask("profiles", where=where)["pages"][0]["sessions"])
        )
        for step in (steps := ["/cart", "POST /order 303"]):
            add("step", step)
            expect(page.locator("#own-funnel .row").last).to_contain_text(step)
        counts = [str(step["sessions"]) for step in result.funnel(steps, where=where)["steps"]]
        expect(page.locator("#own-funnel .row:not(.heads) > :nth-child(2)")).to_have_text(counts)
        add("goal", steps[1])
        expect(page.locator("#totals")).to_contain_text(f"reached POST /order 303{counts[1]} sessions")
        page.close()


def test_a_saved_state_is_served_with_the_daemons_guards(garden_state):
    def status(method, target, **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request(method, target, headers=headers)
            return connection.getresponse().status

    with served(garden_state) as port:
        assert status("GET", "/v1/profiles") == status("GET", "/v1/profiles/p1") == 200
        assert (
            status("GET", "/v1/visits")
            == status("POST", "/v1/refit")
            == status("GET", "/", Host="other.example")
            == 403
        )
        assert status("GET", "/report.json?since=never") == 400
        assert (
            "Cannot listen"
            in command("report", "--state", garden_state, "--listen", f"127.0.0.1:{port}", code=1).stderr
        )
    assert "127.0.0.1:8080" in command("report", "--state", garden_state, "--listen", "80", code=2).stderr
    assert (
        "alone" in command("report", "--state", garden_state, "--listen", "127.0.0.1:1", "--site", "a", code=2).stderr
    )


def test_a_channel_that_is_clicked_narrows_those_that_were_typed(opened, garden_state):
    with served(garden_state) as port:
        page = opened(f"http://127.0.0.1:{port}/#where=channel%3Ddirect&where=channel%3Dreferral&channel=referral")
        top = streamgen.Client(garden_state).ask("profiles", where="channel=referral")["pages"][0]
        expect(page.locator("#busiest")).to_contain_text(f"{top['url']}{top['sessions']:,}")
