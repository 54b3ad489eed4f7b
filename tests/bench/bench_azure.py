"""Lookups on Azurite through a proxy that adds delay, beside a libcurl replay of our requests."""

import os
import statistics
import tempfile
from pathlib import Path

import inputs
import needle
from bench_lookup import duckdb_lookup
from bench_remote import compare_with_replay, count_waves, replayer, time_lookups
from support.azurite import azurite_server
from support.proxy import Proxy


def measure(name, azurite, work, args):
    lake, keys = inputs.lake(args.inputs, name), inputs.keys(args.inputs, name, "uniform", args.keys)
    uri, root = azurite.upload(lake, azurite.bucket(), name), work / f"{name}-index"
    os.environ.update(azurite.env())
    needle.build_index(uri, root, key_column="user_id")
    os.sync()
    with Proxy(azurite.port, args.delay_ms / 1000) as proxy, replayer(proxy) as replay:
        os.environ.update(azurite.env(proxy.endpoint))
        with needle.open(root, cache_mb=0) as index:
            count_waves(
                "azure", name, index, proxy, inputs.keys(args.inputs, name, "uniform", 50, skip=args.keys)
            )
            ours, bare, _ = time_lookups(index, proxy, replay, duckdb_lookup(lake), keys)
    compare_with_replay("azure", statistics.median(ours), statistics.median(bare))


def main():
    args = inputs.arguments(__doc__, ["daily"], keys=100, delay_ms=20)
    for name in args.only:
        inputs.keys(args.inputs, name, "uniform")
    if args.inputs_only:
        return
    with tempfile.TemporaryDirectory() as work, azurite_server(work) as azurite:
        for name in args.only:
            measure(name, azurite, Path(work), args)


if __name__ == "__main__":
    main()
