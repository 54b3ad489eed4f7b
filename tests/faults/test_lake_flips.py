"""A flipped bit in a lake file gives the right rows, or an error that names the file."""

import contextlib
import random
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support.changing import overwrite
from support.remote_lake import day_table, parquet_bytes, rows_of
from support.writers import WRITERS

ROWS, KEYS = 12_000, 150
CODECS = ["none", "snappy", "gzip", "zstd", "lz4", "brotli"]
MODES = [
    "plain",
    "sorted",
    "zstd-frames",
    "row-groups",
    "interleaved",
    "one-page-per-key",
    "aligned",
    "cogrouped",
    "blob",
]


def events(rng, nested=True):
    """Columns that take a dictionary, stay incompressible, have nulls, and span several blocks."""
    columns = {
        "k": sorted(rng.randrange(KEYS) for _ in range(ROWS)),
        "few": [f"value {rng.randrange(300)}" for _ in range(ROWS)],
        "noise": [rng.getrandbits(63) for _ in range(ROWS)],
        "text": [None if row % 7 == 0 else f"text number {row * 7919}" for row in range(ROWS)],
    }
    if nested:
        columns["tags"] = [[row, -row][: row % 3] for row in range(ROWS)]
    return pa.table(columns)


@pytest.fixture(params=[40, pytest.param(400, marks=[pytest.mark.long, pytest.mark.unsanitized])])
def flips(request):
    """For each of the 27 files of the first five tests."""
    return request.param


@contextlib.contextmanager
def flipped(rng, path):
    good = path.read_bytes()
    damaged = bytearray(good)
    damaged[rng.randrange(len(good))] ^= 1 << rng.randrange(8)
    overwrite(path, damaged)
    yield
    overwrite(path, good)


def check_flips(rng, path, flips, *readers, hidden=False):
    """Some flips must be noticed, or the readers are not reading the file. A tenant's SQL is told no path."""
    right, noticed = [read() for read in readers], 0
    for flip in range(flips):
        with flipped(rng, path):
            try:
                assert readers[flip % len(readers)]() == right[flip % len(readers)]
            except needle.CorruptError as error:
                assert (str(path) in str(error)) != hidden
                noticed += 1
    assert noticed >= flips // 10


def with_own_io(index, keys):
    batches = []
    with index.query(keys) as query:
        while (step := query.decode()) is not needle.Step.END:
            if step is needle.Step.NEED_MORE:
                query.supply(Path(r.file.uri).read_bytes()[r.offset :][: r.size] for r in query.plan())
            else:
                batches.append(pa.table(step))
    return pa.concat_tables(batches)


def check_index(rng, root, path, flips):
    keys = rng.sample(range(KEYS), KEYS // 3)

    def look_up(cache_mb, read):
        with needle.open(root, cache_mb=cache_mb) as index:
            return read(index)

    check_flips(
        rng,
        path,
        flips,
        lambda: look_up(0, lambda index: pa.table(index.lookup_many(keys))),
        lambda: look_up(8, lambda index: pa.table(index.lookup_many(keys))),
        lambda: look_up(0, lambda index: with_own_io(index, keys[:12])),
    )
    with needle.open(root) as index:
        assert index.verify(deep=True)["bytes_checked"] == path.stat().st_size
        for _ in range(flips // 4):
            with flipped(rng, path):
                (problem,) = index.verify(deep=True)["problems"]
            assert (problem["error"], problem["path"]) == ("corrupt", str(path))


def check_file(rng, path, flips):
    needle.build_index(path, path.parent / "idx", key_column="k")
    check_index(rng, path.parent / "idx", path, flips)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("codec", CODECS)
def test_each_codec(tmp_path, codec, version, flips):
    rng, path = random.Random(codec + version), tmp_path / "a.parquet"
    pq.write_table(
        events(rng), path, compression=codec, data_page_version=version, use_dictionary=["few", "noise"]
    )
    check_file(rng, path, flips)


@pytest.mark.parametrize("writer", WRITERS)
def test_each_writer(tmp_path, writer, flips):
    rng, path = random.Random(writer), tmp_path / "a.parquet"
    WRITERS[writer].write(rng, events(rng, nested=WRITERS[writer].depth > 0), path)
    check_file(rng, path, flips)


@pytest.mark.parametrize("mode", MODES)
def test_each_layout(tmp_path, mode, flips):
    rng = random.Random(mode)
    needle.prepare(events(rng), tmp_path / "out", key_column="k", mode=mode, index=tmp_path / "idx")
    (path,) = (tmp_path / "out").glob("*.parquet")
    check_index(rng, tmp_path / "idx", path, flips)


@pytest.mark.parametrize("reader", ["lookup", "tenant", "scan"])
def test_a_managed_part(tmp_path, reader, flips):
    rng = random.Random(reader)
    needle.init_lake(tmp_path / "lake")
    rows = events(rng).append_column("org", pa.array([row % 2 for row in range(ROWS)]))
    with needle.open_lake(tmp_path / "lake", cache_mb=0) as lake:
        columns = "org:int64,k:int64,few:utf8,noise:int64,text:utf8,tags:list<int64>"
        lake.create_table("t", columns, packing_key="org", lookup_key="k", tenant_scoped=True)
        lake.ingest("t", rows)
        (path,) = (tmp_path / "lake").rglob("*.parquet")
        sums = "SELECT count(*), sum(noise % 1000), min(few), max(text), sum(length(text)) FROM t"
        read = {
            "lookup": lambda: lake.lookup_many(list(range(KEYS)), table="t", namespace=1),
            "tenant": lambda: lake.sql(sums, namespace=1),
            "scan": lambda: lake.sql(sums),
        }[reader]
        check_flips(rng, path, flips, lambda: pa.table(read()), hidden=reader == "tenant")


def test_another_file_of_the_same_size_and_time(tmp_path):
    path, other = tmp_path / "a.parquet", tmp_path / "other"
    pq.write_table(pa.table({"k": ["ann", "bob"], "secret": ["A", "B"]}), path)
    pq.write_table(pa.table({"k": ["cat", "dan"], "secret": ["C", "D"]}), other)
    needle.build_index(path, tmp_path / "idx", key_column="k")
    original = path.read_bytes()
    with needle.open(tmp_path / "idx") as index:
        overwrite(path, other.read_bytes())
        for verify in (True, False):
            with pytest.raises(needle.CorruptError, match=r"a\.parquet.*checksum"):
                index.lookup("ann", verify=verify)

        # No damaged block has entered the cache, and the blocks of one file never serve the other.
        overwrite(path, original)
        assert pa.table(index.lookup("ann"))["secret"].to_pylist() == ["A"]
        overwrite(path, other.read_bytes())
        shutil.rmtree(tmp_path / "idx")
        needle.build_index(path, tmp_path / "idx", key_column="k")
        index.refresh()
        assert pa.table(index.lookup("cat"))["secret"].to_pylist() == ["C"]


@pytest.fixture
def stored(s3, monkeypatch, tmp_path):
    """A file on a store with a disk cache, whose index is `idx`."""
    for name, value in s3.env(NEEDLE_CACHE_DIR=str(tmp_path / "cache")).items():
        monkeypatch.setenv(name, value)
    s3.add("d/a.parquet", parquet_bytes(day_table(1)))
    needle.build_index(f"{s3.uri}/d", tmp_path / "idx", key_column="k")
    shutil.rmtree(tmp_path / "cache", ignore_errors=True)
    return s3.objects["d/a.parquet"]


def damage_row(data, row):
    at = data.index(day_table(1)["text"][row].as_py().encode())
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def test_damage_at_a_store_does_not_outlast_its_repair(stored, tmp_path):
    good, keys = stored.data, day_table(1)["k"].to_pylist()
    with needle.open(tmp_path / "idx", cache_mb=0) as index:
        stored.data = damage_row(good, 500)
        with pytest.raises(needle.CorruptError, match=r"d/a\.parquet"):
            index.lookup(keys[500])
        # This lookup is sound, but the chunk that it leaves in the disk cache holds the damaged row.
        assert pa.table(index.lookup(keys[300])).to_pylist() == rows_of(keys[300], [1])
        stored.data = good
        assert pa.table(index.lookup(keys[500])).to_pylist() == rows_of(keys[500], [1])


def test_a_deep_verification_reads_the_store_and_not_the_cache(stored, tmp_path):
    with needle.open(tmp_path / "idx") as index:
        index.lookup_many(sorted(set(day_table(1)["k"].to_pylist())))
        assert index.verify(deep=True)["ok"]
        stored.data = damage_row(stored.data, 500)
        assert index.verify()["ok"]
        assert [problem["error"] for problem in index.verify(deep=True)["problems"]] == ["corrupt"]
