"""Publishing a commit of one part to a large table, beside a small one."""

import contextlib
import statistics
import tempfile
from pathlib import Path

import pyarrow as pa

import figures
import inputs
import needle
import timing

SMALL, DAY_MS, PARTS_IN_A_COMMIT = 100, 86_400_000, 100


def days(numbers):
    """Each row falls in its own partition, and so becomes a part."""
    times = pa.array([number * DAY_MS for number in numbers], pa.timestamp("ms", "UTC"))
    return pa.table({"user": [f"u{number}" for number in numbers], "timestamp": times})


@contextlib.contextmanager
def published(folder, parts):
    needle.init_lake(folder)
    with needle.open_lake(folder) as lake:
        lake.create_table("events", "user:utf8,timestamp:timestamp_ms", packing_key="user")
        for first in range(0, parts, PARTS_IN_A_COMMIT):
            lake.commit("events", days(range(first, min(first + PARTS_IN_A_COMMIT, parts))))
        assert lake.publish("events")["parts_added"] == parts
        yield lake


def publish_one(lake, folder, number):
    lake.commit("events", days([number]))
    return timing.command("publish", "events", "--lake", folder)[0]


def main():
    args = inputs.arguments(__doc__, parts=10_000, rounds=40)
    if args.inputs_only:
        return
    with tempfile.TemporaryDirectory() as work:
        large, small = Path(work, "large"), Path(work, "small")
        with published(large, args.parts) as first, published(small, SMALL) as second:
            rounds = [
                (publish_one(first, large, n), publish_one(second, small, n)) for n in range(args.rounds)
            ]
    means = map(statistics.mean, zip(*rounds, strict=True))
    what = f"Publishing a commit of one part to {args.parts:,} parts, beside {SMALL}"
    figures.compare("publish", what, *means, figures.seconds, at_most=2)


if __name__ == "__main__":
    main()
