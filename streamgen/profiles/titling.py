"""Labels that a person would choose: the words that are common on a profile's pages, and rare on the others'."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache, partial
from itertools import chain, islice

import numpy as np
import regex
from scipy.sparse import csr_array

from streamgen.arrays import largest, offsets_of
from streamgen.profiles.labelled import LabelledSample, tellingness

_PAGES_READ = 40  # of each profile, the most read
_MOST_WORDS, _LONGEST = 5, 40  # in a phrase, and characters in a label
_CANDIDATES = 12  # words
_GOES_WITH = 0.75  # of the sessions that have a phrase must have the next word too, for it to belong
_AS_TELLING = 0.8  # a folder that tells nearly as much as what is in it is named too
_SITE_WIDE = 0.6  # of all sessions; a folder that so many enter is not worth naming
_COVERS_ENOUGH = 0.5  # of a profile's sessions; a phrase that fewer have is joined by a second
_LEAST_SECOND = 0.4  # of the first phrase's score
_COMMON_IN_TITLES = 0.5  # a part that so many titles have is the site's name
_HOME, _NOTHING = "home", "no recent sessions"

_ENDING = re.compile(
    r"\.(?:s?html?|php\d?|aspx?|jsp|cgi|cfm|pdf|txt)(?=$|\?)|\{(?!search)\w+\}|(?<=[?&])\w+=", re.IGNORECASE
)
_HUMP = re.compile(r"(?<=[a-z]{3})(?=[A-Z][a-z]{3})")
_WORD = regex.compile(r"[\p{L}\p{N}\p{M}]+(?:['\u2019]\w+)?")  # `re` would cut Hindi and Thai at each vowel sign
_TITLE_PARTS = re.compile(r"\s[-|\u2013\u2014:\u00b7\u00bb]\s|\|")
# They may be inside a label, but say nothing by themselves.
_EMPTY_WORDS = """
    a an and are as at be by for from how in is it of on or the to vs what why with using your you my our
    de la le el der die das und
    page pages part index default main view show html php node item items post posts entry category categories
    tag tags content www archive archives detail details list
"""
_EMPTY = frozenset(_EMPTY_WORDS.split())

Phrase = tuple[str, ...]
Parts = tuple[Phrase, ...]


@lru_cache(maxsize=20_000)
def _phrase(text: str) -> Phrase:
    return tuple(_WORD.findall(_HUMP.sub(" ", text).lower()))


def _says_something(word: str) -> bool:
    return word not in _EMPTY and not word.isdigit() and (len(word) > 1 or not word.isascii())


def parts_of_title(title: str) -> list[str]:
    return [part.strip() for part in _TITLE_PARTS.split(title)]


def _parts_of(urls: list[str], titles: Mapping[str, str]) -> list[Parts]:
    """Each page's title or else its path, as phrases."""
    split = {url: parts_of_title(titles[url]) for url in urls if url in titles}
    counts = Counter(part for parts in split.values() for part in set(parts))
    most = max(_COMMON_IN_TITLES * len(split), 2)
    parts: list[Parts] = []
    for url in urls:
        own = tuple(filter(None, (_phrase(part) for part in split.get(url, ()) if counts[part] <= most)))
        parts.append(own if own and url != "/" else _path_parts(url))
    return parts


@lru_cache(maxsize=20_000)
def _path_parts(url: str) -> Parts:
    host, _, path = _ENDING.sub("", url).partition("/")
    texts = [host.partition(".")[0], *re.split("[/?&]", path if "/" in url else url)]
    return ((_HOME,),) if url == "/" else tuple(filter(None, map(_phrase, texts)))


class _Titler:
    def __init__(self, sample: LabelledSample, titles: Mapping[str, str]) -> None:
        self._sample, seen = sample, sample.visits.seen
        self._supports = sample.supports(seen)[0]
        self._pages = np.unique(np.concatenate([largest(row, _PAGES_READ) for row in self._supports]))
        self._parts = _parts_of([sample.visits.urls[page] for page in self._pages.tolist()], titles)
        self._folders = {part for parts in self._parts for part in parts[:-1]} if not titles else set()
        # The terms are single words, and pairs of neighbours.
        self._terms: dict[Phrase, int] = {}
        of_part = {
            part: [self._terms.setdefault(term, len(self._terms)) for term in _terms(part)]
            for part in dict.fromkeys(chain.from_iterable(self._parts))
        }
        columns = [[term for part in own for term in of_part[part]] for own in self._parts]
        flat, offsets = [term for own in columns for term in own], offsets_of(np.array(list(map(len, columns)), int))
        shape = len(columns), len(self._terms) + 1
        in_pages = csr_array((np.ones(len(flat), np.float32), np.array(flat, int), offsets), shape)
        self._by_term = in_pages.tocsc()
        in_sessions = seen[:, self._pages] @ in_pages
        in_sessions.data[:] = 1
        self._term_supports, self._site = sample.supports(in_sessions)
        self._scores = tellingness(self._term_supports, self._site)
        self._is_word = np.array([len(term) == 1 and _says_something(term[0]) for term in self._terms] + [False])

    def phrases(self, profile: int) -> Iterator[tuple[Phrase, float, float]]:
        """The most telling first, each with its score and its support."""
        scores, words, used = self._scores[profile], list(self._terms), set[str]()
        # Of words that tell the same, the deepest in the path says most. It was numbered later.
        ranked = largest(scores * self._is_word * (1 + 1e-6 * np.arange(len(scores))), _CANDIDATES)
        for term in ranked.tolist():
            if (word := words[term][0]) not in used:
                having = self._by_term.indices[self._by_term.indptr[term] : self._by_term.indptr[term + 1]]
                parts = self._parts[int(having[self._supports[profile, self._pages[having]].argmax()])]
                phrase = self._around(word, parts, profile)
                is_new = not used.issuperset(own := _phrase(" ".join(phrase)))
                used.update(own)
                if is_new:
                    yield phrase, float(scores[term]), float(self._term_supports[profile, term])

    def _around(self, word: str, parts: Parts, profile: int) -> Phrase:
        """With the words that nearly always stand beside it, and its folder if that is the profile's own."""
        supports, scores = self._term_supports[profile], self._scores[profile]
        place = max(number for number, part in enumerate(parts) if word in part)
        part, least = parts[place], _GOES_WITH * supports[self._terms[word,]]
        start = stop = part.index(word)
        while start > 0 and supports[self._terms[part[start - 1 : start + 1]]] >= least:
            start -= 1
        while stop + 1 < len(part) and supports[self._terms[part[stop : stop + 2]]] >= least:
            stop += 1
        phrase = _trimmed(_trimmed(part[start : stop + 1])[:_MOST_WORDS])  # a long title's first words say most
        folder = _trimmed(parts[place - 1]) if place else ()
        if (
            phrase == part
            and part in self._folders
            and len(folder) == 1
            and folder != phrase
            and self._site[self._terms[folder]] < _SITE_WIDE
        ):
            return f"{folder[0]}/{phrase[0]}", *phrase[1:]  # a folder goes by its path
        is_own = folder and all(scores[self._terms[own,]] >= _AS_TELLING * scores[self._terms[word,]] for own in folder)
        return folder + phrase if is_own and len(folder + phrase) <= 3 and not set(folder) & set(phrase) else phrase


def _terms(part: Phrase) -> list[Phrase]:
    return [part[start : start + size] for start in range(len(part)) for size in (1, 2)]


def _trimmed(phrase: Phrase) -> Phrase:
    telling = [place for place, word in enumerate(phrase) if _says_something(word)]
    if not telling:
        return ()
    # "10 tips" and "the 10 tips" keep their number.
    has_a_count = telling[0] == 1 + (phrase[0] in _EMPTY) and re.fullmatch(r"[1-9]\d?", phrase[telling[0] - 1])
    return phrase[telling[0] - bool(has_a_count) : telling[-1] + 1]


def _shortened(label: str) -> str:
    if len(label) <= _LONGEST:
        return label
    words = _trimmed(tuple(label[: _LONGEST + 1].split(" ")[:-1]))
    return " ".join(words).rstrip(",") or label[: _LONGEST - 1] + "…"


def _opening(label: str) -> Phrase:
    return _phrase(label)[:2]


def labels_for(sample: LabelledSample, titles: Mapping[str, str]) -> list[str]:
    """As far as can be, no two begin with the same two words. `titles` has those pages' that are known."""
    if not sample.size or not sample.shares.any():
        return [_NOTHING] * sample.size
    titler, labels, taken = _Titler(sample, titles), [""] * sample.size, set[Phrase]()
    by_paths = cache(partial(_Titler, sample, {}))  # seldom needed
    for profile in np.argsort(-sample.shares, kind="stable").tolist():
        folder = _in_place_of_titles(titler, by_paths, profile) if titles else ()
        options = chain(folder, _in_words(titler, sample, profile), paths := _as_paths(sample, profile))
        label = next((text for text in options if _opening(text) not in taken), "")
        label = label or next((path for path in paths if path and path not in labels), "")
        labels[profile] = label or f"profile {profile + 1}"
        taken.add(_opening(label))
    return labels


def _in_place_of_titles(by_titles: _Titler, by_paths: Callable[[], _Titler], profile: int) -> Iterator[str]:
    """A folder, where the titles have too little in common. Paths are only the second choice, as many hold codes."""
    if all(support < _COVERS_ENOUGH for _, _, support in islice(by_titles.phrases(profile), 1)):
        for phrase, _, support in islice(by_paths().phrases(profile), 1):
            if support >= _COVERS_ENOUGH and not any(map(str.isdigit, label := " ".join(phrase))):
                yield _shortened(label)


def _in_words(titler: _Titler, sample: LabelledSample, profile: int) -> Iterator[str]:
    """The best first."""
    if not sample.shares[profile]:
        yield _NOTHING
    found = [(" ".join(phrase), score, support) for phrase, score, support in titler.phrases(profile)]
    if found:
        (first, best, support), second = found[0], found[1:2]
        both = f"{first}, {second[0][0]}" if second and second[0][1] >= _LEAST_SECOND * best else first
        yield _shortened(both if support < _COVERS_ENOUGH and len(both) <= _LONGEST else first)
        yield from (_shortened(f"{other}, {first}") for other, _, _ in found[1:] if first not in other)
        yield from (_shortened(other) for other, _, _ in found[1:])


def _as_paths(sample: LabelledSample, profile: int) -> list[str]:
    """For pages whose names differ only in numbers. The most telling first."""
    supports, site = sample.node_supports
    telling = largest(tellingness(supports[profile], site), _CANDIDATES)
    return [_shortened(sample.tree.nodes[node].strip("/[]")) for node in telling.tolist()]
