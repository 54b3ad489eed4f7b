"""Strict mocks of S3 and of GCS's XML API, written from their documents. Both verify every signature."""

import base64
import calendar
import hashlib
import hmac
import itertools
import json
import re
import time
import zlib
from dataclasses import dataclass, field
from email.utils import formatdate
from pathlib import Path
from urllib.parse import quote, quote_plus, unquote_to_bytes
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from support.web import Reply, WebServer, serve_bytes

ACCESS_KEY = "AKIDNEEDLETEST"
SECRET_KEY = "needle/secret+key0123456789"
BUCKET = "lake"
LEAST_PART = 5 << 20


def xml(name, *children, **fields):
    inner = "".join(f"<{key}>{escape(str(value))}</{key}>" for key, value in fields.items())
    return f"<{name}>{''.join(children)}{inner}</{name}>"


def document(root, status=200, headers=()):
    return Reply(status, b'<?xml version="1.0" encoding="UTF-8"?>\n' + root.encode(), dict(headers))


def error(status, code, message="", headers=(), **fields):
    return document(xml("Error", Code=code, Message=message, **fields), status, headers)


def b64(data):
    return base64.b64encode(data).decode()


class RefusedError(Exception):
    def __init__(self, *args, **fields):
        self.reply = error(*args, **fields)


def require(condition, *args, **fields):
    if not condition:
        raise RefusedError(*args, **fields)


def signature_of(request, secret, scope, names, vendor):
    """What a server computes: it decodes the path and query that it got, and encodes them its own way."""
    path, _, query = request.target.partition("?")
    pairs = [pair.partition("=")[::2] for pair in query.split("&") if pair]
    pairs = sorted(tuple(quote(unquote_to_bytes(part), safe="") for part in pair) for pair in pairs)
    canonical = [request.method, quote(unquote_to_bytes(path)), "&".join(map("=".join, pairs))]
    canonical += [f"{name}:{' '.join(request.headers[name].split())}" for name in sorted(names)]
    canonical += ["", ";".join(sorted(names)), request.headers[f"x-{vendor}-content-sha256"]]
    prefix = "AWS4" if vendor == "amz" else "GOOG4"
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    key = (prefix + secret).encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    text = "\n".join([f"{prefix}-HMAC-SHA256", request.headers[f"x-{vendor}-date"], scope, digest])
    return hmac.digest(key, text.encode(), "sha256").hex()


@dataclass
class Stored:
    data: bytes
    etag: str
    generation: int
    headers: dict = field(default_factory=dict)


class FakeS3(WebServer):
    scheme, vendor, family, region = "s3", "amz", "NEEDLE_S3_", "eu-west-1"
    bucket, token_header = BUCKET, "x-amz-security-token"

    def __init__(self, certificate=None):
        super().__init__(certificate=certificate)
        self.uri = f"{self.scheme}://{BUCKET}"
        self.objects, self.uploads = {}, {}
        self.keys = {ACCESS_KEY: (SECRET_KEY, None)}  # the secret and the session token of each
        self.expired = set()
        self.public = False
        self.may_list = True
        self.may_read_settings = True
        self.versioning = None  # or "Enabled" or "Suspended"
        self.clock_offset = 0
        self.page_size = 1000
        self.encodes_keys = True
        self._numbers = itertools.count(1_700_000_000_000_001)

    def env(self, **changes):
        settings = dict(
            ENDPOINT=self.endpoint, REGION=self.region, ACCESS_KEY=ACCESS_KEY, SECRET_KEY=SECRET_KEY
        )
        return {self.family + name: value for name, value in {**settings, **changes}.items()}

    def add(self, key, data, headers=(), etag=None):
        etag = etag or hashlib.md5(data).hexdigest()
        self.objects[key] = Stored(data, f'"{etag}"', next(self._numbers), dict(headers))
        return f"{self.uri}/{key}"

    def add_folder(self, folder, prefix):
        for path in Path(folder).rglob("*"):
            if path.is_file():
                self.add(f"{prefix}/{path.relative_to(folder)}", path.read_bytes())
        return f"{self.uri}/{prefix}"

    def answer(self, request):
        try:
            reply = self.route(request)
        except RefusedError as refused:
            reply = refused.reply
        return reply.but(headers={"Date": formatdate(time.time() + self.clock_offset, usegmt=True)})

    def route(self, request):
        host = request.headers["Host"].partition(":")[0]
        if host.endswith(".localhost"):
            bucket, key = host.removesuffix(".localhost"), request.path[1:]
        else:
            bucket, _, key = request.path[1:].partition("/")
        self.authenticate(request)
        require(bucket == self.bucket, 404, "NoSuchBucket", "The specified bucket does not exist")
        if "Content-MD5" in request.headers:
            require(
                request.headers["Content-MD5"] == b64(hashlib.md5(request.body).digest()), 400, "BadDigest"
            )
        if not key and "versioning" in request.query:
            require(self.may_read_settings, 403, "AccessDenied", "Access Denied")
            status = {"Status": self.versioning} if self.versioning else {}
            return document(xml("VersioningConfiguration", **status))
        if not key:
            return self.list(request.query)
        if "uploads" in request.query or "uploadId" in request.query:
            return self.multipart(request, key)
        return {"GET": self.get, "HEAD": self.get, "PUT": self.put, "DELETE": self.delete}[request.method](
            request, key
        )

    def authenticate(self, request):
        header = request.headers.get("Authorization")
        if not header:
            return require(self.public and request.method in ("GET", "HEAD"), 403, "AccessDenied")
        form = r"(AWS4|GOOG4)-HMAC-SHA256 Credential=(\w+)/(\S+), ?SignedHeaders=(\S+), ?Signature=(\w{64})"
        require(parts := re.fullmatch(form, header), 400, "AuthorizationHeaderMalformed")
        algorithm, access, scope, names, signature = parts.groups()
        names, stamp = names.split(";"), request.headers[f"x-{self.vendor}-date"]
        self.check_scope(algorithm, scope.split("/"), stamp)
        sent = {name.lower() for name in request.headers if name.lower().startswith(f"x-{self.vendor}-")}
        require(
            sent | {"host"} <= set(names), 403, "AccessDenied", "There were headers which were not signed"
        )
        signed_at = calendar.timegm(time.strptime(stamp, "%Y%m%dT%H%M%SZ"))
        require(abs(signed_at - time.time() - self.clock_offset) < 900, 403, "RequestTimeTooSkewed")
        require(access in self.keys, 403, "InvalidAccessKeyId")
        secret, token = self.keys[access]
        given = request.headers.get(self.token_header)
        require(given == token, 400, "InvalidToken", f"The token {given} is malformed")
        require(access not in self.expired, 400, "ExpiredToken", "The provided token has expired.")
        require(
            signature == signature_of(request, secret, scope, names, self.vendor),
            403,
            "SignatureDoesNotMatch",
        )
        payloads = (hashlib.sha256(request.body).hexdigest(), "UNSIGNED-PAYLOAD")
        require(
            request.headers[f"x-{self.vendor}-content-sha256"] in payloads, 400, "XAmzContentSHA256Mismatch"
        )

    def check_scope(self, algorithm, scope, stamp):
        require(algorithm == "AWS4", 400, "InvalidRequest", "Please use AWS4-HMAC-SHA256.")
        wanted = [stamp[:8], self.region, "s3", "aws4_request"]
        require(
            scope == wanted, 400, "AuthorizationHeaderMalformed", "the region is wrong", Region=self.region
        )

    def describe(self, stored):
        return {"ETag": stored.etag, "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}

    def checksums(self, request, stored):
        if request.headers.get("x-amz-checksum-mode") != "ENABLED":
            return {}
        return {"x-amz-checksum-crc32": b64(zlib.crc32(stored.data).to_bytes(4, "big"))}

    def find(self, key):
        require(key in self.objects or self.may_list, 403, "AccessDenied", "Access Denied")
        require(key in self.objects, 404, "NoSuchKey", "The specified key does not exist.")
        return self.objects[key]

    def get(self, request, key):
        stored = self.find(key)
        headers = {**self.describe(stored), **self.checksums(request, stored), **stored.headers}
        return serve_bytes(request, stored.data, headers)

    def check_conditions(self, request, key):
        if "If-None-Match" in request.headers:
            require(request.headers["If-None-Match"] == "*", 501, "NotImplemented")
            require(key not in self.objects, 412, "PreconditionFailed")
        if "If-Match" in request.headers:
            require(self.find(key).etag == request.headers["If-Match"], 412, "PreconditionFailed")

    def put(self, request, key):
        require("Content-Length" in request.headers, 411, "MissingContentLength")
        self.check_conditions(request, key)
        self.add(key, request.body)
        return Reply(200, b"", self.describe(self.objects[key]))

    def delete(self, request, key):
        self.objects.pop(key, None)
        return Reply(204)

    def listed(self, stored):
        return dict(ETag=stored.etag, Size=len(stored.data), LastModified="2024-01-01T00:00:00.000Z")

    def list(self, query):
        require(self.may_list, 403, "AccessDenied")
        require(query["list-type"] == "2", 400, "InvalidArgument")
        after = base64.b64decode(query.get("continuation-token", "").removeprefix("+/ &%20=")).decode()
        after = after or query.get("start-after", "")
        keys = sorted(key for key in self.objects if key.startswith(query["prefix"]) and key > after)
        page, more = keys[: self.page_size], len(keys) > self.page_size
        encode = self.encodes_keys and query.get("encoding-type") == "url"
        contents = [
            xml(
                "Contents", Key=quote_plus(key, safe="/") if encode else key, **self.listed(self.objects[key])
            )
            for key in page
        ]
        fields = {"IsTruncated": str(more).lower()}
        if more:
            fields["NextContinuationToken"] = "+/ &%20=" + b64(page[-1].encode())
        if encode:
            fields["EncodingType"] = "url"
        return document(xml("ListBucketResult", *contents, **fields))

    def multipart(self, request, key):
        if "uploads" in request.query:
            upload = f"id/+{next(self._numbers)}="
            meta = {name: value for name, value in request.headers.items() if "-meta-" in name}
            self.uploads[upload] = ({}, meta)
            return document(xml("InitiateMultipartUploadResult", UploadId=upload))
        upload = request.query["uploadId"]
        require(upload in self.uploads, 404, "NoSuchUpload")
        parts, meta = self.uploads[upload]
        if request.method == "PUT":
            etag = f'"opaque&{next(self._numbers)}"'
            parts[int(request.query["partNumber"])] = (etag, request.body)
            return Reply(200, b"", {"ETag": etag})
        if request.method == "DELETE":
            del self.uploads[upload]
            return Reply(204)
        named = [
            (int(p.findtext("PartNumber")), p.findtext("ETag")) for p in ElementTree.fromstring(request.body)
        ]
        require(named == [(number, parts[number][0]) for number in sorted(parts)], 400, "InvalidPart")
        pieces = [parts[number][1] for number, _ in named]
        require(all(len(piece) >= LEAST_PART for piece in pieces[:-1]), 400, "EntityTooSmall")
        del self.uploads[upload]
        self.add(key, b"".join(pieces), meta, etag=f"{next(self._numbers)}-{len(pieces)}")
        result = document(xml("CompleteMultipartUploadResult", ETag=self.objects[key].etag))
        return result.but(body=b" \n " + result.body)


class FakeGcs(FakeS3):
    """Ignores If-None-Match on a PUT, refuses x-amz- headers, and unpacks objects stored with gzip."""

    scheme, vendor, family, region = "gs", "goog", "NEEDLE_GCS_", None
    bearer_token = "ya29.needle-bearer-token"
    soft_delete_seconds = 604800

    def route(self, request):
        if request.path != f"/storage/v1/b/{BUCKET}":
            return super().route(request)
        require(request.headers.get("Authorization") == f"Bearer {self.bearer_token}", 401, "Unauthorized")
        policy = {"retentionDurationSeconds": str(self.soft_delete_seconds)}
        return Reply(body=json.dumps({"name": BUCKET, "softDeletePolicy": policy}).encode())

    def authenticate(self, request):
        require(
            not any(name.lower().startswith("x-amz-") for name in request.headers), 400, "InvalidArgument"
        )
        header = request.headers.get("Authorization", "")
        if header.startswith("Bearer "):
            return require(header == f"Bearer {self.bearer_token}", 401, "AuthenticationRequired")
        return super().authenticate(request)

    def check_scope(self, algorithm, scope, stamp):
        wanted = [stamp[:8], "auto", "storage", "goog4_request"]
        require(algorithm == "GOOG4" and scope == wanted, 400, "MalformedSecurityHeader")

    def describe(self, stored):
        return {**super().describe(stored), "x-goog-generation": stored.generation}

    def checksums(self, request, stored):
        return {"x-goog-hash": f"md5={b64(hashlib.md5(stored.data).digest())}"}

    def listed(self, stored):
        return {"Generation": stored.generation, **super().listed(stored)}

    def check_conditions(self, request, key):
        wanted = request.headers.get("x-goog-if-generation-match")
        current = self.objects[key].generation if key in self.objects else 0
        require(wanted is None or int(wanted) == current, 412, "PreconditionFailed")

    def get(self, request, key):
        stored = self.find(key)
        self.check_conditions(request, key)
        if stored.headers.get("Content-Encoding") == "gzip":
            headers = {
                "x-goog-stored-content-encoding": "gzip",
                "Content-Length": None,
                "Connection": "close",
            }
            return Reply(200, zlib.decompress(stored.data, 31), {**self.describe(stored), **headers})
        return super().get(request, key)

    def delete(self, request, key):
        self.find(key)
        return super().delete(request, key)
