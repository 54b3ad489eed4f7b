"""Building and maintaining an index."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Literal, TypeAlias

from ._calls import Location, Owned, Report, encode, listed, strings, struct, texts
from ._ffi import lib
from ._jobs import JobOptions, run_job
from ._keys import Key, key_list
from .errors import bad_request
from .index import Index

if TYPE_CHECKING:
    from typing_extensions import Unpack

Names: TypeAlias = str | Iterable[str] | None
Covering: TypeAlias = bool | Names
EpochUnit: TypeAlias = Literal["s", "ms", "us", "ns"] | None
ColumnTypes: TypeAlias = Mapping[str, str] | Names
Data: TypeAlias = "Location | Iterable[Location] | None"


def _column_names(names: Names) -> list[str]:
    """A list of names, from such a list or from "a,b". A comma in brackets, as in "substr(a, 2)", stays."""
    if not isinstance(names, str):
        return listed(names)
    parts, start, depth = [], 0, 0
    for mark in re.finditer(r"[(),]|'[^']*'" if "(" in names else ",", names):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if mark[0] == "," and depth <= 0:
            parts.append(names[start : mark.start()])
            start = mark.end()
    return [*parts, names[start:]]


def index_spec(
    key_column: Names,
    time_column: str | None,
    covering: Covering,
    dimensions: Names,
    epoch_unit: EpochUnit,
    column_types: ColumnTypes = None,
    skip_bad_files: bool = False,
    include: Names = None,
    *,
    whole_keys: bool = False,
) -> Owned:
    """A needle_index_spec, from the arguments that build_index() describes."""
    keys = _column_names(key_column)
    extra = listed(dimensions)
    if covering is None or isinstance(covering, bool):
        aggregates = "" if covering else None
    else:
        aggregates = ",".join(listed(covering))
    if isinstance(column_types, Mapping):
        column_types = [f"{name}:{kind}" for name, kind in column_types.items()]
    declared = listed(column_types)
    included = _column_names(include or None)
    return struct(
        "needle_index_spec",
        key_columns=keys,
        key_column_count=len(keys),
        time_column=time_column,
        covering=aggregates,
        dimensions=extra,
        dimension_count=len(extra),
        epoch_unit=epoch_unit,
        column_types=declared,
        column_type_count=len(declared),
        flags=lib.NEEDLE_BUILD_SKIP_BAD_FILES * bool(skip_bad_files)
        | lib.NEEDLE_BUILD_WHOLE_KEYS * bool(whole_keys),
        include=None if include is None else included,
        include_count=len(included),
    )


def data_arguments(data: Data) -> tuple[Owned, int]:
    """The `data` and `data_count` of a C call."""
    places = listed(data)
    if data is not None and not places:  # to C, that is the data of the last build
        raise bad_request("data is empty; pass None for that of the last build")
    return strings(places), len(places)


def build_index(
    data: Data,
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
    **options: Unpack[JobOptions],
) -> Report:
    """Creates an index, or brings it up to date by scanning only new and changed files.

    It publishes all or nothing, and Ctrl-C stops it. The first build stores the settings; later ones may
    leave them out.

    Args:
        data: A folder, glob, file or URI, or several; or the folder of a Delta or Iceberg table.
            None: those of the last build.
        index: The folder or URI of the index.
        key_column: "a", "a.b" inside a struct, a list or JSON, or "EXPRESSION AS NAME". A list of those, or
            "a,b", makes a compound key.
        time_column: Default: the column named "timestamp", if there is one.
        covering: Aggregates to keep for each key and file, such as "sum(ms),max(score) AS best"; True for
            the standard ones.
        dimensions: More columns or expressions to look up by; ":sorted" after one serves ranges and prefixes
            too. A later build may add some.
        whole_keys: Stores unique keys whole, and not as digests that each lookup confirms in the lake.
        include: Columns to keep a copy of in the index, so that a lookup which needs no others reads no lake
            file. A list, or "a,b". It replaces the list of earlier builds, and [] removes the copy.
        epoch_unit: What an integer time column counts since 1970. Default: milliseconds, and a number that is
            only plausible in another unit is refused.
        column_types: The types of Hive columns, as {"day": "date"} or ["day:date"].
        skip_bad_files: Leave out damaged Parquet files, and list them under `skipped_files`. Not remembered.
        **options: See JobOptions.

    Returns:
        `changed`, `files_scanned`, `files_dropped`, `rows`, `null_keys`, and the fields of Index.stats().

    Raises:
        ConflictError: Another writer holds the index, or published first.
    """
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
    return run_job(lib.needle_index_build, index, *data_arguments(data), spec, options=options)


def compact(index: Location, **options: Unpack[JobOptions]) -> Report:
    """Merges all fragments into one. Returns `changed`, `fragments_merged` and what Index.stats() does."""
    return run_job(lib.needle_index_compact, index, options=options)


def forget(
    index: Location, keys: Iterable[Key], *, check: bool = False, **options: Unpack[JobOptions]
) -> Report:
    """Hides keys from every reader of the index, for good. The Parquet files are unchanged.

    Returns:
        `keys` and `rows_hidden`; with `check`, also `files_holding_key`, in which their rows remain.
    """
    wanted = key_list(keys)
    spelled = [encode(key) for key in wanted if isinstance(key, str)]
    if len(spelled) < len(wanted):
        with Index(index, cache_mb=0, store=options.get("store")) as opened:
            spelled = [opened._key(key, {}) for key in wanted]
    flags = lib.NEEDLE_FORGET_CHECK if check else 0
    return run_job(lib.needle_index_forget, index, texts(spelled), len(spelled), flags, options=options)
