"""Index builds and lookups on Spark. The driver and every executor need this package installed."""

from __future__ import annotations

import contextlib
import functools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from . import iceberg_rewrite as _rewrite
from . import shares as _shares
from ._calls import Location, Report, listed
from ._jobs import JobOptions
from ._spark_types import spark_schema
from .build import ColumnTypes, Covering, Data, EpochUnit, Names
from .errors import NeedleError, bad_request, from_code
from .iceberg import IcebergTable
from .index import Index
from .query import LookupOptions
from .store import Store

if TYPE_CHECKING:
    import pyarrow
    from pyspark.sql import DataFrame, SparkSession
    from typing_extensions import Unpack

# Spark hands the driver only the text of a task's exception, so that text carries the error's code.
_FAILURE = "Needle failed: "


__all__ = ["build_index", "lookup", "optimize_iceberg"]


def _attempt(step: Callable[[int], str], number: int) -> str:
    try:
        return step(number)
    except NeedleError as failure:
        raise RuntimeError(_FAILURE + json.dumps([failure.code, failure.message])) from None


def _run_tasks(context: Any, step: Callable[[int], str], count: int) -> list[str]:
    """Runs a task for each number below `count`. Spark keeps the message of one attempt of each."""
    try:
        return list(context.parallelize(range(count), count).map(functools.partial(_attempt, step)).collect())
    except Exception as failure:
        if found := re.search(_FAILURE + r'(\[".*"\])', str(failure)):
            raise from_code(*json.loads(found[1])) from failure
        raise


def _scan(plan: Any, options: JobOptions, share: int) -> str:
    return _shares.scan(plan.value, share, **options)


def _merge(plan: Any, scanned: Any, options: JobOptions, range: int) -> str:
    return _shares.merge(plan.value, range, scanned.value, **options)


def _executor_options(context: Any, options: JobOptions | _rewrite.RewriteOptions) -> JobOptions:
    return {
        "store": options.get("store"),
        "memory_mb": options.get("memory_mb"),
        "threads": options.get("threads") or int(context.getConf().get("spark.task.cpus", "1")),
    }


def _run_on_executors(context: Any, plan: _shares.Plan, options: JobOptions) -> list[str]:
    on_executor = _executor_options(context, options)
    with contextlib.ExitStack() as cleanup:

        def broadcast(value: object) -> Any:
            variable = context.broadcast(value)
            cleanup.callback(variable.destroy)
            return variable

        shared = broadcast(plan)
        scanned = _run_tasks(context, functools.partial(_scan, shared, on_executor), plan.shares)
        return _run_tasks(
            context, functools.partial(_merge, shared, broadcast(scanned), on_executor), plan.ranges
        )


def build_index(
    spark: SparkSession,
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
) -> Report:
    """needle.build_index() with the work spread over Spark's executors, and the same result.

    Executors scan a share of the new files each, then merge a range of key hashes each, and the driver
    publishes once. Retried and speculative tasks do no harm. `data` and `index` must name the same places
    on every machine.

    Args:
        spark: A session with a SparkContext, so not one of Spark Connect.
        data: As in needle.build_index(), or an IcebergTable.
        shares: The most scan tasks to run. Default: by the size of the data.
        ranges: The most merge tasks to run. Default: likewise.
        **options: See JobOptions. `memory_mb` and `threads` apply to each task; `threads` defaults to
            `spark.task.cpus`. The callbacks see only the driver's steps.
    """
    plan = _shares.plan(
        data,
        index,
        key_column=key_column,
        time_column=time_column,
        covering=covering,
        dimensions=dimensions,
        include=include,
        whole_keys=whole_keys,
        epoch_unit=epoch_unit,
        column_types=column_types,
        skip_bad_files=skip_bad_files,
        shares=shares,
        ranges=ranges,
        **options,
    )
    merged = _run_on_executors(spark.sparkContext, plan, options) if plan.shares else []
    return _shares.publish(plan, merged, **options)


def _optimize(table: IcebergTable | Location, shares: list[list[str]], options: Any, share: int) -> str:
    return json.dumps(_rewrite.optimize_iceberg(table, partition_ids=shares[share], **options))


def optimize_iceberg(
    spark: SparkSession,
    table: IcebergTable | Location,
    *,
    key_column: Names,
    time_column: str | None = None,
    where: str | None = None,
    file_mb: float | None = None,
    temp_dir: Location | None = None,
    shares: int | None = None,
    **options: Unpack[_rewrite.RewriteOptions],
) -> Report:
    """needle.optimize_iceberg() with the partitions spread over Spark's executors.

    Each task rewrites and commits a share of the partitions, so executors must reach the catalog. A retried
    or speculative task loses to the attempt that committed first, and then finds nothing left to do. To
    index the result, call build_index() afterwards.

    Args:
        shares: The most tasks to run. Default: Spark's default parallelism.
        **options: As in build_index().
    """
    if shares is not None and shares < 1:
        raise bad_request(f"shares must be at least 1, not {shares}")
    context = spark.sparkContext
    order: dict[str, Any] = {"key_column": key_column, "time_column": time_column}
    plan = _rewrite.optimize_iceberg(table, where=where, dry_run=True, **order, **options)
    dealt = _rewrite.deal_partitions(plan, shares or context.defaultParallelism)
    on_executor = {**order, "file_mb": file_mb, "temp_dir": temp_dir, **_executor_options(context, options)}
    step = functools.partial(_optimize, table, dealt, on_executor)
    reports = _run_tasks(context, step, len(dealt)) if dealt else []
    return _rewrite.sum_reports(plan, [json.loads(report) for report in reports])


def _fetch(
    index: Index, schema: pyarrow.Schema, options: LookupOptions, batches: Iterable[pyarrow.RecordBatch]
) -> Iterator[pyarrow.RecordBatch]:
    import pyarrow as pa
    import pyarrow.compute as pc

    for batch in batches:
        keys = zip(*(column.to_pylist() for column in batch.columns), strict=True)
        for rows in pa.RecordBatchReader.from_stream(index.stream(keys, schema.names, **options)):
            columns = [
                pc.cast(column, options=pc.CastOptions(field.type, allow_time_truncate=True))
                for column, field in zip(rows.columns, schema, strict=True)
            ]
            yield pa.RecordBatch.from_arrays(columns, schema=schema)


def lookup(
    df: DataFrame,
    index: Location,
    on: str | Iterable[str],
    columns: Iterable[str] | None = None,
    *,
    tasks: int | None = None,
    store: Store | None = None,
    cache_mb: float | None = None,
    **options: Unpack[LookupOptions],
) -> DataFrame:
    """The lake's rows for the keys in a DataFrame, like a semi-join that never scans the lake.

    Each distinct key is looked up once, on an executor; null keys match nothing. Needs pyarrow.

    Args:
        df: Holds the keys.
        index: The folder or URI of the index, the same on every machine.
        on: The column of `df` that holds the key, or one for each part of a compound key.
        columns: The lake's columns to return. Default: all.
        tasks: How many to spread the keys over. Default: Spark chooses, by the keys' size in bytes.
        store: Credentials and connections. Default: each machine's environment.
        cache_mb: For each task, as in needle.open().
        **options: See LookupOptions; they apply to each key.
    """
    import pyarrow as pa
    from pyspark.sql.pandas.types import from_arrow_schema

    for name in ("max_rows", "range_start", "range_end"):
        if options.get(name) is not None:
            raise bad_request(f"{name} does not apply to each key, so a Spark lookup cannot take it")
    names = listed(on)
    with Index(index, store=store, cache_mb=cache_mb) as opened:
        if len(names) != (parts := len(opened._key_types(options.get("dimension")))):
            raise bad_request(f"on names {len(names)} column(s), but the key has {parts} part(s)")
        schema = spark_schema(opened, pa.schema(opened.lookup_many([], columns, **options)), store)
    keys = df.select(*names).toDF(*(f"part_{i}" for i in range(parts)))
    keys = keys.where(" AND ".join(f"{name} IS NOT NULL" for name in keys.columns))  # dropna() drops NaN too
    if tasks is not None:
        keys = keys.repartition(tasks, *keys.columns)
    return keys.distinct().mapInArrow(
        lambda batches: _fetch(opened, schema, options, batches),
        from_arrow_schema(schema, prefer_timestamp_ntz=True),
    )
