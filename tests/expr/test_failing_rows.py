"""Rows whose computed value overflows or cannot be cast."""

import datetime as dt
import json
import logging
import random

import duckdb
import pyarrow as pa
import pytest

import needle

INPUTS = "k:int64,n:int32,s:utf8,p:json"


def values(target, name):
    return pa.table(target.lake.scan("t", columns=[name]))[name].to_pylist()


def set_format_version(target, version):
    changed = f"""replace(spec, '"format_version":2', '"format_version":{version}')"""
    target.site.sql(f"UPDATE needle_tables SET spec = {changed}")


@pytest.mark.parametrize("kind", ["default", "materialized", "alias"])
@pytest.mark.parametrize(
    ("kept_as", "text", "bad", "why"),
    [
        ("decimal(6,2)", "json_extract(p, '$')", {"p": 25000}, "25000 cannot be cast to decimal(6,2)"),
        ("int32", "n * 2", {"n": 2**30}, "1073741824 * 2 overflows int32"),
        ("int32", "-n", {"n": -(2**31)}, "negating -2147483648 overflows int32"),
        ("int32", "coalesce(s::INT, 0)", {"s": "many"}, "'many' cannot be cast to int32"),
        ("bool", "s::DATE IS NULL", {"s": "2023-02-29"}, "'2023-02-29' cannot be cast to date"),
        ("utf8", "concat('a', json_extract(s, 'a'))", {"s": "{"}, "'{' is not valid JSON"),
    ],
)
def test_it_is_bad_input_unless_it_is_tried(target, kind, kept_as, text, bad, why):
    target.create(f"{INPUTS},c:{kept_as} {kind} {text}")
    rows = [{"k": 1, **dict.fromkeys(bad)}, {"k": 1, **bad}]
    cells = {name: json.dumps(value) if name == "p" else value for name, value in bad.items()}
    arrow = pa.Table.from_pylist([rows[0], {"k": 1, **cells}])
    message = f'column "c" cannot be computed: {why}'
    assert f"line 2: {message}" in target.refuses("\n".join(map(json.dumps, rows)))
    assert f"line 3: {message}" in target.refuses(f"k,{next(iter(bad))}\n1,\n1,{next(iter(bad.values()))}")
    assert f"row 2: {message}" in target.refuses(arrow)
    with pytest.raises(needle.BadRequestError, match="row 2: .* cannot be computed"):
        target.lake.commit("t", arrow)
    target.lake.alter_table("t", drop_columns=["c"], add_columns=f"c:{kept_as} {kind} TRY({text})")
    target.load(json.dumps(rows[1]))
    assert values(target, "c") == [None]


def test_only_what_reaches_the_result_counts(target):
    texts = {
        "guarded": "CASE WHEN s = 'x' THEN 7 ELSE s::INT END",
        "settled": "coalesce(n, s::INT)",
        "tried": "coalesce(TRY_CAST(s AS INT), 7)",
        "absent": "coalesce(json_extract(p, '$.none')::INT, json_extract(p, '$.a')::INT, n // 0, 7)",
        "decided": "(n = 7 OR s::INT > 0)::INT * 7",
    }
    computed = ",".join(f"{name}:int32 materialized {text}" for name, text in texts.items())
    target.create(f"{INPUTS},given:int32 default s::INT,{computed}")
    rows = target.load('{"k":1,"n":7,"s":"x","p":{"a":null},"given":7}\n{"k":2,"n":7,"s":"7"}')
    assert [[row[name] for name in ("given", *texts)] for row in rows] == [[7] * 6] * 2


def test_rows_fail_where_duckdb_raises(target):
    rng, db = random.Random(0), duckdb.connect(config={"autoinstall_known_extensions": False})
    texts = [
        "n + 2147483600",
        "s::SMALLINT",
        "CASE WHEN n > 50 THEN s::INT END",
        "coalesce(s::TINYINT, n) // n",
    ]
    target.create("k:int64,n:int32,s:utf8")
    for text in texts:
        target.lake.alter_table("t", add_columns=f"c:int32 materialized {text}")
        rows = [
            {
                "k": k,
                "n": rng.choice([None, 1, 47, 48, 99]),
                "s": rng.choice([None, "1", "300", "70000", "x"]),
            }
            for k in range(40)
        ]
        report = target.lake.ingest("t", pa.Table.from_pylist(rows), bad_rows=True)
        raised = []
        for row in rows:
            db.execute("CREATE OR REPLACE TABLE t AS SELECT ?::INT AS n, ?::TEXT AS s", [row["n"], row["s"]])
            try:
                db.execute(f"SELECT {text} FROM t").fetchall()
            except duckdb.DataError:
                raised.append(row["k"])
        assert [json.loads(line)["k"] for line in report["bad_rows_text"].splitlines()] == raised != []
        target.lake.alter_table("t", drop_columns=["c"])


def test_the_first_bad_line_is_named_whatever_its_fault(target):
    target.create(f"{INPUTS},c:int32 materialized s::INT")
    lines = ['{"k":1,"s":"1"}'] * 30_000
    lines[20_000], lines[20_001] = '{"k":1,"s":"x"}', '{"k":"x"}'
    assert 'line 20001: column "c"' in target.refuses("\n".join(lines), memory_mb=4, threads=2)


def test_a_hidden_column_is_not_shown(target):
    target.create("k:int64,s:utf8,secret:int32 materialized ('salt' || s)::INT")
    target.lake.give_table(1, "mine", "t", columns={"s": "s"})
    with pytest.raises(
        needle.BadRequestError, match="^line 1: a hidden column cannot be computed from this row$"
    ):
        target.lake.ingest("mine", b'{"s":"1"}', namespace=1)


@pytest.mark.parametrize("kind", ["materialized", "alias"])
def test_an_older_row_is_null_with_a_warning_and_stops_nothing(target, kind, caplog):
    target.create(INPUTS)
    target.load('{"k":1,"s":"x"}\n{"k":2,"s":"5"}\n{"k":3,"s":"y"}')
    target.lake.alter_table("t", add_columns=f"c:int32 {kind} s::INT")
    with caplog.at_level(logging.WARNING):
        assert values(target, "c") == [None, 5, None]
    assert '"c" is null where its expression fails' in caplog.text
    target.lake.erase("t", namespace=3)
    target.lake.compact(final=True)
    assert values(target, "c") == [None, 5]


def test_columns_of_format_version_1_keep_their_values(target):
    expressions = "{0}n:int32 materialized coalesce(s::INT, -1), {0}at:timestamp_ms materialized s::TIMESTAMP"
    target.create("k:int64,s:utf8," + expressions.format("old_"))
    set_format_version(target, 1)
    line = b'{"k":1,"s":"2026-11-01T23:00:00-08:00"}'
    with target.site.open() as lake:
        assert lake.alter_table("t", add_columns="plain:bool")["format_version"] == 1
        lake.ingest("t", line)
        assert lake.alter_table("t", add_columns="at:timestamp_ms alias s::TIMESTAMP")["format_version"] == 2
        lake.ingest("t", line)
        lake.compact(final=True)
        rows = pa.table(lake.scan("t", columns=["old_n", "old_at", "at"])).to_pylist()
        old, new = dt.datetime(2026, 11, 1, 23, tzinfo=dt.UTC), dt.datetime(2026, 11, 2, 7, tzinfo=dt.UTC)
        assert rows == [{"old_n": -1, "old_at": old, "at": new}] * 2
        with pytest.raises(needle.BadRequestError, match='column "at" cannot be computed'):
            lake.ingest("t", b'{"k":1,"s":"x"}')


@pytest.mark.parametrize(("version", "hour"), [(1, 23), (2, 7)])
def test_a_view_keeps_the_rules_of_its_version(target, caplog, version, hour):
    target.create("k:int64,s:utf8")
    target.load('{"k":1,"s":"2026-11-01T23:00:00-08:00"}\n{"k":2,"s":"x"}')
    target.lake.create_table("v", [{"name": "at", "expression": "s::TIMESTAMP"}], source="t")
    set_format_version(target, version)
    with target.site.open() as lake, caplog.at_level(logging.WARNING):
        found = {row["k"]: row["at"] for row in pa.table(lake.scan("v")).to_pylist()}
    assert (found[1].hour, found[2]) == (hour, None)
    assert ('"at" is null where its expression fails' in caplog.text) == (version == 2)
