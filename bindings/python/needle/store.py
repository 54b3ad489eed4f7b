"""Access to S3, GCS, Azure and HTTP, where the environment's settings are not enough."""

from __future__ import annotations

import functools
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from ._calls import (
    CData,
    Handle,
    Location,
    Owned,
    c_string,
    call,
    call_open,
    choice,
    megabytes,
    scaled,
    struct,
)
from ._ffi import ffi, lib
from ._resource import Resource
from .errors import bad_request

_ADDRESSING = {
    "auto": lib.NEEDLE_ADDRESSING_AUTO,
    "path": lib.NEEDLE_ADDRESSING_PATH,
    "virtual": lib.NEEDLE_ADDRESSING_VIRTUAL,
}

# Each credentials function by its id. They are kept for good, since a stream that pyarrow or DuckDB has
# taken can use its store after every Python object is gone.
_providers: dict[int, Callable[[], Credentials]] = {}


@dataclass(frozen=True, kw_only=True)
class Credentials:
    """What a credentials function returns: keys, or a `bearer_token` for GCS or Azure."""

    access_key: str | None = None
    secret_key: str | None = field(default=None, repr=False)
    session_token: str | None = field(default=None, repr=False)
    bearer_token: str | None = field(default=None, repr=False)
    expires: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Service:
    """How to reach S3 or GCS. What is left out comes from the environment.

    Attributes:
        endpoint: Such as "http://127.0.0.1:9000"; without a scheme, https.
        credentials: Instead of the keys: called on any thread at the first request, and again before its
            result expires. It must not use the store.
        addressing: Whether the bucket goes in the path or in the host name.
        anonymous: Look for no credentials, and sign nothing.
        sse: How S3 encrypts what is written. Default: as the bucket is set up.
        sse_kms_key_id: The KMS key for writes to S3, which implies `sse="aws:kms"`.
        requester_pays: Accept the charges of S3's Requester Pays buckets.
        fips: Use the FIPS hosts of AWS.
        dual_stack: Use the hosts of AWS that also have IPv6.
        part_mb: The size of every part of an upload to S3 but the last. Default: 5, growing except on R2.
    """

    endpoint: str | None = None
    region: str | None = None
    access_key: str | None = None
    secret_key: str | None = field(default=None, repr=False)
    session_token: str | None = field(default=None, repr=False)
    credentials: Callable[[], Credentials] | None = None
    addressing: Literal["auto", "path", "virtual"] = "auto"
    anonymous: bool = False
    sse: Literal["AES256", "aws:kms", "aws:kms:dsse"] | None = None
    sse_kms_key_id: str | None = None
    requester_pays: bool = False
    fips: bool = False
    dual_stack: bool = False
    part_mb: float | None = None


@dataclass(frozen=True, kw_only=True)
class Azure:
    """How to reach Azure's Blob Storage and ADLS Gen2. What is left out comes from the environment.

    Attributes:
        connection_string: Instead of `account`, `account_key`, `sas_token` and `endpoint`.
        account: The account of az:// URIs, and the only one that the key, the SAS and the endpoint serve.
        endpoint: Of the account's Blob service, such as "http://127.0.0.1:10000/devstoreaccount1".
        client_id: Of a service principal, or without `client_secret` of a managed or workload identity.
        credentials: As for `Service`. Its `bearer_token` is a token of Entra ID, or a SAS.
        anonymous: Look for no credentials.
    """

    connection_string: str | None = field(default=None, repr=False)
    account: str | None = None
    account_key: str | None = field(default=None, repr=False)
    sas_token: str | None = field(default=None, repr=False)
    endpoint: str | None = None
    tenant_id: str | None = None
    client_id: str | None = None
    client_secret: str | None = field(default=None, repr=False)
    credentials: Callable[[], Credentials] | None = None
    anonymous: bool = False


def _members(options: Service | Azure) -> dict[str, Any]:
    """The members of the C struct, which have the names of the attributes."""
    members = dict(vars(options))
    for name, value in members.items():
        if isinstance(value, str) and "\0" in value:  # the general check would quote a secret
            raise bad_request(f"{name} holds a NUL character")
    if options.credentials is not None:
        _providers[id(options.credentials)] = options.credentials
        members["credentials"] = lib.store_credentials
    members["credentials_context"] = ffi.cast("void *", id(options.credentials))
    return members


def _service_options(service: Service | None) -> Owned | None:
    if service is None:
        return None
    members = _members(service)
    members["addressing"] = choice("addressing", service.addressing, _ADDRESSING)
    members["part_bytes"] = megabytes("part_mb", members.pop("part_mb"))
    return struct("needle_service_options", **members)


def _fill(out: CData, given: Credentials) -> None:
    for name in ("access_key", "secret_key", "session_token", "bearer_token"):
        value = getattr(given, name) or ""
        member = "long_bearer_token" if name == "bearer_token" else name
        if "\0" in value or len(c_string(value)) >= len(getattr(out, member)):
            raise bad_request(f"{name} is too long, or holds a NUL character")
        setattr(out, member, c_string(value))
    if given.expires is not None:
        out.expires_ms = int(given.expires.timestamp() * 1000)


@ffi.def_extern(error=1)  # type: ignore[untyped-decorator]
def store_credentials(context: CData, out: CData) -> int:
    try:
        _fill(out, _providers[int(ffi.cast("uintptr_t", context))]())
    except Exception:
        logging.getLogger("needle").exception("the credentials function failed")
        return 1
    return 0


class Store(Resource):
    """Credentials, connections and a disk cache, which any number of threads and indexes may share.

    Creating one makes no request. What is left out comes from the environment. A pickled store holds its
    settings, secrets included.

    Args:
        s3: For s3:// and s3a://.
        gcs: For gs://.
        azure: For abfss://, abfs:// and az://.
        ca_file: PEM certificates to trust instead of the system's.
        connect_timeout: Seconds. Default: 5.
        stall_timeout: Seconds after which a silent request is retried. Default: 10.
        retry_timeout: Seconds after which no retry starts. Default: 20.
        max_attempts: Tries of one request. Default: 8.
        max_connections: Requests of one call that are in flight at once. Default: 2048.
        cache_dir: Keeps chunks of remote objects there. Default: no disk cache.
        cache_disk_mb: Bound on that folder. Default: 1024.
        cache_recheck: Seconds after which cached rows of a remote file are returned only once the store has
            confirmed that the file is unchanged. Default: 600.
        request_cost_kb: The KiB that cost as much as one request. A lookup reads a gap of up to this size
            between two byte ranges, rather than send a second request. Default: 256.
        hedging: Whether a read that is unusually slow is sent again.
        http_credentials_file: Lists whole URLs, with the passwords and signatures that an index lacks.
        http_public_parameters: More query parameters that an index may store, separated by commas.
    """

    def __init__(
        self,
        *,
        s3: Service | None = None,
        gcs: Service | None = None,
        azure: Azure | None = None,
        ca_file: Location | None = None,
        connect_timeout: float | None = None,
        stall_timeout: float | None = None,
        retry_timeout: float | None = None,
        max_attempts: int | None = None,
        max_connections: int | None = None,
        cache_dir: Location | None = None,
        cache_disk_mb: float | None = None,
        cache_recheck: float | None = None,
        request_cost_kb: float | None = None,
        hedging: bool = True,
        http_credentials_file: Location | None = None,
        http_public_parameters: str | None = None,
    ) -> None:
        self._settings: dict[str, Any] = {
            "s3": s3,
            "gcs": gcs,
            "azure": azure,
            "ca_file": ca_file,
            "connect_timeout": connect_timeout,
            "stall_timeout": stall_timeout,
            "retry_timeout": retry_timeout,
            "max_attempts": max_attempts,
            "max_connections": max_connections,
            "cache_dir": cache_dir,
            "cache_disk_mb": cache_disk_mb,
            "cache_recheck": cache_recheck,
            "request_cost_kb": request_cost_kb,
            "hedging": hedging,
            "http_credentials_file": http_credentials_file,
            "http_public_parameters": http_public_parameters,
        }
        super().__init__()

    def _open(self) -> Handle:
        fields = dict(self._settings)
        for name in ("s3", "gcs"):
            fields[name] = _service_options(fields[name])
        if fields["azure"] is not None:
            fields["azure"] = struct("needle_azure_options", **_members(fields["azure"]))
        for name in ("connect_timeout", "stall_timeout", "retry_timeout"):
            fields[f"{name}_ms"] = scaled(name, fields.pop(name), 1000)
        fields["cache_disk_bytes"] = megabytes("cache_disk_mb", fields.pop("cache_disk_mb"))
        if (cost := fields.pop("request_cost_kb")) is not None:  # to the library, 0 means the default
            fields["request_cost_bytes"] = scaled("request_cost_kb", cost, 1024) or 1
        if (seconds := fields.pop("cache_recheck")) is not None:
            fields["cache_recheck_ms"] = scaled("cache_recheck", seconds, 1000) or 1
        fields["no_hedging"] = not fields.pop("hedging")
        return call_open(
            lib.needle_store_open, lib.needle_store_close, struct("needle_store_options", **fields)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Store, **self._settings), ()


def counters() -> dict[str, int]:
    """What the library has done in this process: its requests and bytes at stores, and its cache hits.

    The names are the members of `needle_counters` in the C API. Each count only grows.
    """
    out = ffi.new("needle_counters *", {"struct_size": ffi.sizeof("needle_counters")})
    call(lib.needle_counters_read, out)
    return {name: getattr(out, name) for name in dir(out) if name != "struct_size"}
