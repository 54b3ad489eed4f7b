"""Cursors in each interface, for views, and when they must be refused."""

import base64
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from needle.errors import BadRequestError
from support import views
from support.daemon import ARROW
from support.rows import read_ipc

START = 1_704_067_200_000


def table_of(numbers, **more):
    times = [START + n // 10 for n in numbers]
    return pa.table({"k": ["ab"[n % 2] for n in numbers], "n": numbers, "timestamp": times, **more})


@pytest.fixture
def root(tmp_path):
    (tmp_path / "data").mkdir()
    pq.write_table(table_of(range(30)), tmp_path / "data/m.parquet")
    pq.write_table(table_of(range(30, 60)), tmp_path / "data/n.parquet")
    update(tmp_path / "index")
    return tmp_path / "index"


def update(root):
    needle.build_index(root.parent / "data", root, key_column="k")


def page(root, keys=("a",), columns=None, **options):
    with needle.open(root) as index:
        rows = index.lookup_many(keys, columns, report=True, **options)
    return pa.table(rows)["n"].to_pylist(), rows.report["next"]


def test_one_cursor_serves_every_interface(root, cli, serve, tmp_path):
    daemon, saved = serve("--index", root), tmp_path / "next"
    asked = {"where": "n <> 2", "order": "asc", "limit": 3}
    command = ["query", "a", "--index", root, "--where", "n <> 2", "--order", "asc", "--limit", 3]
    found, cursor = page(root, **asked)

    reply = cli.json(*command, "--after", cursor)
    found += [row["n"] for row in reply["rows"]]
    done = cli(*command, "--after", reply["next"] + "\n", "--format", "jsonl")
    found += [json.loads(line)["n"] for line in done.stdout.splitlines()]
    done = cli(*command, "--after", done.stderr.split()[-1], "--format", "jsonl", "--next-file", saved)
    found += [json.loads(line)["n"] for line in done.stdout.splitlines()]
    assert done.stderr == ""

    reply = daemon.query(key="a", after=saved.read_text().strip(), **asked).json()
    found += [row["n"] for row in reply["rows"]]
    arrow = daemon.query(key="a", after=reply["next"], headers={"Accept": ARROW}, **asked)
    found += read_ipc(arrow.body)["n"].to_pylist()
    reply = daemon.post(keys=["a"], after=arrow.headers["X-Needle-Next"], **asked | {"limit": 99}).json()
    found += [row["n"] for row in reply["results"][0]["rows"]]
    assert found == [n for n in range(0, 60, 2) if n != 2]
    assert reply["next"] is None

    assert "damaged" in daemon.query(key="a", after="x").refusal(400, "bad_request")
    assert "the filter" in daemon.query(key="a", where="n +").refusal(400, "bad_request")
    cli("query", "a", "--index", root, "--format", "csv", "--next-file", saved)
    assert saved.read_text() == ""
    assert cli(*command, "--format", "csv").stderr == ""


def test_a_damaged_cursor_is_refused(root):
    _, cursor = page(root, order="desc", limit=2)
    changed = [cursor[:i] + "AB"[cursor[i] == "A"] + cursor[i + 1 :] for i in range(len(cursor))]
    for damaged in [*changed, *(cursor[:i] for i in range(1, len(cursor))), cursor + "AAAA", "é"]:
        with pytest.raises(BadRequestError, match="the cursor is damaged"):
            page(root, order="desc", limit=2, after=damaged)
    for nothing in ["", "null"]:
        with pytest.raises(BadRequestError, match="the cursor is empty"):
            page(root, after=nothing)


@pytest.mark.parametrize(
    "change",
    [
        {"keys": ["b"]},
        {"keys": ["a", "b"]},
        {"columns": ["n"]},
        {"order": "asc"},
        {"order": None},
        {"where": "n > 0"},
        {"since": START},
        {"until": START + 99},
        {"min_count": 2},
        {"offset": 2},
    ],
)
def test_the_cursor_of_another_query_is_refused(root, change):
    asked = {"order": "desc", "limit": 2, "offset": 1}
    _, cursor = page(root, **asked)
    with pytest.raises(BadRequestError, match="the cursor belongs to another query"):
        page(root, after=cursor, **asked | change)


def test_the_offset_applies_once(root):
    found, cursor = page(root, ["a", "b"], offset=28, max_rows=1)
    for offset in [28, 0]:
        assert found + page(root, ["a", "b"], offset=offset, after=cursor)[0] == [56, 58, 57, 59]


def test_each_key_has_a_cursor_of_its_own(root):
    with needle.open(root) as index:
        results = index.lookup_many(["a", "c", "b"], limit=29, report=True).report["results"]
        with index.query(["a"], limit=1) as query, pytest.raises(BadRequestError, match="only once"):
            query.cursor()
    assert results[1]["next"] is None
    assert page(root, ["b"], after=results[2]["next"]) == ([59], None)


def test_without_an_order_a_cursor_outlives_growth_and_an_early_rewrite(root):
    data = root.parent / "data"
    found, cursor = page(root, limit=20)
    assert b"parquet" not in base64.urlsafe_b64decode(cursor + "==")
    pq.write_table(table_of(range(60, 70)), data / "a.parquet")
    update(root)
    more, later = page(root, limit=12, after=cursor)
    assert found + more + page(root, after=later)[0] == list(range(0, 70, 2))

    _, skipping = page(root, offset=1, limit=19)
    (data / "m.parquet").rename(data / "z.parquet")
    update(root)
    assert sorted(found + page(root, after=cursor)[0]) == list(range(0, 70, 2))
    with pytest.raises(BadRequestError, match="the cursor has expired"):
        page(root, after=skipping)


@pytest.mark.parametrize(
    "options", [{"limit": 700}, {"limit": 90, "offset": 5}, {"max_rows": 1500, "where": "n % 7 <> 0"}]
)
@pytest.mark.parametrize("keys", [["a"], ["b", "a"] * 10])
def test_without_an_order_a_cursor_outlives_compaction_at_any_depth(tmp_path, keys, options):
    needle.init_lake(tmp_path)
    with needle.open_lake(tmp_path) as lake:
        lake.create_table("t", "k:utf8, n:int64, timestamp:int64", packing_key="k", time_column="timestamp")
        for first in range(0, 4000, 1000):
            lake.ingest("t", table_of(range(first, first + 1000)))
        paged, cursor, end = [[] for _ in keys], None, 4000
        while cursor or end == 4000:
            rows = lake.lookup_many(
                keys, ["n"], table="t", after=cursor, report=True, position_column="key", **options
            )
            for row in rows.to_pylist():
                paged[row["key"]].append(row["n"])
            cursor = rows.report["next"]
            assert len(cursor or "") < 100 * len(keys)
            if end < 4030:
                lake.ingest("t", table_of(range(end, end + 10)))
                lake.compact("t", final=True)
                end += 10
    for key, found in zip(keys, paged, strict=True):
        expected = [n for n in range(key == "b", end, 2) if "where" not in options or n % 7]
        expected = expected[options.get("offset", 0) :]
        assert found == expected[: len(found)]
        assert set(found) >= {n for n in expected if n < 4000}


def test_a_part_that_is_rewritten_alone_keeps_its_place(tmp_path):
    needle.init_lake(tmp_path)
    with needle.open_lake(tmp_path) as lake:
        lake.create_table("t", "k:utf8, n:int64, timestamp:int64", packing_key="k", time_column="timestamp")
        lake.ingest("t", table_of(range(1200)))
        lake.ingest("t", table_of(range(1200, 2400, 2)))
        first = lake.lookup("a", table="t", limit=700, report=True)
        lake.erase(table="t", key="b")
        lake.compact()
        rest = lake.lookup("a", table="t", after=first.report["next"])
    assert first.to_pydict()["n"] + rest.to_pydict()["n"] == list(range(0, 2400, 2))


@pytest.mark.parametrize("kept", [range(2, 60), range(6)])
def test_a_cursor_expires_rather_than_skips_when_passed_rows_are_deleted(root, kept):
    _, cursor = page(root, offset=1, limit=4)
    (root.parent / "data/n.parquet").unlink()
    pq.write_table(table_of(kept), root.parent / "data/m.parquet")
    update(root)
    with pytest.raises(BadRequestError, match="the cursor has expired"):
        page(root, after=cursor)


def test_a_tie_continues_when_the_files_gain_and_widen_columns(root):
    found, cursor = page(root, order="asc", limit=2)
    rows = list(range(30))[::-1]
    rewritten = table_of(rows).set_column(1, "n", pa.array(rows, pa.int32()))
    pq.write_table(rewritten, root.parent / "data/m.parquet")
    pq.write_table(table_of([60], extra=["new"]), root.parent / "data/a.parquet")
    update(root)
    assert sorted(found + page(root, order="asc", after=cursor)[0]) == list(range(0, 62, 2))


def test_a_long_tie_keeps_its_cursor_short(tmp_path):
    (tmp_path / "data").mkdir()
    numbers, root = list(range(3000)), tmp_path / "index"
    found, cursor = [], None
    while not found or cursor:
        random.Random(len(found)).shuffle(numbers)
        table = pa.table({"k": ["a"] * 3000, "n": [n // 2 for n in numbers], "timestamp": [START] * 3000})
        pq.write_table(table, tmp_path / "data/a.parquet")
        update(root)
        more, cursor = page(root, order="desc", limit=501 if found else 11, after=cursor)
        found += more
        assert len(cursor or "") < 200
    assert sorted(found) == [n // 2 for n in range(3000)]


def test_a_tie_continues_when_a_table_gains_a_column_but_not_when_it_loses_one(tmp_path):
    needle.init_lake(tmp_path)
    with needle.open_lake(tmp_path) as lake:
        lake.create_table("t", "k:utf8, n:int32, timestamp:int64, note:utf8", packing_key="k")
        lake.ingest("t", table_of(range(10)))
        first = lake.lookup("a", table="t", order="asc", limit=2, report=True)
        options = {"table": "t", "order": "asc", "after": first.report["next"]}
        lake.alter_table("t", add_columns={"plan": "utf8 default 'free'"}, widen_columns={"n": "int64"})
        assert pa.table(lake.lookup("a", **options))["n"].to_pylist() == [4, 6, 8]
        lake.alter_table("t", drop_columns=["note"])
        with pytest.raises(BadRequestError, match="has lost or moved a column"):
            lake.lookup("a", **options)


@pytest.mark.parametrize(
    ("view", "columns", "options"),
    [
        ("daily", ["day", "kind", "events"], {"order": "desc"}),
        ("daily", ["events"], {"where": "kind <> 'buy' AND total IS NOT NULL"}),
        ("buys", ["twice"], {"where": "twice % 3 <> 0"}),
        ("buys", ["twice"], {"order": "asc"}),
    ],
)
def test_a_view_is_paged_while_its_source_grows(tmp_path, view, columns, options):
    rng = random.Random(1)
    needle.init_lake(tmp_path)
    with needle.open_lake(tmp_path) as lake:
        views.create_source(lake)
        views.create_views(lake, [view])
        rows = views.draw_rows(rng, 600)
        lake.ingest("events", views.as_table(rows))

        def read(**more):
            with lake.scan_query(view, columns, namespace="a", **options, **more) as query:
                return [row for batch in query for row in pa.table(batch).to_pylist()], query.cursor()

        whole, _ = read()
        found, cursor = read(limit=2)
        assert found == whole[:2]
        while cursor:
            if view == "daily":  # the same groups, with other aggregates
                lake.ingest("events", views.as_table(rows))
            lake.compact(final=True)
            more, cursor = read(limit=len(whole) // 4 + 1, after=cursor)
            found += more
    assert len(found) == len(whole) > 3
    steady = [name for name in columns if name != "events"]
    assert sorted(str([row[n] for n in steady]) for row in found) == sorted(
        str([row[n] for n in steady]) for row in whole
    )
