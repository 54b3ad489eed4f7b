"""A daemon with its default roles, on Postgres and with Kafka."""

import json

import pyarrow as pa
import pytest

import needle
from support.daemon import eventually
from support.postgres import postgres_server

pytestmark = pytest.mark.services
QUICK = ("--gc-grace-secs", 0, "--upkeep-secs", 0.05)


def declare(uri, store):
    needle.init_lake(uri, store)
    lake = needle.open_lake(uri)
    lake.create_table("t", "org:int64,user:utf8,n:int64", packing_key="org", lookup_key="user")
    lake.create_table("v", source="t", aggregates=[{"name": "x", "function": "sum", "expression": "n * 2"}])
    return lake


def totals(daemon):
    return daemon.query(table="v", key=7).json()["rows"]


def test_it_consumes_keeps_views_and_finishes_an_erasure(serve, postgres, kafka, tmp_path):
    uri, topic = postgres.database(), kafka.topic()
    (tmp_path / "c.toml").write_text(
        f'[topics.a]\ntopic = "{topic}"\ntable = "t"\nbrokers = "{kafka.address}"'
    )
    events = [{"org": 7, "user": user, "n": n} for user, n in [("ann", 1), ("bob", 2), ("cy", 2**62)]]
    kafka.send(topic, [json.dumps(event).encode() for event in events])
    with declare(uri, tmp_path / "store") as lake:
        daemon = serve("--config", tmp_path / "c.toml", "--lake", uri, *QUICK)
        eventually(lambda: totals(daemon) == [{"org": 7, "x": 6}])
        (reason,) = pa.table(lake.scan("t_dead_letters"))["reason"].to_pylist()
        assert '"v.x" cannot be computed' in reason
        erasure = lake.erase("t", namespace=7, key="ann")["id"]
        eventually(lambda: lake.receipt(erasure)["state"] == "destroyed")
    assert totals(daemon) == [{"org": 7, "x": 4}]
    assert [line for line in daemon.log() if line["level"] == "error"] == []


def test_on_a_standby_it_serves_and_deletes_nothing(serve, tmp_path):
    with postgres_server(fsync="off", shared_buffers="8MB", dynamic_shared_memory_type="mmap") as primary:
        with declare(primary.uri(), tmp_path / "store") as lake:
            lake.ingest("t", b"org,user,n\n7,ann,1\n7,bob,2\n")
            lake.erase("t", namespace=7, key="ann")
            lake.compact()
            for _ in range(4):
                lake.ingest("t", b"org,user,n\n7,bob,1\n")
        objects = sorted((tmp_path / "store").rglob("*"))
        with postgres_server(primary, shared_buffers="8MB", dynamic_shared_memory_type="mmap") as standby:
            daemon = serve("--lake", standby.uri(), *QUICK)
            # The roles open connection after connection, in search of a server that takes writes.
            eventually(lambda: int(standby.sql("SELECT sum(sessions) FROM pg_stat_database")[0][0]) > 25)
            assert totals(daemon) == [{"org": 7, "x": 12}] and daemon.get("/readyz").status == 200
            daemon.stop()
        assert sorted((tmp_path / "store").rglob("*")) == objects
