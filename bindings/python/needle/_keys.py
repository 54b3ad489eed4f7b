"""Python values as the text that the library parses keys from."""

from __future__ import annotations

import binascii
import numbers
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import TypeAlias
from uuid import UUID

from ._calls import encode
from .errors import bad_request

Scalar: TypeAlias = str | int | float | bool | bytes | UUID | date | datetime | time | timedelta | Decimal
Key: TypeAlias = Scalar | tuple[Scalar, ...]

SEPARATOR = b"\x1f"


def _is_binary(type_name: str) -> bool:
    return type_name.startswith(("binary", "fixed"))


def _bytes_text(value: bytes, type_name: str) -> bytes:
    if _is_binary(type_name):
        return binascii.b2a_base64(value, newline=False)
    if type_name == "uuid" and len(value) == 16:
        return str(UUID(bytes=value)).encode()
    if type_name in ("utf8", "json"):
        return value
    raise bad_request(f"the key {value!r} is bytes, but its column is {type_name}")


def _is_interval(value: object) -> bool:
    return type(value).__name__ == "MonthDayNano"  # ours or pyarrow's


def _span_text(months: int, days: int, nanoseconds: int) -> str:
    seconds, fraction = divmod(abs(nanoseconds), 10**9)
    return f"P{months}M{days}DT{'-' if nanoseconds < 0 else ''}{seconds}.{fraction:09}S"


def _spelling(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if type(value).__name__ == "timedelta64":  # which counts as an integer, in a unit of its own
        return _span_text(0, 0, value.astype("m8[ns]").astype("i8").item())  # type: ignore[attr-defined]
    if isinstance(value, timedelta):
        microseconds = value.seconds * 10**6 + value.microseconds
        return _span_text(0, value.days, microseconds * 1000 + getattr(value, "nanoseconds", 0))
    if isinstance(value, tuple) and _is_interval(value):
        return _span_text(*value)
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, float):
        return float.__repr__(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return format(value, "f") if abs(value.adjusted()) < 100 else str(value)
    if isinstance(value, UUID):
        return str(value)
    if type(value).__module__ == "numpy" and getattr(value, "shape", None) == ():
        return str(value) if type(value).__name__ == "datetime64" else _spelling(value.item())  # type: ignore[attr-defined]
    raise TypeError(f"a key cannot be {type(value).__name__}: {value!r}")


def scalar_text(value: object, type_name: str) -> bytes:
    """One value for a column of the named type. A str is taken as the command line would take it."""
    if isinstance(value, str):
        return encode(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return _bytes_text(bytes(value), type_name)
    if isinstance(value, UUID) and _is_binary(type_name):
        return _bytes_text(value.bytes, type_name)
    spelled = _spelling(value)
    if _is_binary(type_name):  # 1234 and True would pass for base64
        raise bad_request(f"the key {value!r} is {type(value).__name__}, but its column is {type_name}")
    return spelled.encode()


def key_text(key: object, type_names: Sequence[str]) -> bytes:
    """A key for columns of the named types."""
    if isinstance(key, str):
        return encode(key)
    if type(key) is int and len(type_names) == 1 and not _is_binary(type_names[0]):  # common, so made quick
        return b"%d" % key
    parts = key if isinstance(key, tuple) and not _is_interval(key) else (key,)
    if len(parts) != len(type_names):
        raise bad_request(f"the key {key!r} has {len(parts)} part(s), but the index needs {len(type_names)}")
    spelled = list(map(scalar_text, parts, type_names))
    if len(spelled) > 1 and any(SEPARATOR in part for part in spelled):
        raise bad_request(f"a part of the key {key!r} holds U+001F, which separates parts")
    return SEPARATOR.join(spelled)


def refuse_none(**given: object) -> None:
    """For arguments that narrow what a call reaches. None is what a missing value looks like."""
    for name, value in given.items():
        if value is None:
            raise bad_request(f"{name} is None, which would lift the restriction; to do that, leave it out")


def refuse_widening(options: Mapping[str, object]) -> None:
    """refuse_none() for the options of a lookup, a query or an ingest."""
    refuse_none(namespace=options.get("namespace", ...), scope=options.get("scope", ...))


def key_list(keys: Iterable[Key]) -> list[Key]:
    """Several keys, from any iterable or an array."""
    if isinstance(keys, str | bytes):
        raise TypeError(f"expected several keys, not the single key {keys!r}")
    if hasattr(keys, "to_list"):  # a Series of Polars or pandas
        return list(keys.to_list())
    return list(keys.to_pylist() if hasattr(keys, "to_pylist") else keys)
