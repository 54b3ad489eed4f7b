"""The options of a lookup, and its stages, for a service that brings its own I/O."""

from __future__ import annotations

import contextlib
import enum
import threading
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import Literal, NamedTuple, TypedDict

from . import _native
from ._calls import (
    CData,
    Handle,
    Owned,
    Report,
    address,
    call,
    call_report,
    choice,
    listed,
    scaled,
    struct,
    text,
)
from ._ffi import ffi, lib
from ._jobs import Job
from ._keys import Scalar, refuse_widening
from ._resource import Resource, live
from ._times import bound
from .auth import Scope
from .errors import bad_request
from .rows import Destination, Format, Rows, new_array, new_schema, output

_ORDERS = {"asc": lib.NEEDLE_ORDER_ASC, "desc": lib.NEEDLE_ORDER_DESC}
_GOALS = {
    "auto": lib.NEEDLE_PLAN_AUTO,
    "fewest_bytes": lib.NEEDLE_PLAN_FEWEST_BYTES,
    "fewest_rounds": lib.NEEDLE_PLAN_FEWEST_ROUNDS,
}
_INTERRUPT_HOOKS = Owned(ffi.cast("needle_hooks *", _native.INTERRUPT_HOOKS))

# The library logs warnings, and the whole of an error that must hide its paths.
LOGGING_JOB = Job()
LOGGING_JOB.hooks.pointer.cancelled = _INTERRUPT_HOOKS.pointer.cancelled


class LookupOptions(TypedDict, total=False):
    """What every kind of lookup takes.

    Attributes:
        since: Inclusive bound on the time column: a datetime (UTC if naive), a date (that whole UTC day),
            ISO 8601 text, or milliseconds since 1970.
        until: Likewise. With several keys it may also be a list or an array with a bound for each key.
        position_column: Adds a column of this name, with the position of each row's key among the keys.
        keep_missing: Gives a row of nulls for each key that has no rows, as a left join does.
        where: Keeps only the rows for which this SQL condition is true.
        order: Sorts each key's rows by the time column, nulls last.
        offset: Rows to skip for each key, after filters.
        limit: Rows to return for each key.
        after: Continues from the `next` in the report of the same lookup's last page.
        max_rows: Rows to return for all keys together; the report's `truncated` says if there were more.
        min_count: Leaves out each file that holds fewer of the key's rows.
        dimension: Looks the keys up in this dimension.
        prefix: Each key starts the values of a sorted dimension, or is the leading parts of a compound key.
        range_start: With a sorted dimension and no keys: every value from this one.
        range_end: Likewise, up to and including this one.
        covering_only: Reads no rows; the report has the covering values.
        report: Fills `Rows.report`. `max_rows`, `after` and `covering_only` imply it.
        file_lists: False leaves `covering_values` and `covering` out of the report, and saves their work.
        verify: False reads files even if they have changed since they were indexed.
        hide_paths: Keeps file paths out of reports and errors; the logger "needle" gets the whole error.
        goal: What the plan of reads saves. Default: bytes for local files, round trips for others.
        threads: The most threads that decode; 1 is the calling thread alone. Default: the idle cores.
        timeout: Seconds for the whole lookup.
        scope: Whom the lookup is for; anything outside the scope raises AuthError.
        table: A table of a lake; or the name under which an index is served, for a scope that lists tables.
        namespace: In a lake: only this tenant's rows, as a value of the table's packing key.
    """

    since: date | str | int | None
    until: date | str | int | Iterable[date | str | int | None] | None
    position_column: str | None
    keep_missing: bool
    where: str | None
    order: Literal["asc", "desc"] | None
    offset: int
    limit: int | None
    after: str | None
    max_rows: int | None
    min_count: int
    dimension: str | None
    prefix: bool
    range_start: Scalar | None
    range_end: Scalar | None
    covering_only: bool
    report: bool
    file_lists: bool
    verify: bool
    hide_paths: bool
    goal: Literal["auto", "fewest_bytes", "fewest_rounds"]
    threads: int | None
    timeout: float | None
    scope: Scope
    table: str | None
    namespace: Scalar


class Request:
    """The needle_query_options for some LookupOptions, whose range and namespace are already text."""

    __slots__ = ("address", "options", "report")

    def __init__(
        self,
        columns: Iterable[str] | None,
        given: LookupOptions,
        ends: Sequence[bytes | None] = (None, None),
        hooks: Owned | None = None,
    ) -> None:
        if unknown := given.keys() - LookupOptions.__annotations__.keys():
            raise TypeError(f"a lookup has no option {min(unknown)!r}")
        refuse_widening(given)
        names = listed(columns)
        if columns is not None and not names:
            raise bad_request("columns is empty; pass None for all of them")
        for name in ("max_rows", "timeout"):
            if given.get(name) == 0:  # to C, 0 is no bound
                raise bad_request(f"{name} must be above 0; pass None for no bound")
        flags = (
            lib.NEEDLE_QUERY_HAS_LIMIT * (given.get("limit") is not None)
            | lib.NEEDLE_QUERY_COVERING_ONLY * bool(given.get("covering_only"))
            | lib.NEEDLE_QUERY_PREFIX * bool(given.get("prefix"))
            | lib.NEEDLE_QUERY_NO_VERIFY * (not given.get("verify", True))
            | lib.NEEDLE_QUERY_KEEP_MISSING * bool(given.get("keep_missing"))
            | lib.NEEDLE_QUERY_NO_FILE_LISTS * (not given.get("file_lists", True))
            | lib.NEEDLE_QUERY_HIDE_PATHS * bool(given.get("hide_paths"))
        )
        order = given.get("order")
        if hooks is None:
            hooks = LOGGING_JOB.hooks
        self.options = struct(
            "needle_query_options",
            columns=names,
            column_count=len(names),
            since=bound("since", given.get("since")),
            until=bound("until", given.get("until")),
            position_column=given.get("position_column"),
            range_start=ends[0],
            range_end=ends[1],
            order=None if order is None else choice("order", order, _ORDERS),
            goal=choice("goal", given.get("goal", "auto"), _GOALS),
            flags=flags,
            timeout_ms=scaled("timeout", given.get("timeout"), 1000),
            threads=given.get("threads"),
            hooks=hooks,
            namespace_id=given.get("namespace"),
            scope=live(given.get("scope")),
            **{
                name: given.get(name)
                for name in (
                    "offset",
                    "limit",
                    "max_rows",
                    "min_count",
                    "dimension",
                    "table",
                    "where",
                    "after",
                )
            },
        )
        self.address = address(self.options.pointer)
        self.report = any(map(given.get, ("report", "max_rows", "after", "covering_only")))


class File(NamedTuple):
    """A lake file as it was when indexed. A reader that finds it otherwise must not supply its bytes."""

    uri: str
    size: int
    mtime_ns: int
    tag: str  # an ETag or generation; "" for a local file


class Range(NamedTuple):
    """Bytes that a query needs."""

    file: File
    offset: int
    size: int


class Step(enum.Enum):
    """What Query.decode() gives when it has no rows."""

    END = "end"
    NEED_MORE = "need_more"


class Query(Resource):
    """One lookup in progress, from query() or scan(). Iterating runs all its stages, and gives each batch.

    To bring your own I/O::

        while (step := query.decode()) is not Step.END:
            if step is Step.NEED_MORE:
                query.supply([read(r.file.uri, r.offset, r.size) for r in query.plan()])
            else:
                use(step)
    """

    def __init__(self, handle: Handle) -> None:
        self._first = [handle]
        self._lock = threading.Lock()
        super().__init__()

    def _open(self) -> Handle:
        if not self._first:
            raise bad_request("a Query cannot go on in a forked child; start a new one")
        return self._first.pop()

    @contextlib.contextmanager
    def _alone(self) -> Iterator[Handle]:
        handle = self._live()
        if not self._lock.acquire(blocking=False):
            raise bad_request("the Query is in use; one thread at a time may use it")
        try:
            yield handle
        finally:
            self._lock.release()

    @staticmethod
    def _rows(handle: Handle, array: CData) -> Rows:
        schema = new_schema()
        call(lib.needle_query_schema, handle, schema)
        return Rows._adopt(address(schema), address(array))

    @staticmethod
    def _planned(handle: Handle) -> list[CData]:
        ranges, count = ffi.new("const needle_range **"), ffi.new("size_t *")
        call(lib.needle_query_plan, handle, ranges, count)
        return [ranges[0][i] for i in range(count[0])]

    def schema(self) -> Rows:
        """No rows, but the schema of every batch: `pyarrow.schema(query.schema())`."""
        with self._alone() as handle:
            return self._rows(handle, ffi.NULL)

    def plan(self) -> list[Range]:
        """The ranges to read next; none if decoding can go on without."""
        with self._alone() as handle:
            return [
                Range(
                    File(text(r.file.uri), r.file.size, r.file.mtime_ns, text(r.file.tag)), r.offset, r.size
                )
                for r in self._planned(handle)
            ]

    def fetch(self) -> None:
        """Reads the planned ranges in one wave."""
        with self._alone() as handle:
            call(lib.needle_query_fetch, handle)

    def supply(self, chunks: Iterable[bytes | bytearray | memoryview]) -> None:
        """Takes the bytes of each planned range, in the plan's order, instead of fetch()."""
        given = [ffi.from_buffer(chunk) for chunk in chunks]
        with self._alone() as handle:
            ranges = self._planned(handle)
            if len(given) != len(ranges):
                raise bad_request(f"the plan has {len(ranges)} ranges, but {len(given)} were supplied")
            for i, (chunk, planned) in enumerate(zip(given, ranges, strict=True)):
                if len(chunk) != planned.size:
                    raise bad_request(f"range {i} has {planned.size} bytes, but {len(chunk)} were supplied")
                ffi.memmove(planned.buffer, chunk, planned.size)
            call(lib.needle_query_supply, handle)

    def decode(self) -> Rows | Step:
        """Decodes what has been read, with no I/O on the lake."""
        array, step = new_array(), ffi.new("needle_step *")
        with self._alone() as handle:
            call(lib.needle_query_decode, handle, array, step)
            if step[0] == lib.NEEDLE_STEP_BATCH:
                return self._rows(handle, array)
        return Step.END if step[0] == lib.NEEDLE_STEP_END else Step.NEED_MORE

    def __iter__(self) -> Query:
        return self

    def __next__(self) -> Rows:
        array = new_array()
        with self._alone() as handle:
            call(lib.needle_query_next, handle, array)
            if array.release:
                return self._rows(handle, array)
        raise StopIteration

    def write(
        self,
        destination: Destination,
        format: Format = "json",
        *,
        raw_csv: bool = False,
        int64_as_string: bool = False,
    ) -> None:
        """Runs a query that has decoded nothing yet, and writes what `needle query --format` would."""
        with self._alone() as handle, output(destination, format, raw_csv, int64_as_string) as sink:
            call(lib.needle_query_write, handle, sink)

    def report(self) -> Report:
        """`key`, `covering_values`, `as_of`, `truncated`, `next`, `timings` and `totals`, so far."""
        with self._alone() as handle:
            return call_report(lib.needle_query_report, handle)

    def covering_rows(self) -> Rows:
        """The report's covering values as typed rows, one for each key and file."""
        stream, schema, array = ffi.new("struct ArrowArrayStream *"), new_schema(), new_array()
        with self._alone() as handle:
            call(lib.needle_query_covering, handle, stream)
        try:
            if stream.get_schema(stream, schema) or stream.get_next(stream, array):  # it has a single batch
                raise MemoryError
        finally:
            stream.release(stream)
        return Rows._adopt(address(schema), address(array) if array.release else 0)

    def truncated(self) -> bool:
        """Whether the report's `truncated` is true for any key."""
        out = ffi.new("int *")
        with self._alone() as handle:
            call(lib.needle_query_truncated, handle, out)
        return bool(out[0])

    def cursor(self) -> str | None:
        """Once the query has given all its rows: the `after` for its next page, or None if there is none."""
        out = ffi.new("char **")
        with self._alone() as handle:
            call(lib.needle_query_cursor, handle, out)
        try:
            return text(out[0]) if out[0] else None
        finally:
            lib.needle_free(out[0])

    def explain(self) -> Report:
        """What a query that has decoded nothing yet would read with a cold cache."""
        with self._alone() as handle:
            return call_report(lib.needle_query_explain, handle)
