"""Delta tables made of the files of `daily` and `many`: lookups with deleted rows, and one-file commits."""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

import deltalake
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import figures
import inputs
import needle
import timing
from support.delta import HandTable, protocol, removal, row_counts

KEY = "user_id"
ROUNDS, COMMITS = 3, 3


def index(data, root):
    """Seconds for the whole command."""
    words = ["index", "--data", data, "--index", root, "--key-column", KEY]
    return timing.seconds(subprocess.check_output, [timing.NEEDLE, *words])


def add(table, file, name):
    """The action that adds a link to a lake's file, with the value of its Hive folder."""
    link = table.folder / file.parent.name / name
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(file)
    return table.describe(link, dict([file.parent.name.split("=")]))


def adopt(folder, files):
    """A table of these files, with a checkpoint by deltalake, and the actions that added them."""
    partition = files[0].parent.name.split("=")[0]
    schema = pq.read_schema(files[0])
    in_micros = [
        f.with_type(pa.timestamp("us", "UTC")) if pa.types.is_timestamp(f.type) else f for f in schema
    ]
    schema = pa.schema([*in_micros, pa.field(partition, pa.string())])
    table = HandTable(
        folder, json.loads(deltalake.Schema.from_arrow(schema).to_json())["fields"], [partition]
    )
    actions = [add(table, file, file.name) for file in files]
    table.commit({"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, *actions)
    deltalake.DeltaTable(folder).create_checkpoint()
    return table, actions


def delete_a_hundredth(table, files, actions):
    rng = np.random.default_rng(1)
    counts = [pq.read_metadata(file).num_rows for file in files]
    deleted = [rng.choice(count, count // 100, replace=False).tolist() for count in counts]
    table.commit(protocol("deletionVectors"), *map(removal, actions), *map(table.masked, actions, deleted))


def beside_a_folder(masked, plain, keys):
    def same(ours, theirs):
        return row_counts(pa.table(ours)) <= row_counts(pa.table(theirs))

    times = map(statistics.median, timing.race([masked.lookup, plain.lookup], keys, same))
    what = "A lookup with 1% of the rows deleted, beside the same files as a folder"
    figures.compare("delta", what, *times, figures.seconds, at_most=1.2)


def beside_deltalake(dataset, masked, keys):
    def scan(key):
        return dataset.to_table(filter=pc.field(KEY) == key)

    def same(ours, theirs):
        return row_counts(pa.table(ours)) <= row_counts(theirs)

    times = map(statistics.median, timing.race([masked.lookup, scan], keys, same))
    what = f"The same, beside a filtered scan by deltalake {deltalake.__version__}, {len(keys)} keys"
    figures.compare("delta", what, *times, figures.seconds, at_least=100, faster=True)


def lookups(work, args):
    lake = inputs.lake(args.inputs, "daily")
    files = inputs.files_of(lake)
    table, actions = adopt(work / "daily", files)
    dataset = deltalake.DeltaTable(table.folder).to_pyarrow_dataset()
    delete_a_hundredth(table, files, actions)
    index(lake, work / "plain")
    index(table.folder, work / "masked")
    keys = inputs.keys(args.inputs, "daily", "uniform", args.keys)
    with needle.open(work / "plain", cache_mb=0) as plain, needle.open(work / "masked", cache_mb=0) as masked:
        beside_a_folder(masked, plain, keys)
        beside_deltalake(dataset, masked, keys[: args.scans])


def commits(work, args):
    lake = inputs.lake(args.inputs, "many")
    files, full, one = inputs.files_of(lake), [], []
    table, _ = adopt(work / "many", files)
    timing.warm(lake, table.log)
    for _ in range(ROUNDS):
        full.append(index(table.folder, work / "index"))
        for _ in range(COMMITS):
            table.commit(add(table, files[table.version], f"new-{table.version}.parquet"))
            os.sync()  # so that the index's own fsync does not wait for the writes of others
            one.append(index(table.folder, work / "index"))
        shutil.rmtree(work / "index")
    what = f"Indexing one file added to {len(files):,}, beside the full build"
    times = map(statistics.median, (one, full))
    figures.compare("delta", what, *times, figures.seconds, at_least=20, faster=True)


def main():
    parts = {part.__name__: part for part in (lookups, commits)}
    args = inputs.arguments(__doc__, parts, keys=2000, scans=10)
    inputs.keys(args.inputs, "daily", "uniform")
    inputs.lake(args.inputs, "many")
    if args.inputs_only:
        return
    with tempfile.TemporaryDirectory() as work:
        for name in args.only:
            parts[name](Path(work), args)


if __name__ == "__main__":
    main()
