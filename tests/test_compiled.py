import ast
import importlib
import os
import shutil
import subprocess
import sys

import pytest
from numba.extending import is_jitted

from tests.support import ROOT

KERNEL = """
from streamgen.compiled import kernel
from streamgen.inner import value

@kernel
def outer():
    return value()

print(outer(), len(outer.stats.cache_hits))
"""
INNER = """
from streamgen.compiled import inlined
from streamgen import constants

@inlined
def value():
    return constants.VALUE + {}
"""


@pytest.fixture
def run(tmp_path):
    """Runs a kernel in a package of its own, and gives its result and whether it came from the cache."""
    (package := tmp_path / "streamgen").mkdir()
    for name in ("compiled.py", "arrays.py"):
        shutil.copy(ROOT / "streamgen" / name, package)
    (package / "__init__.py").touch()
    (package / "outer.py").write_text(KERNEL)

    def run(value, constant=0, first="pass"):
        (package / "constants.py").write_text(f"VALUE = {constant}")
        (package / "inner.py").write_text(INNER.format(value))
        words = [sys.executable, "-B", "-c", f"{first}; import streamgen.outer"]
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return tuple(map(int, subprocess.check_output(words, cwd=tmp_path, env=environment, text=True).split()))

    return run


def test_a_kernel_is_cached_until_what_it_inlines_changes(run):
    assert [run(1), run(1), run(2), run(2, 5)] == [(1, 0), (1, 1), (2, 0), (7, 0)]


def test_a_damaged_cache_is_made_again(run, tmp_path):
    run(1)
    damages = [
        ("nbi", lambda whole: b""),
        ("nbi", lambda whole: whole[:-300] + b"\xff" * 200 + whole[-100:]),
        ("nbc", lambda whole: whole[:100]),
        ("nbc", lambda whole: whole[:500] + bytes(1000) + whole[1500:]),
    ]
    for ending, damage in damages:
        file = next(tmp_path.rglob(f"*.{ending}"))
        file.write_bytes(damage(file.read_bytes()))
        assert run(1) == (1, 0)
    assert run(1) == (1, 1)


def test_a_disk_that_fills_up_during_an_upgrade_does_not_bring_the_old_kernel_back(run, capfd):
    room_for_the_index_alone = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    logged = f"import logging; logging.basicConfig(level='INFO'); {room_for_the_index_alone}"
    assert [run(1), run(2, first=logged), run(2)] == [(1, 0), (2, 0), (2, 0)]
    assert "cannot be kept" in capfd.readouterr().err


def test_no_kernel_calls_another_since_the_cache_keeps_nothing_to_inline():
    compiled = 0
    for path in (ROOT / "streamgen").rglob("*.py"):
        for function in ast.parse(path.read_text()).body:
            if {"kernel", "inlined", "called"} & set(map(ast.unparse, getattr(function, "decorator_list", []))):
                module = importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
                calls = [ast.unparse(node.func) for node in ast.walk(function) if isinstance(node, ast.Call)]
                assert [call for call in calls if is_jitted(_found_in(module, call))] == [], function.name
                compiled += 1
    assert compiled > 100


def _found_in(holder, dotted_name):
    for name in dotted_name.split("."):
        holder = getattr(holder, name, None)
    return holder
