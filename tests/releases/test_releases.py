"""The two promises: what each release stored opens whole, and what it offered is still there.

record.py writes a release's folder, which never changes afterwards.
"""

import json
import shutil
from pathlib import Path

import pytest

from support.interface import interface

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/questions.jsonl"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request, s3, monkeypatch):
    """A release's folder, with its bucket served."""
    bucket = request.param / "bucket"
    for path in bucket.rglob("*"):
        if path.is_file():
            s3.add(str(path.relative_to(bucket)), path.read_bytes())
    for name, value in s3.env().items():
        monkeypatch.setenv(name, value)
    return request.param


def questions(release, kind):
    found = [json.loads(line) for line in (release / "questions.jsonl").read_text().splitlines()]
    return [(command, rows) for each, command, rows in found if each == kind]


def ask(cli, asked, *where):
    assert asked
    for command, rows in asked:
        lines = cli(*command, *where, "--format", "jsonl").stdout.splitlines()
        assert [json.loads(line) for line in lines] == rows, command


def test_this_version_has_its_folder():
    import needle

    assert needle.__version__ in [path.name for path in RELEASES], "run tests/releases/record.py"


def test_every_name_is_still_offered(release):
    assert set((release / "interface.txt").read_text().splitlines()) - set(interface()) == set()


def test_indexes_answer_and_can_be_changed(cli, release):
    asked = questions(release, "index")
    ask(cli, asked)
    for root in sorted({command[command.index("--index") + 1] for command, _ in asked}):
        assert cli.json("verify", "--deep", "--index", root)["ok"]
        stats = cli.json("stats", "--index", root)
        assert stats["files_without_checksums"] == (stats["num_files"] if release.name == "0.1.0" else 0)
        if "iceberg" not in root:
            report = cli.json("index", "--index", root)
            assert report["files_scanned"] == stats["files_without_checksums"]
            assert report["files_without_checksums"] == 0
            assert not cli.json("index", "--index", root)["changed"]
        cli("compact", "--index", root)
    ask(cli, asked)


@pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def test_lakes_answer_and_can_be_changed(cli, release, kind, tmp_path, request):
    if kind == "sqlite":
        location = shutil.copytree(release / "sqlite", tmp_path / "lake")
    else:
        postgres = request.getfixturevalue("postgres")
        location = postgres.database()
        postgres.sql((release / "postgres.sql").read_text(), location)
    lake, asked = ["--lake", location], questions(release, kind)
    ask(cli, asked, *lake)
    assert "export" in [cursor["name"] for cursor in cli.json("cursor", "list", *lake)["cursors"]]
    cli("cursor", "drop", "export", *lake)

    row = {"org": 9, "user": "new", "timestamp": "2024-01-02T00:00:00Z", "ms": 7}
    cli("ingest", "events", "-", *lake, input=json.dumps(row))
    assert cli.json("compact", "--final", *lake)["masked_parts_rewritten"] > 0
    assert cli.json("gc", "--grace", "0", "--reconcile", *lake)["erasures_destroyed"] == 1
    newest = ["query", "new", "--table", "events", "--namespace", "9", "--columns", "ms"]
    ask(cli, [*asked, (newest, [{"ms": 7}])], *lake)
