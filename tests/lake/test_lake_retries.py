"""An idempotency key, or a commit's id, may be used again only for the same rows."""

import json
import random
import time

import pyarrow as pa
import pytest

import needle

COLUMNS = "k:utf8,n:int32,x:float64,b:bool,s:utf8,l:list<utf8>,p:struct<a:int64,b:int64>"
FIRST = {"k": "a", "n": 1, "x": 0.5, "b": True, "s": "", "l": ["p", "q"], "p": {"a": 1, "b": None}}
SECOND = {**FIRST, "k": "b", "n": 2}


def lines(rows):
    return "\n".join(map(json.dumps, rows)).encode()


@pytest.fixture
def lake(managed):
    managed.create_table("t", COLUMNS, packing_key="k")
    return managed


@pytest.fixture(params=["ingest", "commit"])
def write(request, lake):
    schema = pa.schema(pa.table(lake.scan("t")).schema)
    if request.param == "ingest":
        return lambda rows: lake.ingest("t", lines(rows), idempotency_key="key")
    return lambda rows: lake.commit("t", pa.Table.from_pylist(rows, schema), id="key")


def test_any_difference_is_refused(lake, write, site):
    write([FIRST, SECOND])
    changes = [{"n": 3}, {"n": None}, {"x": 0.25}, {"b": False}, {"s": None}, {"l": ["q", "p"]}]
    changes += [{"l": ["pq"]}, {"l": []}, {"l": ["p", "q", None]}, {"p": {"a": None, "b": 1}}]
    others = [[{**FIRST, **change}, SECOND] for change in changes]
    others += [[], [FIRST], [FIRST, SECOND] * 2, [{**FIRST, "n": 2}, {**SECOND, "n": 1}]]
    for rows in others:
        with pytest.raises(needle.BadRequestError, match="has been used for other rows"):
            write(rows)
    assert write([SECOND, FIRST])["repeated"]
    assert lake.describe("t")["num_rows"] == 2 and len(site.objects()) == 2


def test_a_retry_matches_after_columns_are_added_or_widened(lake, write):
    write([FIRST])
    lake.alter_table(
        "t",
        widen_columns={"n": "int64"},
        add_columns="plain:utf8, d:int64 default n + 1, m:utf8 materialized upper(k)",
    )
    assert write([FIRST])["repeated"]


def test_a_retry_matches_in_any_format_order_and_batches(lake):
    rows = [{"k": f"k{n % 97}", "n": n, "s": "x" * 100} for n in range(30_000)]
    assert not lake.ingest("t", lines(rows), idempotency_key="key", threads=1)["repeated"]
    random.Random(1).shuffle(rows)
    csv = "\n".join(["s,n,k", *(f"{row['s']},{row['n']},{row['k']}" for row in rows)]).encode()
    batches = pa.Table.from_batches(pa.Table.from_pylist(rows).to_batches(999))
    for data in (lines(rows), csv, batches):
        assert lake.ingest("t", data, idempotency_key="key", threads=3, memory_mb=16)["repeated"]


def test_a_retry_is_held_to_the_time_window_of_its_first_try(managed):
    managed.create_table("w", "k:utf8,timestamp:timestamp_ms", packing_key="k", max_event_age="1h")
    row = lines([{"k": "a", "timestamp": int(time.time() * 1000) - 3_598_000}])
    managed.ingest("w", row, idempotency_key="key")
    with pytest.raises(needle.BadRequestError, match="max_event_age"):
        while True:
            managed.ingest("w", row)
            time.sleep(0.2)
    assert managed.ingest("w", row, idempotency_key="key")["repeated"]


def test_the_loser_of_a_race_is_refused_and_leaves_nothing(lake, site):
    racing = lake.begin("t", id="key").add(pa.table({"k": ["b"]}))
    lake.commit("t", pa.table({"k": ["a"]}), id="key")
    with pytest.raises(needle.BadRequestError, match='the id "key" has been used'):
        racing.publish()
    assert len(site.objects()) == 2 and site.sql("SELECT name FROM needle_intents") == []


def test_removals_count(lake):
    for key in "ab":
        lake.commit("t", pa.table({"k": [key]}))
    assert [lake.begin("t", id="key").remove([1]).publish()["repeated"] for _ in range(2)] == [False, True]
    with pytest.raises(needle.BadRequestError, match="removals"):
        lake.begin("t", id="key").remove([2]).publish()


def test_a_key_without_a_digest_counts_as_repeated(write, site):
    write([FIRST])
    site.sql("UPDATE needle_commits SET digest = NULL")
    assert write([FIRST])["repeated"]


def test_the_command_fails(lake, site, cli):
    command = ["ingest", "t", "-", "--lake", site.location, "--idempotency-key", "key"]
    assert [cli.json(*command, input='{"k": "a"}')["repeated"] for _ in range(2)] == [False, True]
    assert "other rows" in cli.fails(*command, input='{"k": "b"}')


def test_a_retry_leaves_the_bad_rows_of_its_first_try(lake, tmp_path):
    data, bad = lines([FIRST, {"k": "a", "n": "x"}]), tmp_path / "bad.jsonl"
    reports = [lake.ingest("t", data, idempotency_key="key", bad_rows=bad) for _ in range(2)]
    assert [report["repeated"] for report in reports] == [False, True]
    assert len(bad.read_text().splitlines()) == 1
