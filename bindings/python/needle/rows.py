"""Results: rows in memory, rows as a stream, and writing either as text or Arrow IPC."""

from __future__ import annotations

import codecs
import contextlib
import errno
import io
import json
import os
from collections.abc import Callable, Iterator
from typing import IO, Any, Literal, NoReturn, Protocol, TypeAlias

from . import _native, _values
from ._calls import CData, Location, Owned, Report, address, call, choice, error, struct
from ._ffi import ffi, lib

Format: TypeAlias = Literal["json", "jsonl", "csv", "table", "arrow"]
Destination: TypeAlias = "Location | IO[bytes] | IO[str]"

_FORMATS = {
    "json": lib.NEEDLE_FORMAT_JSON,
    "jsonl": lib.NEEDLE_FORMAT_JSONL,
    "csv": lib.NEEDLE_FORMAT_CSV,
    "table": lib.NEEDLE_FORMAT_TABLE,
    "arrow": lib.NEEDLE_FORMAT_ARROW,
}


class ArrowSource(Protocol):
    """Anything that speaks the Arrow PyCapsule interface: Rows, a pyarrow table, a Polars frame and so on."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


def _release(exported: CData) -> None:
    if exported.release:
        exported.release(exported)


def new_schema() -> CData:
    """An empty ArrowSchema that releases whatever is left in it."""
    return ffi.gc(ffi.new("struct ArrowSchema *"), _release)


def new_array() -> CData:
    """An empty ArrowArray that releases whatever is left in it."""
    return ffi.gc(ffi.new("struct ArrowArray *"), _release)


def stream_in(capsule: object) -> Owned:
    """The `struct ArrowArrayStream *` inside a capsule."""
    return Owned(ffi.cast("struct ArrowArrayStream *", _native.stream_address(capsule)), capsule)


def stream_of(source: ArrowSource) -> Owned:
    """A `struct ArrowArrayStream *` over anyone's rows."""
    if not hasattr(source, "__arrow_c_stream__"):
        raise TypeError(f"{type(source).__name__} does not offer the Arrow PyCapsule interface")
    return stream_in(source.__arrow_c_stream__())


class Rows(_native.Batches):
    """Rows in memory, in Arrow's layout.

    `pyarrow.table(rows)`, `polars.DataFrame(rows)` and DuckDB's `FROM rows` take them without a copy, any
    number of times and from any thread. They stay valid after the index is closed.
    """

    __slots__ = ()

    @staticmethod
    def _fail(status: int, message: bytes) -> NoReturn:
        raise error(status, message)

    def _structures(self) -> tuple[CData, list[CData]]:
        schema, arrays, count = self._layout()
        first = ffi.cast("struct ArrowArray *", arrays)
        return ffi.cast("struct ArrowSchema *", schema), [first + i for i in range(count)]

    @property
    def column_names(self) -> list[str]:
        """The columns, in order."""
        return _values.names(self._structures()[0])

    @property
    def report(self) -> Report | None:
        """`as_of`, `truncated`, `totals`, `timings` and `covering_values`, if the lookup asked for them.

        After SQL: `schema`, `row_count`, `engine`, `timings` and `totals`.
        """
        return None if self._report is None else json.loads(self._report)

    def __len__(self) -> int:
        return self.num_rows

    def __iter__(self) -> Iterator[dict[str, Any]]:
        schema, arrays = self._structures()
        for array in arrays:
            yield from _values.values(schema, array, 0, array.length)

    def __repr__(self) -> str:
        return f"<needle.Rows: {self.num_rows} rows of {', '.join(self.column_names)}>"

    def to_pylist(self) -> list[dict[str, Any]]:
        """A dict for each row, with the values that pyarrow would give."""
        return list(self)

    def to_pydict(self) -> dict[str, list[Any]]:
        """A list for each column."""
        schema, arrays = self._structures()
        columns: dict[str, list[Any]] = {name: [] for name in self.column_names}
        for array in arrays:
            for i, name in enumerate(self.column_names):
                columns[name] += _values.values(
                    schema.children[i], array.children[i], array.offset, array.length
                )
        return columns


class RowStream:
    """Rows that are read as they are consumed, in bounded memory.

    Iterating gives a Rows for each batch; pyarrow, Polars and DuckDB take the stream itself. Each consumer
    reads from the start again.
    """

    def __init__(self, start: Callable[[CData], None]) -> None:
        """`start` fills a `struct ArrowArrayStream *`. It runs at once, so that bad arguments fail here."""
        self._start = start
        self._unused: list[tuple[int, object]] = []
        first = self.__arrow_c_stream__()
        schema = self._schema(stream_in(first))
        self._empty = Rows._adopt(address(schema), 0)
        self._unused.append((os.getpid(), first))

    @staticmethod
    def _schema(stream: Owned) -> CData:
        schema = new_schema()
        if stream.pointer.get_schema(stream.pointer, schema):
            call(lib.needle_stream_error, stream)
            raise MemoryError
        return schema

    @property
    def column_names(self) -> list[str]:
        """The columns, in order."""
        return self._empty.column_names

    def __arrow_c_schema__(self) -> object:
        return self._empty.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        with contextlib.suppress(IndexError):
            pid, capsule = self._unused.pop()
            if pid == os.getpid():
                return capsule
            stream_in(capsule).pointer.release = ffi.NULL  # the parent's, to use and to release
        capsule = _native.new_stream()
        self._start(stream_in(capsule).pointer)
        return capsule

    def __iter__(self) -> Iterator[Rows]:
        stream = stream_of(self)
        while True:
            array = new_array()
            if stream.pointer.get_next(stream.pointer, array):
                call(lib.needle_stream_error, stream)
                raise MemoryError
            if not array.release:
                return
            schema = self._schema(stream)
            yield Rows._adopt(address(schema), address(array))

    def to_pylist(self) -> list[dict[str, Any]]:
        """A dict for each row of the whole stream."""
        return [row for batch in self for row in batch]


class _Sink:
    """The Python end of a needle_output."""

    def __init__(self, file: IO[Any]) -> None:
        self.file = file
        self.failure: BaseException | None = None
        is_text = isinstance(file, io.TextIOBase)
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace") if is_text else None

    def write(self, data: bytes) -> None:
        if self.decoder:
            self.file.write(self.decoder.decode(data))
        elif isinstance(self.file, io.RawIOBase):  # it may take only a part
            rest = memoryview(data)
            while rest:
                rest = rest[self.file.write(rest) :]
        else:
            self.file.write(data)


def _hold_failure(kind: object, failure: BaseException, traceback: Any) -> None:
    ffi.from_handle(traceback.tb_frame.f_locals["context"]).failure = failure


@ffi.def_extern(error=errno.EIO, onerror=_hold_failure)  # type: ignore[untyped-decorator]
def output_write(context: CData, data: CData, size: int) -> int:
    ffi.from_handle(context).write(bytes(ffi.buffer(data, size)))
    return 0


@contextlib.contextmanager
def _replacing(path: Location) -> Iterator[IO[bytes]]:
    """Opens a file for writing, such that a failure leaves what was there."""
    if os.path.islink(path) or (os.path.exists(path) and not os.path.isfile(path)):  # such as /dev/stdout
        with open(path, "wb") as file:
            yield file
        return
    folder, name = os.path.split(path)
    aside = os.path.join(folder, f".{name[:50]}.{os.urandom(8).hex()}")
    try:
        with open(aside, "xb") as file:
            with contextlib.suppress(FileNotFoundError):
                os.chmod(aside, os.stat(path).st_mode)
            yield file
        os.replace(aside, path)
    except OSError as failure:
        if failure.filename == aside:
            failure.filename = os.fspath(path)
        raise
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(aside)


@contextlib.contextmanager
def output(destination: Destination, format: Format, raw_csv: bool, int64_as_string: bool) -> Iterator[Owned]:
    """A needle_output. What the destination raises comes out in place of the library's error."""
    code = choice("format", format, _FORMATS)
    if format == "arrow" and isinstance(destination, io.TextIOBase):
        raise TypeError("the format 'arrow' needs a binary file")
    with contextlib.ExitStack() as stack:
        if isinstance(destination, str | os.PathLike):
            destination = stack.enter_context(_replacing(destination))
        sink = _Sink(destination)
        flags = lib.NEEDLE_OUTPUT_RAW_CSV * bool(raw_csv) | lib.NEEDLE_OUTPUT_INT64_AS_STRING * bool(
            int64_as_string
        )
        try:
            yield struct(
                "needle_output",
                write=lib.output_write,
                context=ffi.new_handle(sink),
                format=code,
                flags=flags,
            )
        finally:
            if sink.failure is not None:
                raise sink.failure from None


def write_rows(
    rows: ArrowSource,
    destination: Destination,
    format: Format = "jsonl",
    *,
    raw_csv: bool = False,
    int64_as_string: bool = False,
) -> None:
    """Writes anyone's Arrow rows as the command line would print them.

    Args:
        rows: Rows, a RowStream, a pyarrow table, a Polars frame and so on.
        destination: A path, or a file that is open for bytes or text.
        format: "json", "jsonl", "csv", "table", or "arrow" for an IPC stream.
        raw_csv: Put no apostrophe before text that a spreadsheet would run as a formula.
        int64_as_string: In JSON, write 64-bit integers as strings, which JavaScript cannot round.
    """
    stream = stream_of(rows)
    with output(destination, format, raw_csv, int64_as_string) as sink:
        call(lib.needle_stream_write, stream, sink)
