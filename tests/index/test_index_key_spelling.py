"""Whatever files come and go, the text that named a key goes on naming it."""

import datetime as dt
import uuid

import pyarrow as pa
import pytest

import needle

ID = uuid.UUID(int=7)
DAY = dt.datetime(2024, 1, 1)
UUIDS = pa.array([ID.bytes], pa.uuid())
FIXED = pa.array([ID.bytes], pa.binary(16))

# The first file's key, how it is typed, and a later file's column with the same key.
DRIFTS = {
    "text, then binary": (["user1234"], "user1234", [b"user1234"]),
    "binary, then text": ([b"abc"], "YWJj", ["abc"]),
    "fixed, then uuid": (FIXED, "AAAAAAAAAAAAAAAAAAAABw==", UUIDS),
    "uuid, then fixed": (UUIDS, str(ID), FIXED),
    "wide, then narrow": ([7], "7", pa.array([7], pa.int8())),
    "double, then float": ([0.5], "0.5", pa.array([0.5], pa.float32())),
    "ms, then us": (
        pa.array([DAY], pa.timestamp("ms")),
        "1704067200000",
        pa.array([DAY], pa.timestamp("us")),
    ),
    "us, then ms": (
        pa.array([DAY], pa.timestamp("us")),
        "1704067200000000",
        pa.array([DAY], pa.timestamp("ms")),
    ),
    "days, then us": ([DAY.date()], "19723", [DAY]),
    "duration in s, then ns": (
        pa.array([90], pa.duration("s")),
        "90",
        pa.array([90 * 10**9], pa.duration("ns")),
    ),
    "duration in us, then ms": (
        pa.array([90 * 10**6], pa.duration("us")),
        "90000000",
        pa.array([90_000], pa.duration("ms")),
    ),
    "time": (pa.array([1000], pa.time32("ms")), "1000", pa.array([10**6], pa.time64("us"))),
}


@pytest.mark.parametrize("role", ["key", "dimension"])
@pytest.mark.parametrize("drift", DRIFTS)
def test_a_key_keeps_its_spelling(lake, drift, role):
    first, typed, later = DRIFTS[drift]
    options = ["--key-column", "c"] if role == "key" else ["--dimension", "c"]
    lookup = [typed] if role == "key" else [*options, typed]
    old = lake.write("m.parquet", {"k": ["x"], "c": first, "v": [1]})
    lake.build(*options)
    lake.write("a.parquet", {"k": ["x"], "c": later, "v": [2]})
    lake.json("index")
    rows = lake.rows(*lookup)
    assert [row["v"] for row in rows] == [2, 1] and rows[0]["c"] == rows[1]["c"]
    assert rows == lake.rows(*lookup, "--no-verify")
    lake.json("compact")
    assert lake.rows(*lookup) == rows
    old.unlink()
    lake.json("index")
    assert lake.rows(*lookup) == rows[:1]


@pytest.mark.parametrize(
    ("first", "typed", "later"),
    [(pa.array([0.1], pa.float32()), "0.1", [0.2]), (UUIDS, str(ID), [b"abc"]), (["a"], "a", FIXED)],
    ids=["float, then double", "uuid, then binary", "text, then fixed"],
)
def test_a_file_that_would_change_the_spelling_is_refused(lake, first, typed, later):
    lake.write("a.parquet", {"k": first, "v": [1]})
    lake.build()
    lake.write("b.parquet", {"k": later})
    message = lake.fails("index")
    assert "b.parquet" in message and "--column-type" in message
    assert lake.values(typed) == [1]


def test_a_forgotten_key_stays_forgotten_without_its_annotation(lake):
    old = lake.write("a.parquet", {"k": ["gone", "kept"], "v": [1, 2]})
    lake.build()
    lake.json("forget", "--key", "gone")
    old.unlink()
    lake.write("b.parquet", {"k": [b"gone", b"kept"], "v": [3, 4]})
    lake.build()
    assert lake.values("gone", "kept") == [4]


def test_one_annotated_file_makes_a_first_build_and_prepare_take_text(lake):
    lake.write("a.parquet", {"k": [b"one"], "v": [1]})
    lake.write("b.parquet", {"k": ["two"], "v": [2]})
    lake.build()
    assert lake.values("one", "two") == [1, 2]
    lake.index = lake.index.parent / "other"
    lake.run("prepare", "--data", lake.lake, "--out", lake.index.parent / "out", "--key-column", "k")
    assert lake.values("one", "two") == [1, 2]


def test_a_key_that_no_file_annotates_can_be_declared_text(lake):
    lake.write("a.parquet", {"k": [b"one"], "v": [1]})
    lake.build()
    lake.json("index", "--column-type", "k:utf8")
    assert lake.rows("one") == [{"k": "one", "v": 1}]


@pytest.mark.parametrize("key", ["org", "k"])
def test_a_float_key_of_a_managed_table_does_not_widen(tmp_path, key):
    needle.init_lake(tmp_path / "lake")
    with needle.open_lake(tmp_path / "lake") as lake:
        lake.create_table("t", "org:float32,k:float32,v:float32", packing_key="org", lookup_key="k")
        lake.alter_table("t", widen_columns={"v": "float64"})
        with pytest.raises(needle.BadRequestError, match=f'the key "{key}" cannot widen'):
            lake.alter_table("t", widen_columns={key: "float64"})
