"""SQL over indexes or a tenant's tables: its options and its parameters."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from typing import TYPE_CHECKING, Literal, TypeAlias, TypedDict
from uuid import UUID

from ._calls import Handle, Owned, address, c_string, call, scaled, struct, texts
from ._ffi import ffi, lib
from ._keys import Scalar, refuse_widening, scalar_text
from ._resource import live
from .auth import Scope
from .errors import bad_request
from .query import LOGGING_JOB
from .rows import Rows

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .index import Index

SqlParams: TypeAlias = Sequence[Scalar | None] | Mapping[str, Scalar | None]

_NO_LIMIT = 2**64 - 1


class SqlOptions(TypedDict, total=False):
    """How a query runs. math.inf lifts a limit.

    Attributes:
        engine: The only one is "duckdb".
        indexes: Open indexes by name, for `lookup('name', keys)`.
        scope: Whom the query is for. It sees nothing outside the scope.
        timeout: Seconds. Default: 30.
        memory_mb: For the engine's work. Default: 1024.
        result_mb: For the result. Default: 256.
    """

    engine: Literal["duckdb"] | None
    indexes: Mapping[str, Index] | None
    scope: Scope | None
    timeout: float | None
    memory_mb: float | None
    result_mb: float | None


def _type_name(value: object) -> str:
    if isinstance(value, bytes | bytearray | memoryview):
        return "binary"
    if isinstance(value, date):
        return "timestamp_us" if isinstance(value, datetime) else "date"
    if isinstance(value, timedelta):
        return "duration_us"
    if isinstance(value, Decimal) and isinstance(exponent := value.as_tuple().exponent, int):
        return f"decimal(38,{max(-exponent, 0)})"
    if isinstance(value, int):
        return "decimal(38,0)"
    if isinstance(value, float):
        return "float64"
    return "uuid" if isinstance(value, UUID) else "utf8"


def _param(value: object) -> object:
    """As it is if JSON keeps it exactly, and otherwise as text with a type."""
    if type(value).__module__ == "numpy" and getattr(value, "shape", None) == ():
        value = value.item() if type(value).__name__ != "datetime64" else str(value)  # type: ignore[attr-defined]
    if (
        value is None
        or isinstance(value, str)
        or (isinstance(value, int) and -(2**63) <= value < 2**63)
        or (isinstance(value, float) and math.isfinite(value))
    ):
        return value
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(timezone.utc)
    kind = _type_name(value)
    try:
        return {"type": kind, "value": scalar_text(value, kind).decode()}
    except TypeError:
        raise TypeError(f"a parameter cannot be {type(value).__name__}: {value!r}") from None


def _params(params: SqlParams | None) -> str | None:
    if isinstance(params, Mapping):
        return json.dumps({name: _param(value) for name, value in params.items()})
    if isinstance(params, str | bytes):
        raise TypeError(f"params must be a sequence or a mapping of values, not the single value {params!r}")
    return None if params is None else json.dumps([_param(value) for value in params])


def _limit(name: str, value: float | None, factor: int) -> int | None:
    if value == 0:  # to C, 0 is the default
        raise bad_request(f"{name} must be above 0; pass math.inf for no limit")
    return _NO_LIMIT if value == math.inf else scaled(name, value, factor)


def _named(indexes: Mapping[str, Index]) -> Owned:
    """A `const needle_sql_index *`, which keeps the indexes open."""
    names = [ffi.new("char[]", c_string(name)) for name in indexes]
    handles = [live(index) for index in indexes.values()]
    items = [
        (name, handle.pointer if handle else ffi.NULL) for name, handle in zip(names, handles, strict=True)
    ]
    return Owned(ffi.new("needle_sql_index[]", items), names, handles)


def run_sql(
    function: Callable[..., int],
    source: Handle | None,
    arguments: list[str | bytes],
    params: SqlParams | None,
    given: SqlOptions,
    **fields: object,
) -> Rows:
    """Calls a C function that takes its source if it has one, some texts, and then options."""
    if unknown := given.keys() - SqlOptions.__annotations__.keys():
        raise TypeError(f"a query has no option {min(unknown)!r}")
    refuse_widening(given)
    indexes = given.get("indexes") or {}
    options = struct(
        "needle_sql_options",
        engine=given.get("engine"),
        params=_params(params),
        scope=live(given.get("scope")),
        timeout_ms=_limit("timeout", given.get("timeout"), 1000),
        memory_bytes=_limit("memory_mb", given.get("memory_mb"), 1 << 20),
        result_bytes=_limit("result_mb", given.get("result_mb"), 1 << 20),
        hooks=LOGGING_JOB.hooks,
        indexes=_named(indexes) if indexes else None,
        index_count=len(indexes),
        **fields,
    )
    spelled, result = texts(arguments), ffi.new("needle_sql_result **")
    call(function, *([source] if source else []), *spelled.pointer, options, result)
    return Rows._adopt_result(address(result[0]))


def sql_run(sql: str, params: SqlParams | None = None, **options: Unpack[SqlOptions]) -> Rows:
    """Runs one read-only statement over the `indexes` of its options alone. See Lake.sql()."""
    return run_sql(lib.needle_sql_run, None, [sql], params, options)
