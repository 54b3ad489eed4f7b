"""Computed columns of managed tables: declaring, writing, reading and altering them."""

import datetime as dt
import json
import random
import re

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support.daemon import Daemon

# An alias comes first, so that positions in the schema differ from those in a part.
COLUMNS = """
    shout:utf8 alias upper(host) || '!', org:int64, n:int32, timestamp:timestamp_ms, props:json,
    host:utf8 materialized lower(json_extract_string(props, '$.host')),
    plan:utf8 DEFAULT CASE WHEN n < 2 THEN 'free, for now' ELSE host END, tags:list<utf8>"""
GIVEN = [
    {"org": 1, "n": 1, "timestamp": 1000, "props": {"host": "A.example"}},
    {"org": 1, "n": 2, "timestamp": 2000, "props": {"host": "É.example"}, "plan": None},
    {"org": 1, "n": 3, "timestamp": 3000, "props": {}, "plan": "paid"},
]
COMPUTED = {
    "shout": ["A.EXAMPLE!", "É.EXAMPLE!", None],
    "host": ["a.example", "é.example", None],
    "plan": ["free, for now", "é.example", "paid"],
}


@pytest.fixture
def lake(tmp_path):
    needle.init_lake(tmp_path / "lake")
    with needle.open_lake(tmp_path / "lake") as opened:
        yield opened


def lines(rows):
    return "\n".join(map(json.dumps, rows)).encode()


def scan(lake, *columns, table="t", **options):
    return pa.table(lake.scan(table, columns=columns or None, **options)).to_pydict()


def stored(lake):
    return [pq.ParquetFile(part["path"]).read() for part in lake.parts("t")["parts"]]


def write(lake, how, rows, **options):
    names = list({name: None for row in rows for name in row})
    flat = {name: [row.get(name) for row in rows] for name in names}
    flat["props"] = [json.dumps(value) for value in flat["props"]]
    if how == "json":
        lake.ingest("t", lines(rows), **options)
    elif how == "csv":
        cells = [
            ["" if v is None else '"' + str(v).replace('"', '""') + '"' for v in vs] for vs in flat.values()
        ]
        text = "\n".join(map(",".join, [names, *zip(*cells, strict=True)]))
        lake.ingest("t", text.encode(), format="csv", **options)
    else:
        (lake.commit if how == "commit" else lake.ingest)("t", pa.table(flat), **options)


WAYS = ["json", "csv", "arrow", "commit"]


@pytest.mark.parametrize("how", WAYS)
def test_every_way_of_writing_computes(lake, how):
    lake.create_table("t", COLUMNS, packing_key="org")
    write(lake, how, GIVEN)
    assert scan(lake, *COMPUTED) == COMPUTED
    assert pa.table(lake.lookup(1, table="t")).select(list(COMPUTED)).to_pydict() == COMPUTED
    (part,) = stored(lake)
    assert "shout" not in part.column_names
    assert (part["host"].to_pylist(), part["plan"].to_pylist()) == (COMPUTED["host"], COMPUTED["plan"])
    for name in ("host", "SHOUT"):
        with pytest.raises(needle.NeedleError, match=f'(?i)column "{name}" is computed'):
            write(lake, how, [{**GIVEN[0], name: "x"}])
    if how != "commit":
        write(lake, how, [{**GIVEN[0], "org": 2, "host": "x"}], ignore_unknown=True)
        assert scan(lake, "host", namespace=2) == {"host": ["a.example"]}


KEYED = {
    "org": "int64 materialized json_extract(props, '$.org')",
    "raw": "utf8 alias json_extract_string(props, '$.user')",
    "user": "utf8 default lower(raw)",
    "at": "timestamp_ms materialized CAST(json_extract_string(props, '$.at') AS TIMESTAMPTZ)",
    "rank": "int32 materialized -n",
    "n": "int32",
    "props": "json",
}


def keyed(org, user, day, n):
    return {"n": n, "props": {"org": org, "user": user, "at": f"2024-01-0{day}T00:30:00+01:00"}}


@pytest.mark.parametrize("how", WAYS)
def test_keys_time_and_order_may_be_computed(lake, how):
    keys = {"packing_key": "org", "lookup_key": "user", "time_column": "at", "sort_key": "rank"}
    lake.create_table("t", KEYED, **keys, tenant_scoped=True)
    write(lake, how, [keyed(7, "Ann", 2, 1), keyed(8, "Ann", 2, 2), keyed(7, "ANN", 3, 3)])
    write(lake, how, [keyed(7, "ann", 2, 4), keyed(7, "Bo", 2, 5)])
    lake.compact(final=True)
    assert len(stored(lake)) == 2
    assert [row["n"] for row in lake.lookup("ann", table="t", namespace=7).to_pylist()] == [4, 1, 3]
    assert scan(lake, "raw", since="2024-01-02") == {"raw": ["ANN"]}

    with pytest.raises(
        needle.NeedleError, match=r'(line|row) [23]: column "org" is a key, and its expression gives null'
    ):
        write(lake, how, [keyed(7, "Ann", 2, 6), keyed(None, "Ann", 2, 7)])
    if how != "commit":
        write(lake, how, [keyed(8, "Cy", 2, 8)], namespace=8)
        with pytest.raises(needle.NeedleError, match='only rows of "8" may be written'):
            write(lake, how, [keyed(7, "Cy", 2, 9)], namespace=8)
        lake.alter_table("t", max_event_age="1d")
        with pytest.raises(needle.NeedleError, match='column "at": .* outside the table\'s time window'):
            write(lake, how, [keyed(7, "Cy", 2, 9)])
    lake.erase("t", namespace=7, key="ann")
    assert sorted(scan(lake, "n", namespace=7)["n"]) == [5]


ADDED = {
    "twice": ("int32", "TRY(n * 2)", "TRY(n * 2)"),
    "size": ("int64", "TRY(json_extract(body, '$.size'))::BIGINT", "try(json_extract(body, '$.size'))"),
    "label": ("utf8", "concat(org, ':', twice, ':', size)", "concat(org, ':', twice, ':', size)"),
    "late": ("bool", "timestamp >= '1970-01-02' OR size > 5", "timestamp >= '1970-01-02' OR size > 5"),
}


@pytest.mark.parametrize("seed", range(4))
def test_answers_never_depend_on_compaction(managed, seed):
    rng, lake, batches = random.Random(seed), managed, []
    lake.create_table("t", "id:int64,org:int64,n:int32,timestamp:timestamp_ms,body:utf8", packing_key="org")
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute("SET TimeZone = 'UTC'")

    def check(added):
        db.register("given", pa.concat_tables(batches))
        query = "given"
        for name in added:
            query = f"(SELECT *, {ADDED[name][1]} AS {name} FROM {query})"
        columns = ["id", *rng.sample(added, rng.randint(1, len(added)))]
        org = rng.randrange(5)
        for found, where in [
            (lake.scan("t", columns=columns), "true"),
            (lake.lookup(org, table="t", columns=columns, order="desc"), f"org = {org}"),
            (
                lake.scan("t", columns=columns, since="1970-01-01T12:00:00Z"),
                "timestamp >= '1970-01-01 12:00'",
            ),
        ]:
            wanted = db.execute(
                f"SELECT {', '.join(columns)} FROM {query} WHERE {where} ORDER BY id"
            ).fetchall()
            assert sorted(zip(*pa.table(found).to_pydict().values(), strict=True)) == wanted

    for step, (name, (kind, _, text)) in enumerate(ADDED.items()):
        ids = range(step * 700, step * 700 + 700)
        batch = {
            "id": ids,
            "org": [rng.randrange(5) for _ in ids],
            "n": pa.array([rng.choice([None, 2**31 - 1, rng.randrange(99)]) for _ in ids], pa.int32()),
            "timestamp": pa.array([rng.randrange(2 * 86_400_000) for _ in ids], pa.timestamp("ms", "UTC")),
            "body": [rng.choice(["{broken", None, f'{{"size": {rng.randrange(9)}}}']) for _ in ids],
        }
        batches.append(pa.table(batch))
        lake.commit("t", batches[-1])
        lake.alter_table(
            "t", add_columns=f"{name}:{kind} {rng.choice(['default', 'materialized', 'alias'])} {text}"
        )
        check(list(ADDED)[: step + 1])
        if rng.random() < 0.3:
            lake.compact(final=True)

    lake.erase("t", namespace=0)
    batches = [batch.filter(pa.array([org != 0 for org in batch["org"].to_pylist()])) for batch in batches]
    check(list(ADDED))
    lake.compact(final=True)
    check(list(ADDED))
    kept = [column["name"] for column in lake.describe("t")["columns"] if "alias" not in column]
    assert pa.concat_tables(stored(lake)).select(kept).to_pydict() == scan(lake, *kept)


def test_only_the_inputs_are_read(lake):
    rng = random.Random(0)
    lake.create_table("t", "org:int64,small:int32,big:utf8", packing_key="org")
    lake.commit(
        "t",
        pa.table(
            {"org": [1] * 500, "small": [3] * 500, "big": [rng.randbytes(99).hex() for _ in range(500)]}
        ),
    )
    lake.alter_table("t", add_columns="a:int32 alias small + 1, m:int64 materialized length(big) * 0")

    def cost(*columns):
        with lake.scan_query("t", columns=columns) as query:
            return query.explain()["estimated_bytes"]

    assert cost("a") == cost("small") == cost("a", "small") < cost("big") / 20
    assert cost("m") == cost("big")
    lake.compact(final=True)
    assert cost("m") < cost("big") / 20


def test_an_alias_over_a_hidden_column(lake):
    lake.create_table("t", COLUMNS, packing_key="org")
    write(lake, "json", GIVEN)
    lake.alter_table("t", add_columns="size:int64 materialized length(props)")
    lake.give_table(1, "mine", "t", columns={"host": "n", "loud": "shout", "size": "size"})
    mine = {"table": "mine", "namespace": 1}
    assert scan(lake, **mine) == {"host": [1, 2, 3], "loud": COMPUTED["shout"], "size": [21, 26, 2]}
    with pytest.raises(needle.NeedleError, match='no column "props"') as error:
        scan(lake, "props", **mine)
    assert "plan" not in str(error.value)
    lake.ingest("mine", pa.table({"host": [0]}), namespace=1)
    assert scan(lake, "n", "plan")["plan"].count("free, for now") == 2


@pytest.mark.parametrize("kind", ["default", "materialized", "alias"])
def test_sql_sees_them(lake, kind):
    lake.create_table("t", "org:int64,n:int32", packing_key="org", tenant_scoped=True)
    lake.commit("t", pa.table({"org": [1, 1, 2], "n": [1, 2, 4]}))
    lake.alter_table("t", add_columns=f"c:int32 {kind} n * 10")
    for _ in range(2):
        for namespace, top in [(1, 20), (..., 40)]:
            rows = lake.sql("SELECT max(c) AS top FROM t", namespace=namespace)
            assert rows.to_pylist() == [{"top": top}]
        lake.compact(final=True)


def test_structs_and_lists(lake):
    columns = """org:int64, geo:struct<city:utf8,at:struct<x:int32>>, tags:list<utf8>,
        copy:list<utf8> alias tags, more:list<utf8> default tags,
        text:utf8 materialized concat(geo.City, geo.at.x, length(tags), geo IS NULL)"""
    lake.create_table("t", columns, packing_key="org")
    rows = [{"org": 1, "geo": {"city": "Oslo", "at": {"x": 5}}, "tags": ["a", "b"]}, {"org": 2, "more": []}]
    lake.ingest("t", lines(rows))
    assert scan(lake, "text", "copy", "more") == {
        "text": ["Oslo52false", "true"], "copy": [["a", "b"], None], "more": [["a", "b"], []],
    }  # fmt: skip


def test_expressions_follow_renames_and_hold_their_inputs(lake):
    lake.create_table(
        "t", "org:int64,a:int32,b:int32,c:utf8 alias concat(A - \"b\", 'a') -- a", packing_key="org"
    )
    lake.commit("t", pa.table({"org": [1], "a": [5], "b": [2]}))
    described = lake.alter_table("t", rename_columns={"a": 'the "end"', "b": "a"}, add_columns="b:int32")
    assert described["columns"][3]["alias"] == 'concat("the ""end""" - "a", \'a\') -- a'
    assert scan(lake, "c") == {"c": ["3a"]}
    for again in ("", "a:int32"):
        with pytest.raises(
            needle.NeedleError, match='drop column "c" too, or first: .* reads the column "a"'
        ):
            lake.alter_table("t", drop_columns=["a"], add_columns=again)
    lake.alter_table("t", drop_columns=["a", "c"], add_columns="c:int32 materialized 9")
    assert scan(lake, "c") == {"c": [9]}


def test_widening_gives_the_same_before_and_after_compaction(lake):
    columns = """org:int64, n:int32, via:int64 alias TRY(n * 2), m:int64 materialized via + 1, big:int64,
        own:int32 materialized TRY(big), zero:int32 default 0, f:float32, d:float64 default f / 3"""
    lake.create_table("t", columns, packing_key="org")
    lake.commit("t", pa.table({"org": [1], "n": [2**30], "big": [2**40]}))
    assert scan(lake, "m", "own") == {"m": [None], "own": [None]}
    lake.alter_table("t", widen_columns={"n": "int64", "own": "int64", "zero": "int64"})
    for _ in range(2):
        assert scan(lake, "m", "own", "zero") == {"m": [2**31 + 1], "own": [2**40], "zero": [0]}
        lake.compact(final=True)
    lake.alter_table("t", add_columns="a:int32 alias big, b:int64 alias a, s:int64 materialized b")
    for name, wider, reader in [
        ("f", "float64", 'default column "d"'),
        ("a", "int64", 'materialized column "s"'),
    ]:
        with pytest.raises(needle.NeedleError, match=f'column "{name}" cannot widen, .* {reader}'):
            lake.alter_table("t", widen_columns={name: wider})


def test_text_that_grows_without_bound_fails(lake):
    lake.create_table(
        "t",
        {"org": "int64", "s": "utf8", "n": f"int64 materialized TRY(length(concat(s{',s' * 2999})))"},
        packing_key="org",
    )
    lake.commit("t", pa.table({"org": range(4), "s": ["a", "b" * 100_000, "c" * 3000, None]}))
    assert scan(lake, "n") == {"n": [3000, None, 9_000_000, 0]}
    lake.alter_table("t", add_columns=f"m:utf8 materialized concat(s{',s' * 2999})")
    with pytest.raises(needle.NeedleError, match='row 2: column "m" cannot be computed: its text grows'):
        lake.commit("t", pa.table({"org": [1, 2], "s": ["a", "b" * 100_000]}))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("timestamp_us default now()", "the function now() is not deterministic"),
        ("float64 alias RANDOM()", "the function RANDOM() is not deterministic"),
        ("int64 alias sum(n)", "the function sum() is unknown"),
        ("date default current_date", "current_date is no column, and as a function it is not deterministic"),
        ("int64 alias nope", 'no column "nope"'),
        ("int64 alias c + 1", 'form a cycle: "c" -> "c"'),
        ("int64 default d, d:int64 alias e, e:int64 materialized c", '"c" -> "d" -> "e" -> "c"'),
        ("int64 alias lower(s)", 'column "c": utf8 cannot be used as int64 without a CAST'),
        ("int64 alias n + s", "+ cannot take int32 and utf8"),
        ("utf8 alias lower(n)", "lower cannot take int32"),
        ("utf8 alias substr(s)", "substr takes at least 2 arguments, not 1"),
        ("bool alias n = s", "cannot take int32 and utf8 together"),
        ("bool alias n = 'many'", "'many' cannot be cast to int32"),
        ("int32 default 3000000000", "3000000000 cannot be cast to int32"),
        ("bool alias n AND true", "AND cannot take int32"),
        ("int32 alias CASE WHEN n > 0 THEN n ELSE s END", "CASE cannot take"),
        ("date alias n::DATE", "int32 cannot be cast to date"),
        ("int32 alias n::HUGE", 'not "HUGE"'),
        ("date alias date_trunc('fortnight', DATE '2024-01-01')", "cannot truncate to fortnight"),
        ("json alias json_extract(s, '$.a[*]')", "is not a JSON path to one value"),
        ("json alias json_extract(s, s)", "must be a literal"),
        ("utf8 alias s->>s", "must be a literal"),
        ("int32 alias", "expected a value, but the expression ends"),
        ("int32 alias (n", "expected ), but the expression ends"),
        ("int32 alias n; DROP TABLE t", 'expected an operator at byte 2, not ";"'),
        ("int32 alias (SELECT 1)", 'not "SELECT"'),
        ("utf8 alias 'open", "is never closed"),
        ("int32 alias " + "(" * 9999 + "n" + ")" * 9999, "limit of 200 levels"),
        ("int32 alias " + "- " * 9999 + "n", "limit of 200 levels"),
        ("int32 alias n" + "+n" * 9999, "limit of 200 levels"),
        ("bool alias " + "(" * 40 + "true" + " BETWEEN false AND true)" * 40, "limit of 100000 operations"),
        ("utf8 alias '" + "x" * 65536 + "'", "limit of 65536 bytes"),
        ([{"name": "c", "type": "int32", "alias": "n", "default": "n"}], "cannot be both default and alias"),
        ([{"name": "c", "type": "float64", "default": 0.5}], "must be an expression as text"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_declarations(lake, column, message):
    before = lake.create_table("t", "n:int32,s:utf8", packing_key="n")
    with pytest.raises(needle.NeedleError, match=re.escape(message)):
        lake.alter_table("t", add_columns=f"c:{column}" if isinstance(column, str) else column)
    assert lake.describe("t") == before


def test_an_alias_is_no_key(lake):
    with pytest.raises(needle.NeedleError, match='packing_key must be a stored scalar, and "k" is not'):
        lake.create_table("t", "n:int32,k:int32 alias n", packing_key="k")


def test_a_description_is_a_spec(lake):
    spec = lake.create_table("t", COLUMNS, packing_key="org")
    assert spec["columns"][0] == {"name": "shout", "type": "utf8", "alias": "upper(host) || '!'", "id": 1}
    assert lake.create_table(**{**spec, "name": "u"})["columns"] == spec["columns"]
    assert lake.create_table("t", COLUMNS, packing_key="org", if_missing=True)["differs"] == []
    other = COLUMNS.replace("'!'", "'?'")
    assert lake.create_table("t", other, packing_key="org", if_missing=True)["differs"] == ["columns"]


def test_the_command_line(cli, lake, tmp_path):
    at = ("--lake", tmp_path / "lake")
    cli("table", "create", "t", *at, "--columns", COLUMNS, "--packing-key", "org")
    cli("ingest", "t", "-", *at, input=lines(GIVEN))
    cli("table", "alter", "t", *at, "--add-column", "day:date alias date_trunc('day', timestamp)")
    rows = cli.json("query", 1, *at, "--table", "t", "--columns", "day,shout")["rows"]
    assert rows == [{"day": "1970-01-01", "shout": shout} for shout in COMPUTED["shout"]]
    assert scan(lake, "day")["day"][0] == dt.date(1970, 1, 1)
    assert "upper(host)" in cli("table", "show", "t", *at).stdout
    assert "now()" in cli.fails("table", "alter", "t", *at, "--add-column", "at:timestamp_ms default now()")


def test_the_daemon_declares_them(lake, tmp_path):
    (tmp_path / "needled.toml").write_text(f"""
        lake = "{tmp_path / "lake"}"
        [tables.t]
        packing_key = "org"
        columns = [
            {{ name = "org", type = "int64" }},
            {{ name = "n", type = "int32", default = 4 }},
            {{ name = "odd", type = "bool", alias = "n % 2 = 1" }},
        ]""")
    with Daemon("--config", tmp_path / "needled.toml") as daemon:
        lake.ingest("t", lines([{"org": 1}, {"org": 1, "n": 3}]))
        rows = daemon.query(key=1, table="t").json()["rows"]
    assert rows == [{"org": 1, "n": 4, "odd": False}, {"org": 1, "n": 3, "odd": True}]
