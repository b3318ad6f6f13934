"""Coverage-guided fuzzing of the parser. It needs atheris, and is not part of `make test`.

    python -m tests.fuzz_parser CORPUS -max_total_time=600    # explore
    python -m tests.fuzz_parser CORPUS --compiled             # run what it found through the real kernels

Compiled kernels give a fuzzer no coverage, so it explores their source, run as plain Python.
"""

import os
import sys
from pathlib import Path

COMPILED = "--compiled" in sys.argv
os.environ["NUMBA_BOUNDSCHECK" if COMPILED else "NUMBA_DISABLE_JIT"] = "1"
os.environ["NUMBA_CACHE_DIR"] = str(Path(__file__).parent.parent / ".numba_cache")

import numpy as np  # noqa: E402

from replay_logs.formats import FORMATS, Request, rendered  # noqa: E402
from tests.shapes import REQUESTS, SHAPES, logged  # noqa: E402


def _signed(number):
    return (number + 2**63) % 2**64 - 2**63


class _Plain(np.ndarray):
    """Gives and takes Python's integers, as a kernel's 64-bit arithmetic would."""

    def __getitem__(self, key):
        item = super().__getitem__(key)
        return item if isinstance(item, np.ndarray) else int(item)

    def __iter__(self):
        return iter(self.tolist())

    def __setitem__(self, key, value):
        super().__setitem__(key, _signed(value))


def _interpret(compiled, machine):
    def block(text, position, size):
        assert 0 <= position <= len(text) - size
        return text[position : position + size].tobytes()

    def fold(one, other):
        high, low = divmod(one % 2**64 * (other % 2**64), 2**64)
        return _signed(high ^ low)

    def search(size):
        return lambda text, at, *wanted: next((n for n, b in enumerate(block(text, at, size)) if b in wanted), size)

    def agreement(text, *places):
        pairs = zip(*(block(text, at, machine.NARROW) for at in places), strict=True)
        return next((n for n, (one, other) in enumerate(pairs) if one != other), machine.NARROW)

    def assume(fact):
        assert fact

    machine.fold, machine.agreement, machine.assume, machine.unsigned = fold, agreement, assume, int
    machine.word_at = lambda text, position: int.from_bytes(block(text, position, 8), "little", signed=True)
    machine.narrow_search, machine.wide_search = search(machine.NARROW), search(machine.WIDE)
    machine.matches_at = lambda text, at, byte: sum(1 << n for n, b in enumerate(block(text, at, 64)) if b == byte)
    machine.window_sum = lambda text, at, size: hash(block(text, at, machine.WIDE)[:size])
    machine.prefetch = lambda *_: None
    machine.lowest_bit = lambda bits: (bits & -bits).bit_length() - 1
    compiled.kernel = lambda function: (
        lambda *given: function(*(a.view(_Plain) if isinstance(a, np.ndarray) else a for a in given))
    )


def checker():
    from streamgen.parsing.parser import Parser
    from streamgen.parsing.recognition import Dialect
    from streamgen.records.hits import NO_TIME
    from streamgen.sessions.dating import END
    from streamgen.settings import Settings

    parser = Parser(Settings().changed({"visitor_field": "cookie:id", "timezone": "Europe/Berlin", "goal": "/a"}), 1)

    def check(data):
        parsed = parser.parse(data, Dialect(), NO_TIME, END, 2_000_000_000)
        assert sum(parser.batch(parsed, run).outcomes.sum() for run in parsed.runs) == len(parsed.lines)
        assert sum(len(list(parser.described(parsed, run))) for run in parsed.runs) == len(parsed.lines)

    return check


def main():
    corpus = Path(sys.argv[1])
    if COMPILED:
        check, inputs = checker(), list(corpus.iterdir())
        for path in inputs:
            check(path.read_bytes())
        print(f"{len(inputs)} inputs passed")
        return
    import atheris

    corpus.mkdir(exist_ok=True)
    for form in FORMATS:
        for client in ("192.0.2.1", "2001:db8::7"):
            request = Request(
                1_741_608_000, client, "/a/%41?id=1", "Mozilla/5.0 (X11) Gecko/1 Firefox/9", "http://b.example/c"
            )
            (corpus / f"{form}-{len(client)}").write_bytes(rendered([request], form))
    for number, shape in enumerate(SHAPES.values()):
        (corpus / f"shape-{number}").write_text("\n".join(logged(shape, REQUESTS[:1])))
    with atheris.instrument_imports(include=["streamgen"]):
        from streamgen import compiled, machine

        _interpret(compiled, machine)
        check = checker()
    atheris.Setup([*sys.argv, "-max_len=900", "-timeout=20"], check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
