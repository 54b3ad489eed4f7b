"""Loading files, bytes and Arrow rows into a managed table. Lake.ingest() is the way in."""

from __future__ import annotations

import errno
import io
from collections.abc import Iterable
from typing import IO, TYPE_CHECKING, Any, Literal, TypeAlias

from ._calls import (
    CData,
    Handle,
    Location,
    Owned,
    Report,
    call_report,
    choice,
    listed,
    megabytes,
    scaled,
    strings,
    struct,
)
from ._ffi import ffi, lib
from ._jobs import Callbacks, Job
from ._resource import live
from .rows import ArrowSource, stream_of

if TYPE_CHECKING:
    from .auth import Scope

Source: TypeAlias = "Location | Iterable[Location] | bytes | bytearray | memoryview | IO[Any] | ArrowSource"

_FORMATS = {
    "jsonl": lib.NEEDLE_INGEST_JSON,
    "json": lib.NEEDLE_INGEST_JSON,
    "csv": lib.NEEDLE_INGEST_CSV,
    "parquet": lib.NEEDLE_INGEST_PARQUET,
}
_DATE_ORDERS = {"dmy": lib.NEEDLE_INGEST_DAY_FIRST, "mdy": lib.NEEDLE_INGEST_MONTH_FIRST}
_QUOTINGS = {"csv": lib.NEEDLE_INGEST_QUOTED, "none": lib.NEEDLE_INGEST_UNQUOTED}


class IngestOptions(Callbacks, total=False):
    """How rows are loaded.

    Attributes:
        format: Default: found from each input's content and name.
        ignore_unknown: Leaves out columns that the table lacks, instead of failing. The report names
            them in `ignored`.
        bad_rows: A new file for the rows that cannot be loaded, so that the rest are. With True, the report
            has them in `bad_rows_text`.
        epoch_unit: What numbers for a time count since 1970. Default: the column's own unit.
        encoding: Of text without a byte order mark, as iconv names it. Default: UTF-8.
        idempotency_key: A later ingest with the same key, table and namespace adds nothing, and fails
            unless it has the same rows.
        scope: Must allow writing; a confined one writes only its own rows.
        separator: Of CSV cells. Default: found from the header.
        date_order: How to read CSV dates such as 01/02/2024.
        decimal_comma: In CSV, 1,500 is one and a half, and 1.500 is 1500.
        decimal_point: In CSV, 1.500 is one and a half, and 1,500 is 1500.
        quoting: In CSV, whether quotes enclose cells or are plain text.
        memory_mb: Rows beyond this spill to disk. Default: 1024.
        threads: Default: every core.
        timeout: In seconds.
    """

    format: Literal["jsonl", "json", "csv", "parquet"] | None
    ignore_unknown: bool
    bad_rows: Location | bool | None
    epoch_unit: Literal["s", "ms", "us", "ns"] | None
    encoding: str | None
    idempotency_key: str | None
    scope: Scope | None
    separator: str | None
    date_order: Literal["dmy", "mdy"] | None
    decimal_comma: bool
    decimal_point: bool
    quoting: Literal["csv", "none"] | None
    memory_mb: float | None
    threads: int | None
    timeout: float | None


def _options(given: IngestOptions, namespace: bytes | None, name: object, job: Job) -> Owned:
    if unknown := given.keys() - IngestOptions.__optional_keys__:
        raise TypeError(f"ingest() got an unexpected keyword argument {min(unknown)!r}")
    kind, order, separator = given.get("format"), given.get("date_order"), given.get("separator")
    quoting, bad_rows = given.get("quoting"), given.get("bad_rows")
    return struct(
        "needle_ingest_options",
        format=None if kind is None else choice("format", kind, _FORMATS),
        separator=None if separator is None else ord(separator),
        flags=lib.NEEDLE_INGEST_IGNORE_UNKNOWN * bool(given.get("ignore_unknown"))
        | lib.NEEDLE_INGEST_DECIMAL_COMMA * bool(given.get("decimal_comma"))
        | lib.NEEDLE_INGEST_DECIMAL_POINT * bool(given.get("decimal_point"))
        | lib.NEEDLE_INGEST_REPORT_BAD_ROWS * (bad_rows is True)
        | (0 if quoting is None else choice("quoting", quoting, _QUOTINGS))
        | (0 if order is None else choice("date_order", order, _DATE_ORDERS)),
        name=name if isinstance(name, str) else None,
        scope=live(given.get("scope")),
        namespace_id=namespace,
        idempotency_key=given.get("idempotency_key"),
        memory_bytes=megabytes("memory_mb", given.get("memory_mb")),
        threads=given.get("threads"),
        timeout_ms=scaled("timeout", given.get("timeout"), 1000),
        hooks=job.hooks,
        epoch_unit=given.get("epoch_unit"),
        encoding=given.get("encoding"),
        bad_rows=None if isinstance(bad_rows, bool) else bad_rows,
    )


def _reader(file: Any, job: Job) -> CData:
    """A needle_read_fn. A text file gives more bytes than the characters asked for, so some may wait."""
    waiting = memoryview(b"")

    def read(_: CData, data: CData, capacity: int, size: CData) -> int:
        nonlocal waiting
        try:
            if not waiting:
                block = file.read(capacity)
                waiting = memoryview(block.encode() if isinstance(block, str) else block)
            size[0] = count = min(capacity, len(waiting))
            ffi.memmove(data, waiting, count)
            waiting = waiting[count:]
        except BaseException as failure:
            job.cancel(failure)
            return errno.EIO
        return 0

    return ffi.callback("int(void *, void *, size_t, size_t *)", read)


def ingest(lake: Handle, table: str, source: Any, namespace: bytes | None, options: IngestOptions) -> Report:
    """See Lake.ingest()."""
    job = Job(options.get("progress"), options.get("log"), options.get("cancelled"))
    name = None
    arguments: list[object]
    if hasattr(source, "__arrow_c_stream__"):
        function, arguments = lib.needle_ingest_arrow, [stream_of(source)]
    elif isinstance(source, bytes | bytearray | memoryview):
        data = ffi.from_buffer(source)
        function, arguments = lib.needle_ingest_buffer, [data, len(data)]
    elif hasattr(source, "read"):
        if isinstance(source, io.TextIOBase):  # it has been decoded already
            options = {**options, "encoding": None}
        name = getattr(source, "name", None)
        function, arguments = lib.needle_ingest_callback, [_reader(source, job), ffi.NULL]
    else:
        paths = listed(source)
        function, arguments = lib.needle_ingest_files, [strings(paths), len(paths)]
    return job.run(call_report, function, lake, table, *arguments, _options(options, namespace, name, job))
