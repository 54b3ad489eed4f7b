"""Lookups of `clicks` on MinIO: what the cost of a request buys, and the tail when some requests are slow."""

import os
import random
import statistics
import tempfile
from pathlib import Path

import figures
import inputs
import needle
import timing
from support.minio import minio_server
from support.proxy import Proxy

SLOW_SHARE, SLOW_SECONDS = 0.01, 0.5
WARMING_KEYS = 10


def measure_joining(root, keys):
    for what, cost_kb in [("no gap is read", 0), ("by default", None), ("at 1,024 KiB a request", 1024)]:
        with needle.open(root, cache_mb=0, store=needle.Store(request_cost_kb=cost_kb)) as index:
            totals = [index.lookup(key, report=True).report["totals"] for key in keys]
        requests = statistics.median(each["requests"] for each in totals)
        megabytes = statistics.median(each["bytes_ranged"] for each in totals) / 1e6
        figures.single("store-costs", f"Requests for the median key, {what}", requests)
        figures.single("store-costs", "Megabytes that they read", megabytes)


def measure_tail(what, root, minio, keys, delay, *, slow_share=SLOW_SHARE, hedging=True, at_most=None):
    rng = random.Random(1)
    with Proxy(minio.port, lambda: delay + SLOW_SECONDS * (rng.random() < slow_share)) as proxy:
        os.environ.update(minio.env(proxy.endpoint))
        with needle.open(root, cache_mb=0, store=needle.Store(hedging=hedging)) as index:
            times = [timing.seconds(index.lookup, key) for key in keys][WARMING_KEYS:]
    p99, median = statistics.quantiles(times, n=100, method="inclusive")[98], statistics.median(times)
    what = f"p99 beside the median, {what}"
    figures.compare("store-costs", what, p99, median, figures.seconds, at_most=at_most)


def keys_of_the_median_size(root, candidates, count):
    """Keys that lie in as many files as the median key, so that their lookups differ little by themselves."""
    with needle.open(root) as index:
        files = [len(index.explain(key)["files"]) for key in candidates]
    median = statistics.median_low(files)
    return [key for key, its_files in zip(candidates, files, strict=True) if its_files == median][:count]


def main():
    args = inputs.arguments(__doc__, ["clicks"], keys=400, delay_ms=20)
    lake, keys = inputs.lake(args.inputs, "clicks"), inputs.keys(args.inputs, "clicks", "uniform", args.keys)
    more_keys = inputs.keys(args.inputs, "clicks", "uniform", 5 * args.keys, skip=args.keys)
    if args.inputs_only:
        return
    with tempfile.TemporaryDirectory() as work, minio_server(work) as minio:
        uri, root = minio.upload(lake, minio.bucket(), "clicks"), Path(work) / "index"
        os.environ.update(minio.env())
        needle.build_index(uri, root, key_column="user_id")
        os.sync()
        measure_joining(root, keys[:100])
        setting = root, minio, keys, args.delay_ms / 1000
        measure_tail("with hedging", *setting, at_most=3)
        measure_tail("when no request is slow", *setting, slow_share=0)
        alike = keys_of_the_median_size(root, more_keys, args.keys)
        measure_tail("with hedging, for keys of the median size", root, minio, alike, args.delay_ms / 1000)
        measure_tail("without hedging", root, minio, keys[:80], args.delay_ms / 1000, hedging=False)


if __name__ == "__main__":
    main()
