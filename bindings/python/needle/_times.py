"""Python values as the text that the library parses time bounds from: one bound, or one for each key."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator
from datetime import date
from typing import Any

from . import _native
from ._calls import CData, Owned, c_string, text
from ._ffi import ffi
from .errors import NeedleError, bad_request

# The units of _native.spell_times(), for the formats of Arrow and the types of numpy that hold times.
_ARROW_UNITS = {"tss": "s", "tsm": "m", "tsu": "u", "tsn": "n", "tdD": "D", "l": "+"}
_NUMPY_UNITS = {"<M8[s]": "s", "<M8[ms]": "m", "<M8[us]": "u", "<M8[ns]": "n", "<M8[D]": "D", "<i8": "+"}


def bound(name: str, value: object) -> str | None:
    """One bound, for the option of this name."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return f"{int(value):+d}"  # with a sign, eight digits cannot be taken for a date
    if type(value).__name__ == "datetime64":
        return _numpy_text(value)
    raise TypeError(f"{name} cannot be {value!r}")


def _numpy_text(value: Any) -> str:
    return str(value if value.dtype.str in _NUMPY_UNITS else value.astype("M8[us]"))


def is_many(value: object) -> bool:
    """Whether an option holds a bound for each key."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _missing_time() -> NeedleError:
    # Taking it for no bound would give a point-in-time join rows from the future.
    return bad_request("until holds a null or NaT; drop those keys, or give each a time")


def _arrow_chunks(times: Any) -> Iterator[tuple[str, CData]]:
    """The format and the ArrowArray of each chunk. An array is valid until the next is asked for."""
    if not hasattr(times, "__arrow_c_stream__"):
        capsules = times.__arrow_c_array__()
        schema = ffi.cast("struct ArrowSchema *", _native.capsule_address(capsules[0], "arrow_schema"))
        array = ffi.cast("struct ArrowArray *", _native.capsule_address(capsules[1], "arrow_array"))
        yield "" if schema.dictionary else text(schema.format), array
        return
    capsule = times.__arrow_c_stream__()
    stream = ffi.cast("struct ArrowArrayStream *", _native.stream_address(capsule))
    schema, array = ffi.new("struct ArrowSchema *"), ffi.new("struct ArrowArray *")
    if stream.get_schema(stream, schema):
        raise bad_request("until could not be read as an Arrow stream")
    kind = "" if schema.dictionary else text(schema.format)
    schema.release(schema)
    while True:
        if stream.get_next(stream, array):
            raise bad_request("until could not be read as an Arrow stream")
        if not array.release:
            return
        try:
            yield kind, array
        finally:
            array.release(array)


def _has_nulls(array: CData) -> bool:
    if array.null_count >= 0 or not array.buffers[0]:
        return bool(array.null_count > 0)
    bits = int.from_bytes(ffi.buffer(array.buffers[0], (array.offset + array.length + 7) // 8)[:], "little")
    return bool(~bits >> array.offset & ((1 << array.length) - 1))


def _arrow_counts(times: Any) -> tuple[bytes, int, str] | None:
    """The values, their width and their unit; None if they are not counts of time."""
    parts, width, unit = [], 8, "+"
    for kind, array in _arrow_chunks(times):
        if kind != "n" and array.length > 0 and _has_nulls(array):
            raise _missing_time()
        if kind[:3] not in _ARROW_UNITS:
            return None
        unit = _ARROW_UNITS[kind[:3]]
        width = 4 if unit == "D" else 8
        values = ffi.cast("const char *", array.buffers[1]) + array.offset * width
        parts.append(ffi.buffer(values, array.length * width)[:] if array.length > 0 else b"")
    return b"".join(parts), width, unit


def _counts(times: Any) -> tuple[bytes, int, str] | None:
    if type(times).__module__.startswith("pandas"):  # whose Arrow export needs pyarrow
        zoned = getattr(times.dtype, "tz", None) is not None
        times = times.to_numpy(f"M8[{times.dtype.unit}]" if zoned else None)
    if type(times).__name__ == "ndarray":
        if times.dtype.kind == "M" and (times != times).any():
            raise _missing_time()
        unit = _NUMPY_UNITS.get(times.dtype.str) if times.ndim == 1 else None
        return (times.tobytes(), 8, unit) if unit else None
    if hasattr(times, "__arrow_c_stream__") or hasattr(times, "__arrow_c_array__"):
        return _arrow_counts(times)
    return None


def bounds(times: Any, key_count: int) -> Owned:
    """A `const char *const *` with a bound for each key. Arrays are converted without a Python loop."""
    spelled: object
    if counts := _counts(times):
        count = len(counts[0]) // counts[1]
        spelled = _native.spell_times(*counts)
        pointer = ffi.from_buffer("char *[]", spelled)
    else:
        given = times.to_pylist() if hasattr(times, "to_pylist") else times
        texts = [bound("until", value) for value in given]
        count = len(texts)
        spelled = [ffi.NULL if each is None else ffi.new("char[]", c_string(each)) for each in texts]
        pointer = ffi.new("char *[]", spelled)
    if count != key_count:
        raise bad_request(f"until has {count} time(s) for {key_count} key(s); it needs one for each key")
    return Owned(pointer, spelled)
