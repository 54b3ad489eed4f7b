"""A store is owned by one catalog. Copies and restored backups only read, until one takes the store over."""

import json
import shutil
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pytest

import needle
from support.buckets import error
from support.daemon import serve  # noqa: F401
from support.managed import Site
from support.postgres import program

MARKER = "_needle_lake.json"
RELEASE = Path(__file__).parents[1] / "releases/0.1.0"


def add(location, *numbers):
    with needle.open_lake(location) as lake:
        for n in numbers:
            lake.commit("t", pa.table({"k": ["a"], "n": [n]}))


def numbers(location):
    with needle.open_lake(location) as lake:
        return sorted(row["n"] for row in lake.lookup("a", table="t").to_pylist())


def tidy(location):
    with needle.open_lake(location) as lake:
        lake.compact(final=True)
        lake.gc(grace=0, reconcile=True)


def make(location, store=None):
    needle.init_lake(location, store)
    with needle.open_lake(location) as lake:
        lake.create_table("t", "k:utf8,n:int64", packing_key="k")
    add(location, 1, 2)
    return location


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


WRITES = [
    lambda lake: lake.ingest("t", b'{"k": "a", "n": 9}'),
    lambda lake: lake.commit("t", pa.table({"k": ["a"]})),
    lambda lake: lake.create_table("u", "k:utf8", packing_key="k"),
    lambda lake: lake.alter_table("t", add_columns="more:bool"),
    lambda lake: lake.erase("t", key="a"),
    lambda lake: lake.compact(final=True),
    lambda lake: lake.gc(grace=0),
    lambda lake: lake.gc(grace=0, reconcile=True),
    lambda lake: lake.set_cursor("c", 0),
    lambda lake: lake.drop_table("t"),
]


def only_reads(location, cause):
    with needle.open_lake(location) as lake:
        head = lake.feed()["head"]
        for write in WRITES:
            with pytest.raises(needle.StoreError, match=f"{cause}.*needle take-over"):
                write(lake)
        assert lake.feed()["head"] == head


@pytest.fixture
def external(empty_site, tmp_path):
    """A lake of two parts, whose store lies apart from its catalog."""
    empty_site.data = tmp_path / "store"
    make(empty_site.location, empty_site.data)
    return empty_site


def dump(site):
    return subprocess.check_output([program("pg_dump"), "-d", site.location], env={})


def load(script, location):
    command = [program("psql"), "-Xq", "-v", "ON_ERROR_STOP=1", "-d", location]
    subprocess.run(command, input=script, env={}, check=True, stdout=subprocess.DEVNULL)


def copy_of(site):
    """The location of a copy of the catalog."""
    if not site.postgres:
        return shutil.copytree(site.location, f"{site.location}-copy")
    location = site.postgres.database()
    load(dump(site), location)
    return location


def back_up(site):
    """Returns a function that puts the catalog back as it is now, in the same place."""
    file = Path(site.location, "catalog.sqlite")
    saved = dump(site) if site.postgres else file.read_bytes()
    if site.postgres:
        return lambda: load(b"DROP SCHEMA public CASCADE; CREATE SCHEMA public;\n" + saved, site.location)
    return lambda: file.write_bytes(saved)


def test_a_copy_only_reads_until_it_takes_over(external, cli):
    copy = copy_of(external)
    before = contents(external.data)
    assert not needle.init_lake(copy)["created"]
    only_reads(copy, "another copy")
    assert numbers(copy) == [1, 2] and contents(external.data) == before
    assert "needle take-over" in cli.fails("gc", "--lake", copy)

    add(external.location, 3)
    report = cli.json("take-over", "--lake", copy)
    assert (report["seq"], report["parts"], report["parts_unknown"], report["commits_lost"]) == (4, 2, 1, 1)
    only_reads(external.location, "another copy")
    add(copy, 4)
    tidy(copy)
    assert numbers(copy) == [1, 2, 4] and len(external.objects()) == 2
    assert cli.json("feed", "--lake", copy)["commits"][3]["kind"] == "take_over"


def test_a_copy_that_is_ahead_is_still_a_copy(external):
    copy = copy_of(external)
    needle.take_over_lake(copy)
    add(copy, 3, 4, 5)
    needle.take_over_lake(external.location)
    only_reads(copy, "another copy")
    add(external.location, 6)


@pytest.mark.services
def test_a_dump_in_another_schema_is_a_copy(postgres, tmp_path):
    site = Site(tmp_path, postgres)
    make(site.location, site.data)
    script = dump(site).replace(b"public.", b"staging.")
    load(b"CREATE SCHEMA staging;\n" + script, site.location)
    only_reads(f"{site.location}?options=-csearch_path%3Dstaging", "another copy")
    add(site.location, 3)


def test_an_older_backup_in_the_same_place_only_reads(external):
    back_up(external)()  # one that lacks nothing is as good as the original
    restore = back_up(external)
    add(external.location, 3)
    restore()
    before = contents(external.data)
    only_reads(external.location, "ends at commit 3, and the store .* has seen commit 4")
    assert numbers(external.location) == [1, 2] and contents(external.data) == before
    needle.take_over_lake(external.location)
    add(external.location, 4)


def test_a_history_that_has_diverged_only_reads(external):
    restore_old = back_up(external)
    add(external.location, 3, 4, 5)
    restore_long = back_up(external)
    restore_old()
    needle.take_over_lake(external.location)
    restore_long()
    only_reads(external.location, "its commit 4 is not the one")


def test_an_older_backup_in_a_folder_with_its_own_store_only_reads(tmp_path):
    site = Site(tmp_path)
    make(site.location)
    restore = back_up(site)
    add(site.location, 3)
    restore()
    only_reads(site.location, "as after a restore")


def test_a_takeover_that_lacks_parts_must_be_asked_for(external, cli):
    copy = copy_of(external)
    tidy(external.location)
    assert "lacks 2 of the catalog's 2 parts" in cli.fails("take-over", "--lake", copy)
    add(external.location, 3)  # which still owns the store
    assert cli.json("take-over", "--lake", copy, "--allow-missing")["parts_missing"] == 2


def test_an_open_handle_stops_writing_at_a_takeover(external):
    copy = copy_of(external)
    with external.open() as lake:
        lake.compact(final=True)
        pending = lake.begin("t").add(pa.table({"k": ["a"]}))
        needle.take_over_lake(copy)
        before = contents(external.data)
        for write in (pending.publish, lambda: lake.gc(grace=0)):
            with pytest.raises(needle.StoreError, match="take-over"):
                write()
        assert contents(external.data) == before and numbers(copy) == [1, 2]
        needle.take_over_lake(external.location)
        assert lake.gc(grace=0)["parts_deleted"] == 2


def test_a_daemon_whose_store_is_taken_over_only_reads(external, serve):  # noqa: F811
    copy = copy_of(external)
    roles = ["--roles", "api,compactor,gc", "--gc-grace-secs", 0, "--upkeep-secs", 0.05]
    daemon = serve("--lake", external.location, *roles)
    assert daemon.request("POST", "/api/ingest?table=t", '{"k": "a", "n": 3}').json()["rows"] == 1
    needle.take_over_lake(copy)
    assert "take-over" in str(daemon.logged("role_failed"))
    assert daemon.request("POST", "/api/ingest?table=t", '{"k": "a", "n": 4}').status >= 500
    assert daemon.get("/readyz").status == 200
    assert (numbers(external.location), numbers(copy)) == ([1, 2, 3], [1, 2])


@pytest.mark.services
@pytest.mark.parametrize("empty_site", ["postgres"], indirect=True)
def test_an_open_handle_never_mixes_two_histories(external):
    restore = back_up(external)
    with external.open() as lake:
        add(external.location, 3)
        assert lake.lookup("a", table="t").num_rows == 3
        restore()
        needle.take_over_lake(external.location)
        add(external.location, 4)
        with pytest.raises(needle.NeedleError, match="open the lake again"):
            lake.lookup("a", table="t")


def test_a_record_that_a_crash_left_behind_is_raised_before_any_deletion(external):
    restore, behind = back_up(external), (external.data / MARKER).read_bytes()
    with external.open() as lake:
        lake.compact(final=True)
        (external.data / MARKER).write_bytes(behind)
        assert lake.gc(grace=0)["parts_deleted"] == 2
    restore()
    only_reads(external.location, "as after a restore")


def race(location):
    def work(first):
        for n in range(first, first + 5):
            add(location, n)
            with needle.open_lake(location) as lake:
                lake.gc()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(3, 23, 5)))
    assert numbers(location) == list(range(1, 23))


def test_writers_of_the_owner_never_fence_each_other(external):
    race(external.location)
    assert json.loads((external.data / MARKER).read_text())["seq"] == 23


@pytest.fixture(params=["s3", "gcs", "azure"])
def bucket(request, monkeypatch):
    bucket = request.getfixturevalue(request.param)
    for name, value in bucket.env().items():
        if value is not None:
            monkeypatch.setenv(name, value)
    return bucket


def test_an_object_store_knows_its_owner(bucket, tmp_path):
    site = Site(tmp_path)
    make(site.location, f"{bucket.uri}/lake")
    restore = back_up(site)
    race(site.location)
    only_reads(copy_of(site), "another copy")
    restore()
    only_reads(site.location, "has seen commit 23")


@pytest.mark.services
def test_writers_race_for_the_marker_on_minio(minio, monkeypatch, tmp_path):
    for name, value in minio.env().items():
        if value is not None:
            monkeypatch.setenv(name, value)
    site = Site(tmp_path)
    race(make(site.location, f"s3://{minio.bucket()}/lake"))
    needle.take_over_lake(copy_of(site))
    only_reads(site.location, "another copy")


def test_a_commit_costs_one_read_and_one_write_of_the_marker(bucket, tmp_path):
    with needle.open_lake(make(tmp_path / "lake", f"{bucket.uri}/lake")) as lake:
        lake.create_table("days", "k:utf8,timestamp:date", packing_key="k")
        bucket.log.clear()
        lake.commit("days", pa.table({"k": ["a"] * 20, "timestamp": pa.array(range(20), pa.date32())}))
        methods = [request.method for request in bucket.log if request.path.endswith(MARKER)]
    assert methods.count("PUT") <= 1 and 1 <= methods.count("GET") < 10  # and one more GET each second


def test_a_commit_that_cannot_be_recorded_has_still_landed(bucket, tmp_path):
    location = make(tmp_path / "lake", f"{bucket.uri}/lake")
    bucket.fault(
        lambda *_: error(403, "AccessDenied"),
        when=lambda request: request.method == "PUT" and request.path.endswith(MARKER),
        times=100,
    )
    with needle.open_lake(location) as lake:
        lake.compact(final=True)
        with pytest.raises(needle.StoreError, match=MARKER):
            lake.gc(grace=0)
    assert numbers(location) == [1, 2] and not any(request.method == "DELETE" for request in bucket.log)


def test_a_renamed_folder_is_the_same_catalog(tmp_path):
    make(tmp_path / "lake", tmp_path / "store").rename(tmp_path / "renamed")
    add(tmp_path / "renamed", 3)


@pytest.mark.parametrize("store", [None, "lake/parts"])
def test_a_folder_copied_with_its_store_is_a_lake_of_its_own(tmp_path, store):
    lake, copy = make(tmp_path / "lake", store and tmp_path / store), tmp_path / "copy"
    subprocess.run(["cp", "-r", lake, copy], check=True)
    add(copy, 3)
    tidy(copy)
    assert numbers(lake) == [1, 2]
    shutil.rmtree(lake)
    assert numbers(copy) == [1, 2, 3]


def test_a_folder_whose_store_is_a_link_shares_it(tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "lake").mkdir()
    (tmp_path / "lake/data").symlink_to(tmp_path / "store")
    only_reads(shutil.copytree(make(tmp_path / "lake"), tmp_path / "copy", symlinks=True), "another copy")


def test_a_store_in_use_takes_no_new_lake(external, tmp_path):
    with pytest.raises(needle.AlreadyExistsError, match="belongs to another lake"):
        needle.take_over_lake(make(tmp_path / "other"), external.data, allow_missing=True)
    (external.data / MARKER).unlink()
    with pytest.raises(needle.AlreadyExistsError, match=r"holds t1/.* choose another store"):
        needle.init_lake(tmp_path / "second", external.data)
    only_reads(external.location, f"has no {MARKER}")
    (external.data / MARKER).write_text("{")
    only_reads(external.location, "is damaged")
    needle.take_over_lake(external.location)
    (external.data / MARKER).write_text('{"format_version": 3}')
    with pytest.raises(needle.UnsupportedError, match="format_version 3"):
        add(external.location, 3)


def test_a_store_moves_between_disks_and_buckets(external, s3, monkeypatch, tmp_path, cli):
    for name, value in s3.env().items():
        monkeypatch.setenv(name, value)

    def upload(prefix):
        for path, data in contents(external.data).items():
            s3.add(f"{prefix}/{path.relative_to(external.data)}", data)

    with external.open() as early:
        pending = early.begin("t").add(pa.table({"k": ["a"]}))
        upload("incomplete")
        add(external.location, 3)
        with pytest.raises(needle.NotFoundError, match="lacks 1 of the catalog's 3 parts"):
            needle.take_over_lake(external.location, f"{s3.uri}/incomplete")
        upload("moved")
        assert needle.take_over_lake(external.location, f"{s3.uri}/moved")["store"] == f"{s3.uri}/moved"
        for use in (pending.publish, early.gc, lambda: early.lookup("a", table="t")):
            with pytest.raises(needle.NeedleError, match="store has moved"):
                use()
    disk = shutil.copytree(external.data, tmp_path / "disk", copy_function=shutil.copy)
    shutil.rmtree(external.data)
    assert numbers(external.location) == [1, 2, 3]
    cli("take-over", "--lake", external.location, "--store", disk)
    add(external.location, 4)
    tidy(external.location)
    assert numbers(external.location) == [1, 2, 3, 4] and len(list(disk.glob("t1/*"))) == 2


@pytest.fixture
def old(tmp_path):
    """A lake of release 0.1.0 whose store lies apart, with a catalog that is older than its last commit."""
    site = Site(tmp_path)
    shutil.copytree(RELEASE / "sqlite", site.location)
    site.data = site.data.rename(tmp_path / "store")
    site.sql(f"UPDATE needle_lake SET store = '{site.data}', head_ms = {int(time.time() * 1000) + 60_000}")
    return site


def collect(location):
    with needle.open_lake(location) as lake:
        return lake.gc(grace=0)


def test_the_first_writer_of_an_old_lake_becomes_its_owner(old):
    copy = copy_of(old)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(collect, [old.location] * 4))
    with pytest.raises(needle.StoreError, match="another copy"):
        collect(copy)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("UPDATE needle_lake SET head_ms = 1", "newer than its last commit"),
        ("DELETE FROM needle_parts WHERE id = 8", "does not know the part"),
        ("INSERT INTO needle_parts SELECT * FROM gone", "t1/gone is missing"),
    ],
)
def test_a_stale_copy_of_an_old_lake_does_not_win_by_coming_first(old, change, cause):
    copy = copy_of(old)
    with closing(sqlite3.connect(Path(copy, "catalog.sqlite"))) as db:
        db.executescript(
            "CREATE TEMP TABLE gone AS SELECT * FROM needle_parts WHERE id = 8;"
            f"UPDATE gone SET id = 9, name = 't1/gone'; {change}"
        )
    with pytest.raises(needle.StoreError, match=f"{cause}.*take-over"):
        collect(copy)
    collect(old.location)
