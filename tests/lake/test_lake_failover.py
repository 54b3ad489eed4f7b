"""The catalog's own hazards: a Postgres failover, and a SQLite checkpoint beside a write."""

import fcntl
import shutil
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pyarrow as pa
import pytest

import needle
from support.managed import Site
from support.postgres import postgres_server

ROW = pa.table({"k": ["a"]})
SMALL = {"fsync": "off", "shared_buffers": "8MB", "dynamic_shared_memory_type": "mmap"}


def count(lake):
    return lake.lookup("a", table="t").num_rows


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def pair(tmp_path):
    """A primary with a lake of one row, and its standby."""
    with postgres_server(**SMALL) as primary:
        needle.init_lake(primary.uri(), tmp_path / "store")
        with needle.open_lake(primary.uri()) as lake:
            lake.create_table("t", "k:utf8", packing_key="k")
            lake.commit("t", ROW)
        with postgres_server(primary, **SMALL) as standby:
            yield primary, standby


def both(first, second):
    return first.uri(port=f"{first.port},127.0.0.1:{second.port}")


def caught_up(primary, standby):
    head = "SELECT head FROM needle_lake"
    until(lambda: standby.sql(head) == primary.sql(head))


def demote(server):
    server.sql("ALTER SYSTEM SET default_transaction_read_only = on")
    server.sql("SELECT pg_reload_conf()")
    until(lambda: server.sql("SHOW transaction_read_only") == [["on"]])


@pytest.mark.services
def test_open_handles_follow_a_primary_that_turns_read_only(pair):
    primary, standby = pair
    with (
        needle.open_lake(both(primary, standby)) as writer,
        needle.open_lake(both(primary, standby)) as reader,
        needle.open_lake(both(standby, primary)) as other,
        ThreadPoolExecutor(1) as pool,
    ):
        assert (writer.commit("t", ROW)["seq"], other.commit("t", ROW)["seq"], count(reader)) == (3, 4, 3)
        caught_up(primary, standby)
        with needle.open_lake(standby.uri()) as remote:  # a reader may be meant to use a standby
            assert count(remote) == 3
        demote(primary)
        waiting = pool.submit(writer.commit, "t", ROW)
        assert not wait([waiting], 0.3).done
        standby.sql("SELECT pg_promote()")
        assert waiting.result()["seq"] == 5
        assert (count(reader), other.commit("t", ROW)["seq"]) == (4, 6)

    with needle.open_lake(standby.uri()) as lake:  # under its own name, it is the same catalog
        lake.compact(final=True)
        assert (lake.gc(grace=0)["parts_deleted"], count(lake)) == (5, 5)
    with needle.open_lake(primary.uri() + "?options=-cdefault_transaction_read_only%3Doff") as former:
        with pytest.raises(needle.StoreError, match="take-over"):
            former.gc(grace=0, reconcile=True)


@pytest.mark.services
def test_a_standby_that_missed_commits_waits_for_a_takeover(pair):
    primary, standby = pair
    standby.stop()
    with needle.open_lake(both(primary, standby)) as lake:
        lake.commit("t", ROW)
        primary.stop(crash=True)
        standby.start()
        standby.sql("SELECT pg_promote()")
        with pytest.raises(needle.StoreError, match=r"has seen commit 3.*take-over"):
            lake.gc(grace=0, reconcile=True)
        assert needle.take_over_lake(standby.uri())["commits_lost"] == 1
    with needle.open_lake(both(primary, standby)) as lake:
        assert (lake.commit("t", ROW)["seq"], count(lake)) == (4, 2)


@pytest.mark.services
def test_a_role_without_privileges_can_own_a_store(postgres, tmp_path):
    location = postgres.database()
    name = location.rsplit("/", 1)[1]
    postgres.sql(f"CREATE ROLE {name}; GRANT ALL ON SCHEMA public TO {name}", location)
    location += f"?options=-crole%3D{name}"
    needle.init_lake(location, tmp_path)
    with needle.open_lake(location) as lake:
        lake.create_table("t", "k:utf8", packing_key="k")
        assert lake.commit("t", ROW)["seq"] == 2


def test_sqlite_writes_and_checkpoints_take_one_lock(tmp_path):
    site = Site(tmp_path).init()
    log = Path(site.location, "catalog.sqlite-wal")
    writer, closing = site.open(), site.open()
    writer.create_table("t", "k:utf8", packing_key="k")
    with Path(site.location, "catalog.head").open() as lock, ThreadPoolExecutor(1) as pool:
        fcntl.flock(lock, fcntl.LOCK_EX)
        waiting = pool.submit(writer.commit, "t", ROW)
        assert count(closing) == 0 and not wait([waiting], 0.2).done
        closing.close()
        assert log.stat().st_size > 0
        fcntl.flock(lock, fcntl.LOCK_UN)
        assert waiting.result()["seq"] == 2
    writer.close()
    assert log.stat().st_size == 0


def test_no_commit_goes_to_a_file_that_has_been_replaced(tmp_path):
    site = Site(tmp_path).init()
    backup = shutil.copytree(site.location, tmp_path / "backup")
    with site.open() as lake:
        shutil.rmtree(site.location)
        shutil.copytree(backup, site.location)
        with pytest.raises(needle.NeedleError, match="replaced; open the lake again"):
            lake.create_table("t", "k:utf8", packing_key="k")
