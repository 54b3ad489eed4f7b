"""Tenants share a daemon fairly: its workers, queue, connections and memory, and rates of their own."""

import contextlib
import csv
import io
import itertools
import json

import pytest

import needle
from support.daemon import Reply, eventually
from support.tokens import OPERATOR, SECRET, token

CREDENTIALS = {"NEEDLED_TOKEN": OPERATOR, "NEEDLED_JWT_SECRET": SECRET}
ENDLESS = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 - 1 FROM c) SELECT count(*) FROM c"


@pytest.fixture
def start(serve, tmp_path):
    needle.init_lake(tmp_path / "managed")
    with needle.open_lake(tmp_path / "managed") as lake:
        lake.create_table("t", "org:utf8,user:utf8", packing_key="org", lookup_key="user", tenant_scoped=True)
    return lambda *options: serve("--lake", tmp_path / "managed", "--roles", "api", *options, env=CREDENTIALS)


@pytest.fixture
def begin():
    """Sends a request and gives its socket, which is closed after the test."""

    def send(daemon, bearer, target, body="", length=None):
        head = f"{'POST' if body else 'GET'} {target} HTTP/1.1\r\nAuthorization: Bearer {bearer}\r\n"
        whole = f"{head}Content-Length: {length or len(body)}\r\n\r\n{body}"
        return stack.enter_context(daemon.send(whole.encode()))

    with contextlib.ExitStack() as stack:
        yield send


def usage(daemon, name):
    found = daemon.get("/v1/usage", token=OPERATOR).json()["tenants"]
    return next((one for one in found if name in (one.get("namespace"), one.get("key"))), {})


def throttled(reply):
    reply.refusal(429, "too_many_requests")
    return int(reply.headers["Retry-After"])


def refusals(daemon, limit):
    return daemon.metric(f'needled_tenant_refusals_total{{limit="{limit}"}}')


def test_slow_queries_of_one_tenant_leave_room_for_others(start, begin):
    daemon = start("--sql-workers", 2, "--queue-timeout-secs", 0.05)
    running = begin(daemon, token(namespace="a"), "/api/query", json.dumps({"sql": ENDLESS}))
    eventually(lambda: usage(daemon, "a").get("sql_workers") == 1)
    assert throttled(daemon.sql("SELECT 1", token=token(namespace="a"))) == 1
    assert throttled(daemon.sql("SELECT 1", token=OPERATOR, namespace_id="a")) == 1
    assert daemon.sql("SELECT 1", token=token(namespace="b")).status == 200
    assert daemon.query(table="t", key="u", token=token(namespace="a")).status == 200
    running.close()
    eventually(lambda: usage(daemon, "a")["sql_workers"] == 0)
    assert daemon.sql("SELECT 1", token=token(namespace="a")).status == 200
    assert (usage(daemon, "a")["refused"], refusals(daemon, "sql_workers")) == (2, 2)


def test_tenants_take_turns(serve, held_lake, begin):
    options = ("--workers", 1, "--max-queue", 6, "--queue-timeout-secs", 60)
    daemon = serve(*held_lake.options, *options, env=CREDENTIALS)
    sockets = []
    for key, held in [("b", 1), ("b", 2), ("b", 3), ("b", 4), ("c", 1)]:
        sockets.append(begin(daemon, token(key=key), f"/v1/query?key={key}"))
        eventually(lambda k=key, n=held: (u := usage(daemon, k)) and u["workers"] + u["queued"] == n)
    throttled(daemon.query(key="b", token=token(key="b")))  # it has half of the queue
    held_lake.flowing.set()
    assert [Reply.read_from(one).status for one in sockets] == [200] * 5
    # The key b is in the first file, and c in the second. It came last, and is not served last.
    files = [path for path, _ in itertools.groupby(request.path for request in held_lake.log)]
    assert files[-3:] == ["/part-0.parquet", "/part-1.parquet", "/part-0.parquet"]


def test_two_busy_tenants_leave_a_worker_for_a_third(serve, held_lake, begin):
    daemon = serve(*held_lake.options, "--workers", 4, "--queue-timeout-secs", 60, env=CREDENTIALS)
    sockets = []
    for key, running in [("a", 2), ("b", 1)]:
        sockets += [begin(daemon, token(key=key), f"/v1/query?key={key}") for _ in range(3)]
        wanted = {"workers": running, "queued": 3 - running}.items()
        eventually(lambda k=key, w=wanted: w <= usage(daemon, k).items())
    assert daemon.query(key="absent", token=token(key="absent")).json()["rows"] == []
    held_lake.flowing.set()
    assert [Reply.read_from(one).status for one in sockets] == [200] * 6


def test_each_key_counts_against_the_rate_of_lookups(start):
    daemon = start("--tenant-lookups-per-sec", 1)
    assert daemon.post(table="t", keys=list(range(500)), token=token(namespace="a")).status == 200
    assert 100 < throttled(daemon.query(table="t", key="u", token=token(namespace="a"))) <= 500
    throttled(daemon.query(table="t", key="u", namespace="a", token=OPERATOR))
    assert daemon.query(table="t", key="u", token=token(namespace="b")).status == 200
    assert (usage(daemon, "a")["lookups"], refusals(daemon, "lookups")) == (500, 2)


def test_a_tenant_may_go_on_once_it_has_waited(start):
    daemon, bearer = start("--tenant-lookups-per-sec", 20), token(namespace="a")
    eventually(lambda: daemon.post(table="t", keys=[1, 2, 3], token=bearer).status == 429)
    eventually(lambda: daemon.query(table="t", key="u", token=bearer).status == 200)


def test_ingested_bytes_have_a_rate(start):
    daemon, rows = start("--tenant-ingest-bytes-per-sec", 10), '{"user": "u"}\n' * 500

    def ingest(name):
        return daemon.request("POST", "/api/ingest?table=t", rows, token=token(namespace=name, scope="write"))

    assert ingest("a").json()["rows"] == 500
    assert 100 < throttled(ingest("a")) <= 700
    assert ingest("b").json()["rows"] == 500
    assert daemon.get("/v1/stats", table="t", token=OPERATOR).json()["num_rows"] == 1000
    assert usage(daemon, "a")["ingested_bytes"] == len(rows)


def test_a_tenant_gets_half_of_the_connections(start, begin):
    daemon, target = start("--max-connections", 8), "/v1/query?table=t&key=u"
    kept = [begin(daemon, token(namespace="a"), target) for _ in range(4)]
    assert [Reply.read_from(one).status for one in kept] == [200] * 4
    reply = daemon.get(target, token=token(namespace="a"))
    assert (throttled(reply), reply.headers["Connection"]) == (1, "close")
    assert daemon.get(target, token=token(namespace="b")).status == 200
    kept[0].close()
    eventually(lambda: daemon.get(target, token=token(namespace="a")).status == 200)


def test_a_tenant_gets_half_of_the_memory_for_uploads(start, begin):
    daemon, blanks = start("--ingest-memory-mb", 1), "\n" * 400_000
    a, b = (token(namespace=name, scope="write") for name in "ab")
    begin(daemon, a, "/api/ingest?table=t", blanks, length=500_000)
    eventually(lambda: daemon.metric("needled_ingest_memory_bytes") == len(blanks))
    throttled(daemon.request("POST", "/api/ingest?table=t", blanks, token=a))
    assert (
        daemon.request("POST", "/api/ingest?table=t", blanks + '{"user": "u"}', token=b).json()["rows"] == 1
    )


def test_usage_is_the_operators_and_stays_bounded(start):
    daemon = start("--max-tenants", 5)
    names = [f'"{number}\n' for number in range(20)] + ["é" * 1000 + end for end in "ab"]
    for name in names:
        daemon.query(table="t", key="u", namespace=name, token=OPERATOR).json()
        eventually(lambda: daemon.metric("needled_connections") == 1)
    kept = [one["namespace"] for one in daemon.get("/v1/usage", token=OPERATOR).json()["tenants"]]
    assert kept[2:] == names[19:16:-1] and kept[0] != kept[1] and len(kept[0].encode()) <= 128
    (one,) = daemon.get("/v1/usage", namespace=names[-1], token=OPERATOR).json()["tenants"]
    assert (one["requests"], one["lookups"], one["reply_bytes"] > 0) == (1, 1, True)
    assert (daemon.metric("needled_tenants"), daemon.metric("needled_tenants_forgotten_total")) == (5, 17)
    for bearer in (token(all=True), token(namespace=names[-3]), token(key="u")):
        daemon.get("/v1/usage", token=bearer).refusal(403, "forbidden")
    daemon.get("/v1/usage").refusal(401, "unauthenticated")


def test_a_result_as_csv(start):
    daemon, text = start(), 'a,"b"\nç'
    for how in ({"format": "csv"}, {"headers": {"Accept": "text/csv, application/json;q=0.5"}}):
        reply = daemon.sql("SELECT ? AS s, 7 AS n", params=[text], token=OPERATOR, **how)
        assert (reply.status, reply.headers["Content-Type"]) == (200, "text/csv; charset=utf-8")
        assert list(csv.reader(io.StringIO(reply.body.decode(), newline=""))) == [["s", "n"], [text, "7"]]
    daemon.sql("SELECT nothing", token=OPERATOR, format="csv").refusal(400, "bad_request")
