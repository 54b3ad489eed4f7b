"""Batches of keys: each page is read once, the memory is bounded, and each key may have its own time."""

import datetime as dt
import io
import json
import os
import random
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support.python_lake import GatedServer, finish, run_python

START = 1_704_067_200_000
KEYS = 400
NEWEST = {"order": "desc", "limit": 1}


def at(ms):
    return dt.datetime(1970, 1, 1) + dt.timedelta(milliseconds=int(ms))


def events(seed, first, rows=6000):
    """Rows in order of arrival. No two have the same time, and the times of two files overlap."""
    rng = np.random.default_rng(seed)
    ids = np.arange(first, first + rows)
    return pa.table(
        {
            "k": pa.array(np.char.add("k", (rng.random(rows) ** 2 * KEYS).astype(int).astype(str))),
            "timestamp": pa.array(START + (ids - seed * 1000) * 4 + seed, pa.timestamp("ms")),
            "id": ids,
            "text": [rng.bytes(int(n)).hex() if n else None for n in rng.integers(0, 60, rows)],
            "tags": [[int(n)] * int(n) for n in rng.integers(0, 4, rows)],
            "device": [
                {"mobile": bool(n), "os": f"os{n}"} if n < 3 else None for n in rng.integers(0, 4, rows)
            ],
        }
    )


class Events:
    """Three files, as an index and as a managed table, with the rows of each key."""

    def __init__(self, folder):
        self.lake, self.root, self.managed = folder / "lake", folder / "index", folder / "managed"
        self.lake.mkdir()
        self.tables = [events(n, n * 6000) for n in range(3)]
        self.by_key = {}
        for n, table in enumerate(self.tables):
            pq.write_table(table, self.lake / f"{n}.parquet", compression="zstd", max_rows_per_page=500)
            for row in table.to_pylist():
                self.by_key.setdefault(row["k"], []).append(row)
        self.size = sum(path.stat().st_size for path in self.lake.iterdir())
        needle.build_index(self.lake, self.root, key_column="k")

    def expected(self, keys, until=None, since=None, order=None, offset=0, limit=None, max_rows=None):
        """Each row that a batch returns, with the position of its key under "at"."""
        found = []
        for position, key in enumerate(keys):
            last = until[position] if until else None
            rows = [
                row | {"at": position}
                for row in self.by_key.get(key, [])
                if (last is None or row["timestamp"] <= at(last))
                and (not since or row["timestamp"] >= at(since))
            ]
            if order:
                rows.sort(key=lambda row: row["timestamp"], reverse=order == "desc")
            found += rows[offset:][:limit]
        return found[:max_rows]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return Events(tmp_path_factory.mktemp("batch"))


@pytest.fixture
def index(data):
    with needle.open(data.root, cache_mb=0) as opened:
        yield opened


def draw(rng):
    keys = [f"k{int(rng.random() ** 2 * (KEYS + 20))}" for _ in range(rng.choice([2, 5, 40, 150]))]
    options = {
        "until": [rng.choice([None, START + rng.randrange(70_000)]) for _ in keys],
        "since": START + rng.randrange(40_000),
        "order": rng.choice(["asc", "desc"]),
        "offset": rng.randrange(4),
        "limit": rng.choice([0, 1, 1, 3, 50]),
        "max_rows": rng.choice([1, 20, 300]),
    }
    return keys, {name: value for name, value in options.items() if rng.random() < 0.45}


def run_staged(query):
    """The rows of a query whose bytes the caller reads, and how many bytes those were."""
    rows, total = [], 0
    query.plan()
    while (step := query.decode()) is not needle.Step.END:
        if step is needle.Step.NEED_MORE:
            plan = query.plan()
            query.supply([Path(r.file.uri).read_bytes()[r.offset : r.offset + r.size] for r in plan])
            total += sum(r.size for r in plan)
        else:
            rows += step.to_pylist()
    return rows, total


@pytest.mark.parametrize("how", ["uncached", "cached", "unverified", "staged", "served"])
def test_random_batches_match_a_model(data, how, tmp_path):
    rng = random.Random(how)
    with GatedServer(data.lake) as server:
        root = tmp_path / "index" if how == "served" else data.root
        if how == "served":
            needle.build_index([f"{server.endpoint}/{n}.parquet" for n in range(3)], root, key_column="k")
        with needle.open(root, cache_mb=8 if how == "cached" else 0) as index:
            for _ in range(25):
                keys, options = draw(rng)
                with index.query(keys, position_column="at", verify=how != "unverified", **options) as query:
                    rows = (
                        run_staged(query)[0] if how == "staged" else [r for b in query for r in b.to_pylist()]
                    )
                    assert rows == data.expected(keys, **options), options
                    unlimited = data.expected(keys, **options | {"limit": None, "max_rows": None})
                    assert query.truncated() == (len(rows) < len(unlimited)), options


def test_random_batches_of_a_managed_table(data, tmp_path):
    rng = random.Random(1)
    needle.init_lake(tmp_path / "lake")
    with needle.open_lake(tmp_path / "lake") as lake:
        columns = "k:utf8,timestamp:timestamp_ms,id:int64,text:utf8"
        lake.create_table("t", columns, packing_key="k", time_column="timestamp")
        for table in data.tables:
            lake.commit("t", table.select(range(4)))
        for _ in range(25):
            keys, options = draw(rng)
            options.setdefault("order", "asc")
            rows = lake.lookup_many(keys, ["k", "id", "text"], table="t", position_column="at", **options)
            wanted = [
                {name: row[name] for name in rows.column_names} for row in data.expected(keys, **options)
            ]
            assert rows.to_pylist() == wanted, options


@pytest.mark.parametrize("goal", ["fewest_bytes", "fewest_rounds"])
def test_each_page_is_read_once_in_any_order(data, index, goal):
    keys = list(data.by_key) * 2
    random.Random(1).shuffle(keys)
    report = index.lookup_many(keys, goal=goal, report=True).report
    assert sum(result["totals"]["bytes_ranged"] for result in report["results"]) <= data.size
    with index.query(keys, goal=goal) as query:
        rows, read = run_staged(query)
    assert len(rows) == 36_000 and read <= data.size


def test_the_reply_of_a_point_in_time_join_reads_little_more_than_the_files(data, index):
    rng = random.Random(2)
    keys = rng.choices(list(data.by_key), k=2000)
    reply = io.BytesIO()
    with index.query(keys, until=[START + rng.randrange(70_000) for _ in keys], **NEWEST) as query:
        query.write(reply)
    results = json.loads(reply.getvalue())["results"]
    assert sum(result["totals"]["bytes_ranged"] for result in results) < data.size * 1.2


LARGE = """
    import sys, needle, numpy as np, pyarrow as pa, pyarrow.compute as pc
    def peak():
        return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10
    keys, seen = np.random.default_rng(1).permutation(500), []
    with needle.open(sys.argv[1], cache_mb=0) as index, index.query(keys) as query:
        pc.sum(pc.binary_length(pa.array(["x"])))
        before = peak()
        for batch in query:
            table = pa.table(batch)
            assert (pc.binary_length(table["v"]).to_numpy() == table["id"].to_numpy() % 7 + 4000).all()
            assert (table["k"].to_numpy() == table["id"].to_numpy() % 500).all()
            seen.append(table["id"].to_numpy().copy())
        read = sum(result["totals"]["bytes_ranged"] for result in query.report()["results"])
    assert (np.concatenate(seen) == (keys[:, None] + np.arange(0, 100_000, 500)).ravel()).all()
    print(peak() - before, read)
"""


@pytest.mark.parametrize("can_spill", [True, False])
def test_an_answer_far_larger_than_memory(tmp_path, monkeypatch, can_spill):
    (tmp_path / "lake").mkdir()
    texts = pa.array(["x" * (4000 + n) for n in range(7)])
    for number, ids in enumerate(np.arange(100_000).reshape(2, -1)):
        values = pa.DictionaryArray.from_arrays(pa.array(ids % 7, pa.int32()), texts)
        table = pa.table({"k": ids % 500, "id": ids, "v": values})
        pq.write_table(
            table,
            tmp_path / f"lake/{number}.parquet",
            store_schema=False,
            max_rows_per_page=2000,
            use_dictionary=["v"],
        )
    needle.build_index(tmp_path / "lake", tmp_path / "index", key_column="k")
    monkeypatch.setenv("TMPDIR", str(tmp_path if can_spill else tmp_path / "missing"))
    output = finish(run_python(LARGE, tmp_path / "index"))
    megabytes, read = map(int, output.split()[-2:])
    size = sum(path.stat().st_size for path in (tmp_path / "lake").iterdir())
    assert (read < size * 1.2) == can_spill
    assert ("more than once" in output) != can_spill
    assert megabytes < 200 or "ASAN_OPTIONS" in os.environ  # of an answer of 400 MB


REPEATED = """
    import sys, needle, numpy as np, pyarrow as pa
    peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10
    times = np.random.default_rng(1).integers(0, 20_000, 2000)
    with needle.open(sys.argv[1], cache_mb=0) as index:
        before = peak()
        rows = index.lookup_many([0] * len(times), until=times, order="desc", limit=1)
        print(peak() - before)
    assert rows.to_pydict()["v"] == list(times // 2 * 2)
"""


def test_a_heavy_key_is_found_once_for_all_its_times(make_indexed):
    ids = np.arange(20_000)
    lake = make_indexed({"k": ids % 2, "timestamp": pa.array(ids, pa.timestamp("ms")), "v": ids})
    megabytes = int(finish(run_python(REPEATED, lake.index)))
    assert megabytes < 150 or "ASAN_OPTIONS" in os.environ  # a copy of its row ranges for each time is 320 MB


def test_a_range_reads_long_pages_once(tmp_path):
    (tmp_path / "lake").mkdir()
    rng, rows = np.random.default_rng(1), 300_000
    table = pa.table(
        {"k": np.arange(rows) % 7, "d": rng.integers(0, 10, rows), "v": rng.integers(0, 2**40, rows)}
    )
    pages = {"max_rows_per_page": rows, "data_page_size": 1 << 26, "use_dictionary": False}
    pq.write_table(table, tmp_path / "lake/a.parquet", compression="gzip", **pages)
    needle.build_index(tmp_path / "lake", tmp_path / "index", key_column="k", dimensions="d:sorted")
    with needle.open(tmp_path / "index", cache_mb=0) as index:
        found = index.lookup_many([], dimension="d", range_end=4, report=True)
    assert pa.table(found)["v"].to_pylist() == table.filter(table["d"].to_numpy() <= 4)["v"].to_pylist()
    assert found.report["totals"]["bytes_ranged"] <= (tmp_path / "lake/a.parquet").stat().st_size


def test_a_computed_column_sees_each_rows_own_key(tmp_path):
    needle.init_lake(tmp_path / "lake")
    with needle.open_lake(tmp_path / "lake") as lake:
        lake.create_table("t", "k:int64,v:int64", packing_key="k")
        lake.commit("t", pa.table({"k": [1, 2, 3], "v": [10, 20, 30]}))
        lake.alter_table("t", add_columns="total:int64 materialized k + v")
        rows = lake.lookup_many([3, 1, 2], ["k", "total"], table="t")
        assert rows.to_pydict() == {"k": [3, 1, 2], "total": [33, 11, 22]}


TIMES = [START + 30_000, START - 5, START + 9_001]
ASKED = ["k0", "k1", "k0"]


@pytest.mark.parametrize(
    "until",
    [
        TIMES,
        iter(TIMES),
        [at(ms) for ms in TIMES],
        [at(ms).isoformat() for ms in TIMES],
        list(np.array(TIMES, "M8[ms]")),
        np.array(TIMES),
        np.array(TIMES, "M8[ms]"),
        np.array(TIMES, "M8[ms]").astype("M8[ns]").repeat(2)[::2],
        pa.array(TIMES),
        pa.array([None, *TIMES], pa.timestamp("ms", "Asia/Tokyo"))[1:],
        pa.array([at(ms).isoformat() for ms in TIMES]),
        pa.chunked_array([[at(TIMES[0])], [], [at(ms) for ms in TIMES[1:]]], pa.timestamp("us")),
        pl.Series([at(ms) for ms in TIMES]),
        pd.Series(pd.to_datetime(TIMES, unit="ms", utc=True)).dt.tz_convert("America/New_York"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_times_in_each_form(data, index, until):
    rows = index.lookup_many(pl.Series(ASKED), until=until, position_column="at", **NEWEST)
    assert rows.to_pylist() == data.expected(ASKED, TIMES, **NEWEST)


def test_a_date_is_its_whole_day(data, index):
    days = [dt.date(2024, 1, 1), dt.date(1969, 12, 31)]
    for until in (days, pa.array(days), np.array(days, "M8[D]")):
        assert index.lookup_many(["k3", "k4"], until=until).to_pylist() == data.by_key["k3"]


def test_bad_times_and_names_are_refused(index):
    for options, message in [
        ({"until": TIMES[:2]}, r"2 time\(s\) for 3 key"),
        ({"until": np.array(TIMES * 2)}, r"6 time\(s\) for 3 key"),
        ({"until": pa.array([1, None, 2])}, "null or NaT"),
        ({"until": np.array([1, "NaT", 2], "M8[s]")}, "null or NaT"),
        ({"until": [1, "soon", 2]}, '"soon" is not a time'),
        ({"position_column": "id"}, 'cannot be called "id"'),
        ({"position_column": ""}, "needs a name"),
        ({"keep_missing": True, "covering_only": True}, "no rows"),
    ]:
        with pytest.raises(needle.BadRequestError, match=message):
            index.lookup_many(ASKED, **options)


def test_missing_keys_keep_their_place(data, index):
    keys = ["nobody", *(f"k{n % 30}" if n % 3 else "none" for n in range(600)), "nobody"]
    counts = [len(data.by_key.get(key, [None])) for key in keys]
    table = pa.table(index.lookup_many(keys, position_column="at", keep_missing=True))
    table.validate(full=True)
    assert table["at"].num_chunks > 1
    assert table["at"].to_pylist() == [n for n, count in enumerate(counts) for _ in range(count)]
    assert table["k"].to_pylist() == [
        row and row["k"] for key in keys for row in data.by_key.get(key, [None])
    ]
    assert index.stream(["x", "y"], ["id"], keep_missing=True).to_pylist() == [{"id": None}] * 2
    cut = index.lookup_many(["k0", "k1", "x"], ["k"], keep_missing=True, max_rows=1, position_column="at")
    assert cut.to_pylist() == [{"k": "k0", "at": 0}, {"k": None, "at": 2}]


def test_pages_give_a_missing_key_one_row(data, index):
    keys, seen, after = ["x", "k390", "y", "k391", "z"], [], None
    while True:
        page = index.lookup_many(
            keys, ["k"], keep_missing=True, position_column="at", max_rows=7, after=after
        )
        seen += page.to_pydict()["at"]
        if not (after := page.report["next"]):
            break
    assert sorted(seen) == [n for n, key in enumerate(keys) for _ in data.by_key.get(key, [None])]


def joined(data):
    ids = {row["at"]: row["id"] for row in data.expected(ASKED, TIMES, **NEWEST)}
    return [{"id": ids.get(position), "at": position} for position in range(len(ASKED))]


@pytest.mark.parametrize("line", ["{},{}\n", "{}\t{}\r\n", '"{}","{}"\n'])
def test_the_command_line_takes_a_time_for_each_key(data, cli, line):
    lines = "".join(line.format(key, at(ms)) for key, ms in zip(ASKED, TIMES, strict=True))
    asked = (
        f"query --index {data.root} --keys-file - --until-per-key --order desc --limit 1 --columns id".split()
    )
    done = cli(*asked, "--position-column", "at", "--keep-missing", "--format", "jsonl", input=lines)
    assert [json.loads(row) for row in done.stdout.splitlines()] == joined(data)
    assert 'key 4, "k9", has no time' in cli.fails(*asked, input=lines + "k9\n")


def test_http_takes_a_time_for_each_key(data, serve):
    daemon = serve("--index", data.root)
    until = [TIMES[0], at(TIMES[1]).isoformat(), TIMES[2]]
    asked = {"keys": ASKED, "columns": ["id"], **NEWEST}
    results = daemon.post(until=until, position_column="at", keep_missing=True, **asked).json()["results"]
    assert [result["rows"] for result in results] == [[row] for row in joined(data)]
    results = daemon.post(until=[None, *until[1:]], **asked).json()["results"]
    assert [len(result["rows"]) for result in results] == [1, 0, 1]
    assert "2 time(s) for 3 key(s)" in daemon.post(until=until[:2], **asked).json(400)["message"]
    assert "item 1 of" in daemon.post(until=[1, 2.5, 3], **asked).json(400)["message"]
