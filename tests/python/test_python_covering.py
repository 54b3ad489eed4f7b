"""Covering values as typed rows, through Python, the CLI and HTTP."""

import datetime as dt
import json
import math
import uuid
from decimal import Decimal

import pyarrow as pa
import pytest

import needle

NOON = dt.datetime(2024, 1, 2, 12, 0, 0, 123456, dt.timezone.utc)
SCALARS = {
    "stamp": pa.array([NOON], pa.timestamp("us", "UTC")),
    "local": pa.array([-1], pa.timestamp("ns")),
    "day": pa.array([NOON.date()]),
    "clock": pa.array([NOON.time()]),
    "small": pa.array([-7], pa.int8()),
    "large": pa.array([2**64 - 1], pa.uint64()),
    "single": pa.array([0.1], pa.float32()),
    "endless": pa.array([math.inf]),
    "price": pa.array([Decimal("-1.50")], pa.decimal128(9, 2)),
    "flag": pa.array([True]),
    "word": pa.array(['null, "a b"\n\0é']),
    "digits": pa.array(["12"]),
    "blob": pa.array([b"\xff\0"]),
    "id": pa.array([uuid.UUID(int=5).bytes], pa.binary(16)),
    "span": pa.array([1500], pa.duration("ms")),
    "absent": pa.array([None], pa.int32()),
}


def indexed(make_indexed, covering, *files):
    return make_indexed(*files, options=["--key-column", "k", "--covering", covering])


def covering(lake, keys, **options):
    with needle.open(lake.index) as index:
        return pa.table(index.covering_rows(keys, **options))


def test_a_maximum_has_the_type_of_its_column(make_indexed):
    lake = indexed(make_indexed, ",".join(f"max({name})" for name in SCALARS), {"k": ["a"], **SCALARS})
    table = covering(lake, ["a"])
    table.validate(full=True)
    for name, values in SCALARS.items():
        assert table[f"max_{name}"].chunk(0).equals(values), name
    assert covering(lake, ["nobody"]).equals(table.slice(0, 0))
    assert covering(lake, ["a"], hide_paths=True).equals(table.drop_columns("file"))

    [reported] = lake.json("query", "a", "--covering-only")["covering_values"]
    line = lake.run("query", "a", "--covering-only", "--format", "jsonl").stdout
    assert json.loads(line) == {"key": "a", **reported}
    assert lake.rows("a", "--covering-only")[0]["max_stamp"] == NOON


@pytest.mark.parametrize(
    ("values", "kind", "total"),
    [
        (pa.array([100, 100], pa.int8()), pa.int64(), 200),
        (pa.array([2**63 - 1] * 2), pa.decimal128(38, 0), 2**64 - 2),
        (pa.array([1, 2], pa.float32()), pa.float64(), 3),
        (pa.array([Decimal("9.99")] * 2), pa.decimal128(38, 2), Decimal("19.98")),
        (pa.array([Decimal(6 * 10**37)] * 2), pa.decimal256(76, 0), 12 * 10**37),
        (pa.array([1, 2], pa.duration("ms")), pa.duration("ms"), dt.timedelta(milliseconds=3)),
    ],
)
def test_a_sum_is_exact(make_indexed, values, kind, total):
    lake = indexed(make_indexed, "sum(v)", {"k": ["a", "a"], "v": values}, {"k": ["a", "a"], "v": values})
    sums = covering(lake, ["a"])["sum_v"]
    assert (sums.type, sums.to_pylist()) == (kind, [total, total])


def test_time_bounds_apply(make_indexed):
    times = [NOON, NOON + dt.timedelta(days=1)]
    lake = indexed(make_indexed, "max(timestamp)", {"k": ["a", "a"], "timestamp": times})
    [row] = covering(lake, ["a"], until=NOON.date()).to_pylist()
    assert (row["value_count"], row["max_timestamp"], row["max_ts"]) == (1, NOON, 1704196800123)


def test_a_query_says_whether_it_was_cut_short(tiny):
    with needle.open(tiny.index) as index:
        for max_rows, expected in ((2, True), (4, False)):
            with index.query(["b", "a"], max_rows=max_rows) as query:
                assert sum(map(len, query)) == max_rows
                assert query.truncated() is expected
