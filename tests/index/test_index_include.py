"""Included columns: which lookups use them, how the list changes, and what happens when things go wrong."""

import json
import random
import resource
import shutil
import signal
import subprocess
import time

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import needle
from needle import shares
from support.changing import overwrite
from support.random_data import random_schema, random_table, seeds

DAY = 86_400_000


def day(number, keys="abcab"):
    count = len(keys)
    return {
        "k": list(keys),
        "timestamp": pa.array([number * DAY + (i * 3) % count for i in range(count)], pa.timestamp("ms")),
        "v": [number * 100 + i for i in range(count)],
        "w": [f"w{number}.{i}" for i in range(count)],
    }


@pytest.fixture
def days(lake):
    for number in range(3):
        lake.write(f"day={number}/part.parquet", day(number))
    return lake


def is_included(lake, key, *options):
    plan = lake.json("explain", key, *options)
    return plan["rows_included"] == plan["rows_decoded"] > 0


def holds(lake, secret):
    return any(secret in content for content in lake.contents().values())


@pytest.mark.parametrize(
    "options",
    [
        ["--columns", "v"],
        ["--columns", "day,v,k,timestamp"],
        ["--columns", "v", "--order", "desc", "--limit", "4", "--offset", "1"],
        ["--columns", "v", "--since", "1970-01-02T00:00:00.001Z"],
        ["--columns", "k,v", "--no-verify"],
        ["--columns", "day,v", "b", "c", "absent", "a"],
    ],
)
def test_a_lookup_of_included_columns_needs_no_lake_file(days, options):
    days.build()
    expected = days.rows("a", *options)
    report = days.build("--include", "v")
    assert report["changed"] and report["include"] == ["v"]
    assert 0 < report["included_bytes"] < report["index_bytes"] < sum(map(len, days.contents().values()))
    shutil.rmtree(days.lake)
    assert days.rows("a", *options) == expected


def test_other_lookups_use_the_lake(days):
    days.build("--include", "v", "--dimension", "w")
    assert not is_included(days, "a", "--columns", "v,w")
    assert days.values("a", column="w") == [f"w{number}.{i}" for number in range(3) for i in (0, 3)]
    assert days.values("w1.2", "--dimension", "w", "--columns", "v") == [102]


def test_reports_name_the_lake_and_plans_name_the_index(days):
    days.build("--include", "v", "--covering", "max(w)")
    bounded = ["a", "--since", "1970-01-01T00:00:00.001Z"]
    expected = days.json("query", *bounded)["covering_values"]
    shutil.rmtree(days.lake)
    reply = days.json("query", *bounded, "--columns", "v")
    assert reply["covering_values"] == expected and reply["totals"]["files_touched"] == 0
    assert days.json("query", *bounded, "--covering-only")["covering_values"] == expected
    (file,) = days.json("explain", "a", "--columns", "v")["files"]
    assert file.startswith(str(days.index)) and file.endswith(".included")


def test_a_changed_lake_is_seen_as_of_the_last_build(days):
    days.build("--include", "v")
    days.write("day=0/part.parquet", day(7))
    (days.lake / "day=1/part.parquet").unlink()
    assert days.values("c", "--columns", "v") == [2, 102, 202]
    assert "stale" in days.fails("query", "c", "--columns", "v,w")
    assert len(days.json("verify", status=1)["problems"]) == 2
    days.json("index")
    assert days.values("c", "--columns", "v") == [702, 202]


def test_the_list_is_remembered_and_can_change(days):
    days.build("--include", "v")
    assert not days.build("--include", "v")["changed"]
    days.write("day=3/part.parquet", day(3))
    assert days.json("index")["files_scanned"] == 1
    assert is_included(days, "a", "--columns", "v")

    assert days.build("--include", "V,w")["files_scanned"] == 4
    assert is_included(days, "a")
    narrowed = days.build("--include", "w")
    assert narrowed["changed"] and narrowed["files_scanned"] == 0
    assert is_included(days, "a", "--columns", "w") and not is_included(days, "a", "--columns", "v")
    assert days.json("compact")["included_bytes"] < narrowed["included_bytes"]
    assert not days.json("compact", "--threads", "1")["fragments_merged"]

    removed = days.build("--include", "")
    assert (removed["include"], removed["included_bytes"], removed["files_scanned"]) == ([], 0, 0)
    assert not is_included(days, "a", "--columns", "w")
    days.json("compact")
    assert not [name for name in days.objects() if name.endswith(".included")]


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ("v,nope", ['"nope"', "included column", "timestamp"]),
        ("v,v", ["twice"]),
        ("s.x", ['whole column "s"']),
    ],
)
def test_a_bad_list_leaves_the_index_as_it_was(days, names, words):
    days.write("day=4/part.parquet", {**day(4, "a"), "s": [{"x": 1}]})
    message = days.build_fails("--include", names)
    assert all(word in message for word in words) and not days.index.exists()
    days.build("--include", "w")
    before = days.contents()
    days.build_fails("--include", names)
    assert days.contents() == before


def test_a_column_may_leave_with_its_files(lake):
    lake.write("a.parquet", {"k": ["a"], "v": [1]})
    lake.write("b.parquet", {"k": ["a"], "w": [2]})
    lake.build("--include", "v,w")
    (lake.lake / "a.parquet").unlink()
    assert lake.build("--include", "v,w")["include"] == ["w"]
    lake.write("c.parquet", {"k": ["a"], "V": [3]})
    lake.json("index")
    assert is_included(lake, "a") and lake.values("a", column="V") == [None, 3]


def test_compaction_removes_the_bytes_of_hidden_rows(lake):
    rng = random.Random(1)
    secrets = {name: rng.randbytes(32) for name in ["kept", "forgotten", "dropped", "rewritten", "narrowed"]}
    keys = ["kept", "forgotten"]
    lake.write(
        "a.parquet", {"k": keys, "v": [secrets[key] for key in keys], "w": [secrets["narrowed"], None]}
    )
    lake.write("b.parquet", {"k": ["kept"], "v": [secrets["dropped"]]})
    lake.write("c.parquet", {"k": ["kept"], "v": [secrets["rewritten"]]})
    lake.build("--include", "v,w")
    changes = {
        "forgotten": lambda: lake.json("forget", "--key", "forgotten"),
        "dropped": lambda: ((lake.lake / "b.parquet").unlink(), lake.json("index")),
        "rewritten": lambda: (lake.write("c.parquet", {"k": ["other"], "v": [b""]}), lake.json("index")),
        "narrowed": lambda: lake.build("--include", "v"),
    }
    for name, change in changes.items():
        assert holds(lake, secrets[name])
        change()
        assert secrets[name] not in needle.open(lake.index).lookup_many(keys, ["v"]).to_pydict()["v"]
        lake.json("compact")
        assert not holds(lake, secrets[name]) and holds(lake, secrets["kept"])
    lake.build("--include", "v,w")
    assert not holds(lake, secrets["forgotten"])


def test_compaction_needs_no_lake_and_spares_open_readers(days):
    days.build("--include", "v")
    days.write("day=3/part.parquet", day(3))
    days.json("index")
    days.json("forget", "--key", "b")
    shutil.rmtree(days.lake)
    with needle.open(days.index) as reader:
        assert days.json("compact")["fragments_merged"] == 2
        assert reader.lookup("c", ["v"]).to_pydict() == {"v": [2, 102, 202, 302]}
    assert days.values("c", "b", "--columns", "v") == [2, 102, 202, 302]


def test_a_moved_index_keeps_its_included_columns(days, tmp_path):
    days.build("--include", "v")
    (tmp_path / "new").mkdir()
    days.lake, days.index = (path.rename(tmp_path / "new" / path.name) for path in (days.lake, days.index))
    for _ in range(2):
        assert is_included(days, "c", "--columns", "v")
        assert days.values("c", "--columns", "v") == [2, 102, 202]
        days.json("index")


@pytest.mark.parametrize("seed", seeds(6, 60))
def test_every_type_comes_back_as_the_lake_gives_it(lake, seed):
    rng = random.Random(seed)
    table = random_table(rng, random_schema(rng, 8), 300)
    names = table.column_names
    lake.write("a.parquet", table.append_column("k", pa.array([rng.randrange(9) for _ in range(300)])))
    lake.build()
    query = ["query", *range(9), "--index", lake.index, "--format", "jsonl"]
    expected = lake.cli(*query).stdout
    needle.build_index(None, lake.index, include=names)
    shutil.rmtree(lake.lake)
    assert lake.cli(*query).stdout == expected
    lake.json("compact", "--fragment", "again")
    assert lake.cli(*query).stdout == expected


def test_types_that_only_some_writers_have(lake):
    values = "INTERVAL '1 month 3 days' AS i, TIMETZ '01:02:03+00' AS t, {'a': [1.5]}::VARIANT AS v"
    duckdb.sql(f"SELECT 'a' AS k, {values}").write_parquet(str(lake.lake / "duckdb.parquet"))
    kinds = {"k": "string", "i": "interval year to month", "d": "interval day to second"}
    spark = {"type": "struct", "fields": [{"name": name, "type": kind} for name, kind in kinds.items()]}
    table = pa.table({"k": ["a"], "i": pa.array([-14], pa.int32()), "d": [-5]})
    with pq.ParquetWriter(lake.lake / "spark.parquet", table.schema, store_schema=False) as writer:
        writer.write(table)
        writer.add_key_value_metadata({"org.apache.spark.sql.parquet.row.metadata": json.dumps(spark)})
    lake.build()
    expected = lake.rows("a")
    assert [row["i"].months for row in expected] == [1, -14]
    lake.build("--include", "i,t,v,d")
    shutil.rmtree(lake.lake)
    assert lake.rows("a") == expected
    lake.json("compact", "--fragment", "again")
    assert lake.rows("a") == expected


def test_the_public_test_files_come_back_as_the_lake_gives_them(shared_dir, tmp_path):
    compared = 0
    for number, path in enumerate(sorted((shared_dir / "parquet-testing").rglob("*.parquet"))):
        data, root = tmp_path / f"{number}/key=a", tmp_path / f"index-{number}"
        if path.stat().st_size > 1 << 20 or path.name.startswith("large_"):
            continue
        data.mkdir(parents=True)
        shutil.copy(path, data)
        try:
            names = [c["name"] for c in needle.build_index(data.parent, root, key_column="key")["schema"]]
            expected = repr(needle.open(root).lookup("a").to_pydict())
        except (needle.NeedleError, OverflowError, ValueError):
            continue
        needle.build_index(None, root, include=names)
        shutil.rmtree(data)
        assert repr(needle.open(root).lookup("a").to_pydict()) == expected, path
        compared += 1
    assert compared > 40


def test_large_keys_span_segments_and_threads(lake):
    rows = 700_000
    for number in range(3):
        values = np.arange(rows) + number * rows
        lake.write(f"{number}.parquet", {"k": np.where(values % 8, 0, values), "v": values})
    lake.build("--include", "v", "--threads", "2", "--memory-mb", "64")
    shutil.rmtree(lake.lake)
    everything = np.arange(3 * rows)
    for _ in range(2):
        with needle.open(lake.index) as index:
            heavy = pa.table(index.lookup(0, ["v"]))["v"].to_numpy()
            assert np.array_equal(heavy, everything[(everything % 8 > 0) | (everything == 0)])
            keys = everything[8 :: 8 * 37].tolist()
            assert index.lookup_many(keys, ["v"]).to_pydict() == {"v": keys}
        lake.json("compact", "--fragment", "again", "--memory-mb", "64")


def test_a_heavy_keys_newest_rows_are_a_small_read(lake):
    rng, count = random.Random(1), 60_000
    keys = ["hot" if n % 3 else f"k{n % 999}" for n in range(count)]
    texts = [rng.randbytes(12).hex() for _ in keys]
    times = pa.array(range(0, count * 1000, 1000), pa.timestamp("ms"))
    lake.write("a.parquet", {"k": keys, "timestamp": times, "v": texts})
    lake.build("--include", "v")
    shutil.rmtree(lake.lake)
    hot = [{"v": text} for key, text in zip(keys, texts, strict=True) if key == "hot"]
    cases = [
        ({"order": "desc", "limit": 20}, hot[::-1][:20]),
        ({"order": "asc", "offset": 30_000, "limit": 20}, hot[30_000:30_020]),
        ({"since": 30_000_000, "until": 30_029_000}, hot[20_000:20_020]),
        ({"since": 30_000_000, "offset": 5, "limit": 20}, hot[20_005:20_025]),
    ]
    with needle.open(lake.index, cache_mb=0) as index:
        for options, wanted in cases:
            assert index.lookup("hot", ["v"], **options).to_pylist() == wanted
            with index.query(["hot"], ["v"], goal="fewest_rounds", **options) as query:
                assert query.explain()["rows_decoded"] < len(hot) / 50


def test_keys_with_one_hash_keep_their_own_rows(lake):
    """Among 300,000 keys, about ten pairs share their 32 bits."""
    keys = np.arange(300_000)
    lake.write("a.parquet", {"k": keys, "v": -keys})
    lake.build("--include", "v")
    shutil.rmtree(lake.lake)
    assert np.array_equal(pa.table(needle.open(lake.index).lookup_many(keys.tolist(), ["v"]))["v"], -keys)


@pytest.mark.parametrize("ranges", [1, 3])
def test_a_build_in_shares_includes_columns(days, ranges):
    days.write("day=3/part.parquet", {**day(3), "v": pa.array(range(5), pa.int8())})
    days.build()
    expected = days.rows("a", "b", "c", "--columns", "day,k,v")
    plan = shares.plan(None, days.index, include="v", shares=3, ranges=ranges)
    scanned = [shares.scan(plan, share) for share in range(plan.shares)]
    report = shares.publish(plan, [shares.merge(plan, part, scanned) for part in range(plan.ranges)])
    assert report["include"] == ["v"] and sum(name.endswith(".included") for name in days.objects()) <= ranges
    shutil.rmtree(days.lake)
    assert days.rows("a", "b", "c", "--columns", "day,k,v") == expected


def test_prepare_includes_columns(days, tmp_path):
    needle.prepare(days.lake, tmp_path / "out", key_column="k", index=days.index, include=["v"])
    assert is_included(days, "c", "--columns", "v") and days.values("c", "--columns", "v") == [2, 102, 202]


def wide(number, rows=20_000):
    return {"k": np.arange(rows) % 100, "v": np.random.default_rng(number).integers(0, 2**62, rows)}


@pytest.mark.parametrize("options", [[], ["--memory-mb", "1"]])
@pytest.mark.parametrize("command", ["index", "compact"])
def test_no_room_leaves_the_index_as_it_was(lake, command, options):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    for number in range(2):
        lake.write(f"{number}.parquet", wide(number))
        lake.build("--include", "v")
    lake.write("2.parquet", wide(2, 60_000))
    before = lake.contents()
    message = lake.fails(command, *options, preexec_fn=limit_file_size)
    assert str(lake.index) in message and "File too large" in message
    assert lake.contents() == before


def test_a_killed_writer_leaves_the_old_index_or_the_new(lake):
    rng = random.Random(1)
    lake.write("0.parquet", wide(0))
    started = time.monotonic()
    lake.build("--include", "v")
    span = 1.5 * (time.monotonic() - started)
    for number in range(1, 9):
        lake.write(f"{number}.parquet", wide(number))
        command = lake.cli.command("index" if number % 3 else "compact", "--index", lake.index)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as writer:
            time.sleep(rng.uniform(0, span))
            writer.kill()
        files = lake.json("stats")["num_files"]
        assert lake.values("7") == [value for i in range(files) for value in wide(i)["v"][7::100]]
    lake.json("index")
    lake.json("compact", "--fragment", "last")
    lake.json("compact")
    assert is_included(lake, "7")
    assert [name.split(".")[1] for name in lake.objects()].count("included") == 1


def test_a_flipped_bit_is_an_error_and_verify_finds_it(lake):
    lake.write("a.parquet", wide(0, 2_000))
    lake.build("--include", "v")
    expected = needle.open(lake.index).lookup_many(range(100)).to_pydict()
    (path,) = lake.index.glob("fragments/*.included")
    whole, refused = path.read_bytes(), 0
    for at in range(20, len(whole), 211):
        overwrite(path, whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
        try:
            assert needle.open(lake.index).lookup_many(range(100)).to_pydict() == expected
        except needle.CorruptError as error:
            assert path.name in str(error)
            refused += 1
    assert refused > 50
    overwrite(path, whole[:5000] + b"damage" + whole[5006:])
    assert [problem["path"] for problem in lake.json("verify", "--deep", status=1)["problems"]] == [str(path)]
    before = lake.contents()
    assert path.name in lake.fails("compact", "--fragment", "again") and lake.contents() == before
    path.unlink()
    assert "missing" in lake.fails("stats")


@pytest.mark.unsanitized
def test_memory_stays_within_the_budget(lake):
    def peak_mb(*args):
        command = ["/usr/bin/time", "-f", "%M", *lake.cli.command(*args, "--index", lake.index)]
        return int(subprocess.run(command, check=True, capture_output=True).stderr.split()[-1]) / 1024

    budget, rows = 48, 1_000_000
    lake.write("a.parquet", {"k": [0], "v": ["x"]})
    idle = peak_mb("index", *lake.arguments("--include", "v"))
    text = pc.utf8_lpad(pa.array(np.arange(rows)).cast(pa.string()), 100)
    lake.write("b.parquet", {"k": np.arange(rows) % 50_000, "v": text}, row_group_size=100_000)
    assert peak_mb("index", "--memory-mb", budget) < idle + budget
    assert peak_mb("compact", "--memory-mb", budget) < idle + budget
    assert is_included(lake, "7") and len(lake.values("7")) == 20


def test_a_lookup_on_a_store_takes_one_small_request(lake, s3, monkeypatch, private_cache):
    for name, value in s3.env().items():
        if value is not None:
            monkeypatch.setenv(name, value)
    rng = np.random.default_rng(1)
    lake.index = f"{s3.uri}/idx"
    for number in range(3):
        values = rng.integers(0, 2**62, (2, 30_000))
        lake.write(f"{number}.parquet", {"k": np.arange(30_000) // 3, "v": values[0], "w": values[1]})
        lake.build("--include", "v,w")
    expected = needle.open(lake.index).lookup_many(range(0, 10_000, 500)).to_pydict()
    lake.json("compact")
    shutil.rmtree(lake.lake)
    shutil.rmtree(private_cache)
    with needle.open(lake.index, full_index=True, cache_mb=0) as index:
        (mirror,) = private_cache.rglob("*.included")
        assert mirror.stat().st_blocks * 512 < mirror.stat().st_size / 2
        for number, key in enumerate(range(0, 10_000, 500)):
            s3.log.clear()
            assert index.lookup(key).to_pydict()["w"] == expected["w"][9 * number : 9 * number + 9]
            (request,) = s3.log
            first, last = request.headers["Range"].removeprefix("bytes=").split("-")
            assert int(last) - int(first) < 64_000
    lake.json("compact")
    assert sum(key.endswith(".included") for key in s3.objects) == 1


def test_one_compaction_removes_hidden_rows_from_a_store_and_readers_go_on(lake, s3, monkeypatch):
    for name, value in s3.env().items():
        if value is not None:
            monkeypatch.setenv(name, value)
    lake.index = f"{s3.uri}/idx"
    secret = np.random.default_rng(1).bytes(300)
    lake.write("a.parquet", {"k": [1, 2], "v": [b"kept", secret]})
    lake.build("--include", "v")
    assert any(secret in stored.data for stored in s3.objects.values())
    with needle.open(lake.index, cache_mb=0) as index:
        lake.json("forget", "--key", 2)
        lake.json("compact")
        assert not any(secret in stored.data for stored in s3.objects.values())
        assert index.lookup(1, ["v"]).to_pylist() == [{"v": b"kept"}]


@pytest.mark.parametrize(
    ("key", "kept", "gone"),
    [("tags", "b", "x"), ("lower(name) AS who", "ann", "bob")],
)
def test_keys_that_are_lists_or_expressions(lake, key, kept, gone):
    expected = [1, 2, 1, 2]
    secret = random.Random(1).randbytes(32)
    rows = {"tags": [["a", "b", "b"], ["b"], ["b", "x"], []], "name": ["Ann", "ANN", "Bob", None]}
    rows |= {"v": [1, 2, 3, 4], "w": [b"", b"", secret, b""]}
    lake.write("a.parquet", rows)
    lake.build("--key-column", key, "--include", "v,w")
    assert lake.values(gone, "--columns", "v") == [3] and is_included(lake, gone, "--columns", "v")
    lake.json("forget", "--key", gone)
    lake.write("b.parquet", rows)
    lake.json("index")
    assert lake.values(kept, "--columns", "v,name") == expected
    shutil.rmtree(lake.lake)
    lake.json("compact")
    assert lake.values(kept, "--columns", "v") == expected
    assert not holds(lake, secret)


def test_the_daemon_serves_included_columns(days, serve):
    days.build("--include", "v")
    shutil.rmtree(days.lake)
    daemon = serve("--index", days.index)
    reply = daemon.get("/v1/query", key="c", columns="v", where="v > 2", order="desc").json()
    assert reply["rows"] == [{"v": 202}, {"v": 102}]
    assert daemon.get("/v1/stats").json()["include"] == ["v"]
