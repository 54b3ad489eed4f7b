"""The routes, against the command line and DuckDB; and requests that are wrong."""

import contextlib
import json
import random
from urllib.parse import quote

import pytest

from support.daemon import ARROW, Daemon, Reply
from support.rows import read_ipc

DAY_2, DAY_4 = 1704153600000, 1704326400000


@pytest.fixture(scope="module")
def daemon(small):
    with Daemon("--index", small.index, "--max-keys", 50) as running:
        yield running


def steady(report):
    """A report without what differs from run to run."""
    if "results" in report:
        return [steady(result) for result in report["results"]]
    assert report["timings"]["total_ms"] >= 0
    return {
        **report,
        "timings": None,
        "totals": (report["totals"]["rows"], report["totals"]["files_touched"]),
    }


@pytest.mark.parametrize(
    ("parameters", "options"),
    [
        ({}, ""),
        ({"offset": 3, "limit": 5}, "--offset 3 --limit 5"),
        ({"limit": 0}, "--limit 0"),
        ({"columns": "country,user_id"}, "--columns country,user_id"),
        ({"since_ms": DAY_2, "until_ms": DAY_4}, "--since 2024-01-02T00:00:00Z --until 2024-01-04T00:00:00Z"),
        ({"since_ms": 20240103}, "--since +20240103"),
        ({"since": "2024-01-03", "until": "2024-01-03"}, "--since 2024-01-03 --until 2024-01-03"),
        ({"order": "desc", "limit": 7}, "--order desc --limit 7"),
        ({"order": "asc"}, "--order asc"),
        ({"covering_only": "true"}, "--covering-only"),
        ({"verify": 0}, "--no-verify"),
    ],
)
def test_gives_what_the_command_line_gives(daemon, small, parameters, options):
    expected = steady(small.json("query", small.heavy, *options.split()))
    assert steady(daemon.query(key=small.heavy, **parameters).json()) == expected
    assert steady(daemon.post(keys=[small.heavy], **parameters).json()) == [expected]


def test_many_keys(daemon, small):
    keys = [small.light, "nobody", small.heavy]
    expected = steady(small.json("query", *keys, "--columns", "user_id"))
    assert steady(daemon.post(keys=keys, columns=["user_id"], limit=None).json()) == expected
    assert steady(daemon.query(key=keys, columns="user_id").json()) == expected
    assert daemon.post(keys=[]).json()["results"] == []


def test_arrow_by_accept(daemon, small):
    reply = daemon.query(key=small.heavy, headers={"Accept": f"text/html, {ARROW};q=0.9, */*;q=0.1"})
    assert (reply.headers["Content-Type"], reply.headers["X-Needle-Truncated"]) == (ARROW, "false")
    assert read_ipc(reply.body).to_pylist() == small.expected("user_id = ?", small.heavy)
    for accept in ("*/*", f"{ARROW};q=0", f"application/json, {ARROW}; q=0.5", ARROW + "x", ",;,"):
        assert daemon.query(key=small.light, headers={"Accept": accept}).json()["rows"]


def test_covering_values_by_accept(daemon, small):
    reply = daemon.query(key=small.heavy, covering_only=1, headers={"Accept": ARROW})
    assert read_ipc(reply.body).to_pylist() == small.rows(small.heavy, "--covering-only") != []


def test_dimensions(daemon, small):
    def rows(**parameters):
        return read_ipc(daemon.query(headers={"Accept": ARROW}, **parameters).body).to_pylist()

    track = small.expected("user_id = ?", small.light)[0]["track_uri"]
    assert rows(dimension="track_uri", key=track) == small.expected("track_uri = ?", track)
    expected = small.expected("duration_ms BETWEEN 5000 AND 5050")
    assert expected and rows(dimension="duration_ms", range_start=5000, range_end=5050) == expected


def test_min_listens(serve, tiny):
    daemon = serve("--index", tiny.index)
    for name in ("min_listens", "min_count"):
        assert [row["v"] for row in daemon.query(key="a", **{name: 2}).json()["rows"]] == [1, 2]


def test_explain_and_stats(daemon, small):
    assert daemon.get("/v1/explain", key=small.heavy).json() == small.json("explain", small.heavy)
    assert daemon.get("/v1/stats").json() == small.json("stats")


def test_max_limit(serve, tiny):
    daemon = serve("--index", tiny.index, env={"NEEDLED_MAX_LIMIT": 2})
    for parameters, count, truncated in [({}, 2, True), ({"limit": 99}, 2, True), ({"offset": 1}, 2, False)]:
        reply = daemon.query(key="a", **parameters).json()
        assert (len(reply["rows"]), reply["truncated"]) == (count, truncated)
    reply = daemon.post(keys=["b", "a"], headers={"Accept": ARROW})
    assert (read_ipc(reply.body)["v"].to_pylist(), reply.headers["X-Needle-Truncated"]) == ([3, 1], "true")


def test_threads_beyond_the_setting_are_capped_and_not_refused(serve, tiny):
    daemon = serve("--index", tiny.index, "--threads", 1)
    for threads in (0, 1, 64):
        assert [row["v"] for row in daemon.query(key="a", threads=threads).json()["rows"]] == [1, 2, 4]
    assert daemon.query(key="a", threads=-1).status == 400


def test_any_text_is_a_key(serve, make_indexed):
    keys = ["", "a b", "a+b", "100%", "x&limit=0", "é/😀?#", "nul\0in", "nul", '"\\\r\n', "a,b", "%41", "A"]
    daemon = serve("--index", make_indexed({"k": keys, "v": range(len(keys))}).index)
    for number, key in enumerate(keys):
        assert daemon.query(key=key).json()["rows"] == [{"k": key, "v": number}]
    assert [result["rows"][0]["k"] for result in daemon.post(keys=keys).json()["results"]] == keys


def test_integer_keys_keep_every_digit(serve, make_indexed):
    keys = [2**63 - 1, 2**63 - 2, -(2**63)]
    daemon = serve("--index", make_indexed({"k": keys}).index)
    assert [result["rows"] for result in daemon.post(keys=keys).json()["results"]] == [
        [{"k": k}] for k in keys
    ]
    assert "seven" in daemon.query(key="seven").refusal(400, "bad_request")


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("", '"key"'),
        ("limit=1", '"key"'),
        ("key=%", "percent"),
        ("key=%4", "percent"),
        ("key=%zz", "percent"),
        ("k%y=a", "percent"),
        ("key=%ff", "UTF-8"),
        ("key=%c0%af", "UTF-8"),
        ("key=%ed%a0%80", "UTF-8"),
        ("key%00x=a", "NUL"),
        ("key=a&dimension=track_uri%00x", "NUL"),
        ("key=a&colums=x", "colums"),
        ("key=a&format=csv", "this route takes: "),
        ("key=a&" + quote("é" * 49 + "😀"), "unknown"),
        ("keys=a,b", "array"),
        ("key=a&limit=1&limit=2", "twice"),
        ("key=a&since=2024-01-01&since_ms=1", "not both"),
        *((f"key=a&limit={value}", "limit") for value in ("", "-1", "1.5", "1e3", "0x1", "+1", "9" * 20)),
        ("key=a&offset=x", "offset"),
        ("key=a&since_ms=2024-01-01", "since_ms"),
        ("key=a&until=yesterday", "yesterday"),
        ("key=a&order=up", "order"),
        ("key=a&verify=maybe", "verify"),
        ("key=a&columns=", "columns"),
        ("key=a&columns=country,,day", "columns"),
        ("key=a&columns=nope", "nope"),
        ("key=a&dimension=country", "country"),
        ("range_start=1", "dimension"),
    ],
)
def test_bad_query_string(daemon, query, cause):
    assert cause in daemon.get(f"/v1/query?{query}").refusal(400, "bad_request")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", '"keys"'),
        (b"{}", '"keys"'),
        (b"key=a", "not JSON"),
        (b'{"keys": ["a"]', "not JSON"),
        (b'{"keys": ["a"]} x', "not JSON"),
        (b'{"keys": ["\xff"]}', "UTF-8"),
        (b'{"keys": ["\\ud800"]}', "UTF-8"),
        ('{"keys": ["a"]}'.encode("utf-16"), "UTF-8"),
        (b'{"keys": ["a"], "keys": ["b"]}', "duplicate"),
        (b"[" * 100_000, "not JSON"),
        (b'["a"]', "object"),
        (b'{"keys": "a"}', "array"),
        (b'{"keys": [null]}', "string or an integer"),
        (b'{"keys": [1.5]}', "string or an integer"),
        (b'{"keys": [18446744073709551615]}', "as a string"),
        (b'{"keys": ["a"], "limit": -1}', "limit"),
        (b'{"keys": ["a"], "limit": 1.5}', "limit"),
        (b'{"keys": ["a"], "since_ms": 1e300}', "since_ms"),
        (b'{"keys": ["a"], "limit": true}', "limit"),
        (b'{"keys": ["a"], "columns": [1]}', "columns"),
        (b'{"keys": ["a"], "columns": []}', "columns"),
        (b'{"keys": ["a"], "order": {}}', "order"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_bad_body(daemon, body, cause):
    assert cause in daemon.request("POST", "/v1/query", body).refusal(400, "bad_request")


def test_bodies_as_clients_send_them(daemon, small):
    body = json.dumps({"keys": [small.light], "offset": 1.0}, indent=1).replace("\n", "\r\n").encode()
    for form in (b"\xef\xbb\xbf" + body, iter([body[:5], body[5:]])):
        assert daemon.request("POST", "/v1/query?limit=1", form).json()["results"][0]["totals"]["rows"] == 1


def test_sizes_are_limited(daemon):
    for body in (b" " * (2**20 + 1), b" " * (70 << 20), iter([b" " * 2**19] * 5)):
        assert "body" in daemon.request("POST", "/v1/query", body).refusal(413, "limit_exceeded")
    for length in (b"99999999999", b"2000000", b"2000000\r\nExpect: 100-continue"):  # and no body follows
        start = b"POST /v1/query HTTP/1.1\r\nHost: localhost\r\nContent-Length: " + length + b"\r\n\r\n"
        daemon.raw(start).refusal(413, "limit_exceeded")
    with daemon.send(start) as connection:
        assert connection.makefile("rb").read().startswith(b"HTTP/1.1 413")
    assert daemon.request("POST", "/v1/query", b'{"keys":["a"]}'.ljust(2**20)).json()["results"]
    assert "51 keys" in daemon.post(keys=["a"] * 51).refusal(413, "limit_exceeded")
    assert len(daemon.post(keys=["a"] * 50).json()["results"]) == 50
    assert daemon.query(key="k" * 10_000, headers={"X-Padding": "c" * 16_384}).json()["rows"] == []
    daemon.query(key="k" * 40_000).refusal(414, "limit_exceeded")
    daemon.query(key="a", headers={"X-Padding": "c" * 70_000}).refusal(431, "limit_exceeded")


def test_routes_and_methods(daemon):
    for path in ("/", "/v1/query/", "/v1/../health", "/health%00", "/%ff"):
        daemon.get(path).refusal(404, "not_found")
    daemon.query(key="a", table="other").refusal(404, "not_found")
    reply = daemon.request("DELETE", "/v1/query?key=a")
    reply.refusal(405, "method_not_allowed")
    assert "POST" in reply.headers["Allow"]
    head = daemon.request("HEAD", "/health")
    assert (head.status, head.body) == (200, b"")
    assert daemon.get(daemon.url + "/health").json() == {"ok": True}


def test_a_body_has_one_framing(daemon):
    for headers in (b"Transfer-Encoding: chunked\r\nContent-Length: 5", b"Transfer-Encoding: gzip"):
        reply = daemon.raw(b"POST /v1/query HTTP/1.1\r\nHost: localhost\r\n" + headers + b"\r\n\r\n0\r\n\r\n")
        assert "chunked" in reply.refusal(400, "bad_request")


def test_a_connection_outlives_errors(daemon, small):
    with daemon.send() as connection:
        for target, status in [(b"key=\xff", 400), (b"key=" + small.light.encode(), 200)] * 2:
            connection.sendall(b"GET /v1/query?" + target + b" HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert Reply.read_from(connection).json(status)


def test_mangled_requests_harm_no_one(daemon, small):
    body = b'{"keys":["a",1],"columns":["day"],"limit":3}'
    whole = b"POST /v1/query?order=asc&since=2024-01-02 HTTP/1.1\r\nHost: localhost\r\nAccept: a/b;q=1\r\n"
    whole += b"X-Request-Id: 1\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    rng = random.Random(5)
    for _ in range(300):
        data = bytearray(whole)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data))
            data[at : at + rng.randint(0, 4)] = rng.choices(b'\0\r\n %&="\\:?\xff0a', k=rng.randint(0, 3))
        with daemon.send(data) as connection, contextlib.suppress(OSError):
            connection.shutdown(1)
            assert not connection.recv(12).endswith(b"500"), data
    assert daemon.query(key=small.light).json()["rows"]
    assert daemon.log()
