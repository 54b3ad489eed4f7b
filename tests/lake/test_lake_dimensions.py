"""The dimensions of managed tables, in parts that have their postings and in parts that are older."""

import functools
import json

import pyarrow as pa
import pytest

import needle
from support.people import COLUMNS, DEFINITIONS, check_dimensions, numbers, people


@pytest.fixture
def lake(tmp_path):
    needle.init_lake(tmp_path / "lake")
    with needle.open_lake(tmp_path / "lake") as opened:
        yield opened


def create(lake, columns=COLUMNS, **spec):
    return lake.create_table("t", columns, packing_key="org", tenant_scoped=True, **spec)


def find(lake, key, dimension, table="t", **options):
    return numbers(lake.lookup(key, ["n"], table=table, dimension=dimension, **options))


@pytest.mark.parametrize(("seed", "lookup_key"), [(0, "login"), (1, "org")])
def test_dimensions_agree_with_duckdb(lake, seed, lookup_key):
    old, new = people(seed, 0, 150), people(seed + 50, 150, 150)
    table = pa.concat_tables([old, new])
    create(lake, lookup_key=lookup_key, dimensions=DEFINITIONS[:2])
    lake.ingest("t", old)
    lake.alter_table("t", add_dimensions=DEFINITIONS[2:])
    lake.ingest("t", new)
    lake.erase("t", namespace=3)
    look_up = functools.partial(lake.lookup_many, table="t")
    for _ in range(2):
        check_dimensions(look_up, table, "org <> 3")
        check_dimensions(functools.partial(look_up, scope=needle.Scope(namespace=2)), table, "org = 2")
        if lookup_key == "login":
            scope = needle.Scope(namespace=1, key="a")
            check_dimensions(functools.partial(look_up, scope=scope), table, "org = 1 AND login = 'a'")
        lake.compact("t")
    assert lake.verify(deep=True)["ok"]


def test_compaction_gives_an_old_part_its_postings(lake):
    create(lake, "org:int64,n:int64,s:utf8")
    lake.ingest("t", pa.table({"org": [1, 1], "n": [0, 1], "s": ["a", "b"]}))
    lake.alter_table("t", add_dimensions=["s"])

    def requests():
        return lake.lookup("absent", table="t", dimension="s", report=True).report["totals"]["bytes_ranged"]

    assert requests() > 0
    lake.compact("t")
    parts = lake.parts("t")["parts"]
    lake.compact("t")
    assert requests() == 0 and lake.parts("t")["parts"] == parts
    assert find(lake, "b", "s") == [1]


def test_dimensions_follow_changes_of_columns(lake):
    columns = "org:int64,n:int64,a:int32,s:utf8,m:int64 materialized TRY(a * 1000000)"
    create(lake, columns, dimensions=["s", "TRY(a * 1000000) AS big", "m", "upper(s) || a AS joined"])
    lake.ingest("t", pa.table({"org": [1, 1], "n": [0, 1], "a": [1, 5000], "s": ["x", "y"]}))
    assert find(lake, 1_000_000, "big") == [0]
    lake.alter_table("t", rename_columns={"s": "two words"}, widen_columns={"a": "int64"})
    assert find(lake, "y", "two words") == find(lake, "Y5000", "joined") == [1]
    assert find(lake, 5_000_000_000, "big") == find(lake, 5_000_000_000, "m") == [1]
    with pytest.raises(needle.BadRequestError, match='drop dimension "joined" too'):
        lake.alter_table("t", drop_columns=["two words"], drop_dimensions=["two words"])
    spec = lake.alter_table("t", drop_columns=["two words"], drop_dimensions=["two words", "joined"])
    assert [(item["column"], item["type"]) for item in spec["dimensions"]] == [
        ("big", "int64"),
        ("m", "int64"),
    ]
    lake.alter_table("t", add_columns="s:utf8 default 'new'", add_dimensions=["s"])
    assert (find(lake, "x", "s"), find(lake, "new", "s")) == ([], [0, 1])
    assert lake.create_table(**{**lake.describe("t"), "name": "copy"})["dimensions"][0]["column"] == "big"


def test_a_hidden_column_cannot_be_probed(lake):
    create(
        lake, "org:int64,n:int64,s:utf8,secret:utf8", dimensions=["s", "secret:sorted", "s || secret AS both"]
    )
    lake.ingest("t", pa.table({"org": [1, 2], "n": [0, 1], "s": ["a", "a"], "secret": ["x", "x"]}))
    lake.give_table(1, "mine", "t", {"n": "n", "shown": "s"})
    scope = needle.Scope(namespace=1)
    assert find(lake, "a", "shown", "mine", scope=scope) == [0]
    for name in ("secret", "both", "s", "unknown"):
        with pytest.raises(needle.BadRequestError, match=f'no dimension "{name}"; it has shown$'):
            find(lake, "x", name, "mine", scope=scope, prefix=True)


def test_a_value_too_long_to_index_is_still_found(lake):
    create(lake, "org:int64,n:int64,s:utf8", dimensions=["s:sorted"])
    lake.ingest("t", pa.table({"org": [1, 1], "n": [0, 1], "s": ["a" * (2**20 + 1), "ab"]}))
    assert find(lake, "a", "s", prefix=True) == [0, 1]


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ("nope", 'no column "nope"'),
        ("random() AS r", "not deterministic"),
        ("big", "is an alias"),
        ("s", "already"),
    ],
)
def test_a_bad_dimension_changes_nothing(lake, definition, message):
    spec = create(lake, "org:int64,s:utf8,big:utf8 alias upper(s)", dimensions=["s"])
    with pytest.raises(needle.BadRequestError, match=message):
        lake.alter_table("t", add_dimensions=[definition])
    assert lake.describe("t") == spec


def test_the_cli_declares_and_drops_dimensions(cli, tmp_path):
    run = functools.partial(cli, env={"NEEDLE_LAKE": tmp_path / "lake"})
    run("init")
    run("table", "create", "t", "--columns", "org:int64,s:utf8", "--packing-key", "org", "--dimension", "s")
    run("ingest", "t", "-", input='{"org": 1, "s": "Ab"}\n{"org": 2, "s": "ab"}\n')
    run("table", "alter", "t", "--add-dimension", "lower(s) AS l:sorted", "--drop-dimension", "s")
    ask = ["query", "a", "--table", "t", "--prefix", "--format", "jsonl", "--dimension"]
    assert json.loads(run(*ask, "l", "--namespace", "1").stdout) == {"org": 1, "s": "Ab"}
    assert 'no dimension "s"' in run(*ask, "s", status=1).stderr
