"""The lookups that an index and a lake share. Each has its own lookup(), which is the hot path."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ._calls import CData, Handle, Location, Owned, Report, texts
from ._jobs import Job
from ._keys import Key, key_list
from ._resource import Resource
from .query import LookupOptions, Query, Request
from .rows import Rows, RowStream

if TYPE_CHECKING:
    from typing_extensions import Unpack


def anchored(location: Location) -> str:
    """A location that means the same after a change of directory."""
    location = os.fsdecode(location)
    return location if "://" in location or not location else os.path.join(os.getcwd(), location)


class Lookups(Resource):
    """Something in which keys can be looked up."""

    def _key(self, key: Key, options: LookupOptions) -> bytes:
        raise NotImplementedError

    def _request(
        self, columns: Iterable[str] | None, options: LookupOptions, hooks: Owned | None = None
    ) -> Request:
        raise NotImplementedError

    def _run(self, handle: Handle, keys: tuple[bytes, ...], request: Request) -> Rows:
        """A whole lookup."""
        raise NotImplementedError

    def _start(self, *arguments: object) -> Handle:
        """A needle_query, from keys, their count and options."""
        raise NotImplementedError

    def _start_stream(self, out: CData, *arguments: object) -> None:
        """The same as an ArrowArrayStream."""
        raise NotImplementedError

    def _keys(self, keys: Iterable[Key], options: LookupOptions) -> tuple[bytes, ...]:
        return tuple([self._key(key, options) for key in key_list(keys)])

    def lookup_many(
        self, keys: Iterable[Key], columns: Iterable[str] | None = None, **options: Unpack[LookupOptions]
    ) -> Rows:
        """The rows of several keys, key by key in the order given. They share their reads."""
        handle, request = self._live(), self._request(columns, options)
        return self._run(handle, self._keys(keys, options), request)

    async def lookup_async(
        self, key: Key, columns: Iterable[str] | None = None, **options: Unpack[LookupOptions]
    ) -> Rows:
        """lookup() on the event loop's default executor. Cancelling the task stops the lookup."""
        return await self.lookup_many_async([key], columns, **options)

    async def lookup_many_async(
        self, keys: Iterable[Key], columns: Iterable[str] | None = None, **options: Unpack[LookupOptions]
    ) -> Rows:
        """lookup_many() on the event loop's default executor. Cancelling the task stops the lookup."""
        import asyncio  # slow to import, and already imported by whoever awaits this

        job = Job()
        handle, spelled = self._live(), self._keys(keys, options)
        request = self._request(columns, options, Owned(job.hooks.pointer, job))
        try:
            return await asyncio.to_thread(self._run, handle, spelled, request)
        except asyncio.CancelledError:
            job.cancel()
            raise

    def _arguments(
        self, keys: Iterable[Key], columns: Iterable[str] | None, options: LookupOptions
    ) -> tuple[Owned, int, Owned]:
        spelled = self._keys(keys, options)
        return texts(spelled), len(spelled), self._request(columns, options).options

    def stream(
        self, keys: Iterable[Key], columns: Iterable[str] | None = None, **options: Unpack[LookupOptions]
    ) -> RowStream:
        """lookup_many() for results too big to hold: the rows are read as they are consumed."""
        arguments = self._arguments(keys, columns, options)
        return RowStream(lambda out: self._start_stream(out, *arguments))

    def query(
        self, keys: Iterable[Key], columns: Iterable[str] | None = None, **options: Unpack[LookupOptions]
    ) -> Query:
        """Finds the keys' postings and reads no lake file yet: the first stage of a lookup."""
        arguments = self._arguments(keys, columns, options)
        return Query(self._start(*arguments))

    def covering_rows(self, keys: Iterable[Key], **options: Unpack[LookupOptions]) -> Rows:
        """The keys' covering values as typed rows, one for each key and file."""
        options["covering_only"] = True
        with self.query(keys, **options) as query:
            return query.covering_rows()

    def explain(
        self, key: Key, columns: Iterable[str] | None = None, **options: Unpack[LookupOptions]
    ) -> Report:
        """What a lookup would read: `files`, `ranges`, `estimated_bytes` and `estimated_range_gets`."""
        with self.query([key], columns, **options) as query:
            return query.explain()
