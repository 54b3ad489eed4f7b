"""Scopes and tokens: the rules of needled, for a service written in Python."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from types import EllipsisType
from typing import TYPE_CHECKING, Literal

from ._calls import (
    Handle,
    Location,
    Report,
    call,
    call_open,
    call_report,
    call_text,
    choice,
    encode,
    listed,
    scaled,
    struct,
    texts,
)
from ._ffi import ffi, lib
from ._jobs import Job
from ._keys import refuse_none
from ._resource import Resource, live
from .errors import bad_request

if TYPE_CHECKING:
    from .index import Index
    from .lake import Lake
    from .store import Store

_ACCESS = {
    "read": lib.NEEDLE_SCOPE_READ,
    "write": lib.NEEDLE_SCOPE_WRITE,
    "read write": lib.NEEDLE_SCOPE_READ | lib.NEEDLE_SCOPE_WRITE,
}
_ACTIONS = {
    "read": lib.NEEDLE_ACTION_READ,
    "write": lib.NEEDLE_ACTION_WRITE,
    "inspect": lib.NEEDLE_ACTION_INSPECT,
    "operate": lib.NEEDLE_ACTION_OPERATE,
}


def _key_text(name: str, value: str | int | EllipsisType) -> str | None:
    if value is ...:
        return None
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise TypeError(f"{name} must be text or an integer, not {value!r}")
    return str(value)


class Scope(Resource):
    """What a caller may reach. Pass it to a lookup as `scope=`. Leave out what is not to be restricted:
    None is refused, so that a missing value cannot widen the scope.

    Args:
        key: Only this key, spelled as results print it.
        namespace: Only this tenant. An attached index has none.
        all: Every key, instead of the two above.
        tables: Only these tables; a lookup names its own with `table=`.
        access: Writing does not imply reading.
    """

    def __init__(
        self,
        *,
        key: str | int | EllipsisType = ...,
        namespace: str | int | EllipsisType = ...,
        all: bool = False,
        tables: str | Iterable[str] | EllipsisType = ...,
        access: Literal["read", "write", "read write"] = "read",
    ) -> None:
        refuse_none(key=key, namespace=namespace, tables=tables)
        names = [] if tables is ... else listed(tables)
        self._spec = struct(
            "needle_scope_spec",
            flags=choice("access", access, _ACCESS) | (lib.NEEDLE_SCOPE_ALL if all else 0),
            key=_key_text("key", key),
            namespace_id=_key_text("namespace", namespace),
            tables=None if tables is ... else names,
            table_count=len(names),
        )
        super().__init__()

    def _open(self) -> Handle:
        return call_open(lib.needle_scope_open, lib.needle_scope_close, self._spec)

    def describe(self) -> Report:
        """`operator`, `scope`, and those of `all`, `key`, `namespace` and `tables` that are set."""
        return call_report(lib.needle_scope_describe, self._live())

    def check(self, action: Literal["read", "write", "inspect", "operate"], table: str | None = None) -> None:
        """Raises AuthError unless the action is allowed. Check "inspect" before showing Index.stats()."""
        call(lib.needle_scope_check, self._live(), choice("action", action, _ACTIONS), table)

    def check_tables(self, indexes: Iterable[Index], lake: Lake | None = None) -> None:
        """Raises AuthError if it has a key, lists no tables, and these have key columns of different names.

        Call it where one scope serves several indexes, or indexes and a lake, since each knows only itself.
        """
        handles = [index._live() for index in indexes]
        array = ffi.new("needle_index *[]", [handle.pointer for handle in handles])
        call(lib.needle_scope_check_tables, self._live(), live(lake), array, len(handles))

    def mint(
        self,
        *,
        secret: str | bytes | None = None,
        private_key: str | bytes | None = None,
        ttl: float = 3600,
        issuer: str | None = None,
        audience: str | None = None,
    ) -> str:
        """A JWT that grants this scope for `ttl` seconds.

        It is signed with `secret` (HS256) or with `private_key`, an RSA (RS256) or P-256 (ES256) key as PEM.
        """
        if ttl <= 0:
            raise bad_request(f"ttl must be positive, not {ttl!r}")
        options = struct(
            "needle_token_options",
            secret=secret,
            private_key=_secret_text("private_key", private_key),
            ttl_seconds=scaled("ttl", ttl, 1),
            issuer=issuer,
            audience=audience,
        )
        return call_text(lib.needle_token_mint, self._live(), options)


class _TokenScope(Scope):
    def __init__(self, auth: Auth, token: str | bytes) -> None:
        self._auth = auth
        self._token = texts([token])
        Resource.__init__(self)

    def _open(self) -> Handle:
        return call_open(
            lib.needle_auth_verify, lib.needle_scope_close, self._auth._live(), self._token.pointer[0]
        )


def _secret_text(name: str, value: str | bytes | None) -> str | bytes | None:
    if value is not None and b"\0" in encode(value):  # the general check would quote the secret
        raise bad_request(f"{name} holds a NUL character")
    return value


class Auth(Resource):
    """Turns bearer tokens into scopes. Any number of threads may share one.

    Args:
        operator_token: May do everything.
        secret: Accept HS256 JWTs signed with this.
        public_keys: Accept RS256 and ES256 JWTs: public keys or certificates as PEM, or a JWKS.
        key_sources: Files and https:// URLs that hold such keys. They are read again as the keys rotate.
        key_refresh: The seconds between two reads of a URL. Default: 300.
        store: For the URLs. Default: set up from the environment.
        issuer: The `iss` that a JWT must have.
        audience: The `aud` that a JWT must have. Without it, a JWT must have none.
        leeway: Seconds of clock skew to allow.
        key_claim, namespace_claim, tables_claim, scope_claim: The claims that stand for Needle's own, such as
            "org_id". A JWT must have each that is named.
        read_scope, write_scope: The words of the scope that allow reading and writing.
    """

    def __init__(
        self,
        *,
        operator_token: str | None = None,
        secret: str | bytes | None = None,
        public_keys: str | bytes | None = None,
        issuer: str | None = None,
        audience: str | None = None,
        leeway: float = 0,
        key_sources: Location | Iterable[Location] | None = None,
        key_refresh: float | None = None,
        store: Store | None = None,
        key_claim: str | None = None,
        namespace_claim: str | None = None,
        tables_claim: str | None = None,
        scope_claim: str | None = None,
        read_scope: str = "read",
        write_scope: str = "write",
    ) -> None:
        sources = listed(key_sources)
        self._store = store
        self._job = Job()  # its hooks log a rotation, and a read that failed
        self._options = functools.partial(
            struct,
            "needle_auth_options",
            operator_token=_secret_text("operator_token", operator_token),
            secret=secret,
            public_keys=public_keys,
            issuer=issuer,
            audience=audience,
            leeway_seconds=scaled("leeway", leeway, 1),
            key_sources=sources,
            key_source_count=len(sources),
            key_refresh_seconds=scaled("key_refresh", key_refresh, 1),
            hooks=self._job.hooks,
            key_claim=key_claim,
            namespace_claim=namespace_claim,
            tables_claim=tables_claim,
            scope_claim=scope_claim,
            read_scope=read_scope,
            write_scope=write_scope,
        )
        super().__init__()

    def _open(self) -> Handle:
        return call_open(lib.needle_auth_open, lib.needle_auth_close, self._options(store=live(self._store)))

    def verify(self, token: str | bytes) -> Scope:
        """The token's scope. Raises AuthError if it is bad, has expired or lacks a claim."""
        return _TokenScope(self, token)
