"""A managed lake: its tables, their commits, and lookups in them."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterable, Mapping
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
from ._keys import Key, Scalar, refuse_none, refuse_widening, scalar_text
from ._lookups import anchored
from ._resource import live
from ._upkeep import Upkeep
from .commit import Commit
from .errors import NotFoundError, bad_request
from .ingest import IngestOptions, Source, ingest
from .query import LookupOptions, Query, Request
from .rows import ArrowSource, Rows, RowStream
from .sql import SqlOptions, SqlParams, run_sql
from .store import Store
from .tenant import Tenant

if TYPE_CHECKING:
    from types import EllipsisType

    from typing_extensions import Unpack

_lookup = Rows._lookup


@functools.lru_cache(maxsize=256)
def _projection(table: str | None, columns: tuple[str, ...] | None) -> Request:
    return Request(columns, {"table": table})


def _json(members: Mapping[str, object]) -> str:
    """A spec, in which columns may also be a mapping from names to types, or to their other members."""
    spec = dict(members)
    for name in ("columns", "add_columns"):
        if isinstance(columns := spec.get(name), Mapping):
            spec[name] = [
                {"name": column, **(kind if isinstance(kind, Mapping) else {"type": kind})}
                for column, kind in columns.items()
            ]
    return json.dumps(spec)


def _plain_text(value: object) -> bytes:
    """A key whose column is not known, spelled by its own type."""
    return scalar_text(value, "binary" if isinstance(value, bytes | bytearray | memoryview) else "utf8")


def _text(value: object) -> Owned:
    """A namespace as a needle_text."""
    array = texts([_plain_text(value)])
    return Owned(array.pointer[0], array)


def _stream(out: CData, start: Any, *arguments: object) -> None:
    query = ffi.new("needle_query **")
    call(start, *arguments, query)
    call(lib.needle_query_stream, query[0], out)


class Lake(Upkeep):
    """An open lake. Any number of threads may share it; it may be pickled, and used after a fork.

    Every kind of lookup takes `table=`, and `namespace=` for one tenant's rows. That is required where the
    table's lookup and packing keys differ, and for a namespace's logical tables. tenant() gives a handle that
    is bound to one tenant.
    """

    def __init__(
        self,
        location: Location,
        *,
        cache_mb: float | None = None,
        max_staleness: float | None = None,
        store: Store | None = None,
    ) -> None:
        """See needle.open_lake()."""
        self._location = anchored(location)
        self._settings: dict[str, Any] = {
            "cache_mb": cache_mb,
            "max_staleness": max_staleness,
            "store": store,
        }
        self._types: dict[str, dict[str, str]] = {}
        super().__init__()

    def _open(self) -> Handle:
        given = self._settings
        options = struct(
            "needle_lake_options",
            store=live(given["store"]),
            cache_bytes=megabytes("cache_mb", given["cache_mb"]),
            flags=lib.NEEDLE_LAKE_NO_CACHE * (given["cache_mb"] == 0),
            max_staleness_ms=scaled("max_staleness", given["max_staleness"], 1000),
        )
        return call_open(lib.needle_lake_open, lib.needle_lake_close, self._location, options)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Lake, **self._settings), (self._location,)

    def __repr__(self) -> str:
        where = "on Postgres" if self._location.startswith("postgres") else repr(self._location)
        return f"<needle.Lake {where}{' (closed)' if self.closed else ''}>"

    def _spell(self, value: object, table: str | None, role: str) -> bytes:
        """A value of a table's "packing_key" or "lookup_key"."""
        if isinstance(value, str):
            return encode(value)
        if table is not None and table not in self._types:
            try:
                spec = self.describe(table)
            except NotFoundError:  # a logical table, or none
                return _plain_text(value)
            types = {column["name"]: column["type"].strip().lower() for column in spec["columns"]}
            self._types[table] = {key: types[spec[key]] for key in ("packing_key", "lookup_key")}
        known = self._types.get(table or "")
        return scalar_text(value, known[role]) if known else _plain_text(value)

    def _key(self, key: Key, options: LookupOptions) -> bytes:
        if options.get("dimension"):
            return _plain_text(key)
        return self._spell(key, options.get("table"), "lookup_key")

    def _request(
        self, columns: Iterable[str] | None, options: LookupOptions, hooks: Owned | None = None
    ) -> Request:
        if (namespace := options.get("namespace")) is not None:
            options = options.copy()
            options["namespace"] = self._spell(namespace, options.get("table"), "packing_key")
        ends = [options.get("range_start"), options.get("range_end")]
        return Request(columns, options, [None if end is None else _plain_text(end) for end in ends], hooks)

    def _run(self, handle: Handle, keys: tuple[bytes, ...], request: Request) -> Rows:
        return _lookup(handle.address, keys, request.address, request.report, None)

    def _start(self, *arguments: object) -> Handle:
        return call_open(lib.needle_lake_lookup, lib.needle_query_close, self._live(), *arguments)

    def _start_stream(self, out: CData, *arguments: object) -> None:
        _stream(out, lib.needle_lake_lookup, self._live(), *arguments)

    def lookup(
        self, key: Key, columns: Iterable[str] | None = None, **options: Unpack[LookupOptions]
    ) -> Rows:
        """Every row of one key in `table=`, by time partition, commit and row number. See Index.lookup()."""
        handle, table, tenant = self._handle or self._live(), options.get("table"), options.get("namespace")
        if table is None or len(options) > 1 + (tenant is not None):
            return self.lookup_many([key], columns, **options)
        request = _projection(table, None if columns is None else tuple(listed(columns)))
        text = key if type(key) is str and key.isascii() else self._spell(key, table, "lookup_key")
        spelled = None if tenant is None else self._spell(tenant, table, "packing_key")
        return _lookup(handle.address, text, request.address, False, spelled)

    def scan(
        self, table: str, /, columns: Iterable[str] | None = None, **options: Unpack[LookupOptions]
    ) -> RowStream:
        """All rows of a table, or of one `namespace=` in it. They are read as they are consumed."""
        options["table"] = table
        request = self._request(columns, options)
        return RowStream(lambda out: _stream(out, lib.needle_lake_scan, self._live(), request.options))

    def scan_query(
        self, table: str, /, columns: Iterable[str] | None = None, **options: Unpack[LookupOptions]
    ) -> Query:
        """scan() in stages."""
        options["table"] = table
        request = self._request(columns, options)
        return Query(call_open(lib.needle_lake_scan, lib.needle_query_close, self._live(), request.options))

    def sql(
        self,
        sql: str,
        params: SqlParams | None = None,
        *,
        namespace: Scalar | EllipsisType = ...,
        **options: Unpack[SqlOptions],
    ) -> Rows:
        """Runs one read-only statement over a namespace's tables, or with none, over whole tables.

        Args:
            sql: In DuckDB's dialect.
            params: A sequence for `?` and `$1`, or a mapping for `$name`.
            namespace: The tenant. Default: that of the scope.
            **options: See SqlOptions.

        Raises:
            BadRequestError: The statement is wrong, writes, or is not one.
            LimitError: It needs too much memory, or its result is too large.
        """
        refuse_none(namespace=namespace)
        tenant = None if namespace is ... else _plain_text(namespace)
        return run_sql(lib.needle_lake_sql, self._live(), [sql], params, options, namespace_id=tenant)

    def tenant(self, namespace: Scalar) -> Tenant:
        """A handle that reads and writes this namespace, and can reach no other. Making one costs little."""
        if namespace is None:
            raise bad_request("namespace is None, and a tenant's handle needs one")
        return Tenant(self, _plain_text(namespace).decode(errors="surrogateescape"))

    def ping(self, timeout: float | None = None) -> None:
        """For a readiness probe: raises unless the catalog and the store answer."""
        call(lib.needle_lake_ping, self._live(), scaled("timeout", timeout, 1000) or 0)

    def create_table(
        self, name: str, columns: object = None, *, if_missing: bool = False, **spec: object
    ) -> Report:
        """Makes a table, or with `source=` a materialized view, and describes it.

        Args:
            name: Up to 128 letters, digits, "_" and "-".
            columns: Text such as "id:int64,tags:list<utf8>", a mapping from names to types, or a list.
                A computed column's type goes on: "date materialized CAST(at AS DATE)".
            if_missing: Leaves a table of this name as it is, provided that it has the same keys.
            **spec: `packing_key`, and any other member of a table's spec; or those of a view's.
        """
        text = _json({"name": name, **({} if columns is None else {"columns": columns}), **spec})
        self._types = {}
        flags = lib.NEEDLE_TABLE_IF_MISSING * bool(if_missing)
        return call_report(lib.needle_table_create, self._live(), text, flags)

    def alter_table(self, name: str, **changes: object) -> Report:
        """Applies `add_columns`, `drop_columns`, `rename_columns`, `widen_columns` or settings.

        `add_dimensions` lists definitions, as in create_table(), and `drop_dimensions` lists names.
        """
        return call_report(lib.needle_table_alter, self._live(), name, _json(changes))

    def drop_table(self, name: str) -> None:
        """Removes a table. Garbage collection then destroys its parts."""
        call(lib.needle_table_drop, self._live(), name)

    def describe(self, table: str) -> Report:
        """A table's spec with its defaults, and `num_parts`, `num_rows` and `bytes`."""
        return call_report(lib.needle_table_describe, self._live(), table)

    def tables(self) -> list[Report]:
        """describe() for each table, by name."""
        return list(call_report(lib.needle_table_describe, self._live(), None)["tables"])

    def give_table(
        self,
        namespace: Scalar,
        name: str,
        table: str,
        columns: Mapping[str, str] | Iterable[str] | None = None,
    ) -> None:
        """Gives a namespace a logical table over a physical one, or replaces it.

        Args:
            namespace: A value of the physical table's packing key.
            name: What the namespace calls it.
            table: The physical table.
            columns: Names, or a mapping from the namespace's names to the table's. Default: all it has now.
        """
        spec: dict[str, object] = {"name": name, "table": table}
        if isinstance(columns, Mapping):
            spec["columns"] = [{"name": own, "source": source} for own, source in columns.items()]
        elif columns is not None:
            spec["columns"] = listed(columns)
        spelled = self._spell(namespace, table, "packing_key").decode(errors="surrogateescape")
        call(lib.needle_namespace_define, self._live(), _text(spelled), json.dumps(spec))

    def revoke_table(self, namespace: Scalar, name: str) -> None:
        """Takes a logical table away. The rows stay."""
        spec = json.dumps({"name": name, "table": None})
        call(lib.needle_namespace_define, self._live(), _text(namespace), spec)

    def namespace_tables(self, namespace: Scalar) -> list[Report]:
        """The tables that a namespace sees: `name`, the physical `table`, `logical` and `columns`."""
        return list(call_report(lib.needle_namespace_describe, self._live(), _text(namespace))["tables"])

    def parts(self, table: str) -> Report:
        """The `seq` of the state, and its live `parts`: `id`, `path`, `rows`, `bytes`, `level` and more."""
        return call_report(lib.needle_table_parts, self._live(), table)

    def feed(self, table: str | None = None, *, after: int = 0, limit: int | None = None) -> Report:
        """The `commits` after a number, of one table or of all, and `next`: the `after` to go on with."""
        if limit == 0:
            raise bad_request("limit must be above 0; pass None for no bound")
        options = struct("needle_feed_options", table=table, after=after, limit=limit)
        return call_report(lib.needle_feed_read, self._live(), options)

    def cursor(self, name: str) -> int:
        """Where a named cursor stands in the change feed. Raises NotFoundError if it was never set."""
        seq = ffi.new("uint64_t *")
        call(lib.needle_cursor_get, self._live(), name, seq)
        return int(seq[0])

    def set_cursor(self, name: str, seq: int, *, expected: int | None = None) -> None:
        """Makes or moves a cursor. With `expected`, raises ConflictError if it has moved elsewhere."""
        before = None if expected is None else ffi.new("uint64_t *", scaled("expected", expected, 1))
        call(lib.needle_cursor_set, self._live(), name, scaled("seq", seq, 1), before)

    def drop_cursor(self, name: str) -> None:
        """Removes a cursor, if it exists."""
        call(lib.needle_cursor_drop, self._live(), name)

    def cursors(self) -> list[Report]:
        """`name`, `seq`, `lag` and `updated_at` of each cursor."""
        return list(call_report(lib.needle_cursor_list, self._live())["cursors"])

    def stats(self, timeout: float | None = None) -> Report:
        """`head`, `cursors`, `tables`, and this handle's `commits`, `conflicts`, `pool` and `cache`."""
        return call_report(lib.needle_lake_stats, self._live(), scaled("timeout", timeout, 1000) or 0)

    def ingest(
        self,
        table: str,
        source: Source,
        *,
        namespace: Scalar | EllipsisType = ...,
        **options: Unpack[IngestOptions],
    ) -> Report:
        """Loads rows in one commit, all or nothing. Returns `rows`, `parts`, `bytes`, `repeated` and `seq`.

        Args:
            table: A physical table, or with a namespace, also one of its logical tables.
            source: Arrow data; or JSON Lines, CSV or Parquet as a path, several paths, bytes or an open file.
            namespace: Writes only this tenant's rows, and fills in their packing key.
            **options: See IngestOptions.
        """
        refuse_widening({**options, "namespace": namespace})
        tenant = None if namespace is ... else self._spell(namespace, table, "packing_key")
        return ingest(self._live(), table, source, tenant, options)

    def begin(
        self,
        table: str,
        *,
        id: str | None = None,
        base: int | None = None,
        exclusive: bool = False,
        memory_mb: float | None = None,
        threads: int | None = None,
        epoch_unit: str | None = None,
    ) -> Commit:
        """Starts a commit of several steps.

        Args:
            table: A physical table.
            id: Makes a retry harmless. Using it again in this table for other rows or removals is an error.
            base: The `seq` that it was planned from, as parts() gives it. Default: the state now.
            exclusive: Conflict if any part of the table has changed since the base.
            memory_mb: Rows beyond this spill to disk. Default: 256.
            threads: Default: every core.
            epoch_unit: As for ingest().
        """
        return Commit(self._live(), table, id, base, exclusive, memory_mb, threads, epoch_unit)

    def commit(
        self, table: str, add: ArrowSource | None = None, remove: Iterable[int] = (), **options: Any
    ) -> Report:
        """Adds rows and removes parts, all or nothing. Takes begin()'s options; see Commit.publish()."""
        with self.begin(table, **options) as commit:
            if add is not None:
                commit.add(add)
            if parts := list(remove):
                commit.remove(parts)
            return commit.publish()


def init_lake(location: Location, data: Location | None = None, *, store: Store | None = None) -> Report:
    """Makes a lake, unless there is one. Returns `created`, `id` and `store`.

    Args:
        location: A folder, or a postgres:// URI.
        data: The folder or URI below which its parts go. Default, for a folder: inside it.
        store: Credentials and connections. Default: set up from the environment.
    """
    return call_report(lib.needle_lake_init, location, data, struct("needle_lake_options", store=live(store)))


def open_lake(
    location: Location,
    *,
    cache_mb: float | None = None,
    max_staleness: float | None = None,
    store: Store | None = None,
) -> Lake:
    """Opens a lake.

    Args:
        location: A folder, or a postgres:// URI.
        cache_mb: Bound on cached rows and blocks; 0 keeps none between lookups. Default: 64.
        max_staleness: Seconds for which a read may go without asking the catalog. Default: it always asks.
        store: Credentials and connections. Default: set up from the environment.
    """
    return Lake(location, cache_mb=cache_mb, max_staleness=max_staleness, store=store)
