"""Filters of lookups: what they mean, what they refuse, and what they and time bounds spare."""

import datetime as dt
import decimal

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from needle.errors import BadRequestError

START = 1_704_067_200_000


def indexed(folder, *tables, **write):
    for number, table in enumerate(tables):
        (folder / f"data/day={number}").mkdir(parents=True)
        pq.write_table(table, folder / f"data/day={number}/part.parquet", **write)
    needle.build_index(folder / "data", folder / "index", key_column="k")
    return needle.open(folder / "index", cache_mb=0)


def numbers(rows):
    return pa.table(rows)["n"].to_pylist()


@pytest.fixture(scope="module")
def typed(tmp_path_factory):
    texts = ["a_b", "axb", "50%", "Äpfel", "", None]
    table = pa.table(
        {
            "k": [1] * 6,
            "n": range(6),
            "s": texts,
            "word": pa.array(texts).dictionary_encode(),
            "ns": pa.array(
                [START * 10**6 + step for step in [-1, 0, 1, 999, 1000]] + [None], pa.timestamp("ns")
            ),
            "ms": pa.array([START + step for step in range(-2, 4)], pa.timestamp("ms", "UTC")),
            "on_day": [dt.date(2024, 1, day) for day in range(1, 7)],
            "u8": pa.array([0, 1, 127, 128, 255, None], pa.uint8()),
            "u32": pa.array([0, 1, 2**31, 2**32 - 1, 5, None], pa.uint32()),
            "u64": pa.array([0, 1, 2**63, 2**64 - 1, 5, None], pa.uint64()),
            "price": [decimal.Decimal(text) for text in ["0.10", "1.50", "2.00", "-3.25", "9.99", "0"]],
            "ratio": [0.5, float("nan"), -0.0, None, 1e300, 2.0],
            "flag": [True, False, None, True, False, None],
            "fixed": pa.array([b"ab", b"cd", None, b"ab", b"zz", b"aa"], pa.binary(2)),
            "clock": [dt.time(1), None] * 3,
            "labels": pa.array([[("a", 1)], None, []] * 2, pa.map_(pa.string(), pa.int32())),
            "ids": pa.array([[1, 2], [], None, [None, 2], [3], [200]], pa.list_(pa.uint8())),
            "geo": [{"city": {"name": text}, "zip": 7} for text in texts[:5]] + [None],
            "doc": ['{"a": {"b": [1, "x"]}, "n": 5}', '{"n": 50}', "{}", "null", '{"n": null}', None],
        }
    )
    folder = tmp_path_factory.mktemp("typed")
    with indexed(folder, table, table) as index:
        yield index, folder / "data"


@pytest.mark.parametrize(
    "where",
    [
        "s LIKE 'a_b'",
        "s LIKE 'a!_b' ESCAPE '!' OR s LIKE '%\\%' ESCAPE '\\'",
        "s NOT LIKE '%b' AND s LIKE '%'",
        "s LIKE '_pfel' AND s ILIKE 'äP%L'",
        "word IN ('axb', '') OR word IS NULL",
        "starts_with(s, 'a') AND NOT ends_with(s, 'xb') OR contains(s, 'pf')",
        "ns > '2024-01-01 00:00:00'",
        "ns = '2024-01-01 00:00:00.000000999'",
        "ns BETWEEN '2024-01-01' AND '2024-01-01T00:00:00.000001'",
        "CAST(ns AS VARCHAR) LIKE '%.000000001' OR date_trunc('day', ns) < '2024-01-01'",
        "ms >= '2024-01-01T01:00:00.001+01:00'",
        "ms < DATE '2024-01-01' OR on_day = '2024-01-05'",
        "u8 > 127 AND u32 >= 5",
        "u64 >= 9223372036854775808 OR u64 IN (1, 5)",
        "price BETWEEN 0.1 AND 2 AND ratio <> 0",
        "flag",
        "flag IS NOT TRUE",
        "flag IS FALSE OR u8 IS NOT DISTINCT FROM NULL",
        "u8 IS DISTINCT FROM u32",
        "fixed = 'ab'",
        "clock IS NULL AND labels IS NOT NULL",
        "list_contains(ids, 2)",
        "NOT list_contains(ids, 1.5) AND length(ids) > 0",
        "geo.city.name = 'axb' OR geo IS NULL",
        "doc->>'$.a.b[1]' = 'x'",
        "(doc->'a'->'b'->>0) = '1' OR (doc->>'n')::INT > 10",
        "day = 1 AND K = 1 AND N < 2",
        "1 = 0",
        "NULL",
    ],
)
def test_a_filter_keeps_the_rows_that_duckdb_keeps(typed, where):
    index, data = typed
    with duckdb.connect() as db:
        db.execute("SET TimeZone = 'UTC'")
        expected = db.execute(f"SELECT n FROM '{data}/*/*.parquet' WHERE {where} ORDER BY day, n").fetchall()
    assert expected or where in ("1 = 0", "NULL")
    for goal in ["auto", "fewest_rounds"]:
        assert numbers(index.lookup(1, ["n"], where=where, goal=goal)) == [n for (n,) in expected]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("", "the filter: expected a value, but the expression ends"),
        ("n >", "expected a value"),
        ("s = 'a", "never closed"),
        ("nope = 1", '"nope"'),
        ("n", "cannot be used as bool"),
        ("n = 'many'", "'many' cannot be cast"),
        ("s > 5", "CAST one of them"),
        ("n LIKE '1%'", "LIKE cannot take int64"),
        ("s LIKE 'a' ESCAPE 'ab'", "ESCAPE takes one"),
        ("ms > now()", "not deterministic"),
        ("clock > '01:00'", "cannot take time"),
        ("n = 1; DROP TABLE t", "expected an operator"),
    ],
)
def test_a_bad_filter_is_refused_even_for_a_key_without_rows(typed, where, message):
    with pytest.raises(BadRequestError, match=message):
        typed[0].lookup(2, where=where, hide_paths=True)


@pytest.mark.parametrize("goal", ["auto", "fewest_rounds"])
def test_a_row_for_which_the_filter_fails_fails_the_lookup(tmp_path, goal):
    table = pa.table(
        {"k": [1] * 3, "n": range(3), "timestamp": [START, START + 1, START + 2], "s": list("1x3")}
    )
    with indexed(tmp_path, table) as index:
        with pytest.raises(BadRequestError, match="the filter fails for a row: 'x' cannot be cast to int32"):
            index.lookup(1, where="NOT (s::INT > 1)", goal=goal, hide_paths=True)
        assert numbers(index.lookup(1, where="TRY_CAST(s AS INT) > 0", goal=goal)) == [0, 2]
        assert numbers(index.lookup(1, where="s::INT > 0", since=START + 2, goal=goal, report=True)) == [2]


def test_a_filter_reads_computed_columns_and_no_hidden_one(tmp_path):
    needle.init_lake(tmp_path)
    with needle.open_lake(tmp_path) as lake:
        lake.create_table(
            "t", "org:int64, user:utf8, n:int64, secret:int64", packing_key="org", lookup_key="user"
        )
        rows = {"org": [1] * 6 + [2], "user": ["ann"] * 7, "n": range(7), "secret": range(0, 70, 10)}
        lake.ingest("t", pa.table(rows))
        lake.alter_table(
            "t", add_columns={"big": "bool alias secret > 25", "half": "int64 materialized n // 2"}
        )
        lake.give_table(1, "mine", "t", {"user": "user", "n": "n", "large": "big", "half": "half"})
        tenant = lake.tenant(1)
        for goal in ["auto", "fewest_rounds"]:
            for columns in [["n"], ["half", "n"], None]:
                found = tenant.lookup("ann", columns, table="mine", where="large AND half < 3", goal=goal)
                assert numbers(found) == [3, 4, 5]
        assert numbers(tenant.scan("mine", where="n % 2 = 0")) == [0, 2, 4]

        messages = set()
        for name in ["secret", "big", "org", "never"]:
            with pytest.raises(BadRequestError) as refusal:
                tenant.lookup("ann", table="mine", where=f"{name} IS NULL")
            messages.add(str(refusal.value).replace(f'"{name}"', "", 1))
        assert len(messages) == 1
        assert "secret" not in messages.pop()


def wide_table(times, seed=0):
    rng, count = np.random.default_rng(seed), len(times)
    columns = {"k": rng.integers(0, 20, count), "n": np.arange(count), "kind": rng.integers(0, 10, count)}
    noise = {f"x{column}": rng.integers(0, 2**62, count) for column in range(12)}
    return pa.table({**columns, "timestamp": pa.array(times, pa.timestamp("ms")), **noise})


PAGES = {"compression": "zstd", "use_dictionary": ["kind"], "data_page_size": 16_000}
STEPS = START + np.arange(100_000)
LAKES = {
    "in order": lambda: [STEPS],
    "late rows": lambda: [STEPS - 10**7 * (STEPS % 50 == 7)],
    "overlapping files": lambda: [STEPS[::2], STEPS[1::2]],
}


@pytest.mark.parametrize("shape", LAKES)
def test_a_lookup_reads_little_more_than_it_returns(tmp_path, shape):
    tables = [wide_table(times, seed) for seed, times in enumerate(LAKES[shape]())]
    with indexed(tmp_path, *tables, **PAGES) as index:

        def share(**options):
            return index.lookup(3, report=True, **options).report["totals"]["bytes_ranged"] / everything

        everything = index.lookup(3, report=True).report["totals"]["bytes_ranged"]
        assert share(order="desc", limit=5) < 0.06
        assert share(order="desc", limit=20, where="kind = 2") < 0.12
        assert share(limit=1, where="kind = 2") < 0.04
        assert share(where="kind = 11") < 0.02
        assert share(since=START + 99_000) < 0.06
        first = index.lookup(3, order="desc", limit=2500, report=True)
        assert share(order="desc", limit=5, after=first.report["next"]) < 0.12
        planned = index.explain(3, since=START + 99_000)["estimated_bytes"]
        assert planned < 0.06 * everything


@pytest.mark.parametrize("unit", ["date", "ms", "us", "ns"])
def test_a_filter_on_the_time_column_bounds_the_times(tmp_path, unit):
    days = [None if n % 999 == 0 else dt.datetime(2024, 1, 1 + n // 1000) for n in range(9000)]
    times = pa.array(days).cast(pa.date32() if unit == "date" else pa.timestamp(unit))
    table = pa.table({"k": [1] * 9000, "n": range(9000), "timestamp": times})
    narrowing = [
        "timestamp > '2024-01-08'",
        "'2024-01-02' >= timestamp AND n % 2 = 0",
        "timestamp < TIMESTAMP '2024-01-02 00:00:00.000001'",
        "timestamp BETWEEN '2024-01-03' AND '2024-01-04'",
        "timestamp IN ('2024-01-05', '2024-01-04') OR timestamp = DATE '2024-01-03'",
        "timestamp > '2024-01-05' AND timestamp < '2024-01-03'",
    ]
    others = [
        "timestamp > '2024-01-08' OR timestamp IS NULL",
        "timestamp > '2024-01-08' OR n = 5",
        "NOT timestamp > '2024-01-08'",
        "timestamp <> '2024-01-08'",
        "timestamp NOT IN ('2024-01-08')",
        "timestamp IS DISTINCT FROM '2024-01-08'",
    ]
    rows = duckdb.connect().from_arrow(table)
    with indexed(tmp_path, table) as index:
        for where in narrowing + others:
            assert numbers(index.lookup(1, where=where)) == sorted(numbers(rows.filter(where))), where
            assert (index.explain(1, where=where)["rows_decoded"] < 5000) == (where in narrowing), where


def test_a_reply_says_when_a_limit_has_left_its_covering_values_out(tmp_path):
    table = pa.table({"k": STEPS * 0, "n": STEPS - START, "timestamp": STEPS})
    with indexed(tmp_path, table) as index:
        whole = index.lookup(0, where="n % 2 = 0", report=True).report
        assert "covering_omitted" not in whole
        page = index.lookup(0, where="n % 2 = 0", limit=1, report=True).report
        assert (page["covering_values"], page["covering_omitted"]) == ([], True)
        assert index.explain(0, where=f"timestamp < {START + 5}")["rows_decoded"] == 1024


def test_a_managed_table_skips_by_its_own_time_column(tmp_path):
    needle.init_lake(tmp_path)
    with needle.open_lake(tmp_path, cache_mb=0) as lake:
        lake.create_table(
            "t", "k:int64, n:int64, at:int64, timestamp:int64", packing_key="k", time_column="at"
        )
        times = STEPS[:20_000]
        lake.ingest(
            "t", pa.table({"k": times * 0, "n": times - START, "at": times, "timestamp": times[::-1]})
        )
        assert numbers(lake.lookup(0, table="t", order="desc", limit=2)) == [19_999, 19_998]
        assert numbers(lake.lookup(0, table="t", since=START + 1023, until=START + 1024)) == [1023, 1024]
        assert lake.explain(0, table="t", order="desc", limit=2)["rows_decoded"] <= 1024


def test_on_a_store_a_filter_takes_a_round_trip_only_where_that_pays(tmp_path, s3, monkeypatch):
    for name, value in s3.env().items():
        monkeypatch.setenv(name, value)
    table = wide_table(STEPS)
    table = table.set_column(0, "k", pa.array(np.where(STEPS < START + 50, 99, 3)))
    pq.write_table(table, tmp_path / "a.parquet", **PAGES)
    needle.build_index(
        s3.add("a.parquet", (tmp_path / "a.parquet").read_bytes()), tmp_path / "index", key_column="k"
    )
    with needle.open(tmp_path / "index", cache_mb=0) as index:

        def rounds(key):
            count = 0
            with index.query([key], where="n IN (7, 70000)") as query:
                while (step := query.decode()) is not needle.Step.END:
                    if step is needle.Step.NEED_MORE:
                        query.fetch()
                        count += 1
                totals = query.report()["totals"]
            assert totals["rows"] == 1
            assert totals["bytes_ranged"] < (tmp_path / "a.parquet").stat().st_size / 10
            return count

        assert (rounds(99), rounds(3)) == (1, 2)
