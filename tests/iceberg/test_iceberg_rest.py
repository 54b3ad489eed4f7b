"""The REST protocol, and tables on object stores."""

import re
import subprocess
import threading
import urllib.parse

import pytest

from support.iceberg_by_hand import HandTable
from support.minio import minio  # noqa: F401

CREDENTIAL = "me:s3 &:cret"


@pytest.fixture
def catalog(rest_catalog, tmp_path):
    table = rest_catalog.table = HandTable(tmp_path / "t")
    table.commit(table.data("a", [1]))
    return rest_catalog


def remote_table(folder, prefix):
    """Its rows are 1 and 2."""
    table = HandTable(folder, prefix=prefix, version=3)
    odd, plain = table.data("ab", [0, 1], folder="data/k=a+b%2Fc"), table.data("ab", [2, 3], folder="other")
    table.commit(odd, plain, table.positions((odd, [0])), *table.vectors((plain, [1])))
    return table


def test_the_index_remembers_its_catalog_but_not_the_token(cli, catalog, follow):
    index = follow(catalog.where())
    index.sync("--rest-token", "first-secret")
    assert not any(b"first-secret" in file.read_bytes() for file in index.root.rglob("*.*") if file.is_file())
    catalog.table.commit(catalog.table.data("a", [2]))
    cli("index", "--index", index.root, env={"NEEDLE_ICEBERG_TOKEN": "second"})
    assert catalog.requests[-1].headers["Authorization"] == "Bearer second"
    assert sorted(index.table(["a"])["v"].to_pylist()) == [1, 2]


def test_config_comes_first_and_names_are_escaped(catalog, follow):
    catalog.config = {
        "defaults": {"prefix": "no", "uri": "http://127.0.0.1:1"},
        "overrides": {"prefix": "a/b%20c"},
    }
    index = follow([*catalog.where("db.sa les", "t/ü?"), "--warehouse", "s3://w&x"])
    assert index.values() == [1]
    assert [request.path for request in catalog.requests] == [
        "/v1/config?warehouse=s3%3A%2F%2Fw%26x",
        "/v1/a/b%20c/namespaces/db%1Fsa%20les/tables/t%2F%C3%BC%3F",
    ]
    assert catalog.requests[1].headers["X-Iceberg-Access-Delegation"] == "vended-credentials,remote-signing"
    assert "Authorization" not in catalog.requests[1].headers


def test_the_catalog_may_move_the_uri_and_change_the_separator(catalog, follow):
    overrides = {"uri": f"{catalog.uri}/moved/", "namespace-separator": "%2E"}
    catalog.config = {"defaults": {"prefix": "p"}, "overrides": overrides}
    follow(catalog.where("a.b\x1fc")).sync()
    assert catalog.requests[1].path == "/moved/v1/p/namespaces/a.b%2Ec/tables/t"


def test_bearer_tokens(catalog, follow):
    catalog.tokens = ["good-token"]
    index = follow(catalog.where())
    assert "needs a token" in index.refuses()
    index.sync(env={"NEEDLE_ICEBERG_TOKEN": "good-token"})
    index.sync("--rest-token", "good-token", env={"NEEDLE_ICEBERG_TOKEN": "other"})
    message = index.refuses("--rest-token", "old-token")
    assert "expired" in message and "HTTP 401" in message and "old-token" not in message
    assert "X-Extra" not in index.refuses("--rest-token", "good-token\r\nX-Extra: 1")
    assert not any(b"good-token" in path.read_bytes() for path in index.root.rglob("*") if path.is_file())


@pytest.mark.parametrize("status", [401, 419])
def test_client_credentials_sign_in_again_when_the_token_expires(catalog, follow, status):
    catalog.tokens, catalog.script = [], [(status, {})]
    index = follow(catalog.where(), env={"NEEDLE_ICEBERG_CREDENTIAL": CREDENTIAL})
    assert index.values() == [1]
    assert [request.method for request in catalog.requests] == ["POST", "GET", "GET", "POST", "GET"]
    assert catalog.requests[0].path == "/v1/oauth/tokens"
    assert dict(urllib.parse.parse_qsl(catalog.requests[0].body)) == dict(
        grant_type="client_credentials", client_id="me", client_secret="s3 &:cret", scope="catalog"
    )
    assert catalog.requests[-1].headers["Authorization"] == "Bearer issued-1"
    catalog.script = [(status, {})] * 2
    assert "expired" in index.refuses()


def test_another_token_endpoint_and_a_wrong_secret(catalog, follow):
    catalog.tokens = []
    index = follow([*catalog.where(), "--oauth-uri", f"{catalog.uri}/idp", "--oauth-scope", "ROLE:ALL"])
    index.sync("--rest-credential", CREDENTIAL)
    assert catalog.requests[0].path == "/idp" and "scope=ROLE%3AALL" in catalog.requests[0].body
    message = index.refuses("--rest-credential", "me:guess")
    assert "unknown client" in message and "guess" not in message


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        (404, {"error": {"message": "no db.t\nhere"}}, r"no such table (HTTP 404: no db.t\x0ahere)"),
        (403, b"<html>", "denied access"),
        (419, {}, "expired"),
        (302, {}, "HTTP 302"),
        (200, b'{"metadata": {"format-version"', "cut short"),
        (200, {}, 'no "metadata"'),
        (200, {"metadata": {}, "config": {"scan-planning-mode": "server"}}, "server-side scan planning"),
        (200, {"metadata": {}, "read-restrictions": {"required-row-filter": False}}, "restricts the rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(catalog, follow, status, body, expected):
    catalog.script = [(status, body)]
    message = follow(catalog.where()).refuses()
    assert expected in message and "/tables/t" in message


def test_a_busy_catalog_is_tried_again(catalog, follow):
    catalog.script = [(503, {})]
    assert follow(catalog.where()).values() == [1]


def keys(name, **more):
    return {"s3.access-key-id": name, "s3.secret-access-key": "vended-secret", **more}


def signer(request):
    return re.search("Credential=([^/]+)/", request.headers["Authorization"])[1]


def test_the_storage_credential_with_the_longest_prefix_wins(rest_catalog, follow, tmp_path):
    catalog = rest_catalog
    catalog.table, root = remote_table(tmp_path / "t", "s3a://bucket"), f"s3://bucket{tmp_path}/t"
    catalog.config = {"defaults": {"s3.endpoint": catalog.uri, "s3.path-style-access": "true"}}
    catalog.result = {
        "config": keys("table", **{"s3.session-token": "session", "client.region": "eu-north-1"}),
        "storage-credentials": [
            {"prefix": f"{root}/data/k=", "config": keys("longest")},
            {"prefix": f"{root}/data", "config": keys("data")},
            {"prefix": "adls", "config": {}},
        ],
    }
    own = {"NEEDLE_S3_ENDPOINT": catalog.uri, "NEEDLE_S3_ACCESS_KEY": "own", "NEEDLE_S3_SECRET_KEY": "own"}
    index = follow(catalog.where(), env=own)
    index.sync()
    for request in catalog.object_requests:
        expected = "longest" if "/data/k" in request.path else "data" if "/data/" in request.path else "table"
        assert signer(request) == expected and "/eu-north-1/" in request.headers["Authorization"]
        assert request.headers.get("x-amz-security-token") == ("session" if expected == "table" else None)
    assert {signer(request) for request in catalog.object_requests} == {"longest", "data", "table"}
    assert index.values() == [1, 2]
    assert not any(b"vended-secret" in path.read_bytes() for path in index.root.rglob("*") if path.is_file())


def test_a_token_for_gcs_and_a_hadoop_table_there(rest_catalog, follow, tmp_path):
    catalog = rest_catalog
    catalog.table = remote_table(tmp_path / "t", "gs://bucket")
    vended = {"gcs.oauth2.token": "vended", "gcs.service.host": catalog.uri}
    catalog.result = {"storage-credentials": [{"prefix": "gs://bucket", "config": vended}]}
    own = {"NEEDLE_GCS_ENDPOINT": catalog.uri, "NEEDLE_GCS_ACCESS_KEY": "own", "NEEDLE_GCS_SECRET_KEY": "own"}
    follow(catalog.where(), env=own).sync()
    assert {request.headers["Authorization"] for request in catalog.object_requests} == {"Bearer vended"}
    assert follow(["--table", f"gs://bucket{tmp_path}/t"], env=own).values() == [1, 2]


def test_a_second_writer_is_told_to_retry(catalog, follow, cli):
    index, asked, go_on = follow(catalog.where()), threading.Event(), threading.Event()

    def slow_result():
        asked.set()
        go_on.wait(60)
        return {}

    catalog.result = slow_result
    with subprocess.Popen(
        cli.command("iceberg-index", "--index", index.root, "--key-column", "k", *index.where)
    ):
        assert asked.wait(60)
        index.refuses(status=75)
        go_on.set()
    assert index.rows("a") == [dict(k="a", v=1)]


@pytest.mark.services
def test_a_hadoop_table_and_its_index_in_minio(minio, cli, follow, tmp_path):  # noqa: F811
    bucket = minio.bucket()
    table = remote_table(tmp_path / "t", f"s3a://{bucket}")
    index = follow(["--table", f"s3a://{bucket}{table.folder}"], env=minio.env())
    index.root = f"s3://{bucket}/index"
    minio.upload(table.folder, bucket, str(table.folder)[1:])
    assert index.values() == [1, 2]
    table.commit(table.data("a", [4]))
    minio.upload(table.folder, bucket, str(table.folder)[1:])
    minio.client.delete_object(Bucket=bucket, Key=f"{str(table.folder)[1:]}/metadata/version-hint.text")
    assert index.sync()["files_scanned"] == 1
    assert index.values() == [1, 2, 4]


def test_a_lookup_without_the_catalogs_credentials_says_what_to_do(rest_catalog, follow, cli, tmp_path):
    catalog = rest_catalog
    catalog.table = remote_table(tmp_path / "t", "s3://bucket")
    catalog.result = {"config": keys("vended", **{"s3.endpoint": catalog.uri})}
    index = follow(catalog.where())
    index.sync()
    message = cli.fails("query", "a", "--index", index.root, env={"NEEDLE_S3_ENDPOINT": catalog.uri})
    assert "no credentials found" in message and "do not ask an Iceberg catalog for credentials" in message
