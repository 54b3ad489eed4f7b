"""Lookups on MinIO through a proxy that adds delay, beside DuckDB and a libcurl replay of our requests."""

import collections
import contextlib
import multiprocessing
import os
import resource
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import duckdb
import pyarrow as pa

import figures
import inputs
import needle
import timing
from bench_lookup import duckdb_lookup, same_rows
from support.minio import ACCESS_KEY, SECRET_KEY, minio_server
from support.paths import BUILD_DIR, TOOLS_DIR
from support.proxy import Proxy

QUIET_SECONDS = 0.25
HTTPFS = TOOLS_DIR / "httpfs"


def count_waves(table, name, index, proxy, keys):
    """The proxy holds its replies until the requests stop, so that a slow sender makes no second wave."""

    def log_of(lookup, *args, **options):
        lookup(*args, **options)
        return proxy.take_log()

    proxy.quiet = QUIET_SECONDS
    one = [entry for key in keys[:10] for entry in log_of(index.lookup, key)]
    stray = sum(not entry.range for entry in one) + len(log_of(index.lookup, "no such user"))
    fifty = log_of(index.lookup_many, keys[:50], columns=["timestamp", "track_uri"])
    proxy.quiet = 0
    figures.single(table, f"`{name}`: waves of requests for one key", max(e.wave for e in one), at_most=1)
    figures.single(table, "Waves for 50 keys", max(entry.wave for entry in fifty), at_most=2)
    figures.single(table, "Requests other than a range GET, or for an absent key", stray, at_most=0)


@contextlib.contextmanager
def replayer(proxy):
    """A function that sends logged requests again, signatures and all, and returns their seconds."""
    program = BUILD_DIR / "tests/store/curl_replay"
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def replay(log):
            lines = ["\t".join([proxy.endpoint + entry.target, *entry.header_lines]) for entry in log]
            print(*lines, "", sep="\n", file=process.stdin, flush=True)
            elapsed, _, received = map(int, process.stdout.readline().split())
            if received != sum(entry.bytes for entry in log):
                raise SystemExit("the replay did not get the lookup's bytes")
            proxy.take_log()
            return elapsed / 1e9

        yield replay


def time_lookups(index, proxy, replay, judge, keys):
    """Returns our times, the replay's, and each lookup's requests."""
    ours, bare, logs = [], [], []
    for start in range(0, len(keys), timing.BATCH):
        batch, tables = keys[start : start + timing.BATCH], []
        for key in batch:
            started = time.perf_counter()
            tables.append(pa.table(index.lookup(key)))
            ours.append(time.perf_counter() - started)
            logs.append(proxy.take_log())
        bare += [replay(log) for log in logs[start:]]
        for key, table in zip(batch, tables, strict=True):
            if not same_rows(table, judge(key)):
                raise SystemExit(f"the rows of {key} differ from DuckDB's")
    return ours, bare, logs


def compare_with_replay(table, ours, bare):
    what = "A lookup, beside libcurl replaying its requests"
    figures.compare(table, what, ours, bare, figures.seconds, at_most=1.3)


def time_duckdb(extension, endpoint, uri, keys):
    """DuckDB keeps footers but, like us, no data."""
    db = inputs.connect(allow_unsigned_extensions=True)  # conda-forge cannot sign what it builds
    db.load_extension(str(extension))
    db.execute("SET parquet_metadata_cache = true; SET enable_http_metadata_cache = true")
    db.execute("SET enable_external_file_cache = false")
    db.execute(
        "CREATE SECRET (TYPE s3, KEY_ID ?, SECRET ?, ENDPOINT ?, URL_STYLE 'path', USE_SSL false)",
        [ACCESS_KEY, SECRET_KEY, endpoint.removeprefix("http://")],
    )

    def lookup(key):
        db.execute("FROM read_parquet(?) WHERE user_id = ?", [f"{uri}/*/*.parquet", key]).to_arrow_table()

    return statistics.median([timing.seconds(lookup, key) for key in keys][1:])


def time_duckdb_apart(*arguments):
    """In a process with the libraries that httpfs was built for. None if run.sh has not installed it."""
    found = list(HTTPFS.glob(f"duckdb/extensions/v{duckdb.__version__}/*/httpfs.*"))
    with (
        mock.patch.dict(os.environ, LD_LIBRARY_PATH=str(HTTPFS / "lib")),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        return pool.submit(time_duckdb, found[0], *arguments).result() if found else None


def share_of_a_file(log, sizes):
    """The largest part of any one file that a lookup read, in percent."""
    read = collections.Counter()
    for entry in log:
        read[entry.target] += entry.bytes
    return 100 * max(read.values()) / min(sizes)


def measure(name, minio, work, args):
    lake, keys = inputs.lake(args.inputs, name), inputs.keys(args.inputs, name, "uniform", args.keys)
    uri, root = minio.upload(lake, minio.bucket(), name), work / f"{name}-index"
    os.environ.update(minio.env())
    needle.build_index(uri, root, key_column="user_id")
    os.sync()
    with Proxy(minio.port, args.delay_ms / 1000) as proxy, replayer(proxy) as replay:
        os.environ.update(minio.env(proxy.endpoint))
        with needle.open(root, cache_mb=0) as index:
            count_waves(
                "remote", name, index, proxy, inputs.keys(args.inputs, name, "uniform", 50, skip=args.keys)
            )
            ours, bare, logs = time_lookups(index, proxy, replay, duckdb_lookup(lake), keys)
        theirs = time_duckdb_apart(proxy.endpoint, uri, keys[: args.duckdb_keys + 1])
    ours, bare = statistics.median(ours), statistics.median(bare)
    compare_with_replay("remote", ours, bare)
    if theirs:
        what = f"The same, beside DuckDB {duckdb.__version__} with {args.duckdb_keys} of the keys"
        figures.compare("remote", what, ours, theirs, figures.seconds, faster=True)
    sizes = [path.stat().st_size for path in inputs.files_of(lake)]
    share = statistics.median(share_of_a_file(log, sizes) for log in logs)
    what = "The most that it reads of one file, in percent"
    figures.single("remote", what, share, at_most=1 if name == "fat" else None)


def main():
    args = inputs.arguments(__doc__, ["daily", "fat"], keys=100, duckdb_keys=5, delay_ms=20)
    for name in args.only:
        inputs.keys(args.inputs, name, "uniform")
    if args.inputs_only:
        return
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as work, minio_server(work) as minio:
        for name in args.only:
            measure(name, minio, Path(work), args)


if __name__ == "__main__":
    main()
