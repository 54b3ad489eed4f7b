"""An index that is copied or moved with its lake, or without it, and a lake that moves without its index."""

import ctypes
import os
import re
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.changing import overwrite

CARRIERS = {
    "move": os.rename,
    "copy": shutil.copytree,
    "copy with new times": lambda old, new: shutil.copytree(old, new, copy_function=shutil.copyfile),
}
each_carrier = pytest.mark.parametrize("carry", CARRIERS.values(), ids=CARRIERS)
COUNTS = ("files_scanned", "files_moved", "files_dropped")


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, compression="none")
    os.utime(path, (1_700_000_000, 1_700_000_000))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Two files of one name, size and time, below a/data."""
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "a/data/x/part.parquet", k=["ann", "bob"], v=[1, 2])
    write(tmp_path / "a/data/y/part.parquet", k=["ann", "cat"], v=[3, 4])


def build(cli, index, *options):
    report = cli.json("index", "--index", index, "--key-column", "k", *options)
    return tuple(report[name] for name in COUNTS)


def look_up(cli, index, key="ann"):
    """The key's values, and the folder that they were read from."""
    reply = cli.json("query", key, "--index", index)
    paths = [line.split('"file":"')[1] for line in covering(cli, index, key)]
    return [row["v"] for row in reply["rows"]], {os.path.relpath(path).split("/")[0] for path in paths}


def covering(cli, index, key):
    return cli("query", key, "--index", index, "--covering-only", "--format", "jsonl").stdout.splitlines()


def drop_root(registry):
    """Leaves a registry as release 0.1.0 wrote it: without the place of its index."""
    body = re.sub(rb'"root":"[^"]*",|,"checksum":.*\n', b"", registry.read_bytes())
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.argtypes, xxh3.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_uint64
    registry.write_bytes(body + b',"checksum":"%016x"}\n' % xxh3(body, len(body)))


@each_carrier
@pytest.mark.parametrize("index", ["data/_index", "idx", "indexes/by/k"])
@pytest.mark.parametrize("data", ["data", "data/*/part.parquet"])
def test_an_index_goes_with_its_lake(cli, tmp_path, carry, index, data):
    build(cli, f"a/{index}", "--data", f"a/{data}")
    carry("a", "b")
    assert look_up(cli, f"b/{index}") == ([1, 3], {"b"})
    assert cli.json("verify", "--deep", "--index", f"b/{index}")["ok"]

    write(tmp_path / "b/data/z/part.parquet", k=["ann"], v=[5])
    assert build(cli, f"b/{index}") == (1, 2, 0)
    assert not cli.json("index", "--index", f"b/{index}")["changed"]
    os.rename("b", "c")
    assert look_up(cli, f"c/{index}") == ([1, 3, 5], {"c"})


def test_a_copy_can_forget_and_compact_before_its_first_build(cli):
    build(cli, "a/idx", "--data", "a/data")
    shutil.copytree("a", "b")
    holders = cli.json("forget", "--index", "b/idx", "--key", "bob", "--check")["files_holding_key"]
    assert [os.path.relpath(path) for path in holders] == ["b/data/x/part.parquet"]
    cli("forget", "--index", "b/idx", "--key", "cat")
    cli("compact", "--index", "b/idx")
    assert look_up(cli, "b/idx") == ([1, 3], {"b"})
    assert look_up(cli, "a/idx", "bob") == ([2], {"a"})


@pytest.mark.parametrize("index", ["a/idx", "a/data/_index"])
def test_an_index_that_moves_alone_reads_the_same_lake(cli, index):
    build(cli, index, "--data", "a/data")
    os.makedirs("far/away")
    moved = shutil.move(index, "far/away")
    assert look_up(cli, moved) == ([1, 3], {"a"})
    assert build(cli, moved) == (0, 0, 0)


@pytest.mark.parametrize("index", ["_index", "data/_index", "idx"])
def test_a_copy_whose_files_are_all_replaced_never_reads_the_original(cli, tmp_path, index):
    build(cli, f"a/{index}", "--data", "a" if index == "_index" else "a/data")
    shutil.copytree("a", "b")
    shutil.rmtree("b/data/x")
    shutil.rmtree("b/data/y")
    write(tmp_path / "b/data/z/new.parquet", k=["ann"], v=[5])
    assert "b/data/" in cli.fails("query", "ann", "--index", f"b/{index}")
    assert build(cli, f"b/{index}") == (1, 0, 2)
    assert look_up(cli, f"b/{index}") == ([5], {"b"})


def test_neither_does_such_a_copy_on_a_store(cli, tmp_path, s3, monkeypatch):
    for name, value in s3.env().items():
        monkeypatch.setenv(name, value)
    build(cli, "a/idx", "--data", "a/data")
    s3.add_folder(tmp_path / "a/idx", "copy/idx")
    s3.add("copy/data/z/new.parquet", (tmp_path / "a/data/y/part.parquet").read_bytes())
    index = f"{s3.uri}/copy/idx"
    assert "copy/data/" in cli.fails("query", "ann", "--index", index)
    assert build(cli, index) == (1, 0, 2)
    assert [row["v"] for row in cli.json("query", "ann", "--index", index)["rows"]] == [3]


@pytest.mark.parametrize("index", ["data/_index", "idx", "indexes/by/k"])
def test_a_copy_of_an_index_of_version_1_finds_its_original(cli, tmp_path, index):
    build(cli, f"a/{index}", "--data", "a/data")
    drop_root(tmp_path / "a" / index / "registry.json")
    shutil.copytree("a", "b")
    shutil.copytree(f"a/{index}", "alone")
    assert look_up(cli, f"a/{index}") == look_up(cli, "alone") == ([1, 3], {"a"})
    assert look_up(cli, f"b/{index}") == ([1, 3], {"b"})
    cli("forget", "--index", f"b/{index}", "--key", "bob")
    shutil.rmtree("a")
    assert look_up(cli, f"b/{index}") == ([1, 3], {"b"})


def test_data_outside_the_copied_folder_stays_where_it_is(cli, tmp_path):
    write(tmp_path / "outside/part.parquet", k=["ann"], v=[9])
    os.mkdir("deep")
    build(cli, "a/idx", "--data", "a/data", "--data", "outside")
    os.rename("a", "deep/a")
    assert look_up(cli, "deep/a/idx") == ([1, 3, 9], {"deep", "outside"})


def test_a_changed_copy_is_refused_and_then_scanned(cli, tmp_path):
    build(cli, "a/idx", "--data", "a/data")
    shutil.copytree("a", "b")
    pq.write_table(pa.table({"k": ["ann", "bib"], "v": [7, 8]}), "b/data/x/part.parquet", compression="none")
    assert "b/data/x/part.parquet" in cli.fails("query", "ann", "--index", "b/idx")
    assert build(cli, "b/idx") == (1, 1, 0)
    assert look_up(cli, "b/idx") == ([7, 3], {"b"})


@each_carrier
def test_a_moved_lake_is_not_scanned_again(cli, carry):
    build(cli, "idx", "--data", "a/data", "--covering", "sum(v)", "--dimension", "v")
    cli("forget", "--index", "idx", "--key", "bob")
    carry("a", "b")
    done = cli("index", "--index", "idx", "--data", "b/data")
    assert "of 0 files" in done.stdout and "2 moved files" in done.stdout and done.stderr == ""
    assert look_up(cli, "idx") == ([1, 3], {"b"})
    assert look_up(cli, "idx", "bob") == ([], set())
    assert cli.json("query", 2, "--dimension", "v", "--index", "idx")["rows"] == []
    assert '"sum_v":4' in covering(cli, "idx", "cat")[0]


def test_another_file_of_the_same_name_size_and_time_is_scanned(cli, tmp_path):
    build(cli, "idx", "--data", "a/data")
    os.rename("a/data/x", "a/data/z")
    overwrite(tmp_path / "a/data/z/part.parquet", (tmp_path / "a/data/y/part.parquet").read_bytes())
    assert build(cli, "idx") == (1, 0, 1)
    assert look_up(cli, "idx") == ([3, 3], {"a"})


def test_a_file_that_moves_to_another_partition_is_scanned(cli):
    os.rename("a/data/x", "a/data/p=one")
    build(cli, "idx", "--data", "a/data", "--dimension", "p")
    os.rename("a/data/p=one", "a/data/p=two")
    assert build(cli, "idx") == (1, 0, 1)
    assert len(cli.json("query", "two", "--dimension", "p", "--index", "idx")["rows"]) == 2


def test_a_lake_and_its_index_go_to_a_store(cli, tmp_path, s3, monkeypatch):
    for name, value in s3.env().items():
        monkeypatch.setenv(name, value)
    build(cli, "a/idx", "--data", "a/data")
    s3.add_folder(tmp_path / "a", "copy")
    shutil.rmtree("a")
    index = f"{s3.uri}/copy/idx"
    assert [row["v"] for row in cli.json("query", "ann", "--index", index)["rows"]] == [1, 3]
    assert build(cli, index) == (0, 2, 0)
    assert [row["v"] for row in cli.json("query", "ann", "--index", index)["rows"]] == [1, 3]
