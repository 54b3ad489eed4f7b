"""The commands on a managed lake."""

import json
import shlex
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.managed import Site

DAY = 86_400_000
COLUMNS = "org:int64,user:utf8,timestamp:timestamp_ms,n:int32"
ROWS = pa.table({"org": [7, 7, 8], "user": ["ann", "bob", "ann"], "timestamp": [0, DAY, DAY], "n": [1, 2, 3]})


def shell(cli, site):
    """Runs a command line on the lake, and returns its report."""
    return lambda line, **how: cli.json(*shlex.split(line), env={"NEEDLE_LAKE": site.location}, **how)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path).init()


@pytest.fixture
def run(cli, site, managed):
    managed.create_table("events", COLUMNS, packing_key="org", lookup_key="user")
    managed.commit("events", ROWS, id="first")
    return shell(cli, site)


def test_from_init_to_a_lookup(cli, empty_site):
    site, run = empty_site, shell(cli, empty_site)
    assert "needle init" in run("table list", status=1)["message"]
    store = f"--store {site.store}" if site.store else ""
    assert [run(f"init {store}")["created"] for _ in range(2)] == [True, False]
    assert run("init --store /tmp/another", status=1)["error"] == "already_exists"
    create = f"table create events --columns {COLUMNS} --packing-key org --lookup-key user --tenant-scoped"
    assert run(create)["time_column"] == "timestamp"
    assert run(create, status=1)["error"] == "already_exists"
    assert run(f"{create} --if-missing")["tenant_scoped"]
    with site.open() as lake:
        lake.commit("events", ROWS)
    assert run("query ann --table events --namespace 8 --columns n")["rows"] == [{"n": 3}]
    assert run("explain ann --table events --namespace 9")["estimated_bytes"] == 0
    assert "needs a namespace" in run("query ann --table events", status=1)["message"]
    assert [(t["name"], t["num_rows"]) for t in run("table list")["tables"]] == [("events", 3)]
    assert run("table drop events") == {"dropped": "events"}
    assert run("table show events", status=1)["error"] == "not_found"


def test_parts_are_plain_parquet_at_absolute_paths(cli, run, site):
    parts = cli.json("parts", "events", "--lake", "lake", cwd=Path(site.location).parent)["parts"]
    assert [(p["id"], p["partition"][:10], p["rows"], p["level"], p["masked_rows"]) for p in parts] == [
        (1, "1970-01-01", 1, 0, 0),
        (2, "1970-01-02", 2, 0, 0),
    ]
    assert [Path(p["path"]).stat().st_size for p in parts] == [p["bytes"] for p in parts]
    assert pq.read_table([p["path"] for p in parts])["n"].to_pylist() == [1, 2, 3]


def test_a_cursor_moves_only_when_asked(run):
    def kinds(line):
        return [commit["kind"] for commit in run(line)["commits"]]

    assert kinds("feed events --after 1") == ["user"]
    assert run("feed events --cursor c", status=1)["error"] == "not_found"
    assert run("cursor set c --seq 0")["cursors"][0]["lag"] == 2
    assert kinds("feed events --cursor c") == ["create_table", "user"]
    pages = [kinds("feed events --cursor c --advance --limit 1") for _ in range(3)]
    assert pages == [["create_table"], ["user"], []]
    assert run("cursor drop c")["cursors"] == []


def test_a_cursor_stays_if_the_output_is_lost(cli, run, site, managed):
    managed.set_cursor("c", 0)
    with Path("/dev/full").open("w") as full:
        cli("feed", "--lake", site.location, "--cursor", "c", "--advance", stdout=full, status=1)
    assert managed.cursor("c") == 0


def test_altering_and_giving(run):
    run("table alter events --add-column a:date,b:utf8 --rename-column user=login --widen-column n:int64")
    assert run("table alter events --drop-column b --retention 90d")["retention"] == "90d"
    run("namespace give 7 --table events --as visits --columns login,count=n,a")
    assert run("query bob --table visits --namespace 7")["rows"] == [{"login": "bob", "count": 2, "a": None}]
    assert run("namespace revoke 7 --table visits") == {"tables": []}


def test_a_spec_file_as_people_save_it(run, tmp_path):
    spec = run("table show events")
    del spec["name"]
    path = tmp_path / "spec.json"
    path.write_bytes(
        b"\xef\xbb\xbf" + json.dumps(spec, indent=2).replace("\n", "\r\n").encode() + b"\r\n\r\n"
    )
    assert run(f"table create copy --file {path}")["columns"] == spec["columns"]
    assert "line 2" in run("table create x --file -", input='{\n"name": ,}', status=1)["message"]
    assert run("table create wide --file -", input=json.dumps(spec).encode("utf-16"))["name"] == "wide"
    assert (
        "duplicate" in run("table create x --file -", input='{"fanout": 2, "fanout": 3}', status=1)["message"]
    )


@pytest.mark.parametrize("line", ["table list", "table show events", "parts events", "feed", "cursor list"])
def test_reports_are_readable(cli, run, site, line):
    text = cli(*line.split(), "--lake", site.location).stdout
    assert "{" not in text and text.count("\n") >= 2


def test_wrong_usage(cli, site):
    for line, message in {
        "table": "a VERB is required",
        "table craete t": "did you mean 'create'?",
        "table create t": "--columns and --packing-key",
        "table show": "a NAME is required",
        "table list t": "unexpected argument 't'",
        "table alter t": "name a change",
        "table alter t --columns a:utf8": "'table alter' takes no --columns",
        "table alter t --rename-column a": "lacks its '='",
        "feed t --advance": "needs --cursor",
        "query k": "--table NAME is required",
        "query k --table t --index idx": "cannot be combined",
        "query k --index idx --namespace 7": "--namespace needs",
    }.items():
        assert message in cli.fails(*line.split(), status=2, env={"NEEDLE_LAKE": site.location}), line


def test_stats_shows_tables_cursors_and_upkeep(cli, run, site):
    run("cursor set export --seq 0")
    run("erase --table events --namespace 7 --key ann")
    stats = run("stats")
    assert [table["name"] for table in stats["tables"]] == ["events"]
    assert (stats["head"], stats["cursors"][0]["lag"], stats["upkeep"]["pending_erasures"]) == (3, 3, 1)
    lines = [line.split() for line in cli("stats", "--lake", site.location).stdout.splitlines()]
    assert ["export", "0", "3"] in lines and ["pending_erasures", "1"] in lines


def test_people_are_shown_expressions_and_sources(cli, run, site, managed):
    managed.create_table("totals", source="events", aggregates=[{"name": "rows", "function": "count"}])
    run("table alter events --add-column 'twice:int64 alias n * 2'")
    assert "n * 2" in cli("table", "show", "events", "--lake", site.location).stdout
    listed = cli("table", "list", "--lake", site.location).stdout.splitlines()
    assert [line.split()[-1] for line in listed] == ["source", "-", "events"]
    assert "or alias" in run("table alter events --add-column 'm:int64 as n'", status=1)["message"]
