"""Changing a managed table's parts, all or nothing."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

from ._calls import CData, Handle, Report, call, call_open, call_report, megabytes, struct
from ._ffi import ffi, lib
from ._jobs import Job
from ._resource import Resource
from .errors import bad_request
from .rows import ArrowSource, stream_of

if TYPE_CHECKING:
    from typing_extensions import Self

T = TypeVar("T")


class Commit(Resource):
    """A commit in the making, from Lake.begin(). Any failure discards it.

    Leaving a `with` block publishes it, unless an exception does.

    Attributes:
        report: What publish() returned; None before.
    """

    def __init__(
        self,
        lake: Handle,
        table: str,
        id: str | None,
        base: int | None,
        exclusive: bool,
        memory_mb: float | None,
        threads: int | None,
        epoch_unit: str | None,
    ) -> None:
        self._job = Job()
        options = struct(
            "needle_commit_options",
            id=id,
            base=base,
            flags=lib.NEEDLE_COMMIT_EXCLUSIVE * bool(exclusive),
            memory_bytes=megabytes("memory_mb", memory_mb),
            threads=threads,
            epoch_unit=epoch_unit,
            hooks=self._job.hooks,
        )
        options.kept.append(self._job)
        self._first = [call_open(lib.needle_commit_open, lib.needle_commit_close, lake, table, options)]
        self._lock = threading.Lock()
        self._failed = False
        self.report: Report | None = None
        super().__init__()

    def _open(self) -> Handle:
        if not self._first:
            raise bad_request("a Commit cannot go on in a forked child; start a new one")
        return self._first.pop()

    def _step(self, step: Callable[[CData], T]) -> T:
        def work() -> T:
            handle = self._live()
            try:
                return step(handle.pointer)
            finally:
                del handle  # or a traceback would keep the commit, and its uploads, alive

        with self._lock:
            self._live()
            try:
                return self._job.run(work)
            except BaseException:
                self._failed = True
                self.close()
                raise

    def add(self, rows: ArrowSource) -> Self:
        """Adds Arrow rows in any order. Columns pair by name, and values convert where that is exact."""
        stream = stream_of(rows)
        self._step(lambda handle: call(lib.needle_commit_add, handle, stream))
        return self

    def remove(self, parts: Iterable[int]) -> Self:
        """Removes parts, by their `id` in Lake.parts()."""
        ids = ffi.new("int64_t[]", list(parts))
        self._step(lambda handle: call(lib.needle_commit_remove, handle, ids, len(ids)))
        return self

    def publish(self) -> Report:
        """Makes it all visible at once.

        Returns:
            `seq`, `id`, `repeated`, `rows`, `parts_added` and `parts_removed`.

        Raises:
            ConflictError: A part to remove has changed since the base; plan again.
            StoreError: With the code `unavailable` it may have landed: make it again, with the same id.
        """
        self.report = self._step(lambda handle: call_report(lib.needle_commit_publish, handle))
        self.close()
        return self.report

    def __exit__(self, *exception: object) -> None:
        if exception[0] is None and self._failed:
            raise bad_request("the Commit was not published, because a step of it had failed")
        if exception[0] is None and not self.closed:
            self.publish()
        self.close()
