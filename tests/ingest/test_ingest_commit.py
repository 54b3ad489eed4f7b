"""Where rows come from, who may write them, and what is committed."""

import io
import json
import random
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle

DAY_MS = 86_400_000


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def as_csv(rows):
    return "\n".join(",".join(map(str, row)) for row in [rows[0], *(row.values() for row in rows)]).encode()


def parquet(rows):
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), out)
    return out.getvalue()


def test_the_command_commits_all_files_or_none(cli, target, tmp_path):
    target.create("k:utf8,n:int32")
    files = [tmp_path / name for name in ("a.jsonl", "b.csv", "c")]
    for n, (file, write) in enumerate(zip(files, (lines, as_csv, parquet), strict=True)):
        file.write_bytes(write([{"k": "x", "n": n}]))
    bad = tmp_path / "bad.csv"
    bad.write_text("k,n\nx,1\ny,two\n")
    lake = ["--lake", target.site.location]

    assert f'{bad}: line 3: column "n": "two"' in cli.fails("ingest", "t", *files, bad, *lake)
    assert "missing.csv" in cli.fails("ingest", "t", *files, tmp_path / "missing.csv", *lake)
    assert f"{tmp_path} is a folder" in cli.fails("ingest", "t", *files, tmp_path, *lake)
    assert "standard input: line 1" in cli.fails(
        "ingest", "t", *lake, "--input-format", "jsonl", input="k,n\n"
    )
    assert "--separator" in cli("ingest", "t", bad, *lake, "--separator", "ab", status=2).stderr
    assert target.site.objects() == []

    assert (
        cli("ingest", "t", *files, "-", *lake, input="k\tn\nx\t3\n").stdout
        == "Ingested 4 rows into 1 part.\n"
    )
    assert [row["n"] for row in cli.json("query", "x", "--table", "t", *lake)["rows"]] == [0, 1, 2, 3]


def test_python_takes_each_kind_of_source(managed):
    rows = [{"k": "é", "n": 1}]
    managed.create_table("t", "k:utf8,n:int32", packing_key="k")
    sources = [pa.Table.from_pylist(rows), parquet(rows), io.BytesIO(as_csv(rows))]
    sources.append(io.StringIO(as_csv(rows).decode() + " " * 9000))
    assert [managed.ingest("t", source)["rows"] for source in sources] == [1] * 4
    assert managed.lookup("é", table="t").to_pylist() == rows * 4


def test_a_source_that_fails_commits_nothing(target):
    class Broken(io.BytesIO):
        def read(self, size):
            return super().read(size) or 1 / 0

    target.create("k:int64,n:int32")
    with pytest.raises(ZeroDivisionError):
        target.load(Broken(b'{"k":1}\n' * 5000))
    assert "row 2" in target.refuses(pa.table({"k": [1, 2], "n": [1, 2**40]}))
    assert 'no column "x"' in target.refuses(parquet([{"k": 1, "x": 2}]))
    assert target.refuses(parquet([{"k": 1}])[:-9])
    assert target.load(parquet([{"K": 1, "x": 2}]), ignore_unknown=True) == [{"k": 1, "n": None}]


@pytest.mark.parametrize("write", [lines, as_csv, pa.Table.from_pylist])
def test_a_scope_writes_only_its_own_rows(target, write):
    target.create("k:int64,user:utf8,secret:utf8", lookup_key="user", tenant_scoped=True)
    target.lake.give_table(7, "mine", "t", {"who": "user"})
    tenant = needle.Scope(namespace=7, access="write")
    one_user = needle.Scope(namespace=7, key="a", access="write")
    for scope, row in [
        (tenant, {"k": 8, "user": "a"}),
        (one_user, {"k": 7, "user": "b"}),
        (needle.Scope(namespace=7), {"k": 7, "user": "a"}),
        (needle.Scope(all=True, tables="other", access="write"), {"k": 7, "user": "a"}),
    ]:
        with pytest.raises(needle.AuthError):
            target.lake.ingest("t", write([{"k": 7, "user": "a"}, row]), scope=scope)
    with pytest.raises(needle.NeedleError, match=r'no column "secret".* It has who$'):
        target.lake.ingest("mine", write([{"who": "a", "secret": "x"}]), scope=tenant)
    assert target.rows() == []

    assert "seq" not in target.lake.ingest("mine", write([{"who": "c"}]), scope=tenant)
    target.load(write([{"secret": "s"}]), scope=one_user)
    rows = target.load(write([{"user": "d"}]), namespace=9)
    assert [tuple(row.values()) for row in rows] == [(7, "c", None), (7, "a", "s"), (9, "d", None)]


def test_a_tenant_learns_no_path_from_a_failing_store(target):
    target.create("k:int64,timestamp:int64", tenant_scoped=True)
    target.load('{"k":1}')
    (folder,) = {path.parent for path in target.site.objects()}
    folder.rename(folder.with_name("moved"))
    folder.touch()
    logged = []
    days = lines({"timestamp": (20_000 + day) * DAY_MS} for day in range(9))
    scope = needle.Scope(namespace=1, access="write")
    assert "/" not in target.refuses(days, scope=scope, log=lambda _, message: logged.append(message))
    assert str(folder) in logged[0]


@pytest.mark.unsanitized
def test_memory_stays_bounded(cli, target, tmp_path):
    target.create("k:int64,s:utf8")
    with open(tmp_path / "large.jsonl", "wb") as file:
        for first in range(100):
            file.write(lines({"k": k, "s": "x" * 1000} for k in range(first, 100_000, 100)))
    command = cli.command("ingest", "t", file.name, "--lake", target.site.location, "--memory-mb", "16")
    # A child's peak starts from its parent's size, so a small process stands between.
    peak = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:]); print(r.getrusage(-1).ru_maxrss)"
    output = subprocess.check_output([sys.executable, "-c", peak, *command], text=True)
    assert int(output.split()[-1]) < 48 << 10
    assert target.lake.describe("t")["num_rows"] == 100_000


def test_an_idempotency_key_belongs_to_one_table_and_namespace(site, managed):
    for name in "ab":
        managed.create_table(name, "k:int64,n:int64", packing_key="k")
    calls = [("a", 1), ("a", 2), ("b", 1), ("a", None), ("a", "1"), ("a", None)]
    reports = [
        managed.ingest(
            table,
            b'{"k":1}' if n is None else b'{"n":1}',
            namespace=... if n is None else n,
            idempotency_key="order-17",
        )
        for table, n in calls
    ]
    assert [(report["rows"], report["repeated"]) for report in reports] == [(1, False)] * 4 + [(0, True)] * 2
    assert reports[4]["seq"] == reports[0]["seq"]
    assert managed.describe("a")["num_rows"] == 3
    assert "order-17" not in str(site.sql("SELECT * FROM needle_commits"))


@pytest.mark.parametrize("write", [lines, as_csv, pa.Table.from_pylist])
def test_the_time_window_is_kept(target, write):
    target.create("k:int64,timestamp:timestamp_ms", max_event_age="2d", max_event_ahead="2d")
    now = int(time.time() * 1000)
    for days, limit in [(-3, "max_event_age"), (3, "max_event_ahead")]:
        assert limit in target.refuses(write([{"k": 1, "timestamp": now + days * DAY_MS}]))
    assert len(target.load(write([{"k": 1, "timestamp": now - DAY_MS}]))) == 1


@pytest.mark.parametrize("heavy_share", [0, 0.9])
def test_threads_sort_as_one_does(target, heavy_share):
    rng = random.Random(3)
    count = 90_000
    keys = [
        "tenant-heavy" if rng.random() < heavy_share else f"tenant-{rng.randrange(500)}" for _ in range(count)
    ]
    ranks = rng.choices([None, *range(20)], k=count)
    rows = pa.table({"k": keys, "rank": ranks, "n": range(count)})
    target.create("k:utf8,rank:int64,n:int64", sort_key="rank")
    target.lake.ingest("t", rows, threads=4)
    (part,) = target.parts()
    assert part["n"] == rows.sort_by([("k", "ascending"), ("rank", "ascending")])["n"]


@pytest.mark.parametrize("options", [{"threads": 1}, {"threads": 3}, {"memory_mb": 0.2}])
def test_each_partition_is_one_sorted_part(target, options):
    rng = random.Random(2)
    times = [*rng.sample(range(-2 * DAY_MS, 3 * DAY_MS), 6000), None]
    rows = [{"k": rng.randrange(100), "timestamp": ms} for ms in times]
    target.create("k:int64,timestamp:int64")
    assert target.lake.ingest("t", lines(rows), **options)["parts"] == 6

    def order(row):
        ms = row["timestamp"]
        return (-9, 0, 0) if ms is None else (ms // DAY_MS, row["k"], ms)

    parts = sorted((part.to_pylist() for part in target.parts()), key=lambda part: order(part[0]))
    assert [row for part in parts for row in part] == sorted(rows, key=order)
    found = target.lake.lookup(5, table="t").to_pylist()
    assert sorted(found, key=order) == sorted((row for row in rows if row["k"] == 5), key=order)


def test_a_stream_of_parquet_leaves_no_file_if_its_ingest_is_killed(cli, target, tmp_path):
    target.create("k:int64,text:utf8")
    (spill := tmp_path / "spill").mkdir()
    command = cli.command("ingest", "t", "--lake", target.site.location)
    with subprocess.Popen(command, stdin=subprocess.PIPE, env={"TMPDIR": str(spill)}) as ingest:
        ingest.stdin.write(b"PAR1\x15" + bytes(4 << 20))  # more than a pipe holds, so it has begun to copy
        ingest.stdin.flush()
        held = [str(link.readlink()) for link in Path(f"/proc/{ingest.pid}/fd").iterdir()]
        ingest.kill()
    assert any(name.startswith(str(spill)) for name in held)
    assert list(spill.iterdir()) == []
