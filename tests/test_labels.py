"""Labels, translations, and profiles that are merged or opened."""

import random
from urllib.parse import quote

import pytest

import streamgen
from replay_logs.generate import Interest
from streamgen.pages.languages import language_of, learned_translations
from tests.scenes import in_order, people, reading, session, somebody
from tests.support import STEADY, asked, command, replayed, write


def labels_of(page_lists, tmp_path):
    interests = [Interest(1, pages, "") for pages in page_lists]
    result = replayed(write(tmp_path / "a.log", in_order(people(1, 1, 900, interests=interests))))
    return sorted(profile["label"] for profile in result["profiles"])


def test_labels_are_the_words_that_a_profile_has_to_itself(tmp_path):
    pages = [
        [f"/page/spark-interview-questions-part-{n}.html" for n in range(6)],
        [f"/page/2016/0{n + 1}/{word}-with-kafka-streams" for n, word in enumerate(["joins", "tests", "logs", "io"])],
        [f"/page/cookbook/{word}" for word in ("soup", "bread", "pie", "jam")],
        [f"/index.php?option=GardenPlanner&id={n}" for n in range(4)],
    ]
    assert labels_of(pages, tmp_path) == ["cookbook", "garden planner", "kafka streams", "spark interview questions"]


def test_a_word_keeps_its_vowel_signs(tmp_path):
    words = ["समाचार", "ท่องเที่ยว", "সুখবর"]
    assert labels_of([[quote(f"/{word}/{n}") for n in range(4)] for word in words], tmp_path) == sorted(words)


def test_a_site_whose_pages_differ_in_a_dropped_key_is_told_so(tmp_path):
    rng = random.Random(1)
    sessions = [session(60 * n, somebody(rng), [f"/?doc={page}" for page in "abc"]) for n in range(300)]
    assert "--routing-key" in command("replay", write(tmp_path / "a.log", in_order(*sessions))).stdout


def test_labels_differ_in_their_first_words(tmp_path):
    ends = [["ash", "elm", "oak", "fir"], ["cod", "eel", "ray", "dab"], ["red", "tan", "sky", "jet"]]
    labels = labels_of([[f"/a-very-long-guide-to-{word}" for word in words] for words in ends], tmp_path)
    assert len({tuple(label.split()[:2]) for label in labels}) == 3 and max(map(len, labels)) <= 40


def test_profiles_whose_pages_differ_only_in_numbers_go_by_their_paths(tmp_path):
    folders = [f"/shelf-1/topic-{number}" for number in range(7)]
    labels = labels_of([[f"{folder}/{page}" for page in range(4)] for folder in folders], tmp_path)
    assert len(set(labels)) == 7 and not any(label.startswith("profile") for label in labels)


def test_uk_is_a_language_only_where_it_repeats_the_sites_pages():
    assert (language_of("/uk", {}), language_of("/uk/roses", {"/uk": ""})) == ("", "uk")


def test_translations_are_one_profile_and_are_recommended_in_their_language(tmp_path):
    rng, languages = random.Random(1), ["", "", "/de", "/pt-br"]
    sessions = [session(60 * n, somebody(rng), [languages[n % 4] + page for page in reading(rng)]) for n in range(2400)]
    result = streamgen.replay(write(tmp_path / "a.log", in_order(*sessions)))
    assert len(result.profiles()) == len(STEADY)
    assert result.summary()["segments"]["language"] == {"default": 0.5, "de": 0.25, "pt-br": 0.25}
    assert result.classify(["/de/shop/roses"]) == result.classify(["/shop/roses"])
    assert all(offer["url"].startswith("/de/") for offer in result.recommend(["/de/shop/roses"], limit=30))
    in_german, in_all = (result.funnel(url)["steps"][0]["sessions"] for url in ("/de/help", "/help"))
    assert in_german == result.funnel("/help", where={"language": "de"})["steps"][0]["sessions"] < in_all / 3


def test_a_step_with_a_language_is_that_language_alone_and_a_page_says_what_it_includes(tmp_path):
    rng, languages = random.Random(1), ["/de", "/de", "/en"]
    sessions = [session(60 * n, somebody(rng), [languages[n % 3] + page for page in reading(rng)]) for n in range(900)]
    result = streamgen.replay(write(tmp_path / "a.log", in_order(*sessions)))
    page = STEADY[0].pages[3]
    counts = {url: result.funnel(url)["steps"][0]["sessions"] for url in ("/de" + page, "/en" + page, page)}
    assert counts.pop(page) == sum(counts.values()) == result.page("/de" + page)["sessions"]
    assert {own["url"]: own["sessions"] for own in result.page("/de" + page)["translations"]} == counts
    assert result.page("/en" + page)["translations"] == []


@pytest.mark.parametrize(("unprefixed", "main"), [(20, ""), (2, "/de")])
def test_pages_without_a_prefix_are_the_main_language_unless_they_are_rare(unprefixed, main):
    counts = {"": unprefixed, "/de": 100, "/fr": 50}
    views = {prefix + page: count for prefix, count in counts.items() for page in ("/a", "/b", "/c")}
    assert learned_translations(views, {}) == {"/de": main, "/fr": main}


def test_a_folder_of_two_letters_is_a_language_only_if_it_repeats_the_site():
    pages = ["/a", "/b", "/c"]
    views = dict.fromkeys([*pages, *("/it" + page for page in pages), "/hr/jobs", "/hr/pay", "/hr/leave"], 5)
    assert (found := learned_translations(views, {})) == {"/it": ""}
    assert [language_of(url, found) for url in ("/it/a", "/hr/pay", "/fr", "/a")] == ["it", "", "fr", ""]


def test_a_small_site_gets_no_profile_of_a_handful(tmp_path):
    rng = random.Random(1)
    rare = [session(700 * n, somebody(rng), [f"/t{n % 12}/a", f"/t{n % 12}/b"]) for n in range(60)]
    profiles = replayed(write(tmp_path / "a.log", in_order(people(1, 1, 150, interests=STEADY[:3]), *rare)))["profiles"]
    assert len(profiles) == 3 and min(profile["sessions"] for profile in profiles) > 10


def test_merged_profiles_stay_one_through_fits_until_that_is_undone(tmp_path):
    requests, state = in_order(people(1, 4, 600)), tmp_path / "state"
    first, second, *_ = replayed(log := write(tmp_path / "a.log", requests[:4000]), state)["profiles"]
    command("merge", first["id"], second["id"], "--state", state)
    merged = streamgen.Client(state).profiles()[0]
    assert (merged["sessions"], merged["merged"]) == (first["sessions"] + second["sessions"], [second["id"]])
    later = streamgen.replay(write(tmp_path / "b.log", requests[4000:]), state)
    assert len(later.profiles()) == len(STEADY) - 1 and not later.events()
    assert later.classify([second["pages"][0]["url"]])["memberships"].keys() == {first["id"]}
    assert second["id"] not in {row["profile"] for row in streamgen.assign(log, state)}
    command("merge", "--undo", second["id"], "--state", state)
    assert len(streamgen.Client(state).profiles()) == len(STEADY)


def test_a_broad_profile_opens_into_finer_ones(tmp_path):
    log = write(tmp_path / "a.log", in_order(people(1, 2, 900)))
    first, second, third, *_ = replayed(log, state := tmp_path / "state")["profiles"]
    streamgen.Client(state).merge(first["id"], second["id"], third["id"])
    answer = asked("profiles", "--within", first["id"], "--state", state)
    assert [(p["id"], p["label"].split("/")[-1], p["sessions"]) for p in answer["profiles"]] == [
        (f"{first['id']}.{number}", p["label"].split("/")[-1], p["sessions"])
        for number, p in enumerate((first, second, third), 1)
    ]
    assert sum(p["share"] for p in answer["profiles"]) == pytest.approx(1, abs=1e-3)
    assert sum(answer["history"]["sessions"]) == answer["span"]["sessions"]


def test_one_real_subgroup_does_not_cut_the_rest_of_a_profile_into_pieces(tmp_path):
    rng, pages = random.Random(2), [f"/shop/{word}" for word in "abcdefghijklmno"]
    paths = [rng.sample(pages, rng.randint(3, 6)) + ["/shop/trade", "/shop/bulk"] * (n % 7 == 0) for n in range(1400)]
    paths += [rng.sample(STEADY[0].pages, 3) for _ in range(500)]
    requests = in_order(*(session(rng.randrange(2 * 86_400), somebody(rng), path) for path in paths))
    result = streamgen.replay(write(tmp_path / "a.log", requests))
    finer = result.profiles(within=result.profiles()[0]["id"])
    assert [profile["sessions"] for profile in finer] == pytest.approx([1200, 200], abs=30)
