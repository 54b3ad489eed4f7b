"""Checking what Needle writes: the expected form of each mode, and other engines' views of a file."""

import itertools
import random
import struct

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq

from support.random_data import random_schema, random_table
from support.rows import assert_same_rows, plain

FLAT_MODES = ["sorted", "zstd-frames", "row-groups", "one-page-per-key", "aligned", "interleaved"]
MODES = [*FLAT_MODES, "cogrouped", "blob"]


def keyed_table(seed, rows=1500, columns=4, **shape):
    """Random columns after `key` and `timestamp`, in no order. Some keys are null, and one is heavy."""
    rng = random.Random(seed)
    table = random_table(rng, random_schema(rng, columns, **shape), rows)
    keys = [rng.choice([None, 7, 7, 7, *rng.choices(range(rows // 6 + 1), k=12)]) for _ in range(rows)]
    times = [None if rng.random() < 0.05 else rng.randrange(50) for _ in range(rows)]
    table = table.add_column(0, "timestamp", pa.array(times, pa.timestamp("ms", "UTC")))
    return table.add_column(0, "key", pa.array([k if k is None else f"k{k}" for k in keys], pa.string()))


def in_order(table, *columns):
    """Sorted as Needle sorts: stable, rising, nulls last."""
    values = list(zip(*(plain(table[name]) for name in columns), strict=True))
    order = sorted(range(table.num_rows), key=lambda row: [(v is None, v) for v in values[row]])
    return table.take(pa.array(order, pa.int64()))


def cogrouped(table, key="key"):
    """A sorted table with one row a key."""
    sizes = [len(list(rows)) for _, rows in itertools.groupby(plain(table[key]))]
    offsets = [0, *itertools.accumulate(sizes)]
    items = table.drop_columns(key).to_struct_array().combine_chunks()
    events = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), items)
    return pa.table({key: table[key].take(offsets[:-1]), "events": events})


def read_pyarrow(path):
    return pq.ParquetFile(path, page_checksum_verification=True).read()


def read_duckdb(path):
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as engine:
        return engine.execute("FROM read_parquet(?, hive_partitioning = false)", [str(path)]).to_arrow_table()


def read_polars(path):
    return polars.read_parquet(path, hive_partitioning=False).to_arrow()


def write_reference(table, path):
    """What pyarrow makes of the same rows, so that an engine's own conversions cancel out."""
    pq.write_table(table, path, store_schema=False, use_dictionary=False)
    return path


def assert_engines_agree(path, expected, folder):
    assert_same_rows(read_pyarrow(path), expected)
    reference = write_reference(expected, folder / "reference.parquet")
    assert_same_rows(read_duckdb(path), read_duckdb(reference))
    if "decimal256" not in expected.schema.to_string():  # Polars has no such type
        assert_same_rows(read_polars(path), read_polars(reference))


class Thrift:
    """The compact protocol, for the structures that pyarrow does not show. A struct is a dict by field id."""

    def __init__(self, data, at=0):
        self.data, self.at = data, at

    def take(self, size):
        self.at += size
        return self.data[self.at - size : self.at]

    def varint(self):
        byte = self.take(1)[0]
        return byte if byte < 0x80 else byte - 0x80 + (self.varint() << 7)

    def value(self, kind):
        if kind in (4, 5, 6):
            number = self.varint()
            return number >> 1 ^ -(number & 1)
        if kind == 8:
            return self.take(self.varint())
        if kind == 9:
            head = self.take(1)[0]
            return [self.value(head & 15) for _ in range(head >> 4 if head < 0xF0 else self.varint())]
        if kind == 12:
            return self.struct()
        return self.take(1)[0] if kind == 3 else self.take(1)[0] == 1

    def struct(self):
        fields, last = {}, 0
        while head := self.take(1)[0]:
            last = last + (head >> 4) if head >> 4 else self.value(4)
            fields[last] = head & 15 == 1 if head & 15 in (1, 2) else self.value(head & 15)
        return fields


def page_indexes(path, leaf):
    """For each row group: a leaf's ColumnIndex, or None, and the PageLocations of its OffsetIndex."""
    data = path.read_bytes()
    footer = Thrift(data, len(data) - 8 - struct.unpack("<I", data[-8:-4])[0]).struct()
    chunks = [group[1][leaf] for group in footer[4]]
    return [(Thrift(data, c[6]).struct() if 6 in c else None, Thrift(data, c[4]).struct()[1]) for c in chunks]
