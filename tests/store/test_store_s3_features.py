"""Requester Pays, encryption, part sizes, opt-in regions and directory buckets, against strict mocks."""

import random
import re
import zlib
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support.aws import iso_time
from support.buckets import FakeS3, b64, document, error, require, xml
from support.store_shell import fails
from support.web import Reply

BIG = bytes(range(256)) * (21 << 12)
SSE, KMS_KEY = "x-amz-server-side-encryption", "x-amz-server-side-encryption-aws-kms-key-id"


def exercise(store, uri):
    store.put(f"{uri}/d/small", b"data", "if_absent")
    store.upload(f"{uri}/d/big", BIG)
    assert store.get(f"{uri}/d/small") == b"data"
    assert store.stat(f"{uri}/d/big")[0] == len(BIG)
    assert store.read(f"{uri}/d/big", (1, 2), (6 << 20, 1)) == b"\1\2\0"
    assert set(store.list(f"{uri}/d")) == {"small", "big"}


def test_requester_pays_encryption_and_part_size(s3, shell):
    exercise(shell(s3.env(REQUESTER_PAYS="true", SSE_KMS_KEY_ID="alias/lake", PART_MB=5)), s3.uri)
    for request in s3.log:
        creates = "uploads" in request.query or (request.method == "PUT" and not request.query)
        assert request.headers["x-amz-request-payer"] == "requester"
        assert (request.headers[SSE], request.headers[KMS_KEY]) == (
            ("aws:kms", "alias/lake") if creates else (None, None)
        )
    s3.log.clear()
    shell(s3.env(PART_MB=6)).upload(f"{s3.uri}/k", BIG + BIG)
    assert [len(request.body) for request in s3.log if "partNumber" in request.query] == [6 << 20] * 7
    assert not any(name in request.headers for request in s3.log for name in (SSE, "x-amz-request-payer"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (dict(SSE="kms"), "use AES256"),
        (dict(SSE="AES256", SSE_KMS_KEY_ID="k"), "use aws:kms"),
        (dict(PART_MB=4), "from 5 to 1024"),
        (dict(REQUESTER_PAYS="requester"), "true or false"),
    ],
)
def test_bad_settings(s3, shell, change, words):
    with fails("bad_request", words):
        shell(s3.env(**change)).put(f"{s3.uri}/k", b"")
    assert not s3.log


def test_an_opt_in_region_is_asked_for_once(s3, shell):
    uri = s3.add("k", b"data")

    def refuse(request, answer):
        if request.path == "/lake":
            return Reply(400, headers={"x-amz-bucket-region": s3.region})
        return error(400, "IllegalLocationConstraintException")

    s3.fault(refuse, times=99, when=lambda request: "/us-east-1/" in request.headers["Authorization"])
    store = shell(s3.env(REGION="us-east-1"))
    assert store.read(uri, (0, 1), (1, 1), (2, 2)) == b"data"
    assert s3.region in store.last["warnings"]
    assert [request.method for request in s3.log].count("HEAD") == 1


def crc32(data):
    return b64(zlib.crc32(data).to_bytes(4, "big"))


class DirectoryBucket(FakeS3):
    """S3 Express One Zone: sessions, no MD5, and listings without order."""

    name = "lake--euw1-az1--x-s3"

    def __init__(self):
        super().__init__()
        self.uri, self.bucket, self.sessions = f"s3://{self.name}", self.name, 0

    def check_scope(self, algorithm, scope, stamp):
        require(scope[1:3] == [self.region, "s3express"], 400, "AuthorizationHeaderMalformed")

    def authenticate(self, request):
        is_session = "Credential=SESSION" in request.headers["Authorization"]
        require(is_session != ("session" in request.query), 403, "AccessDenied")
        self.token_header = "x-amz-s3session-token" if is_session else "x-amz-security-token"
        require(not is_session or "x-amz-security-token" not in request.headers, 400, "InvalidRequest")
        super().authenticate(request)

    def route(self, request):
        require(
            "Content-MD5" not in request.headers and "versioning" not in request.query, 501, "NotImplemented"
        )
        if request.method == "PUT":
            require(request.headers["x-amz-checksum-crc32"] == crc32(request.body), 400, "InvalidRequest")
        if "session" not in request.query:
            return super().route(request)
        self.authenticate(request)
        self.sessions += 1
        access = f"SESSION{self.sessions}"
        self.keys[access] = ("secret", "token")
        keys = dict(
            AccessKeyId=access, SecretAccessKey="secret", SessionToken="token", Expiration=iso_time(300)
        )
        return document(xml("CreateSessionResult", xml("Credentials", **keys)))

    def multipart(self, request, key):
        if "uploads" in request.query:
            require(request.headers["x-amz-checksum-algorithm"] == "CRC32", 400, "InvalidRequest")
        elif request.method == "POST":
            parts = self.uploads[request.query["uploadId"]][0]
            named = [part.findtext("ChecksumCRC32") for part in ElementTree.fromstring(request.body)]
            require(named == [crc32(parts[number][1]) for number in sorted(parts)], 400, "InvalidPart")
        return super().multipart(request, key)

    def list(self, query):
        require("start-after" not in query and query["prefix"][-1:] in ("", "/"), 400, "InvalidRequest")
        reply = super().list(query)
        pieces = re.split(rb"(<Contents>.*?</Contents>)", reply.body)
        pieces[1::2] = random.Random(1).sample(pieces[1::2], len(pieces) // 2)
        return reply.but(body=b"".join(pieces))


@pytest.fixture
def express():
    with DirectoryBucket() as server:
        yield server


def test_a_directory_bucket(express, shell):
    store = shell(express.env())
    exercise(store, express.uri)
    assert express.sessions == 1
    express.expired.add("SESSION1")
    assert store.read(f"{express.uri}/d/big", (1, 1), (2, 1), (3, 1)) == b"\1\2\3"
    assert express.sessions == 2
    with fails("store_access_denied", "CreateSession", "NEEDLE_S3_ACCESS_KEY"):
        shell(express.env(SECRET_KEY="wrong")).get(f"{express.uri}/d/small")
    express.fault(Reply(404))
    with fails("io_error", "CreateSession"):
        shell(express.env()).get(f"{express.uri}/d/small")


def test_every_allocation_of_a_session_may_fail(express, shell):
    store = shell(express.env())
    store.prefix = ["starve"]
    assert store.get(express.add("k", b"data")) == b"data"


def test_an_index_in_a_directory_bucket_from_python(express, tmp_path):
    settings = {name.removeprefix("NEEDLE_S3_").lower(): value for name, value in express.env().items()}
    store = needle.Store(s3=needle.Service(**settings, requester_pays=True, sse="aws:kms:dsse", part_mb=8))
    for number in range(6):
        pq.write_table(pa.table({"k": ["a"], "n": [number]}), tmp_path / "file")
        express.add(f"data/{number}.parquet", (tmp_path / "file").read_bytes())
        if number % 2:
            needle.build_index(f"{express.uri}/data", f"{express.uri}/index", key_column="k", store=store)
    with needle.Index(f"{express.uri}/index", store=store) as index:
        assert sorted(pa.table(index.lookup("a"))["n"].to_pylist()) == list(range(6))
    assert {request.headers[SSE] for request in express.log if request.method == "PUT"} == {"aws:kms:dsse"}
    assert {request.headers["x-amz-request-payer"] for request in express.log} == {"requester"}
