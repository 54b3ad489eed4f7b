"""Hosted catalogs: signed requests, extra headers, and the credentials or signatures that they hand out."""

import json
import re
import time
import urllib.parse

import pytest

import needle
from support.daemon import eventually
from support.faults import starve
from support.iceberg_by_hand import HandTable

botocore = pytest.importorskip("botocore")
from botocore.auth import S3SigV4Auth, SigV4Auth  # noqa: E402
from botocore.awsrequest import AWSRequest  # noqa: E402
from botocore.credentials import Credentials  # noqa: E402

AWS = {
    "AWS_ACCESS_KEY_ID": "AKID",
    "AWS_SECRET_ACCESS_KEY": "aws-s3cret",
    "AWS_SESSION_TOKEN": "session-s3cret",
}
ARN = "arn:aws:s3tables:eu-west-3:111122223333:bucket/b"
EXPIRED = 400, b"<Error><Code>ExpiredToken</Code></Error>", {}


@pytest.fixture
def catalog(rest_catalog, tmp_path):
    table = rest_catalog.table = HandTable(tmp_path / "t")
    table.commit(table.data("a", [1]))
    return rest_catalog


@pytest.fixture
def on_s3(rest_catalog, tmp_path):
    table = rest_catalog.table = HandTable(tmp_path / "t", prefix="s3://bucket")
    table.commit(table.data("a", [1]), table.data("a", [2]))
    rest_catalog.config = {"defaults": {"s3.endpoint": rest_catalog.uri, "s3.path-style-access": "true"}}
    return rest_catalog


def verified_scope(catalog, request, secret=AWS["AWS_SECRET_ACCESS_KEY"], kind=SigV4Auth):
    """The region and service of a request, whose signature botocore must make too."""
    found = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=(\w+)/\d+/(.+)/(.+)/aws4_request, SignedHeaders=(.+), Signature=(\w+)",
        request.headers["Authorization"],
    )
    key, region, service, names, signature = found.groups()
    headers = {name: request.headers[name] for name in names.split(";")}
    theirs = AWSRequest(request.method, catalog.uri + request.path, headers, request.body.encode())
    theirs.context["timestamp"] = request.headers["x-amz-date"]
    signer = kind(Credentials(key, secret), service, region)
    assert signature == signer.signature(
        signer.string_to_sign(theirs, signer.canonical_request(theirs)), theirs
    )
    return region, service


@pytest.mark.parametrize(
    ("options", "variable", "path", "scope"),
    [
        (["--catalog", "glue"], "AWS_ENDPOINT_URL_GLUE", "/iceberg", ("us-west-2", "glue")),
        (["--catalog", "glue", "--sigv4-region", "ap-south-1"], None, "/iceberg", ("ap-south-1", "glue")),
        (
            ["--catalog", "s3tables", "--warehouse", ARN],
            "AWS_ENDPOINT_URL",
            "/iceberg",
            ("eu-west-3", "s3tables"),
        ),
        (["--catalog", "rest", "--sigv4-service", "execute-api"], None, "", ("us-west-2", "execute-api")),
    ],
)
def test_requests_are_signed_as_botocore_signs_them(catalog, follow, options, variable, path, scope):
    catalog.config = {"overrides": {"prefix": urllib.parse.quote(ARN, safe="")}}
    env = {**AWS, "AWS_REGION": "us-west-2", **({variable: catalog.uri} if variable else {})}
    where = [*options, "--namespace", "d b", "--table-name", "t:ü", "--rest-header", "X-Team:  a "]
    index = follow(where if variable else [*where, "--rest-uri", catalog.uri], env=env)
    assert index.values() == [1]
    assert [request.path.split("/v1/")[0] for request in catalog.requests] == [path] * 2
    for request in catalog.requests:
        assert verified_scope(catalog, request) == scope
        assert request.headers["x-amz-security-token"] == AWS["AWS_SESSION_TOKEN"]
    assert not any(b"s3cret" in path.read_bytes() for path in index.root.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("host", "region"),
    [
        ("glue.eu-west-1.amazonaws.com", "eu-west-1"),
        ("vpce-0a1-b2-eu-west-1a.glue.eu-west-1.vpce.amazonaws.com", "eu-west-1"),
        ("glue-fips.us-gov-east-1.api.aws", "us-gov-east-1"),
        ("proxy.amazonaws.com", "us-west-2"),
        ("my-proxy-2.example", "us-west-2"),
    ],
)
def test_the_region_is_read_from_a_host_of_aws(catalog, follow, host, region):
    uri = catalog.uri.replace("127.0.0.1", f"{host}.localhost")  # curl takes such a name for loopback
    where = ["--catalog", "glue", "--rest-uri", uri, *catalog.where()[4:]]
    follow(where, env={**AWS, "AWS_REGION": "us-west-2"}).sync()
    assert verified_scope(catalog, catalog.requests[1]) == (region, "glue")


def test_a_token_service_that_repeats_the_form_shows_no_secret(catalog, follow):
    catalog.answer = lambda request: (400, {"error_description": f"bad form {request.body}"}, {})
    message = follow([*catalog.where(), "--rest-credential", "me:s3cret/+="]).refuses()
    assert "HTTP 400" in message and "s3cret" not in message


def test_a_token_travels_beside_a_signature(catalog, follow):
    follow([*catalog.where(), "--sigv4-service", "glue", "--rest-token", "t"], env=AWS).sync()
    assert verified_scope(catalog, catalog.requests[1]) == ("us-east-1", "glue")
    assert catalog.requests[1].headers["Original-Authorization"] == "Bearer t"


def test_missing_credentials_are_blamed_on_the_catalog_that_needs_them(catalog, follow):
    message = follow(["--catalog", "glue", *catalog.where()[2:]]).refuses()
    assert "glue must be signed: no credentials found" in message and not catalog.requests


def test_a_refusal_of_aws_names_the_source_of_the_keys_and_no_secret(catalog, follow):
    index = follow(["--catalog", "glue", *catalog.where()[2:]], env=AWS)
    catalog.script = [(403, {"Message": "not authorized to perform glue:GetTable"})]
    message = index.refuses()
    assert "glue:GetTable" in message and "AWS_ACCESS_KEY_ID" in message
    catalog.script = [
        (403, {"message": f"canonical string: x-amz-security-token:{AWS['AWS_SESSION_TOKEN']}"})
    ]
    assert "s3cret" not in index.refuses()


@pytest.mark.parametrize(
    ("given", "path"),
    [("", "/iceberg"), ("/", "/iceberg"), ("/api/v2/", "/iceberg"), ("/iceberg/dev", "/iceberg/dev")],
)
def test_nessie_by_any_of_its_addresses(catalog, follow, given, path):
    catalog.config = {"defaults": {"prefix": "main%7Cwarehouse"}}
    assert follow(
        ["--catalog", "nessie", "--rest-uri", catalog.uri + given, *catalog.where()[4:]]
    ).values() == [1]
    assert catalog.requests[1].path == f"{path}/v1/main%7Cwarehouse/namespaces/db/tables/t"


def test_extra_headers_go_to_the_catalog_alone(catalog, follow):
    catalog.tokens = []
    oauth = ["--rest-credential", "me:s3 &:cret", "--oauth-audience", "a b", "--oauth-resource", "r:1"]
    index = follow([*catalog.where(), *oauth])
    index.sync(env={"NEEDLE_ICEBERG_HEADERS": "x-goog-user-project: p\r\n\nAccept=text/x\n"})
    assert {request.headers["x-goog-user-project"] for request in catalog.requests} == {"p"}
    assert catalog.requests[-1].headers.get_all("Accept") == ["text/x"]
    form = dict(urllib.parse.parse_qsl(catalog.requests[0].body))
    assert (form["audience"], form["resource"]) == ("a b", "r:1")

    catalog.requests.clear()
    index.sync(
        "--rest-header", "X-Key: long-s3cret", "--oauth-uri", catalog.uri.replace("127.0.0.1", "localhost")
    )
    assert [request.headers["X-Key"] for request in catalog.requests] == [None, "long-s3cret", "long-s3cret"]
    catalog.script = [(403, {"error": {"message": "bad key long-s3cret"}})]
    assert "s3cret" not in index.refuses("--rest-header", "X-Key: long-s3cret")
    for bad in ("s3cret", "a b: s3cret", "X: s3cret\r\nY: 1"):
        message = index.refuses("--rest-header", bad)
        assert "header" in message and "s3cret" not in message


def keys(name, **more):
    return {"s3.access-key-id": name, "s3.secret-access-key": "vended-secret", **more}


def signer(request):
    return re.search("Credential=([^/]+)/", request.headers["Authorization"])[1]


def table_of(catalog):
    return needle.IcebergTable(rest_uri=catalog.uri, namespace="db", name="t")


@pytest.mark.parametrize("prefix", [None, "s3", "s3://", "s3://bucket", "s3://bucket{folder}/t"])
def test_vended_keys_stay_below_the_tables_location(on_s3, tmp_path, prefix):
    credential = {"prefix": prefix and prefix.format(folder=tmp_path), "config": keys("vended")}
    on_s3.result = {"storage-credentials": [credential]} if prefix else {"config": keys("vended")}
    own = needle.Store(s3=needle.Service(endpoint=on_s3.uri, access_key="own", secret_key="own"))
    store = needle.IcebergStore(table_of(on_s3), own)
    for root, expected in [("t/index", "vended"), ("t-index", "own"), ("index", "own")]:
        on_s3.object_requests.clear()
        with pytest.raises(needle.NotFoundError):
            needle.open(f"s3://bucket{tmp_path}/{root}", store=store)
        assert set(map(signer, on_s3.object_requests)) == {expected}


def test_a_credential_for_a_bucket_is_not_for_one_with_a_longer_name(on_s3):
    on_s3.result = {"storage-credentials": [{"prefix": "s3://other", "config": keys("vended")}]}
    own = needle.Store(s3=needle.Service(endpoint=on_s3.uri, access_key="own", secret_key="own"))
    store, seen = needle.IcebergStore(table_of(on_s3), own), []
    on_s3.answer = lambda request: seen.append(signer(request)) or (404, b"", {})
    for bucket, expected in [("other", "vended"), ("other-2", "own")]:
        seen.clear()
        with pytest.raises(needle.NotFoundError):
            needle.open(f"s3://{bucket}/index", store=store)
        assert set(seen) == {expected}


def vend_numbered_keys(catalog, **more):
    catalog.result = lambda: {"config": keys(f"key{len(catalog.requests)}", **more)}


def test_keys_are_renewed_when_the_store_says_that_they_have_expired(on_s3, tmp_path):
    vend_numbered_keys(on_s3)
    needle.index_iceberg(table_of(on_s3), tmp_path / "index", key_column="k")
    index = needle.open(tmp_path / "index", cache_mb=0, store=needle.IcebergStore(table_of(on_s3)))
    old, answer = f"key{len(on_s3.requests)}", on_s3.answer
    before = len(on_s3.requests)
    on_s3.answer = lambda request: (
        EXPIRED if old in request.headers.get("Authorization", "") else answer(request)
    )
    assert index.lookup("a").num_rows == 2
    assert len(on_s3.requests) == before + 1

    old, on_s3.script = "key", [(404, {})]
    with pytest.raises(needle.StoreError, match="from the catalog have expired, and it gave no new ones"):
        index.lookup("a")
    with pytest.raises(needle.StoreError, match="from the catalog have expired or are not valid") as caught:
        index.lookup("a")
    assert "IcebergStore" not in str(caught.value)


def test_temporary_keys_that_the_store_has_forgotten_are_renewed(on_s3, tmp_path):
    vend_numbered_keys(on_s3, **{"s3.session-token": "t"})
    needle.index_iceberg(table_of(on_s3), tmp_path / "index", key_column="k")
    index = needle.open(tmp_path / "index", cache_mb=0, store=needle.IcebergStore(table_of(on_s3)))
    old, answer = f"key{len(on_s3.requests)}/", on_s3.answer
    unknown = 403, b"<Error><Code>InvalidAccessKeyId</Code></Error>", {}
    on_s3.answer = lambda request: (
        unknown if old in request.headers.get("Authorization", "") else answer(request)
    )
    assert index.lookup("a").num_rows == 2


def test_keys_are_renewed_halfway_and_a_failure_then_stops_nothing(on_s3, tmp_path):
    vend_numbered_keys(on_s3)
    needle.index_iceberg(table_of(on_s3), tmp_path / "index", key_column="k")
    vend_numbered_keys(on_s3, **{"s3.session-token-expires-at-ms": str(time.time_ns() // 10**6 + 3000)})
    index = needle.open(tmp_path / "index", cache_mb=0, store=needle.IcebergStore(table_of(on_s3)))
    first, on_s3.script = f"key{len(on_s3.requests)}", [(501, {})]
    vend_numbered_keys(on_s3)
    for _ in range(1000):
        try:
            assert index.lookup("a").num_rows == 2
        except needle.StoreError:  # the machine was so slow that the keys had expired by the first try
            continue
        if signer(on_s3.object_requests[-1]) != first:
            break
        time.sleep(0.05)
    assert signer(on_s3.object_requests[-1]) != first and not on_s3.script


def sign_remotely(catalog, path):
    """Makes the catalog a signer, and its store one that checks each signature. Returns what was signed."""
    asked, answer = [], catalog.answer

    def signing(request):
        if request.path.startswith("/bucket/"):
            assert verified_scope(catalog, request, "kept-s3cret", S3SigV4Auth) == ("us-east-1", "s3")
        if request.path != path:
            return answer(request)
        body = json.loads(request.body)
        asked.append((request, body))
        headers = {name: ", ".join(values) for name, values in body["headers"].items()}
        signed = AWSRequest(body["method"], body["uri"], headers)
        S3SigV4Auth(Credentials("kept", "kept-s3cret"), "s3", body["region"]).add_auth(signed)
        return (
            200,
            {"uri": body["uri"], "headers": {name: [value] for name, value in signed.headers.items()}},
            {},
        )

    catalog.answer = signing
    return asked


@pytest.mark.parametrize(
    ("result", "path", "token"),
    [
        ({"config": {"s3.remote-signing-enabled": "true"}}, "/v1/aws/s3/sign", "ours"),
        (
            {
                "config": {
                    "s3.remote-signing-enabled": "true",
                    "s3.signer.endpoint": "v1/s/x",
                    "token": "table",
                }
            },
            "/v1/s/x",
            "table",
        ),
        (
            {
                "remote-signing-config": {
                    "properties": {"a": "b"},
                    "headers": {"Authorization": ["Bearer own"]},
                }
            },
            "/v1/namespaces/db/tables/t/sign",
            "own",
        ),
    ],
)
def test_remote_signing(on_s3, tmp_path, monkeypatch, result, path, token):
    monkeypatch.setenv("NEEDLE_ICEBERG_TOKEN", "ours")
    on_s3.result, asked = result, sign_remotely(on_s3, path)
    needle.index_iceberg(table_of(on_s3), tmp_path / "index", key_column="k")
    index = needle.open(tmp_path / "index", store=needle.IcebergStore(table_of(on_s3)))
    asked.clear()
    assert sorted(row["v"] for row in index.lookup("a").to_pylist()) == [1, 2]
    assert len(asked) == 2
    for request, body in asked:
        assert request.headers["Authorization"] == f"Bearer {token}"
        assert body["properties"] == result.get("remote-signing-config", {}).get("properties", {})


def test_a_signer_that_refuses_is_no_missing_file(on_s3, follow):
    on_s3.result, answer = {"config": {"s3.remote-signing-enabled": "true"}}, on_s3.answer
    on_s3.answer = lambda request: (404, {}, {}) if request.path.endswith("/sign") else answer(request)
    message = follow(on_s3.where()).refuses()
    assert "did not sign" in message and "store_access_denied" in message


def declare(catalog, folder, kind):
    (folder / "needled.toml").write_text(f"""
        [indexes.events]
        path = "index"
        key_column = "k"
        catalog = "{kind}"
        warehouse = "{ARN}"
        rest_uri = "{catalog.uri}"
        rest_header = ["X-Team: a, b", "X-Other: c"]
        namespace = "db"
        table_name = "t"
    """)
    return "--config", folder / "needled.toml"


def rows_of(daemon):
    reply = daemon.query(key="a")
    return reply.status == 200 and sorted(row["v"] for row in reply.json()["rows"])


@pytest.mark.parametrize("kind", ["glue", "s3tables"])
def test_a_daemon_reads_a_declared_table_with_the_catalogs_keys(on_s3, serve, tmp_path, kind):
    on_s3.result = {"config": keys("vended")}
    env = {**AWS, "AWS_ENDPOINT_URL": on_s3.uri}
    daemon = serve(*declare(on_s3, tmp_path, kind), env=env)
    assert eventually(lambda: rows_of(daemon)) == [1, 2]
    assert set(map(signer, on_s3.object_requests)) == {"vended"}
    assert {request.headers["X-Team"] for request in on_s3.requests} == {"a, b"}


@pytest.mark.parametrize("stride", [23, pytest.param(1, marks=[pytest.mark.long, pytest.mark.unsanitized])])
@pytest.mark.parametrize("kind", ["vended", "remote"])
def test_any_allocation_of_a_lookup_through_a_catalog_may_fail(on_s3, tmp_path, kind, stride):
    on_s3.result = {"storage-credentials": [{"prefix": "s3://bucket", "config": keys("vended")}]}
    (tmp_path / "work").mkdir()
    needle.index_iceberg(table_of(on_s3), tmp_path / "work/index", key_column="k")
    env = {**AWS, "SERVICE": "glue"}
    if kind == "remote":
        on_s3.result, on_s3.tokens = {"config": {"s3.remote-signing-enabled": "true"}}, []
        answer, env = on_s3.answer, {"NEEDLE_ICEBERG_CREDENTIAL": "me:s3 &:cret"}
        on_s3.answer = lambda request: (
            (200, {"uri": json.loads(request.body)["uri"], "headers": {"Authorization": ["signed"]}}, {})
            if request.path.endswith("/sign")
            else answer(request)
        )
    assert starve("hosted-lookup", tmp_path / "work", stride, CATALOG=on_s3.uri, **env) > 0
