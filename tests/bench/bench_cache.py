"""A cached key of `clicks` beside its first lookup: in memory, on disk, and with the lake on MinIO."""

import os
import statistics
import tempfile
from pathlib import Path

import pyarrow as pa

import figures
import inputs
import needle
import timing
from support.minio import minio_server
from support.proxy import Proxy


def same(first, again):
    return pa.table(first).equals(pa.table(again))


def measure(what, first, again, keys, at_least=None):
    times = timing.race([first, again], keys, same)
    uncached, cached = map(statistics.median, times)
    figures.compare("cache", what, cached, uncached, figures.seconds, at_least=at_least, faster=True)


def fill(index, keys):
    for key in keys:
        index.lookup(key)


def measure_local(root, keys, work):
    with needle.open(root, cache_mb=0) as plain:
        with needle.open(root) as index:
            fill(index, keys)
            measure(
                "A key that is cached in memory, beside its first lookup",
                plain.lookup,
                index.lookup,
                keys,
                100,
            )
            tables = [lambda key, opened=opened: pa.table(opened.lookup(key)) for opened in (plain, index)]
            measure("The same, each up to a pyarrow table", *tables, keys)
        with needle.open(root, cache_mb=0, store=needle.Store(cache_dir=work / "cache")) as index:
            index.lookup_many(keys)
            measure("A key that is cached on disk, beside its first lookup", plain.lookup, index.lookup, keys)


def measure_remote(lake, keys, work):
    with minio_server(work) as minio, Proxy(minio.port) as proxy:
        os.environ.update(minio.env())
        uri, root = minio.upload(lake, minio.bucket(), "clicks"), work / "remote-index"
        needle.build_index(uri, root, key_column="user_id")
        os.environ.update(minio.env(proxy.endpoint))
        with needle.open(root) as index:
            index.lookup_many(keys)
            proxy.take_log()
            seconds = statistics.median(timing.seconds(index.lookup, key) for key in keys)
            figures.single("cache", "A cached key of the lake on MinIO", seconds, figures.seconds)
            figures.single("cache", "Requests for all those lookups", len(proxy.take_log()), at_most=0)


def main():
    args = inputs.arguments(__doc__, keys=500)
    lake, keys = inputs.lake(args.inputs, "clicks"), inputs.keys(args.inputs, "clicks", "uniform", args.keys)
    if args.inputs_only:
        return
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        needle.build_index(lake, work / "index", key_column="user_id")
        timing.warm(lake, work / "index")
        measure_local(work / "index", keys, work)
        measure_remote(lake, keys, work)


if __name__ == "__main__":
    main()
