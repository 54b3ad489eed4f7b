"""Whole objects, listings and uploads, against the strict mocks of S3, GCS and Azure."""

import gzip
import random

import pytest

from support.buckets import b64, document, error, xml
from support.store_shell import fails
from support.web import Reply

ODD_KEYS = ["a b+c", "k=a+b%2Fc/f", "é/日本", "x/../y", "x/./y", "x//y", "q?a=1&b#c", "<&>'\"", "~$*(),;@:[]"]
LARGE = random.Random(1).randbytes(1 << 20) * 21 + b"tail"


def completes(request):
    return request.method == "POST" and "uploadId" in request.query


def lost(request, answer):
    return answer().but(cut=0)


@pytest.mark.parametrize("encodes", [True, False])
def test_keys_are_used_verbatim(s3_protocol, shell, encodes):
    store = shell(s3_protocol.env())
    s3_protocol.encodes_keys, s3_protocol.page_size = encodes, 2
    s3_protocol.add("d+ ir/", b"")
    s3_protocol.add("d+ ir-other", b"")
    for key in ODD_KEYS:
        store.put(f"{s3_protocol.uri}/d+ ir/{key}", key.encode())
        assert (
            s3_protocol.objects[f"d+ ir/{key}"].data
            == store.get(f"{s3_protocol.uri}/d+ ir/{key}")
            == key.encode()
        )
    assert store.list(f"{s3_protocol.uri}/d+ ir") == {
        key: store.stat(f"{s3_protocol.uri}/d+ ir/{key}") for key in ODD_KEYS
    }
    assert len({request.connection for request in s3_protocol.log}) == 1


def test_missing_empty_and_oversized_objects(service, shell):
    store, uri = shell(service.env()), f"{service.uri}/k"
    for call in (store.stat, store.get):
        with fails("not_found", uri):
            call(uri)
    store("remove", uri)
    assert store.list(service.uri) == {}
    assert store.upload(uri, b"") == store.stat(uri)
    assert store.get(uri) == b""
    store.put(uri, b"12345")
    assert store.get(uri, limit=5) == b"12345"
    with fails("limit_exceeded", uri):
        store.get(uri, limit=4)
    store("remove", uri)
    assert not service.objects


def test_a_missing_bucket_is_not_a_missing_object(s3_protocol, shell):
    store, uri = shell(s3_protocol.env()), f"{s3_protocol.scheme}://other/k"
    for call in (store.get, store.list, lambda uri: store.read(uri, (0, 1)), lambda uri: store.put(uri, b"")):
        with fails("io_error", "no such bucket"):
            call(uri)
    with fails("bad_request", "bucket's name"):
        store.get(f"{s3_protocol.scheme}://a@b/k")
    with fails("bad_request", "is a bucket"):
        store("remove", s3_protocol.uri)


def test_403_is_never_taken_for_absent(s3, shell):
    s3.may_list = False
    store = shell(s3.env())
    for call in (store.stat, store.get):
        with fails("store_access_denied", "lack permission", "object is missing"):
            call(f"{s3.uri}/k")


def test_virtual_hosted_style(s3, shell):
    store = shell(s3.env(ENDPOINT=f"localhost:{s3.port}", PATH_STYLE="false"))
    store.put(f"{s3.uri}/a/b", b"x")
    assert list(store.list(s3.uri)) == ["a/b"]
    assert {request.headers["Host"] for request in s3.log} == {f"lake.localhost:{s3.port}"}
    assert [request.path for request in s3.log] == ["/a/b", "/"]


def test_conditional_writes(service, shell):
    ours, theirs, uri = shell(service.env()), shell(service.env()), f"{service.uri}/k"
    ours.put(uri, b"1", "if_absent")
    with fails("conflict", "another writer"):
        theirs.put(uri, b"2", "if_absent")
    assert ours.get(uri) == theirs.get(uri) == b"1"
    theirs.put(uri, b"3", "if_match")
    with fails("conflict"):
        ours.put(uri, b"4", "if_match")
    assert ours.get(uri) == b"3"
    theirs("remove", uri)
    with fails("conflict"):
        ours.put(uri, b"5", "if_match")


def test_a_write_is_refused_rather_than_sent_without_its_condition(s3, shell):
    store, uri = shell(s3.env()), s3.add("k", b"old", {"ETag": 'W/"weak"'})
    store.get(uri)
    with fails("unsupported", "strong ETag"):
        store.put(uri, b"new", "if_match")
    assert s3.objects["k"].data == b"old"


def test_409_means_try_again(s3, shell):
    store = shell(s3.env())
    s3.fault(error(409, "ConditionalRequestConflict"), times=2)
    store.put(f"{s3.uri}/k", b"ours", "if_absent")
    s3.fault(error(409, "ConditionalRequestConflict"))
    with fails("conflict"):
        store.put(f"{s3.uri}/k", b"again", "if_absent")


@pytest.mark.parametrize("reused", [False, True], ids=["new connection", "libcurl's own retry"])
def test_a_write_whose_reply_is_lost_is_read_back(service, shell, reused):
    store = shell(service.env())
    if reused:
        store.list(service.uri)
    service.fault(lost)
    store.put(f"{service.uri}/k", b"ours", "if_absent")
    assert [request.method for request in service.log[reused:]] == ["PUT", "PUT", "GET"]


def test_a_lost_write_that_was_built_upon_is_a_conflict_that_says_so(s3, shell):
    def landed_then_replaced(request, answer):
        answer()
        s3.add("k", b"next")
        return error(500, "InternalError")

    s3.fault(landed_then_replaced)
    with fails("conflict", "may or may not have landed"):
        shell(s3.env()).put(f"{s3.uri}/k", b"ours", "if_absent")


def page(*keys, **fields):
    return document(xml("ListBucketResult", *(xml("Contents", Key=key, Size=1) for key in keys), **fields))


def test_an_empty_page_may_be_truncated(s3, shell):
    s3.fault(page(IsTruncated="true", NextContinuationToken="a"))
    s3.fault(page("d/1", IsTruncated="true", NextContinuationToken="b"))
    s3.fault(page("d/2").but(body=page("d/2", "d/lost").body[:-30]))
    s3.fault(page("d/2"))
    assert list(shell(s3.env()).list(f"{s3.uri}/d")) == ["1", "2"]


@pytest.mark.parametrize(
    ("reply", "code", "words"),
    [
        (page("d/1", IsTruncated="true"), "io_error", "no continuation token"),
        (page(IsTruncated="true", NextContinuationToken="same"), "io_error", "repeats"),
        (page("e/1"), "io_error", "lies elsewhere"),
        (Reply(200, b"<html>Console</html>"), "unavailable", "not a whole listing"),
        (
            Reply(200, b'<!DOCTYPE a [<!ENTITY b "c">]><ListBucketResult/>'),
            "unavailable",
            "not a whole listing",
        ),
        (document(xml("ListBucketResult", xml("Contents", Key="d/1"))), "unavailable", "not a whole listing"),
    ],
)
def test_broken_listings(s3, shell, reply, code, words):
    s3.fault(reply, times=9)
    with fails(code, words):
        shell(s3.env(), NEEDLE_STORE_MAX_ATTEMPTS=1).list(f"{s3.uri}/d")


def test_multipart_upload(s3_protocol, shell):
    store, uri = shell(s3_protocol.env()), f"{s3_protocol.uri}/big"
    s3_protocol.fault(error(503, "SlowDown"), when=lambda request: request.query.get("partNumber") == "2")
    s3_protocol.fault(error(200, "InternalError"), when=completes)
    assert store.upload(uri, LARGE) == store.stat(uri) == store.list(s3_protocol.uri)["big"]
    assert s3_protocol.objects["big"].data == LARGE
    assert not s3_protocol.uploads


def test_a_completion_whose_reply_is_lost(s3, shell):
    s3.fault(lost, when=completes)
    assert shell(s3.env()).upload(f"{s3.uri}/big", LARGE) == (len(LARGE), s3.objects["big"].etag)


@pytest.mark.parametrize("how", ["abandoned", "part refused", "error inside 200", "result cut short"])
def test_a_failed_upload_is_aborted(s3, shell, how):
    store, uri = shell(s3.env(), NEEDLE_STORE_MAX_ATTEMPTS=2), s3.add("big", b"old")
    if how == "abandoned":
        store.upload(uri, LARGE, commit=False)
    elif how == "part refused":
        s3.fault(error(403, "AccessDenied"), when=lambda request: request.query.get("partNumber") == "5")
        with fails("store_access_denied"):
            store.upload(uri, LARGE)
    else:
        cut = Reply(200, b"<CompleteMultipartUploadResult><ETag>x</ETag>")
        s3.fault(error(200, "InternalError") if how == "error inside 200" else cut, times=2, when=completes)
        with fails("unavailable"):
            store.upload(uri, LARGE)
    assert (s3.log[-1].method, s3.uploads, s3.objects["big"].data) == ("DELETE", {}, b"old")


# The check values of the catalogue of CRCs, and the usual digests, of "123456789".
@pytest.mark.parametrize(
    ("header", "prefix", "digest"),
    [
        ("x-amz-checksum-crc32", "", "cbf43926"),
        ("x-amz-checksum-crc32c", "", "e3069283"),
        ("x-amz-checksum-crc64nvme", "", "ae8b14860a799888"),
        ("x-amz-checksum-sha1", "", "f7c3bc1d808e04732adf679965ccc34ca7ae3441"),
        ("x-amz-checksum-sha256", "", "15e2b0d3c33891ebb0f1ef609ec419420c20e320ce94c65fbc8c3312448eb225"),
        ("Content-MD5", "", "25f9e794323b453885f5181f1b624d0b"),
        ("x-goog-hash", "crc32c=", "e3069283"),
    ],
)
def test_checksums_are_verified(s3, shell, header, prefix, digest):
    headers = {"x-amz-checksum-crc32": None, header: prefix + b64(bytes.fromhex(digest))}
    store, uri = shell(s3.env(), NEEDLE_STORE_MAX_ATTEMPTS=1), s3.add("k", b"123456789", headers)
    assert store.get(uri) == store.read(uri, (0, 9)) == b"123456789"
    assert store.read(uri, (0, 3)) == b"123"
    s3.objects["k"].data = b"123456780"
    for call in (store.get, lambda uri: store.read(uri, (0, 9))):
        with fails("unavailable", "checksum"):
            call(uri)


@pytest.mark.parametrize(
    "headers",
    [
        {"x-amz-checksum-crc32": "AAAAAA==-3"},
        {"x-amz-checksum-crc32": "AAAAAA==", "x-amz-checksum-type": "COMPOSITE"},
    ],
)
def test_a_checksum_of_parts_is_not_one_of_the_object(s3, shell, headers):
    assert shell(s3.env()).get(s3.add("k", b"data", headers)) == b"data"


def test_objects_with_a_content_encoding_are_refused(service, shell):
    store, uri = (
        shell(service.env()),
        service.add("k", gzip.compress(b"x" * 99), {"Content-Encoding": "gzip"}),
    )
    for call in (store.stat, store.get, lambda uri: store.read(uri, (0, 4))):
        with fails("unsupported", "Content-Encoding"):
            call(uri)


def test_every_allocation_may_fail(s3, shell, tmp_path):
    uri = s3.add("d/k", b"0123456789")
    s3.add("d/l", b"")
    s3.page_size = 1
    store = shell(s3.env(REGION="us-east-1"), NEEDLE_CACHE_DIR=tmp_path / "cache")
    store.prefix = ["starve"]
    assert store.get(uri) == b"0123456789"
    assert store.last["allocations"] > 3
    assert store.read(uri, (1, 2), (1, 2), (5, 1)) == b"12125"
    assert list(store.list(f"{s3.uri}/d")) == ["k", "l"]
    assert store.upload(uri, b"new") == store.stat(uri)
    store("remove", uri)
    assert list(s3.objects) == ["d/l"]
