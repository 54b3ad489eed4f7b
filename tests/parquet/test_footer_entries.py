"""Types that only a footer's entries tell, and entries that tell nothing."""

import base64
import datetime as dt
import decimal
import random
import struct
import uuid

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support import handmade as hand
from support.iceberg_by_hand import HandTable, arrow
from support.rows import cat, read_ipc


def one_value(path, leaf, data, entries):
    footer = {5: [{1: key, 2: value} for key, value in entries.items()]}
    path.write_bytes(hand.parquet_file([leaf], [(1, [hand.Chunk([hand.data_page(1, data)], 1)])], footer))
    return path


def arrow_entry(kind):
    return {"ARROW:schema": base64.b64encode(pa.schema([("v", kind)]).serialize().to_pybytes())}


def index(cli, folder, key="k"):
    cli("index", "--data", folder / "data", "--index", folder / "idx", "--key-column", key)
    return lambda *args, **options: cli("query", "--index", folder / "idx", *args, **options).stdout


def test_durations_in_every_unit_are_one_column_and_one_key(cli, tmp_path):
    (tmp_path / "data").mkdir()
    span = dt.timedelta(seconds=90)
    for unit in ("s", "ms", "us", "ns"):
        kind = pa.duration(unit)
        columns = {
            "k": pa.array([span], kind),
            "m": pa.array([[("x", [-span])]], pa.map_(pa.string(), pa.list_(kind))),
        }
        pq.write_table(pa.table(columns), tmp_path / f"data/{unit}.parquet")
        assert cat(cli, tmp_path / f"data/{unit}.parquet").schema.field("k").type == kind
    query = index(cli, tmp_path)
    for key in ("PT90S", "pt1m30.000s", " PT2M-30S ", "90000000000"):
        assert query(key, "--format", "jsonl") == '{"k":"PT1M30S","m":{"x":["PT-1M-30S"]}}\n' * 4
    rows = read_ipc(query("PT90S", "--format", "arrow", binary=True)).to_pylist()
    assert rows == [{"k": span, "m": [("x", [-span])]}] * 4
    assert query("PT90S", "--format", "csv", "--columns", "k") == "k\r\n" + "PT1M30S\r\n" * 4
    assert query("PT90S", "--format", "table").count("PT1M30S") == 4
    for key, words in {
        "P1M": "no fixed length",
        "90s": "ISO 8601",
        "PT": "ISO 8601",
        "P999999D": "out of range",
    }.items():
        assert words in cli.fails("query", key, "--index", tmp_path / "idx", status=None)


def test_durations_and_intervals_in_python(tmp_path):
    spans = [dt.timedelta(seconds=-1.5), pd.Timedelta(-1, "ns"), dt.timedelta(days=400)]
    intervals = [pa.MonthDayNano([n, 2, 3_000_000]) for n in range(3)]
    table = pa.table({"k": pa.array(spans, pa.duration("ns")), "i": intervals})
    needle.write_parquet(table, tmp_path / "a.parquet")
    needle.build_index(tmp_path / "a.parquet", tmp_path / "idx", key_column="k")
    with needle.open(tmp_path / "idx") as opened:
        for span, interval in zip(spans, intervals, strict=True):
            assert opened.lookup(span).to_pylist() == [{"k": span, "i": interval}]
        assert opened.lookup(np.timedelta64(-1500, "ms")).to_pylist() == table[:1].to_pylist()
    needle.build_index(tmp_path / "a.parquet", tmp_path / "by-interval", key_column="i")
    with needle.open(tmp_path / "by-interval") as opened:
        (row,) = opened.lookup(intervals[1]).to_pylist()
        assert row["k"] == spans[1] and opened.lookup(row["i"]).to_pylist() == [row]


def test_durations_as_covering_values_and_as_the_time(cli, tmp_path):
    for unit in ("s", "ns"):
        spans = pa.array([dt.timedelta(seconds=50), dt.timedelta(seconds=40)], pa.duration(unit))
        pq.write_table(pa.table({"k": ["a", "a"], "d": spans}), tmp_path / f"{unit}.parquet")
    options = "--key-column", "k", "--time-column", "d", "--covering", "sum(d) AS total, min(d) AS least"
    cli("index", "--data", tmp_path / "*.parquet", "--index", tmp_path / "idx", *options)
    reply = cli("query", "a", "--index", tmp_path / "idx", "--covering-only", "--format", "jsonl").stdout
    assert reply.count('"total":"PT1M30S","least":"PT40S"') == 2
    rows = cli.json("query", "a", "--index", tmp_path / "idx", "--since", "+45000")["rows"]
    assert [row["d"] for row in rows] == ["PT50S"] * 2


def test_each_duration_is_found_by_its_own_text(cli, tmp_path):
    rng = random.Random(1)
    counts = {0, 2**63 - 1, -(2**63), *(rng.randrange(-(10**n), 10**n) for n in range(1, 19))}
    (tmp_path / "data").mkdir()
    table = pa.table({"k": pa.array(counts, pa.duration("ns")), "n": list(counts)})
    pq.write_table(table, tmp_path / "data/a.parquet")
    rows = cli.json("cat", tmp_path / "data/a.parquet")["rows"]
    found = index(cli, tmp_path)(*(row["k"] for row in rows), "--format", "arrow", binary=True)
    assert read_ipc(found)["n"].to_pylist() == list(counts)


@pytest.mark.parametrize("bare", "abc")
def test_a_bare_integer_joins_durations_of_one_unit_only(cli, tmp_path, bare):
    (tmp_path / "data").mkdir()
    kinds = [pa.duration("ms"), pa.duration("ms")]
    kinds.insert("abc".index(bare), pa.int64())
    for name, kind in zip("abc", kinds, strict=True):
        pq.write_table(pa.table({"k": ["a"], "d": pa.array([5], kind)}), tmp_path / f"data/{name}.parquet")
    assert index(cli, tmp_path)("a", "--format", "jsonl") == '{"k":"a","d":5}\n' * 3
    declared = "--index", tmp_path / "declared"
    cli(
        "index", "--data", tmp_path / "data", *declared, "--key-column", "k", "--column-type", "d:duration_ms"
    )
    assert cli.json("query", "a", *declared)["rows"] == [{"k": "a", "d": "PT0.005S"}] * 3
    pq.write_table(pa.table({"k": ["a"], "d": pa.array([5], pa.duration("s"))}), tmp_path / "data/b2.parquet")
    message = cli.fails(
        "index", "--data", tmp_path / "data", "--index", tmp_path / "idx", "--key-column", "k", status=None
    )
    assert 'column "d"' in message and "duration_" in message and "int64" in message


@pytest.mark.parametrize("order", ["abc", "bca", "cab"])
@pytest.mark.parametrize("integer", [pa.int32(), pa.int64()], ids=str)
def test_a_declared_unit_holds_for_rows_keys_and_covering_values(cli, tmp_path, order, integer):
    (tmp_path / "data").mkdir()
    columns = pa.array([90], pa.duration("s")), pa.array([90_000], pa.duration("ms")), pa.array([90], integer)
    for name, column in zip(order, columns, strict=True):
        table = pa.table({"k": ["a"], "s": pa.StructArray.from_arrays([column], ["d"])})
        pq.write_table(table, tmp_path / f"data/{name}.parquet")
    at = "--index", tmp_path / "idx"
    source = "--data", tmp_path / "data", "--key-column", "k"
    build = "index", *source, *at, "--dimension", "s.d", "--covering", "sum(s.d) AS total,max(s.d) AS most"
    assert "--column-type s.d:duration_" in cli.fails(*build)
    cli(*build, "--column-type", "s.d:duration_s")
    rows = [{"k": "a", "s": {"d": "PT1M30S"}}] * 3
    assert cli.json("query", "PT90S", "--dimension", "s.d", *at)["rows"] == rows
    values = cli.json("query", "a", "--covering-only", *at)["covering_values"]
    assert [(item["total"], item["most"]) for item in values] == [("PT1M30S", "PT1M30S")] * 3
    cli("prepare", *source, "--out", tmp_path / "out", "--column-type", "s.d:duration_s")
    assert cli.json("cat", tmp_path / "out/part-00000.parquet")["rows"] == rows


def test_a_declared_unit_brings_no_forgotten_key_back(cli, tmp_path):
    pq.write_table(pa.table({"k": [1, 2]}), tmp_path / "a.parquet")
    at = "--index", tmp_path / "idx"
    cli("index", "--data", tmp_path / "a.parquet", *at, "--key-column", "k", "--column-type", "k:duration_ms")
    cli("forget", *at, "--key", "PT0.001S")
    assert "forgotten keys" in cli.fails("index", *at, "--column-type", "k:duration_us")
    assert cli("query", "1", "2", *at, "--format", "jsonl").stdout == '{"k":"PT0.002S"}\n'


def test_intervals_serve_no_ranges_and_variants_have_keys(cli, tmp_path):
    path, at = tmp_path / "a.parquet", ("--index", tmp_path / "idx")
    duckdb.sql(f"COPY (SELECT 1 AS k, INTERVAL 256 DAY AS i, {{'a': 1}}::VARIANT AS v) TO '{path}'")
    cli("index", "--data", path, "--index", tmp_path / "by-member", "--key-column", "v.a")
    assert cli.json("query", 1, "--index", tmp_path / "by-member", "--columns", "k")["rows"] == [{"k": 1}]
    cli("index", "--data", path, *at, "--key-column", "k", "--dimension", "i:sorted")
    assert len(cli.json("query", "P256D", "--dimension", "i", *at)["rows"]) == 1
    assert "no order" in cli.fails("query", "--dimension", "i", "--range-start", "P2D", *at)


def test_intervals_that_duckdb_wrote(cli, tmp_path):
    (tmp_path / "data").mkdir()
    spans = "('14 months 3 days 4:05:06.5'), ('0 days'), ('1000 hours'), (NULL)"
    duckdb.sql(f"SELECT k::INTERVAL AS k FROM (VALUES {spans}) t(k)").write_parquet(
        f"{tmp_path}/data/a.parquet"
    )
    texts = ["P1Y2M3DT4H5M6.5S", "PT0S", "PT1000H"]
    assert [row["k"] for row in cli.json("cat", tmp_path / "data/a.parquet")["rows"]] == [*texts, None]
    found = read_ipc(index(cli, tmp_path)(*texts, "--format", "arrow", binary=True))
    assert found["k"].to_pylist() == [(14, 3, 14_706_500_000_000), (0, 0, 0), (0, 0, 3600 * 10**12)]


def test_integers_of_128_bits_that_polars_wrote(cli, tmp_path):
    (tmp_path / "data").mkdir()
    signed, unsigned = [-(2**127), -2, 2**127 - 1], [0, 2**64, 2**128 - 1]
    frame = pl.DataFrame(
        {"k": pl.Series(signed, dtype=pl.Int128), "u": pl.Series(unsigned, dtype=pl.UInt128)}
    )
    frame.write_parquet(tmp_path / "data/a.parquet")
    found = read_ipc(index(cli, tmp_path)("--format", "arrow", "--", *signed, binary=True))
    assert found.to_pydict() == {
        "k": list(map(decimal.Decimal, signed)),
        "u": list(map(decimal.Decimal, unsigned)),
    }


INT64, INT32 = hand.leaf("v", hand.INT64), hand.leaf("v", hand.INT32)
MICROS = hand.leaf("v", hand.INT64, converted=10)
INT96 = hand.leaf("v", hand.INT96), struct.pack("<qi", 1001, 2440588)
STORED = [
    (pa.timestamp("s"), INT64, struct.pack("<q", 90), "1970-01-01T00:01:30.000"),
    (pa.timestamp("s", "Asia/Tokyo"), INT64, struct.pack("<q", -1), "1969-12-31T23:59:59.000Z"),
    (pa.timestamp("ns"), INT64, struct.pack("<q", 1), "1970-01-01T00:00:00.000000001"),
    (pa.timestamp("us"), MICROS, struct.pack("<q", 1), "1970-01-01T00:00:00.000001"),
    (pa.timestamp("us", "UTC"), MICROS, struct.pack("<q", 1), "1970-01-01T00:00:00.000001Z"),
    (pa.timestamp("ns", "Asia/Tokyo"), *INT96, "1970-01-01T00:00:00.000001001Z"),
    (pa.timestamp("us"), *INT96, "1970-01-01T00:00:00.000001"),
    (pa.time32("s"), INT32, struct.pack("<i", 90), "00:01:30.000"),
    (pa.date64(), INT64, struct.pack("<q", -86_400_000), "1969-12-31"),
    (pa.uuid(), hand.leaf("v", hand.FIXED, more={2: 16}), bytes(16), str(uuid.UUID(int=0))),
    (pa.duration("s"), INT32, struct.pack("<i", 90), 90),  # the entry describes another file
]


@pytest.mark.parametrize("kind, leaf, data, expected", STORED, ids=[str(case[0]) for case in STORED])
def test_what_arrows_writers_store_without_its_type(cli, tmp_path, kind, leaf, data, expected):
    path = one_value(tmp_path / "a.parquet", leaf, data, arrow_entry(kind))
    assert cli.json("cat", path)["rows"] == [{"v": expected}]
    cli(
        "prepare",
        "--data",
        path,
        "--out",
        tmp_path / "data",
        "--key-column",
        "v",
        "--index",
        tmp_path / "own",
    )
    for root in ("idx", "own"):
        cli(
            "index",
            "--data",
            path if root == "idx" else tmp_path / "data",
            "--index",
            tmp_path / root,
            "--key-column",
            "v",
        )
        assert cli.json("query", expected, "--index", tmp_path / root)["rows"] == [{"v": expected}]


def test_a_timedelta_that_fastparquet_stored_as_a_time(cli, tmp_path):
    entry = {"pandas": '{"columns": [{"field_name": "v", "name": "v", "numpy_type": "timedelta64[ns]"}]}'}
    leaf = hand.leaf("v", hand.INT64, converted=8)
    path = one_value(tmp_path / "a.parquet", leaf, struct.pack("<q", 25 * 3600 * 10**6), entry)
    assert cli.json("cat", path)["rows"] == [{"v": "PT25H"}]


def test_the_end_of_the_day_is_a_time(cli, tmp_path):
    (tmp_path / "data").mkdir()
    duckdb.sql("SELECT '24:00:00'::TIME AS k").write_parquet(f"{tmp_path}/data/a.parquet")
    assert index(cli, tmp_path)("24:00", "--format", "jsonl") == '{"k":"24:00:00.000000"}\n'


def test_a_damaged_arrow_entry_never_fails_the_file(tmp_path):
    rng = random.Random(1)
    whole = base64.b64decode(arrow_entry(pa.duration("us"))["ARROW:schema"])
    for _ in range(200):
        data = bytearray(whole[: rng.choice([len(whole), rng.randrange(1, len(whole))])])
        data[rng.randrange(len(data))] = rng.randrange(256)
        path = one_value(tmp_path / "a.parquet", INT64, bytes(8), {"ARROW:schema": base64.b64encode(data)})
        assert pa.table(needle.read_parquet(path)).num_rows == 1


@pytest.mark.parametrize(
    "odd", [{"odd": b"\xff\xfe"}, {b"\xff": "x"}, {"odd": 7}, {"odd": [{1: "x"}]}, {7: "x"}]
)
def test_an_entry_that_is_not_text_is_skipped(cli, tmp_path, odd):
    path = one_value(tmp_path / "a.parquet", INT32, hand.int32s([5]), {**odd, "kept": "yes"})
    assert cli.json("cat", path)["rows"] == [{"v": 5}]
    assert cli.json("inspect", path)["metadata"] == {"kept": "yes"}


def test_ingest_converts_durations_and_never_drops_their_unit(cli, tmp_path):
    lake = ["--lake", tmp_path / "lake"]
    cli("init", *lake)
    for name, kind in (("spans", "duration_us"), ("counts", "int64"), ("texts", "utf8")):
        cli(
            "table",
            "create",
            name,
            *lake,
            "--columns",
            f"t:utf8,k:utf8,timestamp:timestamp_ms,d:{kind}",
            "--packing-key",
            "t",
            "--lookup-key",
            "k",
        )
    for unit in ("s", "ns"):
        row = {"t": ["t"], "k": ["a"], "timestamp": [dt.datetime(2024, 1, 1)]}
        path = tmp_path / f"{unit}.parquet"
        pq.write_table(pa.table(row | {"d": pa.array([dt.timedelta(seconds=90)], pa.duration(unit))}), path)
        cli("ingest", "spans", path, *lake)
        cli("ingest", "texts", path, *lake)
        assert "declare the column as duration_ms" in cli.fails("ingest", "counts", path, *lake, status=None)
    cli("compact", *lake)
    for name in ("spans", "texts"):
        rows = cli.json("query", "a", *lake, "--table", name, "--namespace", "t")["rows"]
        assert [row["d"] for row in rows] == ["PT1M30S"] * 2


def test_an_iceberg_table_s_own_type_outranks_the_entry(follow, tmp_path):
    table = HandTable(tmp_path / "t")
    table.commit(table.parquet(arrow(k=(1, ["a"]), v=(2, pa.array([90], pa.duration("ms"))))))
    assert follow(table).values() == [90]
