"""The row cache: it gives the rows that a lookup without it gives, and keeps nothing that was erased."""

import os
import random
import signal
import stat
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support.daemon import serve  # noqa: F401
from support.random_data import random_schema, random_table, seeds
from support.rows import assert_same_rows
from support.upkeep import MARKER, create_events, events, holders

KEYS = 50


def write_long_pages(path, rows=8000, seed=1):
    """Its pages are large enough for the disk cache to take a local file's rows. Key 0 holds the marker."""
    rng = random.Random(seed)
    keys = [number % KEYS for number in range(rows)]
    texts = [rng.randbytes(40).hex() if key else MARKER for key in keys]
    table = pa.table({"k": keys, "group": [key % 5 for key in keys], "text": texts, "timestamp": range(rows)})
    path.parent.mkdir(exist_ok=True)
    pq.write_table(table, path, compression="zstd", use_dictionary=False)


@pytest.fixture
def root(tmp_path):
    write_long_pages(tmp_path / "lake/a.parquet")
    needle.build_index(tmp_path / "lake", tmp_path / "index", key_column="k", dimensions=["group"])
    return tmp_path / "index"


@pytest.fixture
def in_bucket(s3, tmp_path, monkeypatch):
    for name, value in s3.env().items():
        monkeypatch.setenv(name, value)
    write_long_pages(tmp_path / "lake/a.parquet", rows=500)
    s3.add_folder(tmp_path / "lake", "data")
    needle.build_index(f"{s3.uri}/data", tmp_path / "index", key_column="k")
    return tmp_path / "index"


def on_disk(root, cache_mb=0, **settings):
    return needle.open(
        root, cache_mb=cache_mb, store=needle.Store(cache_dir=root.parent / "cache", **settings)
    )


def totals(opened, keys, *columns, **options):
    return opened.lookup_many(keys, *columns, report=True, **options).report["totals"]


def is_cached(opened, keys, *columns, **options):
    cost = totals(opened, keys, *columns, **options)
    assert cost["row_cache_hits"] + cost["row_cache_misses"] > 0
    return (cost["row_cache_misses"], cost["requests"], cost["bytes_ranged"]) == (0, 0, 0)


def random_lookup(rng, names):
    options = {
        "columns": rng.sample(names, rng.randint(1, len(names))),
        "order": rng.choice(["asc", "desc"]),
        "limit": rng.choice([1, 3, 20]),
        "where": rng.choice(["widened % 3 = 0", "widened > 150", "k = 1 OR widened < 20"]),
        "offset": rng.randrange(4),
        "since": rng.randrange(300),
        "until": rng.randrange(200, 600),
    }
    keys = rng.choices(range(12), k=rng.choice([1, 1, 2, 9]))
    return keys, {name: value for name, value in options.items() if rng.random() < 0.4}


@pytest.mark.parametrize("seed", seeds(6, 100))
def test_any_lookups_give_the_rows_that_they_give_without_it(s3, tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    schema = random_schema(rng, 4)
    for day in range(3):
        table = random_table(rng, schema, 200)
        table = table.append_column("k", pa.array(rng.choices(range(12), k=200)))
        table = table.append_column(
            "timestamp", pa.array(rng.choices(range(day * 150, day * 150 + 300), k=200))
        )
        table = table.append_column("widened", pa.array(range(200), pa.int32() if day else pa.int64()))
        (tmp_path / f"lake/day={day}").mkdir(parents=True)
        pq.write_table(
            table.drop_columns(["c0"][:day]), tmp_path / f"lake/day={day}/a.parquet", row_group_size=70
        )
    remote = seed % 2
    if remote:
        for name, value in s3.env().items():
            monkeypatch.setenv(name, value)
        s3.add_folder(tmp_path / "lake", "data")
    root = tmp_path / "index"
    needle.build_index(f"{s3.uri}/data" if remote else tmp_path / "lake", root, key_column="k")
    with needle.open(root, cache_mb=0) as plain, on_disk(root) if remote else needle.open(root) as cached:
        names = plain.lookup(0).column_names
        for number in range(60):
            if number == 45:
                cached.lookup_many(range(12))
            keys, options = random_lookup(rng, names)
            expected = pa.table(plain.lookup_many(keys, **options))
            for again in (number >= 45, True):
                rows = cached.lookup_many(keys, report=True, file_lists=False, **options)
                assert_same_rows(pa.table(rows), expected)
                assert not again or rows.report["totals"]["row_cache_misses"] == 0, (keys, options)


def test_a_cached_key_sends_no_request_also_after_a_restart(in_bucket, s3):
    with on_disk(in_bucket, cache_mb=8) as first, on_disk(in_bucket) as second:
        expected = first.lookup_many([1, 2]).to_pylist()
        s3.log.clear()
        for opened in (first, second):
            assert opened.lookup(1).to_pylist() + opened.lookup(2).to_pylist() == expected
            assert is_cached(opened, [2, 1], ["text"], order="desc", limit=3)
        assert s3.log == []


@pytest.mark.parametrize("cache_mb", [0, 8])
def test_a_changed_remote_file_is_noticed_once_the_rows_are_due(in_bucket, s3, cache_mb):
    with on_disk(in_bucket, cache_mb) as trusting, on_disk(in_bucket, cache_mb, cache_recheck=0) as checking:
        expected = trusting.lookup_many([1, 2]).to_pylist()
        cost = totals(checking, [1, 2])
        assert (cost["row_cache_hits"], cost["requests"], cost["bytes_ranged"]) == (2, 1, 4)
        s3.add("data/a.parquet", b"replaced")
        assert trusting.lookup_many([1, 2]).to_pylist() == expected
        for _ in range(2):
            with pytest.raises(needle.StaleFileError):
                checking.lookup(1)


@pytest.mark.parametrize("cache_mb", [0, 8])
def test_cached_pages_of_a_changed_remote_file_are_rechecked_too(in_bucket, s3, cache_mb):
    with on_disk(in_bucket, cache_mb) as trusting, on_disk(in_bucket, cache_mb, cache_recheck=0) as checking:
        for opened in (trusting, checking):
            opened.lookup_many(range(0, KEYS, 2))
        assert totals(trusting, [1])["requests"] == 0
        assert totals(checking, [3])["requests"] == 1
        s3.add("data/a.parquet", b"replaced")
        with pytest.raises(needle.StaleFileError):
            checking.lookup(5)
    with on_disk(in_bucket, cache_mb) as later, pytest.raises(needle.StaleFileError):
        later.lookup(2)  # no process trusts a file that one has found stale


def test_a_first_lookup_reads_no_more_than_it_does_without_the_cache(tmp_path, s3, monkeypatch):
    for name, value in s3.env().items():
        monkeypatch.setenv(name, value)
    rng, path = random.Random(1), tmp_path / "a.parquet"
    table = pa.table({"k": range(8000), "text": [rng.randbytes(60).hex() for _ in range(8000)]})
    pq.write_table(table, path, compression="zstd", use_dictionary=False, data_page_size=4 << 20)
    for number, uri in enumerate([path, s3.add("a.parquet", path.read_bytes())]):
        root = tmp_path / f"index{number}"
        needle.build_index(uri, root, key_column="k")
        with needle.open(root, cache_mb=0) as plain, needle.open(root) as cached:
            costs = [totals(cached, [key])["bytes_ranged"] for key in (1, 2, 7999)]
            assert costs[0] == totals(plain, [1])["bytes_ranged"] < path.stat().st_size / 3
            assert costs[2] == 0  # the second miss has cached the page


def test_pages_do_not_push_rows_out(tmp_path):
    rng = random.Random(1)
    table = pa.table({"k": range(40_000), "text": [rng.randbytes(50).hex() for _ in range(40_000)]})
    pq.write_table(table, tmp_path / "a.parquet", use_dictionary=False)
    needle.build_index(tmp_path / "a.parquet", tmp_path / "index", key_column="k")
    keys = range(0, 40_000, 100)
    with needle.open(tmp_path / "index", cache_mb=1) as index:
        assert not any(is_cached(index, [key], goal="fewest_rounds") for key in keys[::40])
        for key in keys:
            index.lookup(key, goal="fewest_rounds")
        assert all(totals(index, [key])["row_cache_hits"] == 1 for key in keys)


@pytest.mark.parametrize("open_index", [needle.open, on_disk])
def test_a_changed_local_file_is_noticed(root, open_index):
    path = root.parent / "lake/a.parquet"
    with open_index(root) as index:
        old = index.lookup_many([1, 2]).to_pylist()
        assert is_cached(index, [1, 2])
        write_long_pages(path, seed=2)
        for keys in ([1], [1, 2]):
            with pytest.raises(needle.StaleFileError):
                index.lookup_many(keys)
        needle.build_index(path.parent, root, key_column="k")
        index.refresh()
        new = [row for row in pq.read_table(path).to_pylist() if row["k"] == 1]
        assert index.lookup(1).to_pylist() == new != old[: len(new)]
        path.unlink()
        with pytest.raises(needle.StaleFileError):
            index.lookup(1)


@pytest.mark.parametrize("purger", ["forget", "refresh", "open"])
def test_a_forgotten_key_leaves_no_byte(root, purger):
    cache = root.parent / "cache"
    with on_disk(root, cache_mb=8) as index:
        index.lookup_many([0, 1])
        index.lookup(0, dimension="group")
        assert holders(cache)
        needle.forget(root, [0], store=needle.Store(cache_dir=cache) if purger == "forget" else None)
        if purger == "open":
            on_disk(root).close()
        if purger != "refresh":
            assert not holders(cache)
        late = index.query([0], ["text"], dimension="group")  # it began before the refresh
        index.refresh()
        assert MARKER in str([batch.to_pylist() for batch in late])
        late.close()
        assert not holders(cache)
        assert index.lookup(0).num_rows == 0
        assert MARKER not in str(index.lookup(0, dimension="group").to_pylist())
        assert not is_cached(index, [1])
        assert not holders(cache)
    with on_disk(root) as index:  # which purges only once
        assert is_cached(index, [1])


def test_erased_rows_leave_memory_and_disk_at_once(s3, tmp_path, monkeypatch):
    for name, value in {**s3.env(), "NEEDLE_CACHE_DIR": str(tmp_path / "cache")}.items():
        monkeypatch.setenv(name, value)
    needle.init_lake(tmp_path / "lake", f"{s3.uri}/data")
    tenant = {"table": "events", "namespace": "a"}
    with needle.open_lake(tmp_path / "lake") as lake, needle.open_lake(tmp_path / "lake") as reader:
        create_events(lake)
        lake.commit("events", events(("a", MARKER, 0, 1), ("a", "ann", 0, 2)))
        for opened in (lake, reader):
            opened.lookup_many([MARKER, "ann"], **tenant)
            assert is_cached(opened, [MARKER], **tenant)
        assert any(MARKER.encode() in path.read_bytes() for path in tmp_path.glob("cache/*/*/*-*-*-*"))
        lake.erase(key=MARKER, **tenant)
        assert not holders(tmp_path / "cache")
        for opened in (lake, reader):
            assert opened.lookup(MARKER, **tenant).num_rows == 0
            assert opened.stats()["cache"]["bytes"] == 0
        assert reader.lookup("ann", ["n"], **tenant).to_pylist() == [{"n": 2}]
        assert not holders(tmp_path / "cache")
        lake.compact()
        lake.gc(grace=0)
        assert not holders(tmp_path / "cache")
        assert reader.lookup(MARKER, **tenant).num_rows == 0
        assert reader.stats()["cache"]["bytes"] == 0


def test_a_folder_that_missed_an_erasure_is_purged_when_it_is_next_used(in_bucket, s3, tmp_path):
    root, cache = tmp_path / "managed", tmp_path / "cache"
    needle.init_lake(root, f"{s3.uri}/managed")
    tenant = {"table": "events", "namespace": "a"}
    with needle.open_lake(root) as lake:
        create_events(lake)
        lake.commit("events", events(("a", MARKER, 0, 1), ("a", "ann", 0, 2)))
        lake.commit("events", events(("a", "bob", 400, 3)))
        with needle.open_lake(root, store=needle.Store(cache_dir=cache)) as reader:
            reader.lookup_many([MARKER, "bob"], **tenant)
        with on_disk(in_bucket) as other:
            other.lookup(1, ["k"], goal="fewest_bytes")
        assert holders(cache)
        lake.erase(key=MARKER, **tenant)
    with needle.open_lake(root, store=needle.Store(cache_dir=cache)) as reader, on_disk(in_bucket) as other:
        assert totals(reader, ["bob"], **tenant)["row_cache_hits"] == 1
        assert is_cached(other, [1], ["k"])
    assert not holders(cache)


def test_tenants_and_their_tables_see_only_their_own(managed):
    create_events(managed, placement="packed")
    managed.commit("events", events(("a", "ann", 0, 1), ("b", "ann", 0, 2)))
    managed.give_table("a", "mine", "events", {"who": "user", "count": "n"})
    for _ in range(2):
        for tenant, number in [("a", 1), ("b", 2)]:
            rows = managed.lookup("ann", ["org", "n"], table="events", scope=needle.Scope(namespace=tenant))
            assert rows.to_pylist() == [{"org": tenant, "n": number}]
        assert managed.lookup("ann", table="mine", namespace="a").to_pylist() == [{"who": "ann", "count": 1}]
        with pytest.raises(needle.AuthError):
            managed.lookup("ann", table="events", namespace="b", scope=needle.Scope(namespace="a"))
    assert is_cached(managed, ["ann"], ["n"], table="events", namespace="b")


def test_a_changed_schema_shows_at_once(managed):
    columns = [{"name": "k", "type": "utf8"}, {"name": "a", "type": "int32"}, {"name": "b", "type": "int32"}]
    managed.create_table("t", columns, packing_key="k")
    managed.commit("t", pa.table({"k": ["x"], "a": [1], "b": [2]}))
    for changes, expected in [
        ({"add_columns": [{"name": "c", "type": "int64", "alias": "a + 10"}]}, {"a": 1, "b": 2, "c": 11}),
        ({"drop_columns": ["c"]}, {"a": 1, "b": 2}),
        ({"add_columns": [{"name": "c", "type": "int64", "alias": "a + 20"}]}, {"a": 1, "b": 2, "c": 21}),
        ({"drop_columns": ["b", "c"], "add_columns": "b:int32"}, {"a": 1, "b": None}),
        ({"widen_columns": {"a": "int64"}, "rename_columns": {"b": "d"}}, {"a": 1, "d": None}),
    ]:
        managed.alter_table("t", **changes)
        for _ in range(2):
            assert managed.lookup("x", table="t").to_pylist() == [{"k": "x", **expected}]
        assert is_cached(managed, ["x"], table="t")


def test_records_are_private_and_damage_is_only_a_miss(root):
    rng = random.Random(1)
    with on_disk(root) as index:
        expected = index.lookup_many(range(9)).to_pylist()
        records = sorted(root.parent.glob("cache/*/*/*"))
        assert {stat.S_IMODE(path.stat().st_mode) for path in records} == {0o600}
        assert len(records) == 9
        contents = [path.read_bytes() for path in records]
        for number, (path, data) in enumerate(zip(records, contents, strict=True)):
            at = rng.randrange(len(data))
            flipped = data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
            path.write_bytes([flipped, data[:at], contents[number - 1], b""][number % 4])
        rows = index.lookup_many(range(9), report=True)
        assert (rows.to_pylist(), rows.report["totals"]["row_cache_hits"]) == (expected, 0)
        assert is_cached(index, range(9))


FILLER = """
import itertools, sys, needle
with needle.open(sys.argv[1], cache_mb=0) as index:
    for number in itertools.count():
        index.lookup(number % 50, ["text"] if number % 3 else None)
        if number == 100:
            print(flush=True)
"""


def test_processes_share_it_within_its_limit_and_may_be_killed(root):
    cache = root.parent / "cache"
    with needle.open(root, cache_mb=0) as plain:
        expected = [pa.table(plain.lookup(key)) for key in range(KEYS)]
    env = {**os.environ, "NEEDLE_CACHE_DIR": str(cache), "NEEDLE_CACHE_DISK_MB": "1"}
    env["PYTHONPATH"] = os.path.dirname(needle.__path__[0])
    command = [sys.executable, "-c", FILLER, root]
    fillers = [subprocess.Popen(command, env=env, stdout=subprocess.PIPE) for _ in range(2)]
    with on_disk(root, cache_disk_mb=1) as index:
        try:
            for filler in fillers:
                assert [pa.table(index.lookup(key)) for key in range(KEYS)] == expected
                assert filler.stdout.readline() == b"\n"
        finally:
            for filler in fillers:
                filler.send_signal(signal.SIGKILL)
                filler.communicate()
        assert [pa.table(index.lookup(key)) for key in range(KEYS)] == expected
    assert 0 < sum(path.stat().st_size for path in cache.glob("*/*/*")) <= 1 << 20


def test_the_daemon_counts_hits_and_misses(root, serve):  # noqa: F811
    daemon = serve("--index", root)
    costs = [daemon.query(key=1).json()["totals"] for _ in range(3)]
    assert [(cost["row_cache_hits"], cost["row_cache_misses"]) for cost in costs] == [(0, 1), (1, 0), (1, 0)]
    assert [daemon.metric(f"needled_row_cache_{what}_total") for what in ("hits", "misses")] == [2, 1]
