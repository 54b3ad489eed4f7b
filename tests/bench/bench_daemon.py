"""The daemon's cost per request, its soundness under load, and how one handle scales over two threads."""

import ctypes
import json
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import figures
import inputs
import needle
import timing
from support.cli import Cli
from support.daemon import Daemon, Reply
from support.tokens import SECRET, token
from timing import BATCH

CONNECTIONS = 256


def in_process(work):
    """A function that looks keys up with their JSON, in C and without the GIL."""
    library = timing.compile_c("bench_daemon.c", work / "bench.so", "-shared", "-fPIC")
    function = ctypes.CDLL(library).bench_lookups
    function.restype = ctypes.c_size_t

    def lookups(index, keys):
        array = (ctypes.c_char_p * len(keys))(*map(str.encode, keys))
        assert function(ctypes.c_void_p(index._live().address), array, ctypes.c_size_t(len(keys)))

    return lookups


def cpu_clock(pid):
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return clock.value


def cpu_per_request(title, lookups, root, keys, cache_mb, jwt=False):
    """Alternates batches. The daemon's time is that of all its threads, with the access log on."""
    env = {"NEEDLED_JWT_SECRET": SECRET} if jwt else {}
    requests = {
        key: f"GET /v1/query?key={key} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token(key=key)}\r\n\r\n"
        if jwt
        else f"GET /v1/query?key={key} HTTP/1.1\r\nHost: localhost\r\n\r\n"
        for key in keys
    }
    with (
        Daemon("--index", root, "--cache-mb", cache_mb, env=env) as daemon,
        daemon.send() as connection,
        needle.open(root, cache_mb=cache_mb) as index,
    ):
        clock = cpu_clock(daemon.process.pid)
        for _ in ("warm up", "measure"):
            ours, start = 0, time.clock_gettime(clock)
            for at in range(0, len(keys), BATCH):
                before = time.thread_time()
                lookups(index, keys[at : at + BATCH])
                ours += time.thread_time() - before
                for key in keys[at : at + BATCH]:
                    connection.sendall(requests[key].encode())
                    assert Reply.read_from(connection).status == 200
            theirs = time.clock_gettime(clock) - start
    what = f"CPU for a request, beside the lookup and its JSON in process: {title}"
    figures.compare("daemon", what, theirs / len(keys), ours / len(keys), figures.seconds, at_most=2)


def two_threads(title, lookups, root, keys, cache_mb):
    with needle.open(root, cache_mb=cache_mb) as index, ThreadPoolExecutor(2) as pool:

        def look_up(*shares):
            list(pool.map(lambda share: lookups(index, share), shares))

        look_up(keys)
        two, one = timing.in_turn([lambda: look_up(keys, keys[::-1]), lambda: look_up(keys)], 7)
    what = f"Lookups by two threads on one handle, beside one: {title}"
    figures.compare("daemon", what, 2 * len(keys) / two, len(keys) / one, figures.rate, at_least=1.7)


def write_expectations(daemon, files, keys, path):
    """Each reply's text up to the end of its rows, once DuckDB has agreed with those rows."""
    columns = ["user_id", "track_uri", "duration_ms"]
    expected = (
        inputs.connect()
        .execute(
            f"SELECT {', '.join(columns)} FROM read_parquet(?, filename = true, file_row_number = true) "
            "WHERE user_id IN ? ORDER BY user_id, filename, file_row_number",
            [[str(file) for file in files], keys],
        )
        .fetchall()
    )
    replies = {key: daemon.query(key=key) for key in sorted(keys)}
    assert [tuple(row[c] for c in columns) for r in replies.values() for row in r.json()["rows"]] == expected
    marker = b'"covering_values"'
    path.write_bytes(
        b"".join(k.encode() + b"\t" + r.body.split(marker)[0] + marker + b"\n" for k, r in replies.items())
    )


def anonymous_mb(pid):
    """Resident memory without the mapped index, which is page cache."""
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def under_load(lake, root, keys, seconds):
    cli, files = Cli(), sorted(lake.rglob("*.parquet"))
    newcomer = (
        pq.ParquetFile(files[0]).read_row_group(0).slice(0, 1).set_column(0, "user_id", pa.array(["new"]))
    )
    # The cache is small, so that filling it does not look like growth.
    with (
        Daemon("--index", root, "--poll-secs", 0.1, "--cache-mb", 8) as daemon,
        ThreadPoolExecutor(1) as pool,
    ):
        write_expectations(daemon, files, keys, root.parent / "expected")
        options = f"--threads 1 --connections {CONNECTIONS} --duration {seconds}s --timeout 10s".split()
        script = ["--script", inputs.HERE / "bench_daemon.lua", daemon.url, "--", root.parent / "expected"]
        with subprocess.Popen(["wrk", *options, *script], stdout=subprocess.PIPE) as wrk:

            def write():
                rounds = 0
                while wrk.poll() is None:
                    pq.write_table(newcomer, files[0].with_name(f"new-{rounds}.parquet"))
                    cli("index", "--data", lake, "--index", root, "--key-column", "user_id", timeout=600)
                    cli("compact", "--index", root, timeout=600)
                    rounds += 1

            writer, memory = pool.submit(write), []
            while wrk.poll() is None:
                memory.append(anonymous_mb(daemon.process.pid))
                time.sleep(0.1)
            result = json.loads(wrk.stdout.read().splitlines()[-1])
        reloads = daemon.metric('needled_index_reloads_total{table="default"}')
        writer.result()
    size = len(memory) // 4
    second, last = (statistics.median(memory[at * size : (at + 1) * size]) for at in (1, 3))
    what = f"{CONNECTIONS} connections, {result['requests']:,} requests, {reloads:.0f} new registries"
    figures.single("daemon", f"Errors and wrong rows: {what}", result["errors"] + result["wrong"], at_most=0)
    figures.compare(
        "daemon", "Heap in the last quarter of that, beside the second", last, second, figures.mebibytes
    )


def main():
    args = inputs.arguments(__doc__, ["cpu", "threads", "load"], keys=2000, seconds=15)
    keys = inputs.keys(args.inputs, "daily", "uniform", args.keys)
    if args.inputs_only:
        return
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        lake, root = shutil.copytree(inputs.lake(args.inputs, "daily"), work / "lake"), work / "index"
        needle.build_index(lake, root, key_column="user_id")
        timing.warm(lake)
        lookups = in_process(work)
        if "cpu" in args.only:
            cpu_per_request("no cache", lookups, root, keys, 0)
            cpu_per_request("no cache, a JWT for each key", lookups, root, keys, 0, jwt=True)
            cpu_per_request("default cache", lookups, root, keys, 64)
        if "threads" in args.only:
            two_threads("no cache", lookups, root, keys, 0)
            two_threads("default cache", lookups, root, keys, 64)
        if "load" in args.only:
            under_load(lake, root, keys[:500], args.seconds)


if __name__ == "__main__":
    main()
