"""What a caller can ask of a reply: totals for many keys, no lists of files, and integers as strings."""

import io
import json
import re

import pyarrow as pa
import pytest

import needle
from support.daemon import serve  # noqa: F401
from support.upkeep import create_events, events

BIG = 2**53 + 1
ROW = {
    "k": str(BIG),
    "timestamp": "5",
    "small": 7,
    "unsigned": str(2**64 - 1),
    "real": 0.5,
    "missing": None,
    "nested": {"list": ["1", None], "map": [{"key": "2", "value": str(-BIG)}]},
}


@pytest.fixture
def wide(make_indexed):
    nested = pa.struct([("list", pa.list_(pa.int64())), ("map", pa.map_(pa.int64(), pa.int64()))])
    columns = {
        "k": [BIG],
        "timestamp": [5],
        "small": pa.array([7], pa.int32()),
        "unsigned": pa.array([2**64 - 1], pa.uint64()),
        "real": [0.5],
        "missing": pa.array([None], pa.int64()),
        "nested": pa.array([{"list": [1, None], "map": [(2, -BIG)]}], nested),
    }
    aggregates = "max(unsigned),min(small),sum(small),sum(real),sum(missing),count(small)"
    return make_indexed(columns, options=("--key-column", "k", "--covering", aggregates))


def test_a_report_of_many_keys_sums_their_totals(tiny):
    reply = tiny.json("query", "a", "b", "nobody", "--limit", 2)
    assert reply["truncated"] is True
    assert reply["totals"]["rows"] == 3
    for name, total in reply["totals"].items():
        assert total == sum(result["totals"][name] for result in reply["results"])
    assert tiny.json("query", "b", "c", "--limit", 2)["truncated"] is False
    with needle.open(tiny.index) as index:
        assert index.lookup_many(["a", "b"], max_rows=3).report["truncated"] is True
        assert index.lookup_many([], report=True).report["totals"]["rows"] == 0


def test_a_reply_without_file_lists_reads_nothing_for_them(make_indexed, serve):  # noqa: F811
    files = [{"k": [1] * 3, "timestamp": [day, 50 + day, 100 + day]} for day in range(4)]
    lake = make_indexed(*files)
    options = "query", 1, "--since", 50, "--limit", 1
    full, short = lake.json(*options), lake.json(*options, "--no-file-lists")
    assert full.keys() - short.keys() == {"covering", "covering_values"}
    assert short["rows"] == full["rows"]
    assert short["totals"]["bytes_ranged"] < full["totals"]["bytes_ranged"]
    daemon = serve("--index", lake.index)
    assert daemon.query(key=1, since=50, limit=1, file_lists=0).json().keys() == short.keys()
    assert "covering" not in daemon.post(keys=[1], file_lists=False).json()["results"][0]
    with needle.open(lake.index) as index:
        assert "covering" not in index.lookup(1, report=True, file_lists=False).report
        with pytest.raises(needle.BadRequestError, match="file lists"):
            index.covering(1, file_lists=False)


def test_integers_as_strings_on_the_command_line(cli, wide):
    reply = wide.json("query", BIG, "--int64-as-string")
    assert reply["rows"] == [ROW]
    values = list(reply["covering_values"][0].values())
    assert values[1:] == [1, 5, 5, str(2**64 - 1), 7, "7", 0.5, None, 1]
    assert json.loads(wide.run("query", BIG, "--format", "jsonl", "--int64-as-string").stdout) == ROW
    assert cli.json("cat", wide.index.parent / "lake/part-0.parquet", "--int64-as-string")["rows"] == [ROW]
    assert wide.json("query", BIG)["rows"][0]["k"] == BIG
    assert "needs --format json" in wide.fails("query", BIG, "--int64-as-string", status=2)


def test_integers_as_strings_in_python_and_over_http(wide, serve):  # noqa: F811
    with needle.open(wide.index) as index, index.query([BIG]) as query:
        reply, line = io.StringIO(), io.StringIO()
        query.write(reply, int64_as_string=True)
        needle.write_rows(index.lookup(BIG), line, int64_as_string=True)
    assert json.loads(reply.getvalue())["rows"] == [json.loads(line.getvalue())] == [ROW]
    daemon = serve("--index", wide.index)
    assert daemon.query(key=BIG, int64_as_string=1).json()["rows"] == [ROW]
    assert daemon.post(keys=[str(BIG)], int64_as_string=True).json()["results"][0]["rows"] == [ROW]
    asked = {"sql": "SELECT k, small FROM hits", "key": str(BIG), "int64_as_string": True}
    assert daemon.sql(**asked).json()["columns"] == {"k": [str(BIG)], "small": [7]}
    assert daemon.sql(**asked, format="rows").json()["rows"] == [{"k": str(BIG), "small": 7}]


def test_bench_has_every_option_of_explain_and_heeds_them(cli, small):
    def options(command):
        return set(re.findall(r"^  (--[\w-]+)", cli(command, "--help").stdout, re.MULTILINE))

    assert options("explain") < options("bench")
    asked = small.heavy, "--order", "desc", "--limit", 2, "--columns", "track_uri", "--cache-mb", 0
    cost = small.json("query", *asked, "--no-file-lists")["totals"]
    assert small.json("bench", *asked, "--queries", 3)["per_query"] == cost
    assert small.json("bench", small.light, "--queries", 4)["totals"]["row_cache_hits"] == 3
    assert small.json("bench", "--covering-only", "--queries", 3)["totals"]["requests"] == 0
    assert (
        small.json("bench", "--dimension", "track_uri", "--limit", 1, "--queries", 5)["totals"]["rows"] == 5
    )
    in_range = "--dimension", "duration_ms", "--range-start", 0, "--limit", 1
    assert small.json("bench", *in_range, "--queries", 2)["totals"]["rows"] == 2


def test_bench_draws_the_keys_of_a_managed_table(cli, site, managed):
    create_events(managed)
    managed.commit(
        "events", events(("a", "ann", 0, 1), ("a", "ann", 0, 2), ("a", "bob", 0, 3), ("b", "cy", 0, 4))
    )
    table = "bench", "--lake", site.location, "--table", "events", "--queries", 4
    report = cli.json(*table, "--namespace", "a")
    assert (report["keys"], report["totals"]["rows"]) == (2, 6)
    assert "holds no keys" in cli.fails(*table, "--namespace", "nobody")
