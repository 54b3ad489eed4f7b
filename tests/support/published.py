"""Published tables as other engines read them, and a table that has a column of every type."""

import datetime as dt
import uuid
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

EVERY_TYPE = (
    "k:utf8,n:int64,at:timestamp_ms,flag:bool,small:int32,f4:float32,f8:float64,d9:decimal(9,2),"
    "d18:decimal(18,4),d38:decimal(38,10),raw:binary,id:uuid,day:date,us:timestamp_us,"
    "dms:duration_ms,dus:duration_us,dns:duration_ns,doc:json,tags:list<utf8>,"
    "deep:struct<a:int32,at:timestamp_ms,id:uuid,doc:json,span:duration_ms,rest:list<struct<x:float64>>>"
)


def every_type(numbers):
    """Every fifth row has nulls, and most values repeat, so that they are stored in dictionaries."""
    rows = []
    for n in numbers:
        at = dt.datetime(2024, 3, 1, tzinfo=dt.timezone.utc) + dt.timedelta(milliseconds=1001 * n)
        few, some_id = n % 3, str(uuid.UUID(int=(n % 3 + 1) << 126 | 7))
        values = {
            "flag": few == 0,
            "small": -few,
            "f4": few / 4,
            "f8": n / 7,
            "d9": Decimal(-few) / 4,
            "d18": Decimal(n) / 8,
            "d38": Decimal(10**25 + few),
            "raw": bytes([255, 0, few]),
            "id": some_id,
            "day": dt.date(1969, 12, 30 + few % 2),
            "us": at.replace(year=1960, microsecond=few),
            "dms": dt.timedelta(milliseconds=few),
            "dus": dt.timedelta(microseconds=-n),
            "dns": dt.timedelta(microseconds=few),
            "doc": f'{{"a":[{few}]}}',
            "tags": ["é", None][:few],
            "deep": {
                "a": n,
                "at": at,
                "id": some_id,
                "doc": "[]",
                "span": dt.timedelta(milliseconds=n),
                "rest": [{"x": 0.5}, None][:few],
            },
        }
        rows.append({"k": f"k{n % 7}", "n": n, "at": at, **(values if n % 5 else dict.fromkeys(values))})
    return pa.Table.from_pylist(rows)


def _plain(scalar):
    """A value in the one form that every engine's types lead to."""
    if not scalar.is_valid:
        return None
    if pa.types.is_struct(scalar.type):
        return {name: _plain(scalar[name]) for name in scalar}
    if pa.types.is_list(scalar.type) or pa.types.is_large_list(scalar.type):
        return [_plain(item) for item in scalar.values]
    if pa.types.is_duration(scalar.type):
        return scalar.value
    value = scalar.as_py()
    if isinstance(value, bytes) and len(value) == 16:
        value = uuid.UUID(bytes=value)
    return str(value) if isinstance(value, uuid.UUID) else value


def plain(table):
    """The rows in order of `n`."""
    rows = [{name: _plain(table[name][i]) for name in table.column_names} for i in range(table.num_rows)]
    return sorted(rows, key=lambda row: row["n"])


def by_needle(lake, table="events", columns=None):
    return plain(pa.table(lake.scan(table, columns)))


def by_pyiceberg(location, properties=None, **scan):
    from pyiceberg.table import StaticTable

    return plain(StaticTable.from_metadata(location, properties or {}).scan(**scan).to_arrow())


def by_duckdb(location):
    """Needs the extension that `INSTALL iceberg` fetches from a server that tests do not reach."""
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        if not db.sql("FROM duckdb_extensions() WHERE extension_name = 'iceberg' AND installed").fetchall():
            pytest.skip("DuckDB's extension iceberg is not installed")
        db.load_extension("iceberg")
        return plain(db.execute("SELECT * FROM iceberg_scan($1)", [location]).to_arrow_table())
