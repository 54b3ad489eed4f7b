"""Reading a view like any table, and the values of its aggregates."""

import datetime as dt
import decimal
import fractions
import math
import random
import struct

import pyarrow as pa
import pytest

import needle
from support.upkeep import NOW
from support.views import (
    VIEWS,
    afresh,
    aggregate,
    as_table,
    create_source,
    create_views,
    draw_rows,
    plain,
    read,
)


@pytest.fixture
def lake(tmp_path):
    needle.init_lake(tmp_path / "lake")
    with needle.open_lake(tmp_path / "lake") as lake:
        yield lake


@pytest.fixture
def rows(lake):
    """Half are materialized."""
    create_source(lake)
    create_views(lake)
    rows = draw_rows(random.Random(1), 400, days=(0, 1, 2, 3, None))
    lake.commit("events", as_table(rows[:200]))
    lake.materialize()
    lake.commit("events", as_table(rows[200:]))
    return rows


def test_lookups_by_the_sources_key_or_by_namespace(lake, rows):
    for name in ("people", "buys"):
        found = lake.lookup_many(["cy", "nobody", "ann"], table=name, namespace="b")
        expected = [row for row in afresh(VIEWS[name], rows) if row[0] == "b" and row[1] != "bob"]
        assert plain(pa.table(found)) == expected
    found = pa.table(lake.lookup_many(["d", "x", "a"], table="whole"))
    assert found["org"].to_pylist() == ["d", "a"]
    assert plain(found) == [row for row in afresh(VIEWS["whole"], rows) if row[0] in "ad"]
    assert lake.lookup_many([], table="whole").num_rows == 0


@pytest.mark.parametrize(
    ("view", "time", "column"), [("daily", "day", "revenue"), ("buys", "timestamp", "twice")]
)
def test_columns_bounds_order_and_limits(lake, rows, view, time, column):
    assert lake.describe(view)["time_column"] == time
    everything = pa.table(lake.scan(view, namespace="a")).to_pylist()
    since, until = NOW - dt.timedelta(days=2), NOW - dt.timedelta(milliseconds=1)
    within = [row for row in everything if row[time] and since <= row[time] <= until]
    assert 0 < len(within) < len(everything)

    def scan(columns=None, **options):
        return pa.table(lake.scan(view, columns, namespace="a", **options)).to_pylist()

    assert scan([column], since=since, until=until) == [{column: row[column]} for row in within]
    assert scan(offset=2, limit=3) == everything[2:5]
    newest = sorted(within, key=lambda row: row[time], reverse=True)
    assert scan(since=since, until=until, order="desc", offset=1, limit=4) == newest[1:5]


def test_the_command_line_prints_final_values(cli, tmp_path, rows):
    where = ["--lake", tmp_path / "lake", "--table", "daily"]
    reply = cli.json("query", "a", "b", *where, "--limit", 2)
    assert [(len(result["rows"]), result["truncated"]) for result in reply["results"]] == [(2, True)] * 2
    assert reply["results"][0]["totals"]["bytes_ranged"] > 0
    assert "no ranges to explain" in cli.fails("explain", "a", *where)
    assert "no covering values" in cli.fails("query", "a", *where, "--covering-only")


def test_scopes(lake, rows):
    def refused(view, **scope):
        with pytest.raises(needle.NeedleError) as failure:
            read(lake, view, scope=needle.Scope(**scope))
        return failure.value.code == "forbidden"

    tenant = needle.Scope(namespace="a")
    assert read(lake, "daily", scope=tenant) == read(lake, "daily", namespace="a")
    assert {row[:2] for row in read(lake, "people", scope=needle.Scope(namespace="a", key="ann"))} == {
        ("a", "ann")
    }
    assert refused("daily", namespace="a", tables=["events"])
    # A user who is called as a tenant is gets nothing of that tenant's totals.
    assert refused("whole", namespace="a", key="a") and refused("whole", key="a")

    lake.alter_table("daily", tenant_scoped=False)
    assert refused("daily", namespace="a")
    lake.give_table("a", "mine", "daily", ["events"])
    assert {table["name"] for table in lake.namespace_tables("a")} == {"events", "mine", *VIEWS} - {"daily"}
    assert read(lake, "mine", scope=tenant) == sorted((row[3],) for row in read(lake, "daily", namespace="a"))


def test_sql_sees_a_view_at_the_commit_of_its_source(lake, rows):
    lake.erase("events", namespace="a", key="ann")
    both = "SELECT (SELECT count(*) FROM events) AS a, CAST(sum(events) AS BIGINT) AS b FROM daily"
    for tenant in ("a", "b", None):
        whose = {} if tenant is None else {"namespace": tenant}
        count = sum(
            tenant in (None, row["org"]) and (row["org"], row["user"]) != ("a", "ann") for row in rows
        )
        assert lake.sql(both, **whose).to_pylist() == [{"a": count, "b": count}]
    listing = "SELECT table_name FROM information_schema.tables ORDER BY 1"
    seen = lake.sql(listing, scope=needle.Scope(namespace="a", key="bob")).to_pylist()
    assert [row["table_name"] for row in seen] == ["buys", "events", "people"]


def test_a_view_of_computed_columns(lake):
    lake.create_table("t", "org:int32,n:int32", packing_key="org")
    lake.commit("t", pa.table({"org": [1, 1], "n": [1, 2]}))
    computed = [
        {"name": "odd", "type": "bool", "alias": "n % 2 = 1"},
        {"name": "tens", "type": "int64", "materialized": "n * 10"},
    ]
    lake.alter_table("t", add_columns=computed)
    lake.create_table("v", source="t", group_by=["odd"], aggregates=[aggregate("s", "sum", "tens")])
    lake.materialize()
    lake.commit("t", pa.table({"org": [1], "n": [3]}))
    assert read(lake, "v") == [(1, False, 20), (1, True, 40)]
    lake.compact(final=True)
    assert read(lake, "v") == [(1, False, 20), (1, True, 40)]
    with pytest.raises(needle.NeedleError, match='column "n"'):
        lake.alter_table("t", widen_columns={"n": "int64"})


def totals_of(lake, kind, batches):
    """sum and avg of some batches: once computed on read, and once from folded results."""
    lake.create_table("t", {"org": "int32", "v": kind}, packing_key="org")
    lake.create_table("v", source="t", aggregates=[aggregate("s", "sum", "v"), aggregate("a", "avg", "v")])
    for number, batch in enumerate(batches):
        lake.commit("t", pa.table({"org": [org for org, _ in batch], "v": [v for _, v in batch]}))
        if number < len(batches) - 1:
            lake.materialize()
    yield
    lake.materialize()
    lake.compact(final=True)
    yield


def test_sums_of_floats_are_rounded_once(lake):
    rng = random.Random(5)

    def draw(org):
        if org % 3 == 0:  # any finite size, subnormals too
            bits = rng.getrandbits(52) | rng.choice([0, rng.randrange(2000)]) << 52 | rng.getrandbits(1) << 63
            return struct.unpack("d", struct.pack("Q", bits))[0]
        return rng.choice([0.1, -0.1, 1e16, -1e16, 2.0**-60, 5e-324]) if org % 3 == 1 else rng.uniform(-1, 1)

    batches = [[(org, draw(org)) for org in range(300) for _ in range(3)] for _ in range(3)]
    for _ in totals_of(lake, "float64", batches):
        for row in pa.table(lake.scan("v")).to_pylist():
            values = [v for batch in batches for org, v in batch[row["org"] * 3 :][:3]]
            assert row["s"] == math.fsum(values)
            exact = sum(map(fractions.Fraction, values)) / len(values)
            assert abs(row["a"] - float(exact)) <= math.ulp(row["a"])


@pytest.mark.parametrize("kind", ["float32", "float64"])
def test_no_order_of_rows_picks_a_groups_zero(lake, kind):
    lake.create_table("t", f"org:int64,user:int64,x:{kind}", packing_key="org", lookup_key="user")
    extremes = [aggregate("least", "min", "x"), aggregate("most", "max", "x")]
    lake.create_table("v", source="t", group_by=["x"], aggregates=extremes)
    for user, x in [(2, 0.0), (1, -0.0)]:
        lake.commit("t", pa.table({"org": [1], "user": [user], "x": [x]}))
    for step in (lake.ping, lambda: lake.compact(final=True), lake.materialize):
        step()
        assert str(read(lake, "v")) == "[(1, 0.0, 0.0, 0.0)]"


def test_infinities_and_nan(lake):
    first = [(0, math.inf), (1, math.inf), (2, math.nan), (3, -math.inf), (4, None), (5, 1e308), (5, 1e308)]
    second = [(0, 1.0), (1, -math.inf), (2, 1.0), (3, 1.0), (4, None), (5, -1e308)]
    for _ in totals_of(lake, "float64", [first, second]):
        assert str(pa.table(lake.scan("v"))["s"].to_pylist()) == "[inf, nan, nan, -inf, None, 1e+308]"


@pytest.mark.parametrize(
    ("kind", "most"),
    [("int64", 2**63 - 1), ("decimal(38,0)", decimal.Decimal(10**38 - 1)), ("float64", 1.7e308)],
)
def test_only_a_final_sum_can_be_too_large_and_that_is_an_error(lake, kind, most):
    least = most.copy_negate() if isinstance(most, decimal.Decimal) else -most
    batches = [[(1, most)] * 4 + [(2, most)], [(1, least)] * 3 + [(2, most)]]
    for _ in totals_of(lake, kind, batches):
        assert lake.lookup(1, ["s"], table="v").to_pylist() == [{"s": most}]
        assert lake.lookup(2, ["a"], table="v").to_pylist() == [{"a": float(most)}]
        with pytest.raises(needle.NeedleError, match='a sum in column "s" is too large'):
            lake.lookup(2, table="v", scope=needle.Scope(key=2))


def test_every_type_as_a_key_an_extreme_and_a_column(lake):
    samples = {
        "bool": [False, True],
        "int32": [-1, 2],
        "float32": [-0.5, 1.5],
        "decimal(9,2)": [decimal.Decimal("-1.25"), decimal.Decimal("3.00")],
        "utf8": ["", "\0é"],
        "binary": [b"", b"\xff"],
        "date": [dt.date(1969, 1, 1), dt.date(2024, 1, 1)],
        "timestamp_us": [NOW, NOW + dt.timedelta(microseconds=1)],
    }
    names = {f'c "{number}"': kind for number, kind in enumerate(samples)}
    lake.create_table("t", {"org": "int64", **names, "tags": "list<struct<a:utf8>>"}, packing_key="org")
    quoted = ['"' + name.replace('"', '""') + '"' for name in names]
    extremes = [aggregate(f"{f}{n}", f, text) for f in ("min", "max") for n, text in enumerate(quoted)]
    lake.create_table("keys", source="t", group_by=list(names), time_column=None)
    lake.create_table("extremes", source="t", aggregates=extremes)
    lake.create_table("copies", source="t", columns=["tags", "org"])
    for order in ([1, None], [0, 1, None]):
        columns = {
            name: [None if n is None else samples[kind][n] for n in order] for name, kind in names.items()
        }
        lake.materialize()
        lake.commit("t", pa.table({"org": [7] * len(order), **columns, "tags": [[{"a": "x"}]] * len(order)}))
    low, high = ([values[n] for values in samples.values()] for n in (0, 1))
    for _ in range(2):
        found = [list(row.values())[1:] for row in lake.lookup(7, table="keys").to_pylist()]
        assert found == [low, high, [None] * len(low)]
        assert list(lake.lookup(7, table="extremes").to_pylist()[0].values()) == [7, *low, *high]
        assert lake.lookup(7, table="copies").to_pylist() == [{"tags": [{"a": "x"}], "org": 7}] * 5
        lake.materialize()
        lake.compact(final=True)
