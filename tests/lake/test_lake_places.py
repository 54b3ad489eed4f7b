"""Where a lake lives: making it, versions, copies, forks, and data on S3."""

import json
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import needle
from support.buckets import error
from support.managed import Site

DAY = 86_400_000
ROW = pa.table({"k": ["a"]})


def test_of_several_that_make_a_lake_at_once_one_does(empty_site):
    with ThreadPoolExecutor(6) as pool:
        reports = list(pool.map(lambda _: needle.init_lake(empty_site.location, empty_site.store), range(6)))
    assert sorted(report["created"] for report in reports) == [False] * 5 + [True]
    assert len({report["id"] for report in reports}) == 1


def test_alterations_at_once_all_land(managed):
    managed.create_table("t", "k:utf8", packing_key="k")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: managed.alter_table("t", add_columns={name: "bool"}), "abcd"))
    assert sorted(managed.scan("t").column_names) == list("abcdk")


def test_a_store_serves_one_lake(site, tmp_path):
    with pytest.raises(needle.AlreadyExistsError, match="belongs to another lake"):
        needle.init_lake(tmp_path / "second", site.data)
    assert needle.init_lake(tmp_path / "second")["created"]


def test_a_newer_catalog_is_refused_by_name(managed, site):
    managed.create_table("t", "k:utf8", packing_key="k")
    commit = managed.begin("t").add(ROW)
    site.sql("UPDATE needle_lake SET version = 99")
    for attempt in (site.open, site.init, commit.publish):
        with pytest.raises(needle.UnsupportedError, match="version 99"):
            attempt()
    assert site.sql("SELECT version, head FROM needle_lake") == [["99", "1"]]


def test_a_newer_spec_is_refused_by_name(managed, site):
    managed.create_table("t", "k:utf8", packing_key="k")
    site.sql("""UPDATE needle_tables SET spec = replace(spec, '"format_version":2', '"format_version":9')""")
    with pytest.raises(needle.UnsupportedError, match='"t" has format_version 9'):
        site.open().scan("t")


def test_a_folder_may_be_copied_and_moved(tmp_path):
    site = Site(tmp_path).init()
    with site.open() as lake:
        lake.create_table("t", "k:utf8", packing_key="k")
        lake.commit("t", ROW)
    shutil.copytree(site.location, tmp_path / "a copy é", copy_function=shutil.copy)
    shutil.move(site.location, tmp_path / "moved")
    with needle.open_lake(tmp_path / "a copy é") as copy, needle.open_lake(tmp_path / "moved") as moved:
        copy.commit("t", ROW)
        assert [lake.lookup("a", table="t").num_rows for lake in (copy, moved)] == [2, 1]
        assert moved.parts("t")["parts"][0]["path"].startswith(str(tmp_path / "moved"))


FORKING = """
import os, sys, needle
lake = needle.open_lake(sys.argv[1])
lake.create_table("before", "k:utf8", packing_key="k")
started, closed = os.pipe(), os.pipe()
if os.fork() == 0:
    try:
        lake.tables()
        os.write(started[1], b".")
        os.read(closed[0], 1)
        lake.create_table("child", "k:utf8", packing_key="k")
    finally:
        os._exit(0)
os.close(started[1])
os.read(started[0], 1)
lake.close()
os.write(closed[1], b".")
os.wait()
"""


def test_a_forked_child_keeps_its_commits_when_the_parent_closes(site):
    subprocess.run([sys.executable, "-c", FORKING, site.location], check=True, timeout=100)
    assert [table["name"] for table in site.open().tables()] == ["before", "child"]


@pytest.mark.parametrize(
    "location",
    [
        "postgres://u:sec@ret@127.0.0.1:{port}/d",
        "postgres://127.0.0.1:{port}/secret@127.0.0.1/d",
        "postgres://u:secret%zz@127.0.0.1:{port}/d",
        "postgres://u:secret@127.0.0.1:{port}/d?no_such=1",
        "postgres://u:secret@127.0.0.1:{port}/d",
        "postgresql://u@127.0.0.1:{port}/d?password=secret",
        "postgresql+psycopg://u:secret@127.0.0.1:{port}/d",
        "postgres:/u:secret@127.0.0.1:{port}/d",
        "host=127.0.0.1 port={port} password=secret",
    ],
)
def test_a_password_is_never_shown(cli, tmp_path, location):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        location = location.format(port=closed.getsockname()[1])
        for command in (["init", "--store", "data"], ["table", "list"]):
            done = cli(*command, "--json", "--lake", location, status=1, cwd=tmp_path)
            assert "ret" not in json.loads(done.stdout)["message"] + done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.fixture
def remote(empty_site, s3, monkeypatch):
    """A site whose data is on S3, with two days of the tenants 1 and 3."""
    for name, value in s3.env().items():
        monkeypatch.setenv(name, value)
    empty_site.store = f"{s3.uri}/lake"
    with empty_site.init().open() as lake:
        lake.create_table(
            "t", "org:int32,k:utf8,timestamp:timestamp_ms,v:binary", packing_key="org", lookup_key="k"
        )
        lake.commit("t", pa.table({"org": [1, 3, 1, 3], "k": list("mmmm"), "timestamp": [0, 0, DAY, DAY]}))
    s3.log.clear()
    return empty_site


def test_parts_are_pruned_before_any_object_is_opened(remote, s3):
    with remote.open() as lake:
        for _ in range(6):  # with and without the map of tenants, which the first searches lead to
            assert lake.lookup("m", table="t", namespace=2).num_rows == 0
            assert lake.scan("t", namespace=2).to_pylist() == []
        assert lake.lookup("a", table="t", namespace=1).num_rows == 0
        assert lake.lookup("m", table="t", namespace=1, since="1970-01-03").num_rows == 0
        assert s3.log == []
        assert lake.lookup("m", table="t", namespace=3, since="1970-01-02").num_rows == 1
        second = lake.parts("t")["parts"][1]["path"].rsplit("/", 1)[1].removesuffix(".parquet")
    assert all(request.method == "GET" and second in request.path for request in s3.log)


def test_the_inputs_of_computed_columns_are_fetched(remote):
    with remote.open() as lake:
        lake.alter_table("t", add_columns="a:date alias timestamp, m:utf8 materialized concat(k, a, v)")
        found = lake.lookup("m", table="t", namespace=3, columns=["m"], order="desc").to_pylist()
    assert found == [{"m": "m1970-01-02"}, {"m": "m1970-01-01"}]


@pytest.mark.parametrize("megabytes", [0, pytest.param(21, marks=pytest.mark.services)])
def test_a_part_just_written_is_in_the_disk_cache(remote, s3, tmp_path, megabytes):
    values = [os.urandom(1 << 16) for _ in range(1 + 16 * megabytes)]
    keys = [f"{i:04}" for i in range(len(values))]
    cache = tmp_path / "cache"
    with remote.open(store=needle.Store(cache_dir=cache)) as lake:
        lake.commit("t", pa.table({"org": [2] * len(keys), "k": keys, "v": values}))
        assert any("uploadId" in request.query for request in s3.log) == (megabytes > 0)
        s3.log.clear()
        for i in (0, -1):
            assert lake.lookup(keys[i], ["v"], table="t", namespace=2).to_pylist() == [{"v": values[i]}]
        assert [request for request in s3.log if request.path.endswith(".parquet")] == []
        lake.drop_table("t")
        assert lake.tables() == []
    assert sum(path.stat().st_size for path in cache.rglob("*") if path.is_file()) < 100


def test_an_upload_is_an_intent_before_it_starts(remote, s3):
    recorded = []

    def refuse(request, _):
        recorded.extend(
            name for (name,) in remote.sql("SELECT name FROM needle_intents") if name in request.path
        )
        return error(403, "AccessDenied")

    s3.fault(refuse, when=lambda request: request.method == "PUT")
    with remote.open() as lake:
        with pytest.raises(needle.StoreError):
            lake.commit("t", pa.table({"org": [2], "k": ["m"]}))
        assert len(recorded) == 1 and lake.describe("t")["num_parts"] == 2
