"""For tests of upkeep: a table of events, and its rows as others read them."""

import datetime as dt
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

COLUMNS = "org:utf8,user:utf8,timestamp:timestamp_ms,n:int64,note:utf8"
MARKER = "zq-marker-7f3a"
# The last midnight. Another may pass during a run, so keep a row two days short of any period.
NOW = dt.datetime.now(dt.timezone.utc).replace(hour=0, minute=0, second=0, microsecond=0)


def create_events(lake, **spec):
    spec = {"packing_key": "org", "lookup_key": "user", "tenant_scoped": True, **spec}
    lake.create_table("events", COLUMNS, **spec)


def events(*rows):
    """From (org, user, days ago, n)."""
    org, user, days, n = zip(*rows, strict=True)
    times = [
        NOW - dt.timedelta(days=ago) + dt.timedelta(milliseconds=i) for ago, i in zip(days, n, strict=True)
    ]
    return pa.table(
        {"org": org, "user": user, "timestamp": pa.array(times, pa.timestamp("ms", "UTC")), "n": n}
    )


def parts(lake, table="events"):
    return lake.parts(table)["parts"]


def numbers(lake, table="events", **options):
    """The column `n`, as Needle reads it."""
    return sorted(pa.table(lake.scan(table, ["n"], **options))["n"].to_pylist())


def stored(paths, columns="n"):
    """Rows of the Parquet files themselves, by DuckDB, in the order in which they lie."""
    if not paths:
        return []
    sql = f"SELECT {columns} FROM read_parquet($1, union_by_name = true)"
    return duckdb.execute(sql, [[str(path) for path in paths]]).fetchall()


def stored_numbers(lake):
    return sorted(n for (n,) in stored([part["path"] for part in parts(lake)]))


def holders(*folders):
    """The files that hold the marker, in their raw bytes or, for Parquet, once decoded."""
    found = set()
    for path in (path for folder in folders for path in Path(folder).rglob("*") if path.is_file()):
        raw = MARKER.encode() in path.read_bytes()
        if raw or (path.suffix == ".parquet" and MARKER in str(pq.read_table(path).to_pylist())):
            found.add(path.name if path.name.startswith("catalog") else path.suffix)
    return found


def catalog_holds_marker(site):
    tables = "parts garbage intents erasures retention logical_tables commits changes cursors tables".split()
    tables += ["view_cursors", "view_losses"]
    dump = str([site.sql(f"SELECT * FROM needle_{table}") for table in tables])
    return MARKER in dump or MARKER.encode().hex() in dump


def destroyed(tmp_path, monkeypatch, env, store):
    """The receipt of an erasure that has run its course, in a new lake on the store."""
    import needle

    for name, value in env.items():
        monkeypatch.setenv(name, value)
    needle.init_lake(tmp_path / "lake", f"{store}/data")
    with needle.open_lake(tmp_path / "lake") as lake:
        create_events(lake)
        lake.commit("events", events(("a", "ann", 0, 1), ("a", "bob", 0, 2)))
        erasure = lake.erase("events", namespace="a", key="ann")
        lake.compact()
        lake.gc(grace=0)
        receipt = lake.receipt(erasure["id"])
    assert receipt["state"] == "destroyed"
    return receipt
