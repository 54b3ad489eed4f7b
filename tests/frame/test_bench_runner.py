"""The benchmarks' runner, on lakes too small to say anything about speed."""

import json
import re
import shutil
import subprocess
import sys
import xml.etree.ElementTree as ET

import pytest

from support.paths import SOURCE_DIR

pytestmark = pytest.mark.unsanitized
BENCH = SOURCE_DIR / "tests" / "bench"


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    (tmp_path / "docs").mkdir()
    return tmp_path / shutil.copy(SOURCE_DIR / "docs/benchmarks.md", tmp_path / "docs")


def run(tmp_path, *words):
    places = ["--inputs", tmp_path / "inputs", "--results", tmp_path / "results", "--docs", tmp_path / "docs"]
    command = [sys.executable, BENCH / "run.py", "--peers-python", sys.executable, *places, *words]
    return subprocess.run(command, capture_output=True, text=True)


def tables(page):
    return dict(re.findall(r"<!-- figures: (\w+) -->(.*?)<!-- end -->", page.read_text(), re.S))


def test_a_script_rewrites_its_own_tables_and_a_failed_one_none(tmp_path, page):
    shutil.copytree(SOURCE_DIR / "examples/lake", tmp_path / "inputs/daily")
    (tmp_path / "inputs/many").mkdir()  # with no files, which fails `index` after its first figures
    before = tables(page)
    done = run(tmp_path, "index", "python")
    assert done.returncode == 1
    assert re.search(r"== summary\nindex .* FAILED\npython .* ok\n", done.stdout), done.stderr
    assert "Building it" in (tmp_path / "results/index.jsonl").read_text()
    after = tables(page)
    assert {name for name in before if before[name] != after[name]} == {"python"}
    assert re.search(
        r"\n\| `rows.to_pylist\(\)`.* \| [\d.]+ .?s \| [\d.]+ .?s \| [\d.,]+x \|", after["python"]
    )


def test_a_script_with_options_leaves_the_page(tmp_path, page):
    shutil.copytree(SOURCE_DIR / "examples/lake", tmp_path / "inputs/daily")
    before = page.read_text()
    done = run(tmp_path, "lookup", "--", "--only", "daily")
    assert done.returncode == 0, done.stderr
    assert "`daily` | 94 uniform" in done.stdout
    assert page.read_text() == before
    assert "no benchmark 'lokup'" in run(tmp_path, "lokup").stderr


def test_misses_are_marked_and_the_chart_follows_the_peers(tmp_path, page, monkeypatch):
    import figures
    from run import publish

    monkeypatch.setenv("NEEDLE_FIGURES", str(tmp_path / "figures"))
    figures.compare("kafka", "slow", 0.0009996, 0.0004, figures.seconds, at_most=1.5)
    figures.compare("kafka", "fast", 2e-5, 3, figures.seconds, at_least=100, faster=True)
    for name, cost in {"Needle <1>": 10, "A & B": 1000, "free": 0, "unable": None}.items():
        figures.row("peers", {"": name, "Cost": str(cost)}, {"Cost": cost})
    publish(map(json.loads, (tmp_path / "figures").read_text().splitlines()), page.parent)

    assert tables(page)["kafka"].split("\n")[4:6] == [
        "| slow | 1.00 ms | 400 µs | **2.50x** | ≤ 1.5x, missed |",
        "| fast | 20 µs | 3 s | 150,000x faster | ≥ 100x |",
    ]
    drawing = ET.parse(page.with_suffix(".svg"))
    assert {"Needle <1>", "A & B", "1000", "none"} <= {text.text for text in drawing.iterfind("{*}text")}
    assert [bar.get("width") for bar in drawing.iterfind("{*}rect")][1:] == ["36", "108"]
