"""Lookups in long ZSTD pages, which the map divides into chains and threads decode side by side."""

import os
import random
import subprocess
import sys

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support.indexed import IndexedLake

ROWS, KEYS = 24_000, 8000
ONE_PAGE = {"compression": "zstd", "data_page_size": 1 << 26, "dictionary_pagesize_limit": 1 << 26}
WRITERS = {
    "plain": {"use_dictionary": False},
    "dictionary": {},
    "version-2": {"use_dictionary": False, "data_page_version": "2.0"},
    "delta": {
        "use_dictionary": False,
        "column_encoding": {"text": "DELTA_BYTE_ARRAY", "number": "DELTA_BINARY_PACKED"},
    },
    "duckdb": None,
}


@pytest.fixture(scope="module")
def table():
    rng = random.Random(1)
    texts = [f"{rng.getrandbits(64):x} of row {row:040}" for row in range(ROWS)]
    texts[ROWS // 2] = rng.randbytes(200_000).hex()  # crosses several blocks
    return pa.table(
        {
            "k": [*range(1, KEYS + 1), *(rng.randrange(KEYS // 2, KEYS) for _ in range(ROWS - KEYS))],
            "text": texts,
            "number": [rng.getrandbits(60) if rng.random() < 0.9 else None for _ in range(ROWS)],
            "tags": [rng.sample(texts[:500], rng.randrange(3)) for _ in range(ROWS)],
            "pair": [{"a": text[:30], "b": text[8:40]} if text[0] != "1" else None for text in texts],
        }
    )


def indexed(cli, folder, table, writer):
    (folder / "lake").mkdir()
    path = folder / "lake/part.parquet"
    if writer == "duckdb":
        duckdb.from_arrow(table).write_parquet(str(path), compression="zstd")
    else:
        pq.write_table(table, path, **ONE_PAGE, **WRITERS[writer])
    return IndexedLake(cli, folder / "lake", folder / "idx", "--key-column", "k")


@pytest.fixture(scope="module", params=WRITERS)
def lake(request, cli, table, tmp_path_factory):
    return indexed(cli, tmp_path_factory.mktemp("long"), table, request.param)


def in_stages(index, key, goal):
    batches, rounds = [], 0
    with index.query([key], goal=goal) as query:
        while (step := query.decode()) is not needle.Step.END:
            if step is needle.Step.NEED_MORE:
                rounds += 1
                query.fetch()
            else:
                batches.append(pa.table(step))
    return pa.concat_tables(batches).to_pylist(), rounds


@pytest.mark.parametrize("cache_mb", [0, 64])
def test_every_way_to_read_gives_the_same_rows(lake, table, cache_mb):
    keys = [1, KEYS, table["k"][ROWS // 2].as_py(), *random.Random(2).sample(range(1, KEYS), 9)]
    for key in keys:
        expected = table.filter(pa.compute.equal(table["k"], key)).to_pylist()
        for threads in (None, 1, 3):
            with needle.open(lake.index, cache_mb=cache_mb) as index:
                assert pa.table(index.lookup(key, threads=threads)).to_pylist() == expected
        for goal, most_rounds in [("fewest_rounds", 1), ("fewest_bytes", 4)]:
            with needle.open(lake.index, cache_mb=cache_mb) as index:
                rows, rounds = in_stages(index, key, goal)
            assert rows == expected
            assert rounds <= most_rounds


@pytest.mark.parametrize("plan", ["fewest-bytes", "fewest-rounds"])
def test_a_page_is_read_only_as_far_as_the_row(cli, tmp_path, table, plan):
    lake = indexed(cli, tmp_path, table, "plain")
    stored = pq.read_metadata(lake.lake / "part.parquet").row_group(0).column(1).total_compressed_size
    reply = lake.json("query", 1, "--columns", "text", "--plan", plan, "--threads", 1)
    assert reply["rows"] == [{"text": table["text"][0].as_py()}]
    assert reply["totals"]["bytes_ranged"] < stored / 5


def test_damage_in_any_block_of_a_chain_is_found(cli, tmp_path, table):
    lake = indexed(cli, tmp_path, table.slice(0, KEYS), "plain")
    path = lake.lake / "part.parquet"
    whole, before = path.read_bytes(), path.stat()
    chunk = pq.read_metadata(path).row_group(0).column(1)
    for share in (0.05, 0.35, 0.65, 0.95):
        damaged = bytearray(whole)
        damaged[chunk.data_page_offset + int(chunk.total_compressed_size * share)] ^= 1
        path.write_bytes(damaged)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        with needle.open(lake.index, cache_mb=0) as index, pytest.raises(needle.NeedleError) as failure:
            pa.table(index.lookup(KEYS))
        assert all(word in str(failure.value) for word in ("part.parquet", '"text"', "checksum"))


def test_several_files_keep_their_order_limits_and_faults(cli, tmp_path, table):
    (tmp_path / "lake").mkdir()
    for number in range(4):
        part = table.slice(number * 3000, 9000).set_column(
            0, "k", pa.array([row % 997 for row in range(9000)])
        )
        pq.write_table(part, tmp_path / f"lake/part-{number}.parquet", **ONE_PAGE, use_dictionary=False)
    lake = IndexedLake(cli, tmp_path / "lake", tmp_path / "idx", "--key-column", "k")
    expected = lake.expected("k = 996")
    for plan in ("fewest-bytes", "fewest-rounds"):
        assert lake.rows(996, "--plan", plan) == expected
        assert lake.rows(996, "--plan", plan, "--offset", 5, "--limit", 20) == expected[5:25]
    read = [lake.json("query", 996, "--limit", 9, *more)["totals"] for more in ([], ["--threads", 1])]
    assert read[0]["bytes_ranged"] == read[1]["bytes_ranged"]
    os.utime(lake.lake / "part-2.parquet", (1, 1))
    with needle.open(lake.index, cache_mb=0) as index, pytest.raises(needle.NeedleError, match="part-2"):
        pa.table(index.lookup(996))


def test_one_thread_starts_no_helper(cli, tmp_path, table):
    lake = indexed(cli, tmp_path, table, "plain")
    script = (
        "import needle, os, sys\n"
        "index = needle.open(sys.argv[1], cache_mb=0)\n"
        "before = os.listdir('/proc/self/task')\n"
        "assert all(len(index.lookup(key, threads=1)) for key in range(7000, 7020))\n"
        "assert os.listdir('/proc/self/task') == before\n"
    )
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script, lake.index], check=True, env=env)
