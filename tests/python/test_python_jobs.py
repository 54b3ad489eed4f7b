"""Building and maintaining an index from Python, with callbacks and stores."""

import datetime as dt
import logging
import pickle
import re
import subprocess

import pytest

import needle
from needle._ffi import lib
from support.buckets import FakeS3
from support.paths import BUILD_DIR, SOURCE_DIR
from support.python_lake import USERS, GatedServer, rows_of, write_day


def test_an_index_over_time(tmp_path):
    lake, root = tmp_path / "läke \udcff", tmp_path / "index"
    rows = write_day(tmp_path / "written", 1)
    (tmp_path / "written").rename(lake)
    needle.build_index(lake, root, key_column="user_id", fragment="first", threads=1, memory_mb=64)
    index = needle.open(root, full_index=True)
    assert (index.stats()["fragments"], index.refresh()) == (["first"], False)

    rows += write_day(tmp_path / "written", 2)
    (tmp_path / "written/02.parquet").rename(lake / "02.parquet")
    assert needle.build_index(None, root)["files_scanned"] == 1
    assert index.refresh()
    assert index.lookup(USERS[1]).to_pylist() == rows_of(rows, USERS[1])

    forgotten = needle.forget(root, [USERS[1], USERS[2].encode()], check=True)
    assert forgotten["rows_hidden"] == len(rows_of(rows, *USERS[1:3]))
    assert len(forgotten["files_holding_key"]) == 2
    assert needle.compact(root)["num_fragments"] == 1
    assert index.refresh()
    assert index.lookup_many(USERS[:3]).to_pylist() == rows_of(rows, USERS[0])

    assert index.verify(deep=True)["ok"]
    (lake / "02.parquet").unlink()
    assert [problem["error"] for problem in index.verify()["problems"]] == ["stale_file_identity"]
    with pytest.raises(needle.BadRequestError, match="key"):
        needle.build_index(lake, root, key_column="track")
    with pytest.raises(needle.BadRequestError, match="data is empty"):
        needle.build_index([], root)


def test_shares_give_the_one_machine_index(plays, tmp_path):
    plan = needle.shares.plan(plays.lake, tmp_path, key_column="user_id", shares=3, ranges=2)
    scanned = [needle.shares.scan(plan, share) for share in range(plan.shares)]
    merged = [needle.shares.merge(plan, number, scanned) for number in range(plan.ranges)]
    assert needle.shares.publish(plan, merged)["num_keys"] == len(USERS)
    assert needle.open(tmp_path).lookup_many(USERS).to_pylist() == rows_of(plays.rows, *USERS)


def test_a_merge_reads_its_shares_together(tmp_path, monkeypatch):
    rows = [row for day in range(1, 32) for row in write_day(tmp_path / "lake/a", day, rows=20)]
    rows += [row for day in range(1, 5) for row in write_day(tmp_path / "lake/b", day, rows=20)]
    with FakeS3() as s3:
        for name, value in s3.env().items():
            monkeypatch.setenv(name, value)
        root = f"{s3.uri}/index"
        plan = needle.shares.plan(tmp_path / "lake", root, key_column="user_id", shares=35, ranges=2)
        assert plan.shares > 32  # more than are open at once
        scanned = [needle.shares.scan(plan, share) for share in range(plan.shares)]
        s3.gather(8, when=lambda request: request.method == "GET" and request.path.endswith(".share"))
        merged = [needle.shares.merge(plan, number, scanned) for number in range(plan.ranges)]
        assert s3.faults[0][0] == 0
        needle.shares.publish(plan, merged)
        assert needle.open(root).lookup_many(USERS).to_pylist() == rows_of(rows, *USERS)


def test_progress(plays, tmp_path):
    seen = []
    needle.build_index(plays.lake, tmp_path, key_column="user_id", progress=lambda *event: seen.append(event))
    assert any(stage and done == total > 0 for stage, done, total in seen)


def test_messages_go_to_the_callback_or_to_logging(caplog):
    seen = []
    for job in (needle._jobs.Job(log=lambda *event: seen.append(event)), needle._jobs.Job()):
        hooks = job.hooks.pointer
        hooks.log(hooks.context, lib.NEEDLE_LOG_WARNING, "100% é".encode())
    assert seen == [("warning", "100% é")]
    assert caplog.record_tuples == [("needle", logging.WARNING, "100% é")]


def test_an_exception_in_a_callback_cancels_the_build(plays, tmp_path):
    with pytest.raises(ZeroDivisionError):
        needle.build_index(plays.lake, tmp_path, key_column="user_id", progress=lambda *event: 1 / 0)
    with pytest.raises(needle.NotFoundError):
        needle.open(tmp_path)


def test_cancelling_a_build_that_waits(served, tmp_path):
    served.gate.clear()
    with pytest.raises(needle.CancelledError):
        needle.build_index(served.files, tmp_path / "new", key_column="user_id", cancelled=served.held.is_set)


def test_a_store_signs_with_what_its_function_gives(plays, caplog):
    def credentials():
        expires = dt.datetime.now(dt.timezone.utc) + dt.timedelta(hours=1)
        return needle.Credentials(
            access_key="AKID", secret_key="hush", session_token="token", expires=expires
        )

    def rows_through(**service):
        store = needle.Store(
            s3=needle.Service(endpoint=server.endpoint, region="eu-north-1", **service), max_attempts=1
        )
        return needle.inspect_parquet("s3://bucket/01.parquet", store=store)["num_rows"]

    with GatedServer(plays.lake) as server:
        assert rows_through(credentials=credentials) == 2000
        assert re.search("Credential=AKID/.*/eu-north-1/", server.log[-1].headers["Authorization"])
        assert server.log[-1].headers["x-amz-security-token"] == "token"
        assert rows_through(anonymous=True) == 2000
        assert "Authorization" not in server.log[-1].headers
        with pytest.raises(needle.StoreError):
            rows_through(credentials=lambda: 1 / 0)
    assert "ZeroDivisionError" in caplog.text
    assert "hush" not in repr(credentials()) + repr(needle.Service(secret_key="hush"))


def test_a_pickled_index_opens_the_same_place(plays, tmp_path, monkeypatch):
    monkeypatch.chdir(plays.root.parent)
    pickled = pickle.dumps(needle.open(plays.root.name, cache_mb=0.5, store=needle.Store(retry_timeout=1)))
    monkeypatch.chdir(tmp_path)
    assert pickle.loads(pickled).lookup(USERS[3]).to_pylist() == rows_of(plays.rows, USERS[3])


# Exported functions that Python has no use for, and why.
TENANT_CALLS = ["open", "close", "lookup", "scan", "sql", "ingest_buffer", "ingest_callback", "ingest_arrow"]
UNUSED = {
    "needle_index_ask_followers": "lookups ask by themselves",
    "needle_lake_tables": "Lake.tables() and a tenant's describe() tell more",
    "needle_sql_result_write": "a result becomes Rows, which write_rows() and to_pydict() take",
    "needle_upkeep_step": "Lake.upkeep() runs until it is stopped",
    "needle_sql_init": "the first query starts the worker",
    "needle_text_decode": "Python has codecs of its own",
    "needle_scope_spec_of": "describe() gives a scope's members",
    "needle_lake_erase_key": "erase() refuses None itself, and takes the general call",
    "needle_lake_erase_namespace": "likewise",
    **{
        f"needle_tenant_{name}": "it only adds a scope to a lake's call, as Tenant does to Lake's methods"
        for name in TENANT_CALLS
    },
}


def test_python_reaches_every_exported_function():
    symbols = subprocess.check_output(
        ["nm", "-D", "--defined-only", BUILD_DIR / "lib/libneedle.so"], text=True
    )
    exported = set(re.findall(r" T (needle_\w+)", symbols))
    sources = "".join(path.read_text() for path in (SOURCE_DIR / "bindings/python/needle").glob("*.py"))
    native = "".join(path.read_text() for path in (SOURCE_DIR / "bindings").rglob("*.c"))
    reached = {*re.findall(r"lib\.(needle_\w+)", sources), *re.findall(r"\b(needle_\w+)\(", native)}
    assert exported - reached == set(UNUSED)


def test_every_status_has_its_exception():
    statuses = [getattr(lib, name) for name in dir(lib) if re.fullmatch("NEEDLE_E[A-Z]+", name)]
    errors = [needle._calls.error(status, b"") for status in statuses]
    assert len(errors) >= 17
    assert [error.code for error in errors if type(error) is needle.NeedleError] == []


def test_every_public_name_is_documented():
    for name in set(needle.__all__) - {"Key", "Report", "SqlParams"}:  # aliases of types
        public = getattr(needle, name)
        members = [
            value for key, value in vars(public).items() if callable(value) and not key.startswith("_")
        ]
        assert all(item.__doc__ for item in (public, *(members if isinstance(public, type) else ()))), name
