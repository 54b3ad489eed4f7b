"""A handle on a lake that is bound to one tenant."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from ._calls import Report
from ._keys import Key
from .auth import Scope
from .errors import bad_request
from .ingest import IngestOptions, Source
from .query import LookupOptions, Query
from .rows import Rows, RowStream
from .sql import SqlOptions, SqlParams

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .lake import Lake


class Tenant:
    """One namespace of a lake, from Lake.tenant(). No argument makes it read or write another.

    It sees what a token for the namespace sees: its own rows of the tenant-scoped tables, and its logical
    tables. Anything else raises AuthError. The methods are those of Lake, and take no `scope`.
    """

    def __init__(self, lake: Lake, namespace: str) -> None:
        """See Lake.tenant()."""
        self._lake = lake
        self._namespace = namespace
        self._scope = Scope(namespace=namespace, access="read write")

    def __reduce__(self) -> tuple[Any, ...]:
        return Tenant, (self._lake, self._namespace)

    def __repr__(self) -> str:
        return f"<needle.Tenant {self._namespace!r}>"

    @property
    def namespace(self) -> str:
        """The namespace, as text."""
        return self._namespace

    def _confined(self, options: Mapping[str, object]) -> dict[str, Any]:
        if "scope" in options:
            raise bad_request("a tenant's handle has its own scope, and takes no other")
        return {**options, "scope": self._scope}

    def lookup(
        self, key: Key, columns: Iterable[str] | None = None, **options: Unpack[LookupOptions]
    ) -> Rows:
        """The tenant's rows of one key in `table=`."""
        return self._lake.lookup(key, columns, **self._confined(options))

    def lookup_many(
        self, keys: Iterable[Key], columns: Iterable[str] | None = None, **options: Unpack[LookupOptions]
    ) -> Rows:
        """Its rows of several keys."""
        return self._lake.lookup_many(keys, columns, **self._confined(options))

    async def lookup_async(
        self, key: Key, columns: Iterable[str] | None = None, **options: Unpack[LookupOptions]
    ) -> Rows:
        """lookup() on the event loop's default executor."""
        return await self._lake.lookup_async(key, columns, **self._confined(options))

    async def lookup_many_async(
        self, keys: Iterable[Key], columns: Iterable[str] | None = None, **options: Unpack[LookupOptions]
    ) -> Rows:
        """lookup_many() on the event loop's default executor."""
        return await self._lake.lookup_many_async(keys, columns, **self._confined(options))

    def stream(
        self, keys: Iterable[Key], columns: Iterable[str] | None = None, **options: Unpack[LookupOptions]
    ) -> RowStream:
        """lookup_many() for results too big to hold."""
        return self._lake.stream(keys, columns, **self._confined(options))

    def query(
        self, keys: Iterable[Key], columns: Iterable[str] | None = None, **options: Unpack[LookupOptions]
    ) -> Query:
        """lookup_many() in stages."""
        return self._lake.query(keys, columns, **self._confined(options))

    def scan(
        self, table: str, /, columns: Iterable[str] | None = None, **options: Unpack[LookupOptions]
    ) -> RowStream:
        """All of the tenant's rows in a table."""
        return self._lake.scan(table, columns, **self._confined(options))

    def sql(self, sql: str, params: SqlParams | None = None, **options: Unpack[SqlOptions]) -> Rows:
        """Runs one read-only statement over the tenant's tables."""
        return self._lake.sql(sql, params, **self._confined(options))

    def ingest(self, table: str, source: Source, **options: Unpack[IngestOptions]) -> Report:
        """Loads rows, which may leave the packing key out. One of another tenant fails the whole load."""
        return self._lake.ingest(table, source, **self._confined(options))

    def tables(self) -> list[str]:
        """The names of the tables that the tenant sees."""
        return sorted({table["name"] for table in self._lake.namespace_tables(self._namespace)})
