"""Rewriting the data files of an Iceberg table in place: for lookups, or to erase keys."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ._calls import Location, Report, call_report, encode, megabytes, struct, texts
from ._ffi import lib
from ._jobs import Callbacks, Job
from ._keys import Key, key_list, key_text
from ._resource import live
from .build import Covering, EpochUnit, Names, index_spec
from .errors import bad_request
from .iceberg import IcebergTable
from .store import Store

if TYPE_CHECKING:
    from typing_extensions import Unpack

_COUNTS = (
    "commits conflicts files_rewritten bytes_rewritten files_written bytes_written rows_written "
    "delete_files_dropped spilled_bytes"
).split()


class RewriteOptions(Callbacks, total=False):
    """How a rewrite runs.

    Attributes:
        store: Credentials and connections. Default: set up from the environment.
        memory_mb: Sorting beyond this spills to disk. Default: 1024.
        threads: Default: every core.
    """

    store: Store | None
    memory_mb: float | None
    threads: int | None


def _rewrite(
    function: Callable[..., int],
    table: IcebergTable | Location,
    arguments: Sequence[object],
    members: dict[str, Any],
    *,
    store: Store | None = None,
    memory_mb: float | None = None,
    threads: int | None = None,
    **callbacks: Unpack[Callbacks],
) -> Report:
    if isinstance(table, str | os.PathLike):
        table = IcebergTable(table)
    job = Job(**callbacks)
    options = struct(
        "needle_iceberg_rewrite_options",
        store=live(store),
        hooks=job.hooks,
        memory_bytes=megabytes("memory_mb", memory_mb),
        threads=threads,
        **members,
    )
    return job.run(call_report, function, table._options(), *arguments, options)


def optimize_iceberg(
    table: IcebergTable | Location,
    *,
    key_column: Names,
    time_column: str | None = None,
    where: str | None = None,
    partition_ids: Sequence[str] | None = None,
    dry_run: bool = False,
    file_mb: float | None = None,
    temp_dir: Location | None = None,
    index: Location | None = None,
    covering: Covering = None,
    dimensions: Names = None,
    include: Names = None,
    whole_keys: bool = False,
    epoch_unit: EpochUnit = None,
    **options: Unpack[RewriteOptions],
) -> Report:
    """Sorts each partition by key and time, in a layout for lookups, and commits the files as a `replace`.

    Deletes are applied, and a file that is laid out already stays. After any error the table has the same
    rows, and some partitions may be done.

    Args:
        where: An expression over the partition fields, such as "day >= DATE '2024-01-01'".
        partition_ids: Only these partitions, by the `id` that a report gives them.
        dry_run: Report what would be rewritten, and write nothing.
        file_mb: Start another file at this size. Default: the table's target file size.
        index: Create or update this index in the same pass. The arguments after it are its settings.

    Raises:
        UnsupportedError: The table has a feature that a rewrite cannot keep. Nothing was written.
        ConflictError: Other writers committed first too often.
    """
    if partition_ids is not None and (isinstance(partition_ids, str) or not partition_ids):
        raise bad_request("partition_ids must list at least one id; leave it out for all partitions")
    spec = index_spec(
        key_column, time_column, covering, dimensions, epoch_unit, include=include, whole_keys=whole_keys
    )
    members = {
        "flags": lib.NEEDLE_ICEBERG_DRY_RUN if dry_run else 0,
        "index": index,
        "where": where,
        "partition_ids": list(partition_ids or ()),
        "partition_id_count": len(partition_ids or ()),
        "file_bytes": megabytes("file_mb", file_mb),
        "temp_dir": temp_dir,
    }
    return _rewrite(lib.needle_iceberg_optimize, table, [spec], members, **options)


def erase_iceberg(
    table: IcebergTable | Location,
    keys: Iterable[Key],
    *,
    key_column: Names,
    index: Location | None = None,
    dry_run: bool = False,
    **options: Unpack[RewriteOptions],
) -> Report:
    """Rewrites the data files that hold the keys without those rows, and commits.

    It raises what optimize_iceberg() does.

    Args:
        index: An index of the table, which spares reading most files, and is then brought up to date.
        dry_run: Report what would be rewritten, and write nothing.

    Returns:
        `rows_erased` and `files`, among others. Unless `gone` is true, `snapshots_holding_key`,
        `branches_holding_key` and `tags_holding_key` say where the rows remain, and `steps` says how
        to remove them.
    """
    wanted = key_list(keys)
    spelled = [encode(key) for key in wanted if isinstance(key, str)]
    if len(spelled) < len(wanted):
        nothing = optimize_iceberg(table, key_column=key_column, where="false", dry_run=True, **options)
        spelled = [key_text(key, nothing["key_types"]) for key in wanted]
    arguments = [index_spec(key_column, None, None, None, None), texts(spelled), len(spelled)]
    members = {"flags": lib.NEEDLE_ICEBERG_DRY_RUN if dry_run else 0, "index": index}
    return _rewrite(lib.needle_iceberg_erase, table, arguments, members, **options)


def deal_partitions(plan: Report, shares: int) -> list[list[str]]:
    """Deals the ids of a dry run's partitions into at most `shares` lists of about equal bytes."""
    count = min(shares, len(plan["partitions"]))
    dealt: list[list[str]] = [[] for _ in range(count)]
    sizes = [0] * count
    for partition in sorted(plan["partitions"], key=lambda each: -each["bytes"]):
        smallest = sizes.index(min(sizes))
        dealt[smallest].append(partition["id"])
        sizes[smallest] += partition["bytes"] + 1
    return dealt


def sum_reports(plan: Report, reports: Sequence[Report]) -> Report:
    """One report for the shares of a dry run. It has no `snapshot_id`, since each share made its own."""
    return {
        "changed": any(report["changed"] for report in reports),
        **{name: sum(report[name] for report in reports) for name in _COUNTS},
        "files_skipped": plan["files_skipped"],
        "partitions": [partition for report in reports for partition in report["partitions"]],
    }
