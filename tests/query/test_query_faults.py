"""Any allocation of a lookup may fail: see starve.c."""

import decimal
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq

from support.indexed import IndexedLake
from support.paths import BUILD_DIR


def test_every_allocation_of_a_lookup_may_fail(cli, tmp_path):
    rows = range(300)
    table = pa.table(
        {
            "k": ["a" if n % 3 else "b" if n == 150 else "c" for n in rows],
            "timestamp": [n % 50 if n % 11 else None for n in rows],
            "text": [f"{n:0240}" if n % 5 else None for n in rows],
            "nested": [[{"on": n % 2 == 0, "price": decimal.Decimal(n)}] * (n % 3) for n in rows],
            "number": pa.array(rows, pa.int32()),
        }
    )
    drifted = table.drop_columns(["nested", "number"]).append_column("number", pa.array(rows))
    deltas = {"text": "DELTA_BYTE_ARRAY", "number": "DELTA_BINARY_PACKED"}
    folder = tmp_path / "lake/day=1"
    folder.mkdir(parents=True)
    pq.write_table(table, folder / "0.parquet")
    pq.write_table(
        drifted, folder / "1.parquet", compression="zstd", use_dictionary=False, column_encoding=deltas
    )
    lake = IndexedLake(
        cli, folder.parent, tmp_path / "index", "--key-column", "k", "--covering", "sum(number)"
    )

    command = [BUILD_DIR / "tests/query/starve", lake.index, "b", "a"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 300


def test_allocations_may_fail_while_a_sweep_uses_its_temporary_file(cli, tmp_path):
    rows = range(20_000)
    texts = pa.DictionaryArray.from_arrays([n % 3 for n in rows], [letter * 4000 for letter in "xyz"])
    (tmp_path / "lake").mkdir()
    table = pa.table({"k": ["ab"[n % 2] for n in rows], "text": texts})
    pq.write_table(table, tmp_path / "lake/0.parquet", store_schema=False)
    lake = IndexedLake(cli, tmp_path / "lake", tmp_path / "index", "--key-column", "k")

    command = [BUILD_DIR / "tests/query/starve", lake.index, "b", "a", "29"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 3
