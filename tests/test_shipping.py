"""What is shipped: the wheel, the unit, the settings file, the sample logs and the docs' examples."""

import gzip
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from replay_logs.formats import rendered
from replay_logs.generate import demo
from streamgen.settings import Settings, described, read_config
from tests.support import ROOT, STREAMGEN, needs

DOCS = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_a_wheel_works_elsewhere_with_nowhere_to_cache(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    zipfile.ZipFile(next(tmp_path.glob("streamgen_logs-*.whl"))).extractall(site := tmp_path / "site")
    for package in site.rglob("__init__.py"):
        package.with_name("__pycache__").touch()  # not even root can make a folder there now
    environment = {"PYTHONPATH": str(site), "HOME": "/dev/null", "XDG_CACHE_HOME": "/dev/null"}
    words = [*STREAMGEN, "replay", ROOT / "replay_logs/synthetic-garden-caddy.jsonl.gz", "-o", "r.html"]
    done = subprocess.run(words, env=environment, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "Compiling" in done.stderr and "shop/roses" in done.stdout and (tmp_path / "r.html").stat().st_size > 50_000
    assert "cannot be kept" in done.stderr


def test_no_pattern_repeats_a_group_possessively():
    """Python before 3.11.5, as on Debian 12, matches those wrongly. An atomic group, `(?>(?:...)*)`, is safe."""
    possessive = re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+")
    lines = [line for file in (ROOT / "streamgen").rglob("*.py") for line in file.read_text().splitlines()]
    assert not list(filter(possessive.search, lines))


def test_the_unit_passes_systemd_analyze(tmp_path):
    unit = (ROOT / "deploy/streamgen.service").read_text().replace("/opt/streamgen/bin/streamgen", sys.executable)
    (tmp_path / "streamgen.service").write_text(unit)
    done = subprocess.run(
        [needs("systemd-analyze"), "verify", tmp_path / "streamgen.service"], capture_output=True, text=True
    )
    assert done.returncode == 0 and "streamgen" not in done.stderr


def test_the_settings_file_is_valid_with_every_example_switched_on(tmp_path):
    (tmp_path / "s.toml").write_text(re.sub(r"(?m)^#(?=\w)", "", (ROOT / "deploy/streamgen.toml").read_text()))
    assert Settings().changed(read_config(tmp_path / "s.toml")).listen


def test_the_sample_log_is_what_the_generator_makes():
    assert gzip.decompress((ROOT / "replay_logs/synthetic-garden.log.gz").read_bytes()) == rendered(demo())


def test_the_docs_list_every_setting_and_link_to_what_exists():
    text = (ROOT / "docs/settings.md").read_text()
    assert [name for name, _ in described() if f"`{name}`" not in text] == []
    links = [(page, link) for page in DOCS for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("name", ["getting-started.md", "campaigns.md", "recommendations.md", "python.md", "tables.md"])
def test_the_examples_run(name, tmp_path):
    shutil.copytree(ROOT / "replay_logs", tmp_path / "replay_logs")
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / "docs" / name).read_text(), re.DOTALL)
    environment = os.environ | {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    assert blocks
    for language, code in blocks:
        subprocess.run(
            [*(["sh", "-ec"] if language == "sh" else [sys.executable, "-c"]), code],
            cwd=tmp_path,
            env=environment,
            check=True,
        )
