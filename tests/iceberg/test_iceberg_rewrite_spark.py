"""iceberg-optimize and iceberg-erase beside Spark, on Iceberg's own REST server with MinIO.

A series interleaves both commands with Spark's work, kills them, and loses their replies. After each step
Spark's rows must equal those of a model.
"""

import functools
import operator
import random
import subprocess
from collections import Counter
from urllib.parse import urlsplit

import pyarrow.compute as pc
import pytest

import needle
import needle.spark
from support.iceberg_java import delete_by_equality, iceberg_spark, java_table, rest_server
from support.iceberg_writable import records
from support.minio import minio  # noqa: F401
from support.proxy import Proxy

pytestmark = [pytest.mark.services, pytest.mark.java]

KEYS = [f"k{n}" for n in range(12)]
GROUPS = ["a b/c", "x+y", None]
MERGE_ON_READ = ", ".join(f"'write.{verb}.mode'='merge-on-read'" for verb in ("delete", "update", "merge"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("rewrite")


@pytest.fixture(scope="module")
def rest_uri(folder, minio):  # noqa: F811
    with rest_server(folder, minio) as uri:
        yield uri


@pytest.fixture(scope="module")
def spark(folder, rest_uri):
    with iceberg_spark(folder, rest_uri) as session:
        session.sql("CREATE NAMESPACE rest.db")
        yield session


class Network:
    """Proxies for the catalog and the store. It numbers the requests to both, and can spoil a reply."""

    def __init__(self, catalog, store, store_endpoint):
        self.catalog, self.store, self.store_endpoint = catalog, store, store_endpoint
        catalog.fault = store.fault = self._answer
        self.arm(None)

    def arm(self, spoils):
        """`spoils` gets each served request and its number, and says whether to lose the reply."""
        self.requests, self.spoils = 0, spoils

    def _answer(self, entry, reply):
        self.requests += 1
        if self.spoils and self.spoils(entry, self.requests):
            return b""
        direct, proxied = self.store_endpoint.encode(), self.store.endpoint.encode()
        assert len(direct) == len(proxied)
        if entry.target.startswith("/v1/") and direct in reply:
            return reply.replace(b"\r\n", b"\r\nConnection: close\r\n", 1).replace(direct, proxied)
        return None


@pytest.fixture(scope="module")
def network(rest_uri, minio):  # noqa: F811
    with Proxy(urlsplit(rest_uri).port) as catalog, Proxy(urlsplit(minio.endpoint).port) as store:
        yield Network(catalog, store, minio.endpoint)


class Series:
    """A table, and its model: for each `v`, the row's key, its group and its column `e`."""

    def __init__(self, spark, cli, network, name, version, seed):
        self.spark, self.cli, self.network, self.rng = spark, cli, network, random.Random(seed)
        self.short, self.name, self.version = name, f"rest.db.{name}", version
        self.key, self.serial, self.specs, self.model, self.done = "k", 0, [], {}, []
        granularity = self.rng.choice(["file", "partition"])
        self.sql(
            f"CREATE TABLE {self.name} (k string, v int NOT NULL, g string, e int) USING iceberg "
            f"TBLPROPERTIES ('format-version'='{version}', 'write.delete.granularity'='{granularity}', "
            f"{MERGE_ON_READ})"
        )
        self.table = needle.IcebergTable(rest_uri=network.catalog.endpoint, namespace="db", name=name)
        self.insert()

    def sql(self, text):
        return self.spark.sql(text).collect()

    def check(self):
        """Returns the row lineage."""
        lineage = ", _row_id, _last_updated_sequence_number" if self.version == 3 else ""
        rows = self.sql(f"SELECT v, {self.key}, g, e{lineage} FROM {self.name}")
        assert Counter(row[:4] for row in rows) == Counter((v, *row) for v, row in self.model.items()), (
            self.done
        )
        assert not lineage or len({row[4] for row in rows} - {None}) in (0, len(rows)), self.done
        return {row[0]: row[4:] for row in rows if None not in row[4:]}

    def step(self, operation):
        self.done.append(operation)
        getattr(self, operation)()
        self.check()

    def forget(self, matches):
        self.model = {v: row for v, row in self.model.items() if not matches(v, row[0])}

    def new_rows(self, count):
        rows = {
            self.serial + n: (self.rng.choice(KEYS), self.rng.choice(GROUPS), self.rng.randrange(9))
            for n in range(count)
        }
        self.serial += count
        self.model |= rows
        spelled = (f"({k!r}, {v}, {repr(g) if g else 'NULL'}, {e})" for v, (k, g, e) in rows.items())
        return f"VALUES {', '.join(spelled)}"

    # Spark's steps.

    def insert(self):
        self.sql(f"INSERT INTO {self.name} {self.new_rows(30)}")

    def delete(self):
        rest = self.rng.randrange(7)
        self.sql(f"DELETE FROM {self.name} WHERE v % 7 = {rest}")
        self.forget(lambda v, _: v % 7 == rest)

    def merge(self):
        self.serial -= 6
        self.sql(
            f"MERGE INTO {self.name} t USING (SELECT * FROM {self.new_rows(12)} AS s({self.key}, v, g, e)) s "
            "ON t.v = s.v WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
        )

    def equality(self):
        key = self.rng.choice(KEYS)
        delete_by_equality(self.spark, self.name, self.key, [key])
        self.forget(lambda _, k: k == key)

    def compact(self):
        self.sql(
            f"CALL rest.system.rewrite_data_files(table => 'db.{self.short}', "
            "options => map('rewrite-all', 'true'))"
        )

    def expire(self):
        java_table(self.spark, self.name).expireSnapshots().expireOlderThan(2**62).commit()

    def partition(self):
        unused = [field for field in ("g", "bucket(2, v)") if field not in self.specs]
        if unused:
            self.specs.append(unused[0])
            self.sql(f"ALTER TABLE {self.name} ADD PARTITION FIELD {unused[0]}")
        else:
            self.sql(f"ALTER TABLE {self.name} DROP PARTITION FIELD {self.specs.pop(self.rng.randrange(2))}")
        self.insert()

    def evolve(self):
        self.sql(f"ALTER TABLE {self.name} RENAME COLUMN {self.key} TO {self.key}x")
        self.key += "x"
        self.sql(f"ALTER TABLE {self.name} ALTER COLUMN v TYPE bigint")
        self.sql(f"ALTER TABLE {self.name} DROP COLUMN e")
        self.sql(f"ALTER TABLE {self.name} ADD COLUMN e int")
        self.model = {v: (k, g, None) for v, (k, g, _) in self.model.items()}

    def upgrade(self):
        self.version = 3
        self.sql(f"ALTER TABLE {self.name} SET TBLPROPERTIES ('format-version'='3')")

    # Needle's steps.

    def live_key(self):
        return self.rng.choice(sorted({row[0] for row in self.model.values()}) or KEYS)

    def command(self, key):
        """Optimizes, or erases a key."""
        words = ["iceberg-erase", "--key", key] if key else ["iceberg-optimize"]
        where = ["--rest-uri", self.table.rest_uri, "--namespace", "db", "--table-name", self.short]
        return [*words, *where, "--key-column", self.key]

    def complete(self, key):
        before = self.check()
        report = self.cli.json(*self.command(key))
        self.forget(lambda _, k: k == key)
        after = self.check()
        assert all(after[v] == before[v] for v in before.keys() & self.model.keys()), self.done
        return report

    def optimize(self):
        self.complete(None)
        summary = java_table(self.spark, self.name).currentSnapshot().summary()
        assert summary["total-delete-files"] == "0" and summary["total-records"] == str(len(self.model))

    def erase(self):
        assert self.complete(self.live_key())["rows_erased"] > 0

    def spoil(self, key, when, kill):
        """Loses the first reply for which `when` holds, and may kill the process. False if none did."""
        spoiled = []

        def spoils(entry, number):
            if spoiled or not when(entry, number):
                return False
            spoiled.append(entry)
            if kill:
                process.kill()
            return True

        self.network.arm(spoils)
        with subprocess.Popen(self.cli.command(*self.command(key)), stdout=subprocess.DEVNULL) as process:
            status = process.wait(120)
        self.network.arm(None)
        self.done.append((key, kill, spoiled))
        assert status == (-9 if kill and spoiled else 0), self.done
        if key and (status == 0 or not self.sql(f"SELECT v FROM {self.name} WHERE {self.key} = '{key}'")):
            self.forget(lambda _, k: k == key)
        self.check()
        return bool(spoiled)

    def spoil_somewhere(self, kill):
        self.insert()
        method, count = self.rng.choice(
            [("POST", 1), ("POST", 1), ("PUT", 1), ("PUT", 2), ("PUT", 3), ("GET", 5)]
        )
        seen = Counter()

        def when(entry, _):
            seen[entry.method] += 1
            return seen[method] == count

        assert self.spoil(self.rng.choice([None, self.live_key()]), when, kill)

    def kill(self):
        self.spoil_somewhere(kill=True)

    def lose_reply(self):
        self.spoil_somewhere(kill=False)

    def race(self, rivals=None, key=None):
        """Spark commits while Needle is rewriting."""
        self.insert()
        if not rivals:
            rivals = [
                self.rng.choice(["insert", "delete", "merge", "equality", "compact", "evolve", "partition"])
            ]
            key = self.rng.choice([None, self.live_key()])
        self.done.append((key, *rivals))

        def progress(stage, done, total):
            while rivals and stage in ("optimize", "erase"):
                getattr(self, rivals.pop(0))()

        if key:
            report = needle.erase_iceberg(self.table, [key], key_column=self.key, progress=progress)
            self.forget(lambda _, k: k == key)
        else:
            report = needle.optimize_iceberg(self.table, key_column=self.key, progress=progress)
        assert not rivals
        return report


OPERATIONS = "delete merge equality partition evolve compact optimize erase race kill lose_reply".split()
MORE = "insert expire upgrade optimize erase race race kill lose_reply".split()


@pytest.fixture
def series(spark, cli, network, request):
    return lambda version, seed: Series(
        spark, cli, network, f"{request.node.originalname}_{version}_{seed}", version, seed
    )


@pytest.mark.parametrize(("version", "seed"), [(2, 1), (3, 2)])
def test_a_random_series(series, version, seed):
    table = series(version, seed)
    for operation in [*table.rng.sample(OPERATIONS, len(OPERATIONS)), "optimize"]:
        table.step(operation)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(10, 16))
def test_a_long_random_series(series, seed):
    table, operations = series(2 + seed % 2, seed), 2 * (OPERATIONS + MORE)
    for operation in table.rng.sample(operations, len(operations)):
        table.step(operation)


@pytest.mark.long
@pytest.mark.parametrize(("version", "erases", "kill"), [(2, 0, 1), (3, 1, 1), (3, 0, 0), (2, 1, 0)])
def test_a_fault_at_every_request(series, version, erases, kill):
    table = series(version, 2 * erases + kill)
    table.delete()
    table.insert()
    start, model = java_table(table.spark, table.name).currentSnapshot().snapshotId(), table.model
    key, step = table.live_key() if erases else None, 1
    while table.spoil(key, lambda _, number: number == step, kill):  # noqa: B023
        java_table(table.spark, table.name).manageSnapshots().setCurrentSnapshot(start).commit()
        table.expire()  # an erasure reads every snapshot, so its requests would grow without end
        table.model, step = model, step + 1
    assert step > 5


@pytest.mark.parametrize("version", [2, pytest.param(3, marks=pytest.mark.long)])
def test_losing_to_a_rival(series, version):
    table = series(version, 0)
    assert table.race(["delete"])["conflicts"] == 1
    table.check()
    assert table.race(["compact", "expire"], table.live_key())["conflicts"] == 1
    table.check()


def test_the_steps_of_a_report_remove_the_key(series):
    table = series(2, 0)
    table.sql(f"ALTER TABLE {table.name} CREATE TAG `end of year`")
    key = table.live_key()
    report = table.complete(key)
    assert (report["gone"], report["tags_holding_key"]) == (False, ["end of year"])
    for step in report["steps"]:
        table.sql(step.replace("CATALOG", "rest"))
    assert table.complete(key)["gone"]


def test_every_type_keeps_its_values_and_gets_sparks_statistics(spark, folder):
    name = "disk.db.types"
    values = {
        "flag": "id = 1",
        "n": "CAST(id - 2 AS int)",
        "big": "9223372036854775807L - id",
        "ratio": "CAST(id * -0.5 AS float)",
        "wide": "IF(id = 2, CAST('NaN' AS double), id - 1.5D)",
        "`prix à`": "CAST(id - 1.28 AS decimal(9,2))",
        "middle": "CAST(id * -1.28 AS decimal(18,2))",
        "huge": "CAST('-12345678901234567890.123456789' AS decimal(38,9)) + CAST(id AS decimal(1,0))",
        "day": "DATE '1969-12-31' + CAST(id AS int)",
        "instant": "TIMESTAMP '2024-02-29 01:02:03.456789'",
        "wall": "TIMESTAMP_NTZ '1900-01-01 00:00:00.000001'",
        "raw": "CAST(repeat(id, 20) AS binary)",
        "text": "concat(id, repeat('é', 20))",
        "s": "named_struct('x', id, 'a', array(1, NULL), 'm', map('x', named_struct('y', 2.5D)))",
    }
    columns = ", ".join(f"IF(id < 4, {value}, NULL) AS {column}" for column, value in values.items())
    spark.sql(
        f"CREATE TABLE {name} USING iceberg PARTITIONED BY (months(at)) TBLPROPERTIES ('format-version'='3', "
        "'write.metadata.metrics.column.big'='counts', 'write.metadata.metrics.column.n'='none') "
        f"AS SELECT 9 - id AS k, TIMESTAMP '1969-12-15 00:00:00' AS at, {columns} FROM range(0, 6, 1, 1)"
    )

    def contents():
        rows = spark.sql(f"SELECT *, _row_id FROM {name} ORDER BY k").toArrow().to_pylist()
        (file,) = spark.sql(f"SELECT partition, readable_metrics FROM {name}.files").collect()
        metrics = file.readable_metrics.asDict(recursive=True)
        kept = {c: {**m, "column_size": 0} for c, m in metrics.items() if not c.startswith(("s.a", "s.m"))}
        return repr(rows), file.partition, kept

    before = contents()
    report = needle.optimize_iceberg(folder / "disk/db/types", key_column="k", where="at_month = '1969-12'")
    assert [each["partition"] for each in report["partitions"]] == ["at_month=1969-12"]
    assert contents() == before
    assert java_table(spark, name).currentSnapshot().operation() == "replace"


def test_spark_and_pyiceberg_read_many_row_groups(spark, folder):
    """With dictionaries and without, and with pages of several ZSTD frames."""
    from pyiceberg.table import StaticTable

    name, place = "disk.db.large", folder / "disk/db/large"
    spark.sql(f"CREATE TABLE {name} (k bigint NOT NULL, text string, price decimal(30,2)) USING iceberg")
    types, update = spark._jvm.org.apache.iceberg.types.Types, java_table(spark, name).updateSchema()
    update.addColumn("unique", types.UUIDType.get()).addColumn("repeated", types.UUIDType.get())
    update.addColumn("code", types.FixedType.ofLength(2)).commit()
    spark.sql(
        f"INSERT INTO {name} SELECT hash(id) % 999, repeat(md5(string(id)), 3), "
        "IF(id % 9 = 0, NULL, id % 7), uuid(), concat('ffffffff-0000-0000-0000-00000000000', id % 3), "
        "binary(string(10 + id % 5)) FROM range(40000)"
    )

    def contents():
        newest = max(place.glob("metadata/v*.json"))
        rows = StaticTable.from_metadata(str(newest)).scan().to_arrow().sort_by("text")
        return spark.sql(f"SELECT count(*), bit_xor(xxhash64(*)) FROM {name} WHERE k != 7").collect(), rows

    before = contents()
    needle.erase_iceberg(place, [7], key_column="k")
    erased = contents()
    assert erased[0] == before[0] and erased[1].equals(before[1].filter(pc.field("k") != 7))
    needle.optimize_iceberg(place, key_column="k")
    assert contents() == erased


@pytest.mark.parametrize("version", [2, 3])
def test_partition_values_of_every_kind_survive(spark, rest_uri, version):
    """Spark prunes by the tuples and by their summaries in the manifest list, so each filter tests both."""
    name = f"rest.db.tuples_{version}"
    columns = {
        "flag": ("n = 0", "{}"),
        "small": ("CAST(n - 1 AS INT)", "{}"),
        "big": ("(n - 1) * 5000000000L", "truncate(7, {})"),
        "real": ("CAST(IF(n = 0, 'NaN', '-0.5') AS DOUBLE)", "{}"),
        "money": ("CAST((n - 1) * 1.28 AS DECIMAL(20, 2))", "{}"),
        "raw": ("IF(n = 0, X'FF00', X'')", "{}"),
        "text": ("IF(n = 0, 'éé😀x', NULL)", "truncate(3, {})"),
        "day": ("DATE '1969-12-31' + n * 40", "months({})"),
        "at": ("timestamp_micros(n * 7200000000L - 1)", "hours({})"),
        "exact": ("CAST(timestamp_micros(n - 1) AS TIMESTAMP_NTZ)", "{}"),
        "k": ("concat('k', n)", "bucket(5, {})"),
    }
    values = ", ".join(f"{value} AS {column}" for column, (value, _) in columns.items())
    fields = ", ".join(transform.format(column) for column, (_, transform) in columns.items())
    spark.sql(
        f"CREATE TABLE {name} USING iceberg PARTITIONED BY ({fields})"
        f" TBLPROPERTIES ('format-version'='{version}')"
        f" AS SELECT n, {values} FROM VALUES 0, 0, 1, 2 AS t(n)"
    )

    def view():
        frame = spark.table(name)
        (row,) = frame.where("n = 0").limit(1).collect()
        tests = [frame[column] == row[column] for column in columns if column != "exact"]
        found = frame.where(functools.reduce(operator.and_, tests)).count()
        tuples = spark.sql(f"SELECT CAST(partition AS STRING), record_count FROM {name}.partitions")
        lineage = frame.select("n", "_row_id" if version == 3 else "k")
        summaries = spark.sql(
            f"SELECT partition_summaries FROM {name}.manifests WHERE added_data_files_count > 0"
        )
        return found, sorted(tuples.collect()), sorted(lineage.collect()), summaries.collect()

    before = view()
    table = needle.IcebergTable(rest_uri=rest_uri, namespace="db", name=f"tuples_{version}")
    assert needle.optimize_iceberg(table, key_column="k")["files_written"] == 3
    assert view() == before and before[0] == 2


@pytest.mark.parametrize(("version", "layout"), [(2, ""), (3, "PARTITIONED BY (k)")])
def test_no_manifest_keeps_a_key_after_the_steps(spark, folder, version, layout):
    """Spark deletes one key itself, and leaves it in the entry of the file that it removes."""
    name, keys = f"disk.db.leftovers_{version}", ["a-secret", "z-secret"]
    spark.sql(
        f"CREATE TABLE {name} (k STRING) USING iceberg {layout} TBLPROPERTIES ('format-version'='{version}')"
    )
    spark.sql(f"INSERT INTO {name} SELECT /*+ COALESCE(1) */ * FROM VALUES 'a-secret', 'm', 'z-secret'")
    spark.sql(f"DELETE FROM {name} WHERE k = 'a-secret'")
    others = f"SELECT k, {'_row_id' if version == 3 else '0'} FROM {name} WHERE k NOT LIKE '%secret'"
    before, location = spark.sql(others).collect(), folder / "disk/db" / f"leftovers_{version}"
    for key in keys:
        for step in needle.erase_iceberg(location, [key], key_column="k")["steps"]:
            spark.sql(step.replace("CATALOG", "disk").replace("NAMESPACE.TABLE", name))
        assert needle.erase_iceberg(location, [key], key_column="k")["gone"]
        assert key not in repr([records(path) for path in location.rglob("*.avro")])
    assert spark.sql(others).collect() == before and spark.table(name).count() == 1


def test_on_executors(series):
    table = series(2, 0)
    table.partition()
    report = needle.spark.optimize_iceberg(table.spark, table.table, key_column="k", shares=2)
    assert (report["commits"], len(report["partitions"]), report["rows_written"]) == (2, 4, 60)
    table.check()
    assert not needle.spark.optimize_iceberg(table.spark, table.table, key_column="k")["changed"]
