"""The files on which the steps of steps.c run."""

import json
import random
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.iceberg_by_hand import arrow, column, partition_field
from support.iceberg_writable import WritableTable

SPEC = ["--key-column", "k", "--covering", "sum(n)", "--dimension", "n:sorted"]


def rows(first, count=8):
    return [
        {"tenant": n % 2, "k": "abc"[n % 3], "n": n, "tags": [f"t{n}"] * (n % 3)}
        for n in range(first, first + count)
    ]


def write_index(cli, folder):
    """Two fragments and a forgotten key, and a file that is not yet indexed."""
    for n, codec in enumerate(["snappy", "zstd", "gzip"]):
        (folder / f"data/day={n % 2}").mkdir(parents=True, exist_ok=True)
        path = folder / f"data/day={n % 2}/{n}.parquet"
        pq.write_table(pa.Table.from_pylist(rows(n * 10)), path, compression=codec)
        if n < 2:
            cli("index", "--data", "data", "--index", "index", *SPEC, cwd=folder)
    cli("forget", "--index", "index", "--key", "c", cwd=folder)


def lines(first):
    return "".join(json.dumps(row) + "\n" for row in rows(first))


def start_lake(cli, folder):
    """Gives a function that runs a command on it."""

    def run(*args, **options):
        cli(*args, "--lake", "lake", cwd=folder, **options)

    run("init")
    columns = "tenant:int64,k:utf8 default upper(n::utf8),n:int64,tags:list<utf8>"
    keys = ["--packing-key", "tenant", "--lookup-key", "k", "--tenant-scoped"]
    run("table", "create", "t", "--columns", columns, *keys)
    run("ingest", "t", input=lines(0))
    (folder / "rows.jsonl").write_text(lines(30))
    (folder / "rows.csv").write_text('tenant,k,n,tags\n1,a, 12,"[""x""]"\n')
    return run


def write_lake(cli, folder):
    """A compacted run and its garbage, a newer run, and an erasure that still masks rows of both."""
    run = start_lake(cli, folder)
    run("ingest", "t", input=lines(10))
    run("compact", "--final")
    computed = (
        "j:json alias concat('[\"\\n\",', n, ']'),m:utf8 materialized json_extract_string(j, 0) || lower(k)"
    )
    run("table", "alter", "t", "--add-column", computed)
    run("ingest", "t", input=lines(20))
    run("erase", "--table", "t", "--namespace", "1", "--key", "c")


def write_damaged(cli, folder):
    """That lake, in which one part has lost its sidecar, and the other a page."""
    write_lake(cli, folder)
    first, second = (
        Path(part["path"]) for part in cli.json("parts", "t", "--lake", folder / "lake")["parts"]
    )
    first.with_suffix(".needle").unlink()
    data = bytearray(second.read_bytes())
    chunk = pq.read_metadata(second).row_group(0).column(2)
    data[(chunk.dictionary_page_offset or chunk.data_page_offset) + chunk.total_compressed_size - 2] ^= 1
    second.write_bytes(data)


def write_derived(cli, folder):
    """Computed columns that the first part lacks, and a view that is one commit behind."""
    run = start_lake(cli, folder)
    columns = [
        {"name": "note", "type": "utf8", "default": "upper(k)"},
        {"name": "twice", "type": "int64", "materialized": "n * 2"},
        {"name": "label", "type": "utf8", "alias": "concat(k, CAST(twice AS VARCHAR))"},
    ]
    run("table", "alter", "t", "--file", "-", input=json.dumps({"add_columns": columns}))
    total = {"name": "total", "function": "sum", "expression": "twice"}
    view = {"name": "totals", "source": "t", "group_by": ["k"], "aggregates": [total]}
    run("table", "create", "--file", "-", input=json.dumps(view))
    run("materialize")
    run("ingest", "t", input=lines(10))


def write_spill(cli, folder):
    """An index of two fragments, a lake, and rows for it, each more than a job with scant memory can hold."""
    start_lake(cli, folder)
    for n in range(3):
        many = rows(1000 * (n + 1), 400)
        table = pa.Table.from_pylist(random.Random(n).sample(many, len(many)))
        path = folder / (f"data/day={n}/rows.parquet" if n < 2 else "rows.parquet")
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table, path)
        cli("index", "--data", "data", "--index", "index", *SPEC, cwd=folder)


def write_iceberg(cli, folder):
    """A partitioned table with deletes, and its index."""
    columns = [column(1, "k", "string"), column(2, "n", "long"), column(3, "g", "string")]
    table = WritableTable(folder / "table", columns, spec=[partition_field(1000, 3, "identity")], version=3)
    files = [table.data("cab", range(n, n + 3), partition=["x"]) for n in (0, 3)]
    table.commit(*files)
    table.commit(*table.vectors((files[0], [0])), table.equality(arrow(n=(2, [5])), [2], partition=["x"]))
    cli("index", "--data", "table", "--index", "index", *SPEC, cwd=folder)


@pytest.fixture(scope="session")
def folders(cli):
    """In memory if possible, since each try syncs its files."""
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as root:
        writers = {
            "index": write_index,
            "lake": write_lake,
            "derived": write_derived,
            "spill": write_spill,
            "damaged": write_damaged,
            "iceberg": write_iceberg,
        }
        for name, write in writers.items():
            Path(root, name).mkdir()
            pq.write_table(pa.Table.from_pylist(rows(40)), Path(root, name, "rows.parquet"))
            write(cli, Path(root, name))
        yield {name: Path(root, name) for name in writers}
