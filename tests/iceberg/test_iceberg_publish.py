"""Managed tables, published as Iceberg tables, as PyIceberg and DuckDB read them."""

import json
import random
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fastavro
import polars as pl
import pyarrow as pa
import pytest
from pyiceberg.table import StaticTable

import needle
from support.daemon import eventually, serve  # noqa: F401
from support.paths import SOURCE_DIR
from support.proxy import Proxy
from support.published import EVERY_TYPE, by_duckdb, by_needle, by_pyiceberg, every_type, plain
from support.upkeep import MARKER, NOW, create_events, events, holders

READERS = pytest.mark.parametrize("read", [by_pyiceberg, by_duckdb])
VERSIONS = pytest.mark.parametrize("version", [2, 3])


@pytest.fixture
def lake(tmp_path):
    needle.init_lake(tmp_path / "lake")
    with needle.open_lake(tmp_path / "lake") as opened:
        create_events(opened)
        opened.commit("events", events(("a", "ann", 0, 1), ("a", "bob", 0, 2)))
        opened.commit("events", events(("a", "ann", 0, 3), ("b", "cy", 0, 4)))
        yield opened


def publish(lake, **options):
    return lake.publish("events", **options)["metadata_location"]


def numbers(location):
    return [row["n"] for row in by_pyiceberg(location)]


def holds(lake, erasure):
    return {hold["what"]: hold["until"] for hold in lake.receipt(erasure["id"])["held_by"]}


@READERS
@VERSIONS
def test_every_type(lake, read, version):
    lake.create_table("all", EVERY_TYPE, packing_key="k", time_column="at")
    lake.commit("all", every_type(range(300)))
    lake.erase("all", key="k3")
    report = lake.publish("all", format_version=version)
    assert (report["parts_added"], report["parts_masked"], report["format_version"]) == (1, 1, version)
    assert len(by_needle(lake, "all")) == 257
    assert read(report["metadata_location"]) == by_needle(lake, "all")


@READERS
def test_columns_follow_their_ids(lake, read):
    publish(lake)
    lake.erase("events", namespace="a", key="bob")
    lake.alter_table("events", rename_columns={"n": "old"})
    lake.alter_table("events", drop_columns=["note"], add_columns="n:int32,note:utf8")
    lake.commit("events", events(("a", "dee", 0, 5)))
    lake.alter_table("events", widen_columns={"n": "int64"}, rename_columns={"old": "note2"})
    lake.alter_table("events", rename_columns={"n": "new"})
    lake.alter_table("events", rename_columns={"note2": "n"})
    lake.alter_table("events", rename_columns={"n": "old", "user": "n"})
    rows = read(publish(lake))
    assert sorted((row["old"] or 0, row["new"] or 0) for row in rows) == [(0, 5), (1, 0), (3, 0), (4, 0)]
    assert sorted(map(repr, map(dict.keys, rows))) == sorted(map(repr, map(dict.keys, by_needle(lake))))


def test_a_computed_column_is_published_once_every_part_has_it(lake):
    lake.alter_table("events", add_columns="x:int32,y:int64 materialized x * 2,z:int64 alias n + 1")
    assert lake.publish("events")["columns_left_out"] == ["y", "z"]
    lake.commit("events", events(("a", "dee", 0, 5)).append_column("x", pa.array([21], pa.int32())))
    assert lake.publish("events")["columns_left_out"] == ["y", "z"]
    lake.compact(final=True)
    report = lake.publish("events")
    assert report["columns_left_out"] == ["z"]
    assert by_pyiceberg(report["metadata_location"], selected_fields=("n", "y")) == by_needle(
        lake, columns=["n", "y"]
    )
    lake.alter_table("events", widen_columns={"x": "int64"})
    assert lake.publish("events")["columns_left_out"] == ["y", "z"]


@VERSIONS
def test_a_seeded_series(managed, version):
    rng, serial = random.Random(version), iter(range(10**6))
    create_events(managed)
    assert numbers(publish(managed, format_version=version)) == []
    for _ in range(25):
        for step in rng.choices(["commit", "erase", "compact", "gc"], [6, 3, 1, 2], k=rng.randint(1, 3)):
            if step == "commit":
                rows = [("a", f"u{rng.randrange(9)}", rng.randrange(2), next(serial)) for _ in range(6)]
                managed.commit("events", events(*rows))
            elif step == "erase":
                managed.erase("events", namespace="a", key=f"u{rng.randrange(9)}")
            elif step == "compact":
                managed.compact()
            else:
                managed.gc(grace=0, reconcile=True)
        location = publish(managed)
        managed.gc(grace=rng.choice([0, 900]))
        assert by_pyiceberg(location) == by_needle(managed)


@VERSIONS
def test_a_mask_of_many_ranges(lake, version):
    count = 300_000
    users = [f"u{n // 100:04}" if n < 200_000 else "v" for n in range(count)]
    lake.create_table("wide", "k:utf8,n:int64", packing_key="k")
    lake.commit("wide", pa.table({"k": users, "n": range(count)}))
    for key in ["u0000", "u0002", "u0655", "u1400", "v"]:
        lake.erase("wide", key=key)
    location = lake.publish("wide", format_version=version)["metadata_location"]
    theirs = StaticTable.from_metadata(location).scan().to_arrow()["n"].sort()
    assert theirs.to_pylist() == [n for n in range(200_000) if n // 100 not in (0, 2, 655, 1400)]


def test_manifests_are_reused_and_merged(lake):
    def manifests():
        document = json.loads(Path(publish(lake)).read_text())
        with open(document["snapshots"][-1]["manifest-list"], "rb") as file:
            return [entry["manifest_path"] for entry in fastavro.reader(file)]

    counts, before = [], manifests()
    for n in range(20):
        lake.commit("events", events(("a", "ann", 0, 10 + n)))
        now = manifests()
        assert len(now) == 1 or now[1:] == before
        counts, before = [*counts, len(now)], now
    assert (max(counts), counts[-1]) == (16, 5)
    assert by_pyiceberg(publish(lake)) == by_needle(lake)


def test_times_prune_files(lake):
    lake.commit("events", events(("a", "old", 5, 9)))
    location = publish(lake)
    scan = StaticTable.from_metadata(location).scan(f"timestamp < '{NOW.isoformat()}'")
    assert (len(scan.plan_files()), scan.to_arrow()["n"].to_pylist()) == (1, [9])


def test_gc_spares_what_a_snapshot_needs(lake):
    first = publish(lake)
    lake.compact(final=True)
    assert lake.gc(grace=0)["parts_waiting"] == 2
    second = publish(lake)
    assert lake.gc()["parts_waiting"] == 2
    assert numbers(first) == [1, 2, 3, 4]
    assert lake.gc(grace=0)["parts_deleted"] == 2
    assert not Path(first).exists()
    assert numbers(second) == [1, 2, 3, 4]


def test_gc_publishes_a_table_that_has_held_parts_for_too_long(lake):
    folder = lake.publish("events")["location"]
    lake.erase("events", namespace="a", key="ann")
    lake.compact()
    time.sleep(1.05)
    assert lake.gc(grace=0, cursor_timeout=1)["erasures_destroyed"] == 1
    assert numbers(folder) == [2, 4]


def test_a_receipt_waits_for_the_published_table(lake, tmp_path):
    lake.commit("events", events((MARKER, MARKER, 0, 5), ("a", "ann", 0, 6)))
    folder = lake.publish("events")["location"]
    erasure = lake.erase("events", namespace=MARKER, key=MARKER)
    assert holds(lake, erasure)["published_table"] == "it is published again"
    for path in Path(folder).rglob("*.avro"):
        with path.open("rb") as file:
            assert MARKER not in repr(list(fastavro.reader(file)))
    lake.compact()
    lake.gc(grace=0)
    assert lake.receipt(erasure["id"])["state"] == "rewritten"
    assert numbers(publish(lake)) == [1, 2, 3, 4, 6]
    assert holds(lake, erasure)["published_table"] == "gc expires its older snapshots"
    lake.gc(grace=0)
    assert lake.receipt(erasure["id"])["state"] == "destroyed"
    assert holders(tmp_path) == set()


@pytest.mark.parametrize("how", ["stop", "drop"])
def test_the_end_of_a_publication(lake, how):
    folder = Path(lake.publish("events")["location"])
    lake.compact(final=True)
    if how == "stop":
        assert lake.publish("events", stop=True)["stopped"]
    else:
        lake.drop_table("events")
    assert lake.gc(grace=0)["parts_waiting"] == 0
    assert [path for path in folder.rglob("*") if path.is_file()] == []
    assert lake.publish()["tables"] == []


def test_refusals(lake, cli, tmp_path):
    where = ["--lake", tmp_path / "lake"]
    assert 'no table "nope"' in cli.fails("publish", "nope", *where)
    report = cli.json("publish", "events", *where)
    assert report["committed"] and not cli.json("publish", "events", *where)["committed"]
    assert "format version 2" in cli.fails("publish", "events", *where, "--format-version", 3, status=None)
    shutil.rmtree(report["location"])
    assert "needle publish events --stop" in cli.fails("publish", "events", *where)
    cli("publish", "events", "--stop", *where)
    assert numbers(publish(lake, format_version=3)) == [1, 2, 3, 4]


@pytest.mark.parametrize("command", [["iceberg-optimize"], ["iceberg-erase", "--key", "ann"]])
def test_a_published_table_is_not_rewritten(lake, cli, command):
    folder = Path(lake.publish("events")["location"])
    before = sorted(folder.rglob("*"))
    assert "`needle erase`" in cli.fails(*command, "--table", folder, "--key-column", "user")
    assert sorted(folder.rglob("*")) == before


def test_the_parts_of_the_first_release_are_refused_until_rewritten(cli, tmp_path):
    folder = shutil.copytree(SOURCE_DIR / "tests/releases/0.1.0/sqlite", tmp_path / "old")
    assert "`needle compact --table events`" in cli.fails("publish", "events", "--lake", folder)
    cli("compact", "--table", "events", "--lake", folder)
    with needle.open_lake(folder) as lake:
        assert lake.publish()["tables"] == [] and not list(folder.rglob("*.avro"))
        theirs, ours = (
            StaticTable.from_metadata(publish(lake)).scan().to_arrow(),
            pa.table(lake.scan("events")),
        )
        assert len(theirs) == len(ours) > 0
        assert sorted(theirs["timestamp"].to_pylist()) == sorted(ours["timestamp"].to_pylist())


@pytest.mark.filterwarnings("ignore:Iceberg scan planning")
def test_milliseconds_in_polars_and_in_filters(lake):
    """Iceberg has only microseconds, so each engine must take the unit from the file."""
    lake.create_table("all", EVERY_TYPE, packing_key="k", time_column="at")
    lake.commit("all", every_type(range(300)))
    lake.erase("all", key="k3")
    location, rows = lake.publish("all")["metadata_location"], by_needle(lake, "all", ["n", "at"])
    frame, last = pl.scan_iceberg(location).select("n", "at"), rows[-1]["at"]
    assert plain(frame.collect().to_arrow()) == rows
    assert plain(frame.filter(pl.col("at") >= last).collect().to_arrow()) == rows[-1:]
    found = by_pyiceberg(location, row_filter=f"at = '{last.isoformat()}'", selected_fields=("n", "at"))
    assert found == rows[-1:]


def test_publishers_and_gc_at_once(lake):
    publish(lake)

    def work(n):
        lake.commit("events", events(("a", f"u{n}", 0, 10 + n)))
        lake.erase("events", namespace="a", key=f"u{n - 4}")
        publish(lake)
        lake.gc(grace=0)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(12)))
    assert by_pyiceberg(lake.publish("events")["location"]) == by_needle(lake)


@pytest.mark.unsanitized
@pytest.mark.parametrize("command", [["publish", "events"], ["gc", "--grace", "0"]])
def test_a_kill_at_each_step_loses_nothing(lake, cli, tmp_path, command):
    folder, step, killed = lake.publish("events")["location"], 0, True
    while killed:
        step += 1
        before = by_needle(lake)
        lake.commit("events", events(("a", "new", 0, 100 + step), ("a", f"u{step}", 0, 1000 + step)))
        lake.compact(final=True)
        lake.erase("events", namespace="a", key=f"u{step}")
        if command[0] == "gc":
            publish(lake)
            before = by_needle(lake)
        calls = "fsync,fdatasync" if command[0] == "publish" else "unlink,unlinkat"
        trace = ["strace", "-f", "-o", "/dev/null", "-e", f"inject={calls}:signal=KILL:when={step}"]
        run = subprocess.run(
            [*trace, *cli.command(*command, "--lake", tmp_path / "lake")], capture_output=True
        )
        killed = run.returncode == -9
        assert killed or run.returncode == 0, run.stderr
        assert by_pyiceberg(folder) in (before, by_needle(lake))
        publish(lake)
        lake.gc(grace=0)
        assert by_pyiceberg(folder) == by_needle(lake)
    assert step > 3
    assert len(list(Path(folder).rglob("snap-*"))) == 1


@pytest.mark.services
@pytest.mark.parametrize("attempts", [1, 3])
def test_a_lost_reply_to_each_write_on_s3(minio, cli, tmp_path, monkeypatch, attempts):
    for name, value in minio.env().items():
        monkeypatch.setenv(name, value)
    access = {
        "s3.endpoint": minio.endpoint,
        "s3.region": minio.region,
        "s3.access-key-id": minio.access_key,
        "s3.secret-access-key": minio.secret_key,
    }

    def lose_reply(entry, reply):
        """From the chosen write on, the store is not heard for as many attempts."""
        writes = [e for e in proxy.log if e.method == "PUT"]
        return b"" if entry.method == "PUT" and step <= len(writes) < step + attempts else None

    needle.init_lake(tmp_path / "lake", f"s3://{minio.bucket()}/data")
    with needle.open_lake(tmp_path / "lake") as lake, Proxy(int(minio.endpoint.rpartition(":")[2])) as proxy:
        create_events(lake)
        folder = lake.publish("events")["location"]
        proxy.fault = lose_reply
        for step in range(1, 9):
            before = by_needle(lake)
            lake.commit("events", events(("a", "ann", 0, step), ("a", "bob", 0, -step)))
            lake.erase("events", namespace="a", key="bob")
            proxy.take_log()
            env = {**minio.env(proxy.endpoint), "NEEDLE_STORE_MAX_ATTEMPTS": 2}
            failed = cli("publish", "events", "--lake", tmp_path / "lake", env=env, status=None).returncode
            assert by_pyiceberg(folder, access) in ([before] if failed else []) + [by_needle(lake)]
            location = publish(lake)
            lake.gc(grace=0)
            assert by_pyiceberg(location, access) == by_needle(lake)


def test_the_daemon_keeps_a_table_published(lake, serve, tmp_path):  # noqa: F811
    folder = lake.publish("events")["location"]
    lake.commit("events", events(("a", "dee", 0, 5)))
    daemon = serve("--lake", tmp_path / "lake", "--roles", "publisher")
    assert "events is at" in daemon.logged("published")["message"]
    eventually(lambda: numbers(folder) == [1, 2, 3, 4, 5])
