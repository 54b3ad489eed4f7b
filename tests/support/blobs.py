"""A strict mock of Azure's Blob service, written from its documents. Azure's own SDK verifies each signature.

It has what Azurite lacks: the directories of ADLS Gen2, versions, and tokens that expire.
"""

import hashlib
import itertools
import time
from datetime import UTC, datetime, timedelta
from email.utils import formatdate, parsedate_to_datetime
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl
from xml.etree import ElementTree

from support.buckets import RefusedError, Stored, b64, document, require, xml
from support.web import Reply, WebServer, serve_bytes

ACCOUNT = "needletest"
ACCOUNT_KEY = b64(hashlib.sha512(b"the key of needletest").digest())
HOST = f"{ACCOUNT}.dfs.core.windows.net"
CONTAINER = "lake"
MODIFIED = "Mon, 01 Jan 2024 00:00:00 GMT"


def connection_string(endpoint, secret=f"AccountKey={ACCOUNT_KEY}"):
    return f"DefaultEndpointsProtocol=http;AccountName={ACCOUNT};{secret};BlobEndpoint={endpoint};"


def make_sas(container=CONTAINER, permission="racwdl", hours=1):
    from azure.storage.blob import generate_container_sas

    expiry = datetime.now(UTC) + timedelta(hours=hours)
    return generate_container_sas(ACCOUNT, container, ACCOUNT_KEY, permission=permission, expiry=expiry)


def authorization_by_the_sdk(request):
    from azure.core.pipeline.transport import HttpRequest
    from azure.storage.blob._shared.authentication import SharedKeyCredentialPolicy

    # The SDK itself sends x-ms-range, and its signer knows the standard header by another name.
    headers = {name.lower(): value for name, value in request.headers.items()}
    headers["byte_range"] = headers.pop("range", None)
    theirs = HttpRequest(request.method, f"http://host{request.target}", headers)
    policy = SharedKeyCredentialPolicy(ACCOUNT, ACCOUNT_KEY)
    policy.on_request(SimpleNamespace(http_request=theirs, context=SimpleNamespace(transport=None)))
    return theirs.headers["Authorization"]


class FakeAzure(WebServer):
    uri = f"abfss://{CONTAINER}@{HOST}"

    def __init__(self):
        super().__init__()
        self.objects, self.blocks = {}, {}
        self.tokens, self.signatures = set(), []  # the tokens of Entra ID, and the SASs, that it accepts
        self.public = False
        self.hierarchical = False
        self.versioning = False
        self.soft_delete_days = 0
        self.clock_offset = 0
        self.page_size = 5000
        self._numbers = itertools.count(0x8DC0000000000001)

    def env(self, **settings):
        """With no settings, Needle gets the account's key. A request for any other host ends here."""
        own = {"AZURE_STORAGE_CONNECTION_STRING": connection_string(self.endpoint)}
        if settings:
            own = {"AZURE_STORAGE_ACCOUNT": ACCOUNT, "AZURE_STORAGE_SERVICE_ENDPOINT": self.endpoint}
        return {"https_proxy": self.endpoint, **own, **settings}

    def add(self, key, data, headers=()):
        self.objects[key] = Stored(data, f'"0x{next(self._numbers):X}"', 0, dict(headers))
        return f"{self.uri}/{key}"

    def add_folder(self, folder, prefix):
        for path in Path(folder).rglob("*"):
            key = f"{prefix}/{path.relative_to(folder)}"
            if path.is_file():
                self.add(key, path.read_bytes())
            elif self.hierarchical:
                self.add(key, b"", {"x-ms-resource-type": "directory"})
        return f"{self.uri}/{prefix}"

    def answer(self, request):
        try:
            reply = self.route(request)
        except RefusedError as refused:
            code = ElementTree.fromstring(refused.reply.body).findtext("Code")
            reply = refused.reply.but(headers={"x-ms-error-code": code})
        if reply.headers.get("Content-Type") == "application/xml":
            reply = reply.but(body=b"\xef\xbb\xbf" + reply.body)
        return reply.but(headers={"Date": formatdate(time.time() + self.clock_offset, usegmt=True)})

    def route(self, request):
        require(request.headers["x-ms-version"] >= "2020-10-02", 400, "InvalidHeaderValue")
        self.authenticate(request)
        container, _, key = request.path[1:].partition("/")
        if request.query.get("restype") == "service":
            require(not container and "sig" not in request.query, 403, "AuthorizationFailure")
            return self.properties()
        require(container == CONTAINER, 404, "ContainerNotFound", "The specified container does not exist.")
        if request.method == "PUT":
            require("Content-Length" in request.headers, 411, "MissingContentLengthHeader")
            require(
                request.headers["Content-MD5"] == b64(hashlib.md5(request.body).digest()), 400, "Md5Mismatch"
            )
        if not key:
            return self.list(request.query)
        methods = {"GET": self.get, "HEAD": self.get, "PUT": self.put, "DELETE": self.delete}
        return methods[request.method](request, key)

    def authenticate(self, request):
        header = request.headers.get("Authorization", "")
        message = "Server failed to authenticate the request.\nRequestId:1\nTime:2024-01-01T00:00:00Z"
        if "sig" in request.query:
            require(not header, 400, "InvalidAuthenticationInfo")
            known = (dict(parse_qsl(sas)).items() <= request.query.items() for sas in self.signatures)
            require(any(known), 403, "AuthenticationFailed", message)
        elif header.startswith("Bearer "):
            require(header.removeprefix("Bearer ") in self.tokens, 401, "InvalidAuthenticationInfo", message)
        elif header:
            sent = parsedate_to_datetime(request.headers["x-ms-date"]).timestamp()
            require(abs(sent - time.time() - self.clock_offset) < 900, 403, "AuthenticationFailed", message)
            require(header == authorization_by_the_sdk(request), 403, "AuthenticationFailed", message)
        else:
            require(self.public and request.method in ("GET", "HEAD"), 404, "ResourceNotFound")

    def properties(self):
        days = {"Days": self.soft_delete_days} if self.soft_delete_days else {}
        logging = xml("Logging", xml("RetentionPolicy", Enabled="true", Days=3))
        policy = xml("DeleteRetentionPolicy", Enabled=str(bool(days)).lower(), **days)
        return document(xml("StorageServiceProperties", logging, policy))

    def get(self, request, key):
        require(key in self.objects, 404, "BlobNotFound", "The specified blob does not exist.")
        stored = self.objects[key]
        headers = {"ETag": stored.etag, "Last-Modified": MODIFIED, **stored.headers}
        if "Range" in request.headers and "Content-MD5" in headers:
            headers["x-ms-blob-content-md5"] = headers.pop("Content-MD5")
        return serve_bytes(request, stored.data, headers)

    def check_conditions(self, request, key):
        if "If-None-Match" in request.headers:
            require(key not in self.objects, 409, "BlobAlreadyExists")
        if "If-Match" in request.headers:
            current = self.objects[key].etag if key in self.objects else None
            require(current == request.headers["If-Match"], 412, "ConditionNotMet")

    def put(self, request, key):
        operation = request.query.get("comp")
        require(("x-ms-blob-type" in request.headers) == (not operation), 400, "InvalidHeaderValue")
        blocks = self.blocks.setdefault(key, {})
        if operation == "block":
            name = request.query["blockid"]
            require(all(len(other) == len(name) for other in blocks), 400, "InvalidBlobOrBlock")
            blocks[name] = request.body
            return Reply(201)
        self.check_conditions(request, key)
        if operation == "blocklist":
            names = [each.text for each in ElementTree.fromstring(request.body).iter("Latest")]
            require(set(names) <= set(blocks), 400, "InvalidBlockList")
            self.blocks[key] = {name: blocks[name] for name in names}
            self.add(key, b"".join(blocks[name] for name in names))
        else:
            blocks.clear()
            self.add(key, request.body, {"Content-MD5": request.headers["Content-MD5"]})
        return Reply(201, b"", {"ETag": self.objects[key].etag, "Last-Modified": MODIFIED})

    def delete(self, request, key):
        require(self.objects.pop(key, None), 404, "BlobNotFound")
        return Reply(202)

    def listed(self, key, include):
        stored = self.objects[key]
        fields = {
            "Last-Modified": MODIFIED,
            "Etag": stored.etag.strip('"'),
            "Content-Length": len(stored.data),
        }
        if self.hierarchical:
            fields["ResourceType"] = stored.headers.get("x-ms-resource-type", "file")
        parts = [xml("Blob", Name=key).removeprefix("<Blob>").removesuffix("</Blob>")]
        if include == "versions" and self.versioning:
            parts.append("<VersionId>2024-01-01T00:00:00.0000000Z</VersionId>")
        parts.append(xml("Properties", **fields))
        if include == "metadata" and "x-ms-meta-hdi_isfolder" in stored.headers:
            parts.append(xml("Metadata", hdi_isfolder="true"))
        return xml("Blob", *parts)

    def list(self, query):
        require((query["restype"], query["comp"]) == ("container", "list"), 400, "InvalidQueryParameterValue")
        include = query.get("include")
        unsupported = "FeatureNotYetSupportedForHierarchicalNamespaceAccounts"
        require(not (self.hierarchical and include == "versions"), 400, unsupported)
        after = bytes.fromhex(query.get("marker", "").removeprefix("2!+/ &%20=")).decode()
        keys = sorted(key for key in self.objects if key.startswith(query.get("prefix", "")) and key > after)
        page = keys[: self.page_size]
        marker = "2!+/ &%20=" + page[-1].encode().hex() if len(keys) > len(page) else ""
        blobs = xml("Blobs", *(self.listed(key, include) for key in page))
        body = xml("EnumerationResults", blobs, NextMarker=marker)
        return document(body, headers={"Content-Type": "application/xml"})
