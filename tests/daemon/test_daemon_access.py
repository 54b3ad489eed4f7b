"""Who may see what: tokens, scopes, TLS, and the addresses that need them."""

import contextlib
import http.client
import json
import ssl

import pytest

import needle
from support.daemon import ARROW, Daemon, Endpoint, run_needled
from support.rows import read_ipc
from support.tokens import OPERATOR, SECRET, bad_tokens, key_pair, token

CREDENTIALS = {"NEEDLED_TOKEN": OPERATOR, "NEEDLED_JWT_SECRET": SECRET}


@pytest.fixture(scope="module")
def daemon(small, tmp_path_factory):
    keys = tmp_path_factory.mktemp("keys") / "public.pem"
    keys.write_text(key_pair("RS256")[1] + key_pair("ES256")[1])
    with Daemon("--index", small.index, "--jwt-public-key", keys, env=CREDENTIALS) as running:
        yield running


def test_only_the_probes_need_no_token(daemon):
    for path in ("/v1/query?key=a", "/v1/explain?key=a", "/v1/stats", "/v1/query?key=%"):
        for header in (None, "", "Bearer", "Bearer ", OPERATOR, f"Basic {OPERATOR}", "Bearer \xff"):
            reply = daemon.get(path, headers={} if header is None else {"Authorization": header})
            reply.refusal(401, "unauthenticated")
            assert reply.headers["WWW-Authenticate"] == "Bearer"
    daemon.post(keys=["a"]).refusal(401, "unauthenticated")
    assert [daemon.get(path).status for path in ("/health", "/readyz", "/metrics")] == [200] * 3
    assert daemon.get("/v1/stats", headers={"Authorization": f"bearer  {OPERATOR} "}).json()["num_keys"]


def test_bad_tokens(daemon):
    for name, text, cause in bad_tokens():
        assert cause in daemon.query(key="a", token=text).refusal(401, "unauthenticated"), name


def test_a_token_does_not_stick_to_its_connection(daemon):
    with contextlib.closing(daemon.connect()) as connection:
        for bearer, status in [(OPERATOR, 200), (None, 401), (token(key="a"), 403)]:
            connection.request(
                "GET", "/v1/stats", headers={"Authorization": f"Bearer {bearer}"} if bearer else {}
            )
            with connection.getresponse() as response:
                assert response.read() and response.status == status


@pytest.mark.parametrize("algorithm", ["HS256", "RS256", "ES256"])
def test_a_key_token_reads_that_key_only(daemon, small, algorithm):
    own, bearer = small.light, token(algorithm, key=small.light)
    rows = read_ipc(daemon.query(key=own, token=bearer, headers={"Accept": ARROW}).body)
    assert rows.to_pylist() == small.expected("user_id = ?", own)
    for reply in (
        daemon.query(key=small.heavy, token=bearer),
        daemon.query(key=own + "\0", token=bearer),
        daemon.query(key=[own, "nobody"], token=bearer),
        daemon.post(keys=[own, small.heavy], token=bearer),
        daemon.query(key=small.heavy, covering_only=1, token=bearer),
        daemon.query(key=small.heavy, columns="nope", token=bearer),
        daemon.query(key=own, dimension="track_uri", token=bearer),
        daemon.query(key=own, dimension="nope", token=bearer),
        daemon.query(dimension="duration_ms", range_start=0, token=bearer),
        daemon.query(key=own, verify=0, token=bearer),
        daemon.get("/v1/explain", key=own, token=bearer),
        daemon.get("/v1/stats", token=bearer),
    ):
        reply.refusal(403, "forbidden")


def test_other_scopes(daemon, small):
    def statuses(bearer, **more):
        paths = ["/v1/query?key=a", "/v1/explain?key=a", "/v1/query?key=a&verify=0"]
        return [daemon.get(path + more.get("suffix", ""), token=bearer).status for path in paths]

    assert statuses(OPERATOR) == [200, 200, 200]
    assert statuses(token(all=True)) == statuses(token(all=True, tables=["default"])) == [200, 200, 403]
    assert statuses(token(all=True), suffix="&table=other") == [404] * 3
    assert statuses(token(all=True, tables=["default"]), suffix="&table=other") == [403] * 3
    for claims in ({"all": True, "tables": ["x"]}, {"all": True, "scope": "write"}, {"namespace": "a"}):
        assert statuses(token(**claims)) == statuses(token(**claims, key="a")) == [403] * 3


def test_the_commands_token_works(cli, daemon, small):
    bearer = cli("token", "--key", small.light, env=CREDENTIALS).stdout.strip()
    assert daemon.query(key=small.light, token=bearer).json()["rows"]


def test_keys_are_compared_by_value(serve, make_indexed):
    daemon = serve("--index", make_indexed({"k": [7, 70]}).index, env=CREDENTIALS)
    for granted, asked in [("7", "7"), (7, "007")]:
        assert daemon.query(key=asked, token=token(key=granted)).json()["rows"] == [{"k": 7}]
    for granted, asked in [("7", "70"), ("x", "x"), ("7", "x"), ("007", "7"), ("+7", "+7"), ("7.0", "7")]:
        daemon.query(key=asked, token=token(key=granted)).refusal(403, "forbidden")


def test_a_compound_key_is_granted_whole(serve, make_indexed):
    lake = make_indexed({"a": ["x", "x"], "b": [1, 2]}, options=("--key-column", "a,b"))
    daemon = serve("--index", lake.index, env=CREDENTIALS)
    assert daemon.query(key="x\x1f01", token=token(key="x||1")).json()["rows"] == [{"a": "x", "b": 1}]
    for granted in ("x||1", "x", "x||02"):
        daemon.query(key="x||2", token=token(key=granted)).refusal(403, "forbidden")


def test_a_confined_caller_sees_no_path(serve, tiny):
    daemon, bearer = serve("--index", tiny.index, "--cache-mb", 0, env=CREDENTIALS), token(key="a")
    replies = [daemon.query(key="a", token=bearer, covering_only=only) for only in (0, 1)]
    assert b"part-0" in daemon.query(key="a", token=OPERATOR, covering_only=1).body
    assert [reply.status for reply in replies] == [200, 200]
    for damage in (lambda path: path.write_bytes(b"changed"), lambda path: path.unlink()):
        damage(tiny.lake / "part-0.parquet")
        assert "part-0" in daemon.query(key="a", token=OPERATOR).refusal(409, "stale_file_identity")
        replies.append(daemon.query(key="a", token=bearer))
        replies[-1].refusal(409, "stale_file_identity")
    assert "part-0" in daemon.logged("lookup", request_id=replies[-1].headers["X-Request-Id"])["message"]
    for reply in replies:
        assert b"part-" not in reply.body and tiny.lake.parent.name.encode() not in reply.body


def test_an_embedder_gets_the_same_rules(tiny):
    scope = needle.Auth(secret=SECRET).verify(token(key="b", tables=["t"]))
    with needle.open(tiny.index) as index:
        assert index.lookup("b", scope=scope, table="t").to_pylist() == [{"k": "b", "v": 3}]
        for call, key, table in [
            (index.lookup, "a", "t"),
            (index.lookup, "b", None),
            (index.explain, "b", "t"),
        ]:
            with pytest.raises(needle.AuthError):
                call(key, scope=scope, table=table)


def test_browsers(serve, tiny, daemon):
    shared = serve("--index", tiny.index, "--cors-origins", "https://a.test, https://b.test", env=CREDENTIALS)
    ours, allow = {"Origin": "https://b.test"}, "Access-Control-Allow-Origin"
    preflight = shared.request("OPTIONS", "/v1/query?key=a", headers=ours)
    assert (preflight.status, preflight.body, preflight.headers[allow]) == (204, b"", "https://b.test")
    assert "Authorization" in preflight.headers["Access-Control-Allow-Headers"]
    assert shared.query(key="a", headers=ours).headers[allow] == "https://b.test"
    assert allow not in shared.get("/health", headers={"Origin": "https://b.test.other"}).headers
    assert allow not in daemon.get("/health", headers=ours).headers


def test_tls(serve, small, certificate):
    options, context = certificate
    daemon = serve("--index", small.index, "--token", OPERATOR, *options, tls=context)
    assert daemon.url.startswith("https://")
    reply = daemon.query(key=small.heavy, token=OPERATOR, headers={"Accept": ARROW})
    assert read_ipc(reply.body).to_pylist() == small.expected("user_id = ?", small.heavy)
    daemon.request("POST", "/v1/query", b" " * (20 << 20), token=OPERATOR).refusal(413, "limit_exceeded")
    with pytest.raises(ssl.SSLCertVerificationError):
        Endpoint(daemon.url, ssl.create_default_context()).get("/health")
    with pytest.raises((ConnectionError, http.client.HTTPException)):
        Endpoint(daemon.url).get("/health")
    with daemon.send(b"\x16\x03"):
        assert daemon.get("/health").json() == {"ok": True}


def test_a_key_of_another_certificate(tiny, certificate, tmp_path):
    (tmp_path / "other.pem").write_text(key_pair("ES256")[0])
    options = [*certificate[0][:3], tmp_path / "other.pem"]
    assert "other.pem" in run_needled("--index", tiny.index, *options, status=1).stderr


# Nothing below can listen, whatever the guard does: --check opens no port, and neither does a missing index.
@pytest.mark.parametrize(
    "address", ["0.0.0.0:7780", "[::]:7780", "192.0.2.1:80", "[::ffff:192.0.2.1]:80", "0:80"]
)
@pytest.mark.parametrize("option", ["--bind", "--metrics-listen"])
def test_other_addresses_need_tls_and_a_token(tmp_path, certificate, option, address):
    for given, lacking in [([], "TLS and a token"), (["--token", "t"], "TLS"), (certificate[0], "a token")]:
        message = run_needled("--index", tmp_path / "missing", option, address, *given, status=1).stderr
        assert f"refusing to listen on {address} without {lacking}:" in message and "--insecure" in message


def test_a_short_secret_is_for_loopback_alone(tiny, certificate):
    def check(secret, address, status):
        options = ("--check", "--index", tiny.index, "--bind", address, *certificate[0])
        return run_needled(*options, env={"NEEDLED_JWT_SECRET": secret}, status=status).stderr

    assert "without a JWT secret of 32 bytes or more" in check("s" * 31, "0.0.0.0:7780", 1)
    assert "weak_secret" in check("s" * 31, "127.0.0.1:7780", 0)
    assert "weak_secret" not in check("s" * 32, "0.0.0.0:7780", 0)


def test_what_lifts_the_refusal(tiny, certificate):
    def check(*options):
        return run_needled("--check", "--index", tiny.index, *options, status=0).stderr

    for address in ("127.9.9.9:80", "[::1]:80", "localhost:80"):
        assert "insecure" not in check("--bind", address)
    assert "insecure" not in check("--bind", "0.0.0.0:7780", "--token", "t", *certificate[0])
    lines = map(json.loads, check("--bind", "0.0.0.0:7780", "--insecure").splitlines())
    assert any(line["level"] == "warning" and "INSECURE" in line["message"] for line in lines)
