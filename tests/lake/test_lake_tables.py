"""Tables, their changes, namespaces and scopes, alike on both catalogs."""

import asyncio
import pickle
import random
import uuid
from datetime import date
from pathlib import Path

import pyarrow as pa
import pytest

import needle

DAY = 86_400_000


@pytest.fixture
def lake(managed):
    managed.create_table(
        "events", "org:int32,user:utf8,n:int32,secret:utf8", packing_key="org", lookup_key="user"
    )
    rows = {"org": [7, 7, 8], "user": ["ann", "bob", "ann"], "n": [1, 2, 3], "secret": list("xyz")}
    managed.commit("events", pa.table(rows))
    return managed


def test_every_kind_of_lookup_gives_the_same_rows(lake):
    where = {"table": "events", "namespace": 7}
    expected = [{"n": 2}]
    assert lake.lookup("bob", ["n"], **where).to_pylist() == expected
    assert lake.lookup("bob", ["n"], report=True, **where).report["as_of"]["seq"] == 2
    assert lake.lookup_many(["bob", "eve"], ["n"], **where).to_pylist() == expected
    assert lake.stream(["bob"], ["n"], **where).to_pylist() == expected
    assert asyncio.run(lake.lookup_async("bob", ["n"], **where)).to_pylist() == expected
    assert pickle.loads(pickle.dumps(lake)).lookup("bob", "n", **where).to_pylist() == expected
    assert len(lake.explain("bob", **where)["files"]) == 1
    assert pa.table(lake.scan("events", ["n"], namespace=7))["n"].to_pylist() == [1, 2]
    query, found = lake.scan_query("events", ["n"], namespace="8"), []
    while (step := query.decode()) is not needle.Step.END:
        if step is needle.Step.NEED_MORE:
            query.supply([Path(r.file.uri).read_bytes()[r.offset :][: r.size] for r in query.plan()])
        else:
            found += step.to_pylist()
    assert found == [{"n": 3}]


def test_columns_change_without_a_rewrite(lake, site):
    before, earlier = (
        site.objects(),
        lake.begin("events").add(pa.table({"org": [8], "user": ["ann"], "n": [4]})),
    )
    lake.alter_table(
        "events",
        drop_columns=["secret"],
        rename_columns={"user": "login"},
        widen_columns={"org": "int64", "n": "int64"},
        add_columns={"secret": "date"},
    )
    assert site.objects() == before
    earlier.publish()
    lake.commit(
        "events", pa.table({"org": [8], "login": ["ann"], "n": [2**40], "secret": [date(2024, 1, 1)]})
    )
    assert lake.lookup("ann", table="events", namespace=8).to_pydict() == {
        "org": [8, 8, 8],
        "login": ["ann"] * 3,
        "n": [3, 4, 2**40],
        "secret": [None, None, date(2024, 1, 1)],
    }
    for change in ({"drop_columns": ["org"]}, {"widen_columns": {"n": "int32"}}, {"packing_key": "n"}):
        with pytest.raises(needle.BadRequestError):
            lake.alter_table("events", **change)


def test_a_logical_table_follows_renames_and_gains_no_columns(lake):
    lake.give_table("7", "visits", "events", {"who": "user", "count": "n"})
    lake.give_table(8, "all", "events")
    lake.alter_table("events", rename_columns={"n": "m"}, drop_columns=["secret"], add_columns="secret:utf8")
    for spelling in (7, "7"):
        assert lake.lookup("ann", table="visits", namespace=spelling).to_pylist() == [
            {"who": "ann", "count": 1}
        ]
    assert lake.scan("all", namespace=8).column_names == ["org", "user", "n"]
    assert [c["source"] for c in lake.namespace_tables(7)[0]["columns"]] == ["user", "m"]
    with pytest.raises(needle.NotFoundError, match="visits"):
        lake.scan("visits", namespace=8)
    lake.revoke_table("7", "visits")
    lake.drop_table("events")
    assert lake.namespace_tables(7) == lake.namespace_tables(8) == []


def test_a_scope_sees_its_own_rows_of_what_it_was_given(lake):
    scope = needle.Scope(namespace=7)

    def refused(table, *columns, **options):
        with pytest.raises(needle.NeedleError) as failure:
            lake.lookup("ann", columns or None, table=table, scope=scope, **options)
        assert "secret" not in str(failure.value) or columns
        return failure.value.code

    assert refused("events") == refused("missing") == "forbidden"
    lake.give_table(7, "visits", "events", ["user", "n"])
    assert lake.scan("visits", scope=scope).to_pylist() == [{"user": "ann", "n": 1}, {"user": "bob", "n": 2}]
    assert (refused("visits", "secret"), refused("visits", namespace=8)) == ("bad_request", "forbidden")
    lake.revoke_table(7, "visits")
    assert refused("visits") == "forbidden"
    lake.alter_table("events", tenant_scoped=True)
    assert lake.scan("events", ["n"], scope=scope).to_pylist() == [{"n": 1}, {"n": 2}]
    assert lake.scan("events", ["n"], scope=needle.Scope(namespace=7, key="bob")).to_pylist() == [{"n": 2}]


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("utf8", ["", "a", "a\0", "a\0b", "é", "a||b"]),
        ("binary", [b"", b"\0", b"\0\0", b"\xff", b"\x01\0"]),
        ("int64", [-(2**63), -1, 0, 255, 256, 2**63 - 1]),
        ("uuid", [uuid.UUID(int=0), uuid.UUID(int=256), uuid.UUID(int=2**128 - 1)]),
        ("date", [date(1, 1, 1), date(1970, 1, 1), date(9999, 12, 31)]),
        ("float64", [-1.5, 0.0, 2.5]),
        ("bool", [False, True]),
    ],
)
def test_lookups_agree_with_a_model(managed, kind, keys):
    rng, model = random.Random(kind), []
    columns = {"a": kind, "b": kind, "timestamp": "int64", "n": "int32"}
    managed.create_table("t", columns, packing_key="a", lookup_key="b")
    for _ in range(2):
        times = [None, -1, 0, DAY]
        batch = [
            {
                "a": rng.choice(keys),
                "b": rng.choice(keys),
                "timestamp": rng.choice(times),
                "n": len(model) + i,
            }
            for i in range(20)
        ]
        model += batch
        as_text = [{k: str(v) if isinstance(v, uuid.UUID) else v for k, v in row.items()} for row in batch]
        managed.commit("t", pa.Table.from_pylist(as_text))

    def same(rows, wanted):
        return sorted(rows.to_pylist(), key=lambda row: row["n"]) == wanted

    for a in keys:
        own = [row for row in model if row["a"] == a]
        assert same(managed.scan("t", namespace=a), own)
        assert same(managed.scan("t", namespace=a, since=0, until=0), [r for r in own if r["timestamp"] == 0])
        for b in keys:
            assert same(managed.lookup(b, table="t", namespace=a), [row for row in own if row["b"] == b])
