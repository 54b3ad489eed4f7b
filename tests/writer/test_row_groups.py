"""The mode `row-groups`: small row groups that end between keys, so that one request fetches a key."""

import functools
import itertools
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support.minio import minio  # noqa: F401
from support.written import read_duckdb, read_polars, read_pyarrow

GROUP_BYTES = 640 << 10


def events(rows=30_000, keys=3_000, seed=1):
    """Rows of about 130 bytes that do not compress. The key 7 has a quarter of them."""
    rng = random.Random(seed)
    return pa.table(
        {
            "key": [7 if rng.random() < 0.25 else rng.randrange(keys) for _ in range(rows)],
            "timestamp": pa.array(range(rows), pa.timestamp("us")),
            "noise": [rng.randbytes(120) for _ in range(rows)],
            "tags": [[f"t{rng.randrange(9)}"] * (row % 3) or None for row in range(rows)],
        }
    )


def groups_of(path):
    """For each row group: its least key, its greatest key and its stored size."""
    footer = pq.read_metadata(path)
    for group in map(footer.row_group, range(footer.num_row_groups)):
        size = sum(group.column(i).total_compressed_size for i in range(group.num_columns))
        yield group.column(0).statistics.min, group.column(0).statistics.max, size


@pytest.mark.parametrize(("codec", "memory_mb"), [("zstd", 256), ("zstd", 6), ("snappy", 256), ("none", 6)])
def test_groups_are_small_and_end_between_keys(tmp_path, codec, memory_mb):
    table, path = events().sort_by("key"), tmp_path / "f.parquet"
    options = {"mode": "row-groups", "key_column": "key", "codec": codec, "memory_mb": memory_mb}
    with needle.ParquetWriter(path, **options) as writer:
        for batch in table.to_batches(777):
            writer.write(batch)

    groups = list(groups_of(path))
    assert 5 <= len(groups) <= 10
    assert all(before[1] < after[0] for before, after in itertools.pairwise(groups))
    assert [(least, most) for least, most, size in groups if size > 1.1 * GROUP_BYTES] == [(7, 7)]
    for read in (read_pyarrow, read_duckdb, read_polars):
        assert read(path).cast(table.schema) == table


def test_groups_stay_small_when_rows_stop_compressing(tmp_path):
    rng = random.Random(1)
    values = [bytes(200)] * 40_000 + [rng.randbytes(200) for _ in range(20_000)]
    table = pa.table({"key": range(len(values)), "value": values})
    needle.write_parquet(table, tmp_path / "f", mode="row-groups", key_column="key")
    assert max(size for _, _, size in groups_of(tmp_path / "f")) <= 1.5 * GROUP_BYTES
    assert read_pyarrow(tmp_path / "f") == table


def test_the_file_is_the_same_for_any_number_of_threads(tmp_path):
    table = events().sort_by("key")
    for threads in (1, 5):
        needle.write_parquet(
            table, tmp_path / str(threads), mode="row-groups", key_column="key", threads=threads
        )
    assert (tmp_path / "1").read_bytes() == (tmp_path / "5").read_bytes()


def assert_one_request_a_file(lookup):
    for key, columns in [(7, None), *itertools.product(range(0, 3_000, 97), [None, ["timestamp", "tags"]])]:
        totals = lookup(key, columns).report["totals"]
        assert totals["requests"] - totals["index_requests"] == totals["files_touched"] > 0


@pytest.fixture
def bucket(minio, monkeypatch, tmp_path):  # noqa: F811
    for name, value in (minio.env() | {"XDG_CACHE_HOME": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    return f"s3://{minio.bucket()}"


@pytest.mark.services
def test_any_columns_of_a_key_take_one_request(bucket, tmp_path):
    needle.prepare(
        events(), f"{bucket}/out", key_column="key", mode="row-groups", index=tmp_path / "same-pass"
    )
    needle.build_index(f"{bucket}/out", tmp_path / "later", key_column="key")
    for name in ("same-pass", "later"):
        with needle.open(tmp_path / name, cache_mb=0) as index:
            assert_one_request_a_file(functools.partial(index.lookup, report=True))


@pytest.mark.services
def test_managed_tables_on_a_store_take_one_request_a_part(cli, bucket, tmp_path):
    needle.init_lake(tmp_path / "lake", f"{bucket}/data")
    columns = "key:int64,timestamp:timestamp_us,noise:binary,tags:list<utf8>"
    keys = ["--packing-key", "key", "--lookup-key", "key"]
    cli("table", "create", "t", "--lake", tmp_path / "lake", "--columns", columns, *keys)
    with needle.open_lake(tmp_path / "lake", cache_mb=0) as lake:
        for seed in (1, 2):
            lake.commit("t", events(seed=seed))
        assert_one_request_a_file(functools.partial(lake.lookup, table="t", report=True))
        lake.compact("t", final=True)
        assert len(lake.parts("t")["parts"]) == 1
        assert_one_request_a_file(functools.partial(lake.lookup, table="t", report=True))
