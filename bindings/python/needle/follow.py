"""Keeping an index current."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from ._calls import (
    Handle,
    Location,
    Report,
    call,
    call_open,
    call_report,
    listed,
    megabytes,
    scaled,
    struct,
    text,
)
from ._ffi import ffi, lib
from ._jobs import Callbacks, Job
from ._lookups import anchored
from ._resource import Resource, live
from .build import ColumnTypes, Covering, Data, EpochUnit, Names, data_arguments, index_spec
from .errors import CancelledError, bad_request
from .iceberg import IcebergTable
from .store import Store

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Follower(Resource):
    """Polls an index's source, and publishes what has changed. Several followers may share one index."""

    def __init__(
        self,
        data: Data | IcebergTable,
        index: Location,
        *,
        interval: float | None = None,
        settle: float | None = None,
        key_column: Names = None,
        time_column: str | None = None,
        covering: Covering = None,
        dimensions: Names = None,
        include: Names = None,
        whole_keys: bool = False,
        epoch_unit: EpochUnit = None,
        column_types: ColumnTypes = None,
        store: Store | None = None,
        memory_mb: float | None = None,
        threads: int | None = None,
    ) -> None:
        """Reads nothing yet. The arguments that are not described here are those of build_index().

        Args:
            data: As for build_index(), or an IcebergTable. None: the source that the index remembers.
            index: The folder or URI of the index, which is built if it is missing.
            interval: Seconds from one poll to the next. Default: 2.
            settle: Seconds for which plain files must stay as they are before they are published. Default: 2.
        """
        table = data._options() if isinstance(data, IcebergTable) else None
        items = None if data is None or isinstance(data, IcebergTable) else map(anchored, listed(data))
        places, count = data_arguments(items)
        spec = index_spec(
            key_column,
            time_column,
            covering,
            dimensions,
            epoch_unit,
            column_types,
            include=include,
            whole_keys=whole_keys,
        )
        self._index = anchored(index)
        self._store = store
        self._fields = {
            "data": places,
            "data_count": count,
            "table": table,
            "spec": spec,
            "interval_ms": scaled("interval", interval, 1000),
            "settle_ms": scaled("settle", settle, 1000),
            "memory_bytes": megabytes("memory_mb", memory_mb),
            "threads": threads,
        }
        super().__init__()

    def _open(self) -> Handle:
        self._busy = threading.Lock()
        options = struct("needle_follow_options", store=live(self._store), **self._fields)
        return call_open(lib.needle_follower_open, lib.needle_follower_close, self._index, options)

    def _step(self, function: Callable[..., int], callbacks: Callbacks) -> Report | None:
        handle = self._live()
        cancelled = callbacks.get("cancelled")
        job = Job(
            callbacks.get("progress"),
            callbacks.get("log"),
            lambda: self.closed or (cancelled is not None and cancelled()),
        )
        out = ffi.new("char **")

        def step() -> None:
            if not self._busy.acquire(blocking=False):
                raise bad_request("another thread is running this Follower")
            try:
                call(function, handle, job.hooks, out)
            finally:
                self._busy.release()

        try:
            job.run(step)
            report: Report | None = json.loads(text(out[0])) if out[0] else None
        finally:
            lib.needle_free(out[0])
        return report

    def poll(self, **callbacks: Unpack[Callbacks]) -> Report | None:
        """Polls once, and raises any failure.

        Returns:
            What build_index() does; or None if the source is unchanged or has not settled, or another writer
            holds the index.
        """
        return self._step(lib.needle_follower_poll, callbacks)

    def updates(self, **callbacks: Unpack[Callbacks]) -> Iterator[Report]:
        """Yields what build_index() returns, once the index is current and then after each change.

        It ends when the callback `cancelled` returns true, or another thread calls close(). Failures are
        logged and tried again, unless they show at the start that the arguments are wrong.
        """
        try:
            while not self.closed and (report := self._step(lib.needle_follower_next, callbacks)):
                yield report
        except CancelledError:
            return

    def run(self, **callbacks: Unpack[Callbacks]) -> None:
        """Follows until updates() ends."""
        for _ in self.updates(**callbacks):
            pass

    def stats(self) -> Report:
        """`current`, `lag_seconds`, `polls`, `updates`, `failures`, `files_skipped` and `error`."""
        return call_report(lib.needle_follower_stats, self._live())
