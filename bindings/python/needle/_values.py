"""Arrow buffers as Python values, the same that pyarrow gives, for the types that the library exports."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from itertools import chain, pairwise
from typing import Any, NamedTuple
from uuid import UUID

from ._calls import CData, text
from ._ffi import ffi
from .errors import UnsupportedError

# Arrow's format of a number -> that of the struct module.
_NUMBERS = dict(zip("cCsSiIlLefg", "bBhHiIqQefd", strict=True))
_NANOSECONDS = {"s": 1_000_000_000, "m": 1_000_000, "u": 1_000, "n": 1}
_BITS = [tuple(bool(byte >> bit & 1) for bit in range(8)) for byte in range(256)]
_EPOCH = datetime(1970, 1, 1)


class NanoDatetime(datetime):
    """A timestamp that is finer than a microsecond, where pandas is not installed to hold it."""

    nanosecond = 0

    def isoformat(self, sep: str = "T", timespec: str = "auto") -> str:
        if timespec != "auto":
            return super().isoformat(sep, timespec)
        micro = super().isoformat(sep, "microseconds")
        return f"{micro[:26]}{self.nanosecond:03}{micro[26:]}"

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) is True and self.nanosecond == getattr(other, "nanosecond", 0)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = datetime.__hash__

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return *super().__reduce_ex__(protocol)[:2], {"nanosecond": self.nanosecond}


class MonthDayNano(NamedTuple):
    """An interval. It equals pyarrow's tuple of the same name."""

    months: int
    days: int
    nanoseconds: int


@functools.cache
def _pandas() -> Any:
    try:
        import pandas
    except ImportError:
        return None
    return pandas


def _fine_timestamp(coarse: datetime, nanosecond: int) -> Any:
    if pandas := _pandas():
        return pandas.Timestamp(coarse).as_unit("ns").replace(nanosecond=nanosecond)
    fine = NanoDatetime.combine(coarse.date(), coarse.timetz())
    fine.nanosecond = nanosecond
    return fine


def _timestamps(unit: str, zone: str) -> Callable[[int], Any]:
    epoch = _EPOCH.replace(tzinfo=timezone.utc) if zone else _EPOCH
    scale = _NANOSECONDS[unit]

    def convert(value: int) -> Any:
        micros, nanos = divmod(value * scale, 1000)
        coarse = epoch + timedelta(0, 0, micros)
        return _fine_timestamp(coarse, nanos) if nanos else coarse

    return convert


def _times(unit: str) -> Callable[[int], time]:
    scale = _NANOSECONDS[unit]
    return lambda value: (_EPOCH + timedelta(0, 0, value * scale // 1000)).time()


def _durations(unit: str) -> Callable[[int], Any]:
    scale = _NANOSECONDS[unit]

    def convert(value: int) -> Any:
        micros, nanos = divmod(value * scale, 1000)
        if not nanos:
            return timedelta(0, 0, micros)
        if pandas := _pandas():
            return pandas.Timedelta(value, "ns")
        raise ValueError("it is finer than a microsecond, and pandas is not installed")

    return convert


def _metadata(schema: CData) -> Iterator[bytes]:
    """A field's metadata: names and values in turn."""
    if not schema.metadata:
        return
    at = schema.metadata + 4
    for _ in range(2 * ffi.cast("int32_t *", schema.metadata)[0]):
        size = ffi.cast("int32_t *", at)[0]
        yield ffi.unpack(at + 4, size)
        at += 4 + size


def _is_uuid(schema: CData) -> bool:
    items = _metadata(schema)
    return (b"ARROW:extension:name", b"arrow.uuid") in zip(items, items, strict=True)


def _bytes(array: CData, buffer: int, start: int, size: int) -> bytes:
    return bytes(ffi.buffer(ffi.cast("char *", array.buffers[buffer]) + start, size)) if size else b""


def _bits(array: CData, buffer: int, start: int, count: int) -> list[bool]:
    skip = start % 8
    packed = _bytes(array, buffer, start // 8, (skip + count + 7) // 8)
    return list(chain.from_iterable(map(_BITS.__getitem__, packed)))[skip : skip + count]


def _numbers(array: CData, code: str, start: int, count: int) -> list[Any]:
    width = struct.calcsize(code)
    return list(struct.unpack(f"{count}{code}", _bytes(array, 1, start * width, count * width)))


def _fixed(array: CData, width: int, start: int, count: int) -> list[bytes]:
    data = _bytes(array, 1, start * width, count * width)
    return [data[i * width : (i + 1) * width] for i in range(count)]


def _slices(array: CData, start: int, count: int, items: Callable[[int, int], Any]) -> list[Any]:
    """Cuts up what `items(first, count)` gives at the array's offsets."""
    offsets = _numbers(array, "i", start, count + 1)
    first = offsets[0]
    whole = items(first, offsets[-1] - first)
    return [whole[begin - first : end - first] for begin, end in pairwise(offsets)]


def _tuples(schema: CData, array: CData, start: int, count: int) -> list[tuple[Any, ...]]:
    children = [values(schema.children[i], array.children[i], start, count) for i in range(schema.n_children)]
    return list(zip(*children, strict=True)) if children else [()] * count


def _nested(kind: str, schema: CData, array: CData, start: int, count: int) -> list[Any]:
    if kind == "+s":
        keys = names(schema)
        return [dict(zip(keys, row, strict=True)) for row in _tuples(schema, array, start, count)]
    field, child = schema.children[0], array.children[0]
    if kind == "+m":
        return _slices(array, start, count, lambda at, size: _tuples(field, child, child.offset + at, size))
    return _slices(array, start, count, lambda at, size: values(field, child, at, size))


def _stored(
    schema: CData, array: CData, start: int, count: int
) -> tuple[list[Any], Callable[[Any], Any] | None]:
    """The values as they are stored, whether null or not, and what makes Python's of them."""
    kind = text(schema.format)
    if kind in _NUMBERS:
        return _numbers(array, _NUMBERS[kind], start, count), None
    if kind in ("u", "z"):
        cut = _slices(array, start, count, lambda at, size: _bytes(array, 2, at, size))
        return cut, bytes.decode if kind == "u" else None
    if kind in ("+s", "+l", "+m"):
        return _nested(kind, schema, array, start, count), None
    if kind == "b":
        return _bits(array, 1, start, count), None
    if kind.startswith("ts"):
        return _numbers(array, "q", start, count), _timestamps(kind[2], kind[4:])
    if kind.startswith("tt"):
        return _numbers(array, "i" if kind == "ttm" else "q", start, count), _times(kind[2])
    if kind.startswith("tD"):
        return _numbers(array, "q", start, count), _durations(kind[2])
    if kind == "tin":
        return _fixed(array, 16, start, count), lambda value: MonthDayNano(*struct.unpack("iiq", value))
    if kind == "tdD":
        return _numbers(array, "i", start, count), lambda days: date(1970, 1, 1) + timedelta(days)
    if kind.startswith("w:"):
        fixed = _fixed(array, int(kind[2:]), start, count)
        return fixed, (lambda value: UUID(bytes=value)) if _is_uuid(schema) else None
    if kind.startswith("d:"):
        _, scale, bits, *_ = map(int, f"{kind[2:]},128".split(","))
        fixed = _fixed(array, bits // 8, start, count)
        return fixed, lambda value: Decimal(f"{int.from_bytes(value, 'little', signed=True)}E{-scale}")
    raise ValueError(f"its Arrow type is {kind!r}")


def names(schema: CData) -> list[str]:
    """The names of a struct's fields."""
    return [text(schema.children[i].name) for i in range(schema.n_children)]


def values(schema: CData, array: CData, start: int, count: int) -> list[Any]:
    """`count` values of an array, from its row `start`."""
    if count == 0 or ffi.string(schema.format) == b"n":
        return [None] * count
    start += array.offset
    try:
        stored, convert = _stored(schema, array, start, count)
        if array.null_count and array.buffers[0]:
            pairs = zip(stored, _bits(array, 0, start, count), strict=True)
            if convert is None:
                return [value if valid else None for value, valid in pairs]
            return [convert(value) if valid else None for value, valid in pairs]
        return stored if convert is None else list(map(convert, stored))
    except (OverflowError, ValueError) as cause:
        message = f"Python cannot hold a value of {text(schema.name)!r} ({cause}); read it through Arrow"
        raise UnsupportedError("unsupported", message) from None
