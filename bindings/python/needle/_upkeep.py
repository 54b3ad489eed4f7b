"""The methods of a Lake that compact, materialize, erase, expire, collect garbage, verify and salvage."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from ._calls import Owned, Report, call, call_report, choice, listed, megabytes, scaled, struct, texts
from ._ffi import ffi, lib
from ._jobs import Callbacks, Job
from ._keys import Scalar
from ._lookups import Lookups
from .errors import CancelledError, bad_request

if TYPE_CHECKING:
    from types import EllipsisType

    from typing_extensions import Unpack

_JOBS = {
    "compact": lib.NEEDLE_UPKEEP_COMPACT,
    "materialize": lib.NEEDLE_UPKEEP_MATERIALIZE,
    "gc": lib.NEEDLE_UPKEEP_GC,
}


def _whole_seconds(name: str, seconds: float | None) -> int | None:
    if seconds is not None and seconds < 0:
        raise bad_request(f"{name} cannot be negative")
    return None if seconds is None else max(math.ceil(seconds), 1)


def _gc_options(
    job: Job, flags: int, grace: float | None, upload_timeout: float | None, cursor_timeout: float | None
) -> Owned:
    return struct(
        "needle_gc_options",
        hooks=job.hooks,
        flags=flags | lib.NEEDLE_GC_NO_GRACE * (grace == 0),
        grace_seconds=_whole_seconds("grace", grace),
        upload_seconds=_whole_seconds("upload_timeout", upload_timeout),
        cursor_seconds=_whole_seconds("cursor_timeout", cursor_timeout),
    )


def _run_scheduler(lake: Owned, options: Owned) -> None:
    out = ffi.new("needle_upkeep **")
    call(lib.needle_upkeep_open, lake, options, out)
    try:
        with contextlib.suppress(CancelledError):
            call(lib.needle_upkeep_run, out[0])
    finally:
        lib.needle_upkeep_close(out[0])


class Upkeep(Lookups):
    """Any number of threads and processes may run these at once."""

    def _spell(self, value: object, table: str | None, role: str) -> bytes:
        raise NotImplementedError

    def compact(
        self,
        table: str | None = None,
        *,
        final: bool = False,
        memory_mb: float | None = None,
        threads: int | None = None,
        **callbacks: Unpack[Callbacks],
    ) -> Report:
        """Applies retention, merges sorted runs that are due, and rewrites masked and outdated parts.

        A damaged part raises nothing: it is left alone, and named under the report's `problems`.

        Args:
            table: Default: every table.
            final: Leaves each partition as a single sorted run.
            memory_mb: Default: 1024.
            threads: Default: every core.
            **callbacks: See Callbacks.
        """
        job = Job(**callbacks)
        options = struct(
            "needle_compact_options",
            table=table,
            hooks=job.hooks,
            memory_bytes=megabytes("memory_mb", memory_mb),
            threads=threads,
            flags=lib.NEEDLE_COMPACT_FINAL * bool(final),
        )
        return job.run(call_report, lib.needle_lake_compact, self._live(), options)

    def materialize(
        self,
        table: str | None = None,
        *,
        memory_mb: float | None = None,
        threads: int | None = None,
        **callbacks: Unpack[Callbacks],
    ) -> Report:
        """Brings materialized views up to date, which makes reading them cheaper and changes no answer.

        Args:
            table: A view, or a table for all of its views. Default: every view.
            memory_mb: Default: 1024.
            threads: Default: every core.
            **callbacks: See Callbacks.
        """
        job = Job(**callbacks)
        options = struct(
            "needle_materialize_options",
            table=table,
            hooks=job.hooks,
            memory_bytes=megabytes("memory_mb", memory_mb),
            threads=threads,
        )
        return job.run(call_report, lib.needle_lake_materialize, self._live(), options)

    def erase(
        self, table: str, *, namespace: Scalar | EllipsisType = ..., key: Scalar | EllipsisType = ...
    ) -> Report:
        """Hides a namespace, or one key in it, at once; compact() and gc() then destroy it. See receipt().

        Leave `key` out to erase the whole namespace. None is refused, so that a missing value cannot do that.
        """
        if key is None:
            raise bad_request("key is None; to erase the whole namespace, leave it out")
        if namespace is None:
            raise bad_request("namespace is None; where a key is its own namespace, leave it out")
        job = Job()
        options = struct(
            "needle_erase_options",
            table=table,
            namespace_id=None if namespace is ... else self._spell(namespace, table, "packing_key"),
            key=None if key is ... else self._spell(key, table, "lookup_key"),
            hooks=job.hooks,
        )
        return job.run(call_report, lib.needle_lake_erase, self._live(), options)

    def receipt(self, id: int) -> Report:
        """An erasure's `state`, `hidden_at`, `rewritten_at`, `destroyed_at`, and what it is `held_by`.

        `warnings` says if no row matched, and if the lake's `bucket` may keep deleted objects.
        """
        if id < 1:
            raise bad_request("an erasure's id is at least 1")
        return call_report(lib.needle_lake_receipt, self._live(), id)

    def pending_erasures(self) -> list[Report]:
        """receipt() for each erasure that is not yet destroyed."""
        return list(call_report(lib.needle_lake_receipt, self._live(), 0)["erasures"])

    def set_retention(self, table: str, namespace: Scalar, period: str | None) -> None:
        """Shortens a namespace's retention to a period such as "30d"; None gives it the table's again."""
        array = texts([self._spell(namespace, table, "packing_key")])
        call(lib.needle_namespace_set_retention, self._live(), table, Owned(array.pointer[0], array), period)

    def expire(self, table: str | None = None, **callbacks: Unpack[Callbacks]) -> Report:
        """Applies retention now. Returns `parts_expired`, `parts_masked` and `rows_expired`."""
        job = Job(**callbacks)
        return job.run(call_report, lib.needle_lake_expire, self._live(), table, job.hooks)

    def gc(
        self,
        *,
        grace: float | None = None,
        reconcile: bool = False,
        dry_run: bool = False,
        upload_timeout: float | None = None,
        cursor_timeout: float | None = None,
        **callbacks: Unpack[Callbacks],
    ) -> Report:
        """Applies retention, and deletes removed parts and abandoned uploads.

        Args:
            grace: Seconds for which a removed part stays, for queries in flight. Default: 900.
            reconcile: Also lists the store, and deletes parts that the catalog does not know.
            dry_run: Changes nothing, and lists what would go under `objects`.
            upload_timeout: Seconds of silence before a writer that may be alive is given up. Default: 3600.
            cursor_timeout: Seconds for which a cursor may stall before it is dropped. Default: 7 days.
            **callbacks: See Callbacks.
        """
        job = Job(**callbacks)
        flags = lib.NEEDLE_GC_RECONCILE * bool(reconcile) | lib.NEEDLE_GC_DRY_RUN * bool(dry_run)
        options = _gc_options(job, flags, grace, upload_timeout, cursor_timeout)
        return job.run(call_report, lib.needle_lake_gc, self._live(), options)

    def upkeep(
        self,
        jobs: Iterable[Literal["compact", "materialize", "gc"]] | None = None,
        *,
        interval: float | None = None,
        memory_mb: float | None = None,
        threads: int | None = None,
        grace: float | None = None,
        upload_timeout: float | None = None,
        cursor_timeout: float | None = None,
        **callbacks: Unpack[Callbacks],
    ) -> None:
        """Runs compact(), materialize() and gc() whenever they are due, and returns once `cancelled` is true.

        A job that fails is logged as a warning, and is tried again after a pause that grows to 30 seconds.

        Args:
            jobs: The methods to run. Default: all three.
            interval: Seconds after which a job runs even if nothing was committed. Default: 60.
            memory_mb: For compaction and for views. Default: 1024.
            threads: Default: every core.
            grace: As for gc().
            upload_timeout: As for gc().
            cursor_timeout: As for gc().
            **callbacks: See Callbacks.
        """
        chosen = {choice("a job", name, _JOBS) for name in listed(jobs)}
        if jobs is not None and not chosen:
            raise bad_request("jobs is empty; pass None for all of them")
        if interval == 0:  # to C, 0 is the default
            raise bad_request("interval must be above 0")
        job = Job(**callbacks)
        options = struct(
            "needle_upkeep_options",
            jobs=sum(chosen),
            hooks=job.hooks,
            interval_ms=scaled("interval", interval, 1000),
            memory_bytes=megabytes("memory_mb", memory_mb),
            threads=threads,
            gc=_gc_options(job, 0, grace, upload_timeout, cursor_timeout),
        )
        job.run(_run_scheduler, self._live(), options)

    def verify(self, *, deep: bool = False, **callbacks: Unpack[Callbacks]) -> Report:
        """Looks for both objects of every live part, and with `deep` checks every byte of them.

        Findings raise nothing: `ok` is False, and `problems` names each missing or damaged object.
        """
        job = Job(**callbacks)
        flags = lib.NEEDLE_VERIFY_DEEP * bool(deep)
        return job.run(call_report, lib.needle_lake_verify, self._live(), flags, job.hooks)

    def publish(
        self,
        table: str | None = None,
        *,
        format_version: Literal[2, 3] | None = None,
        stop: bool = False,
        **callbacks: Unpack[Callbacks],
    ) -> Report:
        """Publishes a table as an Iceberg table. Other engines open the report's `metadata_location`.

        Args:
            table: Default: every published table that has changed, each reported under `tables`.
            format_version: Iceberg's. Default: that of the published table, or 2 for a new one.
            stop: Deletes the table's Iceberg metadata, and publishes it no more.
            **callbacks: See Callbacks.
        """
        job = Job(**callbacks)
        options = struct(
            "needle_publish_options",
            hooks=job.hooks,
            format_version=format_version,
            flags=lib.NEEDLE_PUBLISH_STOP * bool(stop),
        )
        return job.run(call_report, lib.needle_lake_publish, self._live(), table, options)

    def salvage(
        self,
        table: str | None = None,
        *,
        part: str | int | None = None,
        drop: bool = False,
        dry_run: bool = False,
        memory_mb: float | None = None,
        threads: int | None = None,
        **callbacks: Unpack[Callbacks],
    ) -> Report:
        """Replaces each damaged part by its rows that can be proved right. `rows_lost` counts the others.

        Args:
            table: With its views and dead letters. Default: every table.
            part: A part's name, its id, or the path of its object. Default: every part.
            drop: Gives up all rows of `part`, if it is damaged.
            dry_run: Changes nothing, and reports what would be lost.
            memory_mb: Default: 1024.
            threads: Default: every core.
            **callbacks: See Callbacks.
        """
        job = Job(**callbacks)
        options = struct(
            "needle_salvage_options",
            table=table,
            part=None if part is None else str(part),
            hooks=job.hooks,
            memory_bytes=megabytes("memory_mb", memory_mb),
            threads=threads,
            flags=lib.NEEDLE_SALVAGE_DROP * bool(drop) | lib.NEEDLE_SALVAGE_DRY_RUN * bool(dry_run),
        )
        return job.run(call_report, lib.needle_lake_salvage, self._live(), options)

    def backlog(self, timeout: float | None = None) -> Report:
        """What is due: compaction's backlog, write amplification, pending erasures and garbage."""
        return call_report(lib.needle_lake_backlog, self._live(), scaled("timeout", timeout, 1000) or 0)
