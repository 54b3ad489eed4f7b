"""Managed tables, published as Iceberg tables, as Spark reads them."""

import datetime as dt

import pyarrow as pa
import pytest

import needle
from support.iceberg_java import iceberg_spark
from support.published import EVERY_TYPE, by_needle, every_type, plain

pytestmark = [pytest.mark.services, pytest.mark.java]


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with iceberg_spark(tmp_path_factory.mktemp("spark"), "http://127.0.0.1:1") as session:
        session.conf.set("spark.sql.catalog.default_iceberg", "org.apache.iceberg.spark.SparkCatalog")
        session.conf.set("spark.sql.catalog.default_iceberg.type", "hadoop")
        session.conf.set("spark.sql.catalog.default_iceberg.warehouse", str(tmp_path_factory.mktemp("none")))
        session.conf.set("spark.sql.catalog.default_iceberg.cache-enabled", "false")
        yield session


@pytest.mark.parametrize("version", [2, 3])
def test_every_type_through_changes(spark, tmp_path, version):
    """Spark would read the flat columns alone in batches, by other code."""

    def check():
        frame = spark.read.format("iceberg").load(lake.publish("all", format_version=version)["location"])
        flat = [name for name in frame.columns if name not in ("tags", "deep")]
        assert plain(frame.toArrow()) == by_needle(lake, "all")
        assert plain(frame.select(flat).toArrow()) == by_needle(lake, "all", flat)
        return frame

    needle.init_lake(tmp_path / "lake")
    with needle.open_lake(tmp_path / "lake") as lake:
        lake.create_table("all", EVERY_TYPE, packing_key="k", time_column="at")
        lake.commit("all", every_type(range(300)))
        check()
        lake.commit("all", every_type(range(300, 303)))
        lake.erase("all", key="k3")
        lake.alter_table("all", drop_columns=["flag"], rename_columns={"day": "flag"}, add_columns="day:utf8")
        lake.alter_table("all", widen_columns={"small": "int64", "f4": "float64", "d9": "decimal(20,2)"})
        frame = check()
        rows = by_needle(lake, "all")
        wanted, found = {}, {}
        for column in ("at", "us", "id", "k", "doc", "dms", "d9", "d38", "small"):
            wanted[column] = [row["n"] for row in rows if row[column] == rows[-1][column]]
            matches = frame.where(frame[column] == rows[-1][column]).select("n").collect()
            found[column] = sorted(row.n for row in matches)
        assert found == wanted
        assert frame.where(frame["at"] >= rows[-3]["at"]).count() == 3
        lake.compact(final=True)
        lake.publish("all")
        lake.gc(grace=0)
        check()


def test_milliseconds_in_a_dictionary(spark, tmp_path):
    """Spark skips row groups by their dictionaries, and its vectorized reader decodes those by other code."""
    start = dt.datetime(2024, 3, 1, tzinfo=dt.timezone.utc)
    times = [start + dt.timedelta(days=37 * (n * n % 7), milliseconds=1) for n in range(3000)]
    needle.init_lake(tmp_path / "lake")
    with needle.open_lake(tmp_path / "lake") as lake:
        lake.create_table("t", "k:utf8,n:int64,ms:timestamp_ms,s:struct<ms:timestamp_ms>", packing_key="k")
        nested = [{"ms": time} for time in times]
        lake.commit(
            "t", pa.table({"k": ["a"] * len(times), "n": range(len(times)), "ms": times, "s": nested})
        )
        frame = spark.read.format("iceberg").load(lake.publish("t")["location"])
        assert plain(frame.select("n", "ms").toArrow()) == by_needle(lake, "t", ["n", "ms"])
        for column in ("ms", "s.ms"):
            assert frame.where(frame[column] == times[1]).count() == times.count(times[1])
        assert frame.selectExpr("unix_millis(max(ms))").first()[0] == round(max(times).timestamp() * 1000)


@pytest.mark.parametrize(("unit", "step"), [("ms", 1000), ("us", 1)])
def test_aggregates_of_the_time_column(spark, tmp_path, unit, step):
    """Spark would answer from the bounds in the manifests, which are only as fine as a millisecond."""
    micros = [1_700_000_000_000_000 + step * n for n in (7, 1500)]
    times = pa.array(micros, pa.timestamp("us", "UTC"))
    needle.init_lake(tmp_path / "lake")
    with needle.open_lake(tmp_path / "lake") as lake:
        lake.create_table("t", f"k:utf8,at:timestamp_{unit}", packing_key="k", time_column="at")
        lake.commit("t", pa.table({"k": ["a"] * 2, "at": times}))
        frame = spark.read.format("iceberg").load(lake.publish("t")["location"])
        found = frame.selectExpr("min(at)", "max(at)", "count(at)").toArrow()
        assert [column.cast(pa.int64())[0].as_py() for column in found.columns] == [*micros, 2]
