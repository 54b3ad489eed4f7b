"""Life in production: new registries, damage, overload, slow clients, logs and shutdown."""

import contextlib
import json
import math
import os
import select
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support import web
from support.daemon import NEEDLED, Endpoint, Reply, environment, eventually

QUERY_A = b"GET /v1/query?key=a HTTP/1.1\r\nHost: localhost\r\n\r\n"


def values(reply):
    return [row["v"] for row in reply.json()["rows"]]


def publish(lake, name, **columns):
    pq.write_table(pa.table(columns), lake.lake / f"part-{name}.parquet")
    lake.run("index", "--data", lake.lake, "--key-column", "k")


def is_closed(connection):
    """Whether the daemon has hung up; reads nothing."""
    watcher = select.poll()
    watcher.register(connection, select.POLLRDHUP)
    return bool(watcher.poll(0))


def test_follows_the_registry_without_a_failed_request(serve, tiny):
    daemon, done = serve("--index", tiny.index, env={"NEEDLED_POLL_SECS": 0.01}), threading.Event()
    final = [1, 2, 4, *range(10, 16)]

    def read():
        longest = 3
        while not done.wait(0.002):
            got = values(daemon.query(key="a"))
            assert got == final[: len(got)] and len(got) >= longest
            longest = len(got)

    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(read) for _ in range(3)]
        try:
            for value in final[3:]:
                publish(tiny, f"x{value}", k=["a"], v=[value])
                if value % 2:
                    tiny.run("compact")
            eventually(lambda: values(daemon.query(key="a")) == final)
            tiny.run("forget", "--key", "b")
            eventually(lambda: values(daemon.query(key="b")) == [])
        finally:
            done.set()
        for reader in readers:
            reader.result()


def test_an_index_and_lake_on_s3(cli, serve, tiny, s3):
    data, root = s3.add_folder(tiny.lake, "lake"), f"{s3.uri}/index"
    build = ["index", "--data", data, "--index", root, "--key-column", "k"]
    cli(*build, env=s3.env())
    daemon = serve("--index", root, "--poll-secs", 0.05, env=s3.env())
    assert values(daemon.query(key="a")) == [1, 2, 4]
    assert daemon.get("/readyz").status == 200

    s3.add("lake/part-2.parquet", (tiny.lake / "part-1.parquet").read_bytes())
    cli(*build, env=s3.env())
    eventually(lambda: values(daemon.query(key="a")) == [1, 2, 4, 4])

    s3.fault(web.Reply(403, b"<Error><Code>AccessDenied</Code></Error>"), times=math.inf)
    eventually(lambda: daemon.get("/readyz").status == 503)
    assert "s3://" in daemon.logged("refresh_failed")["message"]


def test_a_replaced_file_does_not_wait_for_the_poll(serve, tiny):
    daemon = serve("--index", tiny.index, "--poll-secs", 3600)
    publish(tiny, 1, k=["a", "c", "c"], v=[40, 50, 60])
    eventually(lambda: daemon.query(key="c").status == 200)
    assert values(daemon.query(key="c")) == [50, 60]


def test_sighup_looks_for_a_registry(serve, tiny):
    daemon = serve("--index", tiny.index, "--poll-secs", 0)
    publish(tiny, 2, k=["d"], v=[6])
    assert values(daemon.query(key="d")) == []
    daemon.process.send_signal(signal.SIGHUP)
    daemon.logged("reloaded", table="default")
    assert values(daemon.query(key="d")) == [6]


@pytest.mark.parametrize("damage", ["cut short", "newer format", "fragment missing", "fragment cut short"])
def test_keeps_the_old_registry_if_the_new_one_is_damaged(serve, tiny, damage):
    daemon, registry = serve("--index", tiny.index, "--poll-secs", 0), tiny.index / "registry.json"
    before = set(tiny.index.rglob("*"))
    publish(tiny, 2, k=["a"], v=[6])
    files = {
        path: path.read_bytes() for path in {registry, *tiny.index.rglob("*")} - before if path.is_file()
    }
    good = registry.read_text()
    if damage == "cut short":
        registry.write_text(good[: len(good) // 2])
    elif damage == "newer format":
        registry.write_text(json.dumps({**json.loads(good), "format_version": 999}))
    else:
        for path, data in files.items():
            path.unlink() if damage == "fragment missing" else path.write_bytes(data[: len(data) // 2])

    daemon.process.send_signal(signal.SIGHUP)
    assert daemon.logged("refresh_failed")["level"] == "error"
    assert values(daemon.query(key="a")) == [1, 2, 4]
    ready = daemon.get("/readyz").json()
    assert ready["ok"] and ready["failing"] and "lag_seconds" in ready
    assert daemon.metric('needled_index_failing{table="default"}') == 1
    assert daemon.metric('needled_index_refresh_failures_total{table="default"}') == 1

    registry.write_text(good)
    for path, data in files.items():
        path.write_bytes(data)
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: values(daemon.query(key="a")) == [1, 2, 4, 6])


@pytest.mark.parametrize("part", ["index", "lake"])
def test_readiness_follows_the_index_and_the_lake(serve, tiny, tmp_path, part):
    daemon, folder = serve("--index", tiny.index), getattr(tiny, part)
    folder.rename(tmp_path / "away")
    assert "/" not in daemon.get("/readyz").refusal(503, "unavailable")
    assert str(folder) in daemon.logged("not_ready")["message"]
    assert daemon.get("/health").json() == {"ok": True}
    (tmp_path / "away").rename(folder)
    eventually(lambda: daemon.get("/readyz").status == 200)


def test_ping_skips_files_that_the_index_has_dropped(tiny):
    for name in range(2, 9):
        pq.write_table(pa.table({"k": ["z"], "v": [name]}), tiny.lake / f"part-{name}.parquet")
    publish(tiny, 9, k=["z"], v=[9])
    for name in range(1, 10):
        (tiny.lake / f"part-{name}.parquet").unlink()
    tiny.run("index", "--data", tiny.lake, "--key-column", "k")
    with needle.open(tiny.index) as index:
        index.ping(timeout=60)
        (tiny.lake / "part-0.parquet").unlink()
        with pytest.raises(needle.NotFoundError, match="part-0"):
            index.ping()


def test_one_lost_file_leaves_it_ready(serve, tiny):
    (tiny.lake / "part-0.parquet").unlink()
    daemon = serve("--index", tiny.index)
    assert daemon.get("/readyz").json() == {"ok": True}
    assert values(daemon.query(key="c")) == [5]


def assert_overloaded(reply):
    assert reply.headers["Retry-After"] == "1"
    return reply.refusal(503, "overloaded")


def test_a_full_queue_is_refused_and_the_rest_are_served(serve, held_lake):
    daemon = serve(*held_lake.options, "--workers", 1, "--max-queue", 1, "--queue-timeout-secs", 60)
    with daemon.send(QUERY_A) as first, daemon.send(QUERY_A) as second:
        eventually(lambda: daemon.metric("needled_requests_queued") == 1)
        assert_overloaded(daemon.query(key="a"))
        assert daemon.get("/health").status == 200
        held_lake.flowing.set()
        assert values(Reply.read_from(first)) == values(Reply.read_from(second)) == [1, 2, 4]
    assert daemon.metric("needled_workers_busy") == 0


def test_the_wait_for_a_worker_is_bounded(serve, held_lake):
    daemon = serve(*held_lake.options, "--workers", 1, "--queue-timeout-secs", 0.05)
    with daemon.send(QUERY_A) as first:
        eventually(lambda: daemon.metric("needled_workers_busy") == 1)
        assert_overloaded(daemon.query(key="a"))
        assert daemon.metric("needled_requests_queued") == 0
        held_lake.flowing.set()
        assert Reply.read_from(first).status == 200


def test_a_store_that_hangs(serve, held_lake):
    daemon = serve(*held_lake.options, "--query-timeout-secs", 0.1)
    daemon.query(key="a").refusal(504, "timeout")
    daemon.get("/readyz").refusal(503, "unavailable")


def test_too_many_connections(serve, held_lake):
    daemon = serve(*held_lake.options, "--max-connections", 2, "--metrics-listen", "127.0.0.1:0")
    metrics = Endpoint(daemon.logged("listening_for_metrics")["url"])
    with daemon.send(QUERY_A) as first, daemon.send(QUERY_A) as second:
        eventually(lambda: metrics.metric("needled_workers_busy") == 2)
        assert "connections" in assert_overloaded(daemon.query(key="a"))
        held_lake.flowing.set()
        assert Reply.read_from(first).status == Reply.read_from(second).status == 200


def test_silent_clients_give_way(serve, tiny):
    daemon = serve("--index", tiny.index, "--max-connections", 2, "--client-timeout-secs", 3600)
    with daemon.send(b"GET /") as first, daemon.send(b"GET /") as second:
        eventually(lambda: daemon.get("/health").status == 200)
        eventually(lambda: is_closed(first) or is_closed(second))


@pytest.fixture
def wide(make_indexed):
    """Key "a" has 16 MB of rows, more than sockets hold."""
    return make_indexed({"k": ["a"] * 1600 + ["b"], "v": ["x" * 10_000] * 1600 + ["y"]})


def test_slow_clients_hold_up_no_one(serve, wide):
    daemon = serve("--index", wide.index, "--workers", 1, "--client-timeout-secs", 3600)
    starts = [b"", b"GET /v1/qu", QUERY_A[:-2], b"POST /v1/query HTTP/1.1\r\nContent-Length: 9\r\n\r\n{"]
    with contextlib.ExitStack() as stack:
        reader = stack.enter_context(daemon.send(QUERY_A))
        reader.recv(1, socket.MSG_PEEK)
        for start in starts * 25:
            stack.enter_context(daemon.send(start))
        assert values(daemon.query(key="b")) == ["y"]
        assert len(values(Reply.read_from(reader))) == 1600


@pytest.mark.parametrize(
    "start", [b"GET /", QUERY_A[:-2] + b"X: ", b"POST /health HTTP/1.1\r\nContent-Length: 99999\r\n\r\n"]
)
def test_a_trickle_is_cut_off(serve, tiny, start):
    daemon = serve("--index", tiny.index, "--client-timeout-secs", 0.2)

    def dropped():
        with contextlib.suppress(ConnectionError):  # on a loaded machine, this request is too slow as well
            return daemon.metric("needled_connections_dropped_total") >= 1

    with daemon.send(start) as connection, contextlib.suppress(ConnectionError):
        eventually(lambda: is_closed(connection) or not connection.send(b"x"))
    eventually(dropped)


def test_a_connection_that_rests_is_closed(serve, tiny):
    daemon = serve("--index", tiny.index, "--idle-timeout-secs", 0.1, "--client-timeout-secs", 3600)
    with daemon.send(QUERY_A) as connection:
        reply = Reply.read_from(connection)
        assert (reply.status, reply.headers["Connection"] != "close") == (200, True)
        eventually(lambda: is_closed(connection))


def test_replies_stay_within_their_memory(serve, wide):
    assert "fewer rows" in serve("--index", wide.index, "--reply-memory-mb", 1).query(key="a").refusal(
        413, "limit_exceeded"
    )
    daemon = serve("--index", wide.index, "--reply-memory-mb", 20)
    with daemon.send(QUERY_A) as reader:
        reader.recv(1, socket.MSG_PEEK)
        assert_overloaded(daemon.query(key="a"))
        assert values(daemon.query(key="b")) == ["y"]
    eventually(lambda: daemon.metric("needled_reply_memory_bytes") == 0)


def refuses_connections(daemon):
    try:
        daemon.send().close()
    except ConnectionError:
        return True
    return False


def test_sigterm_drains(serve, held_lake):
    daemon = serve(
        *held_lake.options, "--workers", 1, "--queue-timeout-secs", 60, "--metrics-listen", "127.0.0.1:0"
    )
    metrics = Endpoint(daemon.logged("listening_for_metrics")["url"])
    with daemon.send(QUERY_A) as first, daemon.send(QUERY_A) as second, daemon.send() as idle:
        eventually(lambda: metrics.metric("needled_requests_queued") == 1)
        daemon.process.terminate()
        daemon.logged("draining")
        assert refuses_connections(daemon)
        assert "shutting down" in metrics.get("/readyz").refusal(503, "unavailable")
        eventually(lambda: is_closed(idle))
        held_lake.flowing.set()
        for reply in map(Reply.read_from, (first, second)):
            assert (values(reply), reply.headers["Connection"]) == ([1, 2, 4], "close")
    assert daemon.process.wait(60) == 0
    assert daemon.log()[-1]["event"] == "stopped"


def test_a_drain_has_an_end(serve, held_lake):
    daemon = serve(*held_lake.options, "--drain-secs", 0.1)
    with daemon.send(QUERY_A) as stuck:
        eventually(lambda: daemon.metric("needled_workers_busy") == 1)
        daemon.stop()
        Reply.read_from(stuck).refusal(503, "cancelled")


def test_the_log(serve, tiny):
    daemon = serve("--index", tiny.index, "--token", "private-token")
    reply = daemon.query(key="private-key", token="private-token")
    line = daemon.logged("request", request_id=reply.headers["X-Request-Id"])
    assert (line["route"], line["status"], line["table"], line["bytes"]) == (
        "/v1/query",
        200,
        "default",
        len(reply.body),
    )
    assert daemon.get("/private-path", headers={"X-Request-Id": "ours-1"}).headers["X-Request-Id"] == "ours-1"
    assert daemon.logged("request", request_id="ours-1")["error"] == "not_found"
    daemon.query(key="a", since="private-text", token="private-token", headers={"X-Request-Id": '"private'})
    daemon.query(key="a", token="private-guess")
    daemon.raw(b'"\xff /health HTTP/1.1\r\n\r\n')
    daemon.stop()
    assert "private" not in json.dumps(daemon.log())


def test_a_log_that_no_one_reads_stops_nothing(tiny):
    with subprocess.Popen(
        [NEEDLED, "--index", tiny.index], env=environment({}), stderr=subprocess.PIPE
    ) as process:
        try:
            url = next(line for line in map(json.loads, process.stderr) if line["event"] == "listening")[
                "url"
            ]
            with Endpoint(url).send() as connection:
                for _ in range(1000):
                    connection.sendall(QUERY_A)
                    assert Reply.read_from(connection).status == 200
            os.kill(process.pid, signal.SIGTERM)
            assert process.wait(60) == 0
        finally:
            process.kill()
