"""Building one index on many machines, under any scheduler. needle.spark runs these steps on Spark.

plan() runs once, scan() for each share, merge() for each range, and publish() once. The steps hand each
other short text messages, and may run in any process that reaches the index. A scan or a merge may be
repeated, also at the same time: only the attempt whose message is passed on counts. A step raises
ConflictError if another writer has published since the plan.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ._calls import Location, Report, call_text, strings
from ._ffi import lib
from ._jobs import JobOptions, prepare_job, run_job
from .build import ColumnTypes, Covering, Data, EpochUnit, Names, data_arguments, index_spec
from .errors import bad_request
from .iceberg import IcebergTable

if TYPE_CHECKING:
    from typing_extensions import Unpack


__all__ = ["Plan", "merge", "plan", "publish", "scan"]


class Plan(NamedTuple):
    """What there is to do. Both counts are 0 if there is nothing to scan; publish() is needed even so."""

    message: str
    shares: int
    ranges: int


def _step(function: Callable[..., int], *arguments: object, options: JobOptions) -> str:
    job, c_options = prepare_job(**options)
    return job.run(call_text, function, *arguments, c_options)


def plan(
    data: Data | IcebergTable,
    index: Location,
    *,
    key_column: Names = None,
    time_column: str | None = None,
    covering: Covering = None,
    dimensions: Names = None,
    include: Names = None,
    whole_keys: bool = False,
    epoch_unit: EpochUnit = None,
    column_types: ColumnTypes = None,
    skip_bad_files: bool = False,
    shares: int | None = None,
    ranges: int | None = None,
    **options: Unpack[JobOptions],
) -> Plan:
    """Finds what needle.build_index() or needle.index_iceberg() would scan, and cuts it up.

    `shares` and `ranges` are upper bounds. Left out, they follow from the size of the data.
    """
    bounds = shares or 0, ranges or 0
    if min(bounds) < 0:
        raise bad_request("shares and ranges cannot be negative")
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
    if isinstance(data, IcebergTable):
        message = _step(lib.needle_iceberg_plan, index, data._options(), spec, *bounds, options=options)
    else:
        message = _step(lib.needle_shares_plan, index, *data_arguments(data), spec, *bounds, options=options)
    counts = json.loads(message)
    return Plan(message, int(counts["shares"]), int(counts["ranges"]))


def scan(plan: Plan, share: int, **options: Unpack[JobOptions]) -> str:
    """Reads the files of one share, counted from 0, and writes their postings aside."""
    return _step(lib.needle_shares_scan, plan.message, share, options=options)


def merge(plan: Plan, range: int, scanned: Sequence[str], **options: Unpack[JobOptions]) -> str:
    """Merges one range of key hashes, counted from 0. `scanned` holds a message for each share."""
    return _step(
        lib.needle_shares_merge, plan.message, range, strings(scanned), len(scanned), options=options
    )


def publish(plan: Plan, merged: Sequence[str], **options: Unpack[JobOptions]) -> Report:
    """Adds one fragment to the index, from a message for each range. Reports as needle.build_index() does."""
    return run_job(lib.needle_shares_publish, plan.message, strings(merged), len(merged), options=options)
