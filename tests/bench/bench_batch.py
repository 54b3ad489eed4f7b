"""Many keys of `clicks` in one call, beside Polars: plain batches, and a point-in-time join."""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import figures
import inputs
import needle
import timing

# The keys in a call, the calls that are timed, and how many times faster than Polars they should be.
BATCHES = [(10, 9, 8), (100, 5, 1.5), (1000, 3, 1)]
JOIN_ROUNDS = 3


def timed(function, argument):
    started = time.perf_counter()
    result = function(argument)
    return time.perf_counter() - started, result


def same_rows(ours, theirs):
    return ours.sort("event_id").equals(theirs.select(ours.columns).sort("event_id"))


def same_matches(ours, theirs):
    """Of a key's rows with equal times, Needle takes the first and Polars the last."""
    found = pl.when(pl.col("event_id").is_not_null()).then("key")
    theirs = theirs.with_columns(user_id=found).select(ours.columns).sort("request")
    alike = ours["event_id"].eq_missing(theirs["event_id"])
    named = ["request", "user_id", "timestamp"]
    return ours.select(named).equals(theirs.select(named)) and ours.filter(alike).equals(theirs.filter(alike))


def race(what, ours, theirs, arguments, same, target):
    """Times both on each argument, taking turns to go first, and compares their rows."""
    times = {ours: [], theirs: []}
    for number, argument in enumerate(arguments):
        frames = {}
        for function in (ours, theirs)[:: -1 if number % 2 else 1]:
            seconds, frames[function] = timed(function, argument)
            times[function].append(seconds)
        if not same(pl.DataFrame(frames[ours]), frames[theirs]):
            raise SystemExit(f"{what}: the rows differ")
    medians = [statistics.median(times[function]) for function in (ours, theirs)]
    figures.compare("batch", what, *medians, figures.seconds, at_least=target, faster=True)


def measure_batches(index, scan, users, rng):
    def filtered(keys):
        return scan.filter(pl.col("user_id").is_in(keys)).collect()

    for size, rounds, target in BATCHES:
        batches = [users.gather(rng.choice(len(users), size, replace=False)).to_list() for _ in range(rounds)]
        what = f"{size:,} keys, beside a filtered scan by Polars {pl.__version__}"
        race(what, index.lookup_many, filtered, batches, same_rows, target)


def measure_join(index, scan, users, rng, count):
    def ours(requests):
        asked = {"order": "desc", "limit": 1, "position_column": "request", "keep_missing": True}
        return index.lookup_many(requests["key"], until=requests["until"], **asked)

    def theirs(requests):
        joined = (
            requests.lazy()
            .sort("until")
            .join_asof(
                scan,  # the files are in order of time already
                left_on="until",
                right_on="timestamp",
                by_left="key",
                by_right="user_id",
                coalesce=False,
                check_sortedness=False,
            )
        )
        return joined.collect()

    span = scan.select(first=pl.col("timestamp").min(), last=pl.col("timestamp").max()).collect()
    first, last = (span[name].dt.epoch("us").item() for name in ("first", "last"))
    rounds = [
        pl.DataFrame(
            {
                "request": np.arange(count),
                "key": users.gather(rng.integers(0, len(users), count)),
                "until": pl.Series(rng.integers(first, last, count)).cast(span["first"].dtype),
            }
        )
        for _ in range(JOIN_ROUNDS)
    ]
    what = f"{count:,} keys with a time each, beside its `join_asof`"
    race(what, ours, theirs, rounds, same_matches, 1)


def main():
    args = inputs.arguments(__doc__, ["batches", "join"], requests=100_000)
    lake = inputs.lake(args.inputs, "clicks")
    if args.inputs_only:
        return
    scan = pl.scan_parquet(inputs.files_of(lake), hive_partitioning=True, hive_schema={"day": pl.String})
    users = scan.select(pl.col("user_id").unique().sort()).collect().to_series()
    rng = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as work:
        root = Path(work) / "index"
        needle.build_index(lake, root, key_column="user_id")
        timing.warm(lake, root)
        with needle.open(root, cache_mb=0) as index:
            if "batches" in args.only:
                measure_batches(index, scan, users, rng)
            if "join" in args.only:
                measure_join(index, scan, users, rng, args.requests)


if __name__ == "__main__":
    main()
