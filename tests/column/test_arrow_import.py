"""Rows that another library hands over keep their values, whatever Arrow layout holds them."""

import decimal
import io
import random

import duckdb
import polars as pl
import pyarrow as pa
import pytest

import needle
from support.random_data import random_schema, random_table, seeds
from support.rows import assert_same_rows, plain, read_ipc

TEXTS = ["a", None, "", "more than twelve bytes", None, "z" * 100, "é", "a", "a", "b"]
LISTS = [[1, None], None, [3, 4], [5, 6], None, [7, 8], [None, None], [1, 2], [0, 0], [9, 9]]
COUNTS = [1, None, 0, 86_399, None, 5, 6, 7, 8, 9]
DECIMALS = [None if n is None else decimal.Decimal(5 - n) / 100 for n in COUNTS]
ITEMS = pa.list_(pa.int32())

# Each array, and the type that it becomes.
LAYOUTS = {
    "large text": (pa.array(TEXTS, pa.large_string()), pa.string()),
    "text views": (pa.array(TEXTS, pa.string_view()), pa.string()),
    "large binary": (pa.array(TEXTS, pa.large_binary()), pa.binary()),
    "binary views": (pa.array(TEXTS, pa.binary_view()), pa.binary()),
    "dictionary": (pa.array(TEXTS, pa.dictionary(pa.int8(), pa.string())), pa.string()),
    "null in the dictionary": (pa.array(TEXTS).dictionary_encode("encode"), pa.string()),
    "high unsigned indices": (
        pa.DictionaryArray.from_arrays(pa.array(range(246, 256), pa.uint8()), pa.array(range(300))[7:]),
        pa.int64(),
    ),
    "large lists": (pa.array(LISTS, pa.large_list(pa.int32())), ITEMS),
    "fixed lists": (pa.array(LISTS, pa.list_(pa.int32(), 2)), ITEMS),
    "large list views": (pa.array(LISTS, pa.large_list_view(pa.int32())), ITEMS),
    "list views that overlap": (
        pa.ListViewArray.from_arrays(range(9, -1, -1), [2] * 10, pa.array(range(11), pa.int32())),
        ITEMS,
    ),
    "items beneath null lists": (
        pa.ListArray.from_arrays(
            range(11), pa.array(range(10), pa.int32()), mask=pa.array([True, False] * 5)
        ),
        ITEMS,
    ),
    "values beneath null structs": (
        pa.StructArray.from_arrays([pa.array(range(12))[2:]], ["a"], mask=pa.array([False, True] * 5)),
        pa.struct([("a", pa.int64())]),
    ),
    "seconds": (pa.array(COUNTS, pa.timestamp("s", "Asia/Tokyo")), pa.timestamp("ms", "UTC")),
    "seconds of the day": (pa.array(COUNTS, pa.time32("s")), pa.time32("ms")),
    "date64": (pa.array([n and -n * 86_400_000 for n in COUNTS], pa.date64()), pa.date32()),
    "decimal32": (pa.array(DECIMALS, pa.decimal32(9, 2)), pa.decimal128(9, 2)),
    "decimal64": (pa.array(DECIMALS, pa.decimal64(18, 2)), pa.decimal128(18, 2)),
    "narrow decimal256": (pa.array(DECIMALS, pa.decimal256(20, 2)), pa.decimal128(20, 2)),
    "nulls": (pa.nulls(10), pa.null()),
}


def through_needle(rows):
    sink = io.BytesIO()
    needle.write_rows(rows, sink, "arrow")
    return read_ipc(sink.getvalue())


@pytest.mark.parametrize("first", [0, 3])
@pytest.mark.parametrize("name", LAYOUTS)
def test_layout_becomes_the_nearest_type(name, first):
    array, kind = LAYOUTS[name]
    column = through_needle(pa.table({"x": array[first:]}))["x"]
    assert column.type == kind
    assert plain(column) == plain(array)[first:]


def test_intervals():
    table = pa.table({"i": pa.array([(1, 2, 3), None, (-1, 0, -(2**63))], pa.month_day_nano_interval())})[1:]
    assert through_needle(table).to_pydict() == table.to_pydict()


def test_run_ends_and_durations():
    runs = pa.RunEndEncodedArray.from_arrays([2, 3, 7, 8], ["a", None, "b", "c"])
    table = pa.table({"runs": runs, "took": pa.array(range(8), pa.duration("us"))})[1:]
    assert through_needle(table).to_pydict() == table.to_pydict()


@pytest.mark.parametrize("seed", seeds(12, 200))
def test_random_slices_keep_schema_and_values(seed):
    rng = random.Random(seed)
    table = random_table(rng, random_schema(rng), 200)
    table = pa.concat_tables([table[rng.randrange(100) : rng.randrange(100, 200)] for _ in range(3)])
    actual = through_needle(table)
    assert actual.schema == table.schema
    assert_same_rows(actual, table)


def test_rows_of_polars_and_duckdb():
    table = pa.table({"text": TEXTS, "lists": LISTS, "structs": [{"t": text} for text in TEXTS]})
    assert_same_rows(through_needle(pl.from_arrow(table)), table)
    assert_same_rows(through_needle(duckdb.connect().from_arrow(table)), table)


def test_large_batch_comes_in_pieces():
    table = pa.table({"n": pa.array(range(150_000))})
    actual = through_needle(table)
    assert actual.equals(table) and actual["n"].num_chunks > 1


def test_field_ids_and_repeated_names():
    field = pa.field("a", pa.int8(), metadata={"PARQUET:field_id": "12"})
    actual = through_needle(pa.table([[1], [2]], schema=pa.schema([field, field.remove_metadata()])))
    assert actual.to_pylist() == [{"a": 1, "a_1": 2}]
    assert actual.schema.field("a").metadata == field.metadata


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])]), "unsupported Arrow type"),
        (pa.array([2**62], pa.timestamp("s")), "out of range"),
        (pa.DictionaryArray.from_arrays([5], ["a"], safe=False), "outside its data"),
    ],
    ids=["union", "overflow", "index"],
)
def test_what_cannot_be_held_names_its_column(array, cause):
    with pytest.raises(needle.NeedleError, match=f'column "odd".*{cause}'):
        through_needle(pa.table({"odd": array}))


def test_a_producers_failure_is_passed_on():
    def batches():
        yield pa.record_batch({"n": [1]})
        raise OSError("the tape ran out")

    with pytest.raises(needle.NeedleError, match="the tape ran out"):
        through_needle(pa.RecordBatchReader.from_batches(pa.schema([("n", pa.int64())]), batches()))
