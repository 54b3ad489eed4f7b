"""A lake that a test changes file by file, with its index."""

import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.indexed import IndexedLake


def overwrite(path, content):
    """Changes a file's bytes in place, and keeps its modification time."""
    before = path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


class ChangingLake(IndexedLake):
    def __init__(self, cli, folder):
        self.cli, self.lake, self.index = cli, folder / "lake", folder / "idx"
        self.lake.mkdir()
        self.clock = 1_700_000_000

    def write(self, name, columns, **options):
        """Each version of a file gets a time of its own, however fast the test runs."""
        path = self.lake / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), path, **options)
        self.clock += 1
        os.utime(path, (self.clock, self.clock))
        return path

    def arguments(self, *options):
        keyed = "--key-column" in options
        return ["--data", self.lake, *([] if keyed else ["--key-column", "k"]), *options]

    def build(self, *options, **popen):
        return self.json("index", *self.arguments(*options), **popen)

    def build_fails(self, *options, **popen):
        return self.fails("index", *self.arguments(*options), **popen)

    def values(self, *args, column="v", **popen):
        return [row[column] for row in self.rows(*args, **popen)]

    def objects(self):
        return sorted(path.name for path in (self.index / "fragments").iterdir())

    def contents(self):
        """The bytes of every file of the index."""
        return {path: path.read_bytes() for path in self.index.rglob("*") if path.is_file()}


@pytest.fixture
def lake(cli, tmp_path):
    return ChangingLake(cli, tmp_path)
