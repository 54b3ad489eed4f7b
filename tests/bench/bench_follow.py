"""A followed Delta table: the delay of a commit, the cost of a poll, and lookups after many commits."""

import os
import random
import statistics
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import figures
import inputs
import needle
import timing
from support.buckets import FakeS3
from support.daemon import Daemon
from support.delta import HandTable, removal

ROWS, ROWS_A_KEY, INTERVAL = 1000, 10, 0.5


def rows_of(commit):
    numbers = np.arange(commit * ROWS, (commit + 1) * ROWS)
    return pa.table({"k": (numbers // ROWS_A_KEY).astype(str), "v": numbers})


def append(table, commit):
    action = table.write(rows_of(commit))
    table.commit(action)
    return action


def indexer(work, table):
    config = work / f"{table.folder.name}.toml"
    config.write_text(
        f'[indexes.t]\npath = "{table.folder}-index"\ndata = "{table.folder}"\nkey_column = "k"\n'
    )
    return Daemon("--config", config, "--follow-secs", INTERVAL, "--cache-mb", 0, "--access-log=false")


def delay(work, args):
    table, delays, rng = HandTable(work / "delay"), [], random.Random(1)
    append(table, 0)
    with indexer(work, table) as daemon:
        for commit in range(1, args.delays + 1):
            time.sleep(rng.uniform(0, INTERVAL))
            append(table, commit)
            started = time.perf_counter()
            while not daemon.query(key=commit * ROWS // ROWS_A_KEY).json()["rows"]:
                time.sleep(0.005)
            delays.append(time.perf_counter() - started)
    what = f"From a commit to its rows over HTTP, polling every {INTERVAL} s: the longest of {len(delays)}"
    figures.single("follow", what, max(delays), figures.seconds, at_most=INTERVAL + 1)


def polls(work, _):
    table = HandTable(work / "polls")
    append(table, 0)
    with FakeS3() as server:
        for file in table.folder.rglob("*.*"):
            server.add(f"t/{file.relative_to(table.folder)}", file.read_bytes())
        os.environ.update({name: value for name, value in server.env().items() if value is not None})
        with needle.Follower(f"{server.uri}/t", f"{server.uri}/index", key_column="k") as follower:
            follower.poll()
            server.log.clear()
            for _ in range(100):
                follower.poll()
        what = "Requests for a poll of an unchanged table on S3, with its index there too"
        figures.single("follow", what, len(server.log) / 100, at_most=2)


def commits(work, args):
    table, most = HandTable(work / "commits"), 0
    with needle.Follower(table.folder, work / "followed", key_column="k") as follower:
        for commit in range(args.commits):
            append(table, commit)
            most = max(most, follower.poll()["num_fragments"])
    needle.build_index(table.folder, work / "fresh", key_column="k")
    keys = [str(key) for key in random.Random(1).sample(range(args.commits * ROWS // ROWS_A_KEY), args.keys)]
    with (
        needle.open(work / "followed", cache_mb=0) as followed,
        needle.open(work / "fresh", cache_mb=0) as fresh,
    ):
        times = timing.race([followed.lookup, fresh.lookup], keys, lambda a, b: pa.table(a) == pa.table(b))
        what = f"A lookup after {args.commits:,} commits, in {followed.stats()['num_fragments']} fragments"
    what += ", beside a fresh index"
    figures.compare("follow", what, *map(statistics.median, times), figures.seconds, at_most=1.5)
    figures.single("follow", "The most fragments at any time", most)


def optimize(work, args):
    table, done, outcomes = HandTable(work / "optimize"), threading.Event(), []
    actions = [append(table, 0)]

    def load(daemon):
        while not done.is_set():
            reply = daemon.query(key=7)
            outcomes.append(reply.status == 200 and len(reply.json()["rows"]) == ROWS_A_KEY)

    with indexer(work, table) as daemon:
        clients = [threading.Thread(target=load, args=(daemon,)) for _ in range(4)]
        for client in clients:
            client.start()
        for commit in range(1, args.optimizes + 1):
            actions.append(append(table, commit))
            files = [table.folder / action["add"]["path"] for action in actions]
            merged = table.write(pa.concat_tables(map(pq.read_table, files)))
            table.commit(*map(removal, actions), merged)
            actions = [merged]
            for file in files:
                file.unlink()
            time.sleep(0.3)
        done.set()
        for client in clients:
            client.join()
    what = f"Failed or wrong lookups, of {len(outcomes):,}, during {args.optimizes} OPTIMIZE and VACUUM runs"
    figures.single("follow", what, outcomes.count(False), at_most=0)


def main():
    parts = {part.__name__: part for part in (delay, polls, commits, optimize)}
    args = inputs.arguments(__doc__, parts, delays=20, commits=1000, keys=5000, optimizes=20)
    if args.inputs_only:
        return
    with tempfile.TemporaryDirectory() as work:
        os.environ["XDG_CACHE_HOME"] = work
        for name in args.only:
            parts[name](Path(work), args)


if __name__ == "__main__":
    main()
