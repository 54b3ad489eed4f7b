"""Compaction rewrites the parts that hold a dropped column, or have no checksums, though no merge is due."""

import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.daemon import eventually
from support.paths import SOURCE_DIR
from support.upkeep import COLUMNS, MARKER, create_events, events, holders, numbers, parts


def commit_notes(lake, *rows):
    table = events(*rows)
    lake.commit("events", table.append_column("note", pa.array([MARKER] * len(table))))


@pytest.mark.parametrize(
    "change",
    [
        ["--drop-column", "note", "--drop-column", "copy"],
        ["--drop-column", "note", "--drop-column", "copy", "--add-column", "note:utf8"],
    ],
)
def test_a_dropped_column_loses_its_bytes(cli, site, managed, change):
    columns = f"{COLUMNS},copy:utf8 materialized note || '!'"
    managed.create_table("events", columns, packing_key="org", lookup_key="user")
    commit_notes(managed, ("a", "ann", 0, 1), ("b", "bob", 3, 2))
    managed.compact(final=True)
    commit_notes(managed, ("a", "ann", 5, 3))
    cli("table", "alter", "events", "--lake", site.location, *change)
    assert managed.backlog()["parts_with_dropped_columns"] == 3

    assert managed.compact()["parts_read"] == 3
    managed.gc(grace=0)
    assert holders(site.data) == set()
    assert not any("copy" in pq.read_schema(part["path"]).names for part in parts(managed))
    assert numbers(managed) == [1, 2, 3]
    assert managed.backlog()["parts_with_dropped_columns"] == 0
    assert managed.compact()["commits"] == 0


def test_only_the_parts_that_hold_the_column_are_rewritten(managed):
    create_events(managed)
    managed.commit("events", events(("a", "ann", 9, 1)))
    (old,) = parts(managed)
    managed.alter_table("events", add_columns="extra:utf8,shown:int64 alias n + 1")
    managed.commit("events", events(("a", "ann", 0, 2)))
    managed.alter_table("events", drop_columns=["shown"])
    assert managed.compact()["commits"] == 0
    managed.alter_table("events", drop_columns=["extra"])
    assert managed.compact()["parts_read"] == 1
    assert parts(managed)[0] == old


@pytest.mark.parametrize("worker", ["command", "daemon"])
def test_the_parts_of_the_first_release_gain_checksums(cli, serve, tmp_path, worker):
    lake = ("--lake", shutil.copytree(SOURCE_DIR / "tests/releases/0.1.0/sqlite", tmp_path / "lake"))

    def unchecked():
        stats = cli.json("stats", *lake)
        count = stats["upkeep"]["parts_without_checksums"]
        return count, sum(table["parts_without_checksums"] for table in stats["tables"])

    count = sum(table["parts"] for table in cli.json("stats", *lake)["tables"])
    assert unchecked() == (count, count) and count > 1
    assert cli.json("verify", *lake, "--deep")["parts_checked"] == count
    if worker == "daemon":
        serve(*lake, "--roles", "compactor")
        eventually(lambda: unchecked() == (0, 0))
    else:
        cli("compact", *lake)
    assert unchecked() == (0, 0)
    assert cli.json("verify", *lake, "--deep")["ok"]
