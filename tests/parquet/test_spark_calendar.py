"""Dates and times in Spark's legacy calendar. test_prepare_meaning.py has those that real Spark writes."""

import struct

import pyarrow as pa
import pytest
from spark_zones import read_table

import needle
from support import handmade as hand
from support.paths import TOOLS_DIR

LEGACY = {"version": "4.1.0", "legacyDateTime": "", "legacyINT96": ""}
DATE = hand.leaf("v", hand.INT32, converted=6), hand.int32s([-719164])
INT96 = hand.leaf("v", hand.INT96), struct.pack("<qi", 0, 2440588 - 719164)
MILLIS = hand.leaf("v", hand.INT64, converted=9), struct.pack("<q", -719164 * 86_400_000)
LOCAL = hand.leaf("v", hand.INT64, more={10: {8: {1: False, 2: {1: {}}}}}), MILLIS[1]


def write(path, leaf, data, entries, count=1):
    footer = {5: [{1: f"org.apache.spark.{key}", 2: value} for key, value in entries.items()]}
    chunk = hand.Chunk([hand.data_page(count, data)], count)
    path.write_bytes(hand.parquet_file([leaf], [(count, [chunk])], footer))
    return path


@pytest.mark.parametrize(
    "column, entries, expected",
    [
        (DATE, LEGACY, "0001-01-01"),
        (DATE, {"version": "2.4.8"}, "0001-01-01"),
        (DATE, {"version": "3.0.1"}, "0000-12-30"),
        (DATE, {}, "0000-12-30"),
        (INT96, {"version": "3.0.1"}, "0001-01-01T00:00:00.000000Z"),
        (INT96, {"version": "3.1.0", "legacyDateTime": ""}, "0000-12-30T00:00:00.000000Z"),
        (INT96, {}, "0000-12-30T00:00:00.000000"),
        (MILLIS, LEGACY, "0001-01-01T00:00:00.000Z"),
        (MILLIS, LEGACY | {"timeZone": "Europe/Paris"}, "0001-01-01T00:50:39.000Z"),
        (LOCAL, LEGACY, "0000-12-30T00:00:00.000"),
    ],
)
def test_the_footer_decides_for_values_and_keys(cli, tmp_path, column, entries, expected):
    path = write(tmp_path / "a.parquet", *column, entries)
    assert cli.json("cat", path)["rows"] == [{"v": expected}]
    cli("index", "--data", path, "--index", tmp_path / "idx", "--key-column", "v")
    assert cli.json("query", expected, "--index", tmp_path / "idx")["rows"] == [{"v": expected}]


@pytest.mark.parametrize("zone", ["Mars/Olympus", "Europe", ""])
def test_an_unknown_zone_fails_only_the_times_that_need_it(cli, tmp_path, zone):
    entries = LEGACY | {"timeZone": zone}
    assert f'unknown zone "{zone}"' in cli.fails("cat", write(tmp_path / "old.parquet", *MILLIS, entries))
    recent = write(tmp_path / "new.parquet", MILLIS[0], bytes(8), entries)
    assert cli.json("cat", recent)["rows"] == [{"v": "1970-01-01T00:00:00.000Z"}]


@pytest.mark.services
def test_every_zone_agrees_with_the_table_that_spark_ships(tmp_path):
    (jar,) = (TOOLS_DIR / "pyspark/pyspark/jars").glob("spark-sql-api_*.jar")
    for zone in read_table(jar):
        ends = [*zone["switches"][1:], 0]
        spans = zip(zone["switches"], ends, zone["diffs"], strict=True)
        probes = [(second, second + diff) for start, end, diff in spans for second in (start, end - 1)]
        data = b"".join(struct.pack("<q", stored * 1000) for stored, _ in probes)
        path = write(tmp_path / "a.parquet", MILLIS[0], data, LEGACY | {"timeZone": zone["tz"]}, len(probes))
        ours = pa.table(needle.read_parquet(path))["v"].cast(pa.int64()).to_pylist()
        assert ours == [wanted * 1000 for _, wanted in probes], zone["tz"]
