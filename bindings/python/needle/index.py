"""An open index, and lookups on it."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ._calls import (
    CData,
    Handle,
    Location,
    Owned,
    Report,
    call,
    call_open,
    call_report,
    encode,
    listed,
    megabytes,
    scaled,
    struct,
    texts,
)
from ._ffi import ffi, lib
from ._jobs import Callbacks, Job
from ._keys import Key, key_text, scalar_text
from ._lookups import Lookups, anchored
from ._resource import live
from .errors import bad_request
from .query import LookupOptions, Request
from .rows import Rows
from .sql import SqlOptions, SqlParams, run_sql
from .store import Store

if TYPE_CHECKING:
    from typing_extensions import Unpack

_lookup = Rows._lookup
_EVERYTHING = Request(None, {})


@functools.lru_cache(maxsize=256)
def _projection(*columns: str) -> Request:
    return Request(columns, {})


def _advise_options(temp_dir: Location | None, **figures: float | None) -> Owned:
    """In C, a figure of 0 selects the default and -1 means nothing."""
    given = {name: figure for name, figure in figures.items() if figure is not None}
    for name, figure in given.items():
        if not figure >= 0:
            raise bad_request(f"{name} must be a number that is not negative, and not {figure}")
    return struct("needle_advise_options", temp_dir=temp_dir, **{k: v or -1 for k, v in given.items()})


class Index(Lookups):
    """An open index. Any number of threads may share it, and lookups release the GIL.

    It may be pickled, and used after a fork: the other process opens the newest state for itself.
    """

    def __init__(
        self,
        root: Location,
        *,
        cache_mb: float | None = None,
        full_index: bool = False,
        store: Store | None = None,
        mirror_dir: Location | None = None,
        pinned: bool = False,
    ) -> None:
        """See needle.open()."""
        self._root = anchored(root)
        self._settings: dict[str, Any] = {
            "cache_mb": cache_mb,
            "full_index": full_index,
            "store": store,
            "mirror_dir": None if mirror_dir is None else anchored(mirror_dir),
            "pinned": pinned,
        }
        self._types: dict[str | None, list[str]] | None = None
        super().__init__()

    def _open(self) -> Handle:
        given = self._settings
        options = struct(
            "needle_index_options",
            store=live(given["store"]),
            cache_bytes=megabytes("cache_mb", given["cache_mb"]),
            flags=lib.NEEDLE_INDEX_NO_CACHE * (given["cache_mb"] == 0)
            | lib.NEEDLE_INDEX_FULL * bool(given["full_index"])
            | lib.NEEDLE_INDEX_PINNED * bool(given["pinned"]),
            mirror_dir=given["mirror_dir"],
        )
        self._types = None
        return call_open(lib.needle_index_open, lib.needle_index_close, self._root, options)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Index, **self._settings), (self._root,)

    def __repr__(self) -> str:
        return f"<needle.Index {self._root!r}{' (closed)' if self.closed else ''}>"

    def _key_types(self, dimension: str | None) -> list[str]:
        types = self._types
        if types is None:
            settings = self.describe()
            types = {item["column"]: [item["type"]] for item in settings["dimensions"]}
            types[None] = settings["key_types"]
            self._types = types
        if dimension not in types:
            raise bad_request(f"the index has no dimension {dimension!r}")
        return types[dimension]

    def _key(self, key: Key, options: LookupOptions) -> bytes:
        if isinstance(key, str):
            return encode(key)
        types = self._key_types(options.get("dimension"))
        if options.get("prefix"):
            types = types[: len(key) if type(key) is tuple and key else 1]
        return key_text(key, types)

    def _run(self, handle: Handle, keys: tuple[bytes, ...], request: Request) -> Rows:
        return _lookup(handle.address, keys, request.address, request.report)

    def _start(self, *arguments: object) -> Handle:
        return call_open(lib.needle_index_lookup, lib.needle_query_close, self._live(), *arguments)

    def _start_stream(self, out: CData, *arguments: object) -> None:
        call(lib.needle_query_run, self._live(), *arguments, out)

    def _request(
        self, columns: Iterable[str] | None, options: LookupOptions, hooks: Owned | None = None
    ) -> Request:
        if not options and hooks is None:
            return _EVERYTHING if columns is None else _projection(*listed(columns))
        if options.get("namespace") is not None:
            raise bad_request("an index has no namespaces")
        ends = [
            None if end is None else scalar_text(end, self._key_types(options.get("dimension"))[0])
            for end in (options.get("range_start"), options.get("range_end"))
        ]
        return Request(columns, options, ends, hooks)

    def lookup(
        self, key: Key, columns: Iterable[str] | None = None, **options: Unpack[LookupOptions]
    ) -> Rows:
        """Every row of one key, by file path and row number.

        Args:
            key: A value of the key column's type, or text as the command line takes it; for a compound
                key, a tuple of those.
            columns: The top-level columns to return, in this order. Default: all.
            **options: See LookupOptions.

        Raises:
            BadRequestError: The key cannot be of the column's type, or a column does not exist.
            StaleFileError: A file that holds the key has changed since it was indexed.
        """
        handle = self._handle or self._live()
        request = _EVERYTHING if columns is None and not options else self._request(columns, options)
        text = key if type(key) is str and key.isascii() else self._key(key, options)
        return _lookup(handle.address, text, request.address, request.report)

    def sql(
        self,
        sql: str,
        params: SqlParams | None = None,
        *,
        key: Key,
        table: str | None = None,
        **options: Unpack[SqlOptions],
    ) -> Rows:
        """Runs one read-only statement over a key's rows, as the table `hits`. See Lake.sql().

        `table` is the name under which the index is served, for a scope that lists tables.
        """
        spelled = self._key(key, {})
        return run_sql(lib.needle_index_sql, self._live(), [spelled, sql], params, options, table=table)

    def covering(self, key: Key, **options: Unpack[LookupOptions]) -> list[Report]:
        """For each file that holds the key: `file`, `value_count` and the aggregates. Reads no rows."""
        options["covering_only"] = True
        report = self.lookup(key, **options).report or {}
        return list(report["covering_values"])

    def refresh(self) -> bool:
        """Moves to the newest published state, and says if there was one. Lookups may go on meanwhile."""
        changed = ffi.new("int *")
        call(lib.needle_index_refresh, self._live(), changed)
        if changed[0]:
            self._types = None
        return bool(changed[0])

    def ping(self, timeout: float | None = None) -> None:
        """For a readiness probe: raises unless the store has the registry and one of a few lake files."""
        call(lib.needle_index_ping, self._live(), scaled("timeout", timeout, 1000) or 0)

    def describe(self) -> Report:
        """`key_columns`, `key_types`, `time_column`, `covering`, `dimensions`, `include` and `schema`."""
        return call_report(lib.needle_index_describe, self._live())

    def stats(self) -> Report:
        """`num_keys`, `num_files`, `num_rows`, `fragments`, `index_bytes`, `as_of`, the schema and more."""
        return call_report(lib.needle_index_stats, self._live())

    def sample(self, count: int, *, seed: int = 0) -> list[str]:
        """Up to `count` different keys as text, drawn about uniformly."""
        if not 0 <= count < 2**63:
            raise bad_request(f"count is out of range: {count}")
        return list(call_report(lib.needle_index_sample, self._live(), count, seed % 2**64)["keys"])

    def advise(
        self,
        columns: Iterable[str] | None = None,
        *,
        keys: Iterable[Key] = (),
        rate: float | None = None,
        get_price: float | None = None,
        storage_price: float | None = None,
        kv_read_price: float | None = None,
        kv_storage_price: float | None = None,
        temp_dir: Location | None = None,
        **options: Unpack[LookupOptions],
    ) -> Report:
        """Forecasts what lookups with these columns and options cost on an object store. It changes nothing.

        Args:
            columns: As for lookup(), as are `options`.
            keys: Typical keys. Default: 1,000 that are drawn from the index.
            rate: Lookups a second. Default: 100.
            get_price: Dollars for a million GETs. Default: 0.40, as on S3 in January 2027.
            storage_price: Dollars for a GB-month. Default: 0.023.
            kv_read_price: Dollars for a million key-value reads of 4 kB. Default: 0.125, as on DynamoDB.
            kv_storage_price: Dollars for a GB-month in the key-value store. Default: 0.25.
            temp_dir: Where a sample of the lake is rewritten. Default: the temporary folder.
            **options: See LookupOptions.

        Returns:
            `choices`, each with its `requests`, `bytes`, `extra_storage_bytes` and `monthly_cost`, and
            `recommended`, `command` and `key_value_is_cheaper`.
        """
        prices = _advise_options(
            temp_dir,
            rate=rate,
            get_price=get_price,
            storage_price=storage_price,
            kv_read_price=kv_read_price,
            kv_storage_price=kv_storage_price,
        )
        job = Job()
        spelled = self._keys(keys, options)
        request = self._request(columns, options, Owned(job.hooks.pointer, job))
        arguments = texts(spelled), len(spelled), request.options, prices
        return job.run(call_report, lib.needle_index_advise, self._live(), *arguments)

    def verify(self, *, deep: bool = False, **callbacks: Unpack[Callbacks]) -> Report:
        """Compares each file's identity with the store's. Findings raise nothing: see `ok` and `problems`.

        Args:
            deep: Also checks every checksum of the index, and samples rows against the lake.
            **callbacks: See Callbacks.
        """
        job = Job(**callbacks)
        flags = lib.NEEDLE_VERIFY_DEEP if deep else 0
        return job.run(call_report, lib.needle_index_verify, self._live(), flags, job.hooks)


def open(
    root: Location,
    *,
    cache_mb: float | None = None,
    full_index: bool = False,
    store: Store | None = None,
    mirror_dir: Location | None = None,
    pinned: bool = False,
) -> Index:
    """Opens the index at a path or URI.

    Args:
        root: Where build_index() put it.
        cache_mb: Bound on cached rows and blocks; 0 keeps none between lookups. Default: 64.
        full_index: Reads and checks the whole index first.
        store: Credentials and connections. Default: set up from the environment.
        mirror_dir: Where a remote index is mirrored. Default: under the user's cache folder.
        pinned: Only refresh() moves to a newer state. Otherwise a lookup that meets a vanished file does too.
    """
    return Index(
        root, cache_mb=cache_mb, full_index=full_index, store=store, mirror_dir=mirror_dir, pinned=pinned
    )
