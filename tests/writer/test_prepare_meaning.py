"""Other engines read a prepared dataset as they read its input."""

import datetime as dt
import json
import struct

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support import handmade as hand
from support.spark import spark  # noqa: F401


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.fixture
def db():
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.execute("SET TimeZone = 'America/Los_Angeles'")
        yield connection


def prepare(data, name="out", **options):
    needle.prepare(data, data.parent / name, key_column="k", **options)
    return data.parent / name


def duckdb_view(db, folder):
    rows = db.sql(
        f"SELECT * FROM read_parquet('{folder}/**/*.parquet', hive_partitioning = false) ORDER BY k"
    )
    return [str(kind) for kind in rows.types], rows.select("COLUMNS(*)::VARCHAR").fetchall()


@pytest.mark.parametrize("geoparquet", ["V1", "V2", "NONE"])
def test_duckdbs_types(db, data, geoparquet):
    for n in (2, 1):
        values = f"""{n} AS k, INTERVAL '{n} months 3 days 4 seconds' AS i,
            [INTERVAL {n} HOUR, NULL] AS spans, '12:00:0{n}+02'::TIMETZ AS tz, '12:00:00'::TIME AS t,
            TIMESTAMPTZ '2024-01-0{n} 00:00:00+00' AS at, 'POINT({n} 2)'::GEOMETRY AS g,
            {{'a': {n}, 'b': DATE '2024-01-31', 'c': [1.5::DECIMAL(9, 1)]}}::VARIANT AS v"""
        db.execute(f"COPY (SELECT {values}) TO '{data}/{n}.parquet' (GEOPARQUET_VERSION '{geoparquet}')")
    for mode in ("zstd-frames", "interleaved"):
        assert duckdb_view(db, prepare(data, mode, mode=mode)) == duckdb_view(db, data)
    entry = (pq.read_metadata(data.parent / "interleaved/part-00000.parquet").metadata or {}).get(b"geo")
    assert geoparquet == "NONE" or "bbox" not in json.loads(entry)["columns"]["g"]


def annotated_file(path, physical, value, annotation):
    leaves = [hand.leaf("k", hand.INT32), hand.leaf("v", physical, more=annotation)]
    count = len(value) if isinstance(value, list) else 1
    pages = hand.int32s(range(count)), b"".join(value) if isinstance(value, list) else value
    chunks = [hand.Chunk([hand.data_page(count, page)], count) for page in pages]
    path.write_bytes(hand.parquet_file(leaves, [(count, chunks)]))


POINT = hand.prefixed(struct.pack("<BIdd", 1, 1, 1, 2))
ANNOTATIONS = {
    "geometry": {10: {17: {1: "EPSG:3857"}}},
    "geography": {10: {18: {1: "OGC:CRS84", 2: 1}}},
    "enum": {6: 4, 10: {4: {}}},
    "bson": {6: 20, 10: {13: {}}},
    "unknown": {10: {2555: {1: "anything", 2: [1, 2]}}},
}


@pytest.mark.parametrize("name", ANNOTATIONS)
def test_annotations_that_needle_has_no_type_for(data, name):
    annotation = ANNOTATIONS[name]
    annotated_file(
        data / "a.parquet", hand.BYTE_ARRAY, hand.prefixed(b"a") if name == "enum" else POINT, annotation
    )
    written = prepare(data) / "part-00000.parquet"
    assert hand.encode(annotation[10]).data in written.read_bytes()
    assert (
        pq.ParquetFile(written).schema.column(1).equals(pq.ParquetFile(data / "a.parquet").schema.column(1))
    )
    assert pq.read_table(written) == pq.read_table(data / "a.parquet")


def test_a_timestamp_with_only_the_older_annotation(db, data):
    annotated_file(data / "a.parquet", hand.INT64, bytes(8), {6: 10})
    out = prepare(data)
    assert duckdb_view(db, out) == duckdb_view(db, data)
    assert pq.read_table(out) == pq.read_table(data)


@pytest.mark.parametrize(
    "members, expected",
    [
        ({}, {"Type": "Geometry"}),
        ({"edges": "spherical"}, {"Type": "Geography"}),
        ({"crs": None}, {"Type": "Geometry", "crs": "srid:0"}),
        ({"crs": {"name": "Lambert"}}, {"Type": "Geometry", "crs": '{"name":"Lambert"}'}),
    ],
)
def test_cogrouped_geoparquet_keeps_its_geometries(db, data, members, expected):
    column = {"encoding": "WKB", "geometry_types": []} | members
    entry = {"version": "1.1.0", "primary_column": "g", "columns": {"g": column}}
    table = pa.table({"k": [1], "g": [POINT[4:]]}, metadata={"geo": json.dumps(entry)})
    pq.write_table(table, data / "a.parquet")
    written = prepare(data, mode="cogrouped") / "part-00000.parquet"
    assert json.loads(pq.ParquetFile(written).schema.column(1).logical_type.to_json()) == expected
    if not members:
        assert db.sql(f"SELECT events[1].g::VARCHAR FROM '{written}'").fetchall() == [("POINT (1 2)",)]


def test_geometries_in_two_coordinate_systems_are_refused(data):
    for code in (3857, 4326):
        annotated_file(data / f"{code}.parquet", hand.BYTE_ARRAY, POINT, {10: {17: {1: f"EPSG:{code}"}}})
    with pytest.raises(needle.NeedleError, match=r'column "v".*two coordinate systems'):
        prepare(data)


@pytest.mark.parametrize("values", [[(1, 2440588), (5, 2440000)], [(1000, 5373484), (0, 1721426)]])
def test_an_int96_of_hive_keeps_every_digit(data, values):
    stored = [struct.pack("<qi", *value) for value in values]
    annotated_file(data / "a.parquet", hand.INT96, stored, {})
    written = prepare(data, codec="none", mode="sorted") / "part-00000.parquet"
    assert pq.ParquetFile(written).schema.column(1).physical_type == "INT96"
    assert b"".join(stored) in written.read_bytes()


def test_arrows_types_survive_drift_and_partitioning(data):
    tensor = pa.fixed_shape_tensor(pa.float32(), [2])
    columns = {
        "k": ["a"],
        "p": ["x"],
        "at": pa.array([1], pa.timestamp("us", "Asia/Tokyo")),
        "vector": pa.array([[1, 2]], pa.list_(pa.int8(), 2)),
        "tensor": pa.ExtensionArray.from_storage(tensor, pa.array([[1, 2]], tensor.storage_type)),
        "flag": pa.array([1], pa.bool8()),
    }
    for unit in ("s", "ms"):
        table = pa.table(columns | {"d": pa.array([dt.timedelta(seconds=90)], pa.duration(unit))})
        pq.write_table(table, data / f"{unit}.parquet")
    expected = pq.read_table(data / "ms.parquet").drop_columns("p")
    written = pq.ParquetFile(prepare(data, partition_by="p") / "p=x/part-00000.parquet").read()
    assert written == pa.concat_tables([expected, expected])

    needle.write_parquet(expected.drop_columns("vector"), data.parent / "direct.parquet")
    assert pq.read_table(data.parent / "direct.parquet") == expected.drop_columns("vector")


def test_a_list_of_fixed_size_that_some_files_lack(data):
    pq.write_table(pa.table({"k": [1], "v": pa.array([[1, 2]], pa.list_(pa.int8(), 2))}), data / "a.parquet")
    pq.write_table(pa.table({"k": [2]}), data / "b.parquet")
    assert pq.read_table(prepare(data))["v"].to_pylist() == [[1, 2], None]


def test_polars_reads_its_own_types(data):
    columns = {"k": [2, 1], "p": "x", "d": dt.timedelta(days=1)}
    wide = {
        "i": pl.Series([-(2**127), 5], dtype=pl.Int128),
        "u": pl.Series([2**128 - 1, 5], dtype=pl.UInt128),
    }
    frame = pl.DataFrame(columns | wide)
    frame.write_parquet(data / "a.parquet")
    written = pl.read_parquet(
        prepare(data, partition_by="p") / "p=x/part-00000.parquet", hive_partitioning=False
    )
    assert written.schema == frame.drop("p").schema and written.rows() == frame.drop("p").sort("k").rows()


def test_an_interval_that_parquet_cannot_hold_is_refused(tmp_path):
    with pytest.raises(needle.NeedleError, match=r'column "i".*PT0\.000000001S'):
        needle.write_parquet(pa.table({"i": [pa.MonthDayNano([0, 0, 1])]}), tmp_path / "a.parquet")


def spark_view(session, folder):
    frame = session.read.parquet(str(folder)).orderBy("k")
    texts = frame.selectExpr(*(f"cast({name} AS string)" for name in sorted(frame.columns)))
    return sorted(frame.dtypes), texts.collect()


@pytest.mark.services
@pytest.mark.java
def test_sparks_types(spark, cli, db, data):  # noqa: F811
    spark.conf.set("spark.sql.session.timeZone", "America/Los_Angeles")
    for n, member in enumerate(["1", '"two"']):
        document = f"""parse_json('{{"n": {member}, "l": [1.50, null]}}')"""
        spark.sql(f"""SELECT {n} AS k, 'x' AS p, TIMESTAMP '2024-07-01 12:00:00' AS at,
            TIMESTAMP_NTZ '2024-07-01 12:00:00' AS local, INTERVAL '1 02:03' DAY TO MINUTE AS span,
            array(INTERVAL '-14' MONTH) AS months, {document} AS v,
            named_struct('v', array({document})) AS nested,
            cast(DATE '2024-01-31' AS variant) AS typed, 'a' COLLATE UTF8_LCASE AS collated
            """).write.mode("append").parquet(str(data))
    out = prepare(data, partition_by="p")
    assert spark_view(spark, out) == spark_view(spark, data)
    assert spark.read.parquet(str(out)).selectExpr("schema_of_variant(typed)").first()[0] == "DATE"
    seen = "SELECT epoch(\"at\"), local, span, months, v::VARCHAR FROM '{}/**/*.parquet' ORDER BY k"
    assert db.sql(seen.format(out)).fetchall() == db.sql(seen.format(data)).fetchall()

    cli("index", "--data", data, "--index", data.parent / "idx", "--key-column", "k")
    (row,) = cli.json("query", 1, "--index", data.parent / "idx")["rows"]
    assert json.loads(row["v"]) == json.loads(row["nested"]["v"][0]) == {"n": "two", "l": [1.5, None]}
    assert (row["at"], row["span"], row["months"]) == ("2024-07-01T19:00:00.000000Z", "PT26H3M", ["P-1Y-2M"])


@pytest.mark.services
@pytest.mark.java
@pytest.mark.parametrize(
    "zone, stored_as",
    [
        ("America/Los_Angeles", "INT96"),
        ("Asia/Kolkata", "TIMESTAMP_MICROS"),
        ("PST", "TIMESTAMP_MILLIS"),
        ("+02:00", "INT96"),
    ],
)
def test_sparks_legacy_calendar(spark, data, zone, stored_as):  # noqa: F811
    settings = {
        "spark.sql.session.timeZone": zone,
        "spark.sql.parquet.outputTimestampType": stored_as,
        "spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY",
        "spark.sql.parquet.int96RebaseModeInWrite": "LEGACY",
    }
    for name, value in settings.items():
        spark.conf.set(name, value)
    second = "-70000000000 + id * 23456789"
    columns = (
        "id AS k",
        f"timestamp_seconds({second}) AS t",
        f"date_from_unix_date(int(({second}) / 86400)) AS d",
    )
    spark.range(0, 3000, 1, 1).selectExpr(*columns).write.mode("append").parquet(str(data))
    for name in settings:
        spark.conf.unset(name)

    def as_spark_reads(folder):
        frame = spark.read.parquet(str(folder)).orderBy("k").selectExpr("unix_micros(t)", "unix_date(d)")
        return [tuple(row) for row in frame.collect()]

    ours = pa.table(needle.read_parquet(next(data.glob("*.parquet"))))
    micros = ours["t"].cast(pa.timestamp("us", "UTC")).cast(pa.int64()).to_pylist()
    expected = as_spark_reads(data)
    assert list(zip(micros, ours["d"].cast(pa.int32()).to_pylist(), strict=True)) == expected
    assert as_spark_reads(prepare(data)) == expected
