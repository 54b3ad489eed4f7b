"""`clicks` in the mode `row-groups`, and how well `needle advise` forecasts it, on MinIO."""

import functools
import os
import statistics
import tempfile
from pathlib import Path

import duckdb

import figures
import inputs
import needle
import timing
from support.advice import follow
from support.minio import minio_server

SIX_COLUMNS = ["user_id", "timestamp", "event", "url", "product_id", "revenue"]
PARTS = ["layout", "advise"]

compare = functools.partial(figures.compare, "row-groups")


def measure_scan(prepared, lake):
    db, sql = inputs.connect(), "SELECT bit_xor(hash(COLUMNS(*))), count(*) FROM read_parquet(?)"
    scans = [lambda f=f: db.execute(sql, [f"{f}/*/*.parquet"]).fetchall() for f in (prepared, lake)]
    os.sync()
    if scans[0]() != scans[1]():
        raise SystemExit("DuckDB finds other rows in the prepared lake")
    what = f"A full scan by DuckDB {duckdb.__version__}, beside one of `clicks`"
    compare(what, *timing.in_turn(scans, 3), figures.seconds, at_most=1.2)


def measure_requests(root, keys):
    with needle.open(root, cache_mb=0) as index:
        for what, columns in [("all columns", None), ("six columns", SIX_COLUMNS)]:
            totals = [index.lookup(key, columns, report=True).report["totals"] for key in keys]
            requests, files, read = (
                statistics.median(total[name] for total in totals)
                for name in ("requests", "files_touched", "bytes_ranged")
            )
            compare(
                f"GETs for the median key, {what}, beside its files",
                requests,
                files,
                figures.number,
                at_most=1,
            )
            figures.single("row-groups", "The bytes that they read", read, figures.size)


def measure_layout(lake, keys, work, minio):
    needle.prepare(lake, work / "prepared", key_column="user_id", mode="row-groups")
    sizes = timing.size_of(work / "prepared"), timing.size_of(lake)
    compare("Size, beside `clicks`", *sizes, figures.size, at_most=1.2)
    measure_scan(work / "prepared", lake)
    uri = minio.upload(work / "prepared", minio.bucket(), "prepared")
    index_bytes = needle.build_index(uri, work / "index", key_column="user_id")["index_bytes"]
    figures.single("row-groups", "The size of its index", index_bytes, figures.size)
    measure_requests(work / "index", keys)

    day = inputs.files_of(lake)[0]
    interleaved = needle.prepare(day, work / "interleaved", key_column="user_id", mode="interleaved")
    compare(
        "One day in the mode `interleaved`, beside its input",
        interleaved["bytes"],
        day.stat().st_size,
        figures.size,
    )


def measure_advice(lake, minio):
    bucket = minio.bucket()
    root = f"s3://{bucket}/index"
    needle.build_index(minio.upload(lake, bucket, "clicks"), root, key_column="user_id")
    for name, forecast, measured in follow(Path(timing.NEEDLE), root, ["--columns", ",".join(SIX_COLUMNS)]):
        for figure, show in [("requests", figures.number), ("bytes", figures.size)]:
            error = abs(forecast[figure] / measured[figure] - 1) * 100
            error, target = figures.judged(error, lambda percent: f"{percent:.0f}%", at_most=20)
            cells = {
                "": f"`{name}`, {figure}",
                "Forecast": show(forecast[figure]),
                "Measured": show(measured[figure]),
            }
            figures.row("advise", cells | {"Error": error, "Target": target})


def main():
    args = inputs.arguments(__doc__, PARTS, keys=201)
    lake, keys = inputs.lake(args.inputs, "clicks"), inputs.keys(args.inputs, "clicks", "uniform", args.keys)
    if args.inputs_only:
        return
    with tempfile.TemporaryDirectory() as work, minio_server(work) as minio:
        os.environ.update(minio.env(), XDG_CACHE_HOME=work)
        if "layout" in args.only:
            measure_layout(lake, keys, Path(work), minio)
        if "advise" in args.only:
            measure_advice(lake, minio)


if __name__ == "__main__":
    main()
