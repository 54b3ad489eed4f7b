"""Writing Parquet: one file, or a whole dataset in a layout made for lookups."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, cast

from ._calls import (
    CData,
    Handle,
    Location,
    Owned,
    Report,
    call,
    call_open,
    call_report,
    listed,
    megabytes,
    struct,
    text,
)
from ._ffi import ffi, lib
from ._jobs import Callbacks, Job
from ._resource import live
from ._values import _metadata
from .build import ColumnTypes, Covering, Data, EpochUnit, Names, data_arguments, index_spec
from .errors import bad_request
from .rows import ArrowSource, new_array, new_schema, stream_of
from .store import Store

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Mode: TypeAlias = Literal[
    "plain",
    "sorted",
    "zstd-frames",
    "row-groups",
    "one-page-per-key",
    "aligned",
    "interleaved",
    "cogrouped",
    "blob",
]
Codec: TypeAlias = Literal["zstd", "snappy", "lz4_raw", "gzip", "none"]


class Frame(NamedTuple):
    """A part of a page that decompresses on its own."""

    offset: int
    stored_size: int
    plain_size: int


class Page(NamedTuple):
    """A page that has been written. `offset` and `size` include its header; a dictionary has no `rows`."""

    column: str
    row_group: int
    first_row: int
    rows: int
    offset: int
    size: int
    frames: list[Frame]


class OutputOptions(Callbacks, total=False):
    """What writing a file and preparing a dataset share.

    Attributes:
        mode: The layout. Default: "plain" for a file, "zstd-frames" for prepare().
        codec: Default: "zstd".
        level: Of zstd (default 1) or gzip (default 6).
        memory_mb: Default: 256 for a file, 1024 for prepare().
        threads: Default: every core.
        store: Credentials and connections. Default: set up from the environment.
    """

    mode: Mode | None
    codec: Codec | None
    level: int | None
    memory_mb: float | None
    threads: int | None
    store: Store | None


class WriteOptions(OutputOptions, total=False):
    """How one file is written.

    Attributes:
        key_column: The columns by which the rows arrive sorted. Every mode but "plain" needs them.
        sorted_by: Further columns by which they are sorted. All rise, with nulls last, and are checked.
        row_group_rows: Default: 1,048,576, or fewer if `memory_mb` holds no more.
        metadata: Entries for the footer.
        overwrite: Replace a file that exists.
        byte_stream_split: Allows that encoding of floats. It is often smaller, but Spark's default reader
            lacks it.
        on_page: Gets each Page as it is written, on another thread.
    """

    key_column: Names
    sorted_by: Names
    row_group_rows: int | None
    metadata: Mapping[str, str] | None
    overwrite: bool
    byte_stream_split: bool
    on_page: Callable[[Page], object] | None


def _output(
    name: str, options: Mapping[str, Any], known: frozenset[str], **fields: object
) -> tuple[Job, Owned]:
    if unknown := options.keys() - known:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    job = Job(options.get("progress"), options.get("log"), options.get("cancelled"))
    return job, struct(
        name,
        store=live(options.get("store")),
        hooks=job.hooks,
        memory_bytes=megabytes("memory_mb", options.get("memory_mb")),
        **{field: options.get(field) for field in ("mode", "codec", "level", "threads")},
        **fields,
    )


def _page_callback(job: Job, on_page: Callable[[Page], object]) -> CData:
    def notify(_: CData, page: CData) -> int:
        try:
            frames = [Frame(f.offset, f.stored_size, f.plain_size) for f in page.frames[0 : page.frame_count]]
            on_page(
                Page(
                    text(page.column),
                    page.row_group,
                    page.first_row,
                    page.rows,
                    page.offset,
                    page.size,
                    frames,
                )
            )
        except BaseException as failure:
            job.cancel(failure)
            return 1
        return 0

    return ffi.callback("int(void *, const needle_page *)", notify)


def _writer_options(options: WriteOptions) -> tuple[Job, Owned]:
    key = options.get("key_column")
    keys = key.split(",") if isinstance(key, str) else listed(key)
    order = keys + listed(options.get("sorted_by"))
    metadata = options.get("metadata") or {}
    job, made = _output(
        "needle_writer_options",
        options,
        WriteOptions.__optional_keys__,
        sort_columns=order,
        sort_column_count=len(order),
        key_column_count=len(keys),
        row_group_rows=options.get("row_group_rows"),
        metadata=[part for entry in metadata.items() for part in entry],
        metadata_count=len(metadata),
        flags=(lib.NEEDLE_WRITER_OVERWRITE if options.get("overwrite") else 0)
        | (lib.NEEDLE_WRITER_BYTE_STREAM_SPLIT if options.get("byte_stream_split") else 0),
    )
    if on_page := options.get("on_page"):
        made.kept.append(_page_callback(job, on_page))
        made.pointer.on_page = made.kept[-1]
    return job, made


def write_parquet(rows: ArrowSource, uri: Location, **options: Unpack[WriteOptions]) -> Report:
    """Streams rows into one file, which appears whole or not at all.

    Returns:
        `path`, `rows`, `row_groups`, `pages`, `frames` and `bytes`.
    """
    job, c_options = _writer_options(options)
    return job.run(call_report, lib.needle_parquet_write, uri, stream_of(rows), c_options)


def _shape(schema: CData) -> object:
    """All that decides how the arrays of a schema are read."""
    return (
        ffi.string(schema.format),
        ffi.string(schema.name) if schema.name else b"",
        [item for item in _metadata(schema) if item.startswith(b"arrow.")],
        [_shape(schema.children[i]) for i in range(schema.n_children)],
        _shape(schema.dictionary) if schema.dictionary else None,
    )


class ParquetWriter:
    """Writes one file batch by batch. The first write sets the schema; an empty table will do.

    Leaving a `with` block finishes the file, unless an exception does: then no file appears.
    """

    def __init__(self, uri: Location, **options: Unpack[WriteOptions]) -> None:
        self._uri = uri
        self._job, self._options = _writer_options(options)
        self._handle: Handle | None = None
        self._shape: object = None
        self._closed = False
        self._lock = threading.Lock()

    def _write(self, stream: CData) -> None:
        schema = new_schema()
        if stream.get_schema(stream, schema):
            call(lib.needle_stream_error, stream)
        shape = _shape(schema)
        if self._handle is None:
            self._handle = call_open(
                lib.needle_writer_open, lib.needle_writer_close, self._uri, schema, self._options
            )
            self._shape = shape
        elif shape != self._shape:
            raise bad_request(f"{self._uri}: these rows have another schema than the first ones")
        while True:
            batch = new_array()
            if stream.get_next(stream, batch):
                call(lib.needle_stream_error, stream)
            if not batch.release:
                return
            call(lib.needle_writer_write, self._handle, batch)

    def write(self, rows: ArrowSource) -> None:
        """Adds rows. A failure discards the file."""
        with self._lock:
            if self._closed:
                raise bad_request("the ParquetWriter is closed")
            try:
                stream = stream_of(rows)
                self._job.run(lambda: self._write(stream.pointer))
            except BaseException:
                self._closed, self._handle = True, None
                raise

    def finish(self) -> Report:
        """Completes the file and makes it durable. Returns what write_parquet() does."""
        with self._lock:
            handle, closed, self._handle, self._closed = self._handle, self._closed, None, True
            if handle is None:
                raise bad_request(
                    "the ParquetWriter is closed" if closed else f"{self._uri}: nothing was written"
                )
            return self._job.run(call_report, lib.needle_writer_finish, handle)

    def close(self) -> None:
        """Discards the file, unless it was finished."""
        with self._lock:
            self._closed, self._handle = True, None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None and not self._closed:
            self.finish()
        self.close()


def prepare(
    data: Data | ArrowSource,
    out: Location,
    *,
    key_column: Names,
    time_column: str | None = None,
    partition_by: Names = None,
    index: Location | None = None,
    covering: Covering = None,
    dimensions: Names = None,
    include: Names = None,
    whole_keys: bool = False,
    epoch_unit: EpochUnit = None,
    column_types: ColumnTypes = None,
    skip_bad_files: bool = False,
    update: bool = False,
    file_mb: float | None = None,
    temp_dir: Location | None = None,
    **options: Unpack[OutputOptions],
) -> Report:
    """Sorts a dataset by key and time, out of core, and writes it to a new place in a layout for lookups.

    Args:
        data: A folder, glob, file or URI, or several; or Arrow rows in any order, such as a pyarrow table.
        out: A folder or URI that holds nothing yet. The input's Hive folders are kept below it.
        key_column: "a", or "a.b" inside a struct. A list, or "a,b", makes a compound key.
        time_column: Default: the column named "timestamp", if there is one.
        partition_by: Columns to turn into Hive folders, outermost first.
        index: Also build an index here, in the same pass; `covering` and `dimensions` are build_index()'s.
        epoch_unit: As in build_index(), as are `include`, `column_types` and `skip_bad_files`.
        update: Bring an earlier output at `out` up to date, rewriting only the partitions whose input files,
            schema or options have changed. `data` must be files.
        file_mb: Start another file once one is this large. Default: 1024.
        temp_dir: Where sorting spills. Default: beside a local output, or else the temporary folder.
        **options: See OutputOptions.

    Returns:
        `rows`, `files`, `bytes`, `spilled_bytes`, `partitions_written`, `partitions_unchanged`,
        `files_removed` and, with an index, what build_index() does under `index`.
    """
    if index is None and (covering or dimensions):
        raise bad_request("covering and dimensions need an index")
    if index is None and include:
        raise bad_request("include needs an index")
    spec = index_spec(
        key_column,
        time_column,
        covering,
        dimensions,
        epoch_unit,
        column_types,
        skip_bad_files,
        include,
        whole_keys=whole_keys,
    )
    folders = listed(partition_by)
    job, c_options = _output(
        "needle_prepare_options",
        options,
        OutputOptions.__optional_keys__,
        index=index,
        file_bytes=megabytes("file_mb", file_mb),
        temp_dir=temp_dir,
        partition_columns=folders,
        partition_column_count=len(folders),
        flags=lib.NEEDLE_PREPARE_UPDATE if update else 0,
    )
    if hasattr(data, "__arrow_c_stream__"):
        rows = stream_of(cast("ArrowSource", data))
        return job.run(call_report, lib.needle_prepare_arrow, rows, out, spec, c_options)
    return job.run(call_report, lib.needle_prepare_files, *data_arguments(data), out, spec, c_options)
