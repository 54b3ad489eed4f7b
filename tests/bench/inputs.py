"""The benchmarks' inputs, each written once into a folder that later runs reuse.

Indexes and prepared lakes are not kept there, so that every run measures the build at hand. The lake of
bench_sql.py, which measures only reading, is kept: delete it after a change to how parts are written.
"""

import argparse
import functools
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq

from support.paths import TOOLS_DIR
from timing import compile_c

HERE = Path(__file__).resolve().parent
# Lakes that are not simply a preset of make_lake.py.
VARIANTS = {
    "daily-zstd": ["daily", "--codec", "zstd"],
    "daily-300": ["daily", "--files", "300"],
    "many-100k": ["many", "--files", "100000"],
}
# The lakes of make_clicks.py, with its options.
CLICKS = {
    "clicks": [],
    "clicks-spark": ["--files", "4", "--writer", "spark"],
    "clicks-polars": ["--files", "4", "--writer", "polars"],
    "clicks-duckdb": ["--files", "4", "--writer", "duckdb"],
}
INCLUDED_COLUMNS = ["user_id", "timestamp", "event", "url", "product_id", "revenue"]  # of clicks
KEY_COLUMNS = {"lineitem": "l_partkey"}  # the other lakes have user_id
ROWS = "read_parquet($files, hive_partitioning = true, hive_types_autocast = false)"
KEPT_KEYS = 4000
EVENT_COLUMNS = {
    "tenant": ("int64", "BIGINT"),
    "user_id": ("utf8", "VARCHAR"),
    "timestamp": ("timestamp_ms", "TIMESTAMP"),
    "event": ("utf8", "VARCHAR"),
    "url": ("utf8", "VARCHAR"),
    "duration_ms": ("int32", "INTEGER"),
    "amount": ("float64", "DOUBLE"),
    "id": ("int64", "BIGINT"),
}
EVENTS = """
    SELECT (hash(i, 'u') % ({rows} // 20)) % 1000 AS tenant,
           printf('user_%08d', hash(i, 'u') % ({rows} // 20)) AS user_id,
           strftime(epoch_ms(1704067200000 + i * {days} * 86400000 // {rows}), '%Y-%m-%dT%H:%M:%S.%gZ')
               AS timestamp,
           ['view', 'click', 'play', 'purchase'][1 + (hash(i, 'e') % 4)::INT] AS event,
           'https://example.com/items/' || md5((hash(i, 'p') % 100000)::VARCHAR)[:16] AS url,
           hash(i, 'd') % 300000 AS duration_ms,
           hash(i, 'a') % 100000 / 100 AS amount,
           (hash(i, 'i') >> 1)::BIGINT AS id
    FROM range({rows}) t(i)
"""


def arguments(description, parts=(), /, **defaults):
    """A script's command line: the folder of inputs, some of `parts`, and a number for each default."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("inputs", type=lambda text: Path(text).resolve(), help="the folder of inputs")
    parser.add_argument("--inputs-only", action="store_true", help="write the missing inputs, and stop")
    if parts:
        parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    for name, value in defaults.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=value, help=f"default: {value}")
    return parser.parse_args()


def connect(**config):
    """DuckDB, which installs no extension and spills outside the source tree."""
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    spill = {"temp_directory": str(Path(tempfile.gettempdir(), "needle-bench-duckdb"))}
    db = duckdb.connect(config.pop("database", ":memory:"), config=offline | spill | config)
    db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return db


def cached(path, write):
    """Returns `path`. If it is missing, `write` makes a file or folder at another path, which is renamed."""
    if not path.exists():
        print(f"Writing {path}", flush=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
            write(Path(folder, path.name))
            shutil.move(Path(folder, path.name), path)
    return path


def _write_lake(name, out):
    if name == "lineitem":
        command = [Path(sys.executable).with_name("tpchgen-cli"), "parquet", "--scale-factor", "2"]
        command += ["--tables", "lineitem", "--output-dir", out / "lineitem"]
    elif name in CLICKS:
        command = [sys.executable, HERE / "make_clicks.py", out, *CLICKS[name]]
    else:
        preset, *options = VARIANTS.get(name, [name])
        command = [sys.executable, HERE / "make_lake.py", preset, out, *options]
    # tests/services/spark.sh installs PySpark there.
    subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": str(TOOLS_DIR / "pyspark")})


def lake(folder, name):
    return cached(folder / name, functools.partial(_write_lake, name))


def key_column(name):
    return KEY_COLUMNS.get(name, "user_id")


def files_of(lake):
    return sorted(lake.glob("*/*.parquet"))


def _draw(source, column, how, out):
    row = "l_orderkey" if column == "l_partkey" else "timestamp"  # tells a key's rows apart
    choices = {
        "uniform": f"FROM (SELECT DISTINCT {column} FROM {ROWS}) ORDER BY hash({column}, 1)",
        "by row": f"FROM {ROWS} ORDER BY hash({column}, {row}, 1)",
        "heaviest": f"FROM {ROWS} GROUP BY {column} ORDER BY count(*) DESC, {column}",
    }
    sql = f"SELECT {column}::VARCHAR {choices[how]} LIMIT {3 * KEPT_KEYS}"
    drawn = connect().execute(sql, {"files": f"{source}/*/*.parquet"}).fetchall()
    out.write_text("\n".join(list(dict.fromkeys(key for (key,) in drawn))[:KEPT_KEYS]))


def keys(folder, name, how, count=KEPT_KEYS, skip=0):
    """Different keys of a lake, drawn "uniform" from the distinct ones, "by row", or the "heaviest"."""
    path = folder / "keys" / f"{name}-{how.replace(' ', '-')}.txt"
    draw = functools.partial(_draw, lake(folder, name), key_column(name), how)
    drawn = cached(path, draw).read_text().split()
    drawn = drawn[skip : skip + count]
    random.Random(1).shuffle(drawn)
    return drawn


def events(folder, rows, days):
    """A file of JSON Lines."""
    sql = f"COPY ({EVENTS.format(rows=rows, days=days)}) TO $out (FORMAT json)"
    return cached(
        folder / f"events-{rows}-{days}.jsonl", lambda out: connect().execute(sql, {"out": str(out)})
    )


def daily_by_key(folder):
    """All of `daily` as one file sorted by key, from which the peers' own copies are loaded."""

    def write(out):
        numbered = ROWS.replace(")", ", file_row_number = true)")
        sql = f"SELECT * EXCLUDE (file_row_number) FROM {numbered} ORDER BY user_id, day, file_row_number"
        rows = connect().sql(sql, params={"files": f"{lake(folder, 'daily')}/*/*.parquet"}).to_arrow_table()
        pq.write_table(
            rows.set_column(1, "timestamp", rows["timestamp"].cast(pa.timestamp("ms", "UTC"))), out
        )

    return cached(folder / "daily-by-key.parquet", write)


def clicks_in_lance(folder):
    """Lance's copy of `clicks`, in the lake's own order, with a B-tree on the key."""
    import lance  # only the peers' environment has it

    def write(out):
        days = pyarrow.dataset.partitioning(pa.schema({"day": pa.string()}), flavor="hive")
        rows = pyarrow.dataset.dataset(lake(folder, "clicks"), partitioning=days)
        lance.write_dataset(rows, out).create_scalar_index("user_id", "BTREE")

    return cached(folder / f"clicks-lance-{lance.__version__}", write)


def rocksdb(folder, work):
    """bench_rocksdb.c, built in `work`, and its copy of `daily`."""
    program = compile_c("bench_rocksdb.c", work / "bench_rocksdb", "-lrocksdb")
    return program, cached(
        folder / "daily-rocksdb",
        lambda out: subprocess.run([program, "load", out, daily_by_key(folder)], check=True),
    )
