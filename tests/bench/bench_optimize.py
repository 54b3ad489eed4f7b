"""iceberg-optimize and iceberg-erase on `clicks` as an Iceberg table, beside Spark on the same cores."""

import functools
import os
import statistics
import tempfile
from pathlib import Path

import duckdb
import pyarrow as pa

import figures
import inputs
import needle
import timing
from bench_lookup import duckdb_lookup
from support.iceberg_java import HOME, java_table
from support.minio import minio_server
from support.spark import spark_session

KEY = "user_id"
PARTS = ["erase", "optimize"]
ERASED_KEYS = 3

compare = functools.partial(figures.compare, "optimize")


def start_spark(work):
    """With the JVM's usual compilers and collector, unlike the sessions of the tests."""
    cores = len(os.sched_getaffinity(0))
    conf = {
        "spark.driver.memory": "4g",
        "spark.driver.extraJavaOptions": "-Duser.timezone=UTC",
        "spark.sql.shuffle.partitions": str(4 * cores),
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.disk": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.disk.type": "hadoop",
        "spark.sql.catalog.disk.warehouse": f"file://{work}/disk",
        "spark.sql.catalog.disk.cache-enabled": "false",
    }
    return spark_session(
        work, master=f"local[{cores}]", jars=sorted((HOME / "spark").glob("*.jar")), conf=conf
    )


def adopt(spark, work, lake, name):
    """Makes a table of the lake's files, which stay where they are. Returns its folder."""
    spark.read.parquet(str(lake)).selectExpr("* EXCEPT (day)", "string(day) AS day").createOrReplaceTempView(
        "lake"
    )
    spark.sql(f"CREATE TABLE disk.db.{name} USING iceberg PARTITIONED BY (day) AS SELECT * FROM lake LIMIT 0")
    spark.sql(f"CALL disk.system.add_files(table => 'db.{name}', source_table => '`parquet`.`{lake}`')")
    return work / "disk" / "db" / name


def summary(spark, name):
    return java_table(spark, f"disk.db.{name}").currentSnapshot().summary()


def check_same_counts(spark, ours, theirs):
    if summary(spark, ours)["total-records"] != summary(spark, theirs)["total-records"]:
        raise SystemExit(f"the tables {ours} and {theirs} differ")


def median_keys(root, keys):
    with needle.open(root) as index:
        totals = {key: index.lookup(key, [KEY], report=True).report["totals"] for key in keys}
    middle = statistics.median_low(total["files_touched"] for total in totals.values())
    return [key for key, total in totals.items() if total["files_touched"] == middle], middle


def measure_erase(spark, work, lake, keys):
    folder, root = adopt(spark, work, lake, "erased"), work / "erased-index"
    adopt(spark, work, lake, "deleted")
    needle.index_iceberg(folder, root, key_column=KEY)
    chosen, files = median_keys(root, keys)
    rounds = []
    for key in chosen[: 1 + ERASED_KEYS]:
        os.sync()
        ours, _ = timing.command(
            "iceberg-erase", "--table", folder, "--key-column", KEY, "--key", key, "--index", root
        )
        theirs = timing.seconds(spark.sql, f"DELETE FROM disk.db.deleted WHERE {KEY} = '{key}'")
        rounds.append([ours, theirs, int(summary(spark, "erased")["deleted-data-files"])])
        check_same_counts(spark, "erased", "deleted")
    ours, theirs, rewritten = timing.medians(rounds[1:])  # the first warms the JVM
    what = f"Erasing the median key, beside `DELETE` in Spark {spark.version}"
    compare(what, ours, theirs, figures.seconds, at_least=5, faster=True)
    compare(
        "The files that it rewrites, beside those that hold the key",
        rewritten,
        files,
        figures.number,
        at_most=1,
    )


def measure_optimize(spark, work, lake):
    folder = adopt(spark, work, lake, "optimized")
    adopt(spark, work, lake, "sorted")
    os.sync()
    ours, memory = timing.command("iceberg-optimize", "--table", folder, "--key-column", KEY)
    order = f"{KEY} ASC NULLS LAST, timestamp ASC NULLS LAST"
    theirs = timing.seconds(
        spark.sql,
        f"CALL disk.system.rewrite_data_files(table => 'db.sorted', strategy => 'sort', "
        f"sort_order => '{order}', options => map('rewrite-all', 'true'))",
    )
    check_same_counts(spark, "optimized", "sorted")
    what = f"Optimizing, beside `rewrite_data_files` in Spark {spark.version}"
    compare(what, ours, theirs, figures.seconds, at_least=2, faster=True)
    figures.single("optimize", "Its peak memory", memory, figures.mebibytes, at_most=1024)
    return folder


def measure_lookups(folder, work, lake, keys):
    def same(ours, theirs):
        order = [("timestamp", "ascending"), ("event_id", "ascending")]
        return ours.num_rows > 0 and ours.sort_by(order).equals(theirs.cast(ours.schema).sort_by(order))

    needle.index_iceberg(folder, work / "index", key_column=KEY)
    timing.warm(folder, lake)
    with needle.open(work / "index", cache_mb=0) as index:
        lookups = [lambda key: pa.table(index.lookup(key)), duckdb_lookup(lake)]
        timing.race(lookups, keys[:1], same)
        times = map(statistics.median, timing.race(lookups, keys[1:], same))
    what = f"A lookup of all columns afterwards, beside DuckDB {duckdb.__version__} on the original files"
    compare(what, *times, figures.seconds, at_least=300, faster=True)


def measure_requests(folder, work, keys):
    """The new files are copied to MinIO, and indexed there."""
    with minio_server(work) as minio:
        os.environ.update(minio.env(), XDG_CACHE_HOME=str(work))
        needle.build_index(
            minio.upload(folder / "data", minio.bucket(), "data"), work / "remote", key_column=KEY
        )
        with needle.open(work / "remote", cache_mb=0) as index:
            totals = [index.lookup(key, report=True).report["totals"] for key in keys]
    counts = (statistics.median(total[name] for total in totals) for name in ("requests", "files_touched"))
    compare("Its GETs on a store, beside its files", *counts, figures.number, at_most=1)


def main():
    args = inputs.arguments(__doc__, PARTS, keys=42)
    lake, keys = inputs.lake(args.inputs, "clicks"), inputs.keys(args.inputs, "clicks", "uniform", args.keys)
    if args.inputs_only:
        return
    timing.warm(lake)
    with tempfile.TemporaryDirectory() as name:
        work, folder = Path(name), None
        with start_spark(work) as spark:
            if "erase" in args.only:
                measure_erase(spark, work, lake, keys)
            if "optimize" in args.only:
                folder = measure_optimize(spark, work, lake)
        if folder:
            measure_lookups(folder, work, lake, keys)
            measure_requests(folder, work, keys)


if __name__ == "__main__":
    main()
