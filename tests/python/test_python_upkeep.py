"""The upkeep scheduler."""

import time

import pyarrow as pa
import pytest

import needle
from support.postgres import postgres_server


def until(condition):
    """A `cancelled` callback that also gives up, so that the test's assertions fail instead."""
    deadline = time.monotonic() + 60
    return lambda: condition() or time.monotonic() > deadline


def open_filled(catalog, store=None):
    needle.init_lake(catalog, store)
    lake = needle.open_lake(catalog)
    lake.create_table("t", "k:utf8", packing_key="k")
    lake.commit("t", pa.table({"k": ["a", "b"]}))
    return lake


def test_it_destroys_an_erasure_that_comes_while_it_runs(tmp_path):
    with open_filled(tmp_path / "lake") as lake:
        receipts, start = [], time.monotonic()

        def destroyed():
            if not receipts and time.monotonic() > start + 0.1:
                receipts.append(lake.erase("t", key="a")["id"])
            return bool(receipts) and not lake.pending_erasures()

        lake.upkeep(interval=0.02, grace=0, cancelled=until(destroyed))
        assert lake.receipt(receipts[0])["state"] == "destroyed"
        assert lake.lookup_many(["a", "b"], table="t").to_pylist() == [{"k": "b"}]


def test_it_runs_only_the_chosen_jobs(tmp_path):
    with open_filled(tmp_path / "lake") as lake:
        erasure = lake.erase("t", key="a")["id"]
        lake.upkeep(["compact"], grace=0, cancelled=until(lambda: lake.receipt(erasure)["state"] != "hidden"))
        assert lake.receipt(erasure)["state"] == "rewritten"
        for wrong in ({"jobs": []}, {"jobs": ["vacuum"]}, {"interval": 0}, {"grace": -1}):
            with pytest.raises(needle.BadRequestError, match="job|interval|grace"):
                lake.upkeep(**wrong)


@pytest.mark.services
def test_it_waits_for_a_read_only_catalog_without_reconnecting(tmp_path):
    with postgres_server(fsync="off") as server:
        with open_filled(server.uri(), tmp_path / "store") as lake:
            erasure = lake.erase("t", key="a")["id"]
        server.sql("ALTER SYSTEM SET default_transaction_read_only = on")
        server.sql("SELECT pg_reload_conf()")
        while server.sql("SHOW transaction_read_only") != [["on"]]:
            time.sleep(0.02)

        def sessions():
            return int(server.sql("SELECT sum(sessions) FROM pg_stat_database")[0][0])

        before, warnings = sessions(), []
        with needle.open_lake(server.uri()) as lake:
            lake.upkeep(log=lambda _, text: warnings.append(text), cancelled=until(lambda: len(warnings) > 2))
            assert lake.receipt(erasure)["state"] == "hidden"
        assert len(warnings) > 2
        assert all("read-only" in text for text in warnings)
        assert sessions() - before < 12
