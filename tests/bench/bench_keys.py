"""The index of `clicks` by its unique `event_id`: its size, and its lookups beside those of whole keys."""

import statistics
import tempfile
from pathlib import Path

import figures
import inputs
import needle
import timing

SIX_COLUMNS = ["user_id", "timestamp", "event", "url", "product_id", "revenue"]


def show_lookups(what, indexes, keys, columns, target=None):
    lookups = [lambda key, index=index: index.lookup(key, columns) for index in indexes]
    times = timing.race(lookups, keys, lambda ours, theirs: ours.to_pylist() == theirs.to_pylist())
    medians = map(statistics.median, times)
    figures.compare("keys", f"{what}, beside whole keys", *medians, figures.seconds, at_most=target)


def main():
    args = inputs.arguments(__doc__, keys=400)
    clicks = inputs.lake(args.inputs, "clicks")
    if args.inputs_only:
        return
    timing.warm(clicks)
    with tempfile.TemporaryDirectory() as folder:
        roots = [Path(folder, "digests"), Path(folder, "whole")]
        reports = [
            needle.build_index(clicks, root, key_column="event_id", whole_keys=root.name == "whole")
            for root in roots
        ]
        each = [report["index_bytes"] / report["num_keys"] for report in reports]
        figures.single("keys", "Size for each key", each[0], figures.size, at_most=12)
        figures.single("keys", "The same with `--whole-keys`", each[1], figures.size)
        with needle.open(roots[0], cache_mb=0) as ours, needle.open(roots[1], cache_mb=0) as whole:
            keys = whole.sample(2 * args.keys, seed=1)
            show_lookups("A lookup of all columns", [ours, whole], keys[: args.keys], None, 1)
            show_lookups("A lookup of six columns", [ours, whole], keys[args.keys :], SIX_COLUMNS)
            show_lookups("A lookup of an absent key", [ours, whole], [key[::-1] for key in keys], None)


if __name__ == "__main__":
    main()
