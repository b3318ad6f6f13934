"""URLs are judged once and then looked up. That must save work, and never change a verdict."""

import random

import numpy as np
import pytest

from replay_logs.formats import rendered
from streamgen.arrays import MIXER
from streamgen.parsing.judgements import CAPACITY, Judgements
from streamgen.parsing.judging import TargetJudge
from streamgen.parsing.parser import Parser
from streamgen.parsing.recognition import Dialect
from streamgen.records import flags
from streamgen.records.hits import NO_TIME
from streamgen.sessions.dating import END
from streamgen.settings import Settings
from tests.support import parsed, view

_PAIRS = """
    id=2 ID=3 id %69d=4 %70=5 p=5 x=1 x x#y amp;id=6 a/b feed feed=rss xfeed=1 format=json format=x _rsc=1 _rsc=2
    action=logout transaction=logout option=com_users xoption=com_registration view=login x=/sw.js s=roses
    tx_news_pi1[news]=7 tx_news_pi1%5Bnews%5D=8 tx_news_pi1%5Bnews]=9 doing_wp_cron=1 doing_wp_cron=2
    ?p=5 ?feed product%5Fid=1 product%5Fid=2 Übersicht=1 %C3%9Cbersicht=2 \\xC3\\x9Cbersicht=3 übersicht=4 p f
    utm_source=a utm_source=b xyz;utm_source=a gclid=1 gclid= gclid gad_source=1 gad_sourxx=1 ref=a-newsletter
"""


def hits_of(requests):
    """By visitor, and without how a path was spelled, which an anchor changes."""
    parser = Parser(Settings().changed({"routing_key": "Übersicht"}), 1)
    chunk = parser.parse(rendered(requests), Dialect(), NO_TIME, END, requests[0].time)
    hits = parser.batch(chunk, *chunk.runs).hits
    hits.flags &= ~(flags.SPELLINGS << flags.SPELLING_SHIFT)
    return sorted(hits.rows.tolist())


def test_a_verdict_does_not_depend_on_the_lines_before():
    rng = random.Random(1)

    def url():
        return rng.choice(["/", "/a"]) + "?" + "&".join(rng.choices(_PAIRS.split(), k=rng.choice([0, 1, 2, 3, 4, 250])))

    requests = [view(0, url(), f"10.0.{n // 250}.{n % 250}", referrer="https://a.example" + url()) for n in range(5000)]
    in_order = hits_of(requests)
    assert len(in_order) > 3000 and in_order == hits_of(requests[::-1])


@pytest.mark.parametrize("first", ["/?%70=5", "/?x#&p=5", "/??p=5"])
def test_a_stranger_cannot_rename_a_page_by_asking_first(first):
    rows = parsed(rendered([view(0, first), view(1, "/"), view(2, "/?p=5")]))
    assert [row["page"] for row in rows[1:]] == ["/", "/?p=5"]


@pytest.mark.parametrize("key", ["product%5Fid", "tx_news_pi1%255Bnews%255D", "%C3%9Cbersicht"])
def test_an_encoded_key_tells_pages_apart(key):
    lines = [f"2025-03-10\t09:00:00\t192.0.2.1\tGET\t/a\tid=5&{key}={number}\t200" for number in (1, 2)]
    header = "#Fields: date time c-ip cs-method cs-uri-stem cs-uri-query sc-status"
    rows = parsed("\n".join([header, *lines]), routing_key="Übersicht")
    assert len({row["page"] for row in rows[1:]}) == 2


@pytest.mark.parametrize(
    "url", ["/stock?id=7&_={}", "/list?filter%5Bcolor%5D={0}&cat=3&size={0}", "/wp-cron.php?doing_wp_cron={}"]
)
def test_filters_and_cache_busters_need_no_new_verdict(url, monkeypatch):
    judged, judge = [], TargetJudge._judge
    monkeypatch.setattr(TargetJudge, "_judge", lambda self, address: judged.append(address) or judge(self, address))
    assert len(parsed(rendered([view(n, url.format(n)) for n in range(100)]))) == 100
    assert len(judged) == 1


def judgements_made(batches):
    """And the most entries that a table had."""
    table, made, most = Judgements(1), 0, 0
    for keys in batches:
        table = Judgements(1) if table.full else table
        entries, new = table.look_up(keys * MIXER | 1)
        if len(new):
            table.add(list(zip(keys[new].tolist())))
        assert (table.table[entries, 0] == keys).all()
        made, most = made + len(new), max(most, entries.max())
    return made, most


def test_each_url_of_a_large_site_is_judged_once():
    batches = np.random.default_rng(0).integers(0, 2 * CAPACITY, (200, 10_000))
    assert judgements_made(batches)[0] == len(np.unique(batches))


def test_urls_that_never_come_again_are_forgotten():
    invented, usual = np.arange(600_000).reshape(60, -1), np.random.default_rng(0).integers(-5000, 0, (60, 10_000))
    assert judgements_made(np.hstack([invented, usual]))[1] <= CAPACITY + 10_000
