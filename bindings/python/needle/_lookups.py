"""The lookups that an index and a lake share. Each has its own lookup(), which is the hot path."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ._calls import CData, Handle, Location, Owned, Report, texts
from ._jobs import Job
from ._keys import Key, key_list
from ._resource import Resource
from ._times import bounds, is_many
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
        listed = key_list(keys)
        return tuple(
            [k.encode() if type(k) is str and k.isascii() else self._key(k, options) for k in listed]
        )

    def _batch(
        self,
        keys: Iterable[Key],
        columns: Iterable[str] | None,
        options: LookupOptions,
        hooks: Owned | None = None,
    ) -> tuple[tuple[bytes, ...], Request]:
        """The text of several keys, and their request."""
        until = options.get("until")
        if not is_many(until):
            request = self._request(columns, options, hooks)
            return self._keys(keys, options), request
        options = options.copy()
        options["until"] = None
        request, spelled = self._request(columns, options, hooks), self._keys(keys, options)
        untils = bounds(until, len(spelled))
        request.options.kept.append(untils)
        request.options.pointer.untils = untils.pointer
        return spelled, request

    def lookup_many(
        self, keys: Iterable[Key], columns: Iterable[str] | None = None, **options: Unpack[LookupOptions]
    ) -> Rows:
        """The rows of several keys, key by key in the order given. They share their reads.

        `until` may hold a time for each key. With `order="desc", limit=1`, that is a point-in-time join.
        """
        return self._run(self._live(), *self._batch(keys, columns, options))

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
        handle = self._live()
        spelled, request = self._batch(keys, columns, options, Owned(job.hooks.pointer, job))
        try:
            return await asyncio.to_thread(self._run, handle, spelled, request)
        except asyncio.CancelledError:
            job.cancel()
            raise

    def _arguments(
        self, keys: Iterable[Key], columns: Iterable[str] | None, options: LookupOptions
    ) -> tuple[Owned, int, Owned]:
        spelled, request = self._batch(keys, columns, options)
        return texts(spelled), len(spelled), request.options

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
