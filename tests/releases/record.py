"""Records the build as a release, in a folder beside this file that is named after its version.

    python tests/releases/record.py

The folder holds what the build stores, the names that it offers, and questions about that data with the rows
that answer them. Those rows are worked out here, from the input, and never taken from the build.
"""

import contextlib
import json
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from support.buckets import FakeS3  # noqa: E402
from support.cli import Cli  # noqa: E402
from support.iceberg_by_hand import HandTable  # noqa: E402
from support.interface import interface  # noqa: E402
from support.paths import BUILD_DIR  # noqa: E402
from support.postgres import postgres_server, program  # noqa: E402

USERS = ["ann", "bob", "cy", "zoë"]
cli = Cli()


def events(day):
    return [
        {
            "org": n % 3,
            "user": USERS[n % 4],
            "timestamp": f"2024-01-0{day}T00:{n:02}:00.000Z",
            "url": f"/Page/{n % 5}",
            "ms": 100 * day + n,
        }
        for n in range(24)
    ]


def as_parquet(rows, path):
    table = pa.Table.from_pylist(rows).sort_by("user")
    table = table.set_column(2, "timestamp", table["timestamp"].cast(pa.timestamp("ms", "UTC")))
    path.parent.mkdir(exist_ok=True)
    pq.write_table(table, path)
    return path


def matching(rows, **wanted):
    return [row for row in rows if wanted.items() <= row.items()]


def totals(values):
    n, whole = len(values), sum(values)
    return {
        "n": n,
        "halves": whole / 2,
        "sum": whole,
        "min": min(values),
        "max": max(values),
        "avg": whole / n,
    }


def record_index(s3):
    """Two fragments, covering values, a dimension and a forgotten key."""
    index, rows = ["--index", f"{s3.uri}/index"], events(1) + events(2)
    settings = ["--key-column", "user", "--covering", "sum(ms)", "--dimension", "ms:sorted"]
    for day in (1, 2):
        s3.add(f"plain/{day}.parquet", as_parquet(events(day), Path("plain.parquet")).read_bytes())
        cli("index", *index, "--data", f"{s3.uri}/plain", *settings)
    cli("forget", *index, "--key", "bob")
    for user in USERS:
        yield ["query", user, *index], [] if user == "bob" else matching(rows, user=user)
    yield (
        ["query", *index, "--dimension", "ms", "--range-start", "122", "--range-end", "201"],
        [row for row in rows if 122 <= row["ms"] <= 201 and row["user"] != "bob"],
    )


def record_layouts(s3):
    source = as_parquet(events(1), Path("source/1.parquet"))
    for mode in ("zstd-frames", "interleaved"):
        index = ["--index", f"{s3.uri}/{mode}-index"]
        cli("prepare", "--data", source, "--out", f"{s3.uri}/{mode}", "--key-column", "user", "--mode", mode)
        cli("index", *index, "--data", f"{s3.uri}/{mode}", "--key-column", "user")
        yield ["query", "zoë", *index], matching(events(1), user="zoë")


def record_iceberg(s3):
    table, index = HandTable("iceberg", prefix=f"{s3.uri}/"), ["--index", f"{s3.uri}/iceberg-index"]
    table.metadata["location"] = f"{s3.uri}/iceberg"
    data = table.data("aab", [1, 2, 3])
    table.commit(data)
    table.commit(table.positions((data, [0])))
    cli("iceberg-index", *index, "--table", s3.add_folder("iceberg", "iceberg"), "--key-column", "k")
    yield ["query", "a", "--columns", "k,v", *index], [{"k": "a", "v": 2}]


def record_lake(location, *init):
    """Compacted and fresh parts, an erasure under way, altered and computed columns, and a view that lags."""

    def run(*command, **options):
        cli(*command, "--lake", location, **options)

    def ingest(rows):
        run("ingest", "events", "-", input="".join(json.dumps(row) + "\n" for row in rows))

    run("init", *init)
    columns = "org:int64,user:utf8,timestamp:timestamp_ms,url:utf8,ms:int32,spare:bool"
    keys = ["--packing-key", "org", "--lookup-key", "user", "--tenant-scoped"]
    run("table", "create", "events", "--columns", columns, *keys)
    ingest(events(1)[:12])
    run("table", "alter", "events", "--widen-column", "ms:int64")
    ingest(events(1)[12:])
    view = {
        "name": "totals",
        "source": "events",
        "filter": "ms % 7 > 0",
        "group_by": ["user"],
        "aggregates": [
            {"name": "n", "function": "count"},
            {"name": "halves", "function": "sum", "expression": "ms / 2"},
            *({"name": each, "function": each, "expression": "ms"} for each in ("sum", "min", "max", "avg")),
        ],
    }
    Path("view.json").write_text(json.dumps(view))
    run("table", "create", "--file", "view.json")
    run("materialize")
    run("compact", "--final")
    run("gc", "--grace", "0")
    computed = "plan:utf8 default 'free', page:utf8 materialized lower(url), twice:int64 alias ms * 2"
    run("table", "alter", "events", "--add-column", computed, "--drop-column", "spare")
    ingest(events(2))
    run("materialize")
    ingest(events(3))
    run("erase", "--table", "events", "--namespace", "1", "--key", "bob")
    run("namespace", "give", "2", "--table", "events", "--as", "visits", "--columns", "user,took=ms")
    run("cursor", "set", "export", "--seq", "2")

    rows = [
        {**row, "plan": "free", "page": row["url"].lower(), "twice": 2 * row["ms"]}
        for row in events(1) + events(2) + events(3)
        if (row["org"], row["user"]) != (1, "bob")
    ]
    for org, user in [(0, "ann"), (1, "bob"), (1, "zoë")]:
        yield (
            ["query", user, "--table", "events", "--namespace", str(org)],
            matching(rows, org=org, user=user),
        )
        kept = [row["ms"] for row in matching(rows, org=org, user=user) if row["ms"] % 7]
        yield (
            ["query", user, "--table", "totals", "--namespace", str(org)],
            [{"org": org, "user": user, **totals(kept)}] if kept else [],
        )
    yield ["sql", "--sql", "SELECT count(*) AS n FROM events WHERE org < 3"], [{"n": len(rows)}]
    yield (
        ["query", "cy", "--table", "visits", "--namespace", "2"],
        [{"user": "cy", "took": row["ms"]} for row in matching(rows, org=2, user="cy")],
    )


def dump(uri):
    """Without comments, and without the commands that only the newest psql knows."""
    text = subprocess.check_output([program("pg_dump"), "--no-owner", "--inserts", uri], text=True)
    return re.sub(r"^(--.*|\\.*)?\n", "", text, flags=re.MULTILINE)


def main():
    sys.path.insert(0, str(BUILD_DIR / "python"))
    import needle

    release = HERE / needle.__version__
    release.mkdir()  # a release is never recorded again
    with (
        tempfile.TemporaryDirectory() as work,
        contextlib.chdir(work),
        FakeS3() as s3,
        postgres_server() as postgres,
    ):
        os.environ.update(s3.env(), XDG_CACHE_HOME=work, AWS_EC2_METADATA_DISABLED="true")
        os.environ.update(NO_GCE_CHECK="true", NEEDLE_AZURE_MANAGED_IDENTITY="off")
        questions = {
            "index": [*record_index(s3), *record_layouts(s3), *record_iceberg(s3)],
            "sqlite": list(record_lake(release / "sqlite")),
            "postgres": list(record_lake(postgres.uri(), "--store", f"{s3.uri}/postgres")),
        }
        with contextlib.closing(sqlite3.connect(release / "sqlite" / "catalog.sqlite")) as catalog:
            catalog.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # the log is four times as large
        (release / "postgres.sql").write_text(dump(postgres.uri()))
        for key, stored in s3.objects.items():
            path = release / "bucket" / key
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(stored.data)
    lines = [json.dumps([kind, *each], ensure_ascii=False) for kind in questions for each in questions[kind]]
    (release / "questions.jsonl").write_text("\n".join(lines) + "\n")
    (release / "interface.txt").write_text("\n".join(interface()) + "\n")


if __name__ == "__main__":
    main()
