"""The requests of a lookup of included columns, in an index of `clicks` on MinIO."""

import os
import statistics
import tempfile
from pathlib import Path
from unittest import mock

import pyarrow as pa

import figures
import inputs
import needle
import timing
from bench_lookup import same_rows
from support.minio import minio_server
from support.proxy import Proxy

COLUMNS = inputs.INCLUDED_COLUMNS


def log_lookups(root, keys, work):
    """The requests of each lookup."""
    logs = []
    with minio_server(work) as minio, Proxy(minio.port) as proxy:
        uri = minio.upload(root, minio.bucket(), "index")
        with mock.patch.dict(os.environ, minio.env(proxy.endpoint)):
            remote = needle.open(uri, cache_mb=0, full_index=True, mirror_dir=work / "mirror")
            with remote, needle.open(root) as local:
                for key in keys:
                    proxy.take_log()
                    if not same_rows(*(pa.table(index.lookup(key, COLUMNS)) for index in (remote, local))):
                        raise SystemExit(f"the rows of {key} differ")
                    logs.append(proxy.take_log())
    return logs


def main():
    args = inputs.arguments(__doc__, keys=500)
    keys = inputs.keys(args.inputs, "clicks", "uniform", args.keys)
    if args.inputs_only:
        return
    with tempfile.TemporaryDirectory() as work:
        root = Path(work, "index")
        needle.build_index(inputs.lake(args.inputs, "clicks"), root, key_column="user_id", include=COLUMNS)
        logs = log_lookups(root, keys, Path(work))
    sizes = [sum(entry.bytes for entry in log) for log in logs]
    figures.single("include_store", "Requests for a lookup, p99", timing.p99([*map(len, logs)]), at_most=1)
    figures.single("include_store", "Their bytes, median", statistics.median(sizes), figures.size)
    figures.single("include_store", "Their bytes, p99", timing.p99(sizes), figures.size, at_most=64_000)


if __name__ == "__main__":
    main()
