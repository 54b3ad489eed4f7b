"""Rows for which a view's expression, or a computed time, would silently give a wrong value."""

import json

import pyarrow as pa
import pytest

import needle

BIG = 2**62
TOTAL = {"name": "x", "function": "sum", "expression": "n * 2"}
VIEWS = {
    "v.x": {"aggregates": [TOTAL]},
    "v.g": {"group_by": [{"name": "g", "expression": "n::INT"}]},
    "v.c": {"columns": [{"name": "c", "expression": "n + n -- twice"}]},
    "v.filter": {"columns": ["n"], "filter": "n * 2 > 0"},
}


def view(target):
    return pa.table(target.lake.scan("v")).to_pylist()


@pytest.mark.parametrize("others", ["", ",d:int64 default 1,a:utf8 alias concat(n)"])
@pytest.mark.parametrize("name", VIEWS)
def test_such_a_row_is_bad_input(target, name, others):
    target.create("k:int64,n:int64" + others)
    target.lake.create_table("v", source="t", **VIEWS[name])
    rows = [{"k": 1, "n": 1}, {"k": 1, "n": BIG}]
    message = f'column "{name}" cannot be computed'
    assert f"line 2: {message}" in target.refuses("\n".join(map(json.dumps, rows)))
    assert f"line 3: {message}" in target.refuses(f"k,n\n1,1\n1,{BIG}")
    assert f"row 2: {message}" in target.refuses(pa.Table.from_pylist(rows))
    assert "a view of the table cannot be computed" in target.refuses(json.dumps(rows[1]), namespace=1)
    with pytest.raises(needle.BadRequestError, match=f"row 2: {message}"):
        target.lake.commit("t", pa.Table.from_pylist(rows))
    assert [row["n"] for row in target.load(f"k,n\n1,1\n1,{BIG}", bad_rows=True)] == [1]
    assert len(view(target)) == 1
    target.lake.drop_table("v")
    assert len(target.load(json.dumps(rows[1]))) == 2


@pytest.mark.parametrize(
    "spec",
    [{"aggregates": [TOTAL], "filter": "n < 9"}, {"aggregates": [{**TOTAL, "expression": "TRY(n * 2)"}]}],
)
def test_a_row_that_is_filtered_out_or_tried_loads(target, spec):
    target.create("k:int64,n:int64")
    target.lake.create_table("v", source="t", **spec)
    assert len(target.load(f"k,n\n1,1\n1,{BIG}")) == 2
    assert view(target) == [{"k": 1, "x": 2}]


def test_through_an_alias_and_a_rename(target):
    target.create("k:int64,timestamp:timestamp_ms,m:int64,n:int64 alias coalesce(m, 0)", max_event_ahead="1d")
    target.lake.create_table("v", source="t", aggregates=[TOTAL])
    target.lake.alter_table("t", rename_columns={"n": "odd name"})
    assert 'line 3: column "v.x" cannot' in target.refuses(f"k,m\n1,1\n1,{BIG}")
    target.load("k,m\n1,4")
    assert view(target) == [{"k": 1, "x": 8}]


@pytest.mark.parametrize("kind", ["default", "materialized"])
def test_a_computed_time_in_seconds_is_refused(target, kind):
    target.create(f"k:int64,n:int64,at:int64 {kind} n", time_column="at")
    for source in ("k,n\n1,1704067200", pa.table({"k": [1], "n": [1704067200]})):
        assert 'gives 1704067200, which looks like the unit "s"' in target.refuses(source)
    assert [row["at"] for row in target.load("k,n\n1,1704067200000")] == [1704067200000]
    if kind == "default":
        assert len(target.load("k,n,at\n1,1704067200,1704067200\n1,,", epoch_unit="ms")) == 3
